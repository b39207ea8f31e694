"""Reading and grading a store from Python."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import TYPE_CHECKING, Any

from tracekit.core.errors import TracekitError
from tracekit.core.run import Run
from tracekit.core.text import clip, plural
from tracekit.core.transcript import Round, Transcript
from tracekit.core.verdicts import Outcome, Verdict
from tracekit.grading.evaluator import Evaluator
from tracekit.grading.rates import read_rate
from tracekit.grading.results import RunResult
from tracekit.project.project import PathLike, Project
from tracekit.project.selection import Selection

if TYPE_CHECKING:
    from duckdb import DuckDBPyRelation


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
    score: float | None = None
    """The weighted mean of its checks' scores, or None if one is missing."""
    category: str | None = None
    facts: dict[str, Any] = field(default_factory=dict)


class GradedTranscript(Transcript):
    """A stored run's transcript, with its verdicts under today's graders. It is graded when one is first read."""

    __slots__ = ("_grade",)

    def __init__(self, transcript: Transcript, grade: Callable[[], GradedRun]) -> None:
        super().__init__(transcript.run, transcript.rounds, transcript.facts, transcript._detail, transcript.caveats)
        self._grade = cache(grade)

    def __repr__(self) -> str:
        rounds = plural(len(self.rounds), "round")
        return f"<run {self.run.short_id}: {self.run.title}, {rounds}, {plural(len(self.calls), 'tool call')}>"

    @property
    def verdict(self) -> Verdict | None:
        return self._grade().verdict

    @property
    def score(self) -> float | None:
        return self._grade().score

    @property
    def failure_mode(self) -> str | None:
        return self._grade().failure_mode

    @property
    def category(self) -> str | None:
        return self._grade().category

    @property
    def checks(self) -> dict[str, Outcome]:
        return self._grade().checks

    @property
    def causes(self) -> dict[str, str]:
        return self._grade().causes

    def narrowed(self, rounds: list[Round], view: type[Transcript] | None = None) -> Transcript:
        """Narrow the scope. The result has no verdicts, since those are the whole run's."""
        return super().narrowed(rounds, view or Transcript)


@dataclass(frozen=True)
class Grades:
    """The result of `grade`."""

    runs: list[GradedRun]
    """The graded runs that the totals cover."""
    flips: list[GradedRun]
    exit_status: int
    """As `tracekit grade` would exit."""


def graded_run(result: RunResult, transcript: Transcript) -> GradedRun:
    checks = {check.name: check.outcome for check in result.checks}
    causes = {check.name: check.cause for check in result.checks if check.cause}
    return GradedRun(
        run=result.run,
        verdict=result.verdict,
        failure_mode=result.failure_mode,
        checks=checks,
        before=result.before,
        causes=causes,
        score=result.score,
        category=result.category,
        facts=transcript.facts,
    )


def _selection(**filters: Any) -> Selection:
    for name, value in filters.items():
        if isinstance(value, list | tuple | set):
            raise TracekitError(f"`{name}` takes one text; for several values, write SQL's `in (…)` in `where`")
    return Selection(**filters)


def _with_verdicts(project: Project, transcripts: Iterable[Transcript]) -> Iterator[GradedTranscript]:
    """Give transcripts their verdicts. The graders load late, so that runs can be read despite a mistake in one."""

    @cache
    def evaluator() -> Evaluator:
        project.require_graders()
        return project.evaluator()

    remember_once = cache(project.remember_graders)

    def grade_run(stored: Run) -> GradedRun:
        # It is read again, since the caller may have changed the transcript that it was given.
        transcript = project.catalog.transcript(stored)
        result = evaluator().grade(transcript)
        remember_once(evaluator())
        return graded_run(result, transcript)

    for transcript in transcripts:
        yield GradedTranscript(transcript, partial(grade_run, transcript.run))


def run(id: str, *, store: PathLike | None = None, graders: PathLike | None = None) -> GradedTranscript:
    """Read one stored run, by any unique prefix of its id."""
    if not isinstance(id, str):
        raise TracekitError(f"a run's id is text, such as `transcript.run.id`, and not {clip(repr(id), 60)}")
    project = Project(store, graders).anchored()
    return next(_with_verdicts(project, [project.catalog.find(id)]))


def runs(
    *,
    recording: str | None = None,
    scenario: str | None = None,
    model: str | None = None,
    verdict: str | None = None,
    check: str | None = None,
    tag: str | None = None,
    where: str | None = None,
    store: PathLike | None = None,
    graders: PathLike | None = None,
) -> Iterator[GradedTranscript]:
    """Read the stored runs. The arguments narrow them as the commands' options of the same names do."""
    project = Project(store, graders).anchored()
    selection = _selection(
        recording=recording, scenario=scenario, model=model, verdict=verdict, check=check, tag=tag, where=where
    )
    return _with_verdicts(project, project.catalog.transcripts(project.select(selection)))


def sql(
    query: str,
    *,
    params: Sequence[Any] | Mapping[str, Any] | None = None,
    recording: str | None = None,
    scenario: str | None = None,
    model: str | None = None,
    verdict: str | None = None,
    check: str | None = None,
    tag: str | None = None,
    where: str | None = None,
    store: PathLike | None = None,
    graders: PathLike | None = None,
) -> "DuckDBPyRelation":
    """Query the views of `tracekit sql`, as the store and the graders are now. `params` fill each `?` or `$name`."""
    from tracekit.exporting.rows import open_database  # it loads DuckDB

    project = Project(store, graders)
    project.require_graders()
    selection = _selection(
        recording=recording, scenario=scenario, model=model, verdict=verdict, check=check, tag=tag, where=where
    )
    return open_database(project, selection).relation(query, params)


def grade(
    *,
    recording: str | None = None,
    scenario: str | None = None,
    model: str | None = None,
    check: str | None = None,
    tag: str | None = None,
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
    selection = _selection(
        recording=recording, scenario=scenario, model=model, check=check, tag=tag, where=where, every_run=all
    )
    rate = None if min_pass_rate is None else read_rate(min_pass_rate)
    evaluator = project.evaluator(flips=True, against=against)
    grading = project.grade(selection, evaluator, afresh=True, min_pass_rate=rate, require_all=require_all)
    grading.word_reasons(grading.graded)

    def with_facts(results: Iterable[RunResult]) -> list[GradedRun]:
        return [graded_run(result, project.catalog.transcript(result.run)) for result in results]

    return Grades(with_facts(grading.graded), with_facts(grading.flips), grading.exit_status)
