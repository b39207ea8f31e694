"""Doing heavy work quickly: on every core, and without the garbage collector."""

import gc
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stderr
from typing import TYPE_CHECKING, Protocol, TypeVar

from tracekit.core.errors import TracekitError

if TYPE_CHECKING:
    from concurrent.futures import Executor

Job = TypeVar("Job")
Result = TypeVar("Result")

# Loading and starting the pool takes about a third of this.
_WORTH_WORKERS_SECONDS = 0.15
# A worker that isn't forked has to start Python and import tracekit.
_WORTH_SPAWNING_SECONDS = 1.0
_SPAWNED_NICENESS = 10
_SECONDS_PER_BATCH = 0.05

# A pool that fails stops every worker that was started after it, so there must not be two.
_spawned_pool_in_use = threading.Lock()


class WorkerDied(TracekitError):
    """A worker process ended before it had finished its job."""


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
    # Sending a job costs a good part of what a short one takes, so those go in batches.
    batch_size = max(int(_SECONDS_PER_BATCH * len(jobs) / seconds), 1)
    with process_pool(workers) as pool:
        yield from pool.map(work, jobs, chunksize=batch_size)


def background_pool(work: Callable[[Job], Result], jobs: Sequence[Job], seconds: float) -> Iterator[Result]:
    """Do the jobs for an interactive program, which has threads: in new processes that give way to it."""
    workers = min(_core_count(), len(jobs))
    if workers < 2 or seconds < _WORTH_SPAWNING_SECONDS or not _spawned_pool_in_use.acquire(blocking=False):
        yield from map(work, jobs)
        return
    try:
        with process_pool(workers, spawn=True) as pool:
            yield from pool.map(work, jobs)
    finally:
        _spawned_pool_in_use.release()


@contextmanager
def process_pool(workers: int, *, spawn: bool = False) -> "Iterator[Executor]":
    """Start the standard library's pool. If the block fails or is interrupted, the workers are stopped at once."""
    import multiprocessing
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

    earlier_children = set(multiprocessing.active_children())
    if spawn:
        # This starts a helper process with the descriptor of `sys.stderr`, and Textual's stand-in has none.
        with redirect_stderr(sys.__stderr__):
            pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _prepare_background_worker)
    else:
        # Spawning runs the caller's script again, which would break one that has no `__main__` guard.
        pool = ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _prepare_worker)
    try:
        # The first job forks the workers. Python then warns of any other thread, even DuckDB's idle ones.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            pool.submit(os.getpid)
        yield pool
    except BaseException as error:
        if sys.version_info < (3, 11, 5):
            # With its workers gone, the pool would wait for ever to finish sending a large job (CPython gh-94777).
            pool._call_queue._reader.close()  # type: ignore[attr-defined]
        for worker in set(multiprocessing.active_children()) - earlier_children:
            worker.kill()
        if isinstance(error, BrokenProcessPool):
            raise WorkerDied("a worker process died: memory ran out, or something ended it") from None
        raise
    finally:
        pool.shutdown(cancel_futures=True)


def _prepare_worker() -> None:
    # Ctrl-C reaches the whole process group, and it is for the parent to act on.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _prepare_background_worker() -> None:
    _prepare_worker()
    os.nice(_SPAWNED_NICENESS)
    # Whatever a check prints would be drawn over the parent's screen.
    with open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), sys.stdout.fileno())
        os.dup2(nowhere.fileno(), sys.stderr.fileno())


def _exit_with_parent() -> None:
    """End this worker if its parent is killed. It would otherwise wait for jobs, and hold the parent's locks."""
    import multiprocessing

    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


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
