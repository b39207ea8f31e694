"""Moving a bound. The check's own test says where a run stands, so nothing here measures a run."""

import bisect
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

from tracekit.advice.fix.edits.candidate import Candidate, Failure
from tracekit.advice.fix.edits.values import WEAKENS_PROHIBITION, literal
from tracekit.checks.values import plain

_COUNTS = ("max_rounds", "max_tool_calls", "max_tokens", "max_reply_chars", "min_reply_chars", "prompt_max_tokens")
_AMOUNTS = ("max_cost", "max_seconds", "max_overlap")
BOUNDS = (*_COUNTS, *_AMOUNTS)


@cache
def _round_numbers(kind: str) -> list[float]:
    """List the bounds that a person might write, which have two significant digits, from the strictest."""
    smallest_power = 0 if kind in _COUNTS else -6
    numbers = {float(f"{digits}e{power}") for digits in range(100) for power in range(smallest_power, 9)}
    if kind == "max_overlap":
        numbers = {number for number in numbers if number < 1}
    return sorted(numbers, reverse=kind.startswith("min_"))


def _bound_of(kind: str, argument: Any) -> Any:
    return plain(argument["ratio"] if kind == "max_overlap" else argument)


def _with_bound(kind: str, argument: Any, bound: float) -> Any:
    return argument | {"ratio": literal(bound)} if kind == "max_overlap" else literal(bound)


def _moved(kind: str, argument: Any, bound: float) -> Candidate:
    old = _bound_of(kind, argument)
    change = f"{'raise' if bound > old else 'lower'} {kind} to {literal(bound)}"
    caution = WEAKENS_PROHIBITION if old == 0 else ""
    return Candidate(_with_bound(kind, argument, bound), (change,), caution=caution, bound=bound)


def _first_that_passes(kind: str, argument: Any, passes_with: Callable[[Any], bool]) -> int:
    return bisect.bisect_left(
        _round_numbers(kind), True, key=lambda bound: passes_with(_with_bound(kind, argument, bound))
    )


def bound_edits(failure: Failure) -> Iterator[Candidate]:
    """Move a bound just far enough for the run."""
    kind, argument, _, passes_with = failure
    if isinstance(_bound_of(kind, argument), int | float):
        position = _first_that_passes(kind, argument, passes_with)
        if position < len(_round_numbers(kind)):
            yield _moved(kind, argument, _round_numbers(kind)[position])


def tighter_bounds(kind: str, argument: Any, passes_with: Callable[[Any], bool]) -> Iterator[Candidate]:
    """Move a bound just far enough to fail a run that passes it now."""
    if isinstance(_bound_of(kind, argument), int | float):
        position = _first_that_passes(kind, argument, passes_with)
        if position > 0:
            yield _moved(kind, argument, _round_numbers(kind)[position - 1])
