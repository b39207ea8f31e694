"""This module reads a request's body from its pieces, so that the history which it repeats is read only once."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, takewhile
from typing import Any, NamedTuple, TypeVar

import msgspec
from msgspec import Raw

from tracekit.core import jsonish
from tracekit.core.exchange import shared_start
from tracekit.core.jsonish import as_dict
from tracekit.core.shared_list import EMPTY, SharedList

T = TypeVar("T")

_split_object = msgspec.json.Decoder(dict[str, Raw]).decode
_split_array = msgspec.json.Decoder(list[Raw]).decode
_check_value = msgspec.json.Decoder(Raw).decode

_NOT_JSON = (msgspec.DecodeError, UnicodeError, RecursionError)
_ENDS_WITH_HISTORY_KEY = re.compile(rb'"(?:messages|input|contents)"\s*:\s*\Z')
_MAX_KEY_BYTES = 64
_COMMA = re.compile(rb"[ \t\r\n]*,")
_ENDS_ARRAY = re.compile(rb"[ \t\r\n]*\]")
# This stands in for the history's items while the rest of a body is parsed. It is random, so that no body has it.
_STAND_IN = b'"%s"' % os.urandom(16).hex().encode()
_STAND_IN_ARRAY = re.compile(rb"\[" + _STAND_IN)


class Items(NamedTuple):
    """The items of an array field, each as JSON text."""

    # The leading system messages. They are kept apart, since they may differ in each request, as by giving the time.
    system: list[bytes]
    rest: SharedList[bytes]


class RequestFields:
    """The top-level JSON fields of a request body, each parsed only when it is asked for.

    Every request of a conversation repeats its history and tools. `memo` keeps what was read from earlier requests,
    so that each value is read once. The results are therefore shared, and callers must not change them.
    """

    def __init__(self, pieces: Sequence[bytes], memo: dict[Any, Any]) -> None:
        self._memo = memo
        self._pieces = pieces
        self._raw: dict[str, Raw] = {}
        self._items: dict[str, Items] = {}
        self._history: Items | None = None  # what the stand-in in `_raw` stands for
        if not self._split_by_pieces():
            self._raw = _split_body(b"".join(self._pieces))

    def __contains__(self, name: str) -> bool:
        return name in self._raw

    def within(self, name: str) -> "RequestFields":
        """Return the fields of the object that a field holds."""
        fields = RequestFields([bytes(self._raw.get(name, b"null"))], self._memo)
        fields._history = self._history
        return fields

    def is_array(self, name: str) -> bool:
        return name in self._raw and memoryview(self._raw[name])[0] == ord("[")

    def get(self, name: str) -> Any:
        """Parse a field, without the memo. Returns None if it is missing."""
        return jsonish.loads(self._value(name)) if name in self._raw else None

    def read(self, name: str, reader: Callable[[Any], T]) -> T:
        """Apply `reader` to a field's value, or to None if the field is missing."""
        return self.read_once(self._value(name), reader)

    def read_each(
        self, name: str, reader: Callable[[Any], list[T]], keep: Callable[[T], bool] | None = None
    ) -> list[T]:
        """Apply `reader` to each of a field's items, and join the results, or those for which `keep` is true.

        This is for what few items have, since the list is made anew for each request.
        """

        def read(item: bytes) -> list[T]:
            values = self.read_once(item, reader)
            return list(filter(keep, values)) if keep else values

        system, rest = self.items(name)
        return [*[value for item in system for value in read(item)], *rest.flat_map((reader, keep), read)]

    def items(self, name: str) -> Items:
        """Return the items of an array field. Any other value counts as one item."""
        if self._history is not None and _STAND_IN_ARRAY.match(self._raw.get(name, b"")):
            return self._history
        if name not in self._items:
            raw = self._value(name) if name in self._raw else None
            values = _split_array(raw) if raw and self.is_array(name) else filter(None, [raw])
            texts = [self._kept_copy(bytes(value)) for value in values]
            count = len(self._system_items(texts))
            self._items[name] = Items(texts[:count], EMPTY.extended_alike(texts[count:], self._known("items")))
        return self._items[name]

    def read_once(self, raw: bytes, reader: Callable[[Any], T]) -> T:
        """Apply `reader` to some JSON text, unless an earlier request had the same text."""
        key = (reader, raw)
        value: T | None = self._memo.get(key)
        if value is None:
            value = reader(jsonish.loads(raw))
            self._memo[key] = value
        return value

    def _value(self, name: str) -> bytes:
        value = bytes(self._raw.get(name, b"null"))
        if self._history is None or _STAND_IN not in value:
            return value
        system, rest = self._history
        return value.replace(_STAND_IN, b",".join([*system, *rest]))

    def _split_by_pieces(self) -> bool:
        """Split the body, if its history has a piece for each item. Returns False if it hasn't, or isn't plain JSON."""
        pieces = self._pieces
        found = _find_history(pieces)
        if found is None:
            return False
        start, stop = found
        try:
            raw = _split_object(b"".join([*pieces[:start], b"[", _STAND_IN, *pieces[stop:]]))
            self._history = self._items_in_pieces(start, stop)
        except (ValueError, *_NOT_JSON):
            return False
        self._raw = raw
        return True

    def _items_in_pieces(self, start: int, stop: int) -> Items:
        """Read the items that are the pieces from `start` up to `stop`, going on from an earlier request's."""
        pieces = self._pieces
        # Only the first item comes after a bracket. With a comma, it is like the others.
        first = self._kept_copy(b"," + pieces[start][1:])
        others = (pieces[index] for index in range(start + 1, stop))
        system = self._system_items(map(self._item_in, chain([first], others)))
        offset = start + len(system)

        known: SharedList[bytes] = EMPTY if system else SharedList.of([first])
        # Conversations take turns, as an agent and its sub-agents do, so each has a last request of its own.
        last_requests = self._known("last requests")
        conversation = (offset, pieces[offset])
        last_pieces, last_rest = last_requests.get(conversation, ((), EMPTY))
        if last_rest:
            shared = min(shared_start(last_pieces, pieces, skipped=offset), stop) - offset
            if shared > 0:
                known = last_rest.first(shared)
        rest = known.extended_alike(pieces[offset + len(known) : stop], self._known("pieces"))
        last_requests[conversation] = (pieces, rest)
        return Items(system, rest.flat_map("items", lambda piece: (self._item_in(piece),)))

    def _item_in(self, piece: bytes) -> bytes:
        """Return the one value that follows a piece's comma. Raises ValueError if the piece is anything else."""
        item: bytes | None = self._memo.get(piece)
        if item is None:
            comma = _COMMA.match(piece)
            if comma is None:
                raise ValueError("the piece is no item")
            item = bytes(_check_value(piece[comma.end() :]))
            self._memo[piece] = item
        return item

    def _system_items(self, items: Iterable[bytes]) -> list[bytes]:
        return list(takewhile(lambda item: self.read_once(item, _has_system_role), items))

    def _kept_copy(self, text: bytes) -> bytes:
        """Return the first of the equal texts that were given, so that the others can be freed."""
        kept: bytes = self._known("texts").setdefault(text, text)
        return kept

    def _known(self, kind: str) -> dict[Any, Any]:
        known: dict[Any, Any] = self._memo.setdefault(kind, {})
        return known


def _split_body(body: bytes) -> dict[str, Raw]:
    try:
        return _split_object(body)
    except _NOT_JSON:
        return _split_object(jsonish.dumps(as_dict(jsonish.loads_or(body))))


def _find_history(pieces: Sequence[bytes]) -> tuple[int, int] | None:
    """Guess where the pieces start and stop that are the items of the history."""
    for start in range(1, len(pieces)):
        key = _ENDS_WITH_HISTORY_KEY.search(pieces[start - 1][-_MAX_KEY_BYTES:])
        if key and pieces[start].startswith(b"["):
            for stop in range(len(pieces) - 1, start, -1):
                if _ENDS_ARRAY.match(pieces[stop]):
                    return start, stop
            return None
    return None


def _has_system_role(item: Any) -> bool:
    return as_dict(item).get("role") in ("system", "developer")
