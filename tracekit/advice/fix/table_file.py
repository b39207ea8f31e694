"""A table of cases as text: making the patch for a cell, and loading the graders with the patched rows."""

import json
import os
import re
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from tracekit.advice.fix.patches import Patch, PatchedFile, Reloaded
from tracekit.advice.fix.rewriting import Rewriter, Splice
from tracekit.checks.compiler import Check
from tracekit.checks.kind import Context
from tracekit.checks.values import InvalidValue, canonical, plain
from tracekit.core.errors import FileError
from tracekit.core.grouping import grouped
from tracekit.core.keys import digest
from tracekit.grading.cases.cases import Cases
from tracekit.grading.cases.table import Header, Row, column_key
from tracekit.grading.graders import Grader, Graders, compile_cases
from tracekit.grading.sources import is_grader_file
from tracekit.grading.yaml_layout import Entry, Layout

_LINE_BREAK = re.compile(r"\r\n?|\n")
_BETWEEN_OBJECTS = re.compile(r"(?:[\s\[\],]|null|\{\s*\})*")
_BEFORE_A_KEY = re.compile(r"\s*[{,]\s*")
_COLON = re.compile(r"\s*:\s*")
_JSON = json.JSONDecoder()


class CellEdit(NamedTuple):
    """A new value for one cell."""

    row: int  # its position among the table's rows
    column: str
    value: Any


class TableFile(PatchedFile):
    """One table of today's graders."""

    def __init__(self, graders: list[Grader], contexts: dict[str, Context], todays: Graders, root: Path) -> None:
        """`graders` are all that use the table, and `contexts` has that of each grader file, by its path."""
        self._graders_by_cases = grouped(graders, _cases_of)
        self._contexts = contexts
        cases = _cases_of(graders[0])
        self._table = cases.table
        path = os.path.relpath(cases.path, todays.sources.root)
        super().__init__(path, cases.path, todays.sources.files[cases.key], root)
        self._edits: dict[Splice, CellEdit] = {}

    def is_editable(self, column: str) -> bool:
        """Say whether only checks read a column. An edit to another could rename runs, or make them stale."""
        return not any(column in cases.fixed_columns for cases in self._graders_by_cases)

    def setting(self, grader: Grader, check: Check, edit: CellEdit) -> Patch:
        """Make the patch that gives a cell another value, for the sake of this check."""
        row = self._table.rows[edit.row]
        if self._table.header:
            splices = [self._in_spreadsheet(self._table.header, row, edit)]
        elif is_grader_file(self.path):
            splices = self._in_yaml(_cases_of(grader).table.rows[edit.row], edit)
        else:
            splices = [self._in_json(edit)]
        self._edits.update(dict.fromkeys(splices, edit))
        identity = digest(self.path, _cases_of(grader).scenario_of(row.number), edit.column, canonical(edit.value))
        return Patch(self, grader, scenario=None, splices=tuple(splices), check=check.source, identity=identity)

    def reloaded(self, patches: list[Patch]) -> list[Reloaded]:
        """Load each grader of the table with the edited rows alone, since no other scenario is affected."""
        edits = [self._edits[splice] for patch in patches for splice in patch.splices]
        reloaded = []
        for cases, graders in self._graders_by_cases.items():
            rows = {edit.row: cases.table.rows[edit.row] for edit in edits}
            for number, column, value in edits:
                if column in rows[number].cells:
                    rows[number] = rows[number].with_cell(column, value)
            path = graders[0].path
            try:
                afters = list(compile_cases(cases.with_rows(list(rows.values())), path, self._contexts[path]))
            except InvalidValue as invalid:
                raise FileError(path, invalid.line, invalid.problem) from None
            for after in afters:
                before = next(grader for grader in graders if len(graders) == 1 or after.scenario[0] in grader.scenario)
                reloaded.append(Reloaded(before, after))
        return reloaded

    # Where a cell is written

    @cached_property
    def _row_starts(self) -> list[int]:
        """Where each line begins, whichever line ends the file has."""
        return [0, *(line_break.end() for line_break in _LINE_BREAK.finditer(self._text))]

    def _in_spreadsheet(self, header: Header, row: Row, edit: CellEdit) -> Splice:
        cell = re.compile(rf' *(?P<cell>"(?:[^"]|"")*"|[^{re.escape(header.delimiter)}\r\n]*)')
        position = self._row_starts[row.line - 1]
        for _ in range(header.position(edit.column)):
            position = _end_of(cell, self._text, position) + len(header.delimiter)
        match = cell.match(self._text, position)
        assert match is not None
        text: str = edit.value
        if match["cell"].startswith('"') or any(character in text for character in f'"\r\n{header.delimiter}'):
            text = '"' + text.replace('"', '""') + '"'
        return Splice(match.start("cell"), match.end("cell"), text)

    @cached_property
    def _object_starts(self) -> list[int]:
        starts = []
        end = 0
        for _ in self._table.rows:
            starts.append(_end_of(_BETWEEN_OBJECTS, self._text, end))
            _, end = _JSON.raw_decode(self._text, starts[-1])
        return starts

    def _in_json(self, edit: CellEdit) -> Splice:
        end = self._object_starts[edit.row]
        while True:
            name, end = _JSON.raw_decode(self._text, _end_of(_BEFORE_A_KEY, self._text, end))
            start = _end_of(_COLON, self._text, end)
            _, end = _JSON.raw_decode(self._text, start)
            if column_key(name) == edit.column:
                return Splice(start, end, json.dumps(plain(edit.value), ensure_ascii=False))

    @cached_property
    def _yaml_rows(self) -> list[Entry]:
        """The rows of a YAML table. One with aliases has none that can be edited alone."""
        layout = Layout(self._text)
        items = [item for document in layout.documents for item in document.entries if item.value.entries]
        return [] if layout.aliases else items

    def _in_yaml(self, row: Row, edit: CellEdit) -> list[Splice]:
        if not self._yaml_rows:
            return []
        entry = next(
            entry for entry in self._yaml_rows[edit.row].value.entries if column_key(entry.name) == edit.column
        )
        return list(Rewriter(self._text).change(entry, row.cells[edit.column], edit.value))


def _cases_of(grader: Grader) -> Cases:
    assert grader.cases is not None
    return grader.cases


def _end_of(pattern: re.Pattern[str], text: str, position: int) -> int:
    match = pattern.match(text, position)
    assert match is not None
    return match.end()


def table_files(graders: Graders, contexts: dict[str, Context], root: Path) -> dict[str, TableFile]:
    """Return the graders' tables, by their paths as messages show them."""
    by_path = grouped([grader for grader in graders.all if grader.cases], lambda grader: _cases_of(grader).path)
    return {path: TableFile(own, contexts, graders, root) for path, own in by_path.items()}
