"""One worker process, as tracekit sees it."""

import asyncio
import json
import socket
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from tracekit.core import jsonish
from tracekit.record.commands import STDERR_FD, Commands

_PROGRAM = str(Path(__file__).with_name("worker.py"))
_MAX_ANSWER_MB = 16
# How long a worker has to say where it was stopped, or to exit once it has nothing more to do.
_GRACE_SECONDS = 3


class Answer(NamedTuple):
    """A worker's answer to a request."""

    value: Any = None
    problem: str | None = None  # what the user's code did wrong, such as "raised KeyError: 'id'"
    traceback: str | None = None
    is_last: bool = False  # the worker is about to exit


class WorkerProcess:
    """A running `worker.py`, which takes one request at a time."""

    def __init__(
        self,
        commands: Commands,
        process: asyncio.subprocess.Process,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
    ) -> None:
        self._commands = commands
        self._process = process
        self._reader = reader
        self._writer = writer
        self._enforcing = asyncio.create_task(self._enforce_signal())

    @classmethod
    async def start(
        cls, commands: Commands, *, python: str, variables: Mapping[str, str], folder: Path
    ) -> "WorkerProcess":
        ours, theirs = socket.socketpair()
        reader, writer = await asyncio.open_connection(sock=ours, limit=_MAX_ANSWER_MB << 20)
        with theirs:
            # Standard output is kept for tracekit's own results. Unbuffered, what was printed survives a timeout.
            command = [python, "-u", _PROGRAM, str(theirs.fileno())]
            try:
                process = await commands.start(
                    command, variables, stdout=STDERR_FD, folder=folder, pass_fds=[theirs.fileno()]
                )
            except BaseException:
                writer.close()
                raise
        return cls(commands, process, reader, writer)

    @property
    def is_alive(self) -> bool:
        return not self._writer.is_closing() and not self._reader.at_eof()

    async def ask(self, action: str, *, timeout: float | None, **fields: Any) -> Answer:
        """Send a request, and wait for its answer. A worker that gives none is ended."""
        self._writer.write(json.dumps({"action": action, **fields}).encode() + b"\n")
        try:
            async with asyncio.timeout(timeout):
                answer = await self._read_answer()
        except TimeoutError:
            return Answer(problem=f"timed out after {timeout:g} s", traceback=await self._stop_with_traceback())
        except asyncio.LimitOverrunError:
            await self._end()
            return Answer(problem=f"returned more than {_MAX_ANSWER_MB} MB")

        if answer is None or answer.is_last:
            await self.close()
        if answer is None:
            answer = Answer(problem=self._describe_exit())
        if answer.problem and self._commands.stopped.is_set():
            return Answer(problem="was interrupted", traceback=answer.traceback)
        return answer

    async def close(self) -> None:
        """Let the worker exit as a program does, so that its `atexit` functions run. End it if that takes long."""
        self._writer.close()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._process.wait(), _GRACE_SECONDS)
        await self._end()

    async def _read_answer(self) -> Answer | None:
        """Return the next answer, or None if the worker has gone."""
        try:
            line = await self._reader.readuntil()
        except (asyncio.IncompleteReadError, ConnectionError):
            return None
        return Answer(**jsonish.loads(line))

    async def _stop_with_traceback(self) -> str | None:
        await self._commands.terminate(self._process)
        answer = None
        with suppress(TimeoutError, ValueError, asyncio.LimitOverrunError):  # it was in the middle of an answer
            answer = await asyncio.wait_for(self._read_answer(), _GRACE_SECONDS)
        await self._end()
        return answer.traceback if answer else None

    async def _enforce_signal(self) -> None:
        """End a worker that outlasts Ctrl-C. Python handles no signal while it is in a long call of native code."""
        await self._commands.stopped.wait()
        await asyncio.sleep(_GRACE_SECONDS)
        await self._commands.terminate(self._process)

    async def _end(self) -> None:
        self._enforcing.cancel()
        self._writer.close()
        await self._commands.terminate(self._process)

    def _describe_exit(self) -> str:
        status = self._process.returncode or 0
        return f"was ended by signal {-status}" if status < 0 else f"ended its process with the exit status {status}"
