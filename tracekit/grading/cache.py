"""Grading whole shards, on every core, and caching the results.

Results are packed, so that those of a large store fit in memory: runs that fared alike share their verdicts, and the
reasons stay compressed until one is read. No other module sees that form.

The user's Python may read anything: files, the environment, a database. No key can cover that, so the results of a
shard that it grades are never stored, and only the runs that are wanted are graded.
"""

import sys
import threading
from collections.abc import Collection, Hashable, Iterator
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import replace

from tracekit.checks.user_inputs import INPUT_FILES
from tracekit.core.keys import cache_key
from tracekit.core.packages import package_versions
from tracekit.core.run import Run
from tracekit.core.scores import check_score
from tracekit.core.verdicts import Outcome, Verdict, cause_of
from tracekit.core.workers import Pool, collector_paused
from tracekit.grading.evaluator import Evaluator
from tracekit.grading.results import CheckChange, CheckResult, RunResult
from tracekit.index.cache import compress, decompress, entry_name
from tracekit.index.catalog import Catalog, Place
from tracekit.index.shards import Shard, ShardReader

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

    from tracekit.index.tables import Row

_SECONDS_PER_RUN = 5e-5
_SECONDS_PER_RUN_READ_WHOLE = 2e-4  # as by a Python check
_SECONDS_TO_LOAD_A_CHECK = 2e-4

# The fields of a `CheckResult`, in order, without its outcome. Its path is within the graders, wherever those are.
_PackedCheck = tuple[str, Verdict, str, int, str, str | None, bool, float | None]


class _PackedRun(Struct, frozen=True, eq=False, array_like=True):
    """A `RunResult` without its run and its reasons."""

    verdict: Verdict | None
    ci_verdict: Verdict | None
    failure_mode: str | None
    category: str | None
    before: Verdict | None
    changes: tuple[CheckChange, ...]
    checks: list[_PackedCheck]
    causes: list[str | None]  # one for each check
    score: float | None
    score_before: float | None
    uses_scores: bool


class _PackedShard(Struct, array_like=True):
    """The results of a shard's runs."""

    distinct: list[_PackedRun]
    positions: list[int | None]  # for each run, where its result is in `distinct`; None if it isn't graded
    compressed_outcomes: bytes  # for each run, an outcome for each of its checks

    def result(self, position: int) -> _PackedRun:
        index = self.positions[position]
        assert index is not None
        return self.distinct[index]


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


_encode = msgspec.msgpack.Encoder().encode
_decode_shard = msgspec.msgpack.Decoder(_PackedShard).decode
_decode_outcomes = msgspec.msgpack.Decoder(list[Outcome]).decode
_split_by_run = msgspec.msgpack.Decoder(list[Raw]).decode


class ResultCache:
    """The results of a catalog's runs under one evaluator. A shard is graded when one of its runs is first wanted."""

    def __init__(self, catalog: Catalog, evaluator: Evaluator, pool: Pool, *, afresh: bool = False) -> None:
        """Unless `afresh`, what the same graders said of the same shard before is reused."""
        self.catalog = catalog
        self.evaluator = evaluator
        self._pool = pool
        self._afresh = afresh
        self._shards: dict[int, _PackedShard] = {}
        self._outcomes_by_run = lru_cache(maxsize=4)(_outcomes_by_run)
        self._unpack_outcomes = lru_cache(maxsize=1)(self._outcomes)
        self._path_prefix = evaluator.graders.sources.shown("")
        self._merging = threading.Lock()

    def results(self, runs: list[Run]) -> list[RunResult]:
        places = [self.catalog.places[run.id] for run in runs]
        self._load(places)
        read_checks = self._checks
        results = []
        for run, (number, position) in zip(runs, places, strict=True):
            packed = self._shards[number].result(position)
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
        places = self.catalog.places
        groups: dict[Hashable, CheckGroup] = {}
        groups_by_result: dict[_PackedRun, list[CheckGroup]] = {}
        for run in runs:
            number, position = places[run.id]
            packed = self._shards[number].result(position)
            if packed not in groups_by_result:
                groups_by_result[packed] = [
                    groups.setdefault((fields[:-1], cause), CheckGroup(check, cause, runs=[]))  # whatever the score
                    for check, fields, cause in zip(self._checks(run), packed.checks, packed.causes, strict=True)
                ]
            for group in groups_by_result[packed]:
                group.runs.append(run)
        return list(groups.values())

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
        checks = []
        for index, fields in enumerate(self._shards[number].result(position).checks):
            name, verdict, path, line, mode, known_gap, contract, own_score = fields
            path = self._path_prefix + path
            read_outcome = partial(self._outcome, number, position, index)
            checks.append(CheckResult(name, verdict, path, line, mode, known_gap, contract, own_score, read_outcome))
        return checks

    def _outcome(self, number: int, position: int, index: int) -> Outcome:
        return self._unpack_outcomes(number, position)[index]

    def _outcomes(self, number: int, position: int) -> list[Outcome]:
        return _decode_outcomes(self._outcomes_by_run(self._shards[number].compressed_outcomes)[position])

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
                if number in ungraded and (shard is None or shard.positions[position] is None):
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
        jobs = [_Job(catalog.shards[number], self.evaluator, wanted[number]) for number in numbers]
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
            package_versions("jsonschema", "pyyaml", "regex"),
            sys.version_info[:2],  # each has its own Unicode tables
            code=("checks", "grading"),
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
    path_prefix = evaluator.graders.sources.shown("")
    packed_by_signature = _packed_runs_of(evaluator)
    distinct: dict[_PackedRun, int] = {}
    positions: list[int | None] = []
    outcomes_by_run: list[list[Outcome]] = []
    with collector_paused():
        for position, transcript in enumerate(ShardReader(job.shard)):
            if job.wanted is not None and position not in job.wanted:
                positions.append(None)
                outcomes_by_run.append([])
                continue
            conditions, outcomes = evaluator.evaluate(transcript)
            signature = (conditions, *[_signature(outcome) for outcome in outcomes])
            packed = packed_by_signature.get(signature)
            if packed is None:
                packed = _pack(evaluator.conclude(transcript.run, conditions, outcomes), path_prefix)
                packed_by_signature[signature] = packed
            positions.append(distinct.setdefault(packed, len(distinct)))
            outcomes_by_run.append(outcomes)
        return _PackedShard(list(distinct), positions, compress(_encode(outcomes_by_run))), INPUT_FILES.paths


def _signature(outcome: Outcome) -> Hashable:
    """Return all of an outcome that is packed with its verdict. Its check's name follows from the run's conditions."""
    if outcome.verdict != "fail" and not outcome.mode and outcome.score is None:
        return outcome.verdict
    return outcome.verdict, outcome.mode, outcome.score, cause_of(outcome, check_name="")


@lru_cache(maxsize=1)
def _packed_runs_of(evaluator: Evaluator) -> dict[Hashable, _PackedRun]:
    """Return a table that lasts from shard to shard, so that runs which fared alike are added up once."""
    return {}


def _pack(result: RunResult, path_prefix: str) -> _PackedRun:
    return _PackedRun(
        verdict=result.verdict,
        ci_verdict=result.ci_verdict,
        failure_mode=result.failure_mode,
        category=result.category,
        before=result.before,
        changes=result.changes,
        checks=[
            (
                check.name,
                check.verdict,
                check.path.removeprefix(path_prefix),
                check.line,
                check.mode,
                check.known_gap,
                check.contract,
                check.own_score,
            )
            for check in result.checks
        ],
        causes=[check.cause for check in result.checks],
        score=result.score,
        score_before=result.score_before,
        uses_scores=result.uses_scores,
    )


def _outcomes_by_run(compressed: bytes) -> list[Raw]:
    return _split_by_run(decompress(compressed))


def _merged(earlier: _PackedShard, later: _PackedShard) -> _PackedShard:
    """Combine the results of two gradings of different runs of one shard."""
    positions = list(earlier.positions)
    outcomes = _outcomes_by_run(earlier.compressed_outcomes)
    later_outcomes = _outcomes_by_run(later.compressed_outcomes)
    for position, index in enumerate(later.positions):
        if index is not None and positions[position] is None:
            positions[position] = len(earlier.distinct) + index
            outcomes[position] = later_outcomes[position]
    return _PackedShard(earlier.distinct + later.distinct, positions, compress(_encode(outcomes)))


def _run_rows(runs: list[Run], shard: _PackedShard) -> "Iterator[Row]":
    for run, index in zip(runs, shard.positions, strict=True):
        if index is not None:
            packed = shard.distinct[index]
            yield {
                "run": run.id,
                "verdict": packed.verdict,
                "failure_mode": packed.failure_mode,
                "category": packed.category,
                "score": packed.score,
            }


def _check_rows(runs: list[Run], shard: _PackedShard) -> "Iterator[Row]":
    for run, index, outcomes in zip(runs, shard.positions, _outcomes_by_run(shard.compressed_outcomes), strict=True):
        if index is not None:
            packed = shard.distinct[index]
            for (name, *_), cause, outcome in zip(
                packed.checks, packed.causes, _decode_outcomes(outcomes), strict=True
            ):
                yield {
                    "run": run.id,
                    "name": name,
                    "verdict": outcome.verdict,
                    "reason": outcome.reason,
                    "cause": cause,
                    "score": check_score(outcome.verdict, outcome.score),
                }


def _without_baseline(shard: _PackedShard) -> _PackedShard:
    return replace(
        shard, distinct=[replace(packed, before=None, score_before=None, changes=()) for packed in shard.distinct]
    )
