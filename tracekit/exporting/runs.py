"""Exporting runs: choosing the format, and the runs that it can hold."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from tracekit.core.errors import TracekitError
from tracekit.core.run import Run
from tracekit.core.text import plural
from tracekit.project.project import Project
from tracekit.project.selection import Selection

ExportFormat = Literal["chat", "har", "atif"]
_FORMAT_BY_SUFFIX: dict[str, ExportFormat] = {".jsonl": "chat", ".har": "har"}


class Export(NamedTuple):
    """The runs of an export, and its bytes, which are made as they are read."""

    runs: list[Run]
    content: Iterator[bytes]


def format_suggested_by(path: Path | None) -> ExportFormat:
    if path is None or path.suffix.lower() not in _FORMAT_BY_SUFFIX:
        raise TracekitError("choose a format: --to atif, --to chat, or --to har")
    return _FORMAT_BY_SUFFIX[path.suffix.lower()]


def export_runs(project: Project, selection: Selection, format: ExportFormat) -> Export:
    """Export a selection's runs. An HTTP Archive leaves out those that were imported from transcripts."""
    project.require_store()
    runs = project.select_or_warn(selection)
    # Each format's module loads its importer too, so only the chosen one is imported.
    if format == "chat":
        from tracekit.exporting.chat import chat_line

        return Export(runs, map(chat_line, project.catalog.transcripts(runs, "Exporting")))

    if format == "atif":
        from tracekit.exporting.atif import atif_line

        return Export(runs, map(atif_line, project.catalog.transcripts(runs, "Exporting")))

    from tracekit.exporting.har import har_document

    recorded_runs = _with_http_traffic(project, runs)
    if any(run.fork for run in recorded_runs):
        project.warn(
            "an HTTP Archive has only a fork's own traffic, and doesn't mark it as a fork; --to chat keeps all"
        )
    return Export(recorded_runs, har_document(project.catalog, recorded_runs))


def _with_http_traffic(project: Project, runs: list[Run]) -> list[Run]:
    """Keep the runs that have HTTP traffic. Warns if some have none, and raises an error if all have none."""
    transcripts = project.catalog.transcripts(runs)
    recorded_runs = [transcript.run for transcript in transcripts if transcript.detail.origin.format is None]
    left_out = len(runs) - len(recorded_runs)
    if left_out:
        problem = f"{plural(left_out, 'run')} imported from transcripts, with no HTTP traffic; use --to chat"
        if not recorded_runs:
            raise TracekitError(f"there is nothing to export but {problem}")
        project.warn(f"left out {problem}")
    return recorded_runs
