"""The files of a session: its transcript, and those that hold its sub-agents."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from tracekit.core import jsonish
from tracekit.core.jsonish import Json, as_dict, as_str
from tracekit.importers.files.inputs import InputFile
from tracekit.importers.files.scanning import compact
from tracekit.importers.files.surroundings import Place, Surroundings
from tracekit.importers.formats.claude_code.copies import copied_uuids, first_message
from tracekit.importers.formats.claude_code.lines import COPIED_HISTORY, SUB_AGENT_FILE, is_message
from tracekit.importers.formats.joining import SUB_AGENT_LINES_LOST, append_to_record
from tracekit.importers.importer import FoundRun, json_list
from tracekit.importers.sessions import split_sessions

_SUB_AGENT_FOLDER = "subagents"
# These are in that folder too: a workflow's list of its agents, and a record of the harness's own model calls.
_BOOKKEEPING_FILES = ("journal.jsonl", "calls.jsonl.record")
_SUB_AGENT_FILES = "agent-*.jsonl*"  # they may be compressed
# The other keys of a sub-agent's `.meta.json` change as it runs, and aren't read.
_META_KEYS = ("agentType", "toolUseId")


class _SessionTracker:
    """The state that tells which run each line of a file belongs to."""

    def __init__(self) -> None:
        self.run_keys: dict[str, str] = {}  # by session id
        self.has_main_thread = False
        self._current_key = ""

    def session_of(self, line: Json) -> str | None:
        if not is_message(line):
            return None
        # stream-json spells the id `session_id`, and has its sub-agents' lines itself.
        self.has_main_thread |= "sessionId" in line and not line.get("isSidechain")
        session_id = as_str(line.get("sessionId") or line.get("session_id"))
        if session_id not in self.run_keys:
            # A resumed session takes a new id in the middle, and a sub-agent's own file has its parent's id.
            if self._current_key and (line.get("parentUuid") or line.get("isSidechain") or not session_id):
                self.run_keys[session_id] = self._current_key
            else:
                self.run_keys[session_id] = f"{session_id} {as_str(line.get('uuid'))}"
        self._current_key = self.run_keys[session_id]
        return self._current_key


class _SubAgentFile(NamedTuple):
    """A sub-agent's file, as a line of its parent's record and as a run of its own."""

    line: bytes
    run: FoundRun


def is_sub_agent_file(source: InputFile) -> bool:
    if source.place is None:
        return False
    return source.place.path.match(_SUB_AGENT_FILES) or _SUB_AGENT_FOLDER in source.place.path.parts


def split(source: InputFile) -> Iterator[FoundRun]:
    tracker = _SessionTracker()
    runs = list(split_sessions(source, tracker.session_of))
    for run in runs:
        if source.place and tracker.has_main_thread:
            session_ids = [session_id for session_id, key in tracker.run_keys.items() if key == run.key]
            paths = _find_sub_agent_files(source.place, session_ids, is_only_run=len(runs) == 1)
            _join_sub_agents(run, source, paths)
            if run is runs[0]:
                _note_copied_history(run, copied_uuids(source.place))
        yield run


def _find_sub_agent_files(place: Place, session_ids: list[str], *, is_only_run: bool) -> list[Path]:
    """List the files in SESSION/subagents, and the session's among those that earlier releases put beside it."""
    folder = place.path.parent
    names = [session_id for session_id in session_ids if session_id.replace("-", "").replace("_", "").isalnum()]
    if is_only_run:
        names.append(place.path.name.partition(".")[0])
    paths = []
    for name in names:
        sub_agents = folder / name / _SUB_AGENT_FOLDER
        if place.has_folder(sub_agents):
            paths += sorted(sub_agents.rglob(_SUB_AGENT_FILES))
            for file_name in _BOOKKEEPING_FILES:
                place.surroundings.joined.update(filter(None, map(place.find, sub_agents.rglob(file_name))))
    beside = place.surroundings.once(_index_files_beside, place._replace(path=folder))
    for session_id in session_ids:
        paths += beside.get(session_id, [])
    real_paths = [place.find(path) for path in paths]
    return [path for path in dict.fromkeys(real_paths) if path and path != place.path.resolve()]


def _index_files_beside(surroundings: Surroundings, folder: Place) -> dict[str, list[Path]]:
    """Group the sub-agents' files in a folder by their session's id."""
    index: dict[str, list[Path]] = {}
    for path in sorted(folder.path.glob(_SUB_AGENT_FILES)):
        line = first_message(path) if folder.find(path) else {}
        if line.get("isSidechain"):
            index.setdefault(as_str(line.get("sessionId")), []).append(path)
    return index


def _join_sub_agents(run: FoundRun, source: InputFile, paths: list[Path]) -> None:
    bad_records = source.bad_records
    files = [_read_sub_agent_file(source, path) for path in paths]
    append_to_record(run, [file.line for file in files])
    run.joined_items = [item for file in files for item in file.run.stable_items]
    run.joined_runs = [file.run for file in files if file.run.key]
    if source.bad_records > bad_records:
        run.problem = run.problem or SUB_AGENT_LINES_LOST


def _read_sub_agent_file(source: InputFile, path: Path) -> _SubAgentFile:
    objects = source.read_joined(path)
    lines = [compact(value.raw) for value, _ in objects]
    record = json_list(lines)
    name = path.name.partition(".jsonl")[0]
    header = {"type": SUB_AGENT_FILE, "agentId": name.removeprefix("agent-")}
    header |= _read_meta(source, path.with_name(f"{name}.meta.json"))
    line = b'%s,"lines":%s}' % (jsonish.dumps(header).encode().removesuffix(b"}"), record)
    key = next((_SessionTracker().session_of(parsed) for _, parsed in objects if is_message(parsed)), None)
    return _SubAgentFile(line, FoundRun(record, key=key, stable_items=lines))


def _read_meta(source: InputFile, path: Path) -> dict[str, str]:
    real_path = source.place.find(path) if source.place else None
    objects = source.read_joined(real_path) if real_path else []
    meta = as_dict(objects[0][1]) if objects else {}
    return {key: meta[key] for key in _META_KEYS if as_str(meta.get(key))}


def _note_copied_history(run: FoundRun, uuids: list[str]) -> None:
    if uuids:
        line = jsonish.dumps({"type": COPIED_HISTORY, "uuids": uuids}).encode()
        append_to_record(run, [line])
        run.joined_items = [*run.joined_items, line]
