"""The importer for the Agent Trajectory Interchange Format (ATIF), which Harbor writes."""

from collections.abc import Iterator

from tracekit.core import jsonish
from tracekit.core.jsonish import Json, as_dict, as_dicts, as_str
from tracekit.importers.files.inputs import InputFile
from tracekit.importers.files.limits import BadRecord
from tracekit.importers.files.scanning import RawValue, compact
from tracekit.importers.formats.atif import reading
from tracekit.importers.formats.atif.exported import find_exported_run, is_exported, read_exported_run
from tracekit.importers.formats.atif.references import JOINED_FILES, is_referred_to, read_referred_files
from tracekit.importers.importer import FoundRun, Importer
from tracekit.transcripts.logs import Log

_TRAJECTORY_IDENTITY = ("session_id", "trajectory_id", "agent")
# A step gets its observation later, so that is left out of its identity.
_STEP_IDENTITY = ("source", "timestamp", "message", "tool_calls")


def recognises(source: InputFile) -> bool:
    return any(
        as_str(record.get("schema_version")).startswith("ATIF") or record.keys() >= {"agent", "steps"}
        for record in source.preview_without_chats
    )


def split(source: InputFile) -> Iterator[FoundRun]:
    for value, trajectory in source.objects():
        if not isinstance(trajectory.get("steps"), list):
            source.report_bad(value.line, "a trajectory needs a list of `steps`")
            continue
        if is_exported(trajectory):
            try:
                yield find_exported_run(value, trajectory)
            except BadRecord as problem:
                source.report_bad(value.line, str(problem))
            continue
        run = _make_run(value, trajectory)
        bad_records = source.bad_records
        files = read_referred_files(source, trajectory)
        if files:
            run.record = jsonish.dumps(
                trajectory | {JOINED_FILES: {path: file[1] for path, file in files.items()}}
            ).encode()
            run.joined_runs = [_make_run(*file) for file in files.values()]
            run.joined_items = [item for part in run.joined_runs for item in part.stable_items]
        if source.bad_records > bad_records:
            run.problem = "a file that it refers to could not be read"
        yield run


def _make_run(value: RawValue, trajectory: Json) -> FoundRun:
    stable_items = [_identity(step, _STEP_IDENTITY) for step in as_dicts(trajectory["steps"])]
    key = _identity(trajectory, _TRAJECTORY_IDENTITY).decode()
    return FoundRun(compact(value.raw), key=key, stable_items=stable_items)


def _identity(record: Json, keys: tuple[str, ...]) -> bytes:
    return jsonish.canonical([record.get(key) for key in keys])


def read(record: bytes) -> Log:
    # Searching the bytes first saves parsing other tools' trajectories twice.
    if b'"tracekit"' in record:
        trajectory = as_dict(jsonish.loads(record))
        if is_exported(trajectory):
            return read_exported_run(trajectory)
    return reading.read(record)


IMPORTER = Importer(recognises, split, read, may_be_part=is_referred_to)
