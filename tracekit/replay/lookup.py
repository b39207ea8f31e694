"""Finding the stored response to each request, and keeping count of what was replayed and what was missed."""

from collections import deque
from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

from tracekit.core.exchange import WEBSOCKET, Exchange, Headers
from tracekit.core.run import Run
from tracekit.core.text import plural
from tracekit.record.launch import Launch, RunLabel, Target
from tracekit.replay.matching import CanonicalRequest, Masks, explain_miss
from tracekit.replay.plan import PlannedLaunch, ReplayableRuns


class Miss(NamedTuple):
    """A request that no stored response answers."""

    title: str
    explanation: list[str]

    def __str__(self) -> str:
        indented = [f"  {line}" for line in self.explanation]
        return "\n".join([self.title, *indented])


class StoredResponses:
    """The responses of one run, by request. Each is given once, and identical requests get theirs in recorded order."""

    def __init__(self, name: str, unused: dict[CanonicalRequest, deque[Exchange]]) -> None:
        self.name = name
        self.went_live = False
        self._unused = unused
        self._with_redactions = [request for request in unused if request.has_redactions]

    @classmethod
    def index(cls, name: str, exchanges: Iterable[Exchange], masks: Masks) -> "StoredResponses":
        by_request: dict[CanonicalRequest, deque[Exchange]] = {}
        for exchange in exchanges:
            if not exchange.too_large:
                request = masks.canonical(
                    exchange.method, exchange.path, exchange.request_headers, exchange.request_body
                )
                by_request.setdefault(request, deque()).append(exchange)
        return cls(name, by_request)

    def take(self, request: CanonicalRequest) -> Exchange | None:
        """Use up the next exchange that answers a request, if there is one."""
        exchanges = self._unused.get(request)
        if exchanges:
            return exchanges.popleft()
        # A secret that was known when this was recorded may be another value now, or none that is known.
        for stored in self._with_redactions:
            if self._unused[stored] and stored.matches_despite_redactions(request):
                return self._unused[stored].popleft()
        return None

    def requests(self) -> list[CanonicalRequest]:
        """List the stored requests in recorded order, but with those that are used up last."""
        return sorted(self._unused, key=lambda request: not self._unused[request])

    def unused(self) -> list[Exchange]:
        exchanges = [exchange for queue in self._unused.values() for exchange in queue]
        return sorted(exchanges, key=lambda exchange: exchange.started_at)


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
        self._loaded_run_ids: set[str] = set()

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
        request = self._masks.canonical(method, target.path, headers, body)
        exchange = responses.take(request)
        if exchange:
            self.replayed_count += 1
            return exchange

        title = f"no stored response for {request.route} in {responses.name}"
        miss = Miss(title, explain_miss(request, responses.requests()))
        if self._on_miss:
            self._on_miss(miss)
        if self.goes_live and may_go_live:
            responses.went_live = True
            self.live_count += 1
            return None
        self.misses.append(miss)
        return miss

    def used_websocket(self, target: Target) -> bool:
        """Say whether the stored run has exchanges over a WebSocket."""
        return any(request.route.startswith(WEBSOCKET) for request in self._responses_for(target).requests())

    def skip(self, target: Target, method: str, headers: Headers) -> None:
        """Count a request with no body as asked for, if it was stored."""
        self._responses_for(target).take(self._masks.canonical(method, target.path, headers, b""))

    def unused_warnings(self) -> list[str]:
        """Describe what was stored for these launches and never asked for. Call this once, when they have ended."""
        all_responses = list(self._responses.values())
        for planned in self._plans.values():
            never_loaded = [run for run in planned.runs if run.id not in self._loaded_run_ids]
            if never_loaded:
                all_responses.append(self._load(never_loaded, _name_of(never_loaded)))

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
            self._responses[key] = self._load(runs, name)
        return self._responses[key]

    def _runs_under(self, label: RunLabel, planned: PlannedLaunch) -> list[Run]:
        if label.scenario is None:
            return planned.runs
        return [run for run in self._runs.trials(label.scenario) if run.trial == label.trial][:1]

    def _replayed_run(self, launch: Launch, label: RunLabel) -> str | None:
        planned = self._plans[launch]
        runs = self._runs_under(_other_run_label(launch, label, planned), planned)
        return runs[0].id if len(runs) == 1 else None

    def _load(self, runs: list[Run], name: str) -> StoredResponses:
        self._loaded_run_ids.update(run.id for run in runs)
        return StoredResponses.index(name, self._runs.exchanges(runs), self._masks)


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
