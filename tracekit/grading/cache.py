"""Grading whole shards, on every core, and caching the results.

Results are packed, so that those of a large store fit in memory: runs that fared alike share their verdicts, and each
check's outcomes are in a column, where the reasons stay compressed until one is read.

The user's Python may read anything: files, the environment, a database. No key can cover that, so the results of a
shard that it grades are never stored, and only the runs that are wanted are graded.
"""

import threading
from collections.abc import Collection, Hashable, Iterator
from functools import cached_property, lru_cache, partial
from itertools import count, groupby, repeat
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from tracekit.checks.user_inputs import INPUT_FILES
from tracekit.core.keys import cache_key
from tracekit.core.run import Run
from tracekit.core.scores import check_score
from tracekit.core.verdicts import Outcome, Verdict, cause_of
from tracekit.core.workers import Pool, collector_paused
from tracekit.grading.columns import Column, ShardColumns, Sheet, code_key, decode_outcome
from tracekit.grading.evaluator import Conditions, Evaluator, ScenarioPlan
from tracekit.grading.flips import name_checks
from tracekit.grading.graders import Grader
from tracekit.grading.results import CheckChange, CheckResult, RunResult
from tracekit.index.cache import entry_name
from tracekit.index.catalog import Catalog, Place
from tracekit.index.shards import Shard, ShardReader

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

    from tracekit.index.tables import Row

_SECONDS_PER_RUN = 5e-5
_SECONDS_PER_RUN_READ_WHOLE = 2e-4  # as by a Python check
_SECONDS_TO_LOAD_A_CHECK = 2e-4

# The columns whose reasons stay decompressed.
_MAX_OPEN_COLUMNS = 256


class _PackedCheck(Struct, frozen=True, array_like=True, gc=False):
    """What a `CheckResult` has that is the same for every run, and the key of the column that has the rest."""

    name: str
    path: str  # within the graders, wherever those are
    line: int
    mode: str
    known_gap: str | None
    contract: bool
    column: str


class _PackedRun(Struct, frozen=True, eq=False, array_like=True):
    """A `RunResult` without its run and its checks."""

    verdict: Verdict | None
    ci_verdict: Verdict | None
    failure_mode: str | None
    category: str | None
    before: Verdict | None
    changes: tuple[CheckChange, ...]
    score: float | None
    score_before: float | None
    uses_scores: bool


class _Entry(Struct, frozen=True, array_like=True, gc=False):
    """Where a run's results are in its `_PackedShard`."""

    result: int  # in `distinct`
    checks: int  # in `check_lists`
    row: int  # in the columns of those checks


class _PackedShard(Struct, array_like=True):
    """The results of a shard's runs."""

    entries: list[_Entry | None]  # one for each run; None if it isn't graded
    distinct: list[_PackedRun]
    check_lists: list[list[_PackedCheck]]
    columns: dict[str, Column]

    def entry(self, position: int) -> _Entry:
        entry = self.entries[position]
        assert entry is not None
        return entry


class CheckGroup(NamedTuple):
    """The runs on which one check has one verdict, with one cause if it fails."""

    check: CheckResult  # on the first of the runs
    cause: str | None
    runs: list[Run]


class _Job(NamedTuple):
    """What a worker, here or in a cluster, is given to grade."""

    shard: Shard
    evaluator: Evaluator
    wanted: set[int] | None  # the positions of the runs to grade; None for all, whose results are then stored
    reuses_columns: bool


_encode = msgspec.msgpack.Encoder().encode
_decode_shard = msgspec.msgpack.Decoder(_PackedShard).decode


class ResultCache:
    """The results of a catalog's runs under one evaluator. A shard is graded when one of its runs is first wanted."""

    def __init__(
        self, catalog: Catalog, evaluator: Evaluator, pool: Pool, *, afresh: bool = False, no_cache: bool = False
    ) -> None:
        """What the same graders said of the same shard before is reused.

        With `afresh`, only the columns of built-in checks are, so errors are tried again. With `no_cache`, nothing is.
        """
        self.catalog = catalog
        self.evaluator = evaluator
        self._pool = pool
        self._afresh = afresh or no_cache
        self._reuses_columns = not no_cache
        self._shards: dict[int, _PackedShard] = {}
        self._encoded_outcomes = lru_cache(maxsize=_MAX_OPEN_COLUMNS)(Column.encoded_outcomes)
        self._path_prefix = evaluator.graders.sources.shown("")
        self._merging = threading.Lock()

    def results(self, runs: list[Run]) -> list[RunResult]:
        places = [self.catalog.places[run.id] for run in runs]
        self._load(places)
        read_checks = self._checks
        results = []
        for run, (number, position) in zip(runs, places, strict=True):
            shard = self._shards[number]
            packed = shard.distinct[shard.entry(position).result]
            results.append(
                RunResult(
                    run=run,
                    verdict=packed.verdict,
                    ci_verdict=packed.ci_verdict,
                    failure_mode=packed.failure_mode,
                    category=packed.category,
                    before=packed.before,
                    changes=packed.changes,
                    read_checks=read_checks,
                    score=packed.score,
                    score_before=packed.score_before,
                    uses_scores=packed.uses_scores,
                )
            )
        return results

    def check(self, run: Run, name: str) -> CheckResult:
        """Return the result of a check that applies to a run whose result has been asked for."""
        return next(check for check in self._checks(run) if check.name == name)

    def check_groups(self, runs: list[Run]) -> list[CheckGroup]:
        """Group the checks of runs whose results have been asked for, without reading any reason."""
        groups: dict[Hashable, CheckGroup] = {}
        # The order in which the groups are first met: by run, and then by check.
        first_met: dict[Hashable, tuple[int, int]] = {}
        start = 0
        for (number, list_index), stretch in groupby(runs, self._check_list_of):
            shard = self._shards[number]
            alike = list(stretch)
            rows = [shard.entry(self.catalog.places[run.id][1]).row for run in alike]
            for check_index, packed in enumerate(shard.check_lists[list_index]):
                column = shard.columns[packed.column]
                examples = [column.example_of_row[row] for row in rows]
                runs_by_example = {}
                for example in dict.fromkeys(examples):
                    first = examples.index(example)
                    check = self._check_result(packed, column, rows[first])
                    cause = cause_of(column.example(rows[first]), check.name)
                    key = (check.name, check.place, check.known_gap, check.contract, check.verdict, check.mode, cause)
                    runs_by_example[example] = groups.setdefault(key, CheckGroup(check, cause, runs=[])).runs
                    first_met.setdefault(key, (start + first, check_index))
                for run, example in zip(alike, examples, strict=True):
                    runs_by_example[example].append(run)
            start += len(alike)
        return [groups[key] for key in sorted(groups, key=first_met.__getitem__)]

    def _check_list_of(self, run: Run) -> tuple[int, int]:
        number, position = self.catalog.places[run.id]
        return number, self._shards[number].entry(position).checks

    def table_files(
        self, connection: "DuckDBPyConnection", table: str, run_ids: Collection[str] | None = None
    ) -> list[Path]:
        """Return the Parquet files of the table `run_results` or `check_results`, with at least these runs, or all."""
        from tracekit.index.tables import table_file

        catalog = self.catalog
        places = list(catalog.places.values()) if run_ids is None else [catalog.places[run_id] for run_id in run_ids]
        self._load(places)
        rows_of = _run_rows if table == "run_results" else _check_rows
        paths = []
        for number in sorted({number for number, _ in places}):
            packed = self._shards[number]
            rows = rows_of(catalog.listings[number].runs, packed)
            # The file is named for the results themselves, so it can't be out of date.
            key = cache_key(packed, code=("grading",))
            paths.append(table_file(connection, catalog.shards[number], table, rows, graded_by=key))
        return paths

    def _checks(self, run: Run) -> list[CheckResult]:
        number, position = self.catalog.places[run.id]
        shard = self._shards[number]
        entry = shard.entry(position)
        checks = shard.check_lists[entry.checks]
        return [self._check_result(check, shard.columns[check.column], entry.row) for check in checks]

    def _check_result(self, check: _PackedCheck, column: Column, row: int) -> CheckResult:
        example = column.example(row)
        return CheckResult(
            name=check.name,
            verdict=example.verdict,
            path=self._path_prefix + check.path,
            line=check.line,
            mode=example.mode or check.mode,
            known_gap=check.known_gap,
            contract=check.contract,
            own_score=example.score,
            read_outcome=partial(self._outcome, column, row),
        )

    def _outcome(self, column: Column, row: int) -> Outcome:
        return decode_outcome(self._encoded_outcomes(column)[row])

    def _load(self, places: list[Place]) -> None:
        """Get the results of the runs at these places into memory: from the cache, or else by grading them."""
        wanted: dict[int, set[int] | None] = {}
        ungraded: dict[int, set[int]] = {}
        for number in sorted({number for number, _ in places}):
            if self._runs_user_code(number):
                ungraded[number] = set()
            elif number not in self._shards:
                cached = None if self._afresh else self.catalog.cache.get(self._entry_name(number, self._key))
                if cached:
                    self._shards[number] = _decode_shard(cached)
                else:
                    wanted[number] = None
        if ungraded:
            for number, position in places:
                shard = self._shards.get(number)
                if number in ungraded and (shard is None or shard.entries[position] is None):
                    ungraded[number].add(position)
            wanted.update({number: positions for number, positions in ungraded.items() if positions})
        if wanted:
            self._grade(wanted)

    def _runs_user_code(self, number: int) -> bool:
        return self.evaluator.runs_user_code(run.scenario for run in self.catalog.listings[number].runs)

    def _grade(self, wanted: dict[int, set[int] | None]) -> None:
        """Grade the runs at some positions of each of these shards, or with None, all of them."""
        catalog = self.catalog
        numbers = sorted(wanted)
        jobs = [
            _Job(catalog.shards[number], self.evaluator, wanted[number], self._reuses_columns) for number in numbers
        ]
        run_count = sum(len(wanted[number] or catalog.listings[number].runs) for number in numbers)
        graded = self._pool(_grade_shard, jobs, self._seconds_to_share(run_count))
        for position, (packed, input_paths) in enumerate(graded):
            number = numbers[position]
            if wanted[number] is None:
                self._shards[number] = packed
                self._store(number, packed)
            else:
                INPUT_FILES.add(input_paths)
                with self._merging:
                    earlier = self._shards.get(number)
                    self._shards[number] = _merged(earlier, packed) if earlier else packed
            catalog.progress("Grading", position + 1, len(jobs))
        catalog.sweep_cache()

    def _store(self, number: int, packed: _PackedShard) -> None:
        cache = self.catalog.cache
        cache.put(self._entry_name(number, self._key), _encode(packed))
        if self.evaluator.baseline:
            # Kept again for the commands that don't look for flips.
            cache.put(self._entry_name(number, self._key_without_baseline), _encode(_without_baseline(packed)))

    def _seconds_to_share(self, run_count: int) -> float:
        """Estimate the time that workers could take over, which decides whether they are worth starting."""
        leaves = [leaf for grader in self.evaluator.graders.all for leaf in grader.leaves]
        if any("anything" in leaf.reads for leaf in leaves):
            return _SECONDS_PER_RUN_READ_WHOLE * run_count
        # Each worker loads the graders for itself, which with one for every scenario takes longer than grading.
        return max(0, _SECONDS_PER_RUN * run_count - _SECONDS_TO_LOAD_A_CHECK * len(leaves))

    def _entry_name(self, number: int, key: str) -> str:
        return entry_name(self.catalog.shards[number].key, "verdicts", graded_by=key)

    @cached_property
    def _key_without_baseline(self) -> str:
        graders = self.evaluator.graders
        return cache_key(
            graders.sources.digest,
            self.evaluator.mode_order,
            graders.judgements.judge,
            sorted(graders.judgements.answers.items()),
            code_key(),
        )

    @cached_property
    def _key(self) -> str:
        baseline = self.evaluator.baseline
        if baseline is None:
            return self._key_without_baseline
        return cache_key(
            self._key_without_baseline,
            baseline.sources.digest,
            sorted(baseline.judgements.answers.items()),
            # The places of the changed checks are kept as they are shown.
            self.evaluator.graders.sources.label,
            baseline.sources.label,
        )


def _grade_shard(job: _Job) -> tuple[_PackedShard, set[str]]:
    """Grade a job's runs. Also returns the files that the user's Python has read in this process."""
    evaluator = job.evaluator
    with collector_paused():
        reader = ShardReader(job.shard)
        positions_by_plan: dict[ScenarioPlan, list[int]] = {}
        for position, run in enumerate(reader.runs):
            if job.wanted is None or position in job.wanted:
                positions_by_plan.setdefault(evaluator.plan(run.scenario), []).append(position)

        columns = ShardColumns(job.shard, evaluator, reuse=job.reuses_columns and job.wanted is None)
        shard = _PackedShard(entries=[None] * len(reader.runs), distinct=[], check_lists=[], columns={})
        for plan, positions in positions_by_plan.items():
            sheet = columns.sheet(plan, positions, map(reader.transcript, positions))
            results = _adder_of(evaluator).results(plan, sheet, [reader.runs[position] for position in positions])
            _add_sheet(shard, sheet, positions, results, path_prefix=evaluator.graders.sources.shown(""))
        if job.wanted is None:
            columns.store()
        return shard, INPUT_FILES.paths


def _add_sheet(
    shard: _PackedShard, sheet: Sheet, positions: list[int], results: list[_PackedRun], path_prefix: str
) -> None:
    result_indexes: dict[_PackedRun, int] = {}
    list_indexes: dict[tuple[Grader, ...], int] = {}
    for row, (position, context, result) in enumerate(zip(positions, sheet.contexts, results, strict=True)):
        if result not in result_indexes:
            result_indexes[result] = len(shard.distinct)
            shard.distinct.append(result)
        if context.graders not in list_indexes:
            list_indexes[context.graders] = len(shard.check_lists)
            checks = _pack_checks(context.graders, sheet, path_prefix)
            shard.check_lists.append(checks)
            shard.columns.update({check.column: sheet.columns[check.column] for check in checks})
        shard.entries[position] = _Entry(result_indexes[result], list_indexes[context.graders], row)


def _pack_checks(graders: tuple[Grader, ...], sheet: Sheet, path_prefix: str) -> list[_PackedCheck]:
    return [
        _PackedCheck(
            name=name,
            path=grader.path.removeprefix(path_prefix),
            line=check.line or grader.line,
            mode=check.mode,
            known_gap=grader.known_gap,
            contract=check.contract,
            column=sheet.keys[check],
        )
        for name, check, grader in name_checks(graders)
    ]


class _Adder:
    """Adds outcomes up to runs' results. It lasts from shard to shard, so runs that fared alike are added up once."""

    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator = evaluator
        self._numbers: dict[Hashable, int] = {}  # for each sort of outcome, since numbers are quicker to compare
        self._next_number = count()
        self._results: dict[Hashable, _PackedRun] = {}

    def results(self, plan: ScenarioPlan, sheet: Sheet, runs: list[Run]) -> list[_PackedRun]:
        results = []
        numbered_columns = map(self._numbered, sheet.columns.values())
        for row, fate in enumerate(zip(repeat(plan), sheet.contexts, *numbered_columns, strict=False)):
            result = self._results.get(fate)
            if result is None:
                result = self._add_up(plan, sheet, row, runs[row])
                self._results[fate] = result
            results.append(result)
        return results

    def _numbered(self, column: Column) -> Iterator[int]:
        numbers = []
        for example in column.examples:
            # A cause makes no difference to a run's result.
            counted = (example.verdict, example.mode, example.score) if example else None
            numbers.append(self._numbers.setdefault(counted, next(self._next_number)))
        return map(numbers.__getitem__, column.example_of_row)

    def _add_up(self, plan: ScenarioPlan, sheet: Sheet, row: int, run: Run) -> _PackedRun:
        context = sheet.contexts[row]
        baseline_outcomes = sheet.examples(context.baseline_graders, row)
        conditions = Conditions(
            graders=context.graders,
            category=context.category,
            is_complete=context.is_complete,
            baseline_graders=context.baseline_graders,
            baseline_verdicts=tuple([outcome.verdict for outcome in baseline_outcomes]),
            baseline_scores=tuple([outcome.score for outcome in baseline_outcomes]),
            edited_case=plan.edited_case,
        )
        result = self._evaluator.conclude(run, conditions, sheet.examples(context.graders, row))
        return _PackedRun(
            verdict=result.verdict,
            ci_verdict=result.ci_verdict,
            failure_mode=result.failure_mode,
            category=result.category,
            before=result.before,
            changes=result.changes,
            score=result.score,
            score_before=result.score_before,
            uses_scores=result.uses_scores,
        )


_adder_of = lru_cache(maxsize=1)(_Adder)


def _merged(earlier: _PackedShard, later: _PackedShard) -> _PackedShard:
    """Combine the results of two gradings of different runs of one shard."""
    entries = list(earlier.entries)
    for position, entry in enumerate(later.entries):
        if entry is not None and entries[position] is None:
            entries[position] = _Entry(
                result=len(earlier.distinct) + entry.result,
                checks=len(earlier.check_lists) + entry.checks,
                row=entry.row,
            )
    return _PackedShard(
        entries=entries,
        distinct=earlier.distinct + later.distinct,
        check_lists=earlier.check_lists + later.check_lists,
        columns=later.columns | earlier.columns,
    )


def _run_rows(runs: list[Run], shard: _PackedShard) -> "Iterator[Row]":
    for run, entry in zip(runs, shard.entries, strict=True):
        if entry is not None:
            packed = shard.distinct[entry.result]
            yield {
                "run": run.id,
                "verdict": packed.verdict,
                "failure_mode": packed.failure_mode,
                "category": packed.category,
                "score": packed.score,
            }


def _check_rows(runs: list[Run], shard: _PackedShard) -> "Iterator[Row]":
    encoded_outcomes = {key: column.encoded_outcomes() for key, column in shard.columns.items()}
    for run, entry in zip(runs, shard.entries, strict=True):
        if entry is not None:
            for check in shard.check_lists[entry.checks]:
                outcome = decode_outcome(encoded_outcomes[check.column][entry.row])
                yield {
                    "run": run.id,
                    "name": check.name,
                    "verdict": outcome.verdict,
                    "reason": outcome.reason,
                    "cause": cause_of(outcome, check.name),
                    "score": check_score(outcome.verdict, outcome.score),
                }


def _without_baseline(shard: _PackedShard) -> _PackedShard:
    return replace(
        shard, distinct=[replace(packed, before=None, score_before=None, changes=()) for packed in shard.distinct]
    )
