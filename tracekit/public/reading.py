"""Reading and grading a store from Python."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tracekit.core.run import Run
from tracekit.core.transcript import Transcript
from tracekit.core.verdicts import Outcome, Verdict
from tracekit.grading.evaluation import Mark
from tracekit.grading.selection import Selection
from tracekit.grading.totals import graded
from tracekit.project.project import PathLike, Project


@dataclass(frozen=True)
class GradedRun:
    run: Run
    verdict: Verdict | None
    """None where no check applies."""
    failure_mode: str | None
    checks: dict[str, Outcome]
    """By name, in the graders' order."""
    before: Verdict | None
    """Under the graders from before their last edit, or at `against`."""


@dataclass(frozen=True)
class Grades:
    runs: list[GradedRun]
    """The graded runs that the totals cover."""
    flips: list[GradedRun]
    exit_status: int
    """As `tracekit grade` would exit."""


def graded_run(run: Run, mark: Mark, outcomes: Sequence[Outcome]) -> GradedRun:
    checks = {check.name: outcome for check, outcome in zip(mark.checks, outcomes, strict=True)}
    return GradedRun(run, mark.verdict, mark.failure_mode, checks, mark.before)


def runs(
    *,
    recording: str | None = None,
    scenario: str | None = None,
    model: str | None = None,
    verdict: str | None = None,
    where: str | None = None,
    store: PathLike | None = None,
    graders: PathLike | None = None,
) -> Iterator[Transcript]:
    """The stored runs, narrowed as by the commands' options of the same names."""
    project = Project(store, graders)
    return project.catalog.transcripts(project.runs(Selection(recording, scenario, model, verdict, where)))


def grade(
    *,
    recording: str | None = None,
    scenario: str | None = None,
    model: str | None = None,
    where: str | None = None,
    all: bool = False,
    against: str | None = None,
    store: PathLike | None = None,
    graders: PathLike | None = None,
) -> Grades:
    """What `tracekit grade` does, with the options of the same names."""
    selection = Selection(recording, scenario, model, None, where)
    grading = Project(store, graders).grade(selection, every_run=all, against=against)

    def described(run: Run, mark: Mark) -> GradedRun:
        return graded_run(run, mark, [check.outcome for check in grading.results.checks(run)])

    covered = [described(*one) for one in graded(grading.covered)]
    return Grades(covered, [described(*one) for one in grading.flips], grading.exit_status)
