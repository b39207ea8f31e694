"""The order of what a run did. A call may do several things, so `sed -i … && pytest` differs from the reverse.

The calls of one response count in the order in which the model wrote them.
"""

from collections.abc import Iterator
from typing import NamedTuple

from tracekit.checks.acts.pattern import format_act
from tracekit.checks.calls import CallPattern, format_call
from tracekit.core.acts import UNKNOWN_COMMAND, Act
from tracekit.core.transcript import Call


class Moment(NamedTuple):
    """A call that fits a pattern or may, or the one of its acts by which it does."""

    call: Call
    position: int  # of the call, among those in scope
    place: int | None  # of the act in the call; None for the whole call
    is_certain: bool

    def __str__(self) -> str:
        """What happened, in words that follow "it"."""
        return format_act(self.act) if self.act else f"called {format_call(self.call)}"

    @property
    def act(self) -> Act | None:
        return None if self.place is None else self.call.acts[self.place]

    def is_after(self, other: "Moment") -> bool:
        if self.position == other.position and self.place is not None and other.place is not None:
            return self.place > other.place
        return self.position > other.position

    def began_during(self, other: "Moment") -> bool:
        """Say whether its call was made before the other's result came, as a sub-agent's may be."""
        return other.call.message < self.call.message < (other.call.result_message or 0)


def moments_in(pattern: CallPattern, call: Call, position: int) -> list[Moment]:
    """List where one call fits a pattern or may, in order."""
    return [Moment(call, position, place, bool(fits)) for place, fits in pattern.places(call).items()]


def latest_moments(pattern: CallPattern, calls: list[Call]) -> Iterator[Moment]:
    """Yield each moment that may be the last to fit a pattern, the latest first. Only the final one can be certain."""
    for position in reversed(range(len(calls))):
        for moment in reversed(moments_in(pattern, calls[position], position)):
            yield moment
            if moment.is_certain:
                return


def moments_in_order(expected: list[CallPattern], calls: list[Call], *, must_be_certain: bool) -> list[Moment]:
    """Find the earliest moment for each pattern that is after the one before. Stops at the first that has none."""
    found: list[Moment] = []
    for pattern in expected:
        start = found[-1].position if found else 0
        later = (
            moment
            for position in range(start, len(calls))
            for moment in moments_in(pattern, calls[position], position)
            if (moment.is_certain or not must_be_certain) and (not found or _may_follow(moment, found[-1]))
        )
        moment = next(later, None)
        if moment is None:
            break
        found.append(moment)
    return found


def _may_follow(moment: Moment, earlier: Moment) -> bool:
    if moment.is_after(earlier):
        return True
    # A command that can't be known may do any number of things, in any order.
    return moment.act in UNKNOWN_COMMAND and earlier.act in UNKNOWN_COMMAND
