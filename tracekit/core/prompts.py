"""Finding what each request's ranges of messages have in common with an earlier request's.

A request is one range, until other messages come between its own, such as a sub-agent's. Then each request of a long
run lists nearly the same hundreds of ranges as the one before.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import TYPE_CHECKING, NamedTuple, overload

from tracekit.core.shared_list import SharedList
from tracekit.core.text import shared_length

Range = tuple[int, int]
if TYPE_CHECKING:
    Ranges = Sequence[Range]  # a tuple, or `SharedRanges`
else:
    Ranges = tuple[Range, ...]  # as they are decoded

# Fewer ranges than this are kept in a plain tuple.
_MIN_SHARED_RANGES = 64
_MIN_REPEATED_RANGES = 4
# A repeat is looked for among so many first ranges. A new system prompt or a sliding window may come before it.
_RANGES_TRIED = 8


class SharedRanges(Sequence[Range]):
    """Many ranges that act as a tuple of them would: `head + body[skipped:]`. Requests share most of their bodies."""

    __slots__ = ("body", "head", "skipped")

    def __init__(self, head: tuple[Range, ...], body: SharedList[Range], skipped: int) -> None:
        self.head = head
        self.body = body
        self.skipped = skipped

    def __len__(self) -> int:
        return len(self.head) + len(self.body) - self.skipped

    def __iter__(self) -> Iterator[Range]:
        return chain(self.head, islice(self.body, self.skipped, None))

    def __reversed__(self) -> Iterator[Range]:
        return chain(islice(reversed(self.body), len(self.body) - self.skipped), reversed(self.head))

    @overload
    def __getitem__(self, index: int) -> Range: ...

    @overload
    def __getitem__(self, index: slice) -> tuple[Range, ...]: ...

    def __getitem__(self, index: int | slice) -> Range | tuple[Range, ...]:
        if isinstance(index, slice):
            places = range(len(self))[index]
            return tuple(map(self.__getitem__, places)) if len(places) < _MIN_SHARED_RANGES else tuple(self)[index]
        place = range(len(self))[index]
        return self.head[place] if place < len(self.head) else self.body[self.place_in_body(place)]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SharedRanges | tuple) and tuple(self) == tuple(other)

    def __hash__(self) -> int:
        return hash(tuple(self))

    def __reduce__(self) -> tuple[object, ...]:
        return tuple, (tuple(self),)

    def place_in_body(self, place: int) -> int:
        return place - len(self.head) + self.skipped


def joined_ranges(head: tuple[Range, ...], body: SharedList[Range], skipped: int = 0) -> Ranges:
    """Return `head + body[skipped:]`, without copying a long body."""
    if len(body) - skipped < _MIN_SHARED_RANGES:
        return (*head, *islice(body, skipped, None))
    return SharedRanges(head, body, skipped)


class Repeat(NamedTuple):
    """Some consecutive ranges of a request that an earlier one has too."""

    start: int  # among the request's own ranges
    length: int
    earlier: int  # which request, from 0
    earlier_start: int

    def left_out_of(self, prompt: Ranges) -> tuple[Range, ...]:
        """Return a request's ranges without the repeated ones."""
        return (*prompt[: self.start], *prompt[self.start + self.length :])

    def put_back(self, own: Ranges, earlier: Ranges) -> Ranges:
        """Return all of a request's ranges, given those that `left_out_of` kept, and the earlier request's."""
        before = own[: self.start]
        after = own[self.start :]
        stop = self.earlier_start + self.length
        if not isinstance(earlier, SharedRanges) or stop <= len(earlier.head):
            return joined_ranges(tuple(before), SharedList.of((*earlier[self.earlier_start : stop], *after)))
        head = (*before, *earlier.head[self.earlier_start :])
        body = earlier.body.first(earlier.place_in_body(stop)).extended(after)
        return joined_ranges(head, body, skipped=max(earlier.place_in_body(self.earlier_start), earlier.skipped))


def find_repeats(prompts: Iterable[Ranges]) -> Iterator[Repeat | None]:
    """Yield, for each request, a long stretch of its ranges that an earlier one has, if there is one."""
    latest: dict[Ranges, tuple[int, int, Ranges]] = {}  # by a stretch's first ranges: its request, start and ranges
    for number, prompt in enumerate(prompts):
        repeat = None
        for start in range(min(_RANGES_TRIED, len(prompt) - _MIN_REPEATED_RANGES + 1)):
            beginning = prompt[start : start + _MIN_REPEATED_RANGES]
            if repeat is None and beginning in latest:
                earlier, earlier_start, ranges = latest[beginning]
                repeat = Repeat(start, _count_shared(prompt, start, ranges, earlier_start), earlier, earlier_start)
            latest[beginning] = (number, start, prompt)
        yield repeat


def _count_shared(first: Ranges, first_start: int, second: Ranges, second_start: int) -> int:
    """Count the equal ranges with which two requests go on from a place in each."""
    if isinstance(first, SharedRanges) and isinstance(second, SharedRanges):
        in_heads = max(len(first.head) - first_start, len(second.head) - second_start, 0)
        place = first.place_in_body(first_start + in_heads)
        are_in_step = place == second.place_in_body(second_start + in_heads)
        if (
            are_in_step
            and first[first_start : first_start + in_heads] == second[second_start : second_start + in_heads]
        ):
            common_length = first.body.common_length(second.body)
            if common_length >= place:
                return in_heads + common_length - place
    return shared_length(first[first_start:], second[second_start:])


def added_positions(earlier: Ranges, later: Ranges) -> list[int] | None:
    """Return the positions that a request adds at the end of an earlier one. Returns None if it begins otherwise."""
    last = len(earlier) - 1
    if not earlier or len(later) <= last or _count_shared(later, 0, earlier, 0) < last:
        return None
    earlier_start, earlier_stop = earlier[last]
    later_start, later_stop = later[last]
    if later_start != earlier_start or later_stop < earlier_stop:
        return None
    added = [(earlier_stop, later_stop), *later[last + 1 :]]
    return [position for start, stop in added for position in range(start, stop)]
