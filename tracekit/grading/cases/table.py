"""Reading a table of cases, as a spreadsheet, an editor or a program saved it."""

import csv
import io
import json
import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from pathlib import PurePath
from typing import Any, NamedTuple

from msgspec import Struct

from tracekit.checks.values import AmbiguousScalar, RunData, YamlList
from tracekit.core.errors import FileError
from tracekit.core.text import clip, did_you_mean, plural
from tracekit.grading.sources import MAX_TABLE_BYTES
from tracekit.grading.yaml_reader import MAX_DEPTH, read_yaml

_DELIMITERS = {".csv": ",;\t|", ".tsv": "\t,;|"}
_SUFFIXES = (*_DELIMITERS, ".jsonl", ".json", ".yaml", ".yml")
# A title and the details of an export may come before the header.
_ROWS_SEARCHED_FOR_HEADER = 50
_QUOTED_CELL = re.compile(r'"[^"]*(?:"|$)')
_GROUPED_DIGITS = re.compile(r"(?<![\w.])[1-9]\d{0,2},\d{3}(?!\d)")
_BEFORE_AN_ITEM = re.compile(r"\s*[\[,]\s*")
# 1.10 stays as it was typed. NaN is what Python writes for a data frame's empty cell.
_JSON = json.JSONDecoder(
    parse_float=AmbiguousScalar, parse_constant=lambda word: None if word == "NaN" else float(word)
)


class Row(Struct, frozen=True, gc=False):
    """One case: the line that it begins on, and those of its cells that the grader uses."""

    number: int  # its position among the rows
    line: int
    cells: dict[str, Any]  # by `column_key`

    def with_cell(self, column: str, value: Any) -> "Row":
        return Row(self.number, self.line, self.cells | {column: value})


class Header(NamedTuple):
    """The row of a spreadsheet that names its columns."""

    line: int
    names: list[str]
    delimiter: str

    def position(self, column: str) -> int:
        return [column_key(name) for name in self.names].index(column)


class Table(NamedTuple):
    """A table's rows. Only a spreadsheet has a header; its cells are all text, where JSON's and YAML's have types."""

    rows: list[Row]
    header: Header | None
    columns: frozenset[str]  # by `column_key`, with those that the grader doesn't use
    warnings: tuple[str, ...] = ()


class MissingColumn(Exception):
    """A table lacks a column. The text says so, and the grader's own line is added to it."""

    def __init__(self, column: str, place: str, names: Sequence[str]) -> None:
        known = [column_key(name) for name in names if name.strip()]
        super().__init__(f"{place} has no column {column!r}{did_you_mean(column, known)}")
        self.column = column


def column_key(name: str) -> str:
    """Return what a column is known by, whatever its case and the spaces around it."""
    # A byte order mark is inside a file that was joined from several.
    return " ".join(unicodedata.normalize("NFC", name).removeprefix("\ufeff").casefold().split())


@lru_cache(maxsize=4)  # the graders from before the last edit mostly have the same table
def read_table(content: bytes, path: str, columns: tuple[str, ...], sparse: tuple[str, ...] = ()) -> Table:
    """Read these columns of a table. An object may leave out the `sparse` ones. Raises FileError or MissingColumn."""
    suffix = PurePath(path).suffix.lower()
    if suffix not in _SUFFIXES:
        raise FileError(path, None, "a table of cases is a .csv, .tsv, .jsonl, .json or .yaml file; save it as CSV")
    if len(content) > MAX_TABLE_BYTES:
        raise FileError(path, None, f"a table may have at most {MAX_TABLE_BYTES >> 20} MB; split it")
    text = _text_of(content, path)
    if not text.strip():
        raise FileError(path, None, "the file is empty, so there are no cases")

    if suffix in _DELIMITERS:
        table = _read_spreadsheet(unicodedata.normalize("NFC", text), path, columns, sparse, _DELIMITERS[suffix])
    elif suffix == ".jsonl":
        table = _read_objects(_json_lines(text, path), path, columns, sparse)
    elif suffix == ".json":
        table = _read_objects(_json_items(text, path), path, columns, sparse)
    else:
        table = _read_objects(_yaml_items(content, path), path, columns, sparse)
    if not table.rows:
        raise FileError(path, None, "the table has no rows, so there are no cases")
    return table


def _text_of(content: bytes, path: str) -> str:
    """Return a file's text, with each kind of line end as a newline."""
    try:
        return io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig").read()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise FileError(path, line, 'not UTF-8 text; save it as UTF-8, which Excel calls "CSV UTF-8"') from None


# Spreadsheets


def _read_spreadsheet(text: str, path: str, columns: Sequence[str], sparse: Sequence[str], delimiters: str) -> Table:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_TABLE_BYTES))
    header = _find_header(text, columns, delimiters)
    keys = [column_key(name) for name in header.names]
    for column in columns:
        if column not in keys:
            raise MissingColumn(column, f"{path}:{header.line}", header.names)
        if keys.count(column) > 1:
            raise FileError(path, header.line, f"two columns are named {column!r}; rename one")
    positions = {column: keys.index(column) for column in columns}

    records = list(_records_below(header, text, path))
    widths = {len(cells) for _, cells in records}
    if len(widths) > 1:
        _check_delimiters(text, header, records, path)
    needs_several_cells = len(columns) - len(sparse) > 2
    rows: list[Row] = []
    for line, cells in records:
        if len(cells) != len(keys):
            _check_width(cells, header, positions, is_like_the_rest=len(widths) == 1, place=(path, line))
        if needs_several_cells and cells.count("") == len(cells) - 1:
            problem = f"this row has only {clip(''.join(cells), 40)!r}; fill it in, or delete it if it is a note"
            raise FileError(path, line, problem)
        rows.append(Row(len(rows), line, {column: cells[position] for column, position in positions.items()}))
    # A row that leaves out its last cell has room for one more, and so may be as wide as the rest.
    may_omit_last_cell = keys[-1] not in columns or keys[-1] in sparse
    warnings = _doubt_delimiters(text, header, rows, path) if may_omit_last_cell else ()
    return Table(rows, header, frozenset(keys), warnings)


def _find_header(text: str, columns: Sequence[str], delimiters: str) -> Header:
    """Find the row, and the delimiter, that give most of these columns. Of equals, the widest and first is taken."""
    candidates = [Header(1, [], delimiters[0])]
    lines = io.StringIO(text)
    for delimiter in delimiters:
        lines.seek(0)
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        line = 1
        with suppress(csv.Error):
            for names in islice(reader, _ROWS_SEARCHED_FOR_HEADER):
                candidates.append(Header(line, names, delimiter))
                line = reader.line_num + 1

    def fit(header: Header) -> tuple[int, int]:
        keys = [column_key(name) for name in header.names if name.strip()]
        return len(set(columns).intersection(keys)), len(keys)

    return max(candidates, key=fit)


def _records_below(header: Header, text: str, path: str) -> Iterator[tuple[int, list[str]]]:
    """Yield each row's line and cells. Empty rows are left out, and so is a copy of the header."""
    lines = islice(io.StringIO(text), header.line - 1, None)
    reader = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True, strict=True)
    keys = list(map(column_key, header.names))
    line = header.line
    try:
        for record in reader:
            next_line = header.line + reader.line_num
            cells = list(map(str.strip if next_line == line + 1 else _trimmed, record))
            if any(cells) and not _is_another_header(cells, keys, place=(path, line)):
                yield line, cells
            line = next_line
    except csv.Error as error:
        advice = 'a cell that begins with a quote must end with one, and a quote inside it is written ""'
        if header.delimiter == "\t":
            advice += ". Google Sheets leaves those out of a TSV file, so download the sheet as CSV"
        raise FileError(path, line, f"this row can't be read ({error}); {advice}") from None


def _is_another_header(cells: list[str], keys: list[str], place: tuple[str, int]) -> bool:
    """Say whether a row names the columns again. Raises FileError if it does so in another order."""
    if column_key(cells[0]) not in keys:
        return False
    own_keys = list(map(column_key, cells))
    if own_keys != keys and sorted(own_keys) == sorted(keys):
        raise FileError(*place, "this header has the columns in another order; give all the rows the first one's")
    return own_keys == keys


def _trimmed(cell: str) -> str:
    """Remove the spaces around a cell. One of several lines, such as code, keeps its indentation."""
    return cell if "\n" in cell and cell.strip() else cell.strip()


def _check_width(
    cells: list[str], header: Header, positions: dict[str, int], *, is_like_the_rest: bool, place: tuple[str, int]
) -> None:
    """Refuse a row that is wider or narrower than the header, unless only empty or unused cells at its end differ."""
    counts = f"this row has {plural(len(cells), 'cell')}, and the header on line {header.line} has {len(header.names)}"
    if len(cells) > len(header.names):
        if any(cells[len(header.names) :]) or not is_like_the_rest:
            raise FileError(*place, f"{counts}; put a cell that holds {header.delimiter!r} in double quotes")
    elif max(positions.values()) >= len(cells):
        missing = next(column for column, position in positions.items() if position >= len(cells))
        raise FileError(*place, f"{counts}, so {missing!r} is missing; fill it in, or delete the row if it is a note")


def _check_delimiters(text: str, header: Header, records: list[tuple[int, list[str]]], path: str) -> None:
    """Refuse a delimiter that seems to be part of a cell, in a table whose rows leave out their last cells.

    The extra cell that it makes takes the place of one of those, so the row's width doesn't give it away.
    """
    if header.delimiter not in ",;":
        return
    lines = text.split("\n")
    in_prose = f"{header.delimiter} "
    is_spaced = in_prose in lines[header.line - 1]
    least_width = min(len(cells) for _, cells in records)
    for line, cells in records:
        if not least_width < len(cells) <= len(header.names):
            continue
        unquoted = _QUOTED_CELL.sub("_", lines[line - 1].rstrip())
        # The first cell is mostly an id, which no number runs on from.
        _, _, after_first_cell = unquoted.partition(header.delimiter)
        splits_a_number = header.delimiter == "," and _GROUPED_DIGITS.search(after_first_cell)
        if splits_a_number or (in_prose in unquoted and not is_spaced):
            problem = f"this row has more cells than some others, and a {header.delimiter!r} that may be part of a cell"
            raise FileError(path, line, f"{problem}; put that cell in double quotes, or give every row all its cells")


def _doubt_delimiters(text: str, header: Header, rows: list[Row], path: str) -> tuple[str, ...]:
    """Warn of the first delimiter that looks like part of a cell. It may as well be before a stray space."""
    delimiter = header.delimiter
    lines = text.split("\n")
    in_prose = f"{delimiter} "
    if delimiter not in ",;" or in_prose in lines[header.line - 1]:
        return ()
    for row in rows:
        line = lines[row.line - 1].rstrip()
        if in_prose not in line and ",000" not in line:
            continue
        unquoted = _QUOTED_CELL.sub("_", line)
        is_partly_spaced = 0 < unquoted.count(in_prose) < unquoted.count(delimiter)
        _, _, after_first_cell = unquoted.partition(delimiter)
        splits_thousands = delimiter == "," and any(
            number.endswith(",000") for number in _GROUPED_DIGITS.findall(after_first_cell)
        )
        if is_partly_spaced or splits_thousands:
            problem = f"this row has a {delimiter!r} that is read as the end of a cell, but may be part of it"
            return (f"{path}:{row.line}: {problem}; put that cell in double quotes, or remove a stray space",)
    return ()


# JSON and YAML


def _json_lines(text: str, path: str) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            yield number, _parse_json(line, path, number)


def _json_items(text: str, path: str) -> Iterator[tuple[int, Any]]:
    items = _parse_json(text, path, 1)
    if not isinstance(items, list):
        raise FileError(path, 1, "expected a list with an object for each case")
    line = 1
    start = end = 0
    for item in items:
        separator = _BEFORE_AN_ITEM.match(text, end)
        assert separator is not None
        line += text.count("\n", start, separator.end())
        start = separator.end()
        _, end = _JSON.raw_decode(text, start)
        yield line, item


def _parse_json(text: str, path: str, first_line: int) -> Any:
    try:
        return _JSON.decode(text)
    except json.JSONDecodeError as error:
        advice = "; a .jsonl file has one whole object on each line, and a .json file has one list"
        raise FileError(path, first_line + error.lineno - 1, f"not valid JSON: {error.msg}{advice}") from None
    except (RecursionError, ValueError):
        raise FileError(path, first_line, "this JSON nests too deeply, or has a number that is too long") from None


def _yaml_items(content: bytes, path: str) -> Iterator[tuple[int, Any]]:
    for document in read_yaml(content, path):
        if isinstance(document, YamlList):
            yield from zip(document.lines, document, strict=True)
        elif document is not None:
            raise FileError(path, getattr(document, "line", 1), "expected a list with a mapping for each case")


def _read_objects(items: Iterator[tuple[int, Any]], path: str, columns: Sequence[str], sparse: Sequence[str]) -> Table:
    rows: list[Row] = []
    names: set[str] = set()
    for line, item in items:
        if item is None or item == {}:
            continue
        if not isinstance(item, dict):
            raise FileError(path, line, "expected a case, with a key for each column")
        names.update(item)
        cells = {}
        for name, value in item.items():
            column = name if name in columns else column_key(name)
            if column in cells:
                raise FileError(path, line, f"two columns are named {column!r}; rename one")
            if column in columns:
                cells[column] = _as_data(value, (path, line))
        for column in columns:
            if column not in cells and column not in sparse:
                raise MissingColumn(column, f"{path}:{line}", list(item))
            cells.setdefault(column, None)
        rows.append(Row(len(rows), line, cells))
    return Table(rows, header=None, columns=frozenset(map(column_key, names)))


def read_json_cell(text: str) -> Any:
    """Read a spreadsheet's cell as JSON. Raises ValueError if it isn't that."""
    try:
        return _as_data(_JSON.decode(text), ("", 0))
    except (FileError, RecursionError):
        raise ValueError("it nests too deeply") from None


def _as_data(value: Any, place: tuple[str, int], depth: int = 0) -> Any:
    """Mark a cell's objects as data, so that a key such as `$not` in one is no operator."""
    if depth > MAX_DEPTH:
        raise FileError(*place, f"a cell nests more than {MAX_DEPTH} deep")
    if isinstance(value, dict):
        return RunData({key: _as_data(item, place, depth + 1) for key, item in value.items()})
    if isinstance(value, list):
        return [_as_data(item, place, depth + 1) for item in value]
    return value
