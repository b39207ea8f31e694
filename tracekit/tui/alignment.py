"""Aligning the messages or the calls of two runs, or those of a request with the request before it."""

from collections.abc import Hashable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import Literal, NamedTuple

from tracekit.core.text import shared_length
from tracekit.core.transcript import Transcript
from tracekit.transcripts.outline import Entry, Outline

# Positions in each run's messages or calls; None on the side that has nothing there.
Pair = tuple[int | None, int | None]
CallKey = tuple[str, bytes]  # a tool's name, and the arguments
ChangeKind = Literal["same", "new", "dropped"]

# Without its heuristic the matcher is cubic at worst, which only a long and repetitive run would notice.
_MAX_ITEMS_MATCHED_EXACTLY = 500


class RequestChange(NamedTuple):
    """Consecutive messages that a request kept, added or dropped, compared with the request before it."""

    kind: ChangeKind
    positions: list[int]


class _Match(NamedTuple):
    """A slice of each of two sequences, which are either equal or stand in each other's place."""

    is_equal: bool
    left: slice
    right: slice


def align(left: Transcript, right: Transcript, *, pinned: Pair = (None, None)) -> list[Pair]:
    """Pair the messages of two runs: `pinned` and equal ones first, and between those, ones of the same kind."""
    left_entries = Outline.of(left).entries_as_nested
    right_entries = Outline.of(right).entries_as_nested
    left_split = _index_of(pinned[0], left_entries)
    right_split = _index_of(pinned[1], right_entries)
    if left_split is None or right_split is None:
        return _align_entries(left_entries, right_entries)
    before = _align_entries(left_entries[:left_split], right_entries[:right_split])
    after = _align_entries(left_entries[left_split + 1 :], right_entries[right_split + 1 :])
    return [*before, pinned, *after]


def _index_of(position: int | None, entries: list[Entry]) -> int | None:
    return next((index for index, entry in enumerate(entries) if entry.position == position), None)


def _align_entries(left_entries: list[Entry], right_entries: list[Entry]) -> list[Pair]:
    pairs: list[Pair] = []
    for match in _matches(list(map(_content, left_entries)), list(map(_content, right_entries))):
        pairs += _align_by_kind(left_entries[match.left], right_entries[match.right])
    return pairs


def _align_by_kind(left: list[Entry], right: list[Entry]) -> Iterator[Pair]:
    for match in _matches(list(map(_kind, left)), list(map(_kind, right))):
        left_positions = [entry.position for entry in left[match.left]]
        right_positions = [entry.position for entry in right[match.right]]
        if match.is_equal or _first_role(left[match.left]) == _first_role(right[match.right]):
            yield from zip_longest(left_positions, right_positions)
        else:
            yield from ((position, None) for position in left_positions)
            yield from ((None, position) for position in right_positions)


def align_calls(left: list[CallKey], right: list[CallKey]) -> Iterator[Pair]:
    """Pair the calls of two runs: equal calls first, and between those, calls to the same tool."""
    for match in _matches(left, right):
        left_numbers = range(len(left))[match.left]
        right_numbers = range(len(right))[match.right]
        left_names = [name for name, _ in left[match.left]]
        right_names = [name for name, _ in right[match.right]]
        for by_name in _matches(left_names, right_names):
            if by_name.is_equal:
                yield from zip(left_numbers[by_name.left], right_numbers[by_name.right], strict=True)
            else:
                yield from ((number, None) for number in left_numbers[by_name.left])
                yield from ((None, number) for number in right_numbers[by_name.right])


def request_changes(before: list[int], after: list[int]) -> Iterator[RequestChange]:
    """Work out how one request's messages, given as positions, became the next request's."""
    for match in _matches(before, after):
        if before[match.left] and not match.is_equal:
            yield RequestChange("dropped", before[match.left])
        if after[match.right]:
            yield RequestChange("same" if match.is_equal else "new", after[match.right])


def _content(entry: Entry) -> Hashable:
    message = entry.message
    return message.role, message.text, tuple(call.identity for call in message.calls)


def _kind(entry: Entry) -> Hashable:
    return entry.message.role, tuple(call.name for call in entry.message.calls)


def _first_role(entries: list[Entry]) -> str | None:
    return entries[0].message.role if entries else None


def _matches(left: Sequence[Hashable], right: Sequence[Hashable]) -> Iterator[_Match]:
    # A shared start is paired as it stands, since the matcher would prefer the longest match, wherever it is.
    shared = shared_length(left, right)
    if shared:
        yield _Match(is_equal=True, left=slice(shared), right=slice(shared))
    is_long = len(right) - shared > _MAX_ITEMS_MATCHED_EXACTLY
    matcher = SequenceMatcher(None, left[shared:], right[shared:], autojunk=is_long)
    for tag, left_start, left_stop, right_start, right_stop in matcher.get_opcodes():
        yield _Match(
            is_equal=tag == "equal",
            left=slice(shared + left_start, shared + left_stop),
            right=slice(shared + right_start, shared + right_stop),
        )
