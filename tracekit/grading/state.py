"""A grading as plain data, so that one state of a project can be graded in a process of its own and compared."""

from collections.abc import Hashable, Iterable
from functools import cache

from msgspec import Struct

from tracekit.core.verdicts import Verdict
from tracekit.grading.evaluator import applicable
from tracekit.grading.flips import CheckOutline, Side, outline_checks
from tracekit.grading.graders import Grader
from tracekit.grading.grading import Grading
from tracekit.grading.rates import RateGate
from tracekit.grading.results import RunResult


class Verdicts(Struct, frozen=True, eq=False, array_like=True):
    """A run's verdicts. Runs that fared alike share one of these."""

    verdict: Verdict | None
    ci_verdict: Verdict | None
    checks: list[CheckOutline]
    check_verdicts: list[Verdict]
    own_scores: list[float | None]

    @property
    def side(self) -> Side:
        return Side(self.checks, self.check_verdicts, self.own_scores)

    @property
    def breaks_contract(self) -> bool:
        outcomes = zip(self.checks, self.check_verdicts, strict=True)
        return any(verdict == "fail" and check.contract and not check.known_gap for check, verdict in outcomes)


class CurrentRun(Struct, frozen=True, array_like=True, gc=False):
    """A run that the totals cover."""

    id: str
    scenario: str
    model: str | None
    counts: bool  # it fails, and nothing excuses that


class Rules(Struct):
    """What the graders ask of one entry of their `scenario` lists."""

    checks: list[CheckOutline] = []
    known_gaps: list[str] = []
    pass_if: list[str] = []


class State(Struct):
    """One state of a project, graded."""

    distinct: list[Verdicts]
    positions: dict[str, int]  # by run id, where its verdicts are in `distinct`
    current: list[CurrentRun]
    rules: dict[str, Rules]
    pins: dict[str, Verdict]
    rate_gate: RateGate | None
    problems: list[str]  # what kept it from being evaluated in full
    judge: str | None  # whose answers counted
    has_own_runs: bool = True  # False if it has no store, and was given today's
    unseen: set[str] = set()  # the ids of today's runs that it doesn't have
    # The latest runs of the models that a recording of another model has superseded.
    of_other_models: list[CurrentRun] = []

    def verdicts_of(self, run_id: str) -> Verdicts | None:
        position = self.positions.get(run_id)
        return None if position is None else self.distinct[position]

    def add(self, verdicts_by_run: dict[str, Verdicts]) -> None:
        """Take in the verdicts of more runs."""
        positions: dict[Verdicts, int] = {}
        for run_id, verdicts in verdicts_by_run.items():
            if verdicts not in positions:
                positions[verdicts] = len(self.distinct)
                self.distinct.append(verdicts)
            self.positions[run_id] = positions[verdicts]


def state_of(grading: Grading) -> State:
    state = State(
        distinct=[],
        positions={},
        current=current_runs(grading),
        rules=rules_of(grading.graders.all),
        pins={key: pin.verdict for key, pin in grading.pins.items()},
        rate_gate=grading.rate_gate,
        problems=_problems(grading),
        judge=grading.graders.judgements.judge,
    )
    state.add(verdicts_of(grading))
    return state


def current_runs(grading: Grading) -> list[CurrentRun]:
    counted = grading.counted_failures
    runs = [result.run for result in grading.graded]
    return [CurrentRun(run.id, run.scenario, run.model, counts=run.id in counted) for run in runs]


def verdicts_of(grading: Grading) -> dict[str, Verdicts]:
    """Return the verdicts of the selected runs, by run id."""
    matching = cache(grading.graders.matching)
    outlines = cache(outline_checks)
    has_cases = grading.graders.has_cases
    shared: dict[Hashable, Verdicts] = {}
    by_run = {}
    for result in grading.selected:
        graders = matching(result.run.scenario)
        checks = result.checks
        check_verdicts = [check.verdict for check in checks]
        own_scores = [check.own_score for check in checks]
        if len(check_verdicts) != len(outlines(graders)):  # a `when` has left some out
            graders = applicable(graders, grading.catalog.transcript(result.run), {})
        case = result.run.scenario if has_cases and any(grader.cases for grader in graders) else None
        key = (graders, case, result.verdict, result.ci_verdict, *check_verdicts, *own_scores)
        if key not in shared:
            shared[key] = Verdicts(
                result.verdict, result.ci_verdict, outlines(graders, case), check_verdicts, own_scores
            )
        by_run[result.run.id] = shared[key]
    return by_run


def rules_of(graders: Iterable[Grader]) -> dict[str, Rules]:
    by_name: dict[str, Rules] = {}
    for grader in graders:
        checks = outline_checks((grader,))
        for name in grader.scenario:
            rules = by_name.setdefault(name, Rules())
            rules.checks += checks
            if grader.known_gap:
                rules.known_gaps.append(grader.known_gap)
            if grader.pass_if:
                rules.pass_if.append(str(grader.pass_if))
    return by_name


def _problems(grading: Grading) -> list[str]:
    problems = [f"the store's file {fault.path} {fault.problem}" for fault in grading.catalog.faults if fault.is_damage]
    broken = [result for result in grading.covered if result.ci_verdict == "error"]
    if broken:
        problems.append(_first_error(broken[0]))
    return problems


def _first_error(result: RunResult) -> str:
    check = next(check for check in result.checks if check.verdict == "error")
    last_line = check.outcome.reason.strip().rpartition("\n")[2]
    return f"{check.name} ({check.place}) broke on {result.run.title}: {last_line}"
