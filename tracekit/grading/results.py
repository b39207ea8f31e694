"""The verdicts of a store's runs."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import msgspec
from msgspec.structs import replace

from tracekit.core.keys import digest
from tracekit.core.run import Run
from tracekit.core.verdicts import Outcome
from tracekit.grading.evaluation import CheckMark, Mark
from tracekit.grading.work import Graded, Job, Marker, grade_shard
from tracekit.index.cache import code_version
from tracekit.index.catalog import Catalog

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_SECONDS_PER_RUN = 5e-5

_encode = msgspec.msgpack.Encoder().encode
_graded = msgspec.msgpack.Decoder(Graded).decode


class Checked(NamedTuple):
    """One check's verdict on one run."""

    mark: CheckMark
    outcome: Outcome


class Results:
    """Grades shards as they are needed. Unless `afresh`, it reuses what the same graders said of the same runs."""

    def __init__(self, catalog: Catalog, marker: Marker, *, afresh: bool = False) -> None:
        self.catalog, self.marker, self._afresh = catalog, marker, afresh
        self._graded: dict[int, Graded] = {}
        self._outcomes = lru_cache(maxsize=4)(lambda number: self._shard(number).outcomes())
        now, earlier = marker.graders, marker.earlier
        self._key = digest(
            code_version("checks", "grading"),
            now.sources.digest,
            now.sources.label,
            _encode([marker.mode_order, sorted(now.judgements.answers.items())]),
        )
        self._flips_key = digest(self._key, earlier.sources.digest) if earlier else self._key

    def marks(self, runs: list[Run]) -> list[Mark]:
        places = [self.catalog.places[run.id] for run in runs]
        self._grade({number for number, _ in places})
        graded = self._graded
        return [graded[number].marks[graded[number].which[position]] for number, position in places]

    def mark(self, run: Run) -> Mark:
        return self.marks([run])[0]

    def checks(self, run: Run) -> list[Checked]:
        number, position = self.catalog.places[run.id]
        return list(map(Checked, self.mark(run).checks, self._outcomes(number)[position]))

    def parts(self, connection: "DuckDBPyConnection", table: str) -> list[Path]:
        """The Parquet parts of `marks` or `verdicts`, each named by what it holds."""
        from tracekit.index.tables import part

        self._grade(range(len(self.catalog.shards)))
        paths = []
        for number, shard in enumerate(self.catalog.shards):
            path = shard.cache.folder / f"{shard.key}-{digest(_encode(self._graded[number]))}.{table}.parquet"
            paths.append(part(connection, path, table, shard.key, self._rows(number, table)))
        return paths

    def _rows(self, number: int, table: str) -> Iterator[tuple[object, ...]]:
        graded = self._graded[number]
        for position, run in enumerate(self.catalog.listings[number].runs):
            mark = graded.marks[graded.which[position]]
            if table == "marks":
                yield run.id, mark.verdict, mark.failure_mode, mark.category
            else:
                for check, outcome in zip(mark.checks, self._outcomes(number)[position], strict=True):
                    yield run.id, check.name, check.verdict, outcome.reason

    def _shard(self, number: int) -> Graded:
        self._grade([number])
        return self._graded[number]

    def _grade(self, numbers: Iterable[int]) -> None:
        catalog, missing = self.catalog, []
        for number in sorted(set(numbers) - self._graded.keys()):
            kept = None if self._afresh else catalog.cache.get(self._name(number, self._flips_key))
            if kept:
                self._graded[number] = _graded(kept)
            else:
                missing.append(number)
        jobs = [Job(catalog.shards[number], self.marker) for number in missing]
        seconds = _SECONDS_PER_RUN * sum(len(catalog.listings[number].runs) for number in missing)
        for done, graded in enumerate(catalog.pool(grade_shard, jobs, seconds) if jobs else ()):
            number = missing[done]
            self._graded[number] = graded
            catalog.cache.put(self._name(number, self._flips_key), _encode(graded))
            if self._flips_key != self._key:
                # For the commands that don't look for flips.
                plain = [replace(mark, before=None, changes=()) for mark in graded.marks]
                catalog.cache.put(self._name(number, self._key), _encode(replace(graded, marks=plain)))
            catalog.progress("Grading", done + 1, len(jobs))
        if jobs:
            catalog.sweep()

    def _name(self, number: int, key: str) -> str:
        return f"{self.catalog.shards[number].key}-{key}.verdicts"
