"""Each shard's rows, as immutable Parquet parts."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from tracekit.core import jsonish
from tracekit.core.errors import TracekitError
from tracekit.core.files import private
from tracekit.core.transcript import Transcript
from tracekit.index.shards import OpenShard, Shard

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

Row = tuple[object, ...]

# Every table also has `shard`, which tells copies of one run apart.
COLUMNS = {
    "runs": "id VARCHAR, recording VARCHAR, scenario VARCHAR, trial INTEGER, model VARCHAR, started_at DOUBLE, "
    "git_commit VARCHAR, complete BOOLEAN, model_calls INTEGER, tool_calls INTEGER, input_tokens BIGINT, "
    "output_tokens BIGINT, cost DOUBLE, seconds DOUBLE, reply VARCHAR, facts VARCHAR, turns INTEGER, "
    "retries INTEGER, stalled BOOLEAN, client VARCHAR, git_dirty BOOLEAN, command VARCHAR[], exit_status INTEGER",
    "exchanges": "run VARCHAR, seq INTEGER, dialect VARCHAR, method VARCHAR, path VARCHAR, status INTEGER, "
    "stream BOOLEAN, ended VARCHAR, model VARCHAR, text VARCHAR, input_tokens BIGINT, output_tokens BIGINT, "
    "first_byte_ms BIGINT, ms BIGINT, started_at DOUBLE, cost DOUBLE, turn INTEGER, error VARCHAR",
    "tool_calls": "run VARCHAR, seq INTEGER, position INTEGER, name VARCHAR, arguments VARCHAR, result VARCHAR, "
    "turn INTEGER",
    "verdicts": "run VARCHAR, name VARCHAR, verdict VARCHAR, reason VARCHAR",
    "marks": "run VARCHAR, verdict VARCHAR, failure_mode VARCHAR, category VARCHAR",
}


def _run_rows(transcript: Transcript) -> Iterator[Row]:
    run, origin = transcript.run, transcript.detail.origin
    yield (
        *(
            run.id,
            run.recording,
            run.scenario,
            run.trial,
            run.model,
            run.started_at,
            run.git_commit,
            run.complete,
        ),
        *(run.model_calls, run.tool_calls, run.input_tokens, run.output_tokens, run.cost, run.seconds),
        *(transcript.reply, jsonish.dumps(transcript.facts), transcript.turns, run.retries, run.stalled),
        *(run.client, origin.git_dirty, origin.command, origin.exit_status),
    )


def _exchange_rows(transcript: Transcript) -> Iterator[Row]:
    for step in transcript.detail.steps:
        text = step.text if step.response is None else transcript.messages[step.response].text
        tokens = (step.usage.input, step.usage.output) if step.usage else (None, None)
        yield (
            *(transcript.run.id, step.seq, step.dialect, step.method, step.path, step.status, step.stream),
            *(step.ended, step.model, text, *tokens, step.first_byte_ms, step.ms),
            *(step.started_at, step.cost, step.turn, step.error or None),
        )


def _call_rows(transcript: Transcript) -> Iterator[Row]:
    for one in transcript.rounds:
        for position, call in enumerate(one.calls, 1):
            # Broken arguments become a JSON string, so that one of them can't fail a whole query.
            arguments = call.arguments if _is_json(call.arguments) else jsonish.dumps(call.args or call.arguments)
            yield transcript.run.id, one.seq, position, call.name, arguments, call.result, one.turn


def _is_json(text: str) -> bool:
    try:
        msgspec.json.decode(text, type=msgspec.Raw)
    except (msgspec.DecodeError, RecursionError):
        return False
    return True


ROWS = {"runs": _run_rows, "exchanges": _exchange_rows, "tool_calls": _call_rows}


def shard_part(connection: "DuckDBPyConnection", shard: Shard, table: str) -> Path:
    def rows() -> Iterator[Row]:
        for transcript in OpenShard(shard):
            yield from ROWS[table](transcript)

    return part(connection, shard.cache.folder / f"{shard.key}.{table}.parquet", table, shard.key, rows())


def part(connection: "DuckDBPyConnection", path: Path, table: str, shard: str, rows: Iterable[Row]) -> Path:
    """Write a part unless it is there. Rows go through NDJSON, a thousand times quicker than inserts."""
    if _is_whole(path):
        return path
    columns = dict(column.split() for column in f"{COLUMNS[table]}, shard VARCHAR".split(", "))
    lines, partial = (path.with_name(f".{os.urandom(6).hex()}.{kind}.partial") for kind in ("json", "parquet"))
    try:
        path.parent.mkdir(0o700, exist_ok=True)
        encode, longest = msgspec.json.Encoder().encode, 1 << 20
        with open(lines, "xb", opener=private) as file:
            for row in rows:
                longest = max(longest, file.write(encode(dict(zip(columns, (*row, shard), strict=True))) + b"\n"))
        source = f"read_ndjson({sql_path(lines)}, columns={columns}, maximum_object_size={longest + 1})"
        connection.execute(f"COPY (FROM {source}) TO {sql_text(str(partial))} (FORMAT parquet, COMPRESSION zstd)")
        partial.chmod(0o600)
        partial.replace(path)
    except OSError as error:
        raise TracekitError(f"can't write the index in {path.parent}: {error.strerror}") from None
    finally:
        lines.unlink(missing_ok=True)
        partial.unlink(missing_ok=True)
    return path


def sql_text(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def sql_path(path: Path) -> str:
    """For reading, where DuckDB would take some characters for a glob."""
    return sql_text(re.sub(r"[\[*?]", r"[\g<0>]", str(path)))


def _is_whole(path: Path) -> bool:
    try:
        with open(path, "rb") as file:
            file.seek(-4, os.SEEK_END)
            return file.read() == b"PAR1"
    except OSError:
        return False
