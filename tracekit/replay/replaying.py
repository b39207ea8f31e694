"""Running a program against stored responses."""

import asyncio
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from tracekit.core.errors import TracekitError
from tracekit.project.project import Project
from tracekit.providers.endpoints import ENDPOINTS, endpoint, resolve_upstreams
from tracekit.record.commands import Commands, check_runnable, run_all
from tracekit.record.launch import Start
from tracekit.record.proxy.address import Address
from tracekit.record.proxy.proxy import Proxy
from tracekit.record.recorder import Recorder
from tracekit.record.recording import Recorded, new_recorder, recorded
from tracekit.replay.deck import Deck, Miss
from tracekit.replay.library import Library, Playing
from tracekit.replay.matching import Masks
from tracekit.store.layout import folder_of

if TYPE_CHECKING:
    from tracekit.record.proxy.relay import Relay
    from tracekit.record.proxy.server import Answer

DUMMY_KEY = "tracekit-replay-needs-no-key"
ON_MISS = ("fail", "record")


@dataclass
class Playback:
    """How to replay."""

    on_miss: str = "fail"
    paced: bool = False
    mask_paths: Sequence[str] = ()
    mask_patterns: Sequence[str] = ()
    upstreams: Mapping[str, str] = field(default_factory=dict)  # for the requests that go live
    intercept: bool = False

    def __post_init__(self) -> None:
        if self.on_miss not in ON_MISS:
            raise TracekitError(f"on a miss, a replay can {' or '.join(map(repr, ON_MISS))}, not {self.on_miss!r}")


class Replay:
    """The deck, and a proxy that answers from it."""

    def __init__(
        self, project: Project, library: Library, plan: list[Playing], how: Playback, on_miss: Callable[[Miss], None]
    ) -> None:
        self._project, self._how = project, how
        settings = project.settings.replay
        masks = Masks(
            project.secrets(), [*settings.mask_paths, *how.mask_paths], [*settings.mask_patterns, *how.mask_patterns]
        )
        self.deck = Deck(library, masks, on_miss, goes_live=how.on_miss == "record")
        stored = {one.provider: one.upstream for playing in plan for one in library.exchanges(playing.runs)}
        self._providers = {"openai", "anthropic", *stored}
        self._upstreams = resolve_upstreams(how.upstreams, os.environ)
        for provider in stored.keys() - self._upstreams.keys():
            if self.deck.goes_live:
                # A key is never sent to an address that only a stored file gives.
                raise TracekitError(f"--on-miss record needs to know where {provider} is: --upstream {provider}=URL")
            self._upstreams[provider] = stored[provider] or "http://127.0.0.1"

    @property
    def dummy_keys(self) -> dict[str, str]:
        """SDKs refuse to start without a key, though none is needed."""
        keys = [endpoint(provider).key_variables for provider in self._providers if provider in self._upstreams]
        has_aws_keys = {"AWS_ACCESS_KEY_ID", "AWS_PROFILE"} & os.environ.keys()
        keys = [names for names in keys if not (has_aws_keys and names == ENDPOINTS["bedrock"].key_variables)]
        return {names[0]: DUMMY_KEY for names in keys if names and not any(map(os.environ.get, names))}

    def proxy(self, recorder: Recorder | None, address: Address | None = None) -> Proxy:
        def answer(relay: "Relay | None") -> "Answer":
            from tracekit.replay.player import Player

            limit = int(self._project.settings.max_body_mb * 2**20)
            return Player(self.deck, relay, recorder, limit, paced=self._how.paced).answer

        return Proxy(self._upstreams, recorder, self._project.warn, address, answer, intercept=self._how.intercept)

    def start(self, playing: Playing, command: list[str] | None = None, token: str | None = None) -> Start:
        start = Start(playing.scenario, playing.trial, command=command)
        if any(run.stimulus for run in playing.runs):
            # Without a fingerprint, the new run would stay current whatever was edited later.
            stimulus = self._project.graders().stimuli.get(playing.scenario or "")
            start.stimulus = stimulus.fingerprint(self._project.root) if stimulus else None
        start.token = token or start.token
        self.deck.masks.secrets.add(start.token)
        self.deck.load(start, playing)
        return start


class Replayed(NamedTuple):
    exit_status: int
    starts: int
    recordings: list[str]
    deck: Deck
    kept: Recorded | None


def replay_command(
    project: Project,
    command: list[str],
    how: Playback,
    on_miss: Callable[[Miss], None],
    *,
    recording: str | None = None,
    scenario: str | None = None,
    trial: int | None = None,
    keep_as: str | None = None,
    jobs: int = 1,
    timeout: float | None = None,
) -> Replayed:
    check_runnable(command)
    project.warn_of_faults()
    library = Library(project.catalog, recording)
    plan = library.plan(scenario, trial, command)
    replay = Replay(project, library, plan, how, on_miss)
    if keep_as and any(run.recording == keep_as for run in project.catalog.runs):
        raise TracekitError(f"there is a recording {keep_as!r} already, and a replay keeps its trials' numbers")
    recorder = new_recorder(project, keep_as, command, {}) if keep_as or replay.deck.goes_live else None

    started: list[Playing] = []

    async def play() -> int:
        commands = Commands(alone=min(jobs, len(plan)) == 1)
        with commands.passing_signals():
            async with replay.proxy(recorder) as proxy:

                async def run(playing: Playing) -> int:
                    started.append(playing)
                    start = replay.start(playing, command)
                    return (await proxy.run(start, commands, timeout, replay.dummy_keys)).status

                return await run_all([partial(run, playing) for playing in plan], jobs, commands)

    status = asyncio.run(play()) or int(bool(replay.deck.misses))
    if recorder and not (keep_as or replay.deck.live):
        discard(project, recorder)
        recorder = None
    recordings = list(dict.fromkeys(run.recording for playing in plan for run in playing.runs))
    kept = recorded(project, recorder, status) if recorder else None
    return Replayed(status, len(started), recordings, replay.deck, kept)


def discard(project: Project, recorder: Recorder) -> None:
    """Delete a recording in which nothing went live. Until its end, any of it might have had to be kept."""
    folder = project.store.root / folder_of(recorder.name)
    for path in folder.glob(f"{recorder.writer.id}.*"):
        path.unlink()
    if folder.is_dir() and not any(folder.iterdir()):
        folder.rmdir()
