"""A grading: the results of some runs, with their totals, their flips and an exit status."""

from collections import Counter
from collections.abc import Callable, Container, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from tracekit.core.grouping import grouped
from tracekit.core.run import Run
from tracekit.core.verdicts import FAILED, FINE, INCONCLUSIVE, Verdict
from tracekit.grading.cache import ResultCache
from tracekit.grading.check_groups import CheckGroup
from tracekit.grading.evaluator import Evaluator
from tracekit.grading.graders import Grader, Graders
from tracekit.grading.objections import Objection, find_objections
from tracekit.grading.pins import Pin, pins_by_run
from tracekit.grading.rates import RateGate
from tracekit.grading.results import RunResult, scenario_of
from tracekit.grading.titles import CheckTitles, RunTitles
from tracekit.index.catalog import Catalog
from tracekit.store.tags import Tags, read_tags

if TYPE_CHECKING:
    from tracekit.grading.against import Contrast
    from tracekit.grading.gates import Gate

_Key = TypeVar("_Key")


class Scope(NamedTuple):
    """A selection before the filters that need grading, such as --verdict."""

    runs: Sequence[Run] = ()
    options: str = ""  # that choose those runs on the command line


@dataclass(frozen=True, eq=False, kw_only=True)
class Grading:
    """The results of some runs: a whole selection, as `Project.grade` returns it, or any group within one."""

    selected: list[RunResult]  # flips and pins cover all of these
    covered: list[RunResult]  # the totals cover these, which are the selected runs that are neither older nor stale
    result_cache: ResultCache
    pins: Mapping[str, Pin] = field(default_factory=dict)  # by `pin_key`
    older: Set[str] = frozenset()  # the ids of the runs whose scenario a later recording has
    stale: Mapping[str, str] = field(default_factory=dict)  # by run id, what changed in its stimulus
    # The runs that `pass_if` counts, where those are more than the covered ones.
    voters: list[Run] | None = None
    # False where the selection leaves scenarios out, so that a grader which matches no run is no mistake.
    expects_every_grader: bool = False
    why_empty: str | None = None  # a message, if no run was selected
    min_pass_rate: float | None = None
    require_all: bool = False
    missing_from_newest: Sequence[str] = ()  # the scenarios that the newest recording lacks, under `require_all`
    # Says where a recording hides the failures of an earlier one, or borrows its passes.
    read_notices: Callable[[], list[str]] = list
    contrast: "Contrast | None" = None  # under --against
    scope: Scope = field(default_factory=Scope)
    chosen_check: str | None = None  # the name that --check gave
    hides_failure: bool = False  # the runs that --check leaves out would make the exit status 1

    @property
    def catalog(self) -> Catalog:
        return self.result_cache.catalog

    @property
    def evaluator(self) -> Evaluator:
        return self.result_cache.evaluator

    @property
    def graders(self) -> Graders:
        return self.evaluator.graders

    @property
    def judge(self) -> str | None:
        """The judge whose answers count, as PROVIDER/MODEL. None if no check has one to use."""
        judgements = self.graders.judgements
        return judgements.judge if judgements.answers else None

    @cached_property
    def tags(self) -> Tags:
        """The tags of all the store's runs, as they were when this was first asked."""
        return read_tags(self.catalog.store)

    def results_of(self, runs: list[Run]) -> list[RunResult]:
        """Return the results of any of the catalog's runs under the same graders, selected or not."""
        return self.result_cache.results(runs)

    def word_reasons(self, results: list[RunResult]) -> None:
        """Prepare to read the reasons of all these runs, which is quicker than wording each as it is read."""
        self.result_cache.word_reasons([result.run for result in results])

    # Titles

    @cached_property
    def titles(self) -> RunTitles:
        """The titles that tell the covered runs apart."""
        return RunTitles(self.covered_by_scenario)

    @cached_property
    def selected_titles(self) -> RunTitles:
        """The titles that tell all the selected runs apart, for lists such as the flips, which have older runs too."""
        return RunTitles(self.selected_by_scenario)

    @cached_property
    def check_titles(self) -> CheckTitles:
        return CheckTitles(self.graders)

    # Groups

    @cached_property
    def covered_by_scenario(self) -> dict[str, list[RunResult]]:
        return grouped(self.covered, scenario_of)

    @cached_property
    def selected_by_scenario(self) -> dict[str, list[RunResult]]:
        if len(self.selected) == len(self.covered):
            return self.covered_by_scenario
        return grouped(self.selected, scenario_of)

    @cached_property
    def check_groups(self) -> list[CheckGroup]:
        """The covered runs, grouped for each check by its verdict and cause."""
        return self.result_cache.check_groups([result.run for result in self.covered])

    def subset(self, results: list[RunResult]) -> "Grading":
        """Return a grading whose totals cover just these results."""
        return Grading(selected=results, covered=results, result_cache=self.result_cache, pins=self.pins)

    def group_by(self, key: Callable[[RunResult], _Key]) -> "dict[_Key, Grading]":
        """Split the graded runs into groups, in the order of their first appearance."""
        return {name: self.subset(results) for name, results in grouped(self.graded, key).items()}

    def restricted_to(self, run_ids: Container[str]) -> "Grading":
        """Return this grading without the runs that have other ids."""
        selected = [result for result in self.selected if result.run.id in run_ids]
        covered = [result for result in self.covered if result.run.id in run_ids]
        return replace(self, selected=selected, covered=covered)

    def with_notices(self, notices: list[str]) -> "Grading":
        """Return this grading with more to say among its warnings."""
        return replace(self, read_notices=lambda: [*notices, *self.read_notices()]) if notices else self

    # Totals

    @cached_property
    def graded(self) -> list[RunResult]:
        """The covered runs to which some check applies."""
        return [result for result in self.covered if result.verdict]

    @cached_property
    def _verdict_counts(self) -> Counter[Verdict | None]:
        return Counter([result.verdict for result in self.covered])

    @property
    def passed(self) -> int:
        return self._verdict_counts["pass"]

    @property
    def failed(self) -> int:
        return self._verdict_counts["fail"]

    @property
    def unknown(self) -> int:
        return self._verdict_counts["unknown"]

    @property
    def errors(self) -> int:
        return self._verdict_counts["error"]

    @property
    def ungraded(self) -> int:
        return self._verdict_counts[None]

    @property
    def total(self) -> int:
        """The number of graded runs. `unknown` and `error` are not failures, but they count here."""
        return len(self.covered) - self.ungraded

    @property
    def pass_rate(self) -> float:
        return self.passed / self.total if self.total else 0.0

    @cached_property
    def failed_on_known_gaps(self) -> int:
        excused = [result for result in self.covered if result.verdict != result.ci_verdict]
        return sum(result.fails_only_on_known_gaps for result in excused)

    @cached_property
    def stale_reasons(self) -> Counter[str]:
        """How many selected runs each change to a stimulus has made stale, of those not yet recorded again."""
        if not self.stale:
            return Counter()
        latest_ids = [result.run.id for result in self.selected if result.run.id not in self.older]
        return Counter(self.stale[run_id] for run_id in latest_ids if run_id in self.stale)

    @cached_property
    def stale_count(self) -> int:
        return sum(result.run.id in self.stale for result in self.selected) if self.stale else 0

    @property
    def older_count(self) -> int:
        """The number of selected runs that are left out of the totals only for being older."""
        return len(self.selected) - len(self.covered) - self.stale_count - self.fork_count

    @cached_property
    def fork_count(self) -> int:
        """The number of selected runs that are left out of the totals for being forks."""
        if len(self.selected) == len(self.covered):
            return 0
        selected_forks = [result for result in self.selected if result.run.fork]
        covered_forks = [result for result in self.covered if result.run.fork]
        return len(selected_forks) - len(covered_forks)

    # Flips and pins

    @property
    def has_baseline(self) -> bool:
        return self.contrast is not None or self.evaluator.baseline is not None

    @cached_property
    def flips(self) -> list[RunResult]:
        return [result for result in self.selected if result.before not in (None, result.verdict) and result.flipped]

    @cached_property
    def worst_flips_first(self) -> list[RunResult]:
        """The flips, beginning with the runs that stopped passing, so that a short list never leaves those out."""
        return sorted(self.flips, key=lambda result: (result.before != "pass", result.run.id in self.older))

    @cached_property
    def pins_by_run(self) -> dict[str, list[Pin]]:
        return pins_by_run(self.pins)

    def pins_broken_by(self, result: RunResult) -> list[Pin]:
        return [pin for pin in self.pins_by_run.get(result.run.id, ()) if pin.actual(result) != pin.verdict]

    @cached_property
    def broken_pins(self) -> list[RunResult]:
        """The selected runs that contradict a pin."""
        return [result for result in self.selected if self.pins_broken_by(result)] if self.pins else []

    @property
    def orphaned_pins(self) -> list[str]:
        """The ids of the pinned runs that the store doesn't have, so that their pins guard nothing."""
        return [run_id for run_id in self.pins_by_run if run_id not in self.catalog.places]

    # The exit status

    @cached_property
    def idle_graders(self) -> dict[Grader, list[str]]:
        """The names in each grader's `scenario` that match no covered run. A typo there would otherwise pass unseen."""
        if not self.expects_every_grader:
            return {}
        unmatched = {name for grader in self.graders.all for name in grader.scenario}
        for scenario in self.covered_by_scenario:
            unmatched.difference_update(self.graders.names_matching(scenario))
            if not unmatched:
                return {}
        idle = {grader: [name for name in grader.scenario if name in unmatched] for grader in self.graders.all}
        return {grader: names for grader, names in idle.items() if names}

    @cached_property
    def gates(self) -> "list[Gate]":
        """The verdicts of `pass_if` on the scenarios of the covered runs."""
        if not any(grader.pass_if for grader in self.graders.all):
            return []
        from tracekit.grading.gates import judge_gates  # `fractions` is slow to load

        voters = [result.run for result in self.covered] if self.voters is None else self.voters
        return judge_gates(voters, self.result_cache)

    @cached_property
    def outvoted(self) -> set[str]:
        """The ids of the covered runs that fail, in a scenario whose `pass_if` doesn't."""
        if not self.gates:
            return set()
        gated = {run.id for gate in self.gates for run in gate.runs}
        in_failed_gate = {run.id for gate in self.gates if gate.verdict == "fail" for run in gate.runs}
        failing = {result.run.id for result in self.covered if result.ci_verdict == "fail"}
        return (failing & gated) - in_failed_gate

    @cached_property
    def rate_gate(self) -> RateGate | None:
        if self.min_pass_rate is None or not self.total:
            return None
        # Forks count apart, so that they can't outvote the runs that they were made from.
        gates = [
            RateGate(self.min_pass_rate, sum([result.ci_verdict == "pass" for result in results]), len(results))
            for results in grouped(self.graded, lambda result: bool(result.run.fork)).values()
        ]
        return min(gates, key=lambda gate: gate.share)

    @cached_property
    def within_rate(self) -> set[str]:
        """The ids of the runs that fail or are `unknown`, and that `min_pass_rate` makes room for.

        It makes none for a check that broke, a `contract` check that may have failed, or a `pass_if` that fails.
        """
        if self.rate_gate is None or not self.rate_gate.holds:
            return set()
        in_failed_gate = {run.id for gate in self.gates if gate.verdict == "fail" for run in gate.runs}
        ids = set()
        for result in self.covered:
            if result.ci_verdict in ("fail", "unknown") and result.run.id not in in_failed_gate:
                ids.add(result.run.id)
                for check in result.checks:
                    is_unmet_contract = check.contract and check.verdict != "pass" and not check.is_known_failure
                    if is_unmet_contract or check.verdict == "error":
                        ids.discard(result.run.id)
        return ids

    @cached_property
    def counted_failures(self) -> set[str]:
        """The ids of the covered runs that fail, and that neither a known gap nor a gate excuses."""
        return set(self._counted_failures())

    def _counted_failures(self) -> Iterator[str]:
        excused = self.outvoted | self.within_rate
        for result in self.covered:
            if result.ci_verdict == "fail" and result.run.id not in excused:
                yield result.run.id

    @cached_property
    def objections(self) -> list[Objection]:
        """What sets the exit status besides the runs and their `pass_if`."""
        return find_objections(self)

    @cached_property
    def exit_status(self) -> int:
        gate_verdicts = {gate.verdict for gate in self.gates}
        if self.contrast is None:
            has_failed = any(self._counted_failures()) or "fail" in gate_verdicts
        else:
            has_failed = bool(self.contrast.regressions)
        if has_failed or any(objection.verdict == "fail" for objection in self.objections):
            return FAILED

        undecided = {result.run.id for result in self.covered if result.ci_verdict in ("unknown", "error")}
        if undecided - self.within_rate or "unknown" in gate_verdicts or self.objections:
            return INCONCLUSIVE
        return FINE
