"""Finding what a request that is stored with all of its history repeats of an earlier one.

A request is stored so if it follows another conversation's, or if its system prompt has changed. Readers keep the
repeated part only once, and the limits weigh it accordingly.
"""

from collections.abc import Iterator
from typing import NamedTuple

from tracekit.core.text import shared_length
from tracekit.store.records import Body, StoredExchange

# A request's settings, tools and system prompts are within this many pieces of its start.
_HEAD_PIECES = 16


class History(NamedTuple):
    """The items of a stored request, in three parts."""

    head: Body
    repeated: list[int]  # the numbers with which the last history of the same key began too
    new: Body
    key: int | bytes  # the first item after the head


class Histories:
    """The histories in one file so far."""

    def __init__(self) -> None:
        self._last: dict[int | bytes, list[int]] = {}  # by key: the numbers that it began with

    def add(self, record: StoredExchange) -> History | None:
        """Split the next request. Returns None if it is short, or goes on from its lane's last request."""
        shared = record.shared_pieces
        if shared >= _HEAD_PIECES or len(record.request) <= _HEAD_PIECES + 1:
            return None
        head_length = _HEAD_PIECES - shared + 1 if shared else _HEAD_PIECES
        items = record.request[head_length:]
        key = items[0]
        earlier = self._last.get(key, [])
        length = shared_length(earlier, items)
        repeated = earlier[:length]
        new = items[length:]
        self._last[key] = repeated + list(_leading_numbers(new))
        return History(record.request[:head_length], repeated, new, key)


def _leading_numbers(items: Body) -> Iterator[int]:
    for item in items:
        if isinstance(item, bytes) or item < 0:
            return
        yield item
