"""Running the user's command as the shell would have, with signals passed on and a timeout."""

import asyncio
import os
import shutil
import signal
import subprocess
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from tracekit.core.errors import TracekitError
from tracekit.record.launch import Ending

_Item = TypeVar("_Item")

# The exit statuses are those of `timeout` and of the shell.
_TIMED_OUT_STATUS = 124
_SIGNAL_STATUS_BASE = 128
_GRACE_SECONDS = 3
_FORWARDED_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
# Give this as a command's `stdout` where tracekit's own standard output may be JSON.
STDERR_FD = 2


def is_in_workspace(program: str, workspace: Path) -> bool:
    return "/" in program and shutil.which(workspace / program) is not None


def check_runnable(command: list[str], *, workspace: Path | None = None) -> None:
    if workspace and is_in_workspace(command[0], workspace):
        return
    if not shutil.which(command[0]):
        advice = "; don't quote the whole command, or else run it with `sh -c`" if " " in command[0] else ""
        raise TracekitError(f"can't run {command[0]!r}: no such command, or it isn't executable{advice}")


class Commands:
    """The commands that are running. After a signal, `stopped` is set and no more should start."""

    def __init__(self, *, interactive: bool) -> None:
        """An `interactive` command keeps standard input and the terminal, so only one can run at a time."""
        self.stopped = asyncio.Event()
        self.stop_status = 0
        self._running: set[asyncio.subprocess.Process] = set()
        # An interactive agent needs the terminal, so it stays in our process group and gets Ctrl-C itself.
        self._shares_terminal = interactive and _in_foreground()
        self._stdin = None if interactive else subprocess.DEVNULL

    @contextmanager
    def passing_signals(self) -> Iterator[None]:
        """Within the block, a signal goes on to the running commands and sets `stopped`."""
        loop = asyncio.get_running_loop()
        for number in _FORWARDED_SIGNALS:
            is_under_nohup = number == signal.SIGHUP and signal.getsignal(number) == signal.SIG_IGN
            if not is_under_nohup:
                loop.add_signal_handler(number, self._on_signal, number)
        try:
            yield
        finally:
            for number in _FORWARDED_SIGNALS:
                loop.remove_signal_handler(number)

    async def run(
        self,
        command: list[str],
        variables: Mapping[str, str | None],
        *,
        timeout: float | None,
        stdout: int | None,
        folder: Path | None,
        after_start: Callable[[], Awaitable[None]] | None = None,
        abort: asyncio.Event | None = None,
        leave_nothing_running: bool = False,
    ) -> Ending:
        """Run a command to its end, or until `abort` is set. `after_start` is awaited as soon as its process exists."""
        process = await self.start(command, variables, stdout=stdout, folder=folder)
        aborting = asyncio.create_task(self._terminate_on(abort, process)) if abort else None
        try:
            if after_start:
                await after_start()
            status = await asyncio.wait_for(process.wait(), timeout)
        except TimeoutError:
            await self.terminate(process)
            return Ending(_TIMED_OUT_STATUS, f"its command timed out after {timeout:g} s")
        finally:
            if aborting:
                aborting.cancel()
            self._running.discard(process)
            # A command that shares the terminal has no process group of its own to end.
            if leave_nothing_running and not self._shares_terminal:
                self._send_signal(process, signal.SIGKILL)
        return self._ending(status)

    async def start(
        self,
        command: list[str],
        variables: Mapping[str, str | None],
        *,
        stdout: int | None,
        folder: Path | None,
        pass_fds: Sequence[int] = (),
    ) -> asyncio.subprocess.Process:
        """Start a command. Signals are passed on to it until `terminate` is called. A variable of None is unset."""
        environment = {name: value for name, value in {**os.environ, **variables}.items() if value is not None}
        try:
            process = await asyncio.create_subprocess_exec(
                *command,
                env=environment,
                cwd=folder,
                stdin=self._stdin,
                stdout=stdout,
                pass_fds=pass_fds,
                process_group=None if self._shares_terminal else 0,
            )
        except OSError as error:
            raise TracekitError(f"can't run {command[0]!r}: {error.strerror}") from None
        self._running.add(process)
        return process

    async def terminate(self, process: asyncio.subprocess.Process) -> None:
        """End a command and whatever it started, by force if it doesn't obey."""
        if process not in self._running:
            return
        self._send_signal(process, signal.SIGTERM)
        with suppress(TimeoutError):
            await asyncio.wait_for(process.wait(), _GRACE_SECONDS)
        self._send_signal(process, signal.SIGKILL)
        await process.wait()
        self._running.discard(process)

    async def _terminate_on(self, event: asyncio.Event, process: asyncio.subprocess.Process) -> None:
        await event.wait()
        await self.terminate(process)

    async def run_each(self, items: Iterable[_Item], run: Callable[[_Item], Awaitable[int]], *, jobs: int) -> int:
        """Call `run` on each item, `jobs` at a time, until a signal comes. Returns the first status that isn't 0."""
        waiting = deque(enumerate(items))
        statuses: dict[int, int] = {}

        async def work() -> None:
            while waiting and not self.stopped.is_set():
                position, item = waiting.popleft()
                statuses[position] = await run(item)

        # An error is raised only once the other workers are done, so that no command is left running.
        for error in await asyncio.gather(*(work() for _ in range(jobs)), return_exceptions=True):
            if error:
                raise error
        for _, status in sorted(statuses.items()):
            if status:
                return status
        return self.stop_status if waiting else 0

    def _ending(self, status: int) -> Ending:
        if status < 0:
            signal_number = -status
            return Ending(_SIGNAL_STATUS_BASE + signal_number, f"its command was ended by signal {signal_number}")
        # An interactive agent handles Ctrl-C itself, and may then finish well.
        finished_anyway = self._shares_terminal and status == 0
        if self.stopped.is_set() and not finished_anyway:
            return Ending(status, "its command was interrupted")
        return Ending(status)

    def _on_signal(self, number: int) -> None:
        self.stopped.set()
        self.stop_status = _SIGNAL_STATUS_BASE + number
        if number == signal.SIGINT and self._shares_terminal:
            return  # the terminal has sent it to the command too
        for process in self._running:
            self._send_signal(process, number)

    def _send_signal(self, process: asyncio.subprocess.Process, number: int) -> None:
        # A negative id names a whole process group.
        pids = _with_descendants(process.pid) if self._shares_terminal else [-process.pid]
        for pid in pids:
            with suppress(ProcessLookupError, PermissionError):
                os.kill(pid, number)


def _in_foreground() -> bool:
    try:
        return os.tcgetpgrp(0) == os.getpgrp()
    except OSError:
        return False


def _with_descendants(pid: int) -> list[int]:
    try:
        table = subprocess.run(["ps", "-A", "-o", "pid=,ppid="], capture_output=True, text=True).stdout
    except OSError:
        return [pid]
    children: dict[int, list[int]] = {}
    for line in table.splitlines():
        child, parent = map(int, line.split())
        children.setdefault(parent, []).append(child)
    family = [pid]
    for member in family:  # the list grows while it is walked
        family += children.get(member, [])
    return family
