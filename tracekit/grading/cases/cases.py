"""A grader joined with its table: the scenario of each row, and what the row's cells make of the grader."""

import copy
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from tracekit.checks.compiler import Check
from tracekit.checks.references import CASE
from tracekit.checks.shapes import TEXT, list_of, read_fixed
from tracekit.checks.slips.names import placeholders_in, with_double_braces
from tracekit.checks.values import (
    AmbiguousCell,
    InvalidValue,
    MissingEvidence,
    YamlMap,
    as_typed,
    canonical,
    plain_scalar,
    written,
)
from tracekit.core.errors import FileError
from tracekit.core.grouping import grouped
from tracekit.core.keys import cache_key, digest
from tracekit.core.transcript import Transcript
from tracekit.core.verdicts import Outcome
from tracekit.grading.cases.misreadings import find_misreadings
from tracekit.grading.cases.slots import Slot, slot_at, slots_in, text_of, with_cells, with_slots
from tracekit.grading.cases.table import MissingColumn, Row, Table, column_key, read_table
from tracekit.grading.graders import is_glob
from tracekit.grading.sources import Sources, table_key
from tracekit.grading.stimulus import STIMULUS_FIELDS, Fingerprint, Stimulus, element_digest, read_stimulus

# These are filled for a row when they are wanted, so rows that differ only in them share one compiled grader.
_FILLED_WHEN_WANTED = ("scenario", "why", *STIMULUS_FIELDS)


class Template(NamedTuple):
    """A grader that has `cases`, as it is written."""

    source: YamlMap
    check_lists: Sequence[str]  # the keys that hold checks
    path: str  # of its file, as messages show it
    table_key: str
    table_path: str  # as messages show it


def read_cases(source: YamlMap, check_lists: Sequence[str], path: str, folder: str, sources: Sources) -> "Cases":
    """Join a grader with its table. `folder` is that of its file, within the graders. Raises InvalidValue."""
    name = source["cases"]
    if not isinstance(name, str):
        raise InvalidValue("`cases` takes the path of a table, such as cases.csv or cases.yaml", source.lines["cases"])
    key = table_key(folder, name)
    if key not in sources.files:
        problem = f"cases: there is no file {name!r} beside the grader, or at the project's root"
        raise InvalidValue(problem, source.lines["cases"])
    template = Template(source, check_lists, path, key, sources.table_paths.get(key, name))
    cases = Cases(template, partial(read_table, sources.files[key], template.table_path))
    if not cases.rows:
        raise InvalidValue(f"rows_with: no row of {cases.path} has such a cell", source.lines["rows_with"])
    return cases


class Cases:
    """The cases of one grader."""

    def __init__(self, template: Template, read_columns: Callable[[tuple[str, ...], tuple[str, ...]], Table]) -> None:
        self.name = written(template.source["cases"])
        self.key = template.table_key
        self.path = template.table_path
        self._template = template
        self._folder = Path(template.path).parent
        self._source = with_slots(template.source, template.check_lists)
        self._identity = digest(self.key, canonical(template.source["scenario"]))
        self.stimulus_source = self._part(STIMULUS_FIELDS)
        self._names = self._scenario_slots()

        slots = list(slots_in(self._source))
        lines = {column: slot.context.line for slot in slots for column in slot.columns}
        self._rows_with: tuple[str, ...] = ()
        if "rows_with" in self._source:
            self._rows_with = tuple(map(column_key, read_fixed(list_of(TEXT), self._source, "rows_with")))
            lines |= dict.fromkeys(self._rows_with, self._source.lines["rows_with"])
        try:
            self.table = read_columns(tuple(lines), self._rows_with)
        except MissingColumn as missing:
            raise InvalidValue(str(missing), lines[missing.column]) from None
        self._has_types = self.table.header is None
        self.rows = self._rows_by_scenario()
        for slot in slots:
            slot.value_for = partial(self._value_in_check, slot)
            slot.misreadings = find_misreadings(slot, self.rows, self._has_types)

    def with_rows(self, rows: list[Row]) -> "Cases":
        return Cases(self._template, lambda *_: self.table._replace(rows=rows))

    @cached_property
    def fixed_columns(self) -> set[str]:
        """The columns that do more than fill a check's argument, such as those of the name and of the stimulus."""
        slots = slots_in(self._part([key for key in self._source if key != "why"]))
        return {column for slot in slots if not slot.context.is_per_run for column in slot.columns}

    def place(self, scenario: str) -> str:
        return f"{self.path}:{self.rows[scenario].line}"

    # Scenarios

    def _scenario_slots(self) -> list[Slot]:
        value = self._source["scenario"]
        line = self._source.lines["scenario"]
        slots = []
        for item in value if isinstance(value, list) and value else [value]:
            slot = slot_at(item)
            if slot is None:
                raise InvalidValue(f'with `cases`, `scenario` needs a column, as in "{_with_a_column(item)}"', line)
            if any(map(is_glob, slot.texts)):
                raise InvalidValue("with `cases`, `scenario` names each row's scenario, and can't be a glob", line)
            slots.append(slot)
        return slots

    def _rows_by_scenario(self) -> dict[str, Row]:
        rows: dict[str, Row] = {}
        for row in self.table.rows:
            if self._rows_with and any(_is_empty(row.cells[column]) for column in self._rows_with):
                continue
            for slot in self._names:
                scenario = self._scenario_of(row, slot)
                first = rows.setdefault(scenario, row)
                if first is not row:
                    problem = f"the scenario {scenario!r} is repeated; it is also on line {first.line}"
                    raise FileError(self.path, row.line, f"{problem}; give each row its own {slot.columns[-1]!r}")
        return rows

    def scenario_of(self, row_number: int) -> str:
        return self._scenario_of(self.table.rows[row_number], self._names[0])

    def _scenario_of(self, row: Row, slot: Slot) -> str:
        scenario = slot.texts[0]
        for position, column in enumerate(slot.columns, 1):
            text = text_of(row.cells[column]).strip()
            if not text:
                raise FileError(self.path, row.line, f"the cell {column!r} is empty, but it names the scenario")
            scenario += text + slot.texts[position]
        return scenario if scenario.isascii() else unicodedata.normalize("NFC", scenario)

    # The grader

    def variants(self) -> Iterator[tuple[list[str], YamlMap]]:
        """Yield each mapping that is to be compiled, after its scenarios.

        There is only one, unless cells fill something that a compiled grader has fixed, such as `known_gap` or `turn`.
        """
        compiled = self._part([key for key in self._source if key not in (*_FILLED_WHEN_WANTED, "cases", "rows_with")])
        columns = [column for slot in slots_in(compiled) if not slot.context.is_per_run for column in slot.columns]
        groups = [list(self.rows)] if self.rows else []
        if columns:
            groups = list(grouped(self.rows, lambda scenario: self.cells_text(scenario, columns)).values())
        for scenarios in groups:
            try:
                yield scenarios, with_cells(compiled, partial(self._fill_if_fixed, self.rows[scenarios[0]]))
            except InvalidValue as invalid:
                raise self.with_row_place(scenarios[0], invalid) from None

    def _fill_if_fixed(self, row: Row, slot: Slot) -> Any:
        if slot.context.is_per_run:
            return {CASE: slot}
        value = self.fill(row, slot)
        return plain_scalar(str(value)) if isinstance(value, AmbiguousCell) else value  # `turn` takes only a number

    def with_row_place(self, scenario: str, invalid: InvalidValue) -> InvalidValue:
        """Add a row's place to an error, if its cells fill the line that is wrong."""
        slots = [slot for slot in slots_in(self._source) if not slot.context.is_per_run]
        if any(slot.context.line == invalid.line for slot in slots) or invalid.line is None:
            return InvalidValue(f"{invalid.problem} (for the case at {self.place(scenario)})", invalid.line)
        return invalid

    def _part(self, keys: Sequence[str] | dict[str, Any]) -> YamlMap:
        part = copy.copy(self._source)
        for key in self._source.keys() - keys:
            del part[key]
        return part

    def fill(self, row: Row, slot: Slot) -> Any:
        return slot.filled(row.cells, self._has_types)

    def stimulus(self, scenario: str) -> Stimulus | None:
        """Return what a case gives the agent. Raises FileError if its cells make no stimulus."""
        try:
            return read_stimulus(
                with_cells(self.stimulus_source, partial(self.fill, self.rows[scenario])), self._folder
            )
        except InvalidValue as invalid:
            problem = self.with_row_place(scenario, invalid).problem
            raise FileError(self._template.path, invalid.line or self._source.line, problem) from None

    def own_elements(self, scenario: str) -> Fingerprint | None:
        """Digest the elements of a case's stimulus that cells fill. Returns None if it takes the whole stimulus.

        Each grading asks whether every case is stale, and this is several times quicker than making its stimulus.
        """
        if self._filled_elements is None:
            return None
        fill = partial(self.fill, self.rows[scenario])
        try:
            return {
                f"{field}.{key}": element_digest(field, with_cells(value, fill))
                for field, key, value in self._filled_elements
            }
        except InvalidValue:
            return None

    @cached_property
    def _filled_elements(self) -> list[tuple[str, str, Any]] | None:
        """The entries of `script` and `arguments` that have slots, or None if the stimulus has slots elsewhere."""
        elements = []
        for field, entries in self.stimulus_source.items():
            if field in ("script", "arguments") and isinstance(entries, YamlMap) and not any(slots_in(list(entries))):
                elements += [(field, key, value) for key, value in entries.items() if any(slots_in(value))]
            elif any(slots_in(entries)):
                return None
        return elements

    def why(self, scenario: str) -> str | None:
        slot = slot_at(self._source.get("why"))
        return text_of(self.fill(self.rows[scenario], slot) if slot else self._source.get("why")) or None

    # Its checks

    def _value_in_check(self, slot: Slot, scenario: str) -> Any:
        row = self.rows.get(scenario)
        if row is None:
            raise MissingEvidence(f"{self.name} has no row for {scenario}")
        # Any reply has an empty text in it, so a check on one would pass whatever the agent did.
        if slot.context.use != "text":
            for column in slot.columns:
                if _is_empty(row.cells[column]):
                    raise MissingEvidence(f"the cell {column!r} is empty; fill it in, or see `rows_with`")
        return slot.filled(row.cells, self._has_types)

    def citing_rows(self, check: Check) -> Check:
        """Make a check give its row's line as part of the reason why a run doesn't pass."""
        test = check.test

        def test_citing_row(run: Transcript) -> Outcome:
            outcome = test(run)
            row = None if outcome.verdict == "pass" else self.rows.get(run.run.scenario)
            return replace(outcome, reason=f"{self.name}:{row.line}: {outcome.reason}") if row else outcome

        return replace(check, test=test_citing_row, content=digest(check.content, self._identity))

    def cells_read_by(self, checks: Sequence[Check], scenario: str) -> tuple[tuple[str, str], ...]:
        """List the columns that some checks read, each with a digest of its cell in a row."""
        columns = [column for check in checks for column in _columns_used_by(check)]
        return tuple((column, digest(self.cells_text(scenario, [column]))) for column in columns)

    def rows_key(self, scenarios: list[str]) -> str:
        """Make the key of all that checks take from these scenarios' rows: the cells, and the places that they cite."""
        rows = [self.rows[scenario] for scenario in scenarios]
        if self._has_types:
            return cache_key(self.name, [(row.line, as_typed(row.cells)) for row in rows])
        return cache_key(self.name, rows)

    def has_edited_row(self, earlier: "Cases", scenario: str) -> bool:
        """Say whether a cell of a scenario's row differs from that in an earlier version of this grader's table."""
        if earlier._identity != self._identity:
            return False
        cells = self.rows[scenario].cells
        earlier_cells = earlier.rows[scenario].cells
        if not self._has_types and cells == earlier_cells:
            return False
        columns = [column for column in cells if column in earlier_cells]
        return self.cells_text(scenario, columns) != earlier.cells_text(scenario, columns)

    def cells_text(self, scenario: str, columns: Sequence[str]) -> str:
        """Spell some of a row's cells, so that they can be compared with those of another version of the table."""
        cells = self.rows[scenario].cells
        return canonical([cells[column] for column in columns])


def _with_a_column(scenario: Any) -> str:
    """Rewrite a scenario's name so that it uses a column: the one that it seems to name, or else `id`."""
    if isinstance(scenario, dict) and list(scenario.values()) == [None]:  # `{id}`, without quotes
        return "{{" + written(next(iter(scenario))) + "}}"
    text = written(scenario)
    if placeholders_in(text):
        return with_double_braces(text)
    return (text.rstrip("*-") + "-{{id}}").lstrip("-")


def _is_empty(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


@lru_cache(maxsize=256)
def _columns_used_by(check: Check) -> list[str]:
    return [column for slot in slots_in(check.source) for column in slot.columns]
