"""The refusal of a file in which nothing could be read. Stored, its runs would look as if nothing had happened."""

from collections.abc import Iterator

from tracekit.core.gaps import Gap
from tracekit.core.transcript import Message
from tracekit.importers.files.inputs import InputFile
from tracekit.importers.importer import FoundRun, Importer
from tracekit.transcripts.logs import Log

_NOT_UNDERSTOOD = ("unknown-content", "unreadable")


def split_unless_blank(source: InputFile, importer: Importer, format: str) -> Iterator[FoundRun]:
    """Yield a file's runs or, if nothing can be read in any of them, report the file as bad.

    Only the runs up to the first readable one are read here, which is nearly always the first alone.
    """
    runs = importer.split(source)
    blank_runs: list[FoundRun] = []
    first_cause = None
    for run in runs:
        cause = _why_blank(run, importer)
        if cause is None:
            yield from blank_runs
            yield run
            yield from runs
            return
        blank_runs.append(run)
        first_cause = first_cause or cause
    if first_cause:
        source.report_bad(None, f"nothing in it could be read as {format}: {first_cause}")


def _why_blank(run: FoundRun, importer: Importer) -> str | None:
    """Return why nothing can be read in a run, or None if something can."""
    if not isinstance(run.record, bytes):
        return None
    try:
        log = importer.read(run.record)
    except Exception:  # the run will show the importer's fault, and a later version of the importer may read it
        return None
    messages = [message for message in log.messages if message.role != "system"]
    if log.observed_calls or any(map(_has_content, messages)):
        return None
    gaps = _gaps_of_not_understanding(log)
    if gaps:
        return gaps[0].detail
    # A source may leave its content out on purpose, and still count tokens.
    has_usage = any(details.usage for details in log.details.values())
    return "every message is blank" if messages and not has_usage else None


def _has_content(message: Message) -> bool:
    # What isn't understood is shown as a part of the kind "other".
    has_known_part = any(part.kind != "other" or not message.gaps for part in message.parts)
    return bool(message.text.strip() or message.calls or has_known_part)


def _gaps_of_not_understanding(log: Log) -> list[Gap]:
    gaps = [gap for message in log.messages for gap in message.gaps] + log.gaps
    return [gap for gap in gaps if gap.kind in _NOT_UNDERSTOOD]
