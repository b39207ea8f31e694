"""The one sequence that starts a proxy and its commands, for `record`, `replay`, `run` and the Python blocks.

1. `Launcher.for_recording` resolves the upstreams, starts to listen, and opens a recorder.
2. `serve` passes signals on and opens the proxy. It closes the proxy and the recorder when its work is done.
3. `execute` admits a launch, runs its command, and dismisses it.
4. `read_back` reads and grades what was stored.

A replay brings its own upstreams and may have no recorder, so it calls the constructor in place of step 1. A Python
block leaves signals to its program, so it takes steps 2 and 3 from `serving_launch`.
"""

import asyncio
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from tracekit.core.errors import TracekitError
from tracekit.core.run import Run
from tracekit.core.transcript import Transcript, fully_read
from tracekit.core.workspace import Verification
from tracekit.project.selection import Selection
from tracekit.providers.endpoints import resolve_upstreams
from tracekit.record.commands import Commands
from tracekit.record.launch import Ending, Launch
from tracekit.record.log import make_stderr_never_fail
from tracekit.record.proxy.address import Address
from tracekit.record.proxy.proxy import Proxy
from tracekit.record.recorder import Recorder

if TYPE_CHECKING:
    from tracekit.grading.grading import Grading
    from tracekit.index.catalog import Catalog
    from tracekit.project.project import Project
    from tracekit.project.workspaces import Setup
    from tracekit.record.proxy.server import Handler

_Value = TypeVar("_Value")


class FinishedTrial(NamedTuple):
    """A trial that is over, as it is shown in a line of progress."""

    title: str
    seconds: float
    failure: str | None
    verification: Verification | None = None


class RecordingSummary(NamedTuple):
    """What a recorder stored, as read back from its files."""

    name: str
    exit_status: int
    runs: list[Run]
    exchanges: int
    faults: int  # how many records couldn't be stored
    was_reached: bool  # whether any request came, even one that was refused
    grading: "Grading | None"  # None if the graders don't load
    catalog: "Catalog"


class Launcher:
    """A proxy, together with the commands that run behind it."""

    def __init__(self, project: "Project", proxy: Proxy, *, interactive: bool = False) -> None:
        self.proxy = proxy
        self.commands = Commands(interactive=interactive)
        self._project = project

    @classmethod
    def for_recording(
        cls,
        project: "Project",
        *,
        name: str | None,
        upstreams: Mapping[str, str] | None,
        trial_counts: Mapping[str, int],
        command: list[str] | None = None,
        listen: Callable[[], Address] = Address.listen,
        intercept: bool = False,
        interactive: bool = False,
        has_workspaces: bool = False,
        has_forks: bool = False,
    ) -> "Launcher":
        """Make a launcher that records. `trial_counts` is how many trials of each scenario to reserve."""
        resolved = resolve_upstreams(upstreams or {}, os.environ)
        # A port that is taken must be refused before any trial is reserved.
        address = listen()
        try:
            recorder = Recorder.open(
                project,
                name,
                command=command,
                trial_counts=trial_counts,
                has_workspaces=has_workspaces,
                has_forks=has_forks,
            )
        except BaseException:
            address.close()
            raise
        proxy = Proxy(address, resolved, recorder, warn=project.warn, intercept=intercept)
        return cls(project, proxy, interactive=interactive)

    @property
    def recorder(self) -> Recorder:
        """The proxy's recorder, for a caller that knows that there is one."""
        assert self.proxy.recorder is not None
        return self.proxy.recorder

    def new_launch(self, scenario: str | None) -> Launch:
        """Return a launch with no command, as the next trial of its scenario if it has one."""
        return Launch(scenario, self.recorder.next_trial(scenario) if scenario else 1)

    # Serving

    def serve(
        self, work: Callable[[], Awaitable[_Value]], *, handler: "Handler | None" = None, defer_server: bool = False
    ) -> _Value:
        """Do `work` in a new event loop, with the proxy open and signals passed on. See `Proxy.serving`."""
        make_stderr_never_fail()

        async def main() -> _Value:
            with self.commands.passing_signals():
                async with self.proxy.serving(handler, defer_server=defer_server):
                    return await work()

        return asyncio.run(main())

    @asynccontextmanager
    async def serving_launch(self, launch: Launch, handler: "Handler | None" = None) -> AsyncIterator[None]:
        """Open the proxy for one launch, in the caller's event loop."""
        async with self.proxy.serving(handler), self.proxy.admitting(launch):
            yield

    def admitting(
        self, launch: Launch, setup: "Setup | None", *, timeout: float | None
    ) -> AbstractAsyncContextManager[None]:
        """Admit a launch for a block. With a `setup`, it gets a workspace, and `timeout` is for the verifier."""
        if setup is None:
            return self.proxy.admitting(launch)
        from tracekit.record.workspaces import admitting_in_workspace

        return admitting_in_workspace(launch, setup, self._project, self.proxy, self.commands, timeout=timeout)

    async def execute(
        self,
        launch: Launch,
        *,
        timeout: float | None,
        variables: Mapping[str, str] | None = None,
        setup: "Setup | None" = None,
    ) -> int:
        """Admit a launch, run its command, and dismiss it. Returns the exit status."""
        launch.ending = Ending(1, "its command could not be run")
        async with self.admitting(launch, setup, timeout=timeout):
            launch.ending = await self.run_command(launch, timeout=timeout, variables=variables)
        if launch.verification and launch.verification.problem and self.commands.stopped.is_set():
            return self.commands.stop_status
        return launch.ending.status or 0

    async def run_command(
        self,
        launch: Launch,
        *,
        timeout: float | None,
        variables: Mapping[str, str] | None = None,
        stdout: int | None = None,
        folder: Path | None = None,
        abort: asyncio.Event | None = None,
    ) -> Ending:
        """Run the command of a launch that has been admitted, with `variables` added to the proxy's."""
        assert launch.command
        command = launch.command
        environment: dict[str, str | None] = {**self.proxy.variables(launch), **(variables or {})}
        if launch.workspace:
            command = launch.workspace.with_program_found(command, outside=folder or Path.cwd())
            environment |= launch.workspace.variables
            folder = launch.workspace.folder
        return await self.commands.run(
            command,
            environment,
            timeout=timeout,
            stdout=stdout,
            folder=folder,
            after_start=self.proxy.start_server,
            abort=abort,
            # What goes on writing after the diff is taken would be verified, and not stored.
            leave_nothing_running=launch.workspace is not None,
        )

    # Reading back

    def read_back(self, exit_status: int = 0) -> RecordingSummary:
        """Read and grade what the recorder stored, from its files alone."""
        self._project.refresh()
        project, selection = self._own_runs()
        try:
            grading = project.grade(selection)
            runs = [result.run for result in grading.selected]
        except TracekitError as error:
            project.warn(f"the runs are stored, but not graded: {error}")
            grading = None
            runs = project.select(selection)
        recorder = self.recorder
        return RecordingSummary(
            name=recorder.name,
            exit_status=exit_status,
            runs=runs,
            exchanges=recorder.exchanges,
            faults=recorder.faults,
            was_reached=recorder.exchanges > 0 or recorder.has_warned,
            grading=grading,
            catalog=project.catalog,
        )

    def read_transcripts(self) -> list[Transcript]:
        """Read what the recorder stored, without grading it. The result outlives a replay's temporary store."""
        project, selection = self._own_runs()
        return list(map(fully_read, project.catalog.transcripts(project.select(selection))))

    def _own_runs(self) -> "tuple[Project, Selection]":
        writer = self.recorder.writer.id
        return self._project.narrowed_to_writer(writer), Selection(writer=writer)
