"""`pin`, `audit` and `init`: work on the graders."""

from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Exit, Option

from tracekit.cli import console, options
from tracekit.core.text import plural

if TYPE_CHECKING:
    from tracekit.project.project import Project
    from tracekit.project.selection import Selection

_LISTED_FILES = 10


def pin(
    project: "Project",
    run: options.RunArgument,
    verdict: Annotated[Literal["pass", "fail"], Argument(metavar="pass|fail", help="What it ought to be.")],
    note: Annotated[str | None, Option(metavar="TEXT", help="Why, for whoever reviews the pin.")] = None,
) -> None:
    """Say what a run's verdict ought to be.

    \b
    Example:
      tracekit pin 3fa8 pass --note "'cannot' is as good as 'can't'"
    """
    from tracekit.grading.output import run_spans
    from tracekit.grading.pins import Pin, pins_path

    pinned = project.catalog.find(run).run
    project.pin(pinned, Pin(verdict, note))
    console.err().line("Pinned ", *run_spans(pinned), f" as {verdict} in {pins_path(project.graders_path)}")


def audit(
    project: "Project",
    selection: "Selection",
    format: options.TextOrJson = "text",
) -> None:
    """Test the graders against runs that they must not pass.

    \b
    Example:
      tracekit audit --scenario 'refund-*'
    """
    from tracekit.advice.audit import audit
    from tracekit.advice.output import print_audit
    from tracekit.core.verdicts import FAILED, FINE, INCONCLUSIVE

    grading = project.grade(selection)
    found = audit(grading)
    if grading.why_empty:
        console.warn(grading.why_empty)
    if format == "json":
        console.print_json(found)
    elif grading.selected:
        print_audit(console.out(), found)
    raise Exit(FAILED if found.findings else FINE if found.scenarios else INCONCLUSIVE)


def init(project: "Project", selection: "Selection") -> None:
    """Write a starter grader for each recorded scenario that has none.

    \b
    Example:
      tracekit init --scenario refund
    """
    from tracekit.advice.starters import write_starters

    if not (runs := project.select_or_warn(selection)):
        return
    written, screen = write_starters(project, runs), console.err()
    for path in written[:_LISTED_FILES]:
        screen.line(f"Wrote {path}")
    if written[_LISTED_FILES:]:
        screen.line(f"and {len(written) - _LISTED_FILES:,} more")
    next_step = (
        f"{plural(len(written), 'starter grader')}. Choose from the commented checks, then run `tracekit grade`."
    )
    screen.line(next_step if written else "No scenario there lacks a grader, so nothing was written.")
