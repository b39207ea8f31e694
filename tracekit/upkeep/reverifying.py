"""`grade --run-verifiers`: running today's verifiers on the rebuilt files of stored runs, and keeping the results."""

import asyncio
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from msgspec.structs import replace

from tracekit.core.errors import TracekitError
from tracekit.core.grouping import grouped
from tracekit.core.run import Run
from tracekit.core.terminal import Screen
from tracekit.core.text import plural
from tracekit.core.workspace import Verification, WorkspaceResult
from tracekit.grading.evaluator import Evaluator
from tracekit.grading.graders import Graders
from tracekit.project.project import Project
from tracekit.project.selection import Selection
from tracekit.project.workspaces import named_workspace
from tracekit.record.commands import Commands
from tracekit.record.launch import RunLabel
from tracekit.record.verifier import run_verifier
from tracekit.record.workspaces import explain_failure
from tracekit.store.layout import REWRITE_LOCK
from tracekit.store.publishing import Publication
from tracekit.store.records import FORMAT_WITH_WORKSPACES, Label
from tracekit.store.writer import Writer
from tracekit.upkeep.checkout import find_original, rebuild
from tracekit.workspaces.copies import folder_for_copy

# Results are ordered by their times, and the last may be from a clock that was ahead of this one.
_TICK_SECONDS = 1e-3


@dataclass
class Reverification:
    """The results of running the verifiers again."""

    verdicts: Counter[str] = field(default_factory=Counter)
    new: dict[str, Verification] = field(default_factory=dict)  # those that say something new, by run id
    skipped: Counter[str] = field(default_factory=Counter)  # how many runs, by the reason
    has_edited_inputs: bool = False  # some run's result changed, though its verifier's command didn't
    stop_status: int = 0  # the exit status, if a signal stopped it

    def with_flips(self, evaluator: Evaluator, project: Project) -> Evaluator:
        """Give an evaluator a baseline that sees the runs as they were before these results."""
        if not self.new or evaluator.against is not None:
            return evaluator
        baseline = evaluator.baseline
        # An edit of a hidden test is no edit of the graders, so their last one is not what flips are counted from.
        if baseline is None or self.has_edited_inputs:
            baseline = project.graders(evaluator.graders.judgements.judge)
        baseline.judgements.verifiers.unseen = frozenset(verification.at for verification in self.new.values())
        return Evaluator(evaluator.graders, baseline=baseline, mode_order=evaluator.mode_order)


def run_verifiers(project: Project, selection: Selection, *, jobs: int) -> Reverification:
    """Run the verifier of each selected run that had a workspace, even if it seems to be unchanged.

    Only a grader's verifier is run, and never a stored one, since a store may come from a pull request.
    """
    project.require_store()
    project.store.make_folder("")  # a store that can't be written to is refused before anything is run
    warn_once = cache(project.warn)
    runner = _Runner(project, project.graders(), Commands(interactive=False), Reverification(), warn_once)
    runs = project.select(selection)

    async def verify_all() -> None:
        with runner.commands.passing_signals():
            await runner.commands.run_each(runs, runner.verify, jobs=jobs)

    try:
        asyncio.run(verify_all())
    finally:
        _store_verifications(project, runner.outcome.new)
    runner.outcome.stop_status = runner.commands.stop_status
    return runner.outcome


class _Runner(NamedTuple):
    """Verifies one run at a time, and adds the result to `outcome`."""

    project: Project
    graders: Graders
    commands: Commands
    outcome: Reverification
    warn: Callable[[str], None]

    async def verify(self, run: Run) -> int:
        result = self.project.catalog.transcript(run).detail.workspace
        if result is None:
            return 0
        command = self.graders.verifier(run.scenario)
        try:
            if command is None:
                raise TracekitError(f"no grader gives {run.scenario} a `verifier`")
            verification = await self._run_on_rebuilt_files(command, run, result)
        except TracekitError as error:
            self.outcome.skipped[str(error)] += 1
            return 0
        if self.commands.stopped.is_set():
            return 0

        self.outcome.verdicts[verification.verdict] += 1
        last = result.verifications[-1] if result.verifications else None
        if last is None:
            self.outcome.new[run.id] = verification
        elif not _says_the_same(last, verification):
            self.outcome.new[run.id] = replace(verification, at=max(verification.at, last.at + _TICK_SECONDS))
            if last.key == verification.key:
                self.outcome.has_edited_inputs = True
        return 0

    async def _run_on_rebuilt_files(self, command: str, run: Run, result: WorkspaceResult) -> Verification:
        if result.diff.omission:
            raise TracekitError(result.diff.omission)
        places = [
            named_workspace(self.project, self.graders, run.scenario),
            self.project.root / result.workspace.source,
        ]
        original = await asyncio.to_thread(find_original, self.project, result, places)
        label = RunLabel(run.scenario, run.trial)
        with folder_for_copy(original) as folder:
            copy = await asyncio.to_thread(rebuild, result, original, folder)
            verification = await run_verifier(command, copy, label, self.commands, self.project.secrets())
            explain_failure(verification, copy, self.project, self.warn)
            return verification


def _says_the_same(first: Verification, second: Verification) -> bool:
    """Say whether one verifier gave the same status twice. Its output doesn't count, since that has timings."""
    return first.key == second.key and first.inputs == second.inputs and first.exit_status == second.exit_status


def _store_verifications(project: Project, verifications: dict[str, Verification]) -> None:
    """Store results as labels, which follow their runs through copies, prunes and merges."""
    if not verifications:
        return
    store = project.store
    secrets = project.secrets()
    with store.lock(REWRITE_LOCK), Publication(store) as publication:
        project.refresh_if_changed()
        catalog = project.catalog
        runs = [run for run in catalog.runs if run.id in verifications]
        for home, transcripts in grouped(catalog.transcripts(runs), lambda one: one.detail.origin.home).items():
            recording = transcripts[0].run.recording
            with Writer.staged(store, recording, secrets, home, publication, format=FORMAT_WITH_WORKSPACES) as writer:
                for transcript in transcripts:
                    writer.add_label(Label(transcript.run.id, verification=verifications[transcript.run.id]), {})
    project.refresh()


def print_reverification(screen: Screen, outcome: Reverification) -> None:
    total = outcome.verdicts.total()
    if total:
        words = {"pass": "passed", "fail": "failed", "unknown": "gave no verdict"}
        counts = [
            f"{outcome.verdicts[verdict]:,} {word}" for verdict, word in words.items() if outcome.verdicts[verdict]
        ]
        screen.line((f"Ran the verifier on {plural(total, 'run')}: ", "bold"), ", ".join(counts))
    elif not outcome.skipped and not outcome.stop_status:
        screen.line(("No verifier was run, since none of these runs had a workspace.", "unknown"))
    for reason, count in outcome.skipped.items():
        screen.line((f"{plural(count, 'run')} could not be verified: {reason}", "unknown"))
