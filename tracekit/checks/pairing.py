"""The algorithms that pair expected calls with the calls that were made. Both are known by their list positions."""

from bisect import bisect_right
from collections.abc import Callable, Collection

from tracekit.checks.call_index import FEW_CALLS, CallIndex
from tracekit.checks.calls import CallPattern

# Says whether a pattern may be paired with the call at a position.
Fits = Callable[[CallPattern, int], bool]
# From the position of an expected call to the position of the call that it is paired with.
Pairing = dict[int, int]
# A set of calls, with a bit for each position. Such sets are intersected without a loop in Python.
_Bits = int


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
    left_bits = _bits(left)
    finder = _Finder(index, may_fit(index))
    for pattern in dict.fromkeys(expected):
        while (call := finder.first_fitting(pattern, among=left_bits)) is not None:
            left.remove(call)
            left_bits ^= 1 << call
        finder.forget(pattern)
    return left


def _bits(positions: Collection[int]) -> _Bits:
    if len(positions) <= FEW_CALLS:
        return sum(1 << position for position in set(positions))
    # Each step of that sum would copy the whole number.
    packed = bytearray(max(positions) // 8 + 1)
    for position in positions:
        packed[position // 8] |= 1 << position % 8
    return int.from_bytes(packed, "little")


def _first_of(calls: _Bits, start: int) -> int:
    """Return the first of some calls that is at `start` or after it, or else the first of all."""
    later = calls >> start << start or calls
    lowest_bit = later & -later
    return lowest_bit.bit_length() - 1


class _Finder:
    """Finds the calls that fit patterns. A call that failed a pattern isn't tried again, nor on an equal pattern."""

    def __init__(self, index: CallIndex, fits: Fits) -> None:
        self._index = index
        self._fits = fits
        self._long_shortlists: dict[int, _Bits] = {}  # by the list's id
        # By the key of a pattern that some calls have failed: how many did, and the calls that may still fit.
        self._narrowed: dict[str, tuple[int, _Bits]] = {}

    def first_fitting(self, pattern: CallPattern, among: _Bits, start: int = 0) -> int | None:
        """Return the first of some calls that fits, going from `start` to the end and on from the beginning."""
        failures, possible = self._narrowed.get(pattern.key) or (0, self._shortlist(pattern))
        while possible & among:
            call = _first_of(possible & among, start)
            if self._fits(pattern, call):
                return call
            failures += 1
            possible ^= 1 << call
            # The sieve costs more than a few tries, and most patterns need no more.
            sieved = self._index.sieved(pattern) if failures == FEW_CALLS and possible else None
            if sieved is not None:
                possible &= _bits(sieved)
            self._narrowed[pattern.key] = (failures, possible)
        return None

    def forget(self, pattern: CallPattern) -> None:
        """Free what is kept about a pattern that won't be looked for again."""
        self._narrowed.pop(pattern.key, None)

    def _shortlist(self, pattern: CallPattern) -> _Bits:
        shortlist = self._index.shortlist(pattern)
        if len(shortlist) <= FEW_CALLS:
            return _bits(shortlist)
        if id(shortlist) not in self._long_shortlists:
            self._long_shortlists[id(shortlist)] = _bits(shortlist)
        return self._long_shortlists[id(shortlist)]


class _Search:
    """The search for a largest pairing, by augmenting paths with look-ahead (Pothen and Fan).

    Equal patterns share their progress through the calls, so that a thousand of them cost little more than one.
    """

    def __init__(self, expected: list[CallPattern], index: CallIndex, fits: Fits) -> None:
        self._expected = expected
        self._index = index
        self._finder = _Finder(index, fits)
        self._pairing: Pairing = {}
        self._owners: dict[int, int] = {}  # the pairing reversed
        self._all_calls: _Bits = (1 << len(index.calls)) - 1
        self._free_calls = self._all_calls
        self._unvisited_calls = self._all_calls  # in this pass
        self._next_positions: dict[int, int] = {}  # by a shortlist's id: just after its call that was last taken
        self._starts: dict[str, tuple[int, int]] = {}  # by a pattern's key: its shortlist's id, and where it looks from

    def largest_pairing(self) -> Pairing:
        for number in range(len(self._expected)):
            call = self._take_free_call(number)
            if call is not None:
                self._pair(number, call)
        has_grown = True
        while has_grown and len(self._pairing) < min(len(self._expected), len(self._index.calls)):
            self._unvisited_calls = self._all_calls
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
            free = self._take_free_call(path[-1])
            if free is not None:
                calls = [self._pairing[number] for number in path[1:]]
                for number, call in zip(path, [*calls, free], strict=True):
                    self._pair(number, call)
                return
            untried = self._unvisited_calls & ~self._free_calls
            owned = self._finder.first_fitting(self._expected[path[-1]], among=untried)
            if owned is None:
                path.pop()
            else:
                self._unvisited_calls ^= 1 << owned
                path.append(self._owners[owned])

    def _take_free_call(self, number: int) -> int | None:
        pattern = self._expected[number]
        if pattern.key not in self._starts:
            # Calls mostly come in the expected order, so the likeliest is the one after the last that was taken.
            shortlist_id = id(self._index.shortlist(pattern))
            self._starts[pattern.key] = (shortlist_id, self._next_positions.get(shortlist_id, 0))
        shortlist_id, start = self._starts[pattern.key]
        call = self._finder.first_fitting(pattern, among=self._free_calls, start=start)
        if call is not None:
            self._free_calls ^= 1 << call
            self._next_positions[shortlist_id] = call + 1
        return call
