"""Opening runs group by group, such as by scenario, however they are spread over the store."""

from collections.abc import Iterator, Mapping
from typing import TypeVar

from tracekit.core.progress import counted
from tracekit.core.run import Run
from tracekit.core.transcript import Transcript
from tracekit.index.catalog import Catalog

_Key = TypeVar("_Key")

# A shard is read once for all that a batch needs of it. Larger batches read less, and hold more in memory.
_RUNS_PER_BATCH = 1000


def transcripts_by_group(
    catalog: Catalog, groups: Mapping[_Key, list[Run]], task: str
) -> Iterator[tuple[_Key, list[Transcript]]]:
    """Yield each group's key with its transcripts, in the order given. `task` is shown as progress."""
    batch: dict[_Key, list[Run]] = {}
    size = 0
    for key, runs in counted(groups.items(), task, catalog.progress):
        batch[key] = runs
        size += len(runs)
        if size >= _RUNS_PER_BATCH:
            yield from _opened(catalog, batch)
            batch = {}
            size = 0
    yield from _opened(catalog, batch)


def _opened(catalog: Catalog, batch: dict[_Key, list[Run]]) -> Iterator[tuple[_Key, list[Transcript]]]:
    in_store_order = catalog.in_order(run for runs in batch.values() for run in runs)
    transcripts = {transcript.run.id: transcript for transcript in catalog.transcripts(in_store_order)}
    for key, runs in batch.items():
        yield key, [transcripts[run.id] for run in runs]
