"""What is known about the runs: their expected verdicts, and which of them count towards a consensus.

A *witness* is a run that counts: one that is not stale, not a fork, and not a replay of another witness.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from typing import Literal, NamedTuple

from tracekit.advice.coverage import applied_checks
from tracekit.advice.truth import known_verdicts
from tracekit.checks.compiler import Check
from tracekit.core.grouping import grouped
from tracekit.core.run import Run, originals_of
from tracekit.core.transcript import Transcript
from tracekit.core.verdicts import Verdict
from tracekit.grading.agreement import is_consensus
from tracekit.grading.graders import Grader
from tracekit.grading.pins import pin_key
from tracekit.grading.results import CheckResult, RunResult
from tracekit.grading.stimulus import stale_runs
from tracekit.project.project import Project
from tracekit.project.selection import Selection

Basis = Literal["named", "pins", "truth", "consensus"]
STRONGEST_FIRST: tuple[Basis, ...] = ("named", "pins", "truth", "consensus")


class Statement(NamedTuple):
    """What a run's verdict ought to be, and who says so."""

    verdict: Verdict
    basis: Basis


class CheckOnRun(NamedTuple):
    """One run's result on one check."""

    result: RunResult
    check: CheckResult

    @property
    def run(self) -> Run:
        return self.result.run


class CheckRecord(NamedTuple):
    """One check as it is written, with how it did on every stored run."""

    grader: Grader
    check: Check
    tried: list[CheckOnRun]

    @property
    def name(self) -> str:
        return self.tried[0].check.name if self.tried else self.check.name or self.check.kind


class Evidence:
    """The whole history, graded. A selection says which runs a fix is sought for, and never hides one from a proof."""

    def __init__(self, project: Project, selection: Selection, named: Sequence[str], truth: str | None) -> None:
        evaluator = project.evaluator()
        self.grading = project.grade(Selection(every_run=True), evaluator, remember=False)
        self.root = project.root
        self.results = {result.run.id: result for result in self.grading.selected}
        self.runs_by_scenario = grouped(project.catalog.runs, lambda run: run.scenario)
        self.named = [project.catalog.find(prefix).run for prefix in named]
        selected = project.select_or_warn(selection, evaluator)
        self.selected = {run.id for run in self.named or selected}

        self.statements = {run.id: Statement("pass", "named") for run in self.named}
        for run_id, verdict in known_verdicts(self.grading, truth).items():
            if verdict != "pass" or run_id not in self.statements:
                self.statements[run_id] = Statement(verdict, "pins" if run_id in self.grading.pins else "truth")

        # A filter on verdicts must not hide the passing runs that the failing ones have to outnumber.
        voters = [] if self.named else project.select(selection.without_verdict_filters)
        stale = stale_runs(voters, evaluator.graders.stimuli, project.root, project.own_paths)
        self.witnesses = _independent(run for run in voters if run.id not in stale and not run.fork)
        self._transcripts: dict[str, Transcript] = {}
        self._pinned_on_check: set[str] = set()

    def about(self, record: CheckRecord) -> "Evidence":
        """Return the evidence on one check, in which that check's pins overrule what is said of their whole runs."""
        pins = self.grading.pins
        keys = {tried.run.id: pin_key(tried.run.id, tried.check.name) for tried in record.tried} if pins else {}
        own = {run_id: Statement(pins[key].verdict, "pins") for run_id, key in keys.items() if key in pins}
        if not own:
            return self
        evidence = copy(self)
        evidence.statements = self.statements | own
        evidence._pinned_on_check = set(own)
        return evidence

    def notes(self) -> Iterator[str]:
        """Say why no fix can be sought for some of the named runs."""
        for run in self.named:
            name = run.title_and_id
            statement = self.statements[run.id]
            verdict = self.results[run.id].verdict
            if statement.verdict != "pass":
                yield f"{name} ought to fail, by {'its pin' if statement.basis == 'pins' else '--truth'}"
            elif verdict is None:
                yield f"no check applies to {name}; `tracekit init` writes a first grader"
            elif verdict == "pass":
                yield f"{name} passes already; if it ought to fail, `tracekit pin {run.short_id} fail` says so"
            elif run.incomplete:
                yield f"{name} can't pass under any grader, since it is incomplete: {run.incomplete}"

    def expected_verdict(self, run: Run) -> Verdict | None:
        statement = self.statements.get(run.id)
        return statement.verdict if statement else None

    def is_misjudged(self, tried: CheckOnRun) -> bool:
        """Say whether a selected run lacks its expected verdict, and this check is partly the cause."""
        if tried.run.id not in self.selected:
            return False
        if self.expected_verdict(tried.run) == "pass":
            return tried.check.verdict != "pass" and tried.run.complete
        verdict = tried.check.verdict if tried.run.id in self._pinned_on_check else tried.result.verdict
        return self.expected_verdict(tried.run) == "fail" and verdict == "pass"

    def passing_witnesses(self, tried: list[CheckOnRun]) -> list[Run]:
        """Return the witnesses that pass a check, and so support it as it is."""
        passing = [one.run for one in tried if one.check.verdict == "pass"]
        return [run for run in passing if run.id in self.witnesses and self.expected_verdict(run) != "fail"]

    def failing_witnesses(self, tried: list[CheckOnRun]) -> list[CheckOnRun]:
        """Return the witnesses that fail a check. Incomplete and stalled runs don't count against it."""
        return [
            one
            for one in tried
            if one.check.verdict == "fail"
            and one.run.id in self.witnesses
            and one.run.id in self.selected
            and self.expected_verdict(one.run) != "fail"
            and one.run.complete
            and not one.run.stalled
            and not one.check.known_gap
        ]

    def check_records(self) -> list[CheckRecord]:
        """Gather the results by check. Graders that share a check through a YAML anchor share its record."""
        records: dict[int, CheckRecord] = {}
        for grader in self.grading.graders.all:
            for check in grader.checks:
                records.setdefault(id(check.source), CheckRecord(grader, check, []))
        for result, named, check_result in applied_checks(self.grading):
            records[id(named.check.source)].tried.append(CheckOnRun(result, check_result))
        return list(records.values())

    def keep_open(self, runs: Iterable[Run]) -> None:
        """Read runs that will be needed repeatedly, and keep them in memory."""
        catalog = self.grading.catalog
        wanted = {run.id: run for run in runs if run.id not in self._transcripts}
        for transcript in catalog.transcripts(catalog.in_order(wanted.values())):
            self._transcripts[transcript.run.id] = transcript

    def transcript(self, run: Run) -> Transcript:
        return self._transcripts.get(run.id) or self.grading.catalog.transcript(run)


def _independent(runs: Iterable[Run]) -> set[str]:
    """Return the ids of the runs, with one for each run and all the replays of it."""
    runs = list(runs)
    originals = originals_of([run for run in runs if run.replays])
    one_for_each_original = {originals.get(run.id, run.id): run.id for run in runs}
    return set(one_for_each_original.values())


def outweigh(agreeing: list[Run], passing: list[Run]) -> bool:
    """Say whether runs that fail alike outweigh those that pass: run for run, and with one vote for each model."""
    if not is_consensus(len(agreeing), len(passing)):
        return False
    runs_by_model = Counter(run.model for run in [*agreeing, *passing])

    def votes(runs: list[Run]) -> float:
        return sum(1 / runs_by_model[run.model] for run in runs)

    return votes(agreeing) > votes(passing)


def models_of(runs: Iterable[Run]) -> list[str]:
    return sorted({run.model for run in runs if run.model})
