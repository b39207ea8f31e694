"""Recording or replaying inside a `with` block, in the caller's own process."""

import asyncio
import copy
import os
import tempfile
import threading
from collections.abc import Callable, Coroutine, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack, ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from tracekit.core import jsonish
from tracekit.core.errors import ReplayMiss, TracekitError
from tracekit.core.transcript import Transcript
from tracekit.project.project import PathLike, Project
from tracekit.public.reading import GradedRun, graded_run
from tracekit.record.launch import Ending, Launch, new_token
from tracekit.record.launcher import Launcher
from tracekit.record.proxy.address import Address
from tracekit.record.recorder import Recorder
from tracekit.replay.plan import PlannedLaunch, ReplayableRuns
from tracekit.replay.replaying import Replay, ReplayOptions
from tracekit.store.layout import Store

if TYPE_CHECKING:
    from tracekit.record.proxy.server import Handler

_Value = TypeVar("_Value")


class Session:
    """A recording or a replay in progress. Clients made inside its block find it through the environment."""

    env: dict[str, str]
    """The variables that point a client at it, for one that is configured by hand."""
    runs: list[Transcript]
    """What went through it, once its block has ended."""

    def __init__(self, project: Project, add_facts: Callable[[dict[str, Any]], None], env: dict[str, str]) -> None:
        self.env = env
        self.runs = []
        self._project = project
        self._add_facts = add_facts

    def add_facts(self, facts: Mapping[str, Any] | None = None, /, **more: Any) -> None:
        """Add what the wire can't show, such as a reward, to the run."""
        try:
            self._add_facts(jsonish.loads(jsonish.dumps({**(facts or {}), **more})))
        except TypeError as error:
            raise TracekitError(f"facts must be JSON: {error}") from None

    def grade(self) -> list[GradedRun]:
        """Grade `runs` under today's graders."""
        evaluator = self._project.evaluator()
        graded = [graded_run(evaluator.grade(transcript), transcript) for transcript in self.runs]
        self._project.remember_graders(evaluator)
        return graded


@contextmanager
def recording(
    scenario: str | None = None,
    *,
    name: str | None = None,
    upstreams: Mapping[str, str] | None = None,
    store: PathLike | None = None,
    graders: PathLike | None = None,
) -> Iterator[Session]:
    """Record what is sent inside the block. With a scenario, that is one run; an exception leaves it incomplete."""
    project = Project(store, graders).anchored()
    with recording_block(project, SharedAddress(), scenario=scenario, name=name, upstreams=upstreams) as session:
        yield session


@contextmanager
def replaying(
    scenario: str | None = None,
    *,
    recording: str | None = None,
    trial: int | None = None,
    on_miss: str = "fail",
    mask_paths: Sequence[str] = (),
    mask_patterns: Sequence[str] = (),
    store: PathLike | None = None,
    graders: PathLike | None = None,
) -> Iterator[Session]:
    """Answer what is sent inside the block from one stored trial, by default the first.

    After a miss, leaving the block raises ReplayMiss, even if the error was swallowed inside it.
    """
    project = Project(store, graders).anchored()
    runs = ReplayableRuns.select(project, recording)
    options = ReplayOptions(on_miss=on_miss, mask_paths=mask_paths, mask_patterns=mask_patterns)
    planned = runs.plan(scenario, trial)[0]
    with replaying_block(project, SharedAddress(), runs=runs, planned=planned, options=options) as session:
        yield session


class SharedAddress:
    """The port and token of a series of blocks. They stay the same, so that one client can serve them all."""

    def __init__(self) -> None:
        self.token = new_token()
        self._port = 0

    def listen(self) -> Address:
        """Listen on the port of the last block, or on any if that has been taken since."""
        try:
            address = Address.listen(f"127.0.0.1:{self._port}")
        except TracekitError:
            address = Address.listen()
        self._port = address.port
        return address


@contextmanager
def recording_block(
    project: Project,
    address: SharedAddress,
    *,
    scenario: str | None,
    name: str | None,
    upstreams: Mapping[str, str] | None = None,
) -> Iterator[Session]:
    """Do the work of `recording`, for it and for the pytest plugin."""
    trial_counts = {scenario: 1} if scenario else {}
    launcher = Launcher.for_recording(
        project, name=name, upstreams=upstreams, trial_counts=trial_counts, listen=address.listen
    )
    launch = launcher.new_launch(scenario)
    launch.token = address.token
    with _serving(project, launcher, launch) as session:
        yield session


@contextmanager
def replaying_block(
    project: Project, address: SharedAddress, *, runs: ReplayableRuns, planned: PlannedLaunch, options: ReplayOptions
) -> Iterator[Session]:
    """Do the work of `replaying`, for it and for the pytest plugin."""
    replay = Replay.prepare(project, runs, [planned], options)
    lookup = replay.lookup
    with ExitStack() as cleanup:
        # What is replayed is recorded too, so that it is graded with this block's own facts and ending.
        destination = project if options.goes_live else cleanup.enter_context(_with_temporary_store(project))
        recorder = Recorder.open(destination, name=None)

        @cleanup.callback
        def discard_unless_live() -> None:
            if options.goes_live and not lookup.live_count:
                recorder.discard()

        launch = replay.new_launch(planned, token=address.token)
        launcher = Launcher(destination, replay.new_proxy(address.listen(), recorder))
        handler = replay.new_handler(recorder)
        try:
            with _serving(project, launcher, launch, handler=handler, variables=replay.dummy_keys()) as session:
                yield session
        except Exception as error:
            if lookup.misses:
                raise ReplayMiss(str(lookup.misses[0])) from error
            raise
        if lookup.misses:
            raise ReplayMiss(str(lookup.misses[0]))
        for warning in lookup.unused_warnings():
            project.warn(warning)


@contextmanager
def _with_temporary_store(project: Project) -> Iterator[Project]:
    """Give a copy of the project for a recorder to write to. Its store is deleted after the block."""
    with tempfile.TemporaryDirectory() as folder:
        temporary = copy.copy(project)
        temporary.store = Store(Path(folder))
        yield temporary


@contextmanager
def _serving(
    project: Project,
    launcher: Launcher,
    launch: Launch,
    *,
    handler: "Handler | None" = None,
    variables: Mapping[str, str] | None = None,
) -> Iterator[Session]:
    """Serve one launch for as long as the block runs, with the proxy's variables and these in the environment."""
    background = _BackgroundLoop()

    async def store_facts(facts: dict[str, Any]) -> None:
        launcher.recorder.add_facts(launch, facts)

    def add_facts(facts: dict[str, Any]) -> None:
        if not background.is_running:
            raise TracekitError("the block has ended; `tracekit label` adds facts to a stored run")
        background.run(store_facts(facts))

    session = Session(project, add_facts, env={**(variables or {}), **launcher.proxy.variables(launch)})
    serving = AsyncExitStack()
    background.start()
    try:
        background.run(serving.enter_async_context(launcher.serving_launch(launch, handler)))
        with _environment(session.env):
            yield session
    except BaseException as error:
        launch.ending = Ending(problem=f"its block raised {type(error).__name__}")
        raise
    finally:
        background.run(serving.aclose())
        background.stop()
        session.runs = launcher.read_transcripts()


class _BackgroundLoop:
    """An event loop in a thread of its own. The proxy runs there, so that the block may be sync or async."""

    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="tracekit", daemon=True)

    @property
    def is_running(self) -> bool:
        return self._thread.is_alive()

    def start(self) -> None:
        self._thread.start()

    def run(self, work: Coroutine[Any, Any, _Value]) -> _Value:
        """Run a coroutine in the loop, and wait for its result."""
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    def stop(self) -> None:
        self.run(self._loop.shutdown_default_executor())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()


@contextmanager
def _environment(variables: Mapping[str, str]) -> Iterator[None]:
    """Set environment variables within the block."""
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
