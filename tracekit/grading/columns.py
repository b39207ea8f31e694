"""Columns: the outcomes of one check on some runs of a shard, kept under the content of that check.

A grading evaluates only the checks whose columns aren't kept, so a re-grade costs what was edited. A kept column has
verdicts and causes, and not the reasons, which `reasons` words when they are shown.
"""

from array import array
from collections import defaultdict
from collections.abc import Hashable, Iterable
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple
from zlib import crc32

import msgspec
from msgspec import Struct

from tracekit.checks.compiler import Check
from tracekit.core.keys import cache_key, digest
from tracekit.core.patterns import TimedPattern
from tracekit.core.transcript import Transcript
from tracekit.core.verdicts import Outcome
from tracekit.grading.evaluator import (
    Conditions,
    Memo,
    ScenarioPlan,
    applicable,
    is_user_code,
    outcome_of,
    unmet_condition,
)
from tracekit.grading.graders import Grader
from tracekit.index.cache import compress
from tracekit.index.shards import ShardReader

if TYPE_CHECKING:
    from tracekit.grading.cases.cases import Cases

# The compressed outcomes of some columns of a shard, with their reasons, by the columns' keys.
Worded = dict[str, bytes]


class Column(Struct, array_like=True, eq=False):
    """One check's outcomes, with a row for each run. The outcome is None where the grader's `when` fails."""

    examples: list[Outcome | None]  # the first outcome with each signature
    # A character for each row, whose code is the position of its example. A text is quick to store, count and search.
    symbols: str
    reason_checksums: bytes  # two for each row, which are 0 unless it fails
    # Every row's outcome, where evaluating the check again might not give the same.
    compressed_outcomes: bytes | None = None

    def example(self, row: int) -> Outcome:
        """Return an outcome that is like a row's in all but its reason and evidence."""
        example = self.examples[ord(self.symbols[row])]
        assert example is not None
        return example

    def applies_to(self, row: int) -> bool:
        return self.examples[ord(self.symbols[row])] is not None

    def is_example(self, row: int) -> bool:
        return self.symbols.index(self.symbols[row]) == row

    def reason_checksum(self, row: int) -> int:
        return memoryview(self.reason_checksums).cast("H")[row]

    def symbols_of(self, rows: list[int] | None) -> tuple[str, Iterable[str]]:
        """Return the symbols of some rows, or of all, and then each of those once, in the order of first appearance."""
        if rows is None:
            return self.symbols, map(chr, range(len(self.examples)))
        symbols = "".join([self.symbols[row] for row in rows])
        return symbols, dict.fromkeys(symbols)

    @property
    def has_error(self) -> bool:
        return any(example and example.verdict == "error" for example in self.examples)


class Sheet(NamedTuple):
    """All the outcomes of some runs that have the same plan."""

    conditions: list[Conditions]  # one for each row
    columns: dict[str, Column]  # by key
    keys: dict[Check, str]  # of the column of each check, today's and the baseline's

    def columns_of(self, graders: tuple[Grader, ...]) -> list[Column]:
        return [self.columns[self.keys[check]] for grader in graders for check in grader.checks]


class _Slot(NamedTuple):
    """A check in its grader, with what it takes to evaluate and keep it."""

    grader: Grader
    check: Check
    key: str
    can_be_kept: bool
    is_baseline: bool


_encode = msgspec.msgpack.Encoder().encode


def compress_outcomes(outcomes: list[Outcome | None]) -> bytes:
    return compress(_encode(outcomes))


def signature(outcome: Outcome | None) -> Hashable:
    """Return all of an outcome that counts towards a run's result or a cause. That leaves out its reason."""
    if outcome is None:
        return None
    difference = outcome.difference
    if difference is None:
        return outcome.verdict, outcome.mode, outcome.score
    return outcome.verdict, outcome.mode, outcome.score, difference.subject, difference.problem, difference.field


class ShardColumns:
    """The columns of one shard. Its key covers its runs, their labels, and the settings by which they are read."""

    def __init__(self, reader: ShardReader, kept: dict[str, Column], *, keeps_reasons: bool) -> None:
        """`kept` is what the shard's last grading had `to_keep`."""
        self._reader = reader
        self._kept = kept
        self._keeps_reasons = keeps_reasons
        self.to_keep: dict[str, Column] = {}
        self.reasons: Worded = {}  # with `keeps_reasons`, those of the columns that were evaluated and can be kept

    def sheet(self, plan: ScenarioPlan, positions: list[int]) -> Sheet:
        """Find the outcomes of the runs at these positions, and evaluate the checks for which none are kept."""
        all_slots = _slots_of(plan)
        rows_keys = {cases: self._rows_key(positions, cases) for cases in {slot.grader.cases for slot in all_slots}}
        keys: dict[Check, str] = {}
        slots: dict[str, _Slot] = {}
        for slot in all_slots:
            keys[slot.check] = f"{rows_keys[slot.grader.cases]} {slot.key}"
            slots.setdefault(keys[slot.check], slot)

        missing = {key: slot for key, slot in slots.items() if key not in self._kept}
        earlier_timeouts = TimedPattern.timeout_count
        transcripts = self._reader.transcripts(positions)
        outcomes: list[list[Outcome | None]]
        if plan.fixed_conditions and len(missing) <= 1:
            # The usual re-grade, in which no outcome can be shared, and a run's conditions needn't be looked for.
            runs = self._reader.runs
            conditions = [plan.fixed_conditions[runs[position].incomplete is None] for position in positions]
            outcomes = [list(map(slot.check.test, transcripts)) for slot in missing.values()]
        else:
            kept_by_grader = {
                slot.grader: self._kept[keys[slot.check]] for slot in all_slots if keys[slot.check] in self._kept
            }
            conditions, outcomes = _evaluate(plan, list(missing.values()), kept_by_grader, transcripts)
        # A timeout may not happen again. It isn't always an error: the search for slips just gives up.
        has_timed_out = TimedPattern.timeout_count != earlier_timeouts
        columns = {key: self._kept[key] for key in slots if key in self._kept}
        self.to_keep.update({key: column for key, column in columns.items() if slots[key].can_be_kept})
        for (key, slot), of_rows in zip(missing.items(), outcomes, strict=True):
            columns[key] = _make_column(of_rows)
            # A baseline's check is never shown. It may have borrowed today's outcomes, whose reasons cite other rows.
            if slot.is_baseline:
                continue
            if slot.can_be_kept and not has_timed_out and not columns[key].has_error:
                self.to_keep[key] = columns[key]
                if self._keeps_reasons:
                    self.reasons[key] = compress_outcomes(of_rows)
            else:
                columns[key].compressed_outcomes = compress_outcomes(of_rows)
        # Runs are compared from sheet to sheet by their columns' order, so that must not depend on what was kept.
        return Sheet(conditions, {key: columns[key] for key in slots}, keys)

    def _rows_key(self, positions: list[int], cases: "Cases | None") -> str:
        """Make the key of some runs, with their cases' rows, so that a corrected cell costs only its own sheet."""
        if cases is None:
            return cache_key(positions)
        runs = self._reader.runs
        return cache_key(positions, cases.rows_key([runs[position].scenario for position in positions]))


def evaluate_again(plan: ScenarioPlan, column_key: str, transcript: Transcript, memo: Memo) -> Outcome:
    """Return a run's whole outcome in one of its kept columns."""
    _, slot_key = column_key.split(" ")
    slot = _todays_slots_by_key(plan)[slot_key]
    return unmet_condition(slot.grader, transcript, memo) or outcome_of(slot.check, transcript, memo)


@lru_cache(maxsize=64)
def _todays_slots_by_key(plan: ScenarioPlan) -> dict[str, _Slot]:
    return {slot.key: slot for slot in reversed(_slots_of(plan)) if not slot.is_baseline}


@lru_cache(maxsize=64)
def _slots_of(plan: ScenarioPlan) -> list[_Slot]:
    """List a plan's checks: today's, and then the baseline's."""
    slots = []
    for is_baseline in (False, True):
        for grader in plan.baseline if is_baseline else plan.graders:
            conditions = grader.conditions
            condition_keys = [condition.outcome_key for condition in conditions]
            grader_key = digest(len(grader.when), *condition_keys)
            for check in grader.checks:
                key = digest(grader_key, check.outcome_key)
                can_be_kept = all(map(_depends_only_on_the_run, [*conditions, check]))
                if is_baseline and not can_be_kept:
                    key += " in the baseline"
                slots.append(_Slot(grader, check, key, can_be_kept, is_baseline))
    return slots


def _depends_only_on_the_run(check: Check) -> bool:
    return not any(is_user_code(leaf) or leaf.asks_judge for leaf in check.leaves())


def _evaluate(
    plan: ScenarioPlan, slots: list[_Slot], kept: dict[Grader, Column], transcripts: Iterable[Transcript]
) -> tuple[list[Conditions], list[list[Outcome | None]]]:
    """Return each run's conditions, and for each slot its outcome on each run."""
    conditions = []
    outcomes: dict[Check, list[Outcome | None]] = {slot.check: [] for slot in slots}
    todays_slots = [slot for slot in slots if not slot.is_baseline]
    baseline_slots = [slot for slot in slots if slot.is_baseline]

    def evaluate_where_applicable(
        graders: tuple[Grader, ...], own_slots: list[_Slot], row: int, transcript: Transcript, memo: Memo
    ) -> tuple[Grader, ...]:
        applying = _applicable(graders, kept, row, transcript, memo)
        for grader, check, _, _, _ in own_slots:
            outcome = None
            if grader in applying:
                outcome = unmet_condition(grader, transcript, memo) or outcome_of(check, transcript, memo)
            outcomes[check].append(outcome)
        return applying

    # Today's checks come first, so that they borrow no outcome from the baseline, whose reasons can cite other rows.
    for row, transcript in enumerate(transcripts):
        memo: Memo = {}
        baseline_memo: Memo = memo if plan.shares_outcomes else {}
        graders = plan.graders
        baseline = plan.baseline
        if plan.depends_on_run:
            graders = evaluate_where_applicable(graders, todays_slots, row, transcript, memo)
            baseline = evaluate_where_applicable(baseline, baseline_slots, row, transcript, baseline_memo)
        else:
            for _, check, _, _, is_baseline in slots:
                outcomes[check].append(outcome_of(check, transcript, baseline_memo if is_baseline else memo))
        conditions.append(plan.conditions(transcript, graders, baseline))
    return conditions, list(outcomes.values())


def _applicable(
    graders: tuple[Grader, ...], kept: dict[Grader, Column], row: int, transcript: Transcript, memo: Memo
) -> tuple[Grader, ...]:
    """Return the graders that apply to a run. Any kept column of a grader says whether its `when` failed."""
    applying: list[Grader] = []
    for grader in graders:
        column = kept.get(grader)
        if column is None:
            applying += applicable((grader,), transcript, memo)
        elif column.applies_to(row):
            applying.append(grader)
    return tuple(applying)


def _make_column(outcomes: list[Outcome | None]) -> Column:
    symbol_of: defaultdict[Hashable, str] = defaultdict(lambda: chr(len(symbol_of)))
    symbols = "".join([symbol_of[signature(outcome)] for outcome in outcomes])
    examples = [outcomes[symbols.index(symbol)] for symbol in symbol_of.values()]
    checksums = [crc32(one.reason.encode()) & 0xFFFF if one and one.verdict == "fail" else 0 for one in outcomes]
    return Column(examples, symbols, array("H", checksums).tobytes())
