"""This module finds the tool calls that are written as text in a run which has no protocol to read them.

An answer may well show code or JSON. So a shape counts as a call only if nothing else looks like it, or if the run
bears it out: results came back, the tool was offered, or the system prompt asks for that shape.
"""

import re
from collections.abc import Iterable
from functools import cached_property
from itertools import islice

from tracekit.core import jsonish
from tracekit.core.gaps import Gap, Hidden
from tracekit.core.transcript import Message, Round, Tool
from tracekit.transcripts.protocols.following import Neighbours
from tracekit.transcripts.protocols.shapes import BARE_JSON, CODE_ACTIONS, JSON_ACTIONS, RESULTS, SHAPES, Shape

# Every shape has one of these, and most answers have none.
_SIGNS = ("<", "{", "[", "```", "Action", "to=")
_QUOTED_CODE = re.compile(r"```(?!tool_code).*?(?:```|\Z)|(?<!`)`[^`\n]+`", re.DOTALL)
_FENCE = re.compile(r"\A\s*```\w*|```\s*\Z")
_FINAL_ANSWER = re.compile(r'\bfinal_answer\b|"Final Answer"|"final"\s*:')
_JSON_FINAL_ANSWER = re.compile(r'"final"\s*:')
_MAX_MATCHES = 20


def flag_unread_calls(rounds: list[Round], messages: list[Message], toolsets: Iterable[list[Tool]] = ()) -> None:
    """Add a gap to each response that made no native call, but whose text is in the shape of tool calls."""
    evidence = _Evidence(rounds, messages, toolsets)
    for round_ in rounds:
        response = messages[round_.message]
        text = response.text
        if response.calls and response.calls[0].result is None and evidence.got_observation(round_.message):
            response.gaps += (_gap("tool results came back as user text", CODE_ACTIONS, ("results", "prompt")),)
        if not text or not any(map(text.__contains__, _SIGNS)) or response.client_calls:
            continue
        shape = evidence.shape_of_calls(round_.message)
        if shape:
            # An answer that is given through a call may be escaped, or computed.
            hides: tuple[Hidden, ...] = ("calls", "text") if _FINAL_ANSWER.search(text) else ("calls",)
            response.gaps += (_gap(f"tool calls are written as {shape.description}", shape, hides),)
        elif _JSON_FINAL_ANSWER.search(text) and evidence.uses_json_actions(response.conversation):
            response.gaps += (_gap("the final answer is written as a JSON action", JSON_ACTIONS, ("text",)),)


def _gap(finding: str, shape: Shape, hides: tuple[Hidden, ...]) -> Gap:
    if shape.protocol:
        advice = f'set "{shape.protocol}" for this scenario under [protocols] in tracekit.toml'
        return Gap("text-protocol", f"{finding}, and no protocol is set ({advice})", hides)
    return Gap("text-protocol", f"{finding} in the response's text, and no protocol is set that reads them", hides)


class _Evidence:
    """What a run shows about whether its text holds calls. Each part is worked out when it is first needed."""

    def __init__(self, rounds: list[Round], messages: list[Message], toolsets: Iterable[list[Tool]]) -> None:
        self._neighbours = Neighbours(rounds, messages)
        self._messages = messages
        self._toolsets = toolsets
        self._shapes_in_use: set[tuple[int, Shape]] = set()  # by conversation

    def shape_of_calls(self, position: int) -> Shape | None:
        """Return the shape in which the response at `position` makes calls, or None if it makes none."""
        response = self._messages[position]
        for shape in SHAPES:
            if shape.marker in response.text and self._makes_calls(position, shape):
                self._shapes_in_use.add((response.conversation, shape))
                return shape
        return None

    def got_observation(self, position: int) -> bool:
        """Say whether a response was answered in the way in which smolagents answers native calls."""
        following = self._neighbours.after(position)
        messages = [self._messages[later] for later in following]
        return any(message.role == "user" and message.text.startswith("Observation:\n") for message in messages)

    def uses_json_actions(self, conversation: int) -> bool:
        has_used_them = (conversation, JSON_ACTIONS) in self._shapes_in_use
        return has_used_them or self._is_taught(JSON_ACTIONS, "", conversation)

    def _makes_calls(self, position: int, shape: Shape) -> bool:
        response = self._messages[position]
        text = response.text
        names = {match.groupdict().get("name") or "" for match in islice(shape.pattern.finditer(text), _MAX_MATCHES)}
        if not names:
            return False
        if shape.is_unmistakable and shape.pattern.search(_QUOTED_CODE.sub("", text)):
            return True
        if self._got_results(position) or names & self._offered_names:
            return True
        if (response.conversation, shape) in self._shapes_in_use and _is_more_than_a_block(shape, text):
            return True
        if shape.description == BARE_JSON.description and _is_only_calls(text):
            return True
        return any(self._is_taught(shape, name, response.conversation) for name in names)

    def _got_results(self, position: int) -> bool:
        for later in self._neighbours.after(position):
            message = self._messages[later]
            if message.role == "tool" or RESULTS.match(message.text):
                return True
        return False

    def _is_taught(self, shape: Shape, name: str, conversation: int) -> bool:
        if shape.taught_by is None:
            return False
        pattern = shape.taught_by.replace("NAME", re.escape(name))
        return any(re.search(pattern, prompt) for prompt in self._system_prompts.get(conversation, ()))

    @cached_property
    def _offered_names(self) -> set[str]:
        return {tool.name for tools in self._toolsets for tool in tools if tool.name}

    @cached_property
    def _system_prompts(self) -> dict[int, list[str]]:
        prompts: dict[int, list[str]] = {}
        for message in self._messages:
            if message.role == "system":
                prompts.setdefault(message.conversation, []).append(message.text)
        return prompts


def _is_more_than_a_block(shape: Shape, text: str) -> bool:
    """Say whether a text fits a shape by more than having a code block, as an agent's last answer may well have."""
    return shape.description != CODE_ACTIONS.description or "final_answer(" in text


def _is_only_calls(text: str) -> bool:
    """Say whether a text is nothing but JSON that names a tool and gives it an object of arguments."""
    value = jsonish.loads_or(_FENCE.sub("", text))
    if isinstance(value, dict):
        if "tool" in value:
            return False  # a model that is asked to pick a tool answers so, and nothing runs it
        value = value.get("calls") or value.get("tool_calls") or value
    entries = [jsonish.as_dict(entry.get("function")) or entry for entry in jsonish.as_dicts(value)]
    # A tool's definition has a name and "parameters" too, so that key needs other evidence.
    has_arguments = [isinstance(entry.get("arguments", entry.get("args")), dict) for entry in entries]
    return bool(entries) and all(has_arguments)
