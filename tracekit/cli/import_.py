from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from tracekit.cli import completion, console, options
from tracekit.core.text import plural
from tracekit.importers.formats import FORMATS

if TYPE_CHECKING:
    from tracekit.project.project import Project


def import_(
    project: "Project",
    paths: Annotated[list[Path], Argument(metavar="PATH...", help="Files, folders, or - for standard input.")],
    name: options.NameOption = None,
    format: Annotated[
        str | None,
        Option(
            "--from",
            metavar="FORMAT",
            help=f"One of {', '.join(FORMATS)}. [default: detected for each file]",
            autocompletion=completion.one_of(*FORMATS),
        ),
    ] = None,
    scenario: Annotated[
        str | None,
        Option(
            "--scenario",
            metavar="NAME",
            help="The scenario of runs whose file names none.",
            autocompletion=completion.SCENARIOS,
        ),
    ] = None,
    skip_bad: Annotated[bool, Option("--skip-bad", help="Import what can be read, and count the rest.")] = False,
) -> None:
    """Add runs that were made without tracekit.

    The format `chat` is lists of OpenAI or Anthropic messages. Files may be compressed with gzip or zstd.
    The same file twice adds nothing, and one that has grown updates its run.

    \b
    Examples:
      tracekit import runs.jsonl --name baseline
      tracekit import ~/.claude/projects/shop --scenario refactor
    """
    from tracekit.importing.files import import_files

    imported = import_files(project, paths, name=name, format=format, scenario=scenario, skip_bad=skip_bad)
    clauses = {
        f"Imported {plural(imported.added, 'run')}" + f" as {imported.recording}" * bool(imported.added): True,
        f"{imported.updated:,} updated": imported.updated,
        f"{imported.already_there:,} already in the store": imported.already_there,
        f"skipped {plural(imported.skipped, 'bad record')}": imported.skipped,
    }
    console.err().line("; ".join(clause for clause, applies in clauses.items() if applies))
