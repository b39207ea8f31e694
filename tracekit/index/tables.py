"""The rows behind the SQL views, kept as one immutable Parquet file for each shard and table."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING
from zlib import crc32

import msgspec

from tracekit.core import jsonish
from tracekit.core.errors import TracekitError
from tracekit.core.files import private
from tracekit.core.transcript import Conversation, Transcript
from tracekit.index.cache import entry_name
from tracekit.index.shards import Shard, ShardReader

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

Row = dict[str, object]

_LEAST_OBJECT_LIMIT = 1 << 20

# Every table also has the column `shard`, which tells copies of one run apart.
COLUMNS = {
    "runs": {
        "id": "VARCHAR",
        "recording": "VARCHAR",
        "scenario": "VARCHAR",
        "trial": "INTEGER",
        "model": "VARCHAR",
        "started_at": "DOUBLE",
        "git_commit": "VARCHAR",
        "complete": "BOOLEAN",
        "model_calls": "INTEGER",
        "tool_calls": "INTEGER",
        "input_tokens": "BIGINT",
        "output_tokens": "BIGINT",
        "cost": "DOUBLE",
        "seconds": "DOUBLE",
        "reply": "VARCHAR",
        "facts": "VARCHAR",
        "turns": "INTEGER",
        "retries": "INTEGER",
        "stalled": "BOOLEAN",
        "client": "VARCHAR",
        "git_dirty": "BOOLEAN",
        "command": "VARCHAR[]",
        "exit_status": "INTEGER",
        "gaps": "INTEGER",
        "changed_files": "VARCHAR[]",
        "verifier_status": "INTEGER",
        "parent": "VARCHAR",
        "forked_at": "INTEGER",
        "first_prompt": "VARCHAR",
    },
    "exchanges": {
        "run": "VARCHAR",
        "seq": "INTEGER",
        "dialect": "VARCHAR",
        "method": "VARCHAR",
        "path": "VARCHAR",
        "status": "INTEGER",
        "stream": "BOOLEAN",
        "ended": "VARCHAR",
        "model": "VARCHAR",
        "text": "VARCHAR",
        "input_tokens": "BIGINT",
        "output_tokens": "BIGINT",
        "first_byte_ms": "BIGINT",
        "ms": "BIGINT",
        "started_at": "DOUBLE",
        "cost": "DOUBLE",
        "turn": "INTEGER",
        "error": "VARCHAR",
        "stop_reason": "VARCHAR",
    },
    "tool_calls": {
        "run": "VARCHAR",
        "seq": "INTEGER",
        "position": "INTEGER",
        "name": "VARCHAR",
        "arguments": "VARCHAR",
        "result": "VARCHAR",
        "turn": "INTEGER",
        "ok": "BOOLEAN",
        "exit_code": "BIGINT",  # those of Windows are unsigned
        "agent": "VARCHAR",
        "run_by": "VARCHAR",
        "commands": "VARCHAR[]",
        "reads": "VARCHAR[]",
        "edits": "VARCHAR[]",
    },
    # Grading supplies the rows of these two.
    "check_results": {
        "run": "VARCHAR",
        "name": "VARCHAR",
        "verdict": "VARCHAR",
        "reason": "VARCHAR",
        "cause": "VARCHAR",
        "score": "DOUBLE",
    },
    "run_results": {
        "run": "VARCHAR",
        "verdict": "VARCHAR",
        "failure_mode": "VARCHAR",
        "category": "VARCHAR",
        "score": "DOUBLE",
    },
}


def _run_rows(transcript: Transcript) -> Iterator[Row]:
    run = transcript.run
    origin = transcript.detail.origin
    workspace = transcript.detail.workspace
    yield {
        "id": run.id,
        "recording": run.recording,
        "scenario": run.scenario,
        "trial": run.trial,
        "model": run.model,
        "started_at": run.started_at,
        "git_commit": run.git_commit,
        "complete": run.complete,
        "model_calls": run.model_calls,
        "tool_calls": run.tool_calls,
        "input_tokens": run.input_tokens,
        "output_tokens": run.output_tokens,
        "cost": run.cost,
        "seconds": run.seconds,
        "reply": transcript.reply,
        "facts": jsonish.dumps(transcript.facts),
        "turns": transcript.turns,
        "retries": run.retries,
        "stalled": run.stalled,
        "client": run.client,
        "git_dirty": origin.git_dirty,
        "command": origin.command,
        "exit_status": origin.exit_status,
        "gaps": run.gaps,
        "changed_files": [change.shown_name for change in workspace.diff.files] if workspace else None,
        "verifier_status": workspace.verifications[-1].exit_status if workspace and workspace.verifications else None,
        "parent": run.fork.parent if run.fork else None,
        "forked_at": run.fork.round if run.fork else None,
        "first_prompt": run.first_prompt,
    }


def _exchange_rows(transcript: Transcript) -> Iterator[Row]:
    for step in transcript.detail.steps:
        yield {
            "run": transcript.run.id,
            "seq": step.seq,
            "dialect": step.dialect,
            "method": step.method,
            "path": step.path,
            "status": step.status,
            "stream": step.stream,
            "ended": step.ended,
            "model": step.model,
            "text": step.text if step.response is None else transcript.messages[step.response].text,
            "input_tokens": step.usage.input if step.usage else None,
            "output_tokens": step.usage.output if step.usage else None,
            "first_byte_ms": step.first_byte_ms,
            "ms": step.ms,
            "started_at": step.started_at,
            "cost": 0.0 if step.seq in transcript.run.inherited_steps else step.cost,
            "turn": step.turn,
            "error": step.error or None,
            "stop_reason": step.stop_reason,
        }


def _call_rows(transcript: Transcript) -> Iterator[Row]:
    for round_ in transcript.rounds:
        for position, call in enumerate(round_.calls, 1):
            # Broken arguments become a JSON string, so that one of them can't fail a whole query.
            arguments = call.arguments if _is_json(call.arguments) else jsonish.dumps(call.args or call.arguments)
            yield {
                "run": transcript.run.id,
                "seq": round_.seq,
                "position": position,
                "name": call.name,
                "arguments": arguments,
                "result": call.result,
                "turn": round_.turn,
                "ok": call.ok,
                "exit_code": call.exit_code,
                "agent": _agent(transcript.detail.conversations[round_.conversation]),
                "run_by": call.run_by,
                "commands": call.commands,
                "reads": call.reads,
                "edits": call.edits,
            }


def _agent(conversation: Conversation) -> str | None:
    return conversation.agent or ("main" if conversation.main else None)


def _is_json(text: str) -> bool:
    try:
        msgspec.json.decode(text, type=msgspec.Raw)
    except (msgspec.DecodeError, RecursionError):
        return False
    return True


TRANSCRIPT_TABLES = {"runs": _run_rows, "exchanges": _exchange_rows, "tool_calls": _call_rows}


def transcript_rows(shard: Shard, table: str) -> Iterator[Row]:
    for transcript in ShardReader(shard):
        yield from TRANSCRIPT_TABLES[table](transcript)


def table_file(
    connection: "DuckDBPyConnection", shard: Shard, table: str, rows: Iterable[Row], *, graded_by: str | None = None
) -> Path:
    """Return the path of a shard's Parquet file for a table. `rows` are read only if it has yet to be written."""
    cache = shard.cache
    name = entry_name(shard.key, f"{table}.parquet", graded_by)
    # DuckDB checks no checksum, so damage to a file would otherwise be read as values.
    checksum_name = entry_name(shard.key, f"{table}.checksum", graded_by)
    if cache.hold(name):
        with suppress(OSError):
            if cache.get(checksum_name) == _checksum(cache.path(name), name):
                return cache.path(name)

    try:
        with cache.draft() as json_path, cache.draft() as draft:
            # Rows go through NDJSON, which is a thousand times quicker than inserts.
            longest_line = _write_json_lines(json_path, rows, shard.key)
            columns = {**COLUMNS[table], "shard": "VARCHAR"}
            object_limit = max(longest_line, _LEAST_OBJECT_LIMIT) + 1
            source = f"read_ndjson({sql_path(json_path)}, columns={columns}, maximum_object_size={object_limit})"
            connection.execute(f"COPY (FROM {source}) TO {sql_text(str(draft))} (FORMAT parquet, COMPRESSION zstd)")
            draft.chmod(0o600)
            cache.put(checksum_name, _checksum(draft, name))
            cache.publish(draft, name, hold=True)
    except OSError as error:
        raise TracekitError(f"can't write the index in {cache.folder}: {error.strerror}") from None
    return cache.path(name)


def _write_json_lines(path: Path, rows: Iterable[Row], shard_key: str) -> int:
    """Write the rows, and return the length of the longest line."""
    encode = msgspec.json.Encoder().encode
    longest = 0
    with open(path, "xb", opener=private) as file:
        for row in rows:
            row["shard"] = shard_key
            longest = max(longest, file.write(encode(row) + b"\n"))
    return longest


def _checksum(path: Path, name: str) -> bytes:
    """Sum a file's content with its entry's name, so that one entry can't stand in for another."""
    return b"%08x" % crc32(path.read_bytes(), crc32(name.encode()))


def sql_text(text: str) -> str:
    """Quote text as an SQL string."""
    return "'" + text.replace("'", "''") + "'"


def sql_path(path: Path) -> str:
    """Quote a path to read from, escaping the characters that DuckDB would take for a glob."""
    return sql_text(re.sub(r"[\[*?]", r"[\g<0>]", str(path)))
