"""Reading and grading a store from Python."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from tracekit.core.run import Run
from tracekit.core.transcript import Transcript
from tracekit.core.verdicts import Outcome, Verdict
from tracekit.grading.rates import read_rate
from tracekit.grading.results import RunResult
from tracekit.project.project import PathLike, Project
from tracekit.project.selection import Selection


@dataclass(frozen=True)
class GradedRun:
    """One run with its verdicts."""

    run: Run
    verdict: Verdict | None
    """None where no check applies."""
    failure_mode: str | None
    checks: dict[str, Outcome]
    """By name, in the graders' order."""
    before: Verdict | None
    """Under the graders from before their last edit, or at `against`."""
    causes: dict[str, str] = field(default_factory=dict)
    """By the name of each failed check: a label that is the same for runs that failed in the same way."""


@dataclass(frozen=True)
class Grades:
    """The result of `grade`."""

    runs: list[GradedRun]
    """The graded runs that the totals cover."""
    flips: list[GradedRun]
    exit_status: int
    """As `tracekit grade` would exit."""


def graded_run(result: RunResult) -> GradedRun:
    checks = {check.name: check.outcome for check in result.checks}
    causes = {check.name: check.cause for check in result.checks if check.cause}
    return GradedRun(
        run=result.run,
        verdict=result.verdict,
        failure_mode=result.failure_mode,
        checks=checks,
        before=result.before,
        causes=causes,
    )


def runs(
    *,
    recording: str | None = None,
    scenario: str | None = None,
    model: str | None = None,
    verdict: str | None = None,
    check: str | None = None,
    where: str | None = None,
    store: PathLike | None = None,
    graders: PathLike | None = None,
) -> Iterator[Transcript]:
    """Read the stored runs. The arguments narrow them as the commands' options of the same names do."""
    project = Project(store, graders)
    selection = Selection(
        recording=recording, scenario=scenario, model=model, verdict=verdict, check=check, where=where
    )
    return project.catalog.transcripts(project.select(selection))


def grade(
    *,
    recording: str | None = None,
    scenario: str | None = None,
    model: str | None = None,
    check: str | None = None,
    where: str | None = None,
    all: bool = False,
    against: str | None = None,
    min_pass_rate: str | float | None = None,
    require_all: bool = False,
    store: PathLike | None = None,
    graders: PathLike | None = None,
) -> Grades:
    """Do what `tracekit grade` does, with the options of the same names."""
    project = Project(store, graders)
    project.require_graders()
    selection = Selection(recording=recording, scenario=scenario, model=model, check=check, where=where, every_run=all)
    rate = None if min_pass_rate is None else read_rate(min_pass_rate)
    evaluator = project.evaluator(flips=True, against=against)
    grading = project.grade(selection, evaluator, afresh=True, min_pass_rate=rate, require_all=require_all)
    return Grades(list(map(graded_run, grading.graded)), list(map(graded_run, grading.flips)), grading.exit_status)
