"""Running the user's command as the shell would have, with signals passed on and a timeout."""

import asyncio
import os
import shutil
import signal
import subprocess
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from tracekit.core.errors import TracekitError

TIMED_OUT = 124
_GRACE_SECONDS = 3
_PASSED_ON = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Exit(NamedTuple):
    status: int
    problem: str | None = None  # why it didn't get to finish


class Finished(NamedTuple):
    """A trial that is over, for whoever is watching."""

    title: str
    seconds: float
    problem: str | None

    @classmethod
    def since(cls, began: float, title: str, status: int | None, problem: str | None) -> "Finished":
        return cls(
            title, time.monotonic() - began, problem or (f"its command exited with {status}" if status else None)
        )


def check_runnable(command: list[str]) -> None:
    if not shutil.which(command[0]):
        raise TracekitError(f"can't run {command[0]!r}: no such command, or it isn't executable")


class Commands:
    """The commands that are running. After a signal, `stopped` is set and no more should start."""

    def __init__(self, *, alone: bool = True) -> None:
        self.stopped = asyncio.Event()
        self.stop_status = 0
        self._running: set[asyncio.subprocess.Process] = set()
        # An interactive agent needs the terminal, so it stays in our process group and gets Ctrl-C itself.
        self._shares_terminal = alone and _in_foreground()
        self._stdin = None if alone else subprocess.DEVNULL

    @contextmanager
    def passing_signals(self) -> Iterator[None]:
        loop = asyncio.get_running_loop()
        for number in _PASSED_ON:
            # Under nohup, a hang-up stays ignored.
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
                loop.add_signal_handler(number, self._on_signal, number)
        try:
            yield
        finally:
            for number in _PASSED_ON:
                loop.remove_signal_handler(number)

    async def run(
        self,
        command: list[str],
        variables: Mapping[str, str],
        timeout: float | None,
        stdout: int | None = None,
        meanwhile: Callable[[], Awaitable[None]] | None = None,
        folder: Path | None = None,
    ) -> Exit:
        """`meanwhile` is done as soon as the command has started."""
        try:
            process = await asyncio.create_subprocess_exec(
                *command,
                env={**os.environ, **variables},
                cwd=folder,
                stdin=self._stdin,
                stdout=stdout,
                process_group=None if self._shares_terminal else 0,
            )
        except OSError as error:
            raise TracekitError(f"can't run {command[0]!r}: {error.strerror}") from None
        self._running.add(process)
        try:
            if meanwhile:
                await meanwhile()
            status = await asyncio.wait_for(process.wait(), timeout)
        except TimeoutError:
            self._signal(process, signal.SIGTERM)
            with suppress(TimeoutError):
                await asyncio.wait_for(process.wait(), _GRACE_SECONDS)
            self._signal(process, signal.SIGKILL)
            await process.wait()
            return Exit(TIMED_OUT, f"its command timed out after {timeout:g} s")
        finally:
            self._running.discard(process)
        if status < 0:
            return Exit(128 - status, f"its command was ended by signal {-status}")
        # An interactive agent takes Ctrl-C in its stride, and may then finish well.
        was_stopped = self.stopped.is_set() and (status != 0 or not self._shares_terminal)
        return Exit(status, "its command was interrupted" if was_stopped else None)

    def _on_signal(self, number: int) -> None:
        self.stopped.set()
        self.stop_status = 128 + number
        if not (number == signal.SIGINT and self._shares_terminal):
            for process in self._running:
                self._signal(process, number)

    def _signal(self, process: asyncio.subprocess.Process, number: int) -> None:
        for pid in _with_descendants(process.pid) if self._shares_terminal else [-process.pid]:
            with suppress(ProcessLookupError, PermissionError):
                os.kill(pid, number)


def _in_foreground() -> bool:
    try:
        return os.tcgetpgrp(0) == os.getpgrp()
    except OSError:
        return False


def _with_descendants(pid: int) -> list[int]:
    found = [pid]
    with suppress(OSError):
        table = subprocess.run(["ps", "-A", "-o", "pid=,ppid="], capture_output=True, text=True).stdout
        pairs = [tuple(map(int, line.split())) for line in table.splitlines()]
        for parent in found:
            found += [child for child, of in pairs if of == parent]
    return found


async def run_all(trials: Iterable[Callable[[], Awaitable[int]]], jobs: int, commands: Commands) -> int:
    """Run trials, `jobs` at a time, until a signal comes. Gives the first status that isn't 0."""
    waiting, statuses = list(enumerate(trials))[::-1], dict[int, int]()

    async def work() -> None:
        while waiting and not commands.stopped.is_set():
            position, trial = waiting.pop()
            statuses[position] = await trial()

    failures = await asyncio.gather(*(work() for _ in range(jobs)), return_exceptions=True)
    if failure := next(filter(None, failures), None):
        raise failure
    first = next((status for _, status in sorted(statuses.items()) if status), 0)
    return first or (commands.stop_status if waiting else 0)
