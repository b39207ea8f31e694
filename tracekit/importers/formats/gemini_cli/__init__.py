"""The importer for Gemini CLI's saved sessions (under ~/.gemini/tmp), its checkpoints, and its stream-json output.

A stored record is a list of the lines of a session or of the events of a stream, or else a checkpoint.
"""

from collections.abc import Iterator

from tracekit.core.jsonish import Json, as_str
from tracekit.importers.files.inputs import InputFile
from tracekit.importers.formats.gemini_cli.checkpoints import is_checkpoint, read_checkpoint, split_checkpoints
from tracekit.importers.formats.gemini_cli.files import is_sub_agent_file, split_saved_sessions
from tracekit.importers.formats.gemini_cli.history import is_header
from tracekit.importers.formats.gemini_cli.session import read_session
from tracekit.importers.formats.gemini_cli.stream import is_opening_event, read_stream
from tracekit.importers.formats.joining import own_and_joined
from tracekit.importers.importer import FoundRun, Importer
from tracekit.importers.sessions import split_sessions
from tracekit.transcripts.logs import Log


def recognises(source: InputFile) -> bool:
    if any(is_header(record) or is_opening_event(record) for record in source.preview):
        return True
    return bool(source.preview) and is_checkpoint(source.preview[0])


def split(source: InputFile) -> Iterator[FoundRun]:
    if any(is_opening_event(record) for record in source.preview):
        return split_sessions(source, _session_of_event)
    if source.preview and is_checkpoint(source.preview[0]):
        return split_checkpoints(source)
    return split_saved_sessions(source)


def _session_of_event(event: Json) -> str | None:
    return as_str(event["session_id"]) if is_opening_event(event) else None


def read(record: bytes) -> Log:
    lines, sub_agent_files = own_and_joined(record)
    if record.startswith(b"{"):
        return read_checkpoint(lines[0])
    if any(is_opening_event(line) for line in lines):
        return read_stream(lines)
    return read_session(lines, sub_agent_files)


IMPORTER = Importer(recognises, split, read, may_be_part=is_sub_agent_file)
