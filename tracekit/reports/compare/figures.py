"""The figures of a comparison between a baseline, A, and a candidate, B."""

from collections import Counter
from dataclasses import dataclass
from math import ceil
from statistics import fmean
from typing import Literal, NamedTuple

from msgspec.structs import replace

from tracekit.core.errors import TracekitError
from tracekit.core.text import did_you_mean
from tracekit.core.verdicts import FAILED, FINE, INCONCLUSIVE
from tracekit.grading.grading import Grading
from tracekit.project.project import Project
from tracekit.project.selection import EVERYTHING, Selection, recording_named
from tracekit.reports.results import grade_or_warn, pass_count
from tracekit.reports.statistics import ALPHA, Count, fisher, holm, paired, pass_rate, trials_to_tell
from tracekit.store.layout import LATEST

Change = Literal["better", "worse", "none"]
# The fields of a run whose means are compared.
_PER_RUN_FIELDS = ("input_tokens", "output_tokens", "cost", "seconds")


class ScenarioChange(NamedTuple):
    """The test of whether one scenario's pass rate changed."""

    name: str
    a: Count
    b: Count
    p: float  # two-sided and uncorrected
    change: Change  # after Holm's correction
    too_few: bool  # no outcome of so few trials could be significant
    trials_needed: int | None  # on each side, for the difference that was seen to be significant if it held

    @property
    def difference(self) -> float:
        """B's pass rate less A's."""
        return pass_rate(self.b) - pass_rate(self.a)


class OverallChange(NamedTuple):
    """The test of whether the pass rate changed over all the scenarios. The fields are the keys of its JSON."""

    p: float
    change: Change
    difference: float | None = None  # B's pass rate less A's, as the mean over scenarios
    low: float | None = None  # the 95% interval of the difference
    high: float | None = None
    trials_needed: int | None = None


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """Everything that `compare` says. Every figure covers only the scenarios that both sides have.

    In each pair, A comes first.
    """

    name_a: str
    name_b: str
    a: Grading
    b: Grading
    only_in_a: list[str]  # the names of the scenarios that are left out
    only_in_b: list[str]
    by_scenario: dict[str, tuple[Grading, Grading]]
    scenarios: list[ScenarioChange]
    overall: OverallChange
    # Failures on known gaps are shown, but set no exit status.
    worse_only_on_known_gaps: bool
    modes: dict[str, tuple[int, int]]  # the number of runs with each failure mode, commonest first
    per_run: dict[str, tuple[float | None, float | None]]  # the mean of each of `_PER_RUN_FIELDS`

    @property
    def has_undecided_runs(self) -> bool:
        return any(side.unknown or side.errors for side in (self.a, self.b))

    @property
    def fewest_trials(self) -> int | None:
        """The trials on each side that it takes for a fall from always passing to never to be significant."""
        return trials_to_tell(1, 0, ALPHA / max(1, len(self.scenarios)))

    @property
    def exit_status(self) -> int:
        if _is_worse(self.scenarios) and not self.worse_only_on_known_gaps:
            return FAILED
        if not self.scenarios or self.has_undecided_runs:
            return INCONCLUSIVE
        return FINE


def make_comparison(project: Project, baseline: str, candidate: str, selection: Selection = EVERYTHING) -> Comparison:
    """Grade two sides with today's graders, and compare them. Each side names a recording, or else a model."""
    project.catalog.require_runs()
    grading = grade_or_warn(project, replace(selection, every_run=True))
    name_a, all_of_a = _find_side(baseline, project, grading)
    name_b, all_of_b = _find_side(candidate, project, grading)
    in_common = {result.run.id for result in all_of_a.selected} & {result.run.id for result in all_of_b.selected}
    if in_common:
        project.warn(
            f"{name_a} and {name_b} have {len(in_common):,} of their runs in common, which hides any difference"
        )

    scenarios_a = all_of_a.group_by(lambda result: result.run.scenario)
    scenarios_b = all_of_b.group_by(lambda result: result.run.scenario)
    by_scenario = {name: (scenarios_a[name], scenarios_b[name]) for name in scenarios_a if name in scenarios_b}
    a = grading.subset([result for name in by_scenario for result in scenarios_a[name].covered])
    b = grading.subset([result for name in by_scenario for result in scenarios_b[name].covered])
    counts = {name: (pass_count(in_a), pass_count(in_b)) for name, (in_a, in_b) in by_scenario.items()}
    scenarios = scenario_changes(counts)
    return Comparison(
        name_a=name_a,
        name_b=name_b,
        a=a,
        b=b,
        only_in_a=sorted(scenarios_a.keys() - scenarios_b.keys()),
        only_in_b=sorted(scenarios_b.keys() - scenarios_a.keys()),
        by_scenario=by_scenario,
        scenarios=scenarios,
        overall=overall_change(scenarios),
        worse_only_on_known_gaps=_is_worse(scenarios) and not _is_worse_without_known_gaps(by_scenario),
        modes=_failure_modes(a, b),
        per_run={field: _means_per_run(field, list(by_scenario.values())) for field in _PER_RUN_FIELDS},
    )


def _find_side(name: str, project: Project, grading: Grading) -> tuple[str, Grading]:
    """Return a side's name, with `latest` resolved, and its results among those of `grading`."""
    stored = project.catalog.runs
    recordings = {run.recording for run in stored}
    if name in recordings or (name == LATEST and stored):
        name = recording_named(name, project.catalog)
        runs = project.select(Selection(recording=name))
    else:
        # A model's name may be the start of another's, so only a glob takes in several.
        runs = project.select(Selection(model=name))
    if not runs:
        names = recordings | {run.model for run in stored if run.model}
        raise TracekitError(f"there is no recording or model {name!r}{did_you_mean(name, names)}")
    return name, grading.restricted_to({run.id for run in runs})


# Significance


def scenario_changes(counts: dict[str, tuple[Count, Count]]) -> list[ScenarioChange]:
    """Test each scenario, given its passes and runs in A and in B."""
    p_values = [fisher(a, b) for a, b in counts.values()]
    changes = []
    for (name, (a, b)), p, corrected_p in zip(counts.items(), p_values, holm(p_values), strict=True):
        change = _change(pass_rate(b) - pass_rate(a), corrected_p)
        too_few = False
        trials_needed = None
        if change == "none":
            level = ALPHA / len(counts)  # what Holm's correction asks of the smallest p
            too_few = _p_of_total_collapse(a, b) > level
            trials_needed = trials_to_tell(pass_rate(a), pass_rate(b), level)
        changes.append(ScenarioChange(name, a, b, p=p, change=change, too_few=too_few, trials_needed=trials_needed))
    return changes


def _p_of_total_collapse(a: Count, b: Count) -> float:
    """Return the p that these numbers of runs would give if all of A's passed and none of B's did."""
    _, runs_a = a
    _, runs_b = b
    return fisher((runs_a, runs_a), (0, runs_b))


def overall_change(scenarios: list[ScenarioChange]) -> OverallChange:
    """Test the mean change over all the scenarios."""
    if not scenarios:
        return OverallChange(p=1.0, change="none")
    pairs = [(scenario.a, scenario.b) for scenario in scenarios]
    mean, low, high, p = paired(pairs)
    change = _change(mean, p)
    trials_needed = None
    if len(scenarios) == 1:  # there is nothing to pair across, and the exact test is at hand
        p = scenarios[0].p
        change = scenarios[0].change
        trials_needed = scenarios[0].trials_needed
    elif change == "none" and mean:
        trials = fmean(2 / (1 / runs_a + 1 / runs_b) for (_, runs_a), (_, runs_b) in pairs)  # the sides' harmonic mean
        half_width = max(high - mean, mean - low)
        # An interval narrows with the square root of the trials.
        trials_needed = ceil(trials * (half_width / mean) ** 2)
    return OverallChange(p=p, change=change, difference=mean, low=low, high=high, trials_needed=trials_needed)


def _change(difference: float, p: float) -> Change:
    if p > ALPHA or not difference:
        return "none"
    return "better" if difference > 0 else "worse"


def _is_worse(scenarios: list[ScenarioChange]) -> bool:
    """Whether B is significantly worse, overall or in any scenario."""
    return overall_change(scenarios).change == "worse" or any(scenario.change == "worse" for scenario in scenarios)


def _is_worse_without_known_gaps(by_scenario: dict[str, tuple[Grading, Grading]]) -> bool:
    """Whether B is still significantly worse when failures on known gaps count as passes."""

    def excused_count(grading: Grading) -> Count:
        return sum(result.ci_verdict == "pass" for result in grading.covered), grading.total

    counts = {name: (excused_count(a), excused_count(b)) for name, (a, b) in by_scenario.items()}
    return _is_worse(scenario_changes(counts))


# Moves that are shown but not tested


def _failure_modes(a: Grading, b: Grading) -> dict[str, tuple[int, int]]:
    modes_a = Counter(result.failure_mode for result in a.covered)
    modes_b = Counter(result.failure_mode for result in b.covered)
    return {mode: (modes_a[mode], modes_b[mode]) for mode, _ in (modes_a + modes_b).most_common() if mode}


def _means_per_run(field: str, scenarios: list[tuple[Grading, Grading]]) -> tuple[float | None, float | None]:
    """Average a field of the runs, for A and for B.

    If some scenarios have the field on both sides, only those count.
    """
    values = [(_known_values(field, a), _known_values(field, b)) for a, b in scenarios]
    on_both_sides = [(in_a, in_b) for in_a, in_b in values if in_a and in_b]
    if on_both_sides:
        values = on_both_sides
    return _mean_of_means([in_a for in_a, _ in values]), _mean_of_means([in_b for _, in_b in values])


def _known_values(field: str, grading: Grading) -> list[float]:
    values = [getattr(result.run, field) for result in grading.covered]
    return [value for value in values if value is not None]


def _mean_of_means(values_by_scenario: list[list[float]]) -> float | None:
    """Average with the same weight for each scenario, so that more trials of a long one don't look like a rise."""
    means = [fmean(values) for values in values_by_scenario if values]
    return fmean(means) if means else None
