"""The commands that describe stored runs: `list`, `show`, `report`, `compare` and `timing`."""

from typing import TYPE_CHECKING, Annotated, Literal

from msgspec.structs import replace
from typer import Argument, Exit, Option

from tracekit.cli import completion, console, options
from tracekit.cli.shared import ResultWriter
from tracekit.core.verdicts import FAILED, FINE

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

    # A list says nothing of pins, and only its table says which runs are older or stale.
    grading = project.grade(replace(selection, every_run=format == "json"), pins={})
    if grading.why_empty:
        console.warn(grading.why_empty)
    if format == "json":
        console.print_json([run_json(result) | _tags_json(grading.tags, result.run.id) for result in grading.selected])
    elif grading.selected:
        print_runs(console.out(), grading)


def show(
    project: "Project",
    run: options.RunArgument,
    requests: Annotated[bool, Option("--requests", help="Add each request as the model saw it.")] = False,
    raw: Annotated[
        bool, Option("--raw", help="Print the stored HTTP requests and responses, not the transcript.")
    ] = False,
    full: Annotated[bool, Option("--full", help="Don't shorten long prompts and results.")] = False,
    format: options.TextOrJson = "text",
) -> None:
    """Print one run: its verdicts, then its transcript.

    \b
    Example:
      tracekit show 3fa8 --requests
    """
    from tracekit.reports.formats.json import transcript_json
    from tracekit.reports.show import print_run
    from tracekit.reports.show_requests import print_raw, print_requests
    from tracekit.store.tags import read_tags

    evaluator = project.evaluator()
    transcript = project.catalog.find(run)
    result = evaluator.grade(transcript)
    project.remember_graders(evaluator)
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


def report(
    project: "Project",
    selection: "Selection",
    out: ResultWriter,
    by: Annotated[
        str | None,
        Option(
            metavar="model|recording|category|fact:PATH",
            help="Group the pass rates and failure modes by this.",
            autocompletion=completion.one_of("model", "recording", "category", "fact:"),
        ),
    ] = None,
    every_run: options.AllOption = False,
) -> None:
    """Show pass rates with their intervals, flaky scenarios, the causes of failures and the trend.

    \b
    Example:
      tracekit report --by model -o report.html
    """
    from tracekit.reports.report.figures import make_report

    figures = make_report(project, selection, by=by, every_run=every_run)
    out.write(figures, figures.grading)
    raise Exit(figures.grading.exit_status)


def compare(
    project: "Project",
    selection: "Selection",
    out: ResultWriter,
    baseline: Annotated[
        str,
        Argument(
            metavar="A", help="The baseline: a recording, `latest`, or else a model.", autocompletion=completion.SIDES
        ),
    ],
    candidate: Annotated[
        str,
        Argument(
            metavar="B", help="The candidate: a recording, `latest`, or else a model.", autocompletion=completion.SIDES
        ),
    ],
    require_all: Annotated[
        bool, Option("--require-all", help="Exit with 3 if B lacks a scenario that A has, with any of its models.")
    ] = False,
    by: Annotated[
        str | None,
        Option(
            metavar="category|fact:PATH",
            help="Also compare each group of scenarios.",
            autocompletion=completion.one_of("category", "fact:"),
        ),
    ] = None,
) -> None:
    """Test whether B differs significantly from A.

    It exits with 1 on a significant regression or a newly broken contract.

    \b
    Example:
      tracekit compare last-week latest --by category -o compare.html
    """
    from tracekit.reports.compare.figures import make_comparison

    figures = make_comparison(project, baseline, candidate, selection, require_all=require_all, by=by)
    out.write(figures)
    raise Exit(figures.exit_status)


def timing(
    project: "Project",
    selection: "Selection",
    out: ResultWriter,
    runs: options.RunsArgument = None,
    by: Annotated[
        Literal["turn", "phase"] | None,
        Option(help="Show where the time went. [default for RUN or one scenario: phase if marked, else turn]"),
    ] = None,
    every_run: options.AllOption = False,
) -> None:
    """Compare each scenario's slowest run with its `max_seconds`, and show where the time goes.

    \b
    Example:
      tracekit timing --scenario refund
    """
    from tracekit.reports.timing.figures import make_timing

    figures = make_timing(project, selection, runs or (), by=by, every_run=every_run)
    if selection.check is not None and figures.exit_status == FINE:
        without_check = make_timing(project, replace(selection, check=None), runs or (), every_run=every_run)
        if without_check.exit_status == FAILED:
            project.warn("--check leaves out runs that are over their budget: without it, the exit status is 1")
    out.write(figures)
    raise Exit(figures.exit_status)
