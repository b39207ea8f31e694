"""Running a program against stored responses."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from tracekit.core.errors import TracekitError
from tracekit.core.workspace import WORKSPACE_KEY, Verification
from tracekit.grading.stimulus import InputFiles
from tracekit.project.project import Project
from tracekit.project.selection import EVERYTHING
from tracekit.providers.endpoints import ENDPOINTS, endpoint, resolve_upstreams
from tracekit.record.commands import check_runnable
from tracekit.record.launch import Launch, new_token
from tracekit.record.launcher import Launcher, RecordingSummary
from tracekit.record.proxy.address import Address
from tracekit.record.proxy.proxy import Proxy
from tracekit.record.recorder import Recorder, body_limit
from tracekit.replay.lookup import Miss, ResponseLookup
from tracekit.replay.masks import Masks
from tracekit.replay.plan import PlannedLaunch, ReplayableRuns
from tracekit.replay.setups import setups_for

if TYPE_CHECKING:
    from tracekit.record.proxy.server import Handler

_DUMMY_KEY = "tracekit-replay-needs-no-key"
_ON_MISS_CHOICES = ("fail", "record")


@dataclass(kw_only=True)
class ReplayOptions:
    """The options that say how to replay."""

    on_miss: str = "fail"
    paced: bool = False
    mask_paths: Sequence[str] = ()
    mask_patterns: Sequence[str] = ()
    upstreams: Mapping[str, str] = field(default_factory=dict)  # for the requests that go live
    intercept: bool = False

    def __post_init__(self) -> None:
        if self.on_miss not in _ON_MISS_CHOICES:
            choices = " or ".join(map(repr, _ON_MISS_CHOICES))
            raise TracekitError(f"on a miss, a replay can {choices}, not {self.on_miss!r}")

    @property
    def goes_live(self) -> bool:
        return self.on_miss == "record"


@dataclass(frozen=True, kw_only=True)
class Replay:
    """A replay that is ready to start. It makes the proxy, the handler and the launches for a `Launcher`."""

    project: Project
    options: ReplayOptions
    lookup: ResponseLookup
    upstreams: Mapping[str, str]
    stored_providers: frozenset[str]

    @classmethod
    def prepare(
        cls,
        project: Project,
        runs: ReplayableRuns,
        plan: list[PlannedLaunch],
        options: ReplayOptions,
        *,
        on_miss: Callable[[Miss], None] | None = None,
    ) -> "Replay":
        settings = project.settings.replay
        masks = Masks.parse(
            project.secrets(),
            paths=[*settings.mask_paths, *options.mask_paths],
            patterns=[*settings.mask_patterns, *options.mask_patterns],
        )
        lookup = ResponseLookup(runs, masks, goes_live=options.goes_live, on_miss=on_miss)
        exchanges = lookup.exchanges([run for planned in plan for run in planned.runs])
        stored_upstreams = {exchange.provider: exchange.upstream for exchange in exchanges}
        return cls(
            project=project,
            options=options,
            lookup=lookup,
            upstreams=_resolve_with_stored(options, stored_upstreams),
            stored_providers=frozenset(stored_upstreams),
        )

    def dummy_keys(self) -> dict[str, str]:
        """Return a made-up key for each provider that has none set, since SDKs refuse to start without one."""
        has_aws_keys = "AWS_ACCESS_KEY_ID" in os.environ or "AWS_PROFILE" in os.environ
        keys = {}
        for provider in {"openai", "anthropic", *self.stored_providers} & self.upstreams.keys():
            names = endpoint(provider).key_variables
            if has_aws_keys and names == ENDPOINTS["bedrock"].key_variables:
                continue
            if names and not any(os.environ.get(name) for name in names):
                keys[names[0]] = _DUMMY_KEY
        return keys

    def new_proxy(self, address: Address, recorder: Recorder | None) -> Proxy:
        return Proxy(address, self.upstreams, recorder, warn=self.project.warn, intercept=self.options.intercept)

    def new_handler(self, recorder: Recorder | None) -> "Handler":
        from tracekit.replay.responder import Responder  # it loads aiohttp

        return Responder(self.lookup, recorder, body_limit=body_limit(self.project.settings), paced=self.options.paced)

    def new_launch(
        self, planned: PlannedLaunch, *, command: list[str] | None = None, token: str | None = None
    ) -> Launch:
        launch = Launch(planned.scenario, planned.trial, command=command, token=token or new_token())
        if any(run.stimulus and run.stimulus.keys() != {WORKSPACE_KEY} for run in planned.runs):
            # Without a fingerprint, the new run would stay current whatever was edited later.
            stimulus = self.project.graders().stimuli.get(planned.scenario or "")
            if stimulus:
                launch.stimulus = stimulus.fingerprint(InputFiles(self.project.root))
        self.lookup.add_launch(launch, planned)
        return launch


def _resolve_with_stored(options: ReplayOptions, stored_upstreams: Mapping[str, str]) -> dict[str, str]:
    """Resolve the upstreams, and add the providers that only the stored exchanges name."""
    upstreams = resolve_upstreams(options.upstreams, os.environ)
    for provider in stored_upstreams.keys() - upstreams.keys():
        if options.goes_live:
            # A key is never sent to an address that only a stored file gives.
            raise TracekitError(f"--on-miss record needs to know where {provider} is: --upstream {provider}=URL")
        upstreams[provider] = stored_upstreams[provider] or "http://127.0.0.1"
    return upstreams


class ReplaySummary(NamedTuple):
    """What a replay of a command did."""

    exit_status: int
    launch_count: int
    source_recordings: list[str]  # where the responses came from
    lookup: ResponseLookup
    new_recording: RecordingSummary | None  # None if the replay wasn't kept
    verifications: Sequence[tuple[str, Verification]] = ()  # each after the title of its launch


def replay_command(
    project: Project,
    command: list[str],
    options: ReplayOptions,
    *,
    on_miss: Callable[[Miss], None],
    recording: str | None,
    scenario: str | None,
    trial: int | None,
    keep_as: str | None,
    jobs: int,
    timeout: float | None,
    workspace: Path | None = None,
    verifier: str | None = None,
) -> ReplaySummary:
    """Launch the command once for each stored launch. The replay is kept if it has a name, or if it went live."""
    project.warn_of_faults()
    runs = ReplayableRuns.select(project, recording)
    plan = runs.plan(scenario, trial, command)
    setups = setups_for(project, plan, workspace, verifier)
    for setup in set(setups):
        check_runnable(command, workspace=setup.original.folder if setup else None)
    replay = Replay.prepare(project, runs, plan, options, on_miss=on_miss)
    if keep_as and any(run.recording == keep_as for run in project.select(EVERYTHING)):
        raise TracekitError(f"there is a recording {keep_as!r} already, and a replay keeps its trials' numbers")

    # Until the replay ends, any of it may have to be kept.
    recorder = None
    if keep_as or options.goes_live:
        recorder = Recorder.open(project, keep_as, command=command, has_workspaces=any(setups))
    proxy = replay.new_proxy(Address.listen(), recorder)
    launcher = Launcher(project, proxy, interactive=min(jobs, len(plan)) == 1)
    launches: list[Launch] = []

    async def replay_launch(position: int) -> int:
        launch = replay.new_launch(plan[position], command=command)
        launches.append(launch)
        return await launcher.execute(launch, timeout=timeout, variables=replay.dummy_keys(), setup=setups[position])

    async def replay_launches() -> int:
        return await launcher.commands.run_each(range(len(plan)), replay_launch, jobs=jobs)

    exit_status = launcher.serve(replay_launches, handler=replay.new_handler(recorder))
    if exit_status == 0 and replay.lookup.misses:
        exit_status = 1

    new_recording = None
    if keep_as or replay.lookup.live_count:
        new_recording = launcher.read_back(exit_status)
    elif recorder:
        recorder.discard()
    return ReplaySummary(
        exit_status=exit_status,
        launch_count=len(launches),
        source_recordings=list(dict.fromkeys(run.recording for planned in plan for run in planned.runs)),
        lookup=replay.lookup,
        new_recording=new_recording,
        verifications=[(launch.title, launch.verification) for launch in launches if launch.verification],
    )
