"""The importer for the output of `opencode export`, and for the events of `opencode run --format json`.

A stored record is a list of events, or a list that begins with an export.
"""

from collections.abc import Iterator

from tracekit.core.jsonish import Json, as_str
from tracekit.importers.files.inputs import InputFile
from tracekit.importers.formats.joining import own_and_joined
from tracekit.importers.formats.opencode.events import is_event, read_events
from tracekit.importers.formats.opencode.export import is_export, read_export, session_id_of
from tracekit.importers.formats.opencode.files import has_banner, is_sub_agent_file, split_exports
from tracekit.importers.importer import FoundRun, Importer
from tracekit.importers.sessions import split_sessions
from tracekit.transcripts.logs import Log


def recognises(source: InputFile) -> bool:
    return has_banner(source) or any(is_export(record) or is_event(record) for record in source.preview)


def split(source: InputFile) -> Iterator[FoundRun]:
    if any(map(is_event, source.preview)):
        return split_sessions(source, lambda event: as_str(event.get("sessionID")) or None)
    return split_exports(source)


def read(record: bytes) -> Log:
    records, sub_agent_files = own_and_joined(record)
    if len(records) != 1 or "messages" not in records[0]:
        return read_events(records)
    sub_agents: dict[str, Json | None] = {session_id_of(export): export for file in sub_agent_files for export in file}
    return read_export(records[0], sub_agents)


IMPORTER = Importer(recognises, split, read, may_be_part=is_sub_agent_file)
