"""The recorder files exchanges and facts under their runs. A fault here is reported, and never reaches the client."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from tracekit.core import git
from tracekit.core.exchange import Exchange, Headers
from tracekit.core.jsonish import Json
from tracekit.core.keys import digest
from tracekit.core.settings import Settings
from tracekit.core.version import __version__
from tracekit.record.capture import Capture
from tracekit.record.clock import SteadyClock
from tracekit.record.launch import Launch, RunLabel, Target
from tracekit.record.log import never_failing
from tracekit.record.writing import WriteQueue
from tracekit.store.layout import Store, folder_of, recording_name
from tracekit.store.records import FORMAT_WITH_FORKS, FORMAT_WITH_WORKSPACES, Header, Opening
from tracekit.store.redaction.secrets import Secrets
from tracekit.store.trials import TrialNumbers, highest_trials
from tracekit.store.writer import Lane, Writer

if TYPE_CHECKING:
    from tracekit.project.project import Project


def body_limit(settings: Settings) -> int:
    """Return the size in bytes of the largest body that is kept."""
    return int(settings.max_body_mb * 2**20)


@dataclass
class OpenLane:
    """A lane that is being written, with what tells when it has fallen quiet."""

    lane: Lane
    in_flight: int = 0  # exchanges that have begun and aren't over
    last_active: float = 0
    is_closed: bool = False  # for being idle, so a later request opens it again
    is_stored: bool = True


class Recorder:
    """Writes one recording. Each launch has a lane for every label that its requests carry."""

    def __init__(
        self,
        name: str,
        store: Store,
        writer: Writer,
        *,
        secrets: Secrets,
        settings: Settings,
        warn: Callable[[str], None],
    ) -> None:
        self.name = name
        self.writer = writer
        self.secrets = secrets
        self.body_limit = body_limit(settings)
        self.exchanges = 0
        self.faults = 0
        self.on_exchange: Callable[[Exchange], None] | None = None  # called with each exchange once it is over

        self._store = store
        self._clock = SteadyClock()
        self._writes = WriteQueue()
        # The user's own patterns may take long on a text of any size.
        self._is_redaction_slow = bool(settings.secrets.patterns)
        self._warn = never_failing(warn)
        self._warnings: set[str] = set()
        self._lanes: dict[Launch, dict[RunLabel, OpenLane]] = {}
        self._launch_times: dict[Launch, float] = {}
        self._end_times: dict[Launch, float] = {}
        self._lanes_opened = 0
        self._trial_numbers = TrialNumbers({})
        self._reserved_trials: dict[str, list[int]] = {}
        self._taken_trials: set[tuple[str, int]] = set()

    @classmethod
    def open(
        cls,
        project: "Project",
        name: str | None,
        *,
        command: list[str] | None = None,
        trial_counts: Mapping[str, int] | None = None,
        has_workspaces: bool = False,
        has_forks: bool = False,
    ) -> "Recorder":
        """Begin a recording, or add to one. `trial_counts` is how many trials of each scenario to reserve."""
        name = recording_name(name)
        secrets = project.secrets()
        git_commit, git_dirty = git.working_state()
        header = Header(
            recording=name,
            created_at=time.time(),
            tracekit=__version__,
            kind="live",
            command=command,
            git_commit=git_commit,
            git_dirty=git_dirty,
            format=FORMAT_WITH_WORKSPACES if has_workspaces else 1,
        )
        if has_forks:
            header.format = FORMAT_WITH_FORKS
        writer = Writer(project.store, header, secrets)
        recorder = cls(name, project.store, writer, secrets=secrets, settings=project.settings, warn=project.warn)
        recorder._reserve_trials(trial_counts or {})
        return recorder

    def close(self) -> None:
        self._writes.close()
        with self.reporting_faults():
            self.writer.close()

    def discard(self) -> None:
        """Delete the files of a recorder that has been closed, and their folder if that leaves it empty."""
        folder = self._store.root / folder_of(self.name)
        for path in folder.glob(f"{self.writer.id}.*"):
            path.unlink()
        if folder.is_dir() and not any(folder.iterdir()):
            folder.rmdir()

    # Warnings and faults

    def warn(self, message: str) -> None:
        """Give a warning once, with its secrets redacted."""
        if message not in self._warnings:
            self._warnings.add(message)
            self._warn(self.secrets.text(message))

    @property
    def has_warned(self) -> bool:
        return bool(self._warnings)

    @contextmanager
    def reporting_faults(self) -> Iterator[None]:
        """Count an error in the block and warn of it, in place of raising it."""
        try:
            yield
        except Exception as error:
            self.faults += 1
            cause = getattr(error, "strerror", None) or f"{type(error).__name__}: {error}"
            self.warn(f"could not store part of the recording ({cause}); requests are still relayed")

    def _write(self, write: Callable[[], None], *, is_slow: bool = False) -> None:
        """Do a write in its turn, which may be in another thread, and report any fault in it."""

        def write_or_report() -> None:
            with self.reporting_faults():
                write()

        self._writes.add(write_or_report, is_slow=is_slow)

    # Trial numbers

    def next_trial(self, scenario: str) -> int:
        reserved = self._reserved_trials.get(scenario)
        trial = reserved.pop(0) if reserved else self._trial_numbers.next(scenario)
        self._taken_trials.add((scenario, trial))
        return trial

    def _reserve_trials(self, trial_counts: Mapping[str, int]) -> None:
        """Number on from the recording's stored trials. The lock keeps two recorders from taking the same ones."""
        with self._store.lock(folder_of(self.name)):
            self._trial_numbers = TrialNumbers(highest_trials(self._store, self.name))
            for scenario, count in trial_counts.items():
                trials = [self._trial_numbers.next(scenario) for _ in range(count)]
                self._reserved_trials[scenario] = trials
                self._taken_trials.update((scenario, trial) for trial in trials)
                with self.reporting_faults():
                    self.writer.reserve_trials(scenario, trials[-1])

    def _claim_trial(self, scenario: str, labelled_trial: int) -> int:
        """Return the number for a trial that a request's label names, or the next one if that is taken."""
        trial = self._trial_numbers.given(scenario, labelled_trial)
        if (scenario, trial) in self._taken_trials:
            trial = self._trial_numbers.next(scenario)
        self._taken_trials.add((scenario, trial))
        return trial

    # Launches

    def begin_launch(self, launch: Launch) -> None:
        self.secrets.add(launch.token)
        self._lanes[launch] = {}
        self._launch_times[launch] = self._clock.now()

    def stop_clock(self, launch: Launch) -> None:
        """Note that a launch's command has ended, so that the time until it is dismissed isn't counted."""
        self._end_times[launch] = self._clock.now()

    async def end_launch(self, launch: Launch) -> None:
        """Close a launch's runs.

        A problem leaves all of them incomplete. A failing exit status does so only to its own run, or to its only one.
        How many runs unlabelled traffic holds is decided when it is read.
        """
        ending = launch.ending
        command_is_a_run = launch.scenario is not None and ending.status is not None
        if launch.scenario and command_is_a_run and not self._lanes[launch]:
            # A command that sent nothing is still a run of its scenario.
            self._lane_for(launch, launch.label)
        lanes = self._lanes.pop(launch)
        ended_at = self._end_times.pop(launch, None) or self._clock.now()
        for label, open_lane in lanes.items():
            if open_lane.is_closed:
                continue
            is_whole_launch = command_is_a_run and label == launch.label
            is_only_run = len(lanes) == 1 and label.scenario is not None
            if launch.diff is not None:
                add_changes = partial(self.writer.add_changes, open_lane.lane, launch.diff, launch.verification)
                self._write(add_changes, is_slow=True)
            close_lane = partial(
                self.writer.close_lane,
                open_lane.lane,
                ended_at=ended_at if is_whole_launch else None,
                exit_status=ending.status,
                problem=ending.failure if is_whole_launch or is_only_run else ending.problem,
            )
            self._write(close_lane)
        del self._launch_times[launch]
        writing = self._writes.unfinished()
        if writing:
            await wait_despite_cancellation(writing)

    # Exchanges and facts

    def begin_exchange(self, target: Target, capture: Capture) -> OpenLane:
        # Its key is learned now and not when it is stored, since another exchange that quotes the key may end first.
        self.secrets.learn(capture.exchange.request_headers, capture.exchange.path)
        open_lane = self._lane_for(target.launch, target.label)
        open_lane.in_flight += 1
        if open_lane.is_stored:
            self.exchanges += 1
        capture.exchange.started_at = self._clock.now()

        # It is numbered in its turn, so that a closing or a fact that is still waiting doesn't count it.
        def number_exchange() -> None:
            capture.exchange.number = open_lane.lane.next_number()

        self._write(number_exchange)
        return open_lane

    def end_exchange(self, open_lane: OpenLane, capture: Capture) -> "asyncio.Future[None] | None":
        """Store an exchange at once, or in a thread, whose future is then returned.

        A thread is used if the exchange would hold up other streams, or would have to wait for one that does.
        """
        capture.stop()
        open_lane.in_flight -= 1
        open_lane.last_active = time.monotonic()
        if capture.is_heavy:
            self._write(lambda: self._save(open_lane, self._finish(capture)), is_slow=True)
        else:
            # It is finished at once, so that a spending cap has counted it before the next request.
            with self.reporting_faults():
                exchange = self._finish(capture)
                self._write(partial(self._save, open_lane, exchange), is_slow=self._is_redaction_slow)
        return self._writes.unfinished()

    def _finish(self, capture: Capture) -> Exchange:
        try:
            return capture.finish()
        finally:
            if self.on_exchange:
                with self.reporting_faults():
                    self.on_exchange(capture.exchange)

    def _save(self, open_lane: OpenLane, exchange: Exchange) -> None:
        if not open_lane.is_stored:
            return
        self.writer.add_exchange(open_lane.lane, exchange)
        if exchange.too_large:
            self.warn(f"{exchange.method} {self.secrets.url(exchange.path)} was relayed, but {exchange.error}")

    def add_facts(self, launch: Launch, facts: Json, label: RunLabel | None = None) -> None:
        """Add facts to the run with a label, or else to the launch's own."""
        with self.reporting_faults():
            open_lane = self._lane_for(launch, label or RunLabel())
            if open_lane.is_stored:
                self._write(partial(self.writer.add_facts, open_lane.lane, facts), is_slow=self._is_redaction_slow)

    def add_inheritance(self, launch: Launch, record: bytes) -> None:
        """Store the rounds that a fork keeps of its parent, as a line of the chat format."""
        lane = self._lane_for(launch, launch.label).lane
        self._write(partial(self.writer.add_source, lane, "chat", record), is_slow=self._is_redaction_slow)

    # Lanes

    def close_idle(self, seconds: float) -> None:
        """Close the runs that have been quiet. A later request under the same label opens its run again."""
        for lanes in self._lanes.values():
            for label, open_lane in list(lanes.items()):
                if open_lane.is_closed or open_lane.in_flight or time.monotonic() - open_lane.last_active < seconds:
                    continue
                open_lane.is_closed = True
                self._write(partial(self.writer.close_lane, open_lane.lane))
                # A lane is read as a whole, so the unlabelled one must not go on for ever.
                if label.scenario is None and not self.writer.began_in_current_segment(open_lane.lane):
                    del lanes[label]

    def _lane_for(self, launch: Launch, label: RunLabel) -> OpenLane:
        """Find or open the lane of a label, whose blanks are filled in from the launch."""
        if not launch.is_stored:
            self.warn("what a function's code sends while it is imported is relayed, but is in no run")
            return OpenLane(Lane(Opening(id="")), is_stored=False)
        scenario = label.scenario or launch.scenario
        label = RunLabel(scenario, label.trial or launch.trial) if scenario else RunLabel()
        if launch.fork and scenario == launch.scenario:
            label = launch.label  # its command is told the parent's trial
        lanes = self._lanes[launch]
        open_lane = lanes.get(label)
        if open_lane is None:
            open_lane = OpenLane(self._new_lane(launch, label))
            lanes[label] = open_lane
            # It goes to disk at once, so that a kill during the first call leaves an incomplete run rather than none.
            self._write(partial(self.writer.begin, open_lane.lane))
        open_lane.is_closed = False
        open_lane.last_active = time.monotonic()
        return open_lane

    def _new_lane(self, launch: Launch, label: RunLabel) -> Lane:
        scenario = label.scenario
        trial = label.trial or launch.trial
        is_own_run = scenario is not None and label == launch.label
        if scenario and not is_own_run:
            trial = self._claim_trial(scenario, trial)
        self._lanes_opened += 1
        opening = Opening(
            # The writer's id keeps two machines that record under one name from making the same run id.
            id=digest(self.writer.id, self.name, scenario or self._lanes_opened, trial),
            scenario=self.secrets.text(scenario) if scenario else None,
            trial=trial,
            started_at=self._launch_times[launch] if is_own_run and launch.command else self._clock.now(),
            stimulus=launch.stimulus if scenario == launch.scenario else None,
            command=launch.command,
            launch_trial=launch.trial,
            replays=launch.replayed_run(label) if launch.replayed_run and scenario else None,
            idle_seconds=None if scenario else launch.idle_seconds,
            workspace=launch.workspace.workspace if launch.workspace else None,
            fork=launch.fork,
        )
        return self.writer.open_lane(opening)


@asynccontextmanager
async def capturing(recorder: Recorder, target: Target, method: str, headers: Headers) -> AsyncIterator[Capture]:
    """Capture an exchange, and store it however the block ends.

    Unless the block sets the exchange's `transfer`, it is stored as one that the client left.
    """
    capture = Capture(target, method, headers, recorder.body_limit)
    open_lane = recorder.begin_exchange(target, capture)
    try:
        yield capture
    finally:
        saving = recorder.end_exchange(open_lane, capture)
        # The client's next request waits for this, so only a large exchange does, which would otherwise pile up.
        if saving and capture.is_heavy:
            await wait_despite_cancellation(saving)


async def wait_despite_cancellation(saving: "asyncio.Future[Any]") -> None:
    """Wait even if the client hangs up meanwhile, so that its run isn't closed before its exchange is stored."""
    try:
        await asyncio.shield(saving)
    except asyncio.CancelledError:
        await wait_despite_cancellation(saving)
        raise
