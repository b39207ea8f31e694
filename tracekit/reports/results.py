"""Grading runs for `report`, `compare` and `timing`, and the pass interval and mean score of a grading."""

from tracekit.core.grouping import grouped
from tracekit.grading.grading import Grading
from tracekit.grading.results import RunResult
from tracekit.project.project import Project
from tracekit.project.selection import Selection
from tracekit.reports.score_statistics import MeanScore, mean_with_interval
from tracekit.reports.statistics import wilson


def grade_or_warn(project: Project, selection: Selection) -> Grading:
    """Grade a selection with today's graders, and warn if there are runs but no graders."""
    if project.catalog.shards and not project.graders_path.exists():
        project.warn(f"there are no graders at {project.graders_path}")
    return project.grade(selection)


def by_model(trials: list[RunResult]) -> dict[str | None, list[RunResult]]:
    """Split one scenario's trials by model.

    A run that died before its first call names no model. Where the others all name the same, it is a trial of that one.
    """
    groups = grouped(trials, lambda trial: trial.run.model)
    named = [model for model in groups if model is not None]
    if len(named) == 1:
        return {named[0]: trials}
    return groups


def pass_interval(grading: Grading) -> tuple[float, float]:
    """Return the 95% interval of a grading's pass rate."""
    return wilson(grading.passed, grading.total)


def scores_of(grading: Grading) -> list[float]:
    return [result.score for result in grading.covered if result.score is not None]


def mean_score(grading: Grading) -> MeanScore | None:
    """Average the scores of the runs that have one. Returns None if none has."""
    scores = scores_of(grading)
    return mean_with_interval(scores) if scores else None
