"""Reports, comparisons and timings, from stored runs alone."""

from collections.abc import Sequence

from msgspec.structs import replace

from tracekit.core.errors import TracekitError
from tracekit.core.text import did_you_mean
from tracekit.grading.grading import Grading
from tracekit.grading.results import RunResult
from tracekit.project.project import Project
from tracekit.project.selection import EVERYTHING, Selection, recording_named
from tracekit.reports.comparison import Comparison, Side
from tracekit.reports.report import Report, check_grouping
from tracekit.reports.timing import Timing
from tracekit.store.layout import LATEST


def report(
    project: Project, selection: Selection = EVERYTHING, *, by: str | None = None, every_run: bool = False
) -> Report:
    """`by` is model, recording or fact:PATH."""
    check_grouping(by)
    selection = replace(selection, every_run=every_run, per_model=by == "model")
    report = Report(_grade(project, selection), by)
    report.in_detail = bool(selection.scenario)
    return report


def compare(project: Project, baseline: str, candidate: str, selection: Selection = EVERYTHING) -> Comparison:
    """Each side is a recording, or else a model, and both are graded by today's graders."""
    project.catalog.require_runs()
    selected = _grade(project, replace(selection, every_run=True)).selected
    a, b = (_side(name, project, selected) for name in (baseline, candidate))
    if both := {one.run.id for one in a.runs} & {one.run.id for one in b.runs}:
        project.warn(f"{a.name} and {b.name} have {len(both):,} of their runs in common, which hides any difference")
    return Comparison(a, b)


def timing(
    project: Project,
    selection: Selection = EVERYTHING,
    prefixes: Sequence[str] = (),
    *,
    by: str | None = None,
    every_run: bool = False,
) -> Timing:
    """With `prefixes`, only the runs whose ids begin so, whether or not they are current."""
    grading = _grade(project, replace(selection, ids=tuple(prefixes), every_run=every_run))
    return Timing(grading, by, in_detail=bool(prefixes))


def _grade(project: Project, selection: Selection) -> Grading:
    if project.catalog.shards and not project.graders_path.exists():
        project.warn(f"there are no graders at {project.graders_path}")
    return project.grade(selection)


def _side(name: str, project: Project, selected: list[RunResult]) -> Side:
    stored = project.catalog.runs
    recordings = {run.recording for run in stored}
    if name in recordings or (name == LATEST and stored):
        name = recording_named(name, project.catalog)
        return Side(name, [one for one in selected if one.run.recording == name])
    # A model's name may be the start of another's, so only a glob takes in several.
    if of_model := {run.id for run in project.select(Selection(model=name))}:
        return Side(name, [one for one in selected if one.run.id in of_model])
    names = recordings | {run.model for run in stored if run.model}
    raise TracekitError(f"there is no recording or model {name!r}{did_you_mean(name, names)}")
