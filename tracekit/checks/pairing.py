"""The algorithms that pair expected calls with the calls that were made. Both are known by their list positions."""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from itertools import chain

from tracekit.checks.call_index import CallIndex
from tracekit.checks.calls import CallPattern
from tracekit.core.grouping import grouped

# Says whether a pattern may be paired with the call at a position.
Fits = Callable[[CallPattern, int], bool]
# From the position of an expected call to the position of the call that it is paired with.
Pairing = dict[int, int]


def may_fit(index: CallIndex) -> Fits:
    """Make the test that gives a call the benefit of the doubt, where the run doesn't show all of it."""
    return lambda pattern, position: pattern.test(index.calls[position]) is not False


def pair_in_order(expected: list[CallPattern], index: CallIndex, fits: Fits) -> Pairing:
    """Pair each expected call with a later call than the one before it. Stops at the first that has none."""
    pairing: Pairing = {}
    previous = -1
    for number, pattern in enumerate(expected):
        shortlist = index.shortlist(pattern)
        for place in range(bisect_right(shortlist, previous), len(shortlist)):
            if fits(pattern, shortlist[place]):
                previous = shortlist[place]
                pairing[number] = previous
                break
        else:
            break
    return pairing


def pair_in_any_order(expected: list[CallPattern], index: CallIndex, fits: Fits) -> Pairing:
    """Find a largest pairing. Taking the first call that fits could miss one."""
    return _Search(expected, index, fits).largest_pairing()


def fitting_none(expected: list[CallPattern], index: CallIndex, positions: set[int]) -> set[int]:
    """Return those of the calls at these positions that can't fit any of the patterns."""
    left = set(positions)
    fits = may_fit(index)
    distinct = {pattern.key: pattern for pattern in expected}.values()
    for patterns in grouped(distinct, lambda pattern: id(index.shortlist(pattern))).values():
        for position in index.shortlist(patterns[0]):
            if position in left and any(fits(pattern, position) for pattern in patterns):
                left.remove(position)
    return left


class _Search:
    """The search for a largest pairing, by augmenting paths with look-ahead (Pothen and Fan).

    Equal patterns share their progress through the calls, so that a thousand of them cost little more than one.
    """

    def __init__(self, expected: list[CallPattern], index: CallIndex, fits: Fits) -> None:
        self._expected = expected
        self._index = index
        self._fits = fits
        self._pairing: Pairing = {}
        self._owners: dict[int, int] = {}  # the pairing reversed
        self._free_calls: dict[str, Iterator[int]] = {}  # by a pattern's key
        self._next_places: dict[int, int] = {}  # by a shortlist's id: just after its call that was last taken
        # These two start afresh in each pass.
        self._owned_calls: dict[str, Iterator[int]] = {}
        self._visited: set[int] = set()

    def largest_pairing(self) -> Pairing:
        for number in range(len(self._expected)):
            call = self._next_free_call(number)
            if call is not None:
                self._pair(number, call)
        has_grown = True
        while has_grown and len(self._pairing) < min(len(self._expected), len(self._index.calls)):
            self._owned_calls = {}
            self._visited = set()
            unpaired = [number for number in range(len(self._expected)) if number not in self._pairing]
            size = len(self._pairing)
            for number in unpaired:
                self._make_room_for(number)
            has_grown = len(self._pairing) > size
        return dict(sorted(self._pairing.items()))

    def _pair(self, number: int, call: int) -> None:
        self._pairing[number] = call
        self._owners[call] = number

    def _make_room_for(self, start: int) -> None:
        """Look for a chain of expected calls in which each can take the next one's call, and the last a free one."""
        path = [start]
        while path:
            free = self._next_free_call(path[-1])
            if free is not None:
                calls = [self._pairing[number] for number in path[1:]]
                for number, call in zip(path, [*calls, free], strict=True):
                    self._pair(number, call)
                return
            owned = self._next_owned_call(path[-1])
            if owned is None:
                path.pop()
            else:
                self._visited.add(owned)
                path.append(self._owners[owned])

    def _next_free_call(self, number: int) -> int | None:
        pattern = self._expected[number]
        if pattern.key not in self._free_calls:
            self._free_calls[pattern.key] = self._find_free_calls(pattern)
        return next(self._free_calls[pattern.key], None)

    def _find_free_calls(self, pattern: CallPattern) -> Iterator[int]:
        shortlist = self._index.shortlist(pattern)
        # Calls mostly come in the expected order, so the likeliest is the one after the last that was taken.
        start = self._next_places.get(id(shortlist), 0)
        for place in chain(range(start, len(shortlist)), range(start)):
            call = shortlist[place]
            if call not in self._owners and self._fits(pattern, call):
                self._next_places[id(shortlist)] = place + 1
                yield call

    def _next_owned_call(self, number: int) -> int | None:
        pattern = self._expected[number]
        if pattern.key not in self._owned_calls:
            self._owned_calls[pattern.key] = self._find_owned_calls(pattern)
        return next(self._owned_calls[pattern.key], None)

    def _find_owned_calls(self, pattern: CallPattern) -> Iterator[int]:
        for call in self._index.shortlist(pattern):
            if call in self._owners and call not in self._visited and self._fits(pattern, call):
                yield call
