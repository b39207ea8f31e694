"""Doing jobs on every core, once the work repays it."""

import fcntl
import os
import pickle
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, BinaryIO, Protocol, TypeVar

from tracekit.model.errors import TracekitError

Job = TypeVar("Job")
Result = TypeVar("Result")


class WorkerDied(TracekitError):
    pass


class Pool(Protocol):
    def __call__(self, work: Callable[[Job], Result], jobs: Sequence[Job], seconds: float) -> Iterator[Result]:
        """The results, in the jobs' order. `seconds` is roughly what they would take on one core."""


# Forking costs about a fifth of this.
_WORTH_WORKERS_SECONDS = 0.05


def forkable_cores() -> int:
    """One, beside other threads, since forking isn't safe then."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return cores if threading.active_count() == 1 else 1


def local_pool(work: Callable[[Job], Result], jobs: Sequence[Job], seconds: float) -> Iterator[Result]:
    """This process and its forks take the jobs in turn.

    The standard library's pool takes 50 ms to load and start, which is what a second core saves on 2,000 runs.
    """
    count = min(forkable_cores(), len(jobs)) if seconds >= _WORTH_WORKERS_SECONDS else 1
    with ExitStack() as stack:
        workers = [stack.enter_context(forked(map(work, jobs[first::count]))) for first in range(1, count)]
        for position, job in enumerate(jobs):
            yield next(workers[position % count - 1]) if position % count else work(job)


@contextmanager
def forked(results: Iterator[Result]) -> Iterator[Iterator[Result]]:
    """The same results, worked out in another process."""
    reading, writing = os.pipe()
    with suppress(AttributeError, OSError):
        # With room for a few results, a worker needn't wait for its last one to be read.
        fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, 1 << 20)
    for stream in (sys.stdout, sys.stderr):
        stream.flush()
    # Python warns of any other thread, such as DuckDB's idle ones, which no job uses.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        worker = os.fork()
    if worker == 0:
        try:
            os.close(reading)
            _send(results, open(writing, "wb"))  # noqa: SIM115
        finally:
            os._exit(0)
    os.close(writing)
    try:
        with open(reading, "rb") as pipe:
            yield _received(pipe)
    finally:
        os.kill(worker, signal.SIGKILL)
        os.waitpid(worker, 0)


def _send(results: Iterator[object], pipe: BinaryIO) -> None:
    try:
        for result in results:
            sys.stderr.flush()
            pipe.write(pickle.dumps((result, None)))
            pipe.flush()
    except Exception as error:
        pipe.write(pickle.dumps((None, error)))
        pipe.flush()


def _received(pipe: BinaryIO) -> Iterator[Any]:
    while True:
        try:
            result, error = pickle.load(pipe)
        except (EOFError, pickle.UnpicklingError):
            raise WorkerDied("a worker process died: memory ran out, or something ended it") from None
        if error:
            raise error
        yield result
