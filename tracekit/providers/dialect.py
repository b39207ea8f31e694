"""What a dialect's module provides."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import msgspec
from msgspec import Raw, Struct

from tracekit.core import jsonish
from tracekit.core.jsonish import Json, as_dict
from tracekit.core.transcript import Message, Tool, Usage

T = TypeVar("T")

_raw_fields = msgspec.json.Decoder(dict[str, Raw]).decode
_raw_items = msgspec.json.Decoder(list[Raw]).decode


class Request(Struct):
    messages: list[Message] = []
    tools: list[Tool] = []
    model: str | None = None
    previous: str | None = None  # the response whose history the server puts before `messages`
    thread: str | None = None  # likewise, a conversation that the server keeps
    generates: bool = True  # False for a warm-up, which only sends history ahead
    lasting_tools: list[Tool] = []  # those of `tools` that are part of the history, and so stay with it


class Response(Struct):
    message: Message = msgspec.field(default_factory=lambda: Message("assistant"))
    usage: Usage | None = None
    model: str | None = None
    id: str | None = None
    item_ids: list[str] = []  # by which a later request may refer to it, in place of repeating it
    finished: bool = False  # the model said why it stopped
    closed: bool = False  # the last event came, after which SDKs hang up
    goes_on: bool = False  # its last event said that more would come
    pending: bool = False  # a background call, whose answer a later request fetches
    error: str = ""


class Fields:
    """A request's JSON fields. Parts that earlier requests had too are read once, through `memo`."""

    def __init__(self, body: bytes, memo: dict[Any, Any]) -> None:
        self._body, self._memo = body, memo
        try:
            self._raw = _raw_fields(body)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            self._raw = _raw_fields(jsonish.dumps(as_dict(jsonish.loads_or(body))))

    def __contains__(self, name: str) -> bool:
        return name in self._raw

    def mentions(self, text: bytes) -> bool:
        return text in self._body

    def get(self, name: str) -> Any:
        return jsonish.loads(bytes(self._raw[name])) if name in self._raw else None

    def read(self, name: str, read: Callable[[Any], T]) -> T:
        return self._once(bytes(self._raw.get(name, b"null")), read)

    def history(self, name: str, read: Callable[[Any], list[T]]) -> list[T]:
        raw = self._raw.get(name, Raw(b"[]"))
        items = _raw_items(raw) if memoryview(raw)[0] == ord("[") else [raw]
        return [message for item in items for message in self._once(bytes(item), read)]

    def _once(self, raw: bytes, read: Callable[[Any], T]) -> T:
        if (value := self._memo.get((read, raw))) is None:
            value = self._memo[read, raw] = read(jsonish.loads(raw))
        return value


class Dialect(NamedTuple):
    name: str
    provider: str  # whose SDK speaks it
    path: str  # a pattern for the paths that are model calls in it
    # For a gateway's own paths: whether a request and one event of its response have its shape.
    has_shape: Callable[[Fields, Json], bool]
    read_request: Callable[[Fields, str], Request]
    read_response: Callable[[list[Json]], Response]
