"""The two forms of `tracekit record`: recording a command, and a standing proxy that records whatever comes."""

import asyncio
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from tracekit.core.errors import TracekitError
from tracekit.core.files import write_whole
from tracekit.record.commands import check_runnable
from tracekit.record.launch import Launch, check_token
from tracekit.record.launcher import FinishedTrial, Launcher, RecordingSummary
from tracekit.record.proxy.address import Address
from tracekit.record.proxy.proxy import Proxy
from tracekit.record.recorder import Recorder
from tracekit.record.work_tree import WorkTreeWatch

if TYPE_CHECKING:
    from tracekit.project.project import Project
    from tracekit.project.workspaces import Setup

_MAX_IDLE_CHECK_SECONDS = 5


class Access(NamedTuple):
    """The options that say how clients reach the proxy."""

    intercept: bool = False
    listen: str | None = None  # HOST:PORT
    advertise: str | None = None  # the host to put in the variables
    token: str | None = None
    env_file: Path | None = None  # where to write the variables

    def open_address(self) -> Address:
        """Check the options, and start to listen."""
        if self.token:
            check_token(self.token)
        if self.env_file and not self.env_file.parent.is_dir():
            raise TracekitError(f"can't write {self.env_file}: there is no such folder")
        if self.env_file and self.env_file.exists() and not self.env_file.is_file():
            raise TracekitError(f"can't write {self.env_file}: it is not a regular file")
        return Address.listen(self.listen, self.advertise)

    def apply_to(self, launch: Launch, proxy: Proxy) -> None:
        """Give a launch the chosen token, and write its variables to the chosen file."""
        if self.token:
            launch.token = self.token
        if self.env_file:
            # The values have no quotes, which `docker run --env-file` would keep.
            lines = [f"{name}={value}\n" for name, value in proxy.variables(launch).items()]
            write_whole(self.env_file.resolve(), "".join(lines).encode())


def record_command(
    project: "Project",
    command: list[str],
    *,
    name: str | None,
    scenario: str | None,
    repeat: int,
    jobs: int,
    timeout: float | None,
    upstreams: Mapping[str, str],
    access: Access,
    on_finish: Callable[[FinishedTrial], None] | None,
    setup: "Setup | None" = None,
) -> RecordingSummary:
    """Launch the command `repeat` times behind the proxy. With a scenario, each launch is one run."""
    check_runnable(command, workspace=setup.original.folder if setup else None)
    is_parallel = min(jobs, repeat) > 1
    if is_parallel and (access.token or access.env_file):
        raise TracekitError("trials are told apart by their tokens, so --token and --env-file need --jobs 1")
    launcher = Launcher.for_recording(
        project,
        name=name,
        upstreams=upstreams,
        trial_counts={scenario: repeat} if scenario else {},
        command=command,
        listen=access.open_address,
        intercept=access.intercept,
        interactive=not is_parallel,
        has_workspaces=setup is not None,
    )
    watch = None
    if repeat > 1 and setup is None:
        watch = WorkTreeWatch(
            Path.cwd(), project.store.root, trials=repeat, remedy="--workspace DIR", warn=project.warn
        )
    trials = list(range(1, repeat + 1))
    if scenario:
        # A scenario's trials are numbered on from those that the recording already has.
        trials = [launcher.recorder.next_trial(scenario) for _ in trials]

    async def record_trial(trial: int) -> int:
        launch = Launch(scenario, trial, command=command)
        access.apply_to(launch, launcher.proxy)
        began = time.monotonic()
        status = await launcher.execute(launch, timeout=timeout, setup=setup)
        if on_finish:
            on_finish(FinishedTrial(launch.title, time.monotonic() - began, launch.ending.failure, launch.verification))
        if watch:
            await watch.after_trial()
        return status

    async def record_trials() -> int:
        return await launcher.commands.run_each(trials, record_trial, jobs=jobs)

    exit_status = launcher.serve(record_trials, defer_server=True)
    return launcher.read_back(exit_status)


def record_standing(
    project: "Project",
    announce: Callable[[dict[str, str]], None],
    *,
    name: str | None,
    scenario: str | None,
    idle_seconds: float,
    upstreams: Mapping[str, str],
    access: Access,
) -> RecordingSummary:
    """Record until a signal comes. `announce` is given the variables that clients need."""
    launcher = Launcher.for_recording(
        project,
        name=name,
        upstreams=upstreams,
        trial_counts={scenario: 1} if scenario else {},
        listen=access.open_address,
        intercept=access.intercept,
    )
    launch = launcher.new_launch(scenario)
    launch.idle_seconds = idle_seconds

    async def record_until_stopped() -> None:
        access.apply_to(launch, launcher.proxy)
        async with launcher.proxy.admitting(launch):
            closing = asyncio.create_task(_keep_closing_idle_runs(launcher.recorder, idle_seconds))
            try:
                announce(launcher.proxy.variables(launch))
                await launcher.commands.stopped.wait()
            finally:
                closing.cancel()

    launcher.serve(record_until_stopped)
    return launcher.read_back()


async def _keep_closing_idle_runs(recorder: Recorder, idle_seconds: float) -> None:
    while True:
        await asyncio.sleep(min(idle_seconds / 4, _MAX_IDLE_CHECK_SECONDS))
        recorder.close_idle(idle_seconds)
