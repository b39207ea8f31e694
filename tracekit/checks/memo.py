"""What a check works out about a whole run is kept, since `each` would ask for it again in every round."""

from collections.abc import Callable, Hashable
from functools import lru_cache, wraps
from typing import Any, TypeVar, cast

from tracekit.checks.text.second_reading import reading_in_force, with_disagreements_kept
from tracekit.core.grouping import grouped
from tracekit.core.transcript import Round, Transcript

_Function = TypeVar("_Function", bound=Callable[..., Any])


def once_per_run(function: _Function) -> _Function:
    """Decorate a function of a transcript and some hashable arguments. What it returns is shared by its callers."""

    @wraps(function)
    def remembered(run: Transcript, *args: Hashable) -> Any:
        memo = _memo_of(run)
        key = (function, args, reading_in_force())
        if key not in memo:
            memo[key] = with_disagreements_kept(lambda: function(run, *args))
        return memo[key]()

    return cast(_Function, remembered)


# Runs are graded one after another, each under a few readings at most.
@lru_cache(maxsize=4)
def _memo_of(_run: Transcript) -> dict[Hashable, Callable[[], Any]]:
    return {}


@once_per_run
def rounds_by_turn(run: Transcript) -> dict[int, list[Round]]:
    return grouped(run.rounds, lambda round_: round_.turn)
