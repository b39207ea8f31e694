"""The figures of a comparison between a baseline, A, and a candidate, B."""

import dataclasses
from collections import Counter
from statistics import fmean

from msgspec.structs import replace

from tracekit.core.errors import TracekitError
from tracekit.core.text import did_you_mean
from tracekit.core.verdicts import FAILED, FINE, INCONCLUSIVE
from tracekit.grading.grading import Grading
from tracekit.grading.scores import uses_scores
from tracekit.project.current import latest_recording, without_forks
from tracekit.project.project import Project
from tracekit.project.selection import EVERYTHING, Selection
from tracekit.reports.compare.cases import ChangedCase, changed_cases
from tracekit.reports.compare.checks import BrokenContract, CheckMove, broken_contracts, moved_checks
from tracekit.reports.compare.groups import Group, compare_groups
from tracekit.reports.compare.pairing import Pairing, Stratum, pair_up
from tracekit.reports.compare.scores import ScoreChange, score_change
from tracekit.reports.compare.significance import Changes, find_changes
from tracekit.reports.report.figures import NO_GROUP, validate_by
from tracekit.reports.results import grade_or_warn
from tracekit.reports.statistics import ALPHA, trials_for_significance
from tracekit.store.layout import LATEST

# The fields of a run whose means are compared.
_PER_RUN_FIELDS = ("input_tokens", "output_tokens", "cost", "seconds")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Comparison:
    """Everything that `compare` says. Every figure covers only the runs that could be paired.

    In each pair, A comes first.
    """

    name_a: str
    name_b: str
    a: Grading
    b: Grading
    pairing: Pairing
    changes: Changes
    # The same tests with failures on known gaps taken as passes. These set the exit status.
    ci_changes: Changes
    uses_scores: bool  # whether the text and the page show scores
    score: ScoreChange | None
    by: str | None = None  # category or fact:PATH
    groups: list[Group] = dataclasses.field(default_factory=list)
    cases: list[ChangedCase]
    checks: list[CheckMove]
    contracts: list[BrokenContract]
    require_all: bool
    hides_regression: bool = False  # there is one among the runs that --check leaves out
    has_nothing_new: bool  # B was asked for as `latest`, and is A itself
    modes: dict[str, tuple[int, int]]  # the number of runs with each failure mode, commonest first
    per_run: dict[str, tuple[float | None, float | None]]  # the mean of each of `_PER_RUN_FIELDS`

    @property
    def fewest_trials(self) -> int | None:
        """The trials on each side that it takes for a fall from always passing to never to be significant."""
        return trials_for_significance(1, 0, ALPHA / max(1, len(self.pairing.strata)))

    @property
    def newly_broken_contracts(self) -> list[BrokenContract]:
        return [contract for contract in self.contracts if contract.is_new]

    @property
    def is_regression(self) -> bool:
        return self.ci_changes.any_worse or bool(self.newly_broken_contracts)

    @property
    def doubts(self) -> list[str]:
        """The reasons why finding no regression wouldn't show that there is none."""
        doubts = []
        if self.has_nothing_new:
            doubts.append(f"nothing has been recorded since {self.name_a}")
        if not self.pairing.strata:
            doubts.append("no runs could be paired")
        elif self.pairing.is_ambiguous:
            doubts.append("some models could not be paired")
        if self.require_all and (self.pairing.only_in_a or self.pairing.unpaired_in_a):
            doubts.append(f"{self.name_b} lacks scenarios that {self.name_a} has")
        if any(not contract.is_new for contract in self.contracts):
            doubts.append(f"{self.name_b} breaks a contract on which {self.name_a} has no verdict")
        if self.hides_regression:
            doubts.append("--check leaves out runs, and without it there is a regression")
        if self.a.catalog.is_damaged:
            doubts.append("the store is damaged")
        results = self.a.covered + self.b.covered
        if any(result.ci_verdict in ("unknown", "error") for result in results):
            doubts.append("some runs are unknown or in error")
        return doubts

    @property
    def exit_status(self) -> int:
        if self.is_regression:
            return FAILED
        return INCONCLUSIVE if self.doubts else FINE


def make_comparison(
    project: Project,
    baseline: str,
    candidate: str,
    selection: Selection = EVERYTHING,
    *,
    require_all: bool = False,
    by: str | None = None,
) -> Comparison:
    """Grade two sides with today's graders, and compare them. Each side names a recording, or else a model."""
    validate_by(by, ("category",))
    project.catalog.require_runs()
    comparison = _compare(project, baseline, candidate, selection, require_all)
    if by and comparison.pairing.strata:
        groups = compare_groups(comparison.pairing.strata, comparison.a, by)
        comparison = dataclasses.replace(comparison, by=by, groups=groups)
        if [group.name for group in groups] == [NO_GROUP]:
            project.warn("none of these runs has a category; a grader gives one with `category`")
    if selection.check is None or comparison.exit_status != FINE:
        return comparison
    without_check = _compare(project, baseline, candidate, replace(selection, check=None), require_all)
    return dataclasses.replace(comparison, hides_regression=without_check.is_regression)


def _compare(project: Project, baseline: str, candidate: str, selection: Selection, require_all: bool) -> Comparison:
    grading = grade_or_warn(project, replace(selection, every_run=True))
    name_a, all_of_a = _find_side(baseline, project, selection, grading)
    name_b, all_of_b = _find_side(candidate, project, selection, grading)
    in_a = {result.run.id for result in all_of_a.selected}
    # A trial that came out the same in both recordings is stored once, and still happened twice.
    in_both = [result.run for result in all_of_b.selected if result.run.id in in_a]
    in_common = [run for run in in_both if name_a == name_b or not {name_a, name_b}.issubset(run.recordings)]
    if in_common:
        project.warn(
            f"{name_a} and {name_b} have {len(in_common):,} of their runs in common, which hides any difference"
        )

    pairing = pair_up(all_of_a, all_of_b)
    strata = pairing.strata
    a = grading.subset([result for stratum in strata for result in stratum.a.covered])
    b = grading.subset([result for stratum in strata for result in stratum.b.covered])
    changes = _changes(strata, excuse_known_gaps=False)
    has_known_gaps = a.failed_on_known_gaps or b.failed_on_known_gaps
    with_scores = uses_scores(a) or uses_scores(b)
    return Comparison(
        name_a=name_a,
        name_b=name_b,
        a=a,
        b=b,
        pairing=pairing,
        changes=changes,
        ci_changes=_changes(strata, excuse_known_gaps=True) if has_known_gaps else changes,
        uses_scores=with_scores,
        score=score_change(strata),
        cases=changed_cases(strata, with_scores=with_scores),
        checks=moved_checks(strata),
        contracts=broken_contracts(strata, all_of_a, all_of_b),
        require_all=require_all,
        has_nothing_new=candidate == LATEST and name_a == name_b,
        modes=_failure_modes(a, b),
        per_run={field: _means_per_run(field, strata) for field in _PER_RUN_FIELDS},
    )


def _find_side(name: str, project: Project, selection: Selection, grading: Grading) -> tuple[str, Grading]:
    """Return a side's name, with `latest` resolved, and its results among those of `grading`."""
    stored = project.catalog.runs
    recordings = {recording for run in stored for recording in run.recordings}
    if name in recordings or (name == LATEST and stored):
        name = latest_recording(without_forks(stored) or stored) if name == LATEST else name
        runs = project.select(Selection(recording=name))
        if not without_forks(runs):
            project.warn(f"{name} has only forks, which are not independent trials")
        return name, grading.restricted_to({run.id for run in without_forks(runs) or runs})

    # A model's name may be the start of another's, so only a glob takes in several.
    if not project.select(Selection(model=name)):
        names = recordings | {run.model for run in stored if run.model}
        raise TracekitError(f"there is no recording or model {name!r}{did_you_mean(name, names)}")
    of_model = project.grade(Selection(model=name, recording=selection.recording), grading.evaluator)
    if of_model.stale_reasons:
        project.warn(f"{name} has stale runs, which are left out; `tracekit run` records them again")
    return name, grading.restricted_to({result.run.id for result in of_model.covered if not result.run.fork})


def _changes(strata: list[Stratum], *, excuse_known_gaps: bool) -> Changes:
    return find_changes({stratum.subject: stratum.tallies(excuse_known_gaps=excuse_known_gaps) for stratum in strata})


# Moves that are shown but not tested


def _failure_modes(a: Grading, b: Grading) -> dict[str, tuple[int, int]]:
    modes_a = Counter(result.failure_mode for result in a.covered)
    modes_b = Counter(result.failure_mode for result in b.covered)
    return {mode: (modes_a[mode], modes_b[mode]) for mode, _ in (modes_a + modes_b).most_common() if mode}


def _means_per_run(field: str, strata: list[Stratum]) -> tuple[float | None, float | None]:
    """Average a field of the runs, for A and for B.

    If some scenarios have the field on both sides, only those count.
    """
    values = [(_known_values(field, stratum.a), _known_values(field, stratum.b)) for stratum in strata]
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
