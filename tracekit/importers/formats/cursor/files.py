"""The files of a transcript: ID/ID.jsonl, and one for each sub-agent in ID/subagents."""

from collections.abc import Iterator

from tracekit.core import jsonish
from tracekit.core.jsonish import Json
from tracekit.importers.endings import MESSAGES_LOST
from tracekit.importers.files.inputs import InputFile
from tracekit.importers.formats.cursor.transcript import TURN_ENDED
from tracekit.importers.formats.joining import as_record, join_file
from tracekit.importers.importer import FoundRun

_SUB_AGENT_FOLDER = "subagents"


def is_sub_agent_file(source: InputFile) -> bool:
    return source.place is not None and source.place.path.parent.name == _SUB_AGENT_FOLDER


def split_transcript(source: InputFile) -> Iterator[FoundRun]:
    lines = [line for _, line in source.objects()]
    if not lines:
        return
    run = _as_run(lines)
    if source.bad_records:
        run.problem = MESSAGES_LOST
    place = source.place
    if place and place.path.resolve().parent.name == place.path.name.partition(".")[0]:
        for path in sorted((place.path.parent / _SUB_AGENT_FOLDER).glob("*.jsonl*")):
            real_path = place.find(path)
            if real_path:
                join_file(run, source, real_path, _as_run)
    yield run


def _as_run(lines: list[Json]) -> FoundRun:
    stable_items = []
    follows_response = False
    for line in lines:
        # Cursor removes the line that ends a turn when the next one begins, so the end is noted in either case.
        if follows_response and line.get("role") != "assistant":
            stable_items.append(b"end of turn")
        if line.get("type") != TURN_ENDED or not stable_items:
            stable_items.append(jsonish.dumps(line).encode())
        follows_response = line.get("role") == "assistant"
    return FoundRun(as_record(lines), key="", stable_items=stable_items)
