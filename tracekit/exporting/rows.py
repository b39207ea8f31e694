"""Running an SQL query over the selected runs, and writing its rows as text, JSON, CSV or Parquet."""

import codecs
import csv
import re
import shutil
import tempfile
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

from tracekit.core import jsonish
from tracekit.core.csv_output import safe_cell
from tracekit.core.json_output import encode_json
from tracekit.core.terminal import Span, screen_on
from tracekit.index.database import Database, Rows
from tracekit.project.project import Project
from tracekit.project.selection import Selection

_FORMAT_BY_SUFFIX = {".json": "json", ".csv": "csv", ".parquet": "parquet"}
# Text and CSV show values of these types as JSON.
_JSON_TYPES = (list, dict, bool)
# A column is aligned to the right if it has a number in this many first rows.
_SAMPLE_ROWS = 100
# A spreadsheet may also split at these, and would then find a formula inside a cell that is not quoted.
_OTHER_SEPARATOR = re.compile("[;\t]")


def format_suggested_by(path: Path | None) -> str:
    if path is None:
        return "text"
    return _FORMAT_BY_SUFFIX.get(path.suffix.lower(), "text")


def open_database(project: Project, selection: Selection) -> Database:
    """Connect to views that hold only a selection's runs, with their verdicts under today's graders."""
    evaluator = project.evaluator()
    database = project.database(evaluator, remember=True)
    # An empty store needs no narrowing, but selecting from it warns that it is empty.
    if selection.has_filters or not project.catalog.shards:
        database.narrow([run.id for run in project.select_or_warn(selection, evaluator)])
    return database


def write_rows(database: Database, query: str, *, format: str, stream: BinaryIO, raw: bool = False) -> None:
    """Write a query's rows. With `raw`, CSV has each text exactly, even one that a spreadsheet would run."""
    if format == "parquet":
        _write_parquet(database, query, stream)
    elif format == "json":
        _write_json(database.query(query), stream)
    elif format == "csv":
        _write_csv(database.query(query), stream, raw=raw)
    else:
        _write_text(database.query(query), stream)


def _write_parquet(database: Database, query: str, stream: BinaryIO) -> None:
    with tempfile.TemporaryDirectory(prefix="tracekit-") as folder:
        path = Path(folder, "rows.parquet")
        database.write_parquet(query, path)
        with path.open("rb") as file:
            shutil.copyfileobj(file, stream)


def _write_json(result: Rows, stream: BinaryIO) -> None:
    stream.write(b"[")
    separator = b""
    for row in result.rows:
        stream.write(separator + encode_json(dict(zip(result.columns, row, strict=True))))
        separator = b","
    stream.write(b"]\n")


def _write_csv(result: Rows, stream: BinaryIO, *, raw: bool) -> None:
    """Write rows as CSV. NULL is an empty field, and a list or an object is JSON."""
    text = codecs.getwriter("utf-8")(stream)
    writer = csv.writer(text)
    quoting_writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    for row in chain([result.columns], result.rows):
        cells = [encode_json(value).decode() if isinstance(value, _JSON_TYPES) else value for value in row]
        if raw:
            writer.writerow(cells)
        elif any(isinstance(cell, str) and _OTHER_SEPARATOR.search(cell) for cell in cells):
            quoting_writer.writerow(map(safe_cell, cells))
        else:
            writer.writerow(map(safe_cell, cells))


def _write_text(result: Rows, stream: BinaryIO) -> None:
    rows = list(result.rows)
    numeric_columns = set()
    for row in rows[:_SAMPLE_ROWS]:
        for column, value in enumerate(row):
            if type(value) in (int, float):
                numeric_columns.add(column)
    cells = [[_cell(value) for value in row] for row in rows]
    with screen_on(stream) as screen:
        screen.table(result.columns, cells, right=numeric_columns)


def _cell(value: Any) -> Span:
    if value is None:
        return "NULL", "dim"
    if isinstance(value, float):
        return f"{value:.10g}"
    if isinstance(value, _JSON_TYPES):
        return jsonish.as_text(jsonish.loads(encode_json(value)))
    return str(value)
