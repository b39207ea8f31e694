"""Finding what each request's ranges of messages have in common with an earlier request's.

A request is one range, until other messages come between its own, such as a sub-agent's. Then each request of a long
run lists nearly the same hundreds of ranges as the one before.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tracekit.core.text import shared_length

Range = tuple[int, int]
Ranges = tuple[Range, ...]

_MIN_REPEATED_RANGES = 4
# A repeat is looked for among so many first ranges. A new system prompt or a sliding window may come before it.
_RANGES_TRIED = 8


class Repeat(NamedTuple):
    """Some consecutive ranges of a request that an earlier one has too."""

    start: int  # among the request's own ranges
    length: int
    earlier: int  # which request, from 0
    earlier_start: int


def find_repeats(prompts: Iterable[Ranges]) -> Iterator[Repeat | None]:
    """Yield, for each request, a long stretch of its ranges that an earlier one has, if there is one."""
    latest: dict[Ranges, tuple[int, int, Ranges]] = {}  # by a stretch's first ranges: its request, start and ranges
    for number, prompt in enumerate(prompts):
        repeat = None
        for start in range(min(_RANGES_TRIED, len(prompt) - _MIN_REPEATED_RANGES + 1)):
            beginning = prompt[start : start + _MIN_REPEATED_RANGES]
            if repeat is None and beginning in latest:
                earlier, earlier_start, ranges = latest[beginning]
                repeat = Repeat(start, shared_length(prompt[start:], ranges[earlier_start:]), earlier, earlier_start)
            latest[beginning] = (number, start, prompt)
        yield repeat


def added_positions(earlier: Ranges, later: Ranges) -> list[int] | None:
    """Return the positions that a request adds at the end of an earlier one. Returns None if it begins otherwise."""
    last = len(earlier) - 1
    if not earlier or len(later) <= last or later[:last] != earlier[:last]:
        return None
    earlier_start, earlier_stop = earlier[last]
    later_start, later_stop = later[last]
    if later_start != earlier_start or later_stop < earlier_stop:
        return None
    added = [(earlier_stop, later_stop), *later[last + 1 :]]
    return [position for start, stop in added for position in range(start, stop)]
