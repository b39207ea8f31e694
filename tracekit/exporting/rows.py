"""The rows of an SQL query."""

import codecs
import csv
import shutil
import tempfile
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

from tracekit.core import jsonish
from tracekit.core.terminal import Span, screen_on
from tracekit.index.database import Database, Rows

_encode = msgspec.json.Encoder(enc_hook=str, decimal_format="number").encode


def write_rows(database: Database, query: str, format: str, stream: BinaryIO) -> None:
    if format != "parquet":
        {"text": _write_text, "json": _write_json, "csv": _write_csv}[format](database.query(query), stream)
        return
    with tempfile.TemporaryDirectory(prefix="tracekit-") as folder:
        database.write_parquet(query, path := Path(folder, "rows.parquet"))
        with path.open("rb") as file:
            shutil.copyfileobj(file, stream)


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
