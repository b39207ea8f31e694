"""What a text protocol's module provides."""

import typing

from tracekit.core.transcript import Call


class Action(typing.NamedTuple):
    """What one response comes to."""

    text: str
    calls: tuple[Call, ...] = ()
    status: str | None = None  # set for a final answer
    malformed: str | None = None  # why it is neither


class Protocol(typing.Protocol):
    def read_action(self, text: str) -> Action: ...

    def read_results(self, text: str) -> list[str] | None:
        """The results in a user message, by position; None where it is the user speaking."""
