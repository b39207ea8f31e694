"""Grading one shard, into a form that is quick to send and to store.

Results are packed, so that those of a large store fit in memory: runs that fared alike share their conclusion, and each
check's outcomes are in a column.
"""

import sys
from bisect import bisect_left
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from tracekit.checks.user_python.input_files import INPUT_FILES
from tracekit.core.grouping import grouped
from tracekit.core.keys import cache_key
from tracekit.core.packages import package_versions
from tracekit.core.run import Run
from tracekit.core.workers import collector_paused
from tracekit.grading.columns import Column, ShardColumns, Sheet
from tracekit.grading.evaluator import Conclusion, Conditions, Evaluator, ScenarioPlan
from tracekit.grading.flips import name_checks
from tracekit.grading.graders import Grader
from tracekit.index.cache import entry_name
from tracekit.index.shards import Shard, ShardReader

# An edit to one case's row has its whole sheet evaluated again, and a shard may hold many thousands of short runs.
_MAX_SHEET_ROWS = 1000
# Each has a character, of which there are a million, and every score that a function gives is another sort.
_MAX_SORTS_OF_OUTCOME = 100_000
_SECONDS_PER_RUN = 5e-5
_SECONDS_PER_RUN_READ_WHOLE = 2e-4  # as by a Python check

NOT_GRADED = -1

# All that a run's conclusion depends on under its plan: its conditions, and a symbol for its outcome in each column.
_Summary = tuple[Conditions, str]


class PackedCheck(Struct, frozen=True, array_like=True, gc=False):
    """What a `CheckResult` has that is the same for every run."""

    name: str
    path: str  # within the graders, wherever those are
    line: int
    mode: str
    known_gap: str | None
    contract: bool


class GradedBy(Struct, frozen=True, array_like=True):
    """The keys of all that an evaluator's results depend on, besides the shard and the code."""

    graders: str
    baseline: str | None


class PackedShard(Struct, array_like=True):
    """The results of a shard's runs. The cache has those of its last grading."""

    graded_by: GradedBy | None  # None if the results hold only for now, as when the user's Python had a say
    # These three have a number for each run, which is NOT_GRADED if the run isn't.
    conclusion_of_run: list[int]  # in `conclusions`
    checks_of_run: list[int]  # in `check_lists`
    row_of_run: list[int]  # in the columns of those checks
    conclusions: list[Conclusion]
    check_lists: list[list[tuple[PackedCheck, str]]]  # each check with the key of its column
    columns: dict[str, Column]
    kept_columns: list[str]  # the keys of those that a later grading may use

    @classmethod
    def empty(cls, graded_by: GradedBy | None, run_count: int) -> "PackedShard":
        return cls(
            graded_by,
            conclusion_of_run=[NOT_GRADED] * run_count,
            checks_of_run=[NOT_GRADED] * run_count,
            row_of_run=[NOT_GRADED] * run_count,
            conclusions=[],
            check_lists=[],
            columns={},
            kept_columns=[],
        )

    def is_graded(self, position: int) -> bool:
        return self.row_of_run[position] != NOT_GRADED

    @property
    def graded_positions(self) -> list[int]:
        return [position for position, row in enumerate(self.row_of_run) if row != NOT_GRADED]

    def checks_of(self, position: int) -> list[tuple[PackedCheck, str]]:
        """List a graded run's checks, each with the key of its column."""
        assert self.is_graded(position)
        return self.check_lists[self.checks_of_run[position]]

    def conclusions_of(self, positions: Iterable[int]) -> list[Conclusion]:
        indexes = [self.conclusion_of_run[position] for position in positions]
        assert NOT_GRADED not in indexes
        return [self.conclusions[index] for index in indexes]

    def without_baseline(self) -> "PackedShard":
        conclusions = [
            one._replace(before=None, changes=(), score_before=None, used_scores_before=False)
            for one in self.conclusions
        ]
        return replace(self, conclusions=conclusions)

    def merged_with(self, later: "PackedShard") -> "PackedShard":
        """Add the results of a grading of other runs of the same shard."""
        merged = PackedShard(
            self.graded_by,
            conclusion_of_run=list(self.conclusion_of_run),
            checks_of_run=list(self.checks_of_run),
            row_of_run=list(self.row_of_run),
            conclusions=self.conclusions + later.conclusions,
            check_lists=self.check_lists + later.check_lists,
            columns=later.columns | self.columns,
            kept_columns=self.kept_columns,
        )
        for position in later.graded_positions:
            if not self.is_graded(position):
                merged.conclusion_of_run[position] = len(self.conclusions) + later.conclusion_of_run[position]
                merged.checks_of_run[position] = len(self.check_lists) + later.checks_of_run[position]
                merged.row_of_run[position] = later.row_of_run[position]
        return merged


class Job(NamedTuple):
    """What a worker, here or in a cluster, is given to grade."""

    shard: Shard
    evaluator: Evaluator
    graded_by: GradedBy | None
    wanted: set[int] | None  # the positions of the runs to grade; None for all, and only then is anything stored
    reuses_columns: bool


_encode = msgspec.msgpack.Encoder().encode
decode_shard = msgspec.msgpack.Decoder(PackedShard).decode


def results_entry(shard: Shard) -> str:
    """Name the cache's entry for a shard's results."""
    return entry_name(shard.key, "verdicts", graded_by=code_key())


def reasons_entry(shard: Shard) -> str:
    """Name the cache's entry for the reasons of a shard's kept columns."""
    return entry_name(shard.key, "reasons", graded_by=code_key())


@cache
def code_key() -> str:
    """Make the key of all the code that an outcome depends on. The shard's own key covers the decoders."""
    return cache_key(
        package_versions("jsonschema", "pyyaml", "regex"),
        sys.version_info[:2],  # each has its own Unicode tables
        code=("checks", "grading", "workspaces"),
    )


def seconds_to_evaluate(evaluator: Evaluator, run_count: int) -> float:
    """Estimate the time that workers could take over, which decides whether they are worth starting."""
    checks = [check for grader in evaluator.graders.all for check in grader.checks]
    if any("anything" in check.reads for check in checks):
        return _SECONDS_PER_RUN_READ_WHOLE * run_count
    return _SECONDS_PER_RUN * run_count


def grade_shard(job: Job) -> tuple[bytes, set[str]]:
    """Return a job's `PackedShard`, encoded, and the files that the user's Python has read in this process."""
    is_whole = job.wanted is None
    with collector_paused():
        stored = job.shard.cache.get(results_entry(job.shard)) if is_whole and job.reuses_columns else None
        kept = _kept_columns(decode_shard(stored)) if stored else {}
        # A first grading is often in CI, for a report with every reason, which would cost a second evaluation.
        is_first = is_whole and job.reuses_columns and stored is None
        reader = ShardReader(job.shard)
        columns = ShardColumns(reader, kept, keeps_reasons=is_first)
        shard = _grade(job, reader.runs, columns)
        if columns.reasons:
            job.shard.cache.replace(reasons_entry(job.shard), _encode(columns.reasons))
        encoded = _encode(shard)
        if is_whole:
            to_store = encoded if shard.graded_by else _encode(_only_kept_columns(shard))
            if to_store != stored:
                job.shard.cache.replace(results_entry(job.shard), to_store)
    return encoded, INPUT_FILES.paths


def _kept_columns(shard: PackedShard) -> dict[str, Column]:
    return {key: shard.columns[key] for key in shard.kept_columns}


def _only_kept_columns(shard: PackedShard) -> PackedShard:
    return replace(PackedShard.empty(None, run_count=0), columns=_kept_columns(shard), kept_columns=shard.kept_columns)


def _grade(job: Job, runs: list[Run], columns: ShardColumns) -> PackedShard:
    evaluator = job.evaluator
    wanted = range(len(runs)) if job.wanted is None else sorted(job.wanted)
    shard = PackedShard.empty(job.graded_by, len(runs))
    for plan, positions in _sheets(evaluator, runs, wanted):
        _add_sheet(shard, evaluator, plan, columns.sheet(plan, positions), positions)
    shard.columns.update(columns.to_keep)
    shard.kept_columns += columns.to_keep
    return shard


def _sheets(evaluator: Evaluator, runs: list[Run], wanted: Sequence[int]) -> Iterator[tuple[ScenarioPlan, list[int]]]:
    """Divide the wanted positions, which are in order, among sheets. Each is given with the plan of its runs."""
    plans = {position: evaluator.plan(runs[position].scenario) for position in wanted}
    for start in range(0, len(runs), _MAX_SHEET_ROWS):
        positions = wanted[bisect_left(wanted, start) : bisect_left(wanted, start + _MAX_SHEET_ROWS)]
        yield from grouped(positions, plans.__getitem__).items()


def _add_sheet(
    shard: PackedShard, evaluator: Evaluator, plan: ScenarioPlan, sheet: Sheet, positions: list[int]
) -> None:
    """Conclude on the runs of a sheet, and add their results to the shard."""
    concluder = _concluder_of(evaluator)
    path_prefix = evaluator.graders.sources.shown("")

    @cache
    def add_conclusion(conclusion: Conclusion) -> int:
        shard.conclusions.append(conclusion)
        return len(shard.conclusions) - 1

    @cache
    def add_checks(graders: tuple[Grader, ...]) -> int:
        checks = _pack_checks(graders, sheet, path_prefix)
        shard.check_lists.append(checks)
        shard.columns.update({key: sheet.columns[key] for _, key in checks})
        return len(shard.check_lists) - 1

    known: dict[_Summary, tuple[int, int]] = {}
    for row, summary in enumerate(concluder.summaries(sheet)):
        indexes = known.get(summary)
        if indexes is None:
            conclusion = concluder.conclusion(plan, sheet, row, summary)
            indexes = (add_conclusion(conclusion), add_checks(sheet.conditions[row].graders))
            known[summary] = indexes
        position = positions[row]
        shard.conclusion_of_run[position], shard.checks_of_run[position] = indexes
        shard.row_of_run[position] = row


def _pack_checks(graders: tuple[Grader, ...], sheet: Sheet, path_prefix: str) -> list[tuple[PackedCheck, str]]:
    checks = []
    for name, check, grader in name_checks(graders):
        packed = PackedCheck(
            name=name,
            path=grader.path.removeprefix(path_prefix),
            line=check.line or grader.line,
            mode=check.mode,
            known_gap=grader.known_gap,
            contract=check.contract,
        )
        checks.append((packed, sheet.keys[check]))
    return checks


class _Concluder:
    """Concludes on runs. It lasts from shard to shard, so that this is done once for all runs that fared alike."""

    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator = evaluator
        self._symbols: dict[Hashable, int] = {}  # the code of a character for each sort of outcome, in any column
        self._known: dict[tuple[ScenarioPlan, _Summary], Conclusion] = {}

    def summaries(self, sheet: Sheet) -> Iterator[_Summary]:
        """Summarise each row of a sheet."""
        if len(self._symbols) > _MAX_SORTS_OF_OUTCOME:
            self._symbols.clear()
            self._known.clear()
        # The columns lie end to end, so a row's symbols are a column's length apart.
        symbols = "".join(map(self._common_symbols, sheet.columns.values()))
        row_count = len(sheet.conditions)
        return zip(sheet.conditions, [symbols[row::row_count] for row in range(row_count)], strict=True)

    def conclusion(self, plan: ScenarioPlan, sheet: Sheet, row: int, summary: _Summary) -> Conclusion:
        conclusion = self._known.get((plan, summary))
        if conclusion is None:
            conditions = sheet.conditions[row]
            outcomes = [column.example(row) for column in sheet.columns_of(conditions.graders)]
            baseline_outcomes = [column.example(row) for column in sheet.columns_of(conditions.baseline_graders)]
            conclusion = self._evaluator.conclude(conditions, outcomes, baseline_outcomes)
            self._known[plan, summary] = conclusion
        return conclusion

    def _common_symbols(self, column: Column) -> str:
        """Rewrite a column's symbols, which are its own, with those that all columns share."""
        codes = []
        for example in column.examples:
            # A cause makes no difference to a run's conclusion.
            counted = (example.verdict, example.mode, example.score) if example else None
            codes.append(self._symbols.setdefault(counted, len(self._symbols)))
        return column.symbols.translate(codes)


_concluder_of = lru_cache(maxsize=1)(_Concluder)
