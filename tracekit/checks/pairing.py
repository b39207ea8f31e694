"""Pairing the calls that were expected with those that were made."""

from tracekit.checks.calls import CallPattern
from tracekit.core.transcript import Call

# For each expected call, the positions of the calls made that fit it.
Fits = list[list[int]]


def fitting(expected: list[CallPattern], calls: list[Call]) -> tuple[Fits, Fits]:
    """Those that surely fit, and those that may."""
    tests = [[pattern.test(call) for call in calls] for pattern in expected]
    surely = [[position for position, fits in enumerate(row) if fits] for row in tests]
    return surely, [[position for position, fits in enumerate(row) if fits is not False] for row in tests]


def in_order(fits: Fits) -> dict[int, int]:
    """Expected call to call made, for as many of the first as come in order."""
    paired: dict[int, int] = {}
    for wanted, positions in enumerate(fits):
        later = [position for position in positions if position > paired.get(wanted - 1, -1)]
        if not later:
            break
        paired[wanted] = later[0]
    return paired


def in_any_order(fits: Fits) -> dict[int, int]:
    """Expected call to call made, in a largest matching. Taking the first that fits could miss one."""
    paired: dict[int, int] = {}
    owners: dict[int, int] = {}
    for first in range(len(fits)):
        reached_from: dict[int, int] = {}
        queue, free = [first], None
        for wanted in queue:
            fresh = [position for position in fits[wanted] if position not in reached_from]
            reached_from |= dict.fromkeys(fresh, wanted)
            if (free := next((position for position in fresh if position not in owners), None)) is not None:
                break
            queue += [owners[position] for position in fresh]
        while free is not None:
            wanted = owners[free] = reached_from[free]
            paired[wanted], free = free, paired.get(wanted)
    return paired
