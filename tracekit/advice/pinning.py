"""Choosing the runs that `pin` is about."""

from tracekit.core.errors import TracekitError
from tracekit.core.run import Run
from tracekit.core.text import did_you_mean
from tracekit.project.project import Project
from tracekit.project.selection import Selection


def runs_to_pin(project: Project, prefixes: list[str], check: str | None) -> list[Run]:
    """Return the named runs, or else the current ones that fail the check. A named run must have the check."""
    if not prefixes:
        return _runs_failing(project, check)
    found = [project.catalog.find(prefix).run for prefix in prefixes]
    runs = list({run.id: run for run in found}.values())
    if check is None:
        return runs
    for result in project.grade(Selection(ids=tuple(prefixes)), remember=False).selected:
        names = [one.name for one in result.checks]
        if check not in names:
            suggestion = did_you_mean(check, names) if names else ""
            raise TracekitError(f"{result.run.title} ({result.run.short_id}) has no check {check!r}{suggestion}")
    return runs


def _runs_failing(project: Project, check: str | None) -> list[Run]:
    if check is None:
        raise TracekitError("name the runs before the verdict, as in `tracekit pin 3fa8 pass`")
    runs = [result.run for result in project.grade(Selection(check=check), remember=False).covered]
    if not runs:
        raise TracekitError(f"no current run fails the check {check!r}, so name the runs to pin")
    return runs
