"""This module defines what a dialect provides: the `Request` and `Response` that it reads from an exchange."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import msgspec
from msgspec import Raw, Struct

from tracekit.core import jsonish
from tracekit.core.jsonish import Json, as_dict
from tracekit.core.transcript import Message, Tool, Usage

T = TypeVar("T")

_split_object = msgspec.json.Decoder(dict[str, Raw]).decode
_split_array = msgspec.json.Decoder(list[Raw]).decode


class Request(Struct):
    """The request of one model call, in provider-neutral form."""

    messages: list[Message] = []
    tools: list[Tool] = []
    model: str | None = None
    previous_response_id: str | None = None  # the server puts that response and its history before `messages`
    conversation_id: str | None = None  # likewise, for a conversation that the server keeps
    generates: bool = True  # False for a warm-up, which only sends history ahead
    history_tools: list[Tool] = []  # the `tools` that are declared in the history, which the server keeps with it
    has_unlisted_tools: bool = False  # it offers more than `tools`, as through a stored prompt or a toolset
    has_stored_prompt: bool = False  # the server adds a prompt or a cache of its own to `messages`
    forces_call: bool = False  # the model must call a tool
    ends_with_prefill: bool = False  # the model goes on writing the last message, which is the assistant's


class Response(Struct):
    """The response to one model call, in provider-neutral form."""

    message: Message = msgspec.field(default_factory=lambda: Message("assistant"))
    usage: Usage | None = None
    model: str | None = None
    id: str | None = None
    item_ids: list[str] = []  # a later request may give these ids instead of repeating the message
    finished: bool = False  # the model said why it stopped
    closed: bool = False  # the last event came, after which SDKs hang up
    promised_more: bool = False  # the latest event said that more would come
    pending: bool = False  # it is a background call, whose answer a later request fetches
    error: str = ""
    stop_reason: str | None = None  # in the provider's words; `decode` makes a gap of one that isn't a finish
    answered_by: str | None = None  # the model that the provider used in place of the one asked for
    alternatives: list[Message] = []  # the other answers, if several were asked for


class RequestFields:
    """The top-level JSON fields of a request body, each parsed only when it is asked for.

    Every request of a conversation repeats its history and tools. `memo` keeps what was read from earlier requests,
    so that each value is read once. The results are therefore shared, and callers must not change them.
    """

    def __init__(self, body: bytes, memo: dict[Any, Any]) -> None:
        self._body = body
        self._memo = memo
        try:
            self._raw = _split_object(body)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            repaired = jsonish.dumps(as_dict(jsonish.loads_or(body)))
            self._raw = _split_object(repaired)

    def __contains__(self, name: str) -> bool:
        return name in self._raw

    def mentions(self, text: bytes) -> bool:
        """Return whether the text occurs anywhere in the body."""
        return text in self._body

    def get(self, name: str) -> Any:
        """Parse a field, without the memo. Returns None if it is missing."""
        return jsonish.loads(bytes(self._raw[name])) if name in self._raw else None

    def read(self, name: str, reader: Callable[[Any], T]) -> T:
        """Apply `reader` to a field's value, or to None if the field is missing."""
        return self._read_once(bytes(self._raw.get(name, b"null")), reader)

    def read_each(self, name: str, reader: Callable[[Any], list[T]]) -> list[T]:
        """Apply `reader` to each item of an array field, and join the results. Any other value counts as one item."""
        raw = self._raw.get(name, Raw(b"[]"))
        is_array = memoryview(raw)[0] == ord("[")
        items = _split_array(raw) if is_array else [raw]
        return [value for item in items for value in self._read_once(bytes(item), reader)]

    def _read_once(self, raw: bytes, reader: Callable[[Any], T]) -> T:
        key = (reader, raw)
        value: T | None = self._memo.get(key)
        if value is None:
            value = reader(jsonish.loads(raw))
            self._memo[key] = value
        return value


class Dialect(NamedTuple):
    """A wire format for model calls, with the functions that read it."""

    name: str
    provider: str  # whose SDK speaks it
    path_pattern: str  # matches the paths that are model calls
    # Whether a request and one event of its response look like this dialect. Gateways have paths of their own.
    has_shape: Callable[[RequestFields, Json], bool]
    read_request: Callable[[RequestFields, str], Request]  # also takes the path, which may name the model
    read_response: Callable[[list[Json]], Response]  # takes the events; a plain response is one event
