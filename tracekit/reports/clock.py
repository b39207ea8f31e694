"""How long a set of runs took, given that they may have overlapped."""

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
    """Add up the runs' durations. Returns None if no run has one."""
    seconds = [run.seconds for run in runs if run.seconds is not None]
    return round(sum(seconds), 3) if seconds else None


def wall_seconds(runs: Iterable[Run]) -> float | None:
    """Return how long at least one run was going. Returns None unless every timed run shows when it started."""
    timed = [run for run in runs if run.seconds is not None]
    if not timed or any(run.started_at is None for run in timed):
        return None
    wall = 0.0
    counted_until = 0.0
    for run in sorted(timed, key=_start):
        wall += max(0.0, _end(run) - max(counted_until, _start(run)))
        counted_until = max(counted_until, _end(run))
    return round(wall, 3)


def critical_path(runs: Sequence[Run]) -> list[Run]:
    """Return the chain of runs that set the wall time, from first to last.

    It is the run that ended last, the one that ended as that began, and so on back. Without start times it is the
    slowest run, which no number of jobs could shorten.
    """
    timed = sorted((run for run in runs if run.seconds is not None), key=_end)
    if any(run.started_at is None for run in timed):
        return [max(timed, key=lambda run: run.seconds or 0.0)]
    path = []
    candidates = len(timed)  # this many of the first runs ended early enough to come next
    while candidates:
        run = timed[candidates - 1]
        path.append(run)
        slack = min(_HANDOVER_SECONDS, (run.seconds or 0.0) / 10)
        candidates = bisect_right(timed, _start(run) + slack, hi=candidates - 1, key=_end)
    return path[::-1]
