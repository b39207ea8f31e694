"""Recording a command, or whatever comes to a standing proxy."""

import asyncio
import os
import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from tracekit.core.errors import TracekitError
from tracekit.core.files import write_whole
from tracekit.core.run import Run
from tracekit.providers.endpoints import resolve_upstreams
from tracekit.record.commands import Commands, Finished, check_runnable, run_all
from tracekit.record.launch import Start, checked_token
from tracekit.record.proxy.address import Address
from tracekit.record.proxy.proxy import Proxy
from tracekit.record.recorder import Recorder
from tracekit.store.layout import recording_name

if TYPE_CHECKING:
    from tracekit.grading.grading import Grading
    from tracekit.project.project import Project


class Recorded(NamedTuple):
    name: str
    exit_status: int
    runs: list[Run]
    exchanges: int
    faults: int  # how many records couldn't be stored
    was_reached: bool  # even if only by a request that was refused
    grading: "Grading | None"  # None if the graders don't load


class Access(NamedTuple):
    """How clients reach the proxy."""

    intercept: bool = False
    listen: str | None = None  # HOST:PORT
    advertise: str | None = None  # the host to put in the variables
    token: str | None = None
    env_file: Path | None = None  # where to write the variables

    def address(self) -> Address:
        if self.token:
            checked_token(self.token)
        if self.env_file and not self.env_file.parent.is_dir():
            raise TracekitError(f"can't write {self.env_file}: there is no such folder")
        if self.env_file and self.env_file.exists() and not self.env_file.is_file():
            raise TracekitError(f"can't write {self.env_file}: it is not a regular file")
        return Address(self.listen, self.advertise)

    def prepare(self, proxy: Proxy, start: Start) -> Start:
        start.token = self.token or start.token
        if self.env_file:
            # Without quotes, which `docker run --env-file` would take as part of the value.
            lines = [f"{name}={value}\n" for name, value in proxy.variables(start).items()]
            write_whole(self.env_file.resolve(), "".join(lines).encode())
        return start


LOCAL = Access()


def record_command(
    project: "Project",
    command: list[str],
    *,
    name: str | None = None,
    scenario: str | None = None,
    repeat: int = 1,
    jobs: int = 1,
    timeout: float | None = None,
    upstreams: Mapping[str, str] | None = None,
    access: Access = LOCAL,
    on_finish: Callable[[Finished], None] = lambda _: None,
) -> Recorded:
    """Start the command `repeat` times behind the proxy. With a scenario, each start is one run."""
    check_runnable(command)
    if min(jobs, repeat) > 1 and (access.token or access.env_file):
        raise TracekitError("trials are told apart by their tokens, so --token and --env-file need --jobs 1")
    resolved, address = resolve_upstreams(upstreams or {}, os.environ), access.address()
    recorder = new_recorder(project, name, command, {scenario: repeat} if scenario else {})
    trials = [recorder.next_trial(scenario) if scenario else number + 1 for number in range(repeat)]

    async def record() -> int:
        commands = Commands(alone=min(jobs, repeat) == 1)
        with commands.passing_signals():
            async with Proxy(resolved, recorder, project.warn, address, intercept=access.intercept, late=True) as proxy:

                async def run(trial: int) -> int:
                    start, began = access.prepare(proxy, Start(scenario, trial, command=command)), time.monotonic()
                    ending = await proxy.run(start, commands, timeout)
                    on_finish(Finished.since(began, f"{scenario or 'start'} #{trial}", *ending))
                    return ending.status

                return await run_all([partial(run, trial) for trial in trials], jobs, commands)

    return recorded(project, recorder, asyncio.run(record()))


def record_standing(
    project: "Project",
    announce: Callable[[dict[str, str]], None],
    *,
    name: str | None = None,
    scenario: str | None = None,
    idle_seconds: float = 300,
    upstreams: Mapping[str, str] | None = None,
    access: Access = LOCAL,
) -> Recorded:
    """Record until a signal comes. `announce` is given the variables that clients need."""
    resolved, address = resolve_upstreams(upstreams or {}, os.environ), access.address()
    recorder = new_recorder(project, name, None, {scenario: 1} if scenario else {})
    start = Start(scenario, recorder.next_trial(scenario) if scenario else 1)

    async def record() -> None:
        commands = Commands()
        with commands.passing_signals():
            async with (
                Proxy(resolved, recorder, project.warn, address, intercept=access.intercept) as proxy,
                proxy.standing(access.prepare(proxy, start), idle_seconds),
            ):
                announce(proxy.variables(start))
                await commands.stopped.wait()

    asyncio.run(record())
    return recorded(project, recorder, 0)


def new_recorder(
    project: "Project", name: str | None, command: list[str] | None, planned: Mapping[str, int]
) -> Recorder:
    return Recorder(project.store, recording_name(name), project.settings, project.warn, command, planned)


def recorded(project: "Project", recorder: Recorder, exit_status: int) -> Recorded:
    """What a recorder stored, read back from its files alone."""
    from tracekit.project.selection import Selection

    project.refresh()
    own = project.narrowed_to_writer(recorder.writer.id)
    selection = Selection(writer=recorder.writer.id)
    try:
        grading = own.grade(selection)
        runs = [result.run for result in grading.selected]
    except TracekitError as error:
        project.warn(f"the runs are stored, but not graded: {error}")
        grading = None
        runs = own.select(selection)
    was_reached = bool(recorder.exchanges) or recorder.has_warned
    return Recorded(recorder.name, exit_status, runs, recorder.exchanges, recorder.faults, was_reached, grading)
