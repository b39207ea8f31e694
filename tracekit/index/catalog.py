"""The runs of a store, as it was when the catalog was made."""

from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache

from tracekit.core.errors import TracekitError
from tracekit.core.exchange import Exchange
from tracekit.core.progress import Progress, counted, no_progress
from tracekit.core.run import Run
from tracekit.core.settings import Settings
from tracekit.core.transcript import Transcript
from tracekit.core.workers import Pool, collector_paused, local_pool
from tracekit.index.cache import Cache
from tracekit.index.shards import Listing, OpenShard, Shard, plan_shards
from tracekit.store.layout import Store
from tracekit.store.reader import Fault, StoredLane, read_home

_DECODING_SECONDS_PER_BYTE = 5e-7


class Catalog:
    def __init__(
        self,
        store: Store,
        settings: Settings,
        progress: Progress = no_progress,
        pool: Pool = local_pool,
        writer: str | None = None,
    ) -> None:
        """With `writer`, only the shards that hold its files are read, however large the store is."""
        self.store, self.settings, self.progress, self.pool = store, settings, progress, pool
        self.cache = Cache.of(store)
        planned = plan_shards(store, self.cache, settings)
        self._faults_reported = False
        self._keys = {shard.key for shard in planned}
        self.shards = [one for one in planned if not writer or any(writer in home.name for home in one.homes)]
        self._open = lru_cache(maxsize=2)(lambda number: OpenShard(self.shards[number]))
        self._lanes = lru_cache(maxsize=2)(lambda home: read_home(store, home).lanes)
        if missing := [shard for shard in self.shards if not shard.is_built]:
            size = sum(file.size for shard in missing for home in shard.homes for file in home.files)
            for done, listing in enumerate(pool(_build, missing, size * _DECODING_SECONDS_PER_BYTE), 1):
                # A worker on another machine keeps the transcripts in a cache of its own.
                if not (shard := missing[done - 1]).is_built:
                    self.cache.put(f"{shard.key}.runs", listing)
                progress("Indexing", done, len(missing))
            self.sweep()

    def sweep(self) -> None:
        self.cache.sweep(self._keys)

    @cached_property
    def listings(self) -> list[Listing]:
        with collector_paused():
            return [shard.listing() for shard in self.shards]

    @cached_property
    def places(self) -> dict[str, tuple[int, int]]:
        """Each run's shard, and its position there. Where files were copied, the first copy is the run."""
        places: dict[str, tuple[int, int]] = {}
        with collector_paused():
            for number, listing in enumerate(self.listings):
                for position, run in enumerate(listing.runs):
                    places.setdefault(run.id, (number, position))
        return places

    @cached_property
    def runs(self) -> list[Run]:
        """In the order in which they were stored."""
        return [self.listings[number].runs[position] for number, position in self.places.values()]

    @cached_property
    def faults(self) -> list[Fault]:
        return list(dict.fromkeys(fault for listing in self.listings for fault in listing.faults))

    @property
    def is_damaged(self) -> bool:
        """Whether runs may be missing altogether."""
        return any(fault.is_damage for fault in self.faults)

    @property
    def why_empty(self) -> str | None:
        if any(shard.listing().runs for shard in self.shards):
            return None
        if self.is_damaged:
            return f"no run in {self.store} can be read; `tracekit verify` says what is damaged"
        if self.shards or self.store.exists():
            return f"there are no runs in {self.store}; add some with `tracekit record` or `tracekit import`"
        return (
            f"there is no store at {self.store.root.absolute()}; "
            "`tracekit record` or `tracekit import` makes one, and --store names another"
        )

    def require_runs(self) -> None:
        if why := self.why_empty:
            raise TracekitError(why)

    def unreported_faults(self) -> list[Fault]:
        """All of them the first time, and then none."""
        faults, self._faults_reported = [] if self._faults_reported else self.faults, True
        return faults

    def run(self, run_id: str) -> Run:
        number, position = self.places[run_id]
        return self.listings[number].runs[position]

    def transcript(self, run: Run) -> Transcript:
        number, position = self.places[run.id]
        return self._open(number).transcript(position)

    def transcripts(self, runs: Iterable[Run], task: str | None = None) -> Iterator[Transcript]:
        """Quickest when `runs` are in the catalog's order. With a `task`, progress is shown under that name."""
        return map(self.transcript, counted(list(runs), task, self.progress) if task else runs)

    def written_by(self, writer: str) -> Iterator[Transcript]:
        return (one for one in self.transcripts(self.runs) if writer in one.detail.origin.home)

    def find(self, prefix: str) -> Transcript:
        """The run whose id begins so, found without listing the others."""
        wanted = prefix.strip().lower()
        found: dict[str, tuple[int, int]] = {}
        for number, shard in enumerate(self.shards):
            if wanted and wanted.encode(errors="replace") in shard.part("runs"):
                for position, run in enumerate(shard.listing().runs):
                    if run.id.startswith(wanted):
                        found.setdefault(run.id, (number, position))
        if not found:
            self.require_runs()
            raise TracekitError(f"no run's id begins with {prefix!r} in {self.store}; `tracekit list` shows them")
        if len(found) > 1:
            examples = ", ".join(list(found)[:3])
            raise TracekitError(f"{len(found)} runs' ids begin with {prefix!r}, such as {examples}; give more of it")
        [(number, position)] = found.values()
        return self._open(number).transcript(position)

    def lane(self, transcript: Transcript) -> StoredLane:
        """What the store holds of a run; for an unlabelled one, of the runs beside it too."""
        origin = transcript.detail.origin
        home = next(home for shard in self.shards for home in shard.homes if home.name == origin.home)
        for lane in self._lanes(home):
            if lane.opening.id == origin.lane:
                return lane
        raise TracekitError(f"the files of run {transcript.run.id} were removed while it was being read")

    def exchanges(self, transcript: Transcript) -> list[Exchange]:
        """A run's stored exchanges, one for each of its steps. An imported transcript has none."""
        numbers = {step.number for step in transcript.detail.steps}
        return [exchange for exchange in self.lane(transcript).exchanges if exchange.number in numbers]


def _build(shard: Shard) -> bytes:
    with collector_paused():
        return shard.part("runs")
