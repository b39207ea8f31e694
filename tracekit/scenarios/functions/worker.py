"""The program of a worker. It imports the user's code, and then does what each line from its socket asks.

It is run as a script, perhaps by a Python that doesn't have tracekit, so it uses only the standard library. Each line
is a JSON object, and so is each answer: `{"value": …}`, or `{"problem": …, "traceback": …}`.
"""

from __future__ import annotations

import asyncio
import dataclasses
import datetime
import decimal
import difflib
import enum
import importlib
import inspect
import json
import os
import signal
import socket
import sys
import sysconfig
import threading
import time
import traceback
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path, PurePath
from types import FrameType, ModuleType
from typing import Any

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
# The frames of these files, which call the user's code, are left out of tracebacks.
_OWN_FILES = (__file__, "<frozen importlib", importlib.__file__, os.path.dirname(asyncio.__file__) + os.sep)
_INSTALLED_FOLDERS = tuple(sysconfig.get_path(name) + os.sep for name in ("stdlib", "purelib", "platlib"))
_EXECUTOR_MODULE = "concurrent.futures.thread"
# How long the threads that a call leaves at work have to finish.
_THREAD_GRACE_SECONDS = 3
_THREAD_POLL_SECONDS = 0.01


class Mistake(Exception):
    """The function can't be called as the grader says, or what it returned can't be stored."""


class Worker:
    """Answers requests, one at a time."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._module: ModuleType | None = None
        # One loop serves every trial, since a shared async client's connections belong to the loop that opened them.
        self._loop = asyncio.new_event_loop()
        asyncio.set_event_loop(self._loop)
        self._task: asyncio.Task[Any] | None = None  # of the call in progress, if that is async
        self._is_stopping = False
        self._left_at_work: list[str] = []  # the names of the threads that outlasted the last call

    def serve(self) -> None:
        actions: dict[str, Callable[..., Any]] = {"load": self._load, "check": self._check, "call": self._call}
        for line in self._connection.makefile("rb"):
            request = json.loads(line)
            action = actions[request.pop("action")]
            try:
                answer = {"value": action(**request)}
            except Mistake as mistake:
                answer = {"problem": str(mistake)}
            except BaseException as error:  # such as the SystemExit of a function that was written for a script
                answer = {**_describe_error(error)}
            if self._left_at_work:
                # Their model calls would be recorded in the next run.
                problem = f"left the thread {self._left_at_work[0]!r} at work; have it wait for its threads"
                answer = {"problem": problem, **answer, "is_last": True}
            if self._is_stopping:
                return
            self._send(answer)

    def report_stack_and_exit(self, number: int, frame: FrameType | None) -> None:
        """Handle a signal by saying where the user's code was, which is what explains a timeout."""
        self._is_stopping = True
        frames = traceback.extract_stack(frame)
        is_awaiting = self._task is not None and asyncio.current_task(self._loop) is None
        if self._task and is_awaiting:
            frames = traceback.StackSummary.extract(_awaiting_frames(self._task.get_coro()))
        stack = "".join(traceback.format_list(_users_frames(frames)))
        problem = f"was ended by signal {number}"
        with suppress(OSError):
            self._send(
                {"problem": problem, "traceback": f"Traceback (most recent call last):\n{stack}", "is_last": True}
            )
        signal.signal(number, signal.SIG_DFL)
        # An exception lets the function's `finally` blocks clean up, as they would after Ctrl-C in a script.
        raise SystemExit(1)

    def _send(self, answer: dict[str, Any]) -> None:
        self._connection.sendall(json.dumps(answer).encode() + b"\n")

    def _load(self, source: str) -> None:
        # Its own folder is first on the path of a script, and the project's takes that place.
        sys.path[:] = [os.getcwd(), *(folder for folder in sys.path if folder != os.path.dirname(__file__))]
        sys.argv = [source]
        self._module = _import_file(Path(source)) if os.path.isabs(source) else importlib.import_module(source)

    def _check(self, name: str, argument_names: list[str]) -> None:
        function = self._find(name)
        try:
            # A decorator may supply some of the arguments of what it wraps.
            signature = inspect.signature(function, follow_wrapped=False)
        except ValueError:  # some built-in functions have none
            return
        try:
            signature.bind(**dict.fromkeys(argument_names))
        except TypeError as error:
            given = ", ".join(argument_names) or "nothing"
            raise Mistake(f"takes {signature}, and `arguments` gives {given}: {error}") from None

    def _call(self, name: str, arguments: dict[str, Any], variables: dict[str, str | None], folder: str) -> str | None:
        """Call the function, and return what it returned as JSON text."""
        with _surroundings(variables, folder), self._waiting_for_threads(), self._cancelling_leftover_tasks():
            returned = self._find(name)(**arguments)
            if inspect.isawaitable(returned):
                returned = self._wait_for(returned)
            if isinstance(returned, AsyncIterator):
                returned = _joined(self._wait_for(_collect(returned)))
            elif isinstance(returned, Iterator):
                returned = _joined(list(returned))
        try:
            return None if returned is None else json.dumps(returned, default=_as_json, allow_nan=False)
        except (TypeError, ValueError) as error:
            problem = f"returned something that is neither text nor JSON: {error}"
            raise Mistake(f"{problem}; return the reply, in place of the {type(returned).__name__}") from None

    def _find(self, name: str) -> Callable[..., Any]:
        found: Any = self._module
        for part in name.split("."):
            if not hasattr(found, part):
                near = difflib.get_close_matches(part, dir(found), n=1)
                raise Mistake(f"is not defined; did you mean {near[0]!r}?" if near else "is not defined")
            found = getattr(found, part)
        if not callable(found):
            raise Mistake(f"is of the type {type(found).__name__}, which can't be called")
        function: Callable[..., Any] = found
        return function

    def _wait_for(self, awaitable: Awaitable[Any]) -> Any:
        self._task = asyncio.ensure_future(awaitable, loop=self._loop)
        try:
            return self._loop.run_until_complete(self._task)
        finally:
            self._task = None

    @contextmanager
    def _cancelling_leftover_tasks(self) -> Iterator[None]:
        """Cancel the tasks that a call leaves behind. A sync function may have some, from a framework's `run_sync`."""
        earlier_tasks = asyncio.all_tasks(self._loop)
        try:
            yield
        finally:
            # They would otherwise go on during the next trial, whose run would get their model calls.
            left_behind = asyncio.all_tasks(self._loop) - earlier_tasks
            for task in left_behind:
                task.cancel()
            if left_behind and not self._loop.is_closed():
                self._loop.run_until_complete(asyncio.gather(*left_behind, return_exceptions=True))

    @contextmanager
    def _waiting_for_threads(self) -> Iterator[None]:
        """Give the threads that a call leaves at work a little time, so that their model calls are in its own run."""
        earlier_threads = set(threading.enumerate())
        try:
            yield
        finally:
            deadline = time.monotonic() + _THREAD_GRACE_SECONDS
            self._left_at_work = _threads_at_work(earlier_threads)
            while self._left_at_work and time.monotonic() < deadline and not self._is_stopping:
                time.sleep(_THREAD_POLL_SECONDS)
                self._left_at_work = _threads_at_work(earlier_threads)


def _threads_at_work(earlier_threads: set[threading.Thread]) -> list[str]:
    """Name the threads that have an executor's job, or are new and run the user's code.

    Libraries start threads that never end, as for telemetry or a database, so those don't count.
    """
    top_frames = sys._current_frames()
    names = []
    for thread in threading.enumerate():
        top = top_frames.get(thread.ident or 0)
        if top is None or thread is threading.current_thread():
            continue
        frames = [frame for frame, _ in traceback.walk_stack(top)]
        if any(map(_has_a_job, frames)) or (thread not in earlier_threads and _is_the_users(thread, frames)):
            names.append(thread.name)
    return names


def _has_a_job(frame: FrameType) -> bool:
    """Say whether this is the loop of an executor's thread, with a job in hand or one that it is yet to take."""
    if frame.f_globals.get("__name__") != _EXECUTOR_MODULE:
        return False
    jobs = frame.f_locals.get("work_queue")
    return frame.f_code.co_name == "run" or (jobs is not None and not jobs.empty())


def _is_the_users(thread: threading.Thread, frames: list[FrameType]) -> bool:
    if isinstance(thread, threading.Timer):  # until it is due, its function has no frame
        return not thread.daemon
    files = [frame.f_code.co_filename for frame in frames]
    return any(not file.startswith(("<", *_INSTALLED_FOLDERS)) and "-packages" not in file for file in files)


def _import_file(path: Path) -> ModuleType:
    """Import a file under its own name, as a part of its package if it is in one."""
    names = [] if path.stem == "__init__" else [path.stem]
    base = path.parent
    while (base / "__init__.py").is_file() and base.name.isidentifier():
        names.insert(0, base.name)
        base = base.parent
    sys.path.insert(0, str(base))
    if base != path.parent:
        # Last, so that the file still finds its neighbours by their bare names, and they hide no installed package.
        sys.path.append(str(path.parent))
        return importlib.import_module(".".join(names))

    module = ModuleType(path.stem)
    module.__file__ = str(path)
    sys.modules.setdefault(path.stem, module)
    # It is compiled afresh, as a script is. Cached bytecode can miss an edit that was made within the same second.
    exec(compile(path.read_bytes(), str(path), "exec", dont_inherit=True), vars(module))
    return module


@contextmanager
def _surroundings(variables: dict[str, str | None], folder: str) -> Iterator[None]:
    """Give one call its variables and its working folder, which may be a copy that is deleted afterwards."""
    variables_before = {name: os.environ.get(name) for name in variables}
    folder_before = os.getcwd()
    _set_variables(variables)
    os.chdir(folder)
    try:
        yield
    finally:
        _set_variables(variables_before)
        os.chdir(folder_before)


def _set_variables(variables: dict[str, str | None]) -> None:
    for name, value in variables.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


async def _collect(items: AsyncIterator[Any]) -> list[Any]:
    return [item async for item in items]


def _joined(items: list[Any]) -> str:
    """Make the reply of a function that streams it."""
    for item in items:
        if not isinstance(item, str):
            raise Mistake(f"yielded something of the type {type(item).__name__}, and only text is joined into a reply")
    return "".join(items)


def _as_json(value: Any) -> Any:
    """Convert a value that `json` doesn't know. Its `repr` won't do: a check could find the question in it."""
    if hasattr(value, "model_dump"):  # Pydantic
        return value.model_dump(mode="json")
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if hasattr(value, "tolist"):  # NumPy and pandas
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, decimal.Decimal | uuid.UUID | PurePath):
        return str(value)
    raise TypeError(f"an object of the type {type(value).__name__}")


def _describe_error(error: BaseException) -> dict[str, str]:
    described = traceback.TracebackException.from_exception(error)
    described.stack[:] = _users_frames(described.stack)
    message = str(described).strip().partition("\n")[0]
    problem = f"raised {type(error).__name__}: {message}" if message else f"raised {type(error).__name__}"
    return {"problem": problem, "traceback": "".join(described.format())}


def _users_frames(frames: list[traceback.FrameSummary]) -> list[traceback.FrameSummary]:
    return [frame for frame in frames if not frame.filename.startswith(_OWN_FILES)]


def _awaiting_frames(coroutine: Any) -> Iterator[tuple[FrameType, int]]:
    """Yield the frame and line of a suspended coroutine, and of each one that it is waiting for."""
    while getattr(coroutine, "cr_frame", None):
        yield coroutine.cr_frame, coroutine.cr_frame.f_lineno
        coroutine = coroutine.cr_await


def main() -> None:
    connection = socket.socket(fileno=int(sys.argv[1]))
    # tracekit learns that a worker has died from the end of its socket, so no child of the worker may hold that open.
    connection.set_inheritable(False)
    worker = Worker(connection)
    for number in _STOP_SIGNALS:
        signal.signal(number, worker.report_stack_and_exit)

    def leave_worker() -> None:
        with suppress(OSError):  # in a child that leaves twice, it is closed already
            os.close(connection.detach())
        for number in _STOP_SIGNALS:
            signal.signal(number, signal.SIG_DFL)

    os.register_at_fork(after_in_child=leave_worker)
    try:
        with suppress(ConnectionError):  # tracekit was killed
            worker.serve()
    finally:
        leave_worker()  # Python may now wait for the user's threads, and a signal must simply end that


if __name__ == "__main__":
    main()
