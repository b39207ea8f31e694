"""The files of a saved session: its own, and one for each sub-agent in a folder that is named after the session."""

from collections.abc import Iterator

from tracekit.core import jsonish
from tracekit.core.jsonish import Json, as_dict, as_dicts, as_str
from tracekit.importers.files.inputs import InputFile
from tracekit.importers.formats.gemini_cli.history import is_header
from tracekit.importers.formats.joining import as_record, join_file
from tracekit.importers.importer import FoundRun
from tracekit.importers.sessions import split_sessions


def is_sub_agent_file(source: InputFile) -> bool:
    return any(is_header(line) and line.get("kind") == "subagent" for line in source.preview[:1])


def split_saved_sessions(source: InputFile) -> Iterator[FoundRun]:
    for run in split_sessions(source, _session_of):
        assert isinstance(run.record, bytes)
        lines = jsonish.loads(run.record)
        run.stable_items = list(dict.fromkeys(_stable_items(lines)))
        _join_sub_agents(run, source, lines, parent_id=run.key or "", seen_ids=set())
        yield run


def _session_of(line: Json) -> str | None:
    return as_str(line["sessionId"]) if is_header(line) else None


def _as_run(lines: list[Json]) -> FoundRun:
    return FoundRun(as_record(lines), key=_session_of(lines[0]), stable_items=list(dict.fromkeys(_stable_items(lines))))


def _join_sub_agents(run: FoundRun, source: InputFile, lines: list[Json], parent_id: str, seen_ids: set[str]) -> None:
    if not source.place:
        return
    folder = source.place.path.parent
    calls = [call for line in lines for message in _messages_in(line) for call in as_dicts(message.get("toolCalls"))]
    for call in calls:
        agent_id = as_str(call.get("agentId"))
        if not agent_id or agent_id in seen_ids or agent_id == run.key:
            continue
        seen_ids.add(agent_id)
        name = f"{agent_id}.jsonl"
        path = source.place.find(folder / parent_id / name) or source.place.find(folder / (run.key or "") / name)
        if path:
            _join_sub_agents(run, source, join_file(run, source, path, _as_run), agent_id, seen_ids)


def _messages_in(line: Json) -> list[Json]:
    if "type" in line:
        return [line]
    return as_dicts(line.get("messages") or as_dict(line.get("$set")).get("messages"))


def _stable_items(lines: list[Json]) -> Iterator[bytes]:
    """Yield what a session keeps as it grows, even when Gemini CLI rewrites it, or converts it to JSON Lines."""
    for line in lines:
        if "$rewindTo" in line:
            yield jsonish.canonical(line)
        for message in _messages_in(line):
            yield jsonish.canonical([message.get("id"), message.get("timestamp")])
            for call in as_dicts(message.get("toolCalls")):
                yield jsonish.canonical([call.get("id"), call.get("name"), call.get("args")])
                if call.get("result"):
                    yield jsonish.canonical(["result", call.get("id")])
