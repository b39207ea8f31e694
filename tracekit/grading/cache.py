"""Grading whole shards, on every core, and caching the results.

Results are packed, so that those of a large store fit in memory: runs that fared alike share their verdicts, and the
reasons stay compressed until one is read. No other module sees that form.
"""

from collections.abc import Hashable, Iterable, Iterator
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from tracekit.core.keys import cache_key
from tracekit.core.run import Run
from tracekit.core.verdicts import Outcome, Verdict
from tracekit.core.workers import Pool, collector_paused
from tracekit.grading.evaluator import Evaluator
from tracekit.grading.results import CheckChange, CheckResult, RunResult
from tracekit.index.cache import compress, decompress, entry_name
from tracekit.index.catalog import Catalog
from tracekit.index.shards import Shard, ShardReader

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

    from tracekit.index.tables import Row

_SECONDS_PER_RUN = 5e-5
_SECONDS_PER_RUN_READ_WHOLE = 2e-4  # as by a Python check

# The fields of a `CheckResult`, in order, without its outcome.
_PackedCheck = tuple[str, Verdict, str, int, str, str | None, bool]


class _PackedRun(Struct, frozen=True, eq=False, array_like=True):
    """A `RunResult` without its run and its reasons."""

    verdict: Verdict | None
    ci_verdict: Verdict | None
    failure_mode: str | None
    category: str | None
    before: Verdict | None
    changes: tuple[CheckChange, ...]
    checks: list[_PackedCheck]


class _PackedShard(Struct, array_like=True):
    """The results of a shard's runs."""

    distinct: list[_PackedRun]
    positions: list[int]  # for each run, where its result is in `distinct`
    compressed_outcomes: bytes  # for each run, an outcome for each of its checks


class _Job(NamedTuple):
    """What a worker, here or in a cluster, is given to grade."""

    shard: Shard
    evaluator: Evaluator


_encode = msgspec.msgpack.Encoder().encode
_decode_shard = msgspec.msgpack.Decoder(_PackedShard).decode
_decode_outcomes = msgspec.msgpack.Decoder(list[list[Outcome]]).decode


class ResultCache:
    """The results of a catalog's runs under one evaluator. A shard is graded when one of its runs is first wanted."""

    def __init__(self, catalog: Catalog, evaluator: Evaluator, pool: Pool, *, afresh: bool = False) -> None:
        """Unless `afresh`, what the same graders said of the same shard before is reused."""
        self.catalog = catalog
        self.evaluator = evaluator
        self._pool = pool
        self._afresh = afresh
        self._shards: dict[int, _PackedShard] = {}
        self._outcomes_of_shard = lru_cache(maxsize=4)(self._unpack_outcomes)

    def results(self, runs: list[Run]) -> list[RunResult]:
        places = [self.catalog.places[run.id] for run in runs]
        self._load({number for number, _ in places})
        read_checks = self._checks
        results = []
        for run, (number, position) in zip(runs, places, strict=True):
            shard = self._shards[number]
            packed = shard.distinct[shard.positions[position]]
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
                )
            )
        return results

    def table_files(self, connection: "DuckDBPyConnection", table: str) -> list[Path]:
        """Return the Parquet files of the table `run_results` or `check_results`, one for each shard."""
        from tracekit.index.tables import table_file

        self._load(range(len(self.catalog.shards)))
        rows_of = self._run_rows if table == "run_results" else self._check_rows
        return [
            table_file(connection, shard, table, rows_of(number), graded_by=cache_key(self._shards[number]))
            for number, shard in enumerate(self.catalog.shards)
        ]

    def _run_rows(self, number: int) -> "Iterator[Row]":
        for run, packed in self._packed_runs(number):
            yield {
                "run": run.id,
                "verdict": packed.verdict,
                "failure_mode": packed.failure_mode,
                "category": packed.category,
            }

    def _check_rows(self, number: int) -> "Iterator[Row]":
        for (run, packed), outcomes in zip(self._packed_runs(number), self._outcomes_of_shard(number), strict=True):
            for (name, *_), outcome in zip(packed.checks, outcomes, strict=True):
                yield {"run": run.id, "name": name, "verdict": outcome.verdict, "reason": outcome.reason}

    def _packed_runs(self, number: int) -> Iterator[tuple[Run, _PackedRun]]:
        shard = self._shards[number]
        for run, position in zip(self.catalog.listings[number].runs, shard.positions, strict=True):
            yield run, shard.distinct[position]

    def _checks(self, run: Run) -> list[CheckResult]:
        number, position = self.catalog.places[run.id]
        shard = self._shards[number]
        packed = shard.distinct[shard.positions[position]]
        return [
            CheckResult(*fields, partial(self._outcome, number, position, index))
            for index, fields in enumerate(packed.checks)
        ]

    def _outcome(self, number: int, position: int, index: int) -> Outcome:
        return self._outcomes_of_shard(number)[position][index]

    def _unpack_outcomes(self, number: int) -> list[list[Outcome]]:
        return _decode_outcomes(decompress(self._shards[number].compressed_outcomes))

    def _load(self, numbers: Iterable[int]) -> None:
        """Get the results of these shards into memory: from the cache, or else by grading them."""
        missing = []
        for number in sorted(set(numbers) - self._shards.keys()):
            cached = None if self._afresh else self.catalog.cache.get(self._entry_name(number, self._key))
            if cached:
                self._shards[number] = _decode_shard(cached)
            else:
                missing.append(number)
        if missing:
            self._grade(missing)

    def _grade(self, numbers: list[int]) -> None:
        catalog = self.catalog
        jobs = [_Job(catalog.shards[number], self.evaluator) for number in numbers]
        seconds = self._seconds_per_run() * sum(len(catalog.listings[number].runs) for number in numbers)
        for position, packed in enumerate(self._pool(_grade_shard, jobs, seconds)):
            number = numbers[position]
            self._shards[number] = packed
            catalog.cache.put(self._entry_name(number, self._key), _encode(packed))
            if self.evaluator.baseline:
                # Kept again for the commands that don't look for flips.
                name = self._entry_name(number, self._key_without_baseline)
                catalog.cache.put(name, _encode(_without_baseline(packed)))
            catalog.progress("Grading", position + 1, len(jobs))
        catalog.sweep_cache()

    def _seconds_per_run(self) -> float:
        """Estimate what grading one run takes, which decides whether workers are worth starting."""
        leaves = (leaf for grader in self.evaluator.graders.all for leaf in grader.leaves)
        if any("anything" in leaf.reads for leaf in leaves):
            return _SECONDS_PER_RUN_READ_WHOLE
        return _SECONDS_PER_RUN

    def _entry_name(self, number: int, key: str) -> str:
        return entry_name(self.catalog.shards[number].key, "verdicts", graded_by=key)

    @cached_property
    def _key_without_baseline(self) -> str:
        graders = self.evaluator.graders
        return cache_key(
            graders.sources.digest,
            graders.sources.label,
            self.evaluator.mode_order,
            sorted(graders.judgements.answers.items()),
            code=("checks", "grading"),
        )

    @cached_property
    def _key(self) -> str:
        baseline = self.evaluator.baseline
        if baseline is None:
            return self._key_without_baseline
        return cache_key(self._key_without_baseline, baseline.sources.digest)


def _grade_shard(job: _Job) -> _PackedShard:
    evaluator = job.evaluator
    packed_by_signature = _packed_runs_of(evaluator)
    distinct: dict[_PackedRun, int] = {}
    positions = []
    outcomes_by_run = []
    with collector_paused():
        for transcript in ShardReader(job.shard):
            conditions, outcomes = evaluator.evaluate(transcript)
            # Only a failure has a mode, so one word says all that matters of an outcome.
            signature = (conditions, *[outcome.mode or outcome.verdict for outcome in outcomes])
            packed = packed_by_signature.get(signature)
            if packed is None:
                packed = _pack(evaluator.conclude(transcript.run, conditions, outcomes))
                packed_by_signature[signature] = packed
            positions.append(distinct.setdefault(packed, len(distinct)))
            outcomes_by_run.append(outcomes)
        return _PackedShard(list(distinct), positions, compress(_encode(outcomes_by_run)))


@lru_cache(maxsize=1)
def _packed_runs_of(evaluator: Evaluator) -> dict[Hashable, _PackedRun]:
    """Return a table that lasts from shard to shard, so that runs which fared alike are added up once."""
    return {}


def _pack(result: RunResult) -> _PackedRun:
    return _PackedRun(
        verdict=result.verdict,
        ci_verdict=result.ci_verdict,
        failure_mode=result.failure_mode,
        category=result.category,
        before=result.before,
        changes=result.changes,
        checks=[
            (check.name, check.verdict, check.path, check.line, check.mode, check.known_gap, check.contract)
            for check in result.checks
        ],
    )


def _without_baseline(shard: _PackedShard) -> _PackedShard:
    return replace(shard, distinct=[replace(packed, before=None, changes=()) for packed in shard.distinct])
