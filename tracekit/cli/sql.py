import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument

from tracekit.cli import console, options
from tracekit.core.errors import TracekitError

if TYPE_CHECKING:
    from tracekit.project.project import Project
    from tracekit.project.selection import Selection

_BY_SUFFIX = {".json": "json", ".csv": "csv", ".parquet": "parquet"}


def sql(
    project: "Project",
    selection: "Selection",
    query: Annotated[str, Argument(metavar="QUERY", help="DuckDB SQL.")],
    format: Annotated[Literal["text", "json", "csv", "parquet"] | None, options.FORMAT] = None,
    output: options.OutputOption = None,
) -> None:
    """Query the views runs, exchanges, tool_calls and verdicts.

    \b
    Examples:
      tracekit sql "select name, count(*) from tool_calls group by 1 order by 2 desc"
      tracekit sql "from runs" -o runs.parquet
    """
    from tracekit.exporting.rows import write_rows

    chosen = format or _BY_SUFFIX.get((output or Path()).suffix.lower(), "text")
    if chosen == "parquet" and output is None and sys.stdout.isatty():
        raise TracekitError("Parquet is not for a terminal; give -o FILE")
    evaluator = project.evaluator()
    project.remember_graders(evaluator)
    database = project.database(evaluator)
    if selection.has_filters or not project.catalog.shards:
        database.narrow([run.id for run in project.select_or_warn(selection, evaluator)])
    with console.destination(output, chosen) as stream:
        write_rows(database, query, chosen, stream)
