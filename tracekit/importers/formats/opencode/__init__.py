"""The importer for the output of `opencode export`, and for the events of `opencode run --format json`.

A stored record is the export itself, or a list of events.
"""

import re
from collections.abc import Iterator
from itertools import chain

from tracekit.core import jsonish
from tracekit.core.jsonish import Json, as_dict, as_dicts, as_str
from tracekit.importers.files.inputs import InputFile
from tracekit.importers.files.scanning import JsonScanner, RawValue, compact
from tracekit.importers.formats.opencode.events import is_event, read_events
from tracekit.importers.formats.opencode.export import is_export, read_export
from tracekit.importers.importer import FoundRun, Importer
from tracekit.importers.sessions import split_sessions
from tracekit.transcripts.logs import Log

# Some versions print this before the export, even when it is redirected to a file.
_BANNER = re.compile(rb"Exporting session: \w+\s*(?=\{)")


def recognises(source: InputFile) -> bool:
    if _BANNER.match(source.head):
        return True
    return any(is_export(record) or is_event(record) for record in source.preview)


def split(source: InputFile) -> Iterator[FoundRun]:
    if any(map(is_event, source.preview)):
        return split_sessions(source, lambda event: as_str(event.get("sessionID")) or None)
    return _split_exports(source)


def _exports(source: InputFile) -> Iterator[tuple[RawValue, Json]]:
    if not _BANNER.match(source.head):
        yield from source.objects()
        return
    with source.catching_bad_records():
        scanner = JsonScanner(chain([_BANNER.sub(b"", next(source.blocks), count=1)], source.blocks))
        for array in scanner.top_level_values():
            value = scanner.read_value(array)
            yield value, value.parse_object()


def _split_exports(source: InputFile) -> Iterator[FoundRun]:
    for value, export in _exports(source):
        if isinstance(export.get("messages"), list):
            session_id = as_str(as_dict(export.get("info")).get("id")) or None
            yield FoundRun(compact(value.raw), key=session_id, stable_items=list(_stable_items(export)))
        else:
            source.report_bad(value.line, "it has no list of `messages`")


def _stable_items(export: Json) -> Iterator[bytes]:
    """Yield the ids of the messages and parts. Their content changes while they are being written."""
    for message in as_dicts(export["messages"]):
        for item in (as_dict(message.get("info")) or message, *as_dicts(message.get("parts"))):
            yield jsonish.canonical(item.get("id"))


def read(record: bytes) -> Log:
    stored = jsonish.loads(record)
    return read_export(stored) if isinstance(stored, dict) else read_events(as_dicts(stored))


IMPORTER = Importer(recognises, split, read)
