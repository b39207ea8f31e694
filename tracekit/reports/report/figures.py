"""The figures of a report, which every format draws from."""

from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from tracekit.checks.kind import MODES
from tracekit.core import jsonish
from tracekit.core.errors import TracekitError
from tracekit.core.grouping import grouped
from tracekit.core.keys import digest
from tracekit.core.spending import Spending
from tracekit.core.text import did_you_mean
from tracekit.grading.causes import Cause, find_causes, varied_examples
from tracekit.grading.gap_summary import GapSummary
from tracekit.grading.grading import Grading
from tracekit.grading.results import RunResult, scenario_of
from tracekit.grading.scores import uses_scores
from tracekit.index.catalog import Catalog
from tracekit.project.project import Project
from tracekit.project.selection import EVERYTHING, Selection
from tracekit.reports.clock import summed_seconds, wall_seconds
from tracekit.reports.report.checks import CheckTally, tally_checks
from tracekit.reports.results import by_model, grade_or_warn
from tracekit.reports.statistics import Count, pass_at, pass_hat

ONLY_GROUP = "all"  # the name of the one group that there is without --by
NO_GROUP = "(none)"  # the name of the group of the runs that lack the category, model or fact
_BY_FACT = "fact:"
_MAX_K = 50
_SCENARIO_SET_DIGITS = 12


class Header(NamedTuple):
    """What was run, and what it used. Tokens and cost are None unless every run that called a model has the figure.

    The fields are the keys of `header` in the JSON report.
    """

    models: list[str]
    clients: list[str]
    commits: list[str]
    scenario_set: str  # a digest of the scenarios' names
    repeats: tuple[int, int]  # the fewest and the most trials of a scenario with one model
    date: float | None
    wall_s: float | None
    summed_s: float | None
    input_tokens: float | None
    output_tokens: float | None
    cost: float | None
    retries: int
    judge: bool
    judged_by: str | None


class Scenario(NamedTuple):
    """One scenario's results, with what its graders say about it."""

    name: str
    grading: Grading
    category: str | None
    why: str | None
    known_gap: str | None
    flaky: bool  # it both passed and failed, with one model in one recording

    @property
    def trials(self) -> list[RunResult]:
        """The results, by recording and then by trial."""
        return self.grading.covered


class Reliability(NamedTuple):
    """The chances that k trials of a scenario all pass (pass^k), and that at least one does (pass@k)."""

    k: int
    all_pass: float
    any_passes: float
    scenarios: int  # how many have at least k trials


class ModeCount(NamedTuple):
    """The number of runs in one group that have one failure mode, with a few of them."""

    runs: int
    examples: list[RunResult]


class TrendPoint(NamedTuple):
    """One recording's results, as a point on the trend."""

    recording: str
    date: float
    grading: Grading
    scenarios: int


@dataclass(frozen=True, kw_only=True)
class Report:
    """Everything that `report` says. Ungraded runs are counted in `grading`, and are left out of the rest."""

    grading: Grading
    by: str | None  # model, recording, category or fact:PATH
    uses_scores: bool  # whether the text and the page show scores
    in_detail: bool  # whether the text shows each trial, as it does with --scenario
    header: Header
    spending: Spending
    scenarios: list[Scenario]
    reliability: list[Reliability]
    categories: dict[str, Grading]
    groups: dict[str, Grading]
    modes: dict[str, dict[str, ModeCount]]  # by failure mode, in order of precedence, and then by group
    causes: list[Cause]
    checks: list[CheckTally]
    grid: dict[str, dict[str, Grading]]  # by scenario, and then by model; empty without --by model
    trend: list[TrendPoint]
    gaps: GapSummary  # of the runs that the totals cover, graded or not

    def examples(self, mode: str) -> list[tuple[str, RunResult]]:
        """Return a few runs with a failure mode, each with its group, from as many different groups as have it."""
        by_group = [[(group, result) for result in count.examples] for group, count in self.modes[mode].items()]
        return varied_examples(by_group)


def make_report(
    project: Project, selection: Selection = EVERYTHING, *, by: str | None = None, every_run: bool = False
) -> Report:
    """Grade a selection and compute its report. `by` is model, recording, category or fact:PATH."""
    validate_by(by, ("model", "recording", "category"))
    grading = grade_or_warn(project, replace(selection, every_run=every_run, per_model=by == "model"))

    by_scenario = grouped(grading.graded, scenario_of)
    scenarios = [_scenario(name, trials, grading) for name, trials in by_scenario.items()]
    repeats = _repeats(scenarios)
    spending = Spending.of(result.run for result in grading.graded)
    recordings = _recordings(grading)
    groups = recordings if by == "recording" else group_runs(grading, by)
    return Report(
        grading=grading,
        by=by,
        uses_scores=uses_scores(grading),
        in_detail=bool(selection.scenario),
        header=_header(grading, repeats, spending),
        spending=spending,
        scenarios=scenarios,
        reliability=_reliability(repeats),
        categories=_categories(grading),
        groups=groups,
        modes=_failure_modes(groups, grading.evaluator.mode_order),
        causes=find_causes(grading),
        checks=tally_checks(grading),
        grid={scenario.name: group_runs(scenario.grading, by) for scenario in scenarios} if by == "model" else {},
        trend=[_trend_point(name, recording) for name, recording in recordings.items()],
        gaps=GapSummary.of_runs((result.run for result in grading.covered), grading.catalog),
    )


# Scenarios


def _scenario(name: str, trials: list[RunResult], grading: Grading) -> Scenario:
    categories = [trial.category for trial in trials if trial.category]
    why = "\n".join(why.strip() for why in grading.graders.whys(name))
    # Listing every trial's checks is slow, and few graders have a known gap.
    may_have_known_gaps = any(grader.known_gap for grader in grading.graders.matching(name))
    in_order = sorted(trials, key=lambda trial: (trial.run.recording, trial.run.trial))
    return Scenario(
        name=name,
        grading=grading.subset(in_order),
        category=categories[0] if categories else None,
        why=why or None,
        known_gap=_known_gaps(trials) if may_have_known_gaps else None,
        flaky=_is_flaky(trials),
    )


def _known_gaps(trials: list[RunResult]) -> str | None:
    """Join the distinct `known_gap` notes of the graders that applied. Returns None if there are none."""
    gaps = [check.known_gap.strip() for trial in trials for check in trial.checks if check.known_gap]
    return "\n".join(dict.fromkeys(gaps)) or None


def _is_flaky(trials: list[RunResult]) -> bool:
    passed_in = {(trial.run.recording, trial.run.model) for trial in trials if trial.verdict == "pass"}
    failed_in = {(trial.run.recording, trial.run.model) for trial in trials if trial.verdict == "fail"}
    return not passed_in.isdisjoint(failed_in)


def _repeats(scenarios: list[Scenario]) -> list[Count]:
    """Count the passes and runs of each scenario with each model. Two models' trials are not repeats of each other."""
    return [
        (sum(trial.verdict == "pass" for trial in trials), len(trials))
        for scenario in scenarios
        for trials in by_model(scenario.trials).values()
    ]


def _reliability(repeats: list[Count]) -> list[Reliability]:
    most_trials = max((runs for _, runs in repeats), default=0)
    return [
        Reliability(
            k=k,
            all_pass=pass_hat(repeats, k),
            any_passes=pass_at(repeats, k),
            scenarios=sum(runs >= k for _, runs in repeats),
        )
        for k in range(1, min(_MAX_K, most_trials) + 1)
    ]


def _header(grading: Grading, repeats: list[Count], spending: Spending) -> Header:
    runs = [result.run for result in grading.graded]
    trial_counts = [trials for _, trials in repeats]
    return Header(
        models=sorted({run.model for run in runs if run.model}),
        clients=sorted({run.client for run in runs if run.client}),
        commits=sorted({run.git_commit for run in runs if run.git_commit}),
        scenario_set=digest(*sorted({run.scenario for run in runs}))[:_SCENARIO_SET_DIGITS],
        repeats=(min(trial_counts, default=0), max(trial_counts, default=0)),
        date=max((run.time for run in runs), default=None),
        wall_s=wall_seconds(runs),
        summed_s=summed_seconds(runs),
        input_tokens=spending.input_tokens.exact,
        output_tokens=spending.output_tokens.exact,
        cost=spending.cost.exact,
        retries=sum(run.retries for run in runs),
        judge=grading.judge is not None,
        judged_by=grading.judge,
    )


# Categories, recordings and the groups of --by


def _categories(grading: Grading) -> dict[str, Grading]:
    """Group the runs by category, in alphabetical order and then the rest. Returns {} if no run has a category."""
    by_category = grading.group_by(lambda result: result.category)
    categories = {name: by_category[name] for name in sorted(filter(None, by_category))}
    if categories and None in by_category:
        categories[NO_GROUP] = by_category[None]
    return categories


def _recordings(grading: Grading) -> dict[str, Grading]:
    """Group the selected runs by recording, oldest first. Older and stale runs are included, unlike forks."""
    results = [result for result in grading.selected if not (result.run.fork and grading.fork_count)]
    history = grading.subset(sorted(results, key=lambda result: result.run.time))
    return history.group_by(lambda result: result.run.recording)


def _trend_point(name: str, recording: Grading) -> TrendPoint:
    scenarios = {result.run.scenario for result in recording.covered}
    return TrendPoint(recording=name, date=recording.covered[0].run.time, grading=recording, scenarios=len(scenarios))


def validate_by(by: str | None, choices: tuple[str, ...]) -> None:
    """Raise TracekitError unless the value of --by is one of `choices`, or names a fact."""
    if by is None or by in choices:
        return
    if not by.startswith(_BY_FACT) or by == _BY_FACT:
        raise TracekitError(f"--by takes {', '.join(choices)} or fact:PATH, not {by!r}")


def group_runs(grading: Grading, by: str | None) -> dict[str, Grading]:
    """Group the covered runs by model, by category or by a fact. Without `by`, they form one group."""
    if by is None:
        return grading.group_by(lambda _: ONLY_GROUP)
    if by == "model":
        return grading.group_by(lambda result: result.run.model or NO_GROUP)

    if by == "category":
        return _categories(grading) or grading.group_by(lambda _: NO_GROUP)

    path = by.removeprefix(_BY_FACT)
    groups = grading.group_by(lambda result: _fact_as_text(grading.catalog, result, path) or NO_GROUP)
    if list(groups) == [NO_GROUP]:
        facts = grading.catalog.transcript(grading.graded[0].run).facts
        raise TracekitError(f"--by {by}: no run has that fact{did_you_mean(path, facts)}")
    return groups


def _fact_as_text(catalog: Catalog, result: RunResult, path: str) -> str:
    """Look up one of a run's facts. Returns "" if the run lacks it."""
    try:
        value = jsonish.lookup(catalog.transcript(result.run).facts, path)
    except LookupError:
        return ""
    return jsonish.as_text(value)


# Failure modes


def _failure_modes(groups: dict[str, Grading], mode_order: list[str]) -> dict[str, dict[str, ModeCount]]:
    modes: dict[str, dict[str, ModeCount]] = {mode: {} for mode in (*mode_order, *MODES)}
    for name, group in groups.items():
        for mode, failures in grouped(group.covered, lambda result: result.failure_mode).items():
            if not mode:
                continue
            # Three scenarios show more of a mode than three trials of one.
            by_scenario = grouped(failures, scenario_of)
            examples = varied_examples(list(by_scenario.values()))
            modes.setdefault(mode, {})[name] = ModeCount(len(failures), examples)
    return {mode: counts for mode, counts in modes.items() if counts}
