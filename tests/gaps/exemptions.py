"""The places where something unknown needs no gap, each with its reason."""

import re
from typing import NamedTuple

from tests.gaps.alterations import Alteration


class Exemption(NamedTuple):
    """Some alterations that can hide nothing from a check."""

    reason: str
    place: str  # a pattern to find in "HOW at PLACE", in which `[]` stands for any position
    samples: str = ""  # a pattern for the start of the samples' names


EXEMPTIONS = [
    # Anywhere
    Exemption("A tool's schema is neither prompt nor behaviour.", r"\.tools\["),
    Exemption("Annotations cite the sources of text that is read.", r"\.annotations\["),
    Exemption("No check here reads reasoning.", r"\.summary\[|^type at .*\.delta\.content\.type$"),
    Exemption("A call that has a name counts as a call to that tool.", r"^type at .*\.tool_calls\[]\.type$"),
    Exemption(
        "A message whose content an earlier request had is that message.",
        r"^type at (.*\[1]\.request\..*|.*spans\[0].*stringValue\[])\.role$",
    ),
    # On the wire
    Exemption(
        "A response is read as the model's, whatever it calls itself.",
        r"^type at \[]\.(response|events\[])(\..*)?\.(role|message\.type)$",
        "anthropic [a-z]|gemini |bedrock",
    ),
    Exemption(
        "Only a response's last item, in its last event, can say that the model was stopped.",
        r"^stop at .*\.(input\[]|item|events\[0]\.response)\.status$|^stop at \[0].*\.output\[1]\.status$",
        "openai-responses",
    ),
    Exemption("A message that got a response was a model call.", r"^type at \[]\.request\.type$", ".*websocket"),
    # In logs
    Exemption(
        "Each record of these files is a whole run or more, so another one is no part of this run.",
        r"^item at (\[]|\[]\.(simulations|samples)\[])$",
        "chat|anthropic$|tau2|inspect|har|vcr|gemini-cli checkpoint",
    ),
    Exemption(
        "A trace has spans and attributes for all that a program does. Only those of models and tools are the run.",
        r"^item at (\[]|.*\.(resourceSpans|scopeSpans|spans|attributes)\[])$",
        "otel|openinference",
    ),
    Exemption("A call's status says how its tool did.", r"^stop at .*\.(toolCalls\[]|state|item)\.status$"),
    Exemption("A record's type says who speaks.", r"^type at \[]\.message\.role$", "claude-code"),
    Exemption("A later line with the same id replaces it.", r"^type at \[2]\.item\.type$", "codex-exec"),
    Exemption("A later line with the same id replaces it.", r"^type at \[4]\.type$", "gemini-cli lines"),
    Exemption("A list of things to do holds no calls.", r"\.item\.items\[", "codex-exec"),
    Exemption("It is reasoning, whatever its subtype.", r"^type at \[4]\.subtype$", "cursor stream"),
    Exemption("Tasks say what is expected, and aren't the run.", r"\.tasks\[", "tau2"),
    Exemption("These are the simulated user's calls.", r"\.messages\[0]\.tool_calls\[", "tau2"),
    Exemption("Each sample says for itself how it ended.", r"^stop at \[]\.status$", "inspect"),
    Exemption("What follows the start of scoring isn't the agent's.", r"\.events\[(2]\.type|3|4)", "inspect"),
    Exemption(
        "Inspect goes on with the first choice, as the model's, and has put it into its own types.",
        r"^(item at .*\.choices\[]|type at .*\.choices\[]\.message\.role|field at .*)$",
        "inspect",
    ),
]

# Providers and tools add fields to their envelopes, usage and typed blocks all the time, and a known type says where
# its content is. So a new field counts only where fields are the types: in a response's message, or in a block.
_CONTENT_FIELD = (
    r"(choices\[]\.(message|delta)|(response|events\[]|output)\.message|candidates\[]\.content"
    r"|parts\[]|content\[]|contentBlockDelta\.delta|\.start|\.output)\.novel$"
)


def is_exempt(name: str, alteration: Alteration) -> bool:
    description = f"{alteration.how} at {alteration.place}"
    if alteration.how == "field":
        has_known_type = "type" in alteration.ancestors[-1]
        if has_known_type or not _has_place(description, _CONTENT_FIELD):
            return True
    return any(re.match(one.samples, name) and _has_place(description, one.place) for one in EXEMPTIONS)


def _has_place(description: str, pattern: str) -> bool:
    return re.search(pattern.replace(r"\[]", r"\[\d+]"), description) is not None
