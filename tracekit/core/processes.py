"""A pool of worker processes, each of which is given one job at a time over a pipe of its own.

`ProcessPoolExecutor` has two threads and a shared queue between the caller and its workers. On two cores those cost a
re-grade much of what the second core gains.
"""

import multiprocessing
import os
import pickle
import signal
import sys
import threading
import traceback
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, redirect_stderr, suppress
from itertools import count
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any, TypeVar, cast

from tracekit.core.errors import WorkerDied

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")

_SPAWNED_NICENESS = 10


class ProcessPool:
    """Some running workers. A job is known by the ticket that `submit` gives."""

    def __init__(self, connections: list[Connection]) -> None:
        self._idle = list(connections)
        self._busy: dict[Connection, int] = {}  # each with its job's ticket
        self._finished: dict[int, tuple[Any, BaseException | None]] = {}
        self._tickets = count()

    def submit(self, work: Callable[[_Job], object], job: _Job) -> int:
        """Wait for a worker to be free, and give it a job. `work` and the job must be picklable."""
        if not self._idle:
            self._collect()
        connection = self._idle.pop()
        with _noticing_death():
            connection.send((work, job))
        ticket = next(self._tickets)
        self._busy[connection] = ticket
        return ticket

    def result(self, ticket: int) -> Any:
        """Wait for a job, and return what it returned or raise what it raised."""
        while ticket not in self._finished:
            self._collect()
        result, error = self._finished.pop(ticket)
        if error:
            raise error
        return result

    def map(self, work: Callable[[_Job], _Result], jobs: Iterable[_Job]) -> Iterator[_Result]:
        """Yield the results in the jobs' order."""
        tickets: deque[int] = deque()
        for job in jobs:
            tickets.append(self.submit(work, job))
            while tickets[0] in self._finished:
                yield self.result(tickets.popleft())
        for ticket in tickets:
            yield self.result(ticket)

    def _collect(self) -> None:
        """Wait until at least one job has finished."""
        for connection in cast(list[Connection], wait(self._busy)):
            with _noticing_death():
                self._finished[self._busy.pop(connection)] = connection.recv()
            self._idle.append(connection)


@contextmanager
def _noticing_death() -> Iterator[None]:
    try:
        yield
    except (EOFError, OSError):
        raise WorkerDied("a worker process died: memory ran out, or something ended it") from None


@contextmanager
def process_pool(size: int, *, in_background: bool = False) -> Iterator[ProcessPool]:
    """Start some workers. If the block fails or is interrupted, they are stopped at once. None outlives it."""
    workers: list[tuple[BaseProcess, Connection]] = []
    try:
        with _interrupts_held():
            for _ in range(size):
                workers.append(_start_worker(in_background))
        yield ProcessPool([connection for _, connection in workers])
        for _, connection in workers:
            with suppress(OSError):  # it has died since its last job
                connection.send(None)
    except BaseException:
        for process, _ in workers:
            process.kill()
        raise
    finally:
        for process, connection in workers:
            process.join()
            connection.close()


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """Hold Ctrl-C back until the block ends. A worker inherits this, and so isn't interrupted while it starts."""
    blocked_before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, blocked_before)


def _start_worker(in_background: bool) -> tuple[BaseProcess, Connection]:
    ours, theirs = multiprocessing.Pipe()
    process: BaseProcess
    if in_background:
        # Forking isn't safe beside other threads.
        process = multiprocessing.get_context("spawn").Process(target=_serve_in_background, args=[theirs])
        # This starts a helper process with the descriptor of `sys.stderr`, and Textual's stand-in has none.
        with redirect_stderr(sys.__stderr__):
            process.start()
    else:
        # Spawning runs the caller's script again, which would break one that has no `__main__` guard.
        process = multiprocessing.get_context("fork").Process(target=_serve, args=[theirs])
        # Python warns of any other thread, even DuckDB's idle ones.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            process.start()
    theirs.close()
    _mark_as_batch(process)
    return process, ours


def _mark_as_batch(process: BaseProcess) -> None:
    """Keep a worker that gets a job from taking the core of its parent, for which the other workers may be waiting."""
    if sys.platform == "linux" and process.pid:
        with suppress(OSError):
            os.sched_setscheduler(process.pid, os.SCHED_BATCH, os.sched_param(0))


def _serve(connection: Connection) -> None:
    # Ctrl-C reaches the whole process group, and it is for the parent to act on.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
    # The parent notices a death by the closing of this pipe, so no process that a job starts may hold it open.
    os.set_inheritable(connection.fileno(), False)
    os.register_at_fork(after_in_child=connection.close)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    with suppress(EOFError, ConnectionError):  # the parent was killed
        while _do_next_job(connection):
            pass
    # This stops any `ProcessPoolExecutor` that a job left open. Python 3.11 would first wait for its processes to end.
    threading._shutdown()  # type: ignore[attr-defined]


def _do_next_job(connection: Connection) -> bool:
    """Do a job and send back how it went. Returns False if there are no more."""
    message = connection.recv_bytes()
    try:
        # Unpickling a job may load the user's graders, and so can fail like the job itself.
        request = pickle.loads(message)
        if request is None:
            return False
        work, job = request
        reply = pickle.dumps((work(job), None))
    except BaseException as error:
        error.add_note(f"In a worker process:\n{traceback.format_exc()}")
        reply = pickle.dumps((None, error))
    connection.send_bytes(reply)
    return True


def _serve_in_background(connection: Connection) -> None:
    os.nice(_SPAWNED_NICENESS)
    # Whatever a check prints would be drawn over the parent's screen.
    with open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), sys.stdout.fileno())
        os.dup2(nowhere.fileno(), sys.stderr.fileno())
    _serve(connection)


def _exit_with_parent() -> None:
    """End this worker if its parent is killed. It would otherwise finish its job, and hold the parent's locks."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
