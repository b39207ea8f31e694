"""`export` and `copy`: runs, out of the store."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from msgspec.structs import replace
from typer import Option

from tracekit.cli import console, options
from tracekit.core.errors import TracekitError
from tracekit.core.text import plural

if TYPE_CHECKING:
    from tracekit.project.project import Project
    from tracekit.project.selection import Selection

_BY_SUFFIX = {".jsonl": "chat", ".har": "har"}


def export(
    project: "Project",
    selection: "Selection",
    runs: options.RunsArgument = None,
    to: Annotated[
        Literal["chat", "har"] | None, Option("--to", help="What to write. [default: as the name after -o suggests]")
    ] = None,
    output: options.OutputOption = None,
) -> None:
    """Write runs as chat messages, or their traffic as an HTTP Archive.

    Either can be imported again, and gives the same verdicts.

    \b
    Examples:
      tracekit export --to chat --verdict pass -o training.jsonl
      tracekit export --to har 3fa8 -o failure.har
    """
    if not (format := to or _BY_SUFFIX.get((output or Path()).suffix.lower())):
        raise TracekitError("say what to write: --to chat, or --to har")
    project.require_store()
    chosen = project.select_or_warn(replace(selection, ids=tuple(runs or ())))
    if format == "chat":
        from tracekit.exporting.chat import chat_line

        pieces: Iterator[bytes] = map(chat_line, project.catalog.transcripts(chosen, "Exporting"))
    else:
        from tracekit.exporting.har import har_document

        recorded = [one.run for one in project.catalog.transcripts(chosen) if one.detail.origin.format is None]
        if left_out := len(chosen) - len(recorded):
            problem = f"{plural(left_out, 'run')} imported from transcripts, with no HTTP traffic; use --to chat"
            if not recorded:
                raise TracekitError(f"there is nothing to export but {problem}")
            console.warn(f"left out {problem}")
        chosen, pieces = recorded, har_document(project.catalog, recorded)
    with console.destination(output, format) as stream:
        stream.writelines(pieces)
    console.err().line(f"Exported {plural(len(chosen), 'run')}")


def copy(
    project: "Project",
    selection: "Selection",
    to: Annotated[Path, Option("--to", metavar="DIR", help="The other store. It is made if it isn't there.")],
    runs: options.RunsArgument = None,
) -> None:
    """Copy runs into another store, with their ids, bytes and labels, and nothing of other runs.

    \b
    Example:
      tracekit copy 3fa8 --to bug-report/traces
    """
    from tracekit.upkeep.copying import copy_runs

    project.require_store()
    copied = copy_runs(project, project.select_or_warn(replace(selection, ids=tuple(runs or ()))), to)
    known = f"; {copied.already_there:,} already there" if copied.already_there else ""
    console.err().line(f"Copied {plural(copied.added, 'run')} to {to}{known}")
