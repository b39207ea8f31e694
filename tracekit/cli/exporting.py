"""The commands that write data for other tools: `export` and `sql`."""

import sys
from typing import TYPE_CHECKING, Annotated, Literal

from msgspec.structs import replace
from typer import Argument, Option

from tracekit.cli import console, options
from tracekit.core.errors import TracekitError
from tracekit.core.text import plural

if TYPE_CHECKING:
    from tracekit.project.project import Project
    from tracekit.project.selection import Selection


def export(
    project: "Project",
    selection: "Selection",
    runs: options.RunsArgument = None,
    format: Annotated[
        Literal["chat", "har", "atif"] | None,
        Option("--to", "--format", help="The output format. [default: from the extension of -o]"),
    ] = None,
    output: options.OutputOption = None,
) -> None:
    """Write runs as chat messages, ATIF trajectories or an HTTP Archive.

    Each can be imported again, and gives the same verdicts.

    \b
    Examples:
      tracekit export --to chat --verdict pass -o training.jsonl
      tracekit export --to har 3fa8 -o failure.har
      tracekit export --to atif 3fa8 -o trajectory.json
    """
    from tracekit.exporting.runs import export_runs, format_suggested_by

    format = format or format_suggested_by(output)
    exported = export_runs(project, replace(selection, ids=tuple(runs or ())), format)
    with console.destination(output, format) as stream:
        stream.writelines(exported.content)
    if format == "atif" and len(exported.runs) > 1:
        console.warn("each line is one trajectory; for a tool that reads one from a file, export one run at a time")
    console.err().line(f"Exported {plural(len(exported.runs), 'run')}")


def sql(
    project: "Project",
    selection: "Selection",
    query: Annotated[str, Argument(metavar="QUERY", help="DuckDB SQL.")],
    format: Annotated[Literal["text", "json", "csv", "parquet"] | None, options.FORMAT] = None,
    output: options.OutputOption = None,
    raw: Annotated[
        bool, Option("--raw", help="Don't escape CSV cells that a spreadsheet would run as a formula.")
    ] = False,
) -> None:
    """Query the views runs, exchanges, tool_calls and verdicts.

    \b
    Examples:
      tracekit sql "select name, count(*) from tool_calls group by 1 order by 2 desc"
      tracekit sql "from runs" -o runs.parquet
    """
    from tracekit.exporting.rows import format_suggested_by, open_database, write_rows

    chosen_format = format or format_suggested_by(output)
    if chosen_format == "parquet" and output is None and sys.stdout.isatty():
        raise TracekitError("Parquet can't be written to a terminal; give -o FILE")
    if raw and chosen_format == "text":
        raise TracekitError("a table can't show exact values; use --raw with --format csv")
    database = open_database(project, selection)
    with console.destination(output, chosen_format) as stream:
        write_rows(database, query, format=chosen_format, stream=stream, raw=raw)
