"""The search for the best edit to one row of a table, for one check that reads it."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, partial
from itertools import islice
from typing import Any, NamedTuple

from tracekit.advice.fix.edits import phrases
from tracekit.advice.fix.edits.candidate import Candidate, Style, unmarked
from tracekit.advice.fix.edits.cells import answers_in_reply, changed_cells, tools_called
from tracekit.advice.fix.edits.repairs import repairs
from tracekit.advice.fix.edits.texts import AFTER_AN_ERROR, ended_on_an_error
from tracekit.advice.fix.evidence import CheckRecord, Evidence
from tracekit.advice.fix.grader_file import GraderFile
from tracekit.advice.fix.inquiry import Inquiry
from tracekit.advice.fix.patches import Patch
from tracekit.advice.fix.table_file import CellEdit, TableFile
from tracekit.checks.acts.pattern import ACT_KEYS
from tracekit.checks.values import InvalidValue, canonical, plain, plain_scalar
from tracekit.core.grouping import grouped
from tracekit.core.run import Run
from tracekit.core.text import clip
from tracekit.core.transcript import Transcript
from tracekit.grading.agreement import caution_about
from tracekit.grading.cases.slots import Slot, slots_in, text_of, with_cells
from tracekit.grading.cases.table import Row

_REPAIRS_PER_RUN = 24
_MAX_CELL_SHOWN = 80
# A cell under one of these is a command or a file, and so is neither a tool's name nor an answer.
_KEYS_OF_ACTS = (*ACT_KEYS, "only_edits", "changes_only")


class _Offer(NamedTuple):
    """A value for the cell in a slot, with a `Candidate`'s doubts about it."""

    slot: Slot
    value: Any
    caution: str
    is_guess: bool


class CellInquiry(Inquiry):
    """An inquiry into one case. Its candidates are the check as it is filled from the row, with one cell changed."""

    def __init__(self, record: CheckRecord, file: GraderFile, table: TableFile, evidence: Evidence) -> None:
        """`record` has the runs of one scenario."""
        super().__init__(record, [], file, evidence)
        assert record.grader.cases is not None
        self._cases = record.grader.cases
        self._scenario = record.tried[0].run.scenario
        self._row = self._cases.rows[self._scenario]
        self._table = table
        self._edits: dict[str, CellEdit] = {}  # by the candidate that each makes

    @property
    def place(self) -> str:
        return self._cases.place(self._scenario)

    def _filled(self, row: Row) -> Any:
        """Return the check as a row fills it, or None if it can't."""
        with suppress(InvalidValue):
            return unmarked(with_cells(self.record.check.source, partial(self._cases.fill, row)))
        return None

    @cached_property
    def _without_slips(self) -> Candidate:
        return Candidate(self._filled(self._row), ())

    def _stated_candidates(self) -> Iterator[Candidate]:
        for tried in self.sample:
            if tried in self.misjudged and self._evidence.expected_verdict(tried.run) == "pass":
                yield from self._repairs(tried.run)

    def _repairs(self, run: Run) -> list[Candidate]:
        transcript = self._read(run)
        candidates = []
        offers = [*self._cells_from_repairs(transcript), *self._cells_from_run(transcript)]
        for slot, value, caution, is_guess in offers:
            [column] = slot.columns
            edit = CellEdit(self._row.number, column, self._as_cell(value, slot))
            source = self._filled(self._row.with_cell(column, edit.value))
            is_blank = not text_of(edit.value).strip()
            if not is_blank and self._table.is_editable(column) and self._tester.passes(source, transcript):
                self._edits.setdefault(canonical(source), edit)
                change = self._describe(edit, transcript)
                candidates.append(Candidate(source, (change,), Style.CORRECT, caution, is_guess))
        return sorted(candidates, key=lambda candidate: bool(candidate.caution))

    def _cells_from_run(self, run: Transcript) -> Iterator[_Offer]:
        """Offer the answers in a run's reply, or the names of its tools."""
        check = self.record.check
        if check.asks_judge:
            return
        caution = caution_about(check)
        if ended_on_an_error(run):
            caution = caution or AFTER_AN_ERROR
        for slot in slots_in(check.source):
            cell = self._row.cells[slot.columns[0]]
            if len(slot.columns) > 1 or slot.read_as or isinstance(cell, dict | list):
                continue
            if slot.context.key in _KEYS_OF_ACTS:
                continue
            found = tools_called(run) if slot.context.use == "glob" else answers_in_reply(text_of(cell), run)
            for phrase in found:
                yield _Offer(slot, phrase.text, phrase.doubt or caution, is_guess=bool(phrase.doubt))

    def _cells_from_repairs(self, run: Transcript) -> Iterator[_Offer]:
        """Take those of the usual edits to a check that change one of its cells."""
        if self._without_slips.value is None:
            return
        for repair in islice(repairs(self._without_slips, run, self._tester), _REPAIRS_PER_RUN):
            if repair.style is Style.CORRECT:
                for slot, value in changed_cells(self.record.check.source, self._without_slips.value, repair.value):
                    yield _Offer(slot, value, repair.caution, repair.is_guess)

    def _as_cell(self, value: Any, slot: Slot) -> Any:
        """Give a value the type that the table's cell has."""
        old = self._row.cells[slot.columns[0]]
        if self._cases.table.header or (type(old) is str and not isinstance(value, dict | list)):
            return text_of(value).strip()
        is_number = isinstance(value, str) and phrases.is_number(value)
        return plain_scalar(value.replace(",", "")) if is_number else plain(value)

    def _describe(self, edit: CellEdit, run: Transcript) -> str:
        old, new = (clip(text_of(value), _MAX_CELL_SHOWN) for value in (self._row.cells[edit.column], edit.value))
        change = f'write "{new}" in the cell `{edit.column}`' + (f', not "{old}"' if old else "")
        excerpt = phrases.excerpt(text_of(edit.value), run.reply)
        return f"{change}, as in {excerpt}" if excerpt else change

    def _patch_for(self, candidate: Candidate) -> Patch:
        return self._table.setting(self.record.grader, self.record.check, self._edits[canonical(candidate.value)])


def cell_inquiries(
    record: CheckRecord, file: GraderFile, tables: dict[str, TableFile], evidence: Evidence
) -> Iterator[CellInquiry]:
    """Open an inquiry into each case that has a run which doesn't pass a check, if that check reads cells."""
    cases = record.grader.cases
    if cases and any(slots_in(record.check.source)):
        for tried in grouped(record.tried, lambda tried: tried.run.scenario).values():
            if any(one.check.verdict != "pass" for one in tried):
                own = record._replace(tried=tried)
                yield CellInquiry(own, file, tables[cases.path], evidence.about(own))
