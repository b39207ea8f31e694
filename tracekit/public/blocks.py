"""Recording or replaying inside a `with` block, in the caller's own process."""

import asyncio
import os
import tempfile
import threading
from collections.abc import Callable, Coroutine, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TypeVar

from tracekit.core import jsonish
from tracekit.core.errors import ReplayMiss, TracekitError
from tracekit.core.transcript import Transcript
from tracekit.index.catalog import Catalog
from tracekit.project.project import PathLike, Project
from tracekit.project.selection import Selection
from tracekit.providers.endpoints import resolve_upstreams
from tracekit.public.reading import GradedRun, graded_run
from tracekit.record.launch import RunLabel, Start
from tracekit.record.proxy.address import Address
from tracekit.record.proxy.proxy import Proxy
from tracekit.record.recorder import Recorder
from tracekit.record.recording import new_recorder
from tracekit.replay.library import Library, Playing
from tracekit.replay.replaying import Playback, Replay, discard
from tracekit.store.layout import Store, recording_name

T = TypeVar("T")


class Session:
    """A recording or a replay in progress. Clients made inside its block find it through the environment."""

    env: dict[str, str]
    """The variables that point a client at it, for one that is configured by hand."""
    runs: list[Transcript]
    """What went through it, once its block has ended."""

    def __init__(self, project: Project, add_facts: Callable[[dict[str, Any]], None], env: dict[str, str]) -> None:
        self._project, self._add_facts, self.env, self.runs = project, add_facts, env, []

    def add_facts(self, facts: Mapping[str, Any] | None = None, /, **more: Any) -> None:
        """Add what the wire can't show, such as a reward, to the run."""
        try:
            self._add_facts(jsonish.loads(jsonish.dumps({**(facts or {}), **more})))
        except TypeError as error:
            raise TracekitError(f"facts must be JSON: {error}") from None

    def grade(self) -> list[GradedRun]:
        """The verdicts on `runs`, under today's graders."""
        evaluator = self._project.evaluator()
        self._project.remember_graders(evaluator)
        return [graded_run(evaluator.grade(transcript)) for transcript in self.runs]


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
    with recording_block(Project(store, graders), scenario, name, upstreams or {}, Door()) as session:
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
    project = Project(store, graders)
    library = Library(project.catalog, recording)
    how = Playback(on_miss, mask_paths=mask_paths, mask_patterns=mask_patterns)
    with replaying_block(project, library, library.plan(scenario, trial)[0], how, Door()) as session:
        yield session


class Door:
    """The port and token of a series of blocks. They stay the same, so that one client can serve them all."""

    def __init__(self) -> None:
        self.token, self._port = Start().token, 0

    def open(self) -> Address:
        try:
            address = Address(f"127.0.0.1:{self._port}")
        except TracekitError:
            address = Address()
        self._port = address.port
        return address


@contextmanager
def recording_block(
    project: Project, scenario: str | None, name: str | None, upstreams: Mapping[str, str], door: Door
) -> Iterator[Session]:
    resolved = resolve_upstreams(upstreams, os.environ)
    recorder = new_recorder(project, name, None, {scenario: 1} if scenario else {})
    start = Start(scenario, recorder.next_trial(scenario) if scenario else 1, token=door.token)
    with _serving(project, project.store, Proxy(resolved, recorder, project.warn, door.open()), start, {}) as session:
        yield session


@contextmanager
def replaying_block(
    project: Project, library: Library, playing: Playing, how: Playback, door: Door
) -> Iterator[Session]:
    replay = Replay(project, library, [playing], how, lambda miss: None)
    deck = replay.deck
    with ExitStack() as cleanup:
        # What is replayed is recorded too, so that it is graded with this block's own facts and ending.
        store = project.store if deck.goes_live else Store(Path(cleanup.enter_context(tempfile.TemporaryDirectory())))
        recorder = Recorder(store, recording_name(None), project.settings, project.warn)
        cleanup.callback(lambda: discard(project, recorder) if deck.goes_live and not deck.live else None)
        start = replay.start(playing, token=door.token)
        try:
            with _serving(project, store, replay.proxy(recorder, door.open()), start, replay.dummy_keys) as session:
                yield session
        except Exception as error:
            if not deck.misses:
                raise
            raise ReplayMiss(str(deck.misses[0])) from error
        if deck.misses:
            raise ReplayMiss(str(deck.misses[0]))
        for note in deck.unused():
            project.warn(note)


@contextmanager
def _serving(project: Project, store: Store, proxy: Proxy, start: Start, more: Mapping[str, str]) -> Iterator[Session]:
    """The proxy has a thread and a loop of its own, so that the block may be sync or async."""
    loop, recorder = asyncio.new_event_loop(), proxy.recorder
    assert recorder is not None
    thread = threading.Thread(target=loop.run_forever, name="tracekit", daemon=True)

    def call(work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, loop).result()

    async def enter() -> None:
        await proxy.__aenter__()
        proxy.admit(start)

    async def add_facts(facts: dict[str, Any]) -> None:
        recorder.add_facts(start, RunLabel(), facts)

    def add_facts_in_time(facts: dict[str, Any]) -> None:
        if not thread.is_alive():
            raise TracekitError("the block has ended; `tracekit label` adds facts after the event")
        call(add_facts(facts))

    async def leave(problem: str | None) -> None:
        await proxy.dismiss(start, None, problem)
        await proxy.__aexit__()
        await loop.shutdown_default_executor()

    thread.start()
    session, problem = Session(project, add_facts_in_time, {**more, **proxy.variables(start)}), None
    try:
        call(enter())
        with _environment(session.env):
            yield session
    except BaseException as error:
        problem = f"its block raised {type(error).__name__}"
        raise
    finally:
        call(leave(problem))
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
        catalog = Catalog.open(store, project.settings, writer=recorder.writer.id)
        session.runs = list(catalog.transcripts(Selection(writer=recorder.writer.id).match(catalog)))


@contextmanager
def _environment(variables: Mapping[str, str]) -> Iterator[None]:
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
