"""Joining sub-agents' files to the record of their parent's run.

The record is a JSON list, and each joined file becomes one more item of it, which is the list of that file's records.
"""

from collections.abc import Callable, Sequence
from pathlib import Path

from tracekit.core import jsonish
from tracekit.core.jsonish import Json, as_dicts
from tracekit.importers.files.inputs import InputFile
from tracekit.importers.importer import FoundRun, json_list

SUB_AGENT_LINES_LOST = "part of a sub-agent's file could not be read"


def join_file(run: FoundRun, source: InputFile, path: Path, as_run: Callable[[list[Json]], FoundRun]) -> list[Json]:
    """Join a file to a run, and return its records. `as_run` makes the run that they would be by themselves."""
    bad_records = source.bad_records
    records = [record for _, record in source.read_joined(path)]
    if source.bad_records > bad_records:
        run.problem = run.problem or SUB_AGENT_LINES_LOST
    if records:
        sub_agent = as_run(records)
        assert isinstance(sub_agent.record, bytes)
        append_to_record(run, [sub_agent.record])
        run.joined_items = [*run.joined_items, *sub_agent.stable_items]
        run.joined_runs = [*run.joined_runs, sub_agent]
    return records


def append_to_record(run: FoundRun, items: list[bytes]) -> None:
    assert isinstance(run.record, bytes)
    if items:
        run.record = b",\n".join([run.record.removesuffix(b"]"), *items]) + b"]"


def as_record(records: Sequence[Json]) -> bytes:
    return json_list(jsonish.dumps(record).encode() for record in records)


def own_and_joined(record: bytes) -> tuple[list[Json], list[list[Json]]]:
    """Return the records of a run's own file, and those of each file that was joined to it."""
    items = jsonish.loads(record)
    if not isinstance(items, list):
        return as_dicts(items), []
    return as_dicts(items), [as_dicts(item) for item in items if isinstance(item, list)]
