"""The commands that help with the graders: `pin`, `audit` and `init`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from msgspec.structs import replace
from typer import Argument, Exit, Option

from tracekit.cli import console, options
from tracekit.core.errors import TracekitError
from tracekit.core.text import plural

if TYPE_CHECKING:
    from tracekit.project.project import Project
    from tracekit.project.selection import Selection

_MAX_LISTED_FILES = 10


def pin(
    project: "Project",
    *,
    runs: options.RunsArgument = None,
    verdict: Annotated[Literal["pass", "fail"], Argument(metavar="pass|fail", help="The expected verdict.")],
    check: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="Not a filter: pin only this check. With no RUN, on the current runs failing it.",
        ),
    ] = None,
    note: Annotated[str | None, Option(metavar="TEXT", help="Why, for whoever reviews the pin.")] = None,
) -> None:
    """Set the expected verdict of some runs, or of one check on them.

    \b
    Examples:
      tracekit pin 3fa8 pass --note "'cannot' is as good as 'can't'"
      tracekit pin 3fa8 77c1 fail --check polite
    """
    from tracekit.advice.pinning import runs_to_pin
    from tracekit.grading.output import run_spans
    from tracekit.grading.pins import Pin, pins_path

    new_pin = Pin(verdict, note, check)
    chosen = runs_to_pin(project, runs or [], new_pin)
    project.pin(chosen, new_pin)

    on_check = "" if check is None else f" on the check {check}"
    which = run_spans(chosen[0]) if len(chosen) == 1 else [plural(len(chosen), "run")]
    console.err().line("Pinned ", *which, f" as {verdict}{on_check} in {pins_path(project.graders_path)}")


def audit(
    project: "Project",
    selection: "Selection",
    format: options.TextOrJson = "text",
    truth: Annotated[
        str | None, Option(metavar="fact:PATH|pins", help="Measure the verdicts against this fact, or the pins.")
    ] = None,
    check: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="Only runs that fail this check. With --truth it is not a filter: measure this check on all runs.",
        ),
    ] = None,
) -> None:
    """Test the graders against runs that they must not pass.

    \b
    Examples:
      tracekit audit --scenario 'refund-*'
      tracekit audit --truth pins --check judge
    """
    from tracekit.advice.audit import audit
    from tracekit.advice.output import print_audit
    from tracekit.advice.truth import validate_truth

    validate_truth(truth)
    grading = project.grade(selection if truth else replace(selection, check=check))
    report = audit(grading, truth, check)
    if grading.why_empty:
        console.warn(grading.why_empty)
    if format == "json":
        console.print_json(report)
    elif grading.selected:
        print_audit(console.out(), report, [result.run for result in grading.selected])
    raise Exit(report.exit_status)


def init(
    project: "Project",
    selection: "Selection",
    from_passing: Annotated[
        bool, Option("--from-passing", help="Learn the checks from the runs that are known to pass and to fail.")
    ] = False,
    truth: Annotated[
        str | None,
        Option(
            metavar="fact:PATH|pins",
            help="Read expected verdicts from this fact, as well as from the pins. Needs --from-passing.",
        ),
    ] = None,
) -> None:
    """Write a first grader for each recorded scenario that has none.

    \b
    Examples:
      tracekit init --scenario refund
      tracekit init --from-passing --truth fact:reward
    """
    if from_passing:
        _init_from_passing(project, selection, truth)
    elif truth is None:
        _init_starters(project, selection)
    else:
        raise TracekitError("--truth says which runs to learn from, so it needs --from-passing")


def _init_from_passing(project: "Project", selection: "Selection", truth: str | None) -> None:
    from tracekit.advice.learning.graders import learn_graders
    from tracekit.advice.learning.output import print_learning

    learning = learn_graders(project, selection, truth)
    _list_written(list(learning.paths.values()))
    print_learning(console.err(), learning)


def _init_starters(project: "Project", selection: "Selection") -> None:
    from tracekit.advice.starters import write_starters

    runs = project.select_or_warn(selection)
    if not runs:
        return
    paths = write_starters(project, runs)

    screen = console.err()
    if not paths:
        screen.line("Every selected scenario already has a grader, so nothing was written.")
        return
    _list_written(paths)
    screen.line(f"{plural(len(paths), 'starter grader')}. Choose from the commented checks, then run `tracekit grade`.")


def _list_written(paths: list[Path]) -> None:
    screen = console.err()
    for path in paths[:_MAX_LISTED_FILES]:
        screen.line(f"Wrote {path}")
    if len(paths) > _MAX_LISTED_FILES:
        screen.line(f"and {len(paths) - _MAX_LISTED_FILES:,} more")
