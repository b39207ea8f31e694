"""Choosing the runs that `pin` is about."""

from tracekit.core.errors import TracekitError
from tracekit.core.run import Run
from tracekit.core.text import did_you_mean, plural
from tracekit.grading.pins import Pin, pin_key, read_pins
from tracekit.project.project import Project
from tracekit.project.selection import Selection


def runs_to_pin(project: Project, prefixes: list[str], pin: Pin) -> list[Run]:
    """Return the named runs, or else the current ones that fail the check. A named run must have the check."""
    check = pin.check
    if not prefixes:
        return _without_opposite_pins(project, _runs_failing(project, check), pin)
    found = [project.catalog.find(prefix).run for prefix in prefixes]
    runs = list({run.id: run for run in found}.values())
    if check is None:
        return runs
    for result in project.grade(Selection(ids=tuple(prefixes)), remember=False).selected:
        names = [one.name for one in result.checks]
        if check not in names:
            suggestion = did_you_mean(check, names) if names else ""
            raise TracekitError(f"{result.run.title_and_id} has no check {check!r}{suggestion}")
    return runs


def _runs_failing(project: Project, check: str | None) -> list[Run]:
    if check is None:
        raise TracekitError("name the runs before the verdict, as in `tracekit pin 3fa8 pass`")
    runs = [result.run for result in project.grade(Selection(check=check), remember=False).covered]
    if not runs:
        raise TracekitError(f"no current run fails the check {check!r}, so name the runs to pin")
    return runs


def _without_opposite_pins(project: Project, runs: list[Run], pin: Pin) -> list[Run]:
    """Leave out the runs that are pinned the other way, so that pinning the rest doesn't undo a person's labels."""
    pins = read_pins(project.graders_path)
    rest = [run for run in runs if pins.get(pin_key(run.id, pin.check), pin).verdict == pin.verdict]
    if not rest:
        raise TracekitError(
            "every run that fails the check is pinned the other way; name the runs to change their pins"
        )
    if len(rest) < len(runs):
        project.warn(
            f"left out {plural(len(runs) - len(rest), 'run')} pinned the other way; name a run to change its pin"
        )
    return rest
