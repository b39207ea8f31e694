"""This module defines what a text protocol provides, and adapts the protocols of installed packages to that."""

import json
from collections.abc import Callable, Sequence
from typing import Annotated, Any, NamedTuple

import msgspec
from msgspec import Meta, Struct

from tracekit.core import jsonish
from tracekit.core.gaps import Gap
from tracekit.core.jsonish import Json
from tracekit.core.text import clip, printable
from tracekit.core.transcript import Call, Message, Part, Round, Step

_MAX_PROBLEM_LENGTH = 200


class Action(NamedTuple):
    """The meaning of one reply under a text protocol: tool calls, a final answer, or neither."""

    text: str  # the final answer, or the text beside the calls
    calls: tuple[Call, ...] = ()
    status: str | None = None  # set for a final answer
    malformed: str | None = None  # why the reply is neither calls nor a final answer
    reply: str | None = None  # what answers the user, where that isn't `text`
    gaps: tuple[Gap, ...] = ()


class TextProtocol(NamedTuple):
    """A way of writing tool calls and their results as text, with the functions that read it."""

    read_action: Callable[[str], Action]  # takes the text of a reply
    # Takes the text of a user message. Returns its results in the order of the calls, or None if the user is speaking.
    read_results: Callable[[str], list[str] | None]


class RunProtocol(NamedTuple):
    """A protocol that reads a run as a whole, since a reply's meaning depends on the messages around it."""

    read_run: Callable[[list[Round], list[Message], Sequence[Step]], None]


def apply_action(action: Action, round_: Round, response: Message) -> None:
    """Replace a response's text with its action. What the model wrote is kept as a raw part."""
    if action.text != response.text:
        response.parts += (Part("raw", response.text),)
        response.text = action.text
        response.order = ()
        # A reply that was cut from the old text no longer fits. Pure commentary stays so.
        if response.reply or action.status:
            response.reply = None
    if action.reply is not None:
        response.reply = action.reply
    response.calls += action.calls
    response.gaps += action.gaps
    round_.status = action.status
    round_.malformed = action.malformed


class UnreadableResults(Exception):
    """A message says that it holds results, but they can't be parsed."""


class ProtocolFailed(Exception):
    """A package's protocol raised an exception, or returned a value of the wrong shape."""


class _PackagedCall(Struct, forbid_unknown_fields=True):
    """One of the `calls` that a package's `read_action` returns."""

    name: Annotated[str, Meta(min_length=1)]
    arguments: Json | str | None = None  # a string is JSON text


class _PackagedAction(Struct, forbid_unknown_fields=True):
    """The dict that a package's `read_action` returns. Other keys are refused, since a misspelt one may hide calls."""

    text: str
    calls: list[_PackagedCall] | None = None
    status: str | None = None
    malformed: str | None = None


class _PackagedProtocol:
    """A package's protocol, whose functions return plain values. Its methods raise ProtocolFailed if they don't."""

    def __init__(self, name: str, provided: Any) -> None:
        self._name = name
        self._provided = provided

    def read_action(self, text: str) -> Action:
        action: _PackagedAction = self._call("read_action", text, _PackagedAction)
        calls = tuple(Call(call.name, jsonish.as_text(call.arguments) or "{}") for call in action.calls or ())
        return Action(action.text, calls=calls, status=action.status, malformed=action.malformed)

    def read_results(self, text: str) -> list[str] | None:
        results: list[str] | None = self._call("read_results", text, list[str] | None)
        return results

    def _call(self, function_name: str, text: str, expected_type: Any) -> Any:
        try:
            returned = getattr(self._provided, function_name)(text)
        except (Exception, SystemExit) as error:  # a package's fault must cost one run, not the whole store
            raise self._failure(f"{function_name} raised {type(error).__name__}: {error}") from None
        try:
            # Going through JSON leaves only values that the cache can store: no objects, NaN or lone surrogates.
            return msgspec.convert(jsonish.loads(json.dumps(returned)), expected_type)
        except (TypeError, ValueError, RecursionError, msgspec.ValidationError) as error:
            raise self._failure(f"{function_name} returned an invalid value: {error}") from None

    def _failure(self, problem: str) -> ProtocolFailed:
        return ProtocolFailed(f"the protocol {self._name!r} failed: {printable(clip(problem, _MAX_PROBLEM_LENGTH))}")


def adapt(name: str, provided: Any) -> TextProtocol:
    """Make a protocol from an entry point's object, such as a module, that has `read_action` and `read_results`."""
    for function_name in ("read_action", "read_results"):
        if not callable(getattr(provided, function_name, None)):
            raise TypeError(f"it has no function {function_name}")
    packaged = _PackagedProtocol(name, provided)
    return TextProtocol(packaged.read_action, packaged.read_results)
