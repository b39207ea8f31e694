"""This module has the bookkeeping that lets a request's messages be placed without going through its whole history."""

from collections import Counter

from tracekit.core.prompts import Range, Ranges, joined_ranges
from tracekit.core.shared_list import EMPTY, SharedList

# Counts that would have to move further than this are left to the branch that they belong to.
_MAX_KEYS_TAKEN_BACK = 256


class KeyCounts:
    """How many times each key occurs in a history. One call's counts are moved on to serve the next."""

    def __init__(self, keys: SharedList[int]) -> None:
        self._keys = keys
        self._counts = Counter(keys)

    @staticmethod
    def of(keys: SharedList[int], earlier: "KeyCounts | None") -> "KeyCounts":
        """Count some keys, by changing the counts of an earlier history if that is nearly the same."""
        if earlier is None:
            return KeyCounts(keys)
        common_length = keys.common_length(earlier._keys)
        if len(earlier._keys) - common_length > _MAX_KEYS_TAKEN_BACK:
            return KeyCounts(keys)
        for key in earlier._keys[common_length:]:
            earlier._counts[key] -= 1
        for key in keys[common_length:]:
            earlier._counts[key] += 1
        earlier._keys = keys
        return earlier

    def __getitem__(self, key: int) -> int:
        return self._counts[key]

    def add(self, key: int) -> None:
        self._counts[key] += 1
        self._keys = self._keys.extended((key,))


def as_ranges(system: list[int], history: SharedList[int]) -> Ranges:
    """Compress a request's positions into (start, stop) ranges: [0, 1, 2, 5] becomes ((0, 3), (5, 6))."""
    first = tuple(_add_positions(EMPTY, tuple(system))) if system else ()
    second = history.fold("ranges", _add_positions, EMPTY)
    if first and second and first[-1][1] == second[0][0]:
        return joined_ranges((*first[:-1], (first[-1][0], second[0][1])), second, skipped=1)
    return joined_ranges(first, second)


def _add_positions(ranges: SharedList[Range], positions: tuple[int, ...]) -> SharedList[Range]:
    if not positions:
        return ranges
    start, stop = ranges[-1] if ranges else (positions[0], positions[0])
    added = []
    for position in positions:
        if position != stop:
            added.append((start, stop))
            start = position
        stop = position + 1
    added.append((start, stop))
    return ranges.first(max(len(ranges) - 1, 0)).extended(added)
