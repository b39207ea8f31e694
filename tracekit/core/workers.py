"""Doing heavy work quickly: on every core, and without the garbage collector."""

import gc
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Protocol, TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")

# Loading and starting the pool takes about a third of this.
_WORTH_WORKERS_SECONDS = 0.15
# A worker that isn't forked has to start Python and import tracekit.
_WORTH_SPAWNING_SECONDS = 1.0
_MAX_BATCH_SECONDS = 0.15  # progress is shown after each batch

# One such pool takes every core, and a second would only take memory.
_spawned_pool_in_use = threading.Lock()


class Pool(Protocol):
    """A way to do jobs: on this machine's cores, or on a cluster. `work` and the jobs must be picklable."""

    def __call__(self, work: Callable[[Job], Result], jobs: Sequence[Job], seconds: float) -> Iterator[Result]:
        """Yield the results in the jobs' order. `seconds` is roughly what they would take on one core."""


def usable_cores() -> int:
    """Return how many workers to start. Beside other threads that is one, since forking isn't safe then."""
    return 1 if threading.active_count() > 1 else _core_count()


def _core_count() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def local_pool(work: Callable[[Job], Result], jobs: Sequence[Job], seconds: float) -> Iterator[Result]:
    """Do the jobs on this machine: in worker processes, if there is enough work to repay starting them."""
    workers = min(usable_cores(), len(jobs))
    if workers < 2 or seconds < _WORTH_WORKERS_SECONDS:
        yield from map(work, jobs)
        return
    from tracekit.core.processes import process_pool  # `multiprocessing` is slow to load

    with process_pool(workers) as pool:
        batches = _batches(jobs, workers, seconds_per_job=seconds / len(jobs))
        for results in pool.map(partial(_do_batch, work), batches):
            yield from results


def _batches(jobs: Sequence[Job], workers: int, seconds_per_job: float) -> Iterator[Sequence[Job]]:
    """Group quick jobs, since a worker idles between two batches. They shrink, so that all workers end together."""
    start = 0
    while start < len(jobs):
        size = max(min(int(_MAX_BATCH_SECONDS / seconds_per_job), (len(jobs) - start) // (2 * workers)), 1)
        yield jobs[start : start + size]
        start += size


def _do_batch(work: Callable[[Job], Result], batch: Sequence[Job]) -> list[Result]:
    return list(map(work, batch))


def background_pool(work: Callable[[Job], Result], jobs: Sequence[Job], seconds: float) -> Iterator[Result]:
    """Do the jobs for an interactive program, which has threads: in new processes that give way to it."""
    workers = min(_core_count(), len(jobs))
    if workers < 2 or seconds < _WORTH_SPAWNING_SECONDS or not _spawned_pool_in_use.acquire(blocking=False):
        yield from map(work, jobs)
        return
    try:
        from tracekit.core.processes import process_pool

        with process_pool(workers, in_background=True) as pool:
            yield from pool.map(work, jobs)
    finally:
        _spawned_pool_in_use.release()


@contextmanager
def collector_paused() -> Iterator[None]:
    """Turn the garbage collector off. Decoding makes millions of objects, and it would double the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def mark_as_lasting() -> None:
    """Move all that has been made so far to the collector's oldest generation, which it seldom searches."""
    gc.freeze()
    gc.unfreeze()
