"""The replacements to make in a text or a body."""

from bisect import bisect_right
from collections.abc import Iterable
from typing import NamedTuple

from tracekit.core.transcript import PLACEHOLDER

# This stands for text that a pattern had no time to search. It has the placeholder, so that it is a gap too.
UNSEARCHED = f"{PLACEHOLDER}[unsearched]"


class Edit(NamedTuple):
    """A start and an end, as in a slice, and what to put in their place."""

    start: int
    end: int
    replacement: str = PLACEHOLDER

    def is_inside_one_of(self, spans: list[tuple[int, int]]) -> bool:
        """Tell whether it lies within one of these sorted starts and ends."""
        index = bisect_right(spans, self.start, key=lambda span: span[0]) - 1
        return index >= 0 and self.end <= spans[index][1]


def merge_edits(edits: Iterable[Edit]) -> list[Edit]:
    """Sort edits, and join those that overlap."""
    merged: list[Edit] = []
    for edit in sorted(edits):
        if merged and edit.start < merged[-1].end:
            last = merged[-1]
            merged[-1] = Edit(last.start, max(edit.end, last.end), max(last.replacement, edit.replacement, key=len))
        else:
            merged.append(edit)
    return merged


def apply_edits(data: bytes, edits: list[Edit]) -> bytes:
    """Make edits that are sorted and don't overlap."""
    if not edits:
        return data
    kept = []
    position = 0
    for start, end, replacement in edits:
        kept += [data[position:start], replacement.encode()]
        position = end
    kept.append(data[position:])
    return b"".join(kept)


def in_bytes(edits: list[Edit], text: str) -> list[Edit]:
    """Convert merged edits of a text to edits of the bytes that it was decoded from."""
    converted = []
    last_end = 0
    byte_end = 0
    for start, end, replacement in edits:
        byte_start = byte_end + len(text[last_end:start].encode("utf-8", "surrogateescape"))
        byte_end = byte_start + len(text[start:end].encode("utf-8", "surrogateescape"))
        converted.append(Edit(byte_start, byte_end, replacement))
        last_end = end
    return converted
