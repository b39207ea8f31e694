"""A gap is anything in a run that may hide evidence.

A verdict that rests on something not being there is `unknown` if a gap in its scope could hide that thing. Dialects
and importers list what they understand or know to be harmless, and make a gap of anything else.
"""

from typing import Literal

from msgspec import Struct

from tracekit.core.text import clip

# "calls" are whole tool calls, "text" is what the model said, and "usage" is model calls with their tokens and cost.
# "attempts" are calls that the model tried to make, and that nobody ran.
# "commands" are what a call ran, read or edited. Its acts say which of those are in doubt.
# "changes" are what the command did to its workspace.
Hidden = Literal["calls", "attempts", "arguments", "results", "text", "prompt", "usage", "commands", "changes"]
GapKind = Literal[
    "cut-short",  # a response stopped at a limit, or its stream broke off
    "blocked",  # a filter stopped a response, or the provider threw it away
    "unknown-stop",  # a response stopped for a reason that isn't known
    "unknown-content",  # an item, block, event or record of a type that isn't known
    "unreadable",  # arguments, an event or a record that can't be parsed
    "undecoded-call",  # a model call in an API that has no dialect
    "unknown-choice",  # a response had several answers, and nothing shows which was used
    "missing",  # the source leaves something out, such as a sub-agent's file
    "text-protocol",  # tool calls were written as text, and no protocol is set
    "redacted",
    "unknown-command",  # it can't be known what a call ran, or which files it read or edited
]
# The kinds which say that the model didn't finish its response.
STOP_KINDS = ("cut-short", "blocked", "unknown-stop")

RESPONSE: tuple[Hidden, ...] = ("calls", "text")
MODEL_CALL: tuple[Hidden, ...] = ("calls", "text", "usage")
EVERYTHING: tuple[Hidden, ...] = ("calls", "results", "text", "prompt", "usage")

# The conversation of a gap that lies in a sub-agent which the run doesn't show at all.
UNSEEN_SUB_AGENT = -1

_MAX_NAME_LENGTH = 60


class Gap(Struct, array_like=True, gc=False, omit_defaults=True, frozen=True):
    """Something that may hide evidence, with what it may hide and where it is.

    Whoever finds a gap puts it on its message, or else on its exchange or log. Assembly then fills in its place. It
    also narrows a gap on any message but a response to the prompt, or to a tool's result.
    """

    kind: GapKind
    detail: str  # a clause, such as "the response stopped at a limit (max_tokens)"
    hides: tuple[Hidden, ...] = RESPONSE
    message: int | None = None  # its position in `Transcript.messages`
    seq: int | None = None  # of its step
    conversation: int | None = None  # None if it could belong to any
    turn: int | None = None  # None if it could be in any

    @property
    def is_redacted_input(self) -> bool:
        """Whether this is a secret that was redacted from what the model was given, not from what it wrote."""
        return self.kind == "redacted" and set(self.hides) <= {"prompt", "results", "changes"}


def unknown_content(noun: str, name: object, hides: tuple[Hidden, ...] = RESPONSE) -> Gap:
    """Make the gap for something of an unknown type. `noun` is what it is, such as "block" or "event"."""
    if not name:
        return Gap("unknown-content", f"an unknown {noun} has no type", hides)
    return Gap("unknown-content", f"the {noun} {clip(str(name), _MAX_NAME_LENGTH)!r} is not understood", hides)


def unreadable(what: str) -> Gap:
    """Make the gap for a value of the wrong type or shape. `what` names it, such as "a block"."""
    return Gap("unreadable", f"{what} can't be read")


# It could be a call to any tool.
NAMELESS_CALL = Gap("unreadable", "a tool call has no name", ("calls",))
