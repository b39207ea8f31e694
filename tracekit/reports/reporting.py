"""Reports, comparisons and timings, from stored runs alone."""

from collections.abc import Sequence

from tracekit.core.errors import TracekitError
from tracekit.core.run import Run
from tracekit.core.text import did_you_mean
from tracekit.grading.results import Results
from tracekit.grading.selection import Selection, recording_named
from tracekit.grading.totals import Grading, Marked
from tracekit.project.project import EVERYTHING, Project
from tracekit.reports.comparison import Comparison, Side
from tracekit.reports.report import Report, check_grouping
from tracekit.reports.timing import Timing
from tracekit.store.trials import LATEST


def report(
    project: Project, selection: Selection = EVERYTHING, *, by: str | None = None, every_run: bool = False
) -> Report:
    """`by` is model, recording or fact:PATH."""
    check_grouping(by)
    return Report(project.grading(_results(project), selection, every_run=every_run, for_each_model=by == "model"), by)


def compare(project: Project, baseline: str, candidate: str, selection: Selection = EVERYTHING) -> Comparison:
    """Each side is a recording, or else a model, and both are graded by today's graders."""
    project.catalog.require_runs()
    results = _results(project)
    selected = project.grading(results, selection, every_run=True).selected
    a, b = (_side(name, results.catalog.runs, selected) for name in (baseline, candidate))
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
    results = _results(project)
    if not prefixes:
        return Timing(project.grading(results, selection, every_run=every_run), by)
    return Timing(Grading.of_just(project.runs(selection, results, prefixes), results), by, in_detail=True)


def _results(project: Project) -> Results:
    if project.catalog.shards and not project.graders_path.exists():
        project.warn(f"there are no graders at {project.graders_path}")
    return project.results()


def _side(name: str, stored: list[Run], selected: list[Marked]) -> Side:
    recordings = {run.recording for run in stored}
    if name in recordings or (name == LATEST and stored):
        name = recording_named(name, stored)
        return Side(name, [one for one in selected if one.run.recording == name])
    # A model's name may be the start of another's, so only a glob takes in several.
    if of_model := {run.id for run in Selection(model=name).by_name(stored)}:
        return Side(name, [one for one in selected if one.run.id in of_model])
    names = recordings | {run.model for run in stored if run.model}
    raise TracekitError(f"there is no recording or model {name!r}{did_you_mean(name, names)}")
