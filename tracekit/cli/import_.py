"""The `import` command. The module's name has an underscore because `import` is a keyword."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from tracekit.cli import completion, console, options
from tracekit.core.terminal import Screen
from tracekit.core.text import plural
from tracekit.importers.formats import IMPORTERS

if TYPE_CHECKING:
    from tracekit.importing.files import ImportSummary
    from tracekit.project.project import Project
    from tracekit.store.layout import StoreFile


def import_(
    project: "Project",
    paths: Annotated[list[Path], Argument(metavar="PATH...", help="Files, folders, or - for standard input.")],
    name: options.NameOption = None,
    format: Annotated[
        str | None,
        Option(
            "--from",
            metavar="FORMAT",
            help=f"One of {', '.join(IMPORTERS.built_in_names)}. [default: detected for each file]",
            autocompletion=completion.one_of(*IMPORTERS.built_in_names),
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

    files_before = project.store.files()
    summary = import_files(project, paths, name=name, format=format, scenario=scenario, skip_bad=skip_bad)
    screen = console.err()
    screen.line(_describe(summary))
    _print_gaps(screen, project, summary, files_before)


def _print_gaps(screen: Screen, project: "Project", summary: "ImportSummary", files_before: "list[StoreFile]") -> None:
    from tracekit.grading.gap_summary import GapSummary, print_gaps
    from tracekit.importing.sample import first_imported

    transcripts = list(first_imported(project, summary.recording, files_before))
    print_gaps(screen, GapSummary.of_transcripts(transcripts))
    if len(transcripts) < summary.added + summary.updated:
        sample = f"Gaps were looked for in the first {plural(len(transcripts), 'run')} only"
        screen.line((f"{sample}; `tracekit list --where 'gaps > 0'` looks in all.", "dim"))


def _describe(summary: "ImportSummary") -> str:
    clauses = [f"Imported {plural(summary.added, 'run')}"]
    if summary.added:
        clauses[0] += f" as {summary.recording}"
    if summary.updated:
        clauses.append(f"{summary.updated:,} updated")
    if summary.already_there:
        clauses.append(f"{summary.already_there:,} already in the store")
    if summary.skipped:
        clauses.append(f"skipped {plural(summary.skipped, 'bad record')}")
    return "; ".join(clauses)
