"""Runs on the clock, where they may overlap."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence

from tracekit.core.run import Run

# A harness may start a run just before it has closed the one whose place it takes.
_HANDOVER_SECONDS = 0.05


def _start(run: Run) -> float:
    return run.started_at or 0.0


def _end(run: Run) -> float:
    return _start(run) + (run.seconds or 0.0)


def summed_seconds(runs: Iterable[Run]) -> float | None:
    seconds = [run.seconds for run in runs if run.seconds is not None]
    return round(sum(seconds), 3) if seconds else None


def wall_seconds(runs: Iterable[Run]) -> float | None:
    """For how long at least one run was going. None unless every timed run shows when it started."""
    timed = [run for run in runs if run.seconds is not None]
    if not timed or any(run.started_at is None for run in timed):
        return None
    wall, reached = 0.0, 0.0
    for run in sorted(timed, key=_start):
        wall += max(0.0, _end(run) - max(reached, _start(run)))
        reached = max(reached, _end(run))
    return round(wall, 3)


def critical_path(runs: Sequence[Run]) -> list[Run]:
    """The run that ended last, the one that ended as it began, and so on back, given first to last.

    Without start times it is the slowest run, which no number of jobs could shorten.
    """
    timed = sorted((run for run in runs if run.seconds is not None), key=_end)
    if any(run.started_at is None for run in timed):
        return [max(timed, key=lambda run: run.seconds or 0.0)]
    path, before = [], len(timed)
    while before:
        path.append(last := timed[before - 1])
        slack = min(_HANDOVER_SECONDS, (last.seconds or 0.0) / 10)
        before = bisect_right(timed, _start(last) + slack, hi=before - 1, key=_end)
    return path[::-1]
