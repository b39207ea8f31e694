"""All that a report says, whatever its format."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

from tracekit.checks.kind import MODES
from tracekit.core import jsonish
from tracekit.core.errors import TracekitError
from tracekit.core.grouping import grouped
from tracekit.core.keys import digest
from tracekit.core.spending import Spending
from tracekit.core.text import did_you_mean
from tracekit.grading.grading import Grading, graded
from tracekit.grading.results import RunResult
from tracekit.reports.clock import summed_seconds, wall_seconds
from tracekit.reports.rates import Rate, rate_of
from tracekit.reports.statistics import Count, pass_at, pass_hat

EVERY_GROUP, NO_GROUP = "all", "(none)"
_MAX_K, _MAX_EXAMPLES = 50, 3

_Item = TypeVar("_Item")


class Header(NamedTuple):
    """What was run. A sum is None unless every run that called a model has its figure."""

    models: list[str]
    clients: list[str]
    commits: list[str]
    scenario_set: str
    repeats: tuple[int, int]  # the fewest and the most trials of a scenario
    date: float | None
    wall_s: float | None
    summed_s: float | None
    input_tokens: float | None
    output_tokens: float | None
    cost: float | None
    retries: int
    judge: bool


class Scenario(NamedTuple):
    name: str
    rate: Rate
    trials: list[RunResult]
    category: str | None
    why: str | None
    known_gap: str | None
    flaky: bool  # it both passed and failed, with one model in one recording


class Reliability(NamedTuple):
    k: int
    all_pass: float
    any_passes: float
    scenarios: int  # those with at least k trials


class ModeCount(NamedTuple):
    runs: int
    examples: list[RunResult]


class Point(NamedTuple):
    recording: str
    date: float
    rate: Rate
    scenarios: int


class Report:
    """Ungraded runs are counted in `grading.summary`, and otherwise left out."""

    def __init__(self, grading: Grading, by: str | None = None) -> None:
        self.grading, self.by = grading, by
        self.in_detail = False
        self.runs = graded(grading.covered)
        self.rate, self.spending = rate_of(self.runs), Spending.of(one.run for one in self.runs)
        self.scenarios = [self._scenario(*one) for one in grouped(self.runs, lambda one: one.run.scenario).items()]
        # Two models' trials are no repeats of each other.
        repeats = grouped(self.runs, lambda one: (one.run.scenario, by == "model" and one.run.model))
        tallies = [rate_of(trials).tally for trials in repeats.values()]
        self.header = self._header([runs for _, runs in tallies] or [0])
        self.reliability = _reliability(tallies)
        categories = grouped(self.runs, lambda one: one.mark.category)
        self.categories = {name: rate_of(categories[name]) for name in sorted(filter(None, categories))}
        if self.categories and None in categories:
            self.categories[NO_GROUP] = rate_of(categories[None])
        history = sorted(graded(grading.selected), key=lambda one: one.run.time)
        self.trend = [
            Point(name, runs[0].run.time, rate_of(runs), len({one.run.scenario for one in runs}))
            for name, runs in grouped(history, lambda one: one.run.recording).items()
        ]
        groups = grouped(history if by == "recording" else self.runs, self._group_of())
        if by and by.startswith("fact:") and list(groups) == [NO_GROUP]:
            facts = grading.catalog.transcript(self.runs[0].run).facts
            raise TracekitError(f"--by {by}: no run has that fact{did_you_mean(by.removeprefix('fact:'), facts)}")
        self.groups = {name: rate_of(runs) for name, runs in groups.items()}
        # By mode, in order of precedence, and then by group.
        self.modes = _modes(groups, grading.evaluator.mode_order)

    def examples(self, mode: str) -> list[tuple[str, RunResult]]:
        """Each with its group, from as many different groups as have that mode."""
        return _in_turn([[(group, one) for one in cell.examples] for group, cell in self.modes[mode].items()])

    def _scenario(self, name: str, trials: list[RunResult]) -> Scenario:
        marks = list(dict.fromkeys(one.mark for one in trials))
        category = next((mark.category for mark in marks if mark.category), None)
        gaps = dict.fromkeys(check.known_gap.strip() for mark in marks for check in mark.checks if check.known_gap)
        why = "\n".join(why.strip() for why in self.grading.graders.whys(name))
        passed, failed = (
            {(run.recording, run.model) for run, mark in trials if mark.verdict == verdict}
            for verdict in ("pass", "fail")
        )
        trials.sort(key=lambda one: (one.run.recording, one.run.trial))
        return Scenario(
            name, rate_of(trials), trials, category, why or None, "\n".join(gaps) or None, bool(passed & failed)
        )

    def _header(self, repeats: list[int]) -> Header:
        runs, graders = [one.run for one in self.runs], self.grading.graders
        return Header(
            sorted({run.model for run in runs if run.model}),
            sorted({run.client for run in runs if run.client}),
            sorted({run.git_commit for run in runs if run.git_commit}),
            digest(*sorted(one.name for one in self.scenarios))[:12],
            (min(repeats), max(repeats)),
            max((run.time for run in runs), default=None),
            wall_seconds(runs),
            summed_seconds(runs),
            self.spending.input_tokens.exact,
            self.spending.output_tokens.exact,
            self.spending.cost.exact,
            sum(run.retries for run in runs),
            graders.has_judge and bool(graders.judgements.answers),
        )

    def _group_of(self) -> Callable[[RunResult], str]:
        by, catalog = self.by, self.grading.catalog
        if by is None:
            return lambda _: EVERY_GROUP
        if by in ("model", "recording"):
            return lambda one: getattr(one.run, by) or NO_GROUP

        def fact(one: RunResult) -> str:
            try:
                value = jsonish.lookup(catalog.transcript(one.run).facts, by.removeprefix("fact:"))
            except LookupError:
                return NO_GROUP
            return jsonish.as_text(value) or NO_GROUP

        return fact


def check_grouping(by: str | None) -> None:
    if by not in (None, "model", "recording") and not (by and by.startswith("fact:") and by != "fact:"):
        raise TracekitError(f"--by takes model, recording or fact:PATH, not {by!r}")


def _reliability(tallies: list[Count]) -> list[Reliability]:
    most = min(_MAX_K, max((runs for _, runs in tallies), default=0))
    return [
        Reliability(k, pass_hat(tallies, k), pass_at(tallies, k), sum(runs >= k for _, runs in tallies))
        for k in range(1, most + 1)
    ]


def _modes(groups: dict[str, list[RunResult]], order: list[str]) -> dict[str, dict[str, ModeCount]]:
    modes: dict[str, dict[str, ModeCount]] = {mode: {} for mode in (*order, *MODES)}
    for group, runs in groups.items():
        for mode, failed in grouped(runs, lambda one: one.mark.failure_mode).items():
            if mode:
                # Three scenarios show more of a mode than three trials of one.
                examples = _in_turn(list(grouped(failed, lambda one: one.run.scenario).values()))
                modes.setdefault(mode, {})[group] = ModeCount(len(failed), examples)
    return {mode: cells for mode, cells in modes.items() if cells}


def _in_turn(piles: list[list[_Item]]) -> list[_Item]:
    """A few examples: the first of each pile, and then the second."""
    taken = [one for rank in range(_MAX_EXAMPLES) for pile in piles[:_MAX_EXAMPLES] for one in pile[rank : rank + 1]]
    return taken[:_MAX_EXAMPLES]
