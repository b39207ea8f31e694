"""The `list` and `show` commands."""

from typing import TYPE_CHECKING, Annotated

from msgspec.structs import replace
from typer import Option

from tracekit.cli import console, options

if TYPE_CHECKING:
    from tracekit.project.project import Project
    from tracekit.project.selection import Selection
    from tracekit.store.tags import Tags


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
    from tracekit.reports.formats.json import run_json
    from tracekit.reports.list_ import print_runs

    # A list has no totals, and says nothing of pins.
    grading = project.grade(replace(selection, every_run=True), pins={})
    if grading.why_empty:
        console.warn(grading.why_empty)
    if format == "json":
        console.print_json([run_json(result) | _tags_json(grading.tags, result.run.id) for result in grading.selected])
    elif grading.selected:
        print_runs(console.out(), grading.selected, grading.tags)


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
    from tracekit.reports.formats.json import transcript_json
    from tracekit.reports.show import print_raw, print_requests, print_run
    from tracekit.store.tags import read_tags

    evaluator = project.evaluator()
    project.remember_graders(evaluator)
    transcript = project.catalog.find(run)
    result = evaluator.grade(transcript)
    tags = read_tags(project.store)
    screen = console.out()
    if format == "json":
        console.print_json(transcript_json(transcript, result) | _tags_json(tags, transcript.run.id))
    elif raw:
        print_raw(screen, transcript, project.catalog)
    else:
        for name, note in tags.get(transcript.run.id, {}).items():
            screen.line((f"#{name}", "bold"), f"  {note}".rstrip())
        print_run(screen, transcript, result, whys=evaluator.graders.whys(transcript.run.scenario), full=full)
        if requests:
            print_requests(screen, transcript, full=full)


def _tags_json(tags: "Tags", run_id: str) -> dict[str, object]:
    return {"tags": [{"name": name, "note": note or None} for name, note in tags.get(run_id, {}).items()]}
