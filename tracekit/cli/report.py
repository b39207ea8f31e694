"""The `report`, `compare` and `timing` commands."""

from typing import TYPE_CHECKING, Annotated, Literal

from msgspec.structs import replace
from typer import Argument, Exit, Option

from tracekit.cli import completion, options
from tracekit.cli.shared import Out
from tracekit.core.verdicts import FAILED, FINE

if TYPE_CHECKING:
    from tracekit.project.project import Project
    from tracekit.project.selection import Selection


def report(
    project: "Project",
    selection: "Selection",
    out: Out,
    by: Annotated[
        str | None,
        Option(
            metavar="model|recording|category|fact:PATH",
            help="Set rates and failure modes side by side.",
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
    out: Out,
    baseline: Annotated[
        str,
        Argument(
            metavar="A", help="The baseline: a recording, `latest`, or else a model.", autocompletion=completion.SIDES
        ),
    ],
    candidate: Annotated[str, Argument(metavar="B", help="What is compared with it.", autocompletion=completion.SIDES)],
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
    """Tell whether B really differs from A.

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
    out: Out,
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
