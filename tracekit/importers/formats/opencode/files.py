"""The files of exported sessions. A sub-agent's session is exported by itself, under any name."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

from tracekit.core import jsonish
from tracekit.core.jsonish import Json, as_dict, as_dicts
from tracekit.importers.files.inputs import InputFile
from tracekit.importers.files.limits import BadRecord
from tracekit.importers.files.scanning import JsonScanner, RawValue
from tracekit.importers.files.surroundings import Surroundings
from tracekit.importers.formats.joining import as_record, join_file
from tracekit.importers.formats.opencode.export import is_sanitized, session_id_of
from tracekit.importers.formats.opencode.steps import delegations_in
from tracekit.importers.importer import FoundRun

# Some versions print this before the export, even when it is redirected to a file.
_BANNER = re.compile(rb"Exporting session: \w+\s*(?=\{)")


def has_banner(source: InputFile) -> bool:
    return bool(_BANNER.match(source.head))


def is_sub_agent_file(source: InputFile) -> bool:
    return len(source.preview) == 1 and bool(as_dict(source.preview[0].get("info")).get("parentID"))


def split_exports(source: InputFile) -> Iterator[FoundRun]:
    for value, export in _exports(source):
        if isinstance(export.get("messages"), list):
            run = _as_run([export])
            _join_sub_agents(run, source, export, seen_ids={session_id_of(export)})
            yield run
        else:
            source.report_bad(value.line, "it has no list of `messages`")


def _exports(source: InputFile) -> Iterator[tuple[RawValue, Json]]:
    if not has_banner(source):
        yield from source.objects()
        return
    with source.catching_bad_records():
        scanner = JsonScanner(chain([_BANNER.sub(b"", next(source.blocks), count=1)], source.blocks))
        for array in scanner.top_level_values():
            value = scanner.read_value(array)
            yield value, value.parse_object()


def _as_run(exports: list[Json]) -> FoundRun:
    stable_items = list(_stable_items(exports[0]))
    key = session_id_of(exports[0]) or None
    if key and is_sanitized(exports[0]):  # it has the same ids as the whole session, and must not replace it
        key += " sanitized"
    return FoundRun(as_record(exports), key=key, stable_items=stable_items)


def _stable_items(export: Json) -> Iterator[bytes]:
    """Yield the ids of the messages and parts. Their content changes while they are being written."""
    for message in as_dicts(export.get("messages")):
        for item in (as_dict(message.get("info")) or message, *as_dicts(message.get("parts"))):
            yield jsonish.canonical(item.get("id"))


def _join_sub_agents(run: FoundRun, source: InputFile, export: Json, seen_ids: set[str]) -> None:
    if not source.place:
        return
    parts = [part for message in as_dicts(export.get("messages")) for part in as_dicts(message.get("parts"))]
    for delegation in delegations_in(parts):
        path = source.place.surroundings.once(_index_sub_agent_files).get(delegation.session_id)
        if path and delegation.session_id not in seen_ids:
            seen_ids.add(delegation.session_id)
            for sub_agent in join_file(run, source, path, _as_run):
                _join_sub_agents(run, source, sub_agent, seen_ids)


def _index_sub_agent_files(surroundings: Surroundings) -> dict[str, Path]:
    """Find the sub-agents' exports among the files of the import, by session id."""
    index = {}
    for path in surroundings.paths:
        # What is wrong with a file is reported when its turn comes.
        with suppress(BadRecord), path.open("rb") as stream:
            source = InputFile(str(path), stream, on_bad=lambda error: None)
            if b'"parentID"' in source.head and is_sub_agent_file(source):
                index[session_id_of(source.preview[0])] = path.resolve()
    return index
