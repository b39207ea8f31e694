"""Finding the stored response to each request, and keeping count of what was replayed and what was missed."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from tracekit.core.exchange import Exchange, Headers
from tracekit.core.patterns import PatternTimeout
from tracekit.core.run import Run
from tracekit.core.text import plural
from tracekit.record.launch import Launch, RunLabel, Target
from tracekit.replay.differences import NOT_COMPARABLE, NOT_STORED
from tracekit.replay.local_names import LocalNames
from tracekit.replay.masks import Masks
from tracekit.replay.plan import PlannedLaunch, ReplayableRuns
from tracekit.replay.stored import StoredResponses


class Miss(NamedTuple):
    """A request that no stored response answers."""

    title: str
    explanation: list[str]  # empty for a retry, and after the first few misses of a run

    def __str__(self) -> str:
        indented = [f"  {line}" for line in self.explanation]
        return "\n".join([self.title, *indented])


class ResponseLookup:
    """Finds each request's run by its launch and label, and its response in that run.

    With `goes_live`, a run's first miss, and every request after it, is for the upstream to answer.
    """

    def __init__(
        self, runs: ReplayableRuns, masks: Masks, *, goes_live: bool, on_miss: Callable[[Miss], None] | None
    ) -> None:
        self.goes_live = goes_live
        self.replayed_count = 0
        self.live_count = 0
        self.misses: list[Miss] = []  # only those that didn't go live
        self._runs = runs
        self._masks = masks
        self._on_miss = on_miss
        self._plans: dict[Launch, PlannedLaunch] = {}
        self._responses: dict[tuple[Launch, RunLabel], StoredResponses] = {}
        self._exchanges: dict[str, list[Exchange]] = {}  # by run id
        self._loaded_run_ids: set[str] = set()
        self._timeout: PatternTimeout | None = None

    def exchanges(self, runs: list[Run]) -> list[Exchange]:
        """Return the exchanges of some runs, in the order in which they were made. A run is read only once."""
        self._exchanges |= self._runs.exchanges([run for run in runs if run.id not in self._exchanges])
        exchanges = [exchange for run in runs for exchange in self._exchanges[run.id]]
        if len(runs) > 1:
            exchanges.sort(key=lambda exchange: (exchange.started_at, exchange.number))
        return exchanges

    def add_launch(self, launch: Launch, planned: PlannedLaunch) -> None:
        self._masks.secrets.add(launch.token)
        self._plans[launch] = planned
        launch.replayed_run = partial(self._replayed_run, launch)

    def take(
        self, target: Target, method: str, headers: Headers, body: bytes, *, may_go_live: bool = True
    ) -> Exchange | Miss | None:
        """Return the stored exchange that answers a request, or the miss, or None if it is to go upstream."""
        responses = self._responses_for(target)
        if responses.went_live and may_go_live:
            self.live_count += 1
            return None

        # The credentials in the headers are what has to be redacted in the body.
        self._masks.secrets.learn(headers)
        match = self._match(responses, method, target.path, headers, body)
        if isinstance(match, Exchange):
            self.replayed_count += 1
            return match

        responses.order.give_up()
        if self._on_miss:
            self._on_miss(match)
        # After a timeout it isn't known whether the request differs, and going live costs money.
        if self.goes_live and may_go_live and not self._timeout:
            responses.went_live = True
            self.live_count += 1
            return None
        self.misses.append(match)
        return match

    def _match(
        self, responses: StoredResponses, method: str, path: str, headers: Headers, body: bytes
    ) -> Exchange | Miss:
        # A pattern that has timed out once isn't tried again, since every later request repeats that text.
        if not self._timeout:
            try:
                request = responses.canonical(method, path, headers, body)
                exchange = responses.take(request) or responses.repeat_answer(method, path, headers)
                if exchange:
                    return exchange
                title = f"{NOT_STORED} {request.route} in {responses.name}"
                return Miss(title, responses.explain_miss(request))
            except PatternTimeout as timeout:
                self._timeout = timeout
        return Miss(f"{NOT_COMPARABLE} those of {responses.name}", [str(self._timeout)])

    async def wait_for_turn(self, target: Target, exchange: Exchange) -> None:
        """Wait until an exchange that `take` gave is due."""
        await self._responses_for(target).order.wait_for_turn(exchange)

    def used_websocket(self, target: Target) -> bool:
        """Say whether the stored run has exchanges over a WebSocket."""
        return self._responses_for(target).used_websocket

    def skip(self, target: Target, method: str, headers: Headers) -> None:
        """Count a request with no body as asked for, if it was stored."""
        responses = self._responses_for(target)
        with suppress(PatternTimeout):  # the next request reports it
            responses.take(responses.canonical(method, target.path, headers, b""))

    def unused_warnings(self) -> list[str]:
        """Describe what was stored for these launches and never asked for. Call this once, when they have ended."""
        all_responses = list(self._responses.values())
        for launch, planned in self._plans.items():
            never_loaded = [run for run in planned.runs if run.id not in self._loaded_run_ids]
            if never_loaded:
                all_responses.append(self._load(never_loaded, _name_of(never_loaded), launch))

        warnings = []
        for responses in all_responses:
            unused = responses.unused()
            if unused and not responses.went_live:
                count = plural(len(unused), "exchange")
                first = unused[0]
                warnings.append(f"{responses.name} has {count} never asked for, from {first.method} {first.path}")
        return warnings

    def _responses_for(self, target: Target) -> StoredResponses:
        planned = self._plans[target.launch]
        label = _other_run_label(target.launch, target.label, planned)
        key = (target.launch, label)
        if key not in self._responses:
            runs = self._runs_under(label, planned)
            if runs:
                name = _name_of(runs)
            else:
                name = f"{label.scenario or planned.scenario} #{label.trial or planned.trial}, which was never recorded"
            self._responses[key] = self._load(runs, name, target.launch)
        return self._responses[key]

    def _runs_under(self, label: RunLabel, planned: PlannedLaunch) -> list[Run]:
        if label.scenario is None:
            return planned.runs
        run = self._runs.trial(label.scenario, label.trial)
        return [run] if run else []

    def _replayed_run(self, launch: Launch, label: RunLabel) -> str | None:
        planned = self._plans[launch]
        runs = self._runs_under(_other_run_label(launch, label, planned), planned)
        return runs[0].id if len(runs) == 1 else None

    def _load(self, runs: list[Run], name: str, launch: Launch) -> StoredResponses:
        self._loaded_run_ids.update(run.id for run in runs)
        local_names = LocalNames()
        if launch.workspace:
            local_names.add_workspaces(self._runs.workspaces(runs), str(launch.workspace.folder))
        return StoredResponses(name, self.exchanges(runs), self._masks, local_names)


def _other_run_label(launch: Launch, label: RunLabel, planned: PlannedLaunch) -> RunLabel:
    """Return the label of the run that a request names, or an empty one if it is for its launch's own runs."""
    scenario = label.scenario or launch.scenario
    trial = label.trial or planned.trial
    if not scenario or (scenario == planned.scenario and trial == planned.trial):
        return RunLabel()
    return RunLabel(scenario, trial)


def _name_of(runs: list[Run]) -> str:
    """Name one run by its trial, and several by their recording."""
    first = runs[0]
    return f"{first.scenario} #{first.trial}" if len(runs) == 1 else first.recording
