"""Wording reasons when they are shown.

A kept column has no reasons, since nearly all would go unread. Its check depends on nothing but the run, so evaluating
it again gives the reason. That is done for one run at a time, or for whole shards, whose reasons are then cached.
"""

from functools import lru_cache
from typing import NamedTuple

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from tracekit.core.errors import TracekitError
from tracekit.core.patterns import TimedPattern
from tracekit.core.transcript import Transcript
from tracekit.core.verdicts import Outcome
from tracekit.core.workers import Pool, collector_paused
from tracekit.grading.columns import Worded, compress_outcomes, evaluate_again
from tracekit.grading.evaluator import Evaluator, Memo
from tracekit.grading.packing import PackedShard, reasons_entry, seconds_to_evaluate
from tracekit.index.cache import decompress
from tracekit.index.catalog import Catalog
from tracekit.index.shards import Shard, ShardReader

# The columns whose reasons stay decompressed.
_MAX_OPEN_COLUMNS = 256

_encode = msgspec.msgpack.Encoder().encode
_decode_worded = msgspec.msgpack.Decoder(Worded).decode
_split_by_row = msgspec.msgpack.Decoder(list[Raw]).decode
_decode_outcome = msgspec.msgpack.Decoder(Outcome).decode


class _Job(NamedTuple):
    """What a worker, here or in a cluster, is given to word."""

    shard: Shard
    evaluator: Evaluator
    packed: PackedShard
    keys: set[str]  # of the columns to word
    worded: Worded  # the shard's other columns, which are cached along with those


class Reasons:
    """The reasons of a catalog's runs under one evaluator."""

    def __init__(self, catalog: Catalog, evaluator: Evaluator, pool: Pool, *, reuses_cache: bool) -> None:
        self._catalog = catalog
        self._evaluator = evaluator
        self._pool = pool
        self._reuses_cache = reuses_cache
        self._worded: dict[int, Worded] = {}  # by the shard's number
        self._open = lru_cache(maxsize=_MAX_OPEN_COLUMNS)(lambda compressed: _split_by_row(decompress(compressed)))
        self._transcript = lru_cache(maxsize=1)(lambda run_id: catalog.transcript(catalog.run(run_id)))

    def outcome(self, number: int, shard: PackedShard, position: int, key: str) -> Outcome:
        """Return the whole outcome of the run at a position of a shard, in the column with this key."""
        column = shard.columns[key]
        row = shard.row_of_run[position]
        compressed = column.compressed_outcomes or self._worded.get(number, {}).get(key)
        if compressed:
            return _decode_outcome(self._open(compressed)[row])
        if column.is_example(row):
            return replace(column.example(row))  # a copy, since it may be handed to the user's program
        try:
            transcript = self._transcript(self._catalog.listings[number].runs[position].id)
        except (TracekitError, OSError) as error:  # a scrub, say, has changed the store since it was graded
            return _unworded(column.example(row), str(error))
        return _word(self._evaluator, key, column.example(row), transcript, {})

    def word_shards(self, shards: dict[int, PackedShard]) -> None:
        """Have all the reasons of these shards at hand: from the cache, or else by wording them on every core."""
        jobs = {}
        for number, packed in shards.items():
            shard = self._catalog.shards[number]
            keys = {key for checks in packed.check_lists for _, key in checks}
            keys = {key for key in keys if packed.columns[key].compressed_outcomes is None}
            if number not in self._worded:
                self._worded[number] = _cached(shard, keys) if self._reuses_cache else {}
            worded = self._worded[number]
            if not keys <= worded.keys():
                jobs[number] = _Job(shard, self._evaluator, packed, keys - worded.keys(), worded)

        run_count = sum(len(job.packed.graded_positions) for job in jobs.values())
        results = self._pool(_word_shard, list(jobs.values()), seconds_to_evaluate(self._evaluator, run_count))
        for done, (number, worded) in enumerate(zip(jobs, results, strict=True), 1):
            self._worded[number] = self._worded[number] | worded
            self._catalog.progress("Wording reasons", done, len(jobs))


def _word(evaluator: Evaluator, key: str, example: Outcome, transcript: Transcript, memo: Memo) -> Outcome:
    """Return a run's whole outcome in a column. `example` is what the column has for that run."""
    outcome = evaluate_again(evaluator.plan(transcript.run.scenario), key, transcript, memo)
    if outcome.verdict == example.verdict:
        return outcome
    # A pattern that was in time before may run out of time now.
    return _unworded(example, outcome.reason)


def _unworded(example: Outcome, obstacle: str) -> Outcome:
    """Return the outcome of a run whose reason can't be had. Its verdict stands."""
    return replace(example, reason=f"the reason could not be worded: {obstacle}", evidence=())


def _word_shard(job: _Job) -> Worded:
    packed = job.packed
    positions = packed.graded_positions
    outcomes: dict[str, list[Outcome | None]] = {}
    for key in job.keys:
        outcomes[key] = [None] * len(packed.columns[key].symbols)

    earlier_timeouts = TimedPattern.timeout_count
    with collector_paused():
        reader = ShardReader(job.shard)
        for position in positions:
            row = packed.row_of_run[position]
            transcript = reader.transcript(position)
            memo: Memo = {}
            for _, key in packed.checks_of(position):
                if key in outcomes:
                    outcomes[key][row] = _word(job.evaluator, key, packed.columns[key].example(row), transcript, memo)

    worded = {key: compress_outcomes(of_rows) for key, of_rows in outcomes.items()}
    is_whole = len(positions) == len(reader.runs)
    if is_whole and TimedPattern.timeout_count == earlier_timeouts:
        job.shard.cache.replace(reasons_entry(job.shard), _encode(job.worded | worded))
    return worded


def _cached(shard: Shard, keys: set[str]) -> Worded:
    encoded = shard.cache.get(reasons_entry(shard))
    cached = _decode_worded(encoded) if encoded else {}
    return {key: outcomes for key, outcomes in cached.items() if key in keys}
