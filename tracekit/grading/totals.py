"""What a grading comes to: its totals, its flips and its exit status."""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from msgspec import Struct

from tracekit.core.run import Run
from tracekit.core.text import nearest
from tracekit.core.verdicts import FAILED, FINE, INCONCLUSIVE
from tracekit.grading.evaluation import Mark
from tracekit.grading.graders import Grader
from tracekit.grading.pins import Pin
from tracekit.grading.results import Results
from tracekit.grading.selection import Selection, superseded
from tracekit.grading.stimulus import stale_runs

if TYPE_CHECKING:
    from tracekit.grading.gates import Gate


class Summary(Struct):
    runs: int  # the graded runs that the totals cover
    passed: int
    failed: int
    unknown: int
    errors: int
    ungraded: int
    older: int  # left out, since a later recording has their scenario
    stale: int  # left out, since their stimulus has changed


class Marked(NamedTuple):
    run: Run
    mark: Mark


class IdleGrader(NamedTuple):
    grader: Grader
    nearest: str | None  # the scenario most like its own


class Grading:
    """Some runs with their verdicts. Flips cover all of `selected`; the totals, those that are `covered`."""

    def __init__(
        self,
        results: Results,
        runs: list[Run],
        selection: Selection,
        pins: Mapping[str, Pin],
        *,
        every_run: bool = False,
        for_each_model: bool = False,
        against: str | None = None,
        root: Path = Path(),
    ) -> None:
        self.results, self.selection, self.pins, self.against = results, selection, pins, against
        self.catalog, self.graders = results.catalog, results.marker.graders
        self.selected = list(map(Marked, runs, results.marks(runs)))
        self.older: set[str] = set()
        self.stale: dict[str, str] = {}  # by run id: what changed
        self._root, self._takes_stale = root, every_run or bool(selection.recording)
        if not (every_run or selection.recording):
            for_each_model = for_each_model or selection.model is not None
            self.older = superseded(self.catalog.runs, for_each_model=for_each_model)
            self.stale = stale_runs(runs, self.graders.stimuli, root)
        left_out = self.older.union(self.stale)
        self.covered = [one for one in self.selected if one.run.id not in left_out] if left_out else self.selected

    @classmethod
    def of_just(cls, runs: list[Run], results: Results) -> "Grading":
        """All of them count, and a grader that matches none of them is no mistake."""
        return cls(results, runs, Selection(scenario="*"), {}, every_run=True)

    @cached_property
    def counts(self) -> Counter[Mark]:
        """How many of the covered runs have each mark."""
        return Counter([one.mark for one in self.covered])

    @cached_property
    def summary(self) -> Summary:
        verdicts = Counter[str | None]()
        for mark, count in self.counts.items():
            verdicts[mark.verdict] += count
        stale = len(self.stale)
        older = len(self.selected) - len(self.covered) - stale
        passed, failed, unknown, errors, ungraded = (
            verdicts[one] for one in ("pass", "fail", "unknown", "error", None)
        )
        return Summary(len(self.covered) - ungraded, passed, failed, unknown, errors, ungraded, older, stale)

    @cached_property
    def flips(self) -> list[Marked]:
        flipped = {mark for mark in {one.mark for one in self.selected} if mark.flipped}
        return [one for one in self.selected if one.mark in flipped]

    @cached_property
    def worst_flips_first(self) -> list[Marked]:
        """What stopped passing matters most, so it is never among those left out."""
        return sorted(self.flips, key=lambda one: (one.mark.before != "pass", one.run.id in self.older))

    @cached_property
    def on_known_gaps(self) -> int:
        """How many of the failures."""
        return sum(runs for mark, runs in self.counts.items() if mark.fails_only_on_gaps)

    @cached_property
    def broken_pins(self) -> list[Marked]:
        pinned = [one for one in self.selected if one.run.id in self.pins] if self.pins else []
        return [one for one in pinned if one.mark.verdict != self.pins[one.run.id].verdict]

    @cached_property
    def idle_graders(self) -> list[IdleGrader]:
        """Those whose `scenario` matches no covered run: a typo there would otherwise pass unseen."""
        if self.selection.narrows_a_recording:
            return []
        scenarios = {one.run.scenario for one in self.covered}
        idle = dict.fromkeys(self.graders.all)
        for scenario in scenarios:
            for grader in self.graders.matching(scenario):
                idle.pop(grader, None)
            if not idle:
                break
        return [IdleGrader(grader, nearest(grader.scenario[0].replace("*", ""), scenarios, 0)) for grader in idle]

    @cached_property
    def gates(self) -> "list[Gate]":
        """The verdicts of `pass_if` on the scenarios of the covered runs."""
        if not any(grader.pass_if for grader in self.graders.all):
            return []
        from tracekit.grading.gates import judge_gates

        runs = [one.run for one in self.covered]
        if self.selection.verdict or self.selection.where:
            # A trial that the call filters out isn't missing, and still has its vote.
            subjects = {(run.scenario, run.recording) for run in runs}
            runs = Selection(model=self.selection.model).by_name(self.catalog.runs)
            runs = [run for run in runs if (run.scenario, run.recording) in subjects]
            stale = {} if self._takes_stale else stale_runs(runs, self.graders.stimuli, self._root)
            runs = [run for run in runs if run.id not in stale]
        return judge_gates(self.results, runs)

    @cached_property
    def outvoted(self) -> set[str]:
        """The ids of the covered runs that fail, in a scenario whose `pass_if` doesn't."""
        if not self.gates:
            return set()
        spared = {run.id for gate in self.gates for run in gate.runs}
        spared -= {run.id for gate in self.gates if gate.verdict == "fail" for run in gate.runs}
        return {run.id for run, mark in self.covered if mark.gate == "fail" and run.id in spared}

    @cached_property
    def exit_status(self) -> int:
        gates = {gate.verdict for gate in self.gates}
        if self.against is None:
            failures = sum(runs for mark, runs in self.counts.items() if mark.gate == "fail")
            failed = failures > len(self.outvoted) or "fail" in gates
        else:
            failed = bool(self.broken_pins) or any(map(_is_regression, self.counts))
        if failed:
            return FAILED
        in_doubt = "unknown" in gates or any(mark.gate in ("unknown", "error") for mark in self.counts)
        return (
            INCONCLUSIVE if in_doubt or self.catalog.is_damaged or self.idle_graders or not self.summary.runs else FINE
        )


def _is_regression(mark: Mark) -> bool:
    stopped_passing = mark.before == "pass" and mark.gate not in ("pass", None)
    return stopped_passing or (mark.before is None and mark.gate == "fail")


def graded(runs: Iterable[Marked]) -> list[Marked]:
    return [one for one in runs if one.mark.verdict]
