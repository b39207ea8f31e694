"""Cutting a request body into pieces that the next request will repeat, so that each piece is stored once."""

from itertools import pairwise

import msgspec
from msgspec import Raw

from tracekit.store.records import MAX_ITEMS

_decode_fields = msgspec.json.Decoder(dict[str, Raw]).decode
_decode_items = msgspec.json.Decoder(list[Raw]).decode

# Below this, a reference saves less than the compressor does unaided.
_MIN_PIECE_BYTES = 128
# The fields that hold a conversation's messages, in any dialect.
_HISTORY_KEYS = frozenset({"messages", "input", "contents"})
# Gemini's Code Assist API has the whole request in this field.
_WRAPPER_KEY = "request"
_SEARCH_PREFIX_BYTES = 64


def cut(body: bytes) -> list[bytes]:
    """Cut a JSON object at each message and each long field. The pieces join to exactly `body`, whatever it is."""
    if len(body) < _MIN_PIECE_BYTES:
        return [body] if body else []
    try:
        boundaries = _boundaries(body)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return [body]
    if len(boundaries) > MAX_ITEMS:
        return [body]
    return [body[start:end] for start, end in pairwise(boundaries) if start < end]


def _boundaries(body: bytes, *, is_wrapped: bool = False) -> list[int]:
    """Return the positions at which to cut, with the body's own start and end."""
    boundaries = [0]
    for key, raw in _decode_fields(body).items():
        if len(raw) < _MIN_PIECE_BYTES:
            continue
        value = bytes(raw)
        start = _find(body, value, boundaries[-1])
        # A repeated key can put a value out of order. Such a value is left inside a larger piece.
        if start < 0:
            continue
        boundaries.append(start)
        if key in _HISTORY_KEYS and value.startswith(b"["):
            boundaries += _item_ends(body, value, start)
        elif key == _WRAPPER_KEY and value.startswith(b"{") and not is_wrapped:
            boundaries += [start + position for position in _boundaries(value, is_wrapped=True)]
        else:
            boundaries.append(start + len(value))
    boundaries.append(len(body))
    return boundaries


def _item_ends(body: bytes, array: bytes, start: int) -> list[int]:
    """Return where each item ends in `body`, for the JSON array that begins at `start`."""
    ends = []
    position = start
    for item in _decode_items(array):
        position += 1  # past the opening bracket, or the byte after the last item
        while body[position] in b" \t\r\n,":
            position += 1
        position += len(item)
        ends.append(position)
    return ends


def _find(body: bytes, value: bytes, start: int) -> int:
    """Do what `body.find(value, start)` does, but sooner: `find` is slow to prepare a long search."""
    position = body.find(value[:_SEARCH_PREFIX_BYTES], start)
    if position < 0 or body.startswith(value, position):
        return position
    return body.find(value, position)
