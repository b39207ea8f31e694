"""Deciding which changes in pass rates are more than noise.

A false "worse" has a chance of at most 5% in all. There are two families of two-sided tests, each held to 5% by Holm's
correction, and so to 2.5% in one direction: the suite with its models, and the scenarios. Scenarios with too few
trials to use their share of that 2.5% give it to one test of how many of them fell sharply.

A run that is `unknown` or in error might have passed or failed. A change counts only if it holds either way.
"""

from collections.abc import Mapping, Sequence
from math import ceil, comb
from statistics import fmean
from typing import Literal, NamedTuple

from tracekit.core.grouping import grouped
from tracekit.reports.statistics import (
    ALPHA,
    Pair,
    exact_tails,
    fisher,
    holm,
    mean_difference,
    pass_rate,
    sharp_falls,
    trials_for_significance,
)

Change = Literal["better", "worse", "none"]


class Models(NamedTuple):
    """A model of A's, and the model of B's that is compared with it."""

    a: str | None
    b: str | None


class Subject(NamedTuple):
    """A scenario with one model on each side. Only within a subject are runs repeats of each other."""

    scenario: str
    models: Models


class Tally(NamedTuple):
    """The verdicts of some runs. Those that neither passed nor failed are undecided."""

    passed: int
    failed: int
    runs: int


Tallies = tuple[Tally, Tally]  # in A and in B


class ScenarioChange(NamedTuple):
    """The test of whether one subject's pass rate changed."""

    difference: float  # B's pass rate less A's
    p: float  # two-sided and uncorrected
    change: Change  # after Holm's correction
    too_few: bool  # no outcome of so few trials could be significant
    trials_needed: int | None  # on each side, for the difference that was seen to be significant if it held


class OverallChange(NamedTuple):
    """The test of whether the pass rate changed over many scenarios. The fields are the keys of its JSON."""

    p: float  # two-sided and uncorrected
    change: Change
    difference: float | None = None  # B's pass rate less A's, as the mean over scenarios
    low: float | None = None  # the 95% interval of the difference
    high: float | None = None
    trials_needed: int | None = None


class SharpFalls(NamedTuple):
    """The test of whether more subjects fell sharply than chance explains, among those too small to tell alone."""

    subjects: list[Subject]
    p: float  # one-sided
    change: Change


class Changes(NamedTuple):
    """All the tests of a comparison."""

    overall: OverallChange
    models: dict[Models, OverallChange]
    scenarios: dict[Subject, ScenarioChange]
    sharp_falls: SharpFalls

    @property
    def any_worse(self) -> bool:
        tests: list[OverallChange | ScenarioChange] = [self.overall, *self.models.values(), *self.scenarios.values()]
        return self.sharp_falls.change == "worse" or any(test.change == "worse" for test in tests)


class _Evidence(NamedTuple):
    """The direction in which some runs lean, with its two-sided p."""

    direction: Change
    p: float


def find_changes(tallies: Mapping[Subject, Tallies]) -> Changes:
    """Test the whole suite, each model and each scenario."""
    if not tallies:
        no_falls = SharpFalls([], p=1.0, change="none")
        return Changes(OverallChange(p=1.0, change="none"), models={}, scenarios={}, sharp_falls=no_falls)
    suite = list(tallies.values())
    scenarios = dict(zip(tallies, _scenario_changes(suite), strict=True))
    subjects_by_models = grouped(tallies, lambda subject: subject.models)

    if len(subjects_by_models) > 1:
        of_each_model = [[tallies[subject] for subject in subjects] for subjects in subjects_by_models.values()]
        overall, *by_model = overall_changes([suite, *of_each_model])
    else:
        [overall] = overall_changes([suite])
        if len(suite) == 1:  # the suite's test and the scenario's are one and the same
            [only] = scenarios.values()
            overall = overall._replace(p=only.p, change=only.change, trials_needed=only.trials_needed)
        by_model = [overall]
    return Changes(overall, dict(zip(subjects_by_models, by_model, strict=True)), scenarios, _sharp_falls(tallies))


# Undecided runs


def _best_for_b(a: Tally, b: Tally) -> Pair:
    """Count A's undecided runs as failures, and B's as passes."""
    return (a.passed, a.runs), (b.runs - b.failed, b.runs)


def _worst_for_b(a: Tally, b: Tally) -> Pair:
    """Count A's undecided runs as passes, and B's as failures."""
    return (a.runs - a.failed, a.runs), (b.passed, b.runs)


def certain_difference(a: Tally, b: Tally) -> float:
    """Return as much of B's pass rate less A's as holds whatever the undecided runs did."""
    return _nearest_to_zero(_difference(_worst_for_b(a, b)), _difference(_best_for_b(a, b)))


def _difference(pair: Pair) -> float:
    a, b = pair
    return pass_rate(b) - pass_rate(a)


def _nearest_to_zero(low: float, high: float) -> float:
    return min(max(0.0, low), high)


def _evidence(suite: Sequence[Tallies]) -> _Evidence:
    """Apply the exact test in each direction, with the undecided runs all counted against that direction."""
    # A scenario with no verdict on either side, as under a judge that wasn't asked, would only hide the others' moves.
    # One that lacks verdicts on a single side must stay: an outage may have taken just the passes.
    informative = [(a, b) for a, b in suite if a.passed or a.failed or b.passed or b.failed]
    p_worse, _ = exact_tails([_best_for_b(a, b) for a, b in informative])
    _, p_better = exact_tails([_worst_for_b(a, b) for a, b in informative])
    return _Evidence("worse" if p_worse < p_better else "better", p=min(1.0, 2 * min(p_worse, p_better)))


def _corrected(family: Sequence[_Evidence]) -> list[Change]:
    """Keep the directions that are significant after Holm's correction."""
    corrected = holm([evidence.p for evidence in family])
    # The margin keeps rounding from deciding a p of exactly 5%.
    return [evidence.direction if p <= ALPHA + 1e-12 else "none" for evidence, p in zip(family, corrected, strict=True)]


# Each scenario


def _scenario_changes(suite: Sequence[Tallies]) -> list[ScenarioChange]:
    if len(suite) == 1:
        [(a, b)] = suite
        direction: Change = "worse" if certain_difference(a, b) < 0 else "better"
        family = [_Evidence(direction, _fisher(a, b))]
    else:
        # With unequal trials Fisher's two-sided p may lie all in one tail, and so overspend the 2.5% for "worse".
        by_tallies = {tallies: _evidence([tallies]) for tallies in set(suite)}
        family = [by_tallies[tallies] for tallies in suite]

    level = ALPHA / len(suite)  # what Holm's correction asks of the smallest p
    changes = []
    for (a, b), change in zip(suite, _corrected(family), strict=True):
        difference = certain_difference(a, b)
        too_few = False
        trials_needed = None
        if change == "none":
            too_few = fisher((a.runs, a.runs), (0, b.runs)) > level
            if difference:
                count_a, count_b = _least_change(a, b)
                trials_needed = trials_for_significance(pass_rate(count_a), pass_rate(count_b), level)
        changes.append(ScenarioChange(difference, _fisher(a, b), change, too_few=too_few, trials_needed=trials_needed))
    return changes


def _least_change(a: Tally, b: Tally) -> Pair:
    """Count the undecided runs against the direction in which a scenario moved."""
    return _best_for_b(a, b) if certain_difference(a, b) < 0 else _worst_for_b(a, b)


def _fisher(a: Tally, b: Tally) -> float:
    return fisher(*_least_change(a, b)) if certain_difference(a, b) else 1.0


# Many scenarios


def _sharp_falls(tallies: Mapping[Subject, Tallies]) -> SharpFalls:
    share = ALPHA / 2 / len(tallies)  # of the chance of a false "worse", for each subject
    # The smallest one-sided p that a subject can have is that of a single way of dealing its runs.
    too_small = [subject for subject, (a, b) in tallies.items() if 1 / comb(a.runs + b.runs, a.runs) > share]
    positions, p = sharp_falls([_best_for_b(*tallies[subject]) for subject in too_small])
    change: Change = "worse" if p <= share * len(too_small) else "none"
    return SharpFalls([too_small[position] for position in positions], p, change)


def overall_changes(suites: Sequence[Sequence[Tallies]]) -> list[OverallChange]:
    """Test several sets of scenarios, with Holm's correction for their number."""
    family = [_evidence(suite) for suite in suites]
    return [
        _overall_change(suite, evidence.p, change)
        for suite, evidence, change in zip(suites, family, _corrected(family), strict=True)
    ]


def _overall_change(suite: Sequence[Tallies], p: float, change: Change) -> OverallChange:
    worst = mean_difference([_worst_for_b(a, b) for a, b in suite])
    best = mean_difference([_best_for_b(a, b) for a, b in suite])
    difference = _nearest_to_zero(worst.mean, best.mean)
    trials_needed = None
    if change == "none" and difference:
        trials = fmean(2 / (1 / a.runs + 1 / b.runs) for a, b in suite)  # the sides' harmonic mean
        half_width = max(best.high - best.mean, worst.mean - worst.low)
        # An interval narrows with the square root of the trials.
        trials_needed = max(ceil(trials * (half_width / difference) ** 2), int(trials) + 1)
    return OverallChange(p, change, difference, low=worst.low, high=best.high, trials_needed=trials_needed)
