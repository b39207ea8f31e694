"""Proving patches: the history is graded again under the text that they would write."""

from functools import cached_property
from typing import NamedTuple

from tracekit.advice import controls
from tracekit.advice.fix.evidence import Evidence
from tracekit.advice.fix.grader_file import GraderFile
from tracekit.advice.fix.patches import Patch, Reloaded, clash
from tracekit.advice.proofs.edits import without_doubts
from tracekit.advice.proofs.search import prove
from tracekit.advice.proofs.toolbox import Toolbox
from tracekit.checks.compiler import Check
from tracekit.checks.values import canonical
from tracekit.core.errors import FileError
from tracekit.core.grouping import grouped
from tracekit.core.run import Run
from tracekit.core.text import printable
from tracekit.core.verdicts import Verdict
from tracekit.grading.evaluator import Evaluator
from tracekit.grading.graders import Grader, Graders
from tracekit.grading.pins import pin_key

_RUNS_ALTERED = 3
_SCENARIOS_SILENCED = 200


class Refuted(Exception):
    """Some patches must not be made. The message says why, as a clause about "it"."""


class Flip(NamedTuple):
    """A run whose verdict the patches change. None is no verdict, where no check applies."""

    run: Run
    before: Verdict | None
    after: Verdict | None

    @property
    def is_loss(self) -> bool:
        return self.before == "pass"


class Proved(NamedTuple):
    """What some patches would do."""

    flips: list[Flip]
    check_verdicts: dict[str, Verdict]  # by run id, the verdict of the first patch's check
    silent_scenarios: list[str]  # those that an agent which says and does nothing would pass, and doesn't today
    check_passes_silence: bool  # an edited check would, and doesn't today
    also_changed: list[str]  # the places of the other checks and conditions that a YAML anchor passes the edit on to


class _Written(NamedTuple):
    """The check that a patch writes, as it is loaded from the patched file."""

    check: Check
    grader: Grader
    before: Check | None


class Prover:
    """Grades the history under patches."""

    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence
        self._graders = evidence.grading.graders
        self._runs_by_scenario = evidence.runs_by_scenario

    @cached_property
    def _scenarios_by_grader(self) -> dict[Grader, list[str]]:
        scenarios: dict[Grader, list[str]] = {grader: [] for grader in self._graders.all}
        for scenario in self._runs_by_scenario:
            for grader in self._graders.matching(scenario):
                scenarios[grader].append(scenario)
        return scenarios

    def prove(self, patches: list[Patch]) -> Proved:
        """Raises Refuted if the patches go against a pin or the truth, or leave a check that can't fail."""
        changed = _changed_graders(patches)
        written = [_written_check(patch, changed) for patch in patches]
        scenarios = [patch.scenario for patch in patches if patch.scenario]
        for before, edited in changed:
            if edited.cases:  # after an edit to a table, it has only the edited rows
                scenarios += [name for name in edited.scenario if name in self._runs_by_scenario]
            elif before:
                scenarios += self._scenarios_by_grader[before]
        scenarios = list(dict.fromkeys(scenarios))
        evaluator = self._evaluator(changed, scenarios)

        catalog = self._evidence.grading.catalog
        runs = catalog.in_order(run for name in scenarios for run in self._runs_by_scenario[name])

        flips = []
        check_verdicts = {}
        failing_checks = set()
        for run in runs:
            transcript = self._evidence.transcript(run)
            conditions, outcomes, baseline_outcomes = evaluator.evaluate(transcript)
            after = evaluator.conclude(conditions, outcomes, baseline_outcomes).verdict
            checks = [check for grader in conditions.graders for check in grader.checks]
            for check, outcome in zip(checks, outcomes, strict=True):
                if outcome.verdict == "fail":
                    failing_checks.add(check.content)
                if check.content == written[0].check.content:
                    check_verdicts[run.id] = outcome.verdict
            self._uphold_pins_of_checks(run, [outcome.verdict for outcome in outcomes])
            if after != self._evidence.results[run.id].verdict:
                flips.append(self._flip(run, after))

        for one in written:
            if one.check in one.grader.checks and one.check.content not in failing_checks:
                self._prove_that_it_can_fail(one, evaluator, runs)
        also_changed = _also_changed(changed, written)
        silent_scenarios, check_passes_silence = self._passes_of_silent_agent(evaluator, written, scenarios)
        return Proved(flips, check_verdicts, silent_scenarios, check_passes_silence, also_changed)

    def _evaluator(self, changed: list[Reloaded], scenarios: list[str]) -> Evaluator:
        replacements = {before: after for before, after in changed if before}
        todays = dict.fromkeys(grader for scenario in scenarios for grader in self._graders.matching(scenario))
        graders = [replacements.get(grader, grader) for grader in todays]
        graders += [after for before, after in changed if before is None]
        return Evaluator(Graders(graders, self._graders.sources, self._graders.judgements))

    def _uphold_pins_of_checks(self, run: Run, verdicts: list[Verdict]) -> None:
        """Refute the patches if a pinned check loses its verdict. A check that they add comes after all the others."""
        grading = self._evidence.grading
        if run.id not in grading.pins_by_run:
            return
        for check, after in zip(self._evidence.results[run.id].checks, verdicts, strict=False):
            pin = grading.pins.get(pin_key(run.id, check.name))
            if pin and pin.verdict == check.verdict and pin.verdict != after:
                raise Refuted(f"it would break the pin of {check.name} on {printable(run.title_and_id)}")

    def _flip(self, run: Run, after: Verdict | None) -> Flip:
        statement = self._evidence.statements.get(run.id)
        before = self._evidence.results[run.id].verdict
        # A run that becomes `unknown` has not gone against a statement, unless it agreed with it before.
        if statement and statement.verdict != after and (statement.verdict == before or after != "unknown"):
            name = printable(run.title_and_id)
            if statement.basis == "pins":
                raise Refuted(f"it would break the pin of {name}")
            raise Refuted(f"it would flip {name}, which ought to {statement.verdict}")
        return Flip(run, before, after)

    def _prove_that_it_can_fail(self, written: _Written, evaluator: Evaluator, runs: list[Run]) -> None:
        check, grader, _ = written
        own_runs = [run for run in runs if run.model_calls and grader in evaluator.graders.matching(run.scenario)]
        transcripts = [self._evidence.transcript(run) for run in own_runs[:_RUNS_ALTERED]]
        toolbox = Toolbox()
        for transcript in transcripts:
            toolbox.add(transcript)
        as_written = grader.as_written(check)
        for transcript in transcripts:
            if prove(as_written, [], without_doubts(transcript, grader.reply_from), toolbox).can_fail:
                return
        raise Refuted("it would leave a check that no run is known to fail")

    def _passes_of_silent_agent(
        self, evaluator: Evaluator, written: list[_Written], scenarios: list[str]
    ) -> tuple[list[str], bool]:
        silent_scenarios = []
        check_passes = False
        for scenario in scenarios[:_SCENARIOS_SILENCED]:
            run = next((run for run in self._runs_by_scenario[scenario] if run.complete and run.model_calls), None)
            if run is None:
                continue
            silent = controls.silent(without_doubts(self._evidence.transcript(run), ()))
            passed_before = self._evidence.grading.evaluator.grade(silent).verdict == "pass"
            if evaluator.grade(silent).verdict == "pass" and not passed_before:
                silent_scenarios.append(scenario)
            for check, _, before in written:
                if before and before.test(silent).verdict != "pass" and check.test(silent).verdict == "pass":
                    check_passes = True
        return silent_scenarios, check_passes


def _changed_graders(patches: list[Patch]) -> list[Reloaded]:
    if clash(patches):
        raise Refuted("it would change the same text twice")
    reloaded: list[Reloaded] = []
    for file, own in grouped(patches, lambda patch: patch.file).items():
        try:
            versions = file.reloaded(own)
        except FileError:
            raise _not_written() from None
        # An edit to a table changes what a check is given, and not the check.
        reloaded += filter(_has_other_checks, versions) if isinstance(file, GraderFile) else versions
    edited = [one.before for one in reloaded if one.before]
    if len(set(edited)) < len(edited):
        raise Refuted("it would edit both a grader and its table; apply one, and then run `tracekit fix` again")
    return reloaded


def _has_other_checks(reloaded: Reloaded) -> bool:
    return reloaded.before is None or _contents(reloaded.before) != _contents(reloaded.after)


def _contents(grader: Grader) -> list[str]:
    return [check.content for check in grader.conditions_and_checks]


def _also_changed(changed: list[Reloaded], written: list[_Written]) -> list[str]:
    edited = {id(one.before.source) for one in written if one.before}
    meant = {one.check for one in written}
    places = []
    for before, after in changed:
        for old, new in zip(before.conditions_and_checks if before else [], after.conditions_and_checks, strict=False):
            is_the_same_check = id(old.source) in edited and new in after.checks
            if old.content != new.content and new not in meant and not is_the_same_check:
                places.append(f"{after.path}:{old.line}")
    return list(dict.fromkeys(places))


def _written_check(patch: Patch, changed: list[Reloaded]) -> _Written:
    """Find a patch's check in the patched graders, which shows that the text reads back as it was meant."""
    meant = canonical(patch.check)
    for before, after in changed:
        if before is not patch.grader:
            continue
        earlier = before.conditions_and_checks if before else []
        for position, check in enumerate(after.conditions_and_checks):
            if canonical(check.source) == meant:
                return _Written(check, after, earlier[position] if position < len(earlier) else None)
    raise _not_written()


def _not_written() -> Refuted:
    return Refuted("it can't be written into the file without changing the file's layout")
