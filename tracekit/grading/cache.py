"""Grading whole shards, on every core, and caching the results.

The user's Python may read anything: files, the environment, a database. No key can cover that, so the results of a
shard that it grades are never reused, but for the columns of built-in checks, and only the wanted runs are graded.
"""

import threading
from collections.abc import Collection, Hashable, Iterator
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from tracekit.checks.user_python.input_files import INPUT_FILES
from tracekit.core.keys import cache_key
from tracekit.core.run import Run
from tracekit.core.scores import check_score
from tracekit.core.verdicts import Outcome, cause_of
from tracekit.core.workers import Pool
from tracekit.grading.columns import Column, decode_outcome
from tracekit.grading.evaluator import Evaluator
from tracekit.grading.packing import GradedBy, Job, PackedCheck, PackedShard, decode_shard, grade_shard, results_entry
from tracekit.grading.results import CheckResult, RunResult
from tracekit.index.catalog import Catalog, Place

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

    from tracekit.index.tables import Row

_SECONDS_PER_RUN = 5e-5
_SECONDS_PER_RUN_READ_WHOLE = 2e-4  # as by a Python check

# The columns whose reasons stay decompressed.
_MAX_OPEN_COLUMNS = 256


class _Stretch(NamedTuple):
    """Some consecutive runs of a shard that have the same checks, with their rows in those checks' columns."""

    shard: PackedShard
    checks: int  # in its `check_lists`
    runs: list[Run]
    rows: list[int]


class CheckGroup:
    """The runs on which one check has one verdict, with one cause if it fails."""

    def __init__(self, check: CheckResult, cause: str | None) -> None:
        self.check = check  # on the first of the runs
        self.cause = cause
        self.size = 0
        # Some runs, with the example in the check's column that each has, and the examples that are of this group.
        self._parts: list[tuple[list[Run], list[int], set[int]]] = []

    @cached_property
    def runs(self) -> list[Run]:
        """They are listed only on demand, since most groups of a large grading are just counted."""
        return [
            run
            for runs, examples, own_examples in self._parts
            for run, example in zip(runs, examples, strict=True)
            if example in own_examples
        ]

    def add(self, runs: list[Run], examples: list[int], example: int, count: int) -> None:
        """Take in the `count` of these runs that have this example."""
        self.size += count
        if not self._parts or self._parts[-1][1] is not examples:
            self._parts.append((runs, examples, set()))
        self._parts[-1][2].add(example)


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
        self._shards: dict[int, PackedShard] = {}
        self._encoded_outcomes = lru_cache(maxsize=_MAX_OPEN_COLUMNS)(Column.encoded_outcomes)
        self._path_prefix = evaluator.graders.sources.shown("")
        self._merging = threading.Lock()

    def results(self, runs: list[Run]) -> list[RunResult]:
        places = self.catalog.places_of(runs)
        self._load(places)
        read_checks = self._checks
        results = []
        for run, (number, position) in zip(runs, places, strict=True):
            shard = self._shards[number]
            results.append(RunResult(run, read_checks, *shard.conclusions[shard.entry(position).conclusion]))
        return results

    def check(self, run: Run, name: str) -> CheckResult:
        """Return the result of a check that applies to a run whose result has been asked for."""
        return next(self._check_result(*found) for found in self._columns_of(run) if found[0].name == name)

    def check_groups(self, runs: list[Run]) -> list[CheckGroup]:
        """Group the checks of runs whose results have been asked for, without reading any reason."""
        groups: dict[Hashable, CheckGroup] = {}
        # The order in which the groups are first met: by run, and then by check.
        first_met: dict[CheckGroup, tuple[int, int, int]] = {}
        for stretch_number, (shard, checks, alike, rows) in enumerate(self._stretches(runs)):
            row_count = len(rows)
            is_from_the_top = rows == list(range(row_count))
            for check_number, (check, column_key) in enumerate(shard.check_lists[checks]):
                column = shard.columns[column_key]
                is_whole_column = is_from_the_top and row_count == len(column.example_of_row)
                examples, counts = column.examples_of(None if is_whole_column else rows)
                for example, count in counts.items():
                    outcome = column.examples[example]
                    assert outcome is not None
                    cause = cause_of(outcome, check.name)
                    key = (check, outcome.verdict, outcome.mode or check.mode, cause)
                    if key not in groups:
                        first = examples.index(example)
                        groups[key] = CheckGroup(self._check_result(check, column, rows[first]), cause)
                        first_met[groups[key]] = (stretch_number, first, check_number)
                    groups[key].add(alike, examples, example, count)
        return sorted(groups.values(), key=first_met.__getitem__)

    def _stretches(self, runs: list[Run]) -> list[_Stretch]:
        places = self.catalog.places
        stretches: list[_Stretch] = []
        last = None
        for run in runs:
            number, position = places[run.id]
            shard = self._shards[number]
            entry = shard.entry(position)
            if last is None or last.shard is not shard or last.checks != entry.checks:
                last = _Stretch(shard, entry.checks, runs=[], rows=[])
                stretches.append(last)
            last.runs.append(run)
            last.rows.append(entry.row)
        return stretches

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
        return [self._check_result(*found) for found in self._columns_of(run)]

    def _columns_of(self, run: Run) -> list[tuple[PackedCheck, Column, int]]:
        """List a run's checks, each with its column and the run's row there."""
        number, position = self.catalog.places[run.id]
        shard = self._shards[number]
        entry = shard.entry(position)
        return [(check, shard.columns[key], entry.row) for check, key in shard.check_lists[entry.checks]]

    def _check_result(self, check: PackedCheck, column: Column, row: int) -> CheckResult:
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
                cached = None if self._afresh else self._cached(number)
                if cached:
                    self._shards[number] = cached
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

    def _cached(self, number: int) -> PackedShard | None:
        encoded = self.catalog.cache.get(results_entry(self.catalog.shards[number]))
        packed = decode_shard(encoded) if encoded else None
        if packed is None or packed.graded_by is None or packed.graded_by.graders != self._graded_by.graders:
            return None
        if packed.graded_by.baseline == self._graded_by.baseline:
            return packed
        # What `grade` has stored also serves the commands that don't look for flips.
        return None if self.evaluator.baseline else packed.without_baseline()

    def _runs_user_code(self, number: int) -> bool:
        return self.evaluator.runs_user_code(run.scenario for run in self.catalog.listings[number].runs)

    def _grade(self, wanted: dict[int, set[int] | None]) -> None:
        """Grade the runs at some positions of each of these shards, or with None, all of them."""
        catalog = self.catalog
        numbers = sorted(wanted)
        jobs = [self._job(number, wanted[number]) for number in numbers]
        run_count = sum(len(wanted[number] or catalog.listings[number].runs) for number in numbers)
        graded = self._pool(grade_shard, jobs, self._seconds_to_share(run_count))
        for position, (encoded, input_paths) in enumerate(graded):
            number = numbers[position]
            packed = decode_shard(encoded)
            INPUT_FILES.add(input_paths)
            with self._merging:
                earlier = self._shards.get(number)
                self._shards[number] = earlier.merged_with(packed) if earlier else packed
            # For a bucket, a worker on another machine has stored them in a cache of its own.
            if packed.graded_by and "://" in str(catalog.store):
                catalog.cache.put(results_entry(catalog.shards[number]), encoded)
            catalog.progress("Grading", position + 1, len(jobs))
        catalog.sweep_cache()

    def _job(self, number: int, positions: set[int] | None) -> Job:
        graded_by = self._graded_by if positions is None else None
        if positions and len(positions) == len(self.catalog.listings[number].runs):
            positions = None
        return Job(self.catalog.shards[number], self.evaluator, graded_by, positions, self._reuses_columns)

    def _seconds_to_share(self, run_count: int) -> float:
        """Estimate the time that workers could take over, which decides whether they are worth starting."""
        checks = [check for grader in self.evaluator.graders.all for check in grader.checks]
        if any("anything" in check.reads for check in checks):
            return _SECONDS_PER_RUN_READ_WHOLE * run_count
        return _SECONDS_PER_RUN * run_count

    @cached_property
    def _graded_by(self) -> GradedBy:
        graders = self.evaluator.graders
        graders_key = cache_key(
            graders.sources.digest,
            self.evaluator.mode_order,
            graders.judgements.judge,
            sorted(graders.judgements.answers.items()),
        )
        baseline = self.evaluator.baseline
        if baseline is None:
            return GradedBy(graders_key, baseline=None)
        baseline_key = cache_key(
            baseline.sources.digest,
            sorted(baseline.judgements.answers.items()),
            # The places of the changed checks are kept as they are shown.
            graders.sources.label,
            baseline.sources.label,
        )
        return GradedBy(graders_key, baseline_key)


def _run_rows(runs: list[Run], shard: PackedShard) -> "Iterator[Row]":
    for run, entry in zip(runs, shard.entries, strict=True):
        if entry is not None:
            conclusion = shard.conclusions[entry.conclusion]
            yield {
                "run": run.id,
                "verdict": conclusion.verdict,
                "failure_mode": conclusion.failure_mode,
                "category": conclusion.category,
                "score": conclusion.score,
            }


def _check_rows(runs: list[Run], shard: PackedShard) -> "Iterator[Row]":
    encoded_outcomes = {key: column.encoded_outcomes() for key, column in shard.columns.items()}
    for run, entry in zip(runs, shard.entries, strict=True):
        if entry is not None:
            for check, key in shard.check_lists[entry.checks]:
                outcome = decode_outcome(encoded_outcomes[key][entry.row])
                yield {
                    "run": run.id,
                    "name": check.name,
                    "verdict": outcome.verdict,
                    "reason": outcome.reason,
                    "cause": cause_of(outcome, check.name),
                    "score": check_score(outcome.verdict, outcome.score),
                }
