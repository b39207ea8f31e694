"""Filing exchanges and facts under their runs. A fault here is reported, and never reaches the client."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from typing import Any

from tracekit.core import git
from tracekit.core.exchange import Exchange, Headers
from tracekit.core.jsonish import Json
from tracekit.core.keys import digest
from tracekit.core.settings import Settings
from tracekit.core.version import __version__
from tracekit.record.capture import Capture
from tracekit.record.launch import RunLabel, Start, Target
from tracekit.store.layout import Store, folder_of
from tracekit.store.records import Header, Opening
from tracekit.store.redaction.secrets import Secrets
from tracekit.store.trials import TrialNumbers, highest_trials
from tracekit.store.writer import Lane, Writer


@dataclass
class OpenLane:
    lane: Lane
    in_flight: int = 0
    last_active: float = 0
    is_closed: bool = False


class Recorder:
    def __init__(
        self,
        store: Store,
        name: str,
        settings: Settings,
        warn: Callable[[str], None],
        command: list[str] | None = None,
        planned: Mapping[str, int] | None = None,
    ) -> None:
        """`planned` is how many trials of each scenario to set aside."""
        self.name = name
        self.secrets = Secrets(settings.secrets)
        self.body_limit = int(settings.max_body_mb * 2**20)
        self.exchanges = self.faults = 0
        self.meter: Callable[[Exchange], None] | None = None  # is shown each exchange once it is over
        self._warn = warn
        self._warned: set[str] = set()
        self._lanes: dict[Start, dict[RunLabel, OpenLane]] = {}
        self._began: dict[Start, float] = {}
        self._taken: set[tuple[str, int]] = set()
        self._opened = self._saving_aside = 0
        header = Header(name, time.time(), __version__, "live", command, *git.working_state())
        self.writer = Writer(store, header, self.secrets)
        self._planned: dict[str, list[int]] = {}
        with store.lock(folder_of(name)):
            self._trials = TrialNumbers(highest_trials(store, name))
            for scenario, count in (planned or {}).items():
                self._planned[scenario] = [self._trials.next(scenario) for _ in range(count)]
                self._taken |= {(scenario, trial) for trial in self._planned[scenario]}
                with self.reporting():
                    self.writer.reserve(scenario, self._planned[scenario][-1])

    def warn(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            self._warn(self.secrets.text(message))

    @property
    def has_warned(self) -> bool:
        return bool(self._warned)

    def next_trial(self, scenario: str) -> int:
        planned = self._planned.get(scenario)
        trial = planned.pop(0) if planned else self._trials.next(scenario)
        self._taken.add((scenario, trial))
        return trial

    def begin(self, start: Start) -> None:
        self.secrets.add(start.token)
        self._lanes[start], self._began[start] = {}, time.time()

    def begin_exchange(self, start: Start, label: RunLabel, capture: Capture) -> OpenLane:
        # Now, and not when it is stored: another exchange that quotes its key may end first.
        self.secrets.learn(capture.exchange.request_headers, capture.exchange.path)
        active = self._active(start, label)
        active.in_flight += 1
        self.exchanges += 1
        capture.exchange.number = active.lane.next_number()
        return active

    def end_exchange(self, active: OpenLane, capture: Capture) -> "asyncio.Future[None] | None":
        """Store it at once, or in a thread if it would hold up other streams, or wait for one that does."""
        capture.stop()
        if not (capture.is_heavy or self._saving_aside):
            self.save(active, capture)
            active.in_flight -= 1
            return None

        def done(_: object) -> None:
            active.in_flight -= 1
            self._saving_aside -= 1

        self._saving_aside += 1
        saving = asyncio.get_running_loop().run_in_executor(None, self.save, active, capture)
        saving.add_done_callback(done)
        return saving

    def save(self, active: OpenLane, capture: Capture) -> None:
        """Safe to call from another thread."""
        with self.reporting():
            exchange = capture.finish()
            self.writer.add_exchange(active.lane, exchange)
            if exchange.too_large:
                self.warn(f"{exchange.method} {self.secrets.url(exchange.path)} was relayed, but {exchange.error}")
        active.last_active = time.monotonic()
        if self.meter:
            self.meter(capture.exchange)

    def add_facts(self, start: Start, label: RunLabel, facts: Json) -> None:
        with self.reporting():
            self.writer.add_facts(self._active(start, label).lane, facts)

    def end(self, start: Start, exit_status: int | None = None, problem: str | None = None) -> None:
        """Close a start's runs. `problem` says why it was stopped, which leaves all of them incomplete."""
        own = RunLabel(start.scenario, start.trial)
        if start.scenario and exit_status is not None and not self._lanes[start]:
            self._active(start, own)
        for label, active in self._lanes.pop(start).items():
            is_whole_start = start.scenario is not None and label == own and exit_status is not None
            failure = f"its command exited with {exit_status}" if is_whole_start and exit_status else None
            if not active.is_closed:
                with self.reporting():
                    ended_at = time.time() if is_whole_start else None
                    self.writer.close_lane(active.lane, ended_at, exit_status, problem or failure)
        del self._began[start]

    def close_idle(self, seconds: float) -> None:
        """Close the runs that have been quiet. A later request under the same label opens its run again."""
        for lanes in self._lanes.values():
            for label, active in list(lanes.items()):
                if not (active.is_closed or active.in_flight) and time.monotonic() - active.last_active >= seconds:
                    active.is_closed = True
                    with self.reporting():
                        self.writer.close_lane(active.lane)
                    # A lane is read as a whole, so the unlabelled one must not go on for ever.
                    if label.scenario is None and not self.writer.in_current_file(active.lane):
                        del lanes[label]

    def close(self) -> None:
        with self.reporting():
            self.writer.close()

    def _active(self, start: Start, label: RunLabel) -> OpenLane:
        scenario = label.scenario or start.scenario
        label = RunLabel(scenario, label.trial or start.trial) if scenario else RunLabel()
        if (active := self._lanes[start].get(label)) is None:
            active = self._lanes[start][label] = OpenLane(self._open(start, label))
            # On disk at once, so that a kill during the first call leaves an incomplete run, not none.
            with self.reporting():
                self.writer.begin(active.lane)
        active.is_closed, active.last_active = False, time.monotonic()
        return active

    def _open(self, start: Start, label: RunLabel) -> Lane:
        scenario, trial = label.scenario, label.trial or start.trial
        is_own = scenario is not None and label == RunLabel(start.scenario, start.trial)
        if scenario and not is_own:
            trial = self._trials.given(scenario, trial)
            if (scenario, trial) in self._taken:
                trial = self._trials.next(scenario)
            self._taken.add((scenario, trial))
        self._opened += 1
        # The writer's id keeps two machines that record under one name from making the same run id.
        lane_id = digest(self.writer.id, self.name, scenario or self._opened, trial)
        began = self._began[start] if is_own and start.command else time.time()
        stimulus = start.stimulus if scenario == start.scenario else None
        name = scenario and self.secrets.text(scenario)
        return self.writer.open_lane(
            Opening(lane_id, name, trial, began, stimulus=stimulus, command=start.command, start=start.trial)
        )

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """A fault in the block is counted and told of, and goes no further."""
        try:
            yield
        except Exception as error:
            self.faults += 1
            cause = getattr(error, "strerror", None) or f"{type(error).__name__}: {error}"
            self.warn(f"could not store part of the recording ({cause}); requests are still relayed")


@asynccontextmanager
async def capturing(recorder: Recorder, target: Target, method: str, headers: Headers) -> AsyncIterator[Capture]:
    """A capture that is stored however the block ends, and counts as left by the client unless it says more."""
    capture = Capture(target, method, headers, recorder.body_limit)
    active = recorder.begin_exchange(target.start, target.label, capture)
    try:
        yield capture
    finally:
        if saving := recorder.end_exchange(active, capture):
            await to_the_end(saving)


async def to_the_end(work: "asyncio.Future[Any]") -> None:
    """Wait even if the client hangs up meanwhile, so that its run isn't closed before this is stored."""
    try:
        await asyncio.shield(work)
    except asyncio.CancelledError:
        await to_the_end(work)
        raise
