"""Whether one set of runs really differs from another."""

from collections import Counter
from math import ceil
from statistics import fmean
from typing import Literal, NamedTuple

from tracekit.core.grouping import grouped
from tracekit.core.verdicts import FAILED, FINE, INCONCLUSIVE
from tracekit.grading.grading import graded
from tracekit.grading.results import RunResult
from tracekit.reports.rates import Rate, rate_of
from tracekit.reports.statistics import ALPHA, fisher, holm, paired, trials_to_tell

Change = Literal["better", "worse", "none"]
FIGURES = ("input_tokens", "output_tokens", "cost", "seconds")


class Side(NamedTuple):
    name: str
    runs: list[RunResult]


class ScenarioChange(NamedTuple):
    name: str
    a: Rate
    b: Rate
    p: float  # two-sided and uncorrected
    change: Change  # after Holm's correction
    too_few: bool  # no outcome of so few trials could be significant
    trials_needed: int | None  # a side, for the difference that was seen to be significant if it held


class Overall(NamedTuple):
    p: float
    change: Change
    difference: float | None = None  # B less A, as the mean over scenarios
    low: float | None = None
    high: float | None = None
    trials_needed: int | None = None


class Comparison:
    """B against the baseline A. Every figure covers only the scenarios that both have."""

    def __init__(self, a: Side, b: Side) -> None:
        self.names = a.name, b.name
        in_a, in_b = (grouped(graded(side.runs), lambda one: one.run.scenario) for side in (a, b))
        shared = [name for name in in_a if name in in_b]
        self.only_a, self.only_b = sorted(in_a.keys() - in_b), sorted(in_b.keys() - in_a)
        self.scenarios = scenario_changes({name: (rate_of(in_a[name]), rate_of(in_b[name])) for name in shared})
        self.overall = overall_change(self.scenarios)
        excused = {
            name: (rate_of(in_a[name], excusing_gaps=True), rate_of(in_b[name], excusing_gaps=True)) for name in shared
        }
        # Failures on known gaps are shown, but set no exit status.
        self.only_on_gaps = _is_worse(self.scenarios) and not _is_worse(scenario_changes(excused))
        runs_a, runs_b = ([one for name in shared for one in side[name]] for side in (in_a, in_b))
        self.rates = rate_of(runs_a), rate_of(runs_b)
        modes_a, modes_b = (Counter(one.mark.failure_mode for one in runs) for runs in (runs_a, runs_b))
        self.modes = {mode: (modes_a[mode], modes_b[mode]) for mode, _ in (modes_a + modes_b).most_common() if mode}
        self.per_run = {figure: _means(figure, [(in_a[name], in_b[name]) for name in shared]) for figure in FIGURES}

    @property
    def fewest_trials(self) -> int | None:
        """A side, for a scenario that goes from always passing to never to be significant."""
        return trials_to_tell(1, 0, ALPHA / max(1, len(self.scenarios)))

    @property
    def exit_status(self) -> int:
        if _is_worse(self.scenarios) and not self.only_on_gaps:
            return FAILED
        return INCONCLUSIVE if not self.scenarios or any(rate.unknown or rate.errors for rate in self.rates) else FINE


def scenario_changes(rates: dict[str, tuple[Rate, Rate]]) -> list[ScenarioChange]:
    ps = [fisher(a.tally, b.tally) for a, b in rates.values()]
    changes = []
    for (name, (a, b)), p, corrected in zip(rates.items(), ps, holm(ps), strict=True):
        change, level = _change(b.share - a.share, corrected), ALPHA / len(rates)
        too_few = change == "none" and fisher((a.runs, a.runs), (0, b.runs)) > level
        needed = trials_to_tell(a.share, b.share, level) if change == "none" else None
        changes.append(ScenarioChange(name, a, b, p, change, too_few, needed))
    return changes


def overall_change(scenarios: list[ScenarioChange]) -> Overall:
    if not scenarios:
        return Overall(1.0, "none")
    mean, low, high, p = paired([(one.a.tally, one.b.tally) for one in scenarios])
    if len(scenarios) == 1:  # there is nothing to pair across, and the exact test is at hand
        [only] = scenarios
        return Overall(only.p, only.change, mean, low, high, only.trials_needed)
    change, needed = _change(mean, p), None
    if change == "none" and mean:
        # An interval narrows with the square root of the trials.
        trials = fmean(2 / (1 / one.a.runs + 1 / one.b.runs) for one in scenarios)
        needed = ceil(trials * (max(high - mean, mean - low) / mean) ** 2)
    return Overall(p, change, mean, low, high, needed)


def _is_worse(scenarios: list[ScenarioChange]) -> bool:
    return "worse" in (overall_change(scenarios).change, *(one.change for one in scenarios))


def _change(difference: float, p: float) -> Change:
    return "none" if p > ALPHA or not difference else "better" if difference > 0 else "worse"


def _means(figure: str, scenarios: list[tuple[list[RunResult], list[RunResult]]]) -> tuple[float | None, float | None]:
    """Each scenario weighs the same, so that more trials of a long one don't look like a rise."""
    known = [
        [[value for one in runs if (value := getattr(one.run, figure)) is not None] for runs in sides]
        for sides in scenarios
    ]
    known = [sides for sides in known if all(sides)] or known
    a, b = ([fmean(sides[side]) for sides in known if sides[side]] for side in (0, 1))
    return fmean(a) if a else None, fmean(b) if b else None
