"""How much of its time budget a scenario's slowest run used."""

from collections.abc import Iterator
from math import inf
from typing import Literal, NamedTuple

from tracekit.checks.compiler import TimeLimit
from tracekit.core.grouping import grouped
from tracekit.core.jsonish import Json
from tracekit.core.run import Run
from tracekit.core.transcript import Transcript
from tracekit.grading.evaluator import applicable
from tracekit.grading.graders import Grader, Graders
from tracekit.index.catalog import Catalog

# These two are shares of the budget.
WARN_FROM = 0.75
OVER_ABOVE = 0.85
ENOUGH_RUNS = 3  # with fewer measured runs, a scenario is never `over`

Status = Literal["ok", "warn", "over"]


class BudgetUse(NamedTuple):
    """The time that a run took, or one turn or round of it, with the budget for that time."""

    run: Run
    seconds: float | None
    budget: float | None
    scope: str = ""  # such as "turn 2", or "" for the whole run
    known_gap: bool = False

    @property
    def share(self) -> float | None:
        """The share of the budget that was used, or None if either figure is unknown."""
        if self.seconds is None or self.budget is None:
            return None
        return round(self.seconds / self.budget, 9) if self.budget else inf


class Headroom(NamedTuple):
    """How near a scenario's runs came to their time budgets."""

    tightest: BudgetUse  # with no budget, simply the slowest run
    status: Status | None  # None if there is a budget, but no run can be measured against it
    fails: bool  # it is over a budget that is not a known gap
    unmeasured: int  # the number of runs that have a budget, but can't be measured against it


def measure_headrooms(runs: list[Run], graders: Graders, catalog: Catalog) -> dict[str, Headroom]:
    """Measure each scenario's runs against the time limits of its graders."""
    by_scenario = grouped(runs, lambda run: run.scenario)
    with_limits = {name: tuple(filter(_time_limits, graders.matching(name))) for name in by_scenario}
    uses: dict[str, list[BudgetUse]] = {}  # by run
    # A scenario's trials may each lie in another shard, so the runs are read in the store's order.
    for transcript in catalog.transcripts(catalog.in_order(run for run in runs if with_limits[run.scenario])):
        uses[transcript.run.id] = list(_uses_of_run(transcript, with_limits[transcript.run.scenario]))
    return {
        name: _headroom(trials, [use for run in trials for use in uses.get(run.id, [])])
        for name, trials in by_scenario.items()
    }


def _headroom(runs: list[Run], uses: list[BudgetUse]) -> Headroom:
    if not uses:
        slowest = max(runs, key=lambda run: -1 if run.seconds is None else run.seconds)
        return Headroom(BudgetUse(slowest, slowest.seconds, budget=None), status="ok", fails=False, unmeasured=0)

    unmeasured = len({use.run.id for use in uses if use.share is None})
    measured = [use for use in uses if use.share is not None]
    if not measured:
        return Headroom(uses[0], status=None, fails=False, unmeasured=unmeasured)

    tightest = max(measured, key=_share)
    has_enough_runs = len({use.run.id for use in measured}) >= ENOUGH_RUNS
    status: Status = "ok"
    if has_enough_runs and _share(tightest) > OVER_ABOVE:
        status = "over"
    elif _share(tightest) >= WARN_FROM:
        status = "warn"
    fails = status == "over" and any(_share(use) > OVER_ABOVE and not use.known_gap for use in measured)
    return Headroom(tightest, status=status, fails=fails, unmeasured=unmeasured)


def _share(use: BudgetUse) -> float:
    return use.share or 0.0


def _time_limits(grader: Grader) -> list[TimeLimit]:
    return [limit for check in grader.checks for limit in check.time_limits]


def _uses_of_run(transcript: Transcript, graders: tuple[Grader, ...]) -> Iterator[BudgetUse]:
    for grader in applicable(graders, transcript, {}):
        for limit in _time_limits(grader):
            budget = limit.seconds(transcript)
            for name, scoped in _scopes(transcript, limit.scope).items():
                yield BudgetUse(transcript.run, scoped.seconds, budget, scope=name, known_gap=bool(grader.known_gap))


def _scopes(transcript: Transcript, scope: Json) -> dict[str, Transcript]:
    """Return, by name, each stretch of a run that a limit's `turn` and `each` make it apply to."""
    name = ""
    within = transcript
    if "turn" in scope:
        name = f"turn {scope['turn']}"
        within = transcript.turn(scope["turn"])

    scopes = {}
    if scope.get("each") == "turn":
        for round_ in within.rounds:
            scopes[f"turn {round_.turn}"] = transcript.turn(round_.turn)
    elif scope.get("each") == "round":
        numbers = {round_.message: number for number, round_ in enumerate(transcript.rounds, 1)}
        for round_ in within.rounds:
            scopes[f"round {numbers[round_.message]}"] = transcript.narrowed([round_])
    return scopes or {name: within}
