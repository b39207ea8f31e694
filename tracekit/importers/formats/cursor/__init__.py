"""The importer for Cursor's agent transcripts (under ~/.cursor/projects), and the stream-json output of its CLI."""

from collections.abc import Iterator

from tracekit.core.jsonish import Json, as_str
from tracekit.importers.files.inputs import InputFile
from tracekit.importers.formats.cursor.files import is_sub_agent_file, split_transcript
from tracekit.importers.formats.cursor.stream import is_own_event, read_stream
from tracekit.importers.formats.cursor.transcript import is_transcript_line, read_transcript
from tracekit.importers.formats.joining import own_and_joined
from tracekit.importers.importer import FoundRun, Importer
from tracekit.importers.sessions import split_sessions
from tracekit.transcripts.logs import Log


def recognises(source: InputFile) -> bool:
    return any(is_transcript_line(line) or is_own_event(line) for line in source.preview_without_chats)


def split(source: InputFile) -> Iterator[FoundRun]:
    if _is_stream(source.preview):
        return split_sessions(source, lambda event: as_str(event.get("session_id")) or None)
    return split_transcript(source)


def _is_stream(lines: list[Json]) -> bool:
    return any("session_id" in line for line in lines) and not any(map(is_transcript_line, lines))


def read(record: bytes) -> Log:
    lines, sub_agent_files = own_and_joined(record)
    log = read_stream(lines) if _is_stream(lines) else read_transcript(lines, sub_agent_files)
    log.client = "cursor"
    return log


IMPORTER = Importer(recognises, split, read, may_be_part=is_sub_agent_file)
