"""Grading whole shards, on every core, and caching the results.

The user's Python may read anything: files, the environment, a database. No key can cover that, so the results of a
shard that it grades are never reused, but for the columns of built-in checks, and only the wanted runs are graded.
"""

import threading
from collections.abc import Collection, Iterator
from functools import cached_property, partial
from itertools import repeat
from pathlib import Path
from typing import TYPE_CHECKING

from tracekit.checks.user_python.input_files import INPUT_FILES
from tracekit.core.grouping import grouped
from tracekit.core.keys import cache_key
from tracekit.core.run import Run
from tracekit.core.scores import check_score
from tracekit.core.verdicts import cause_of
from tracekit.core.workers import Pool
from tracekit.grading.check_groups import CheckGroup, group_checks
from tracekit.grading.evaluator import Evaluator
from tracekit.grading.packing import (
    GradedBy,
    Job,
    PackedCheck,
    PackedShard,
    code_key,
    decode_shard,
    grade_shard,
    results_entry,
    seconds_to_evaluate,
)
from tracekit.grading.reasons import Reasons
from tracekit.grading.results import CheckResult, RunResult
from tracekit.index.catalog import Catalog, Stretch

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

    from tracekit.index.tables import Row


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
        self._reasons = Reasons(catalog, evaluator, pool, reuses_cache=not no_cache)
        self._path_prefix = evaluator.graders.sources.shown("")
        self._merging = threading.Lock()

    def results(self, runs: list[Run]) -> list[RunResult]:
        stretches = self.catalog.stretches(runs)
        self._load(stretches)
        results: list[RunResult] = []
        for number, positions, of_shard in stretches:
            fields = zip(*self._shards[number].conclusions_of(positions), strict=True)
            results += map(RunResult, of_shard, repeat(self._checks), *fields)
        return results

    # The next four are for runs whose results have been asked for.

    def check(self, run: Run, name: str) -> CheckResult:
        """Return the result of a check that applies to a run."""
        check, key = self._packed_check(run, name)
        return self._check_result(run, check, key)

    def reason_checksum(self, run: Run, name: str) -> int:
        """Return a number that two runs share if they fail a check for the very same reason."""
        _, key = self._packed_check(run, name)
        number, position = self.catalog.places[run.id]
        shard = self._shards[number]
        return shard.columns[key].reason_checksum(shard.row_of_run[position])

    def check_groups(self, runs: list[Run]) -> list[CheckGroup]:
        return group_checks(self.catalog.stretches(runs), self._shards, self._check_result)

    def word_reasons(self, runs: list[Run]) -> None:
        """Prepare to read the reasons of many runs. It is quicker than wording them one by one, and they are cached."""
        self._reasons.word_shards({number: self._shards[number] for number, _, _ in self.catalog.stretches(runs)})

    def table_files(
        self, connection: "DuckDBPyConnection", table: str, run_ids: Collection[str] | None = None
    ) -> list[Path]:
        """Return the Parquet files of the table `run_results` or `check_results`, with at least these runs, or all."""
        from tracekit.index.tables import table_file

        catalog = self.catalog
        stretches = catalog.stretches(catalog.runs if run_ids is None else list(map(catalog.run, run_ids)))
        self._load(stretches)
        rows_of = self._run_rows if table == "run_results" else self._check_rows
        paths = []
        for number in sorted({stretch.shard for stretch in stretches}):
            packed = self._shards[number]
            # The file is named for the results and the code that words them, so it can't be out of date.
            key = cache_key(packed, code_key())
            paths.append(table_file(connection, catalog.shards[number], table, rows_of(number, packed), graded_by=key))
        return paths

    def _run_rows(self, number: int, shard: PackedShard) -> "Iterator[Row]":
        runs = self.catalog.listings[number].runs
        positions = shard.graded_positions
        for position, conclusion in zip(positions, shard.conclusions_of(positions), strict=True):
            yield {
                "run": runs[position].id,
                "verdict": conclusion.verdict,
                "failure_mode": conclusion.failure_mode,
                "category": conclusion.category,
                "score": conclusion.score,
            }

    def _check_rows(self, number: int, shard: PackedShard) -> "Iterator[Row]":
        runs = self.catalog.listings[number].runs
        self._reasons.word_shards({number: shard})
        for position in shard.graded_positions:
            for check, key in shard.checks_of(position):
                outcome = self._reasons.outcome(number, shard, position, key)
                yield {
                    "run": runs[position].id,
                    "name": check.name,
                    "verdict": outcome.verdict,
                    "reason": outcome.reason,
                    "cause": cause_of(outcome, check.name),
                    "score": check_score(outcome.verdict, outcome.score),
                }

    def _checks(self, run: Run) -> list[CheckResult]:
        number, position = self.catalog.places[run.id]
        return [self._check_result(run, check, key) for check, key in self._shards[number].checks_of(position)]

    def _packed_check(self, run: Run, name: str) -> tuple[PackedCheck, str]:
        number, position = self.catalog.places[run.id]
        return next((check, key) for check, key in self._shards[number].checks_of(position) if check.name == name)

    def _check_result(self, run: Run, check: PackedCheck, key: str) -> CheckResult:
        number, position = self.catalog.places[run.id]
        shard = self._shards[number]
        example = shard.columns[key].example(shard.row_of_run[position])
        return CheckResult(
            name=check.name,
            verdict=example.verdict,
            path=self._path_prefix + check.path,
            line=check.line,
            mode=example.mode or check.mode,
            known_gap=check.known_gap,
            contract=check.contract,
            own_score=example.score,
            cause=cause_of(example, check.name),
            read_outcome=partial(self._reasons.outcome, number, shard, position, key),
        )

    def _load(self, stretches: list[Stretch]) -> None:
        """Get the results of these runs into memory: from the cache, or else by grading them."""
        wanted: dict[int, set[int] | None] = {}
        for number, of_shard in grouped(stretches, lambda stretch: stretch.shard).items():
            shard = self._shards.get(number)
            if self._runs_user_code(number):
                positions = {position for stretch in of_shard for position in stretch.positions}
                ungraded = {position for position in positions if shard is None or not shard.is_graded(position)}
                if ungraded:
                    wanted[number] = ungraded
            elif shard is None:
                cached = None if self._afresh else self._cached(number)
                if cached:
                    self._shards[number] = cached
                else:
                    wanted[number] = None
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
        graded = self._pool(grade_shard, jobs, seconds_to_evaluate(self.evaluator, run_count))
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
