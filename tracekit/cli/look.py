"""`list` and `show`."""

from typing import TYPE_CHECKING, Annotated

from msgspec.structs import replace
from typer import Option

from tracekit.cli import console, options

if TYPE_CHECKING:
    from tracekit.project.project import Project
    from tracekit.project.selection import Selection


def list_(
    project: "Project",
    selection: "Selection",
    format: options.TextOrJson = "text",
) -> None:
    """List runs with their verdicts, oldest recording first.

    \b
    Example:
      tracekit list --recording latest --verdict fail
    """
    from tracekit.reports.documents import run_json
    from tracekit.reports.terminal.run_text import print_runs

    # A list has no totals, and says nothing of pins.
    grading = project.grade(replace(selection, every_run=True), pins={})
    runs, marks = [result.run for result in grading.selected], grading.selected
    if grading.why_empty:
        console.warn(grading.why_empty)
    if format == "json":
        console.print_json(list(map(run_json, runs, marks)))
    elif runs:
        print_runs(console.out(), runs, marks)


def show(
    project: "Project",
    run: options.RunArgument,
    requests: Annotated[bool, Option("--requests", help="Add each request as the model saw it.")] = False,
    raw: Annotated[bool, Option("--raw", help="Print the stored exchanges, headers and bodies, instead.")] = False,
    full: Annotated[bool, Option("--full", help="Don't shorten long prompts and results.")] = False,
    format: options.TextOrJson = "text",
) -> None:
    """Print one run: its verdicts, then its transcript.

    \b
    Example:
      tracekit show 3fa8 --requests
    """
    from tracekit.reports.documents import transcript_json
    from tracekit.reports.terminal import run_text

    evaluator = project.evaluator()
    project.remember_graders(evaluator)
    transcript = project.catalog.find(run)
    mark = evaluator.grade(transcript)
    checks, screen = mark.checks, console.out()
    if format == "json":
        console.print_json(transcript_json(transcript, mark, checks))
    elif raw and (source := project.catalog.lane(transcript).source):
        screen.line(source[1].decode(errors="backslashreplace"))
    elif raw:
        run_text.print_exchanges(screen, project.catalog.exchanges(transcript))
    else:
        run_text.print_heading(screen, transcript, mark, evaluator.graders.whys(transcript.run.scenario))
        run_text.print_checks(screen, checks)
        run_text.print_transcript(screen, transcript, full=full)
        if requests:
            run_text.print_requests(screen, transcript)
