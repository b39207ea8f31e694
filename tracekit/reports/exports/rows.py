"""The rows of an SQL query."""

import codecs
import csv
import os
import shutil
import tempfile
from collections.abc import Callable
from functools import partial
from itertools import chain
from typing import Any, BinaryIO

import msgspec
from duckdb import DuckDBPyRelation

from tracekit.index.database import Database, Rows, readable_errors
from tracekit.model import jsonish
from tracekit.reports.terminal.screen import Span, screen_on

_encode = msgspec.json.Encoder(enc_hook=str, decimal_format="number").encode


def writer_of_rows(database: Database, query: str, format: str) -> Callable[[BinaryIO], None]:
    """A wrong query is refused here, before any file is opened for its rows."""
    if format == "parquet":
        return partial(_write_parquet, database.relation(query))
    return partial({"text": _write_text, "json": _write_json, "csv": _write_csv}[format], database.query(query))


def _write_json(result: Rows, stream: BinaryIO) -> None:
    stream.write(b"[")
    for position, row in enumerate(result.rows):
        stream.write(b"," * bool(position) + _encode(dict(zip(result.columns, row, strict=True))))
    stream.write(b"]\n")


def _write_csv(result: Rows, stream: BinaryIO) -> None:
    """NULL is an empty field, and a list or an object is JSON."""
    csv.writer(codecs.getwriter("utf-8")(stream)).writerows(
        [_encode(one).decode() if isinstance(one, list | dict | bool) else one for one in row]
        for row in chain([result.columns], result.rows)
    )


def _write_parquet(relation: DuckDBPyRelation, stream: BinaryIO) -> None:
    """DuckDB writes it, so that the columns keep their types."""
    with tempfile.TemporaryDirectory(prefix="tracekit-") as folder, readable_errors():
        relation.write_parquet(path := os.path.join(folder, "rows.parquet"), compression="zstd")
        with open(path, "rb") as file:
            shutil.copyfileobj(file, stream)


def _write_text(result: Rows, stream: BinaryIO) -> None:
    rows = list(result.rows)
    numeric = {position for row in rows[:100] for position, value in enumerate(row) if type(value) in (int, float)}
    with screen_on(stream) as screen:
        screen.table(result.columns, [list(map(_cell, row)) for row in rows], right=numeric)


def _cell(value: Any) -> Span:
    if value is None:
        return "NULL", "dim"
    if isinstance(value, float):
        return f"{value:.10g}"
    return jsonish.as_text(jsonish.loads(_encode(value))) if isinstance(value, list | dict | bool) else str(value)
