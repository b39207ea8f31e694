"""The catalog: the list of a store's runs, and the way to open one."""

from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache

from tracekit.core.errors import TracekitError
from tracekit.core.exchange import Exchange
from tracekit.core.progress import Progress, counted, no_progress
from tracekit.core.run import Run
from tracekit.core.settings import Settings
from tracekit.core.transcript import Transcript
from tracekit.core.workers import Pool, collector_paused, local_pool
from tracekit.index.cache import Cache, entry_name
from tracekit.index.shards import Listing, Shard, ShardReader, plan_shards
from tracekit.store.layout import Store
from tracekit.store.reader import Fault, StoredLane, read_home

_DECODING_SECONDS_PER_BYTE = 5e-7

# Where a run is: the number of its shard, and its position in that shard.
Place = tuple[int, int]


class Catalog:
    """The runs of a store, as it was when the catalog was opened."""

    def __init__(self, store: Store, cache: Cache, shards: list[Shard], live_keys: set[str], progress: Progress):
        """`live_keys` are the keys of all the store's shards, of which `shards` may be only some."""
        self.store = store
        self.cache = cache
        self.shards = shards
        self.progress = progress
        self._live_keys = live_keys
        self._reader = lru_cache(maxsize=2)(lambda number: ShardReader(shards[number]))
        self._lanes = lru_cache(maxsize=2)(lambda home: read_home(store, home).lanes)

    @classmethod
    def open(
        cls,
        store: Store,
        settings: Settings,
        progress: Progress = no_progress,
        pool: Pool = local_pool,
        writer: str | None = None,
    ) -> "Catalog":
        """Decode whatever the cache lacks. With `writer`, only the shards that hold that writer's files are read."""
        cache = Cache.of(store)
        shards = plan_shards(store, cache, settings)
        live_keys = {shard.key for shard in shards}
        if writer:
            shards = [shard for shard in shards if any(writer in home.name for home in shard.homes)]
        catalog = cls(store, cache, shards, live_keys=live_keys, progress=progress)
        catalog._decode_missing_shards(pool)
        return catalog

    def _decode_missing_shards(self, pool: Pool) -> None:
        missing = [shard for shard in self.shards if not shard.is_decoded]
        if not missing:
            return
        seconds = sum(shard.size for shard in missing) * _DECODING_SECONDS_PER_BYTE
        for position, listing in enumerate(pool(_decode_shard, missing, seconds)):
            shard = missing[position]
            # A worker on another machine keeps the transcripts in a cache of its own.
            if not shard.is_decoded:
                self.cache.put(entry_name(shard.key, "runs"), listing)
            self.progress("Indexing", position + 1, len(missing))
        self.sweep_cache()

    @property
    def shard_keys(self) -> list[str]:
        return [shard.key for shard in self.shards]

    def sweep_cache(self) -> None:
        self.cache.sweep(self._live_keys)

    @cached_property
    def listings(self) -> list[Listing]:
        with collector_paused():
            return [shard.listing() for shard in self.shards]

    @cached_property
    def places(self) -> dict[str, Place]:
        """Where each run is, by its id. Where files were copied, the first copy is the run."""
        places: dict[str, Place] = {}
        with collector_paused():
            for number, listing in enumerate(self.listings):
                for position, run in enumerate(listing.runs):
                    places.setdefault(run.id, (number, position))
        return places

    @cached_property
    def runs(self) -> list[Run]:
        """Every run, in the order in which they were stored."""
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
        """A message that says why there are no runs, or None if there are some."""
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
        message = self.why_empty
        if message:
            raise TracekitError(message)

    def run(self, run_id: str) -> Run:
        number, position = self.places[run_id]
        return self.listings[number].runs[position]

    def transcript(self, run: Run) -> Transcript:
        number, position = self.places[run.id]
        return self._reader(number).transcript(position)

    def transcripts(self, runs: Iterable[Run], task: str | None = None) -> Iterator[Transcript]:
        """Open runs one by one, which is quickest in the catalog's order. A `task` is shown as progress."""
        if task:
            runs = counted(list(runs), task, self.progress)
        return map(self.transcript, runs)

    def find(self, prefix: str) -> Transcript:
        """Open the one run whose id begins with `prefix`, without listing the others."""
        places = self._places_by_prefix(prefix.strip().lower())
        if not places:
            self.require_runs()
            raise TracekitError(f"no run's id begins with {prefix!r} in {self.store}; `tracekit list` shows them")
        if len(places) > 1:
            examples = ", ".join(list(places)[:3])
            raise TracekitError(f"{len(places)} runs' ids begin with {prefix!r}, such as {examples}; give more of it")
        [(number, position)] = places.values()
        return self._reader(number).transcript(position)

    def _places_by_prefix(self, prefix: str) -> dict[str, Place]:
        places: dict[str, Place] = {}
        for number, shard in enumerate(self.shards):
            # Ids lie in a listing as plain text, so most shards are ruled out without being decoded.
            if prefix and prefix.encode(errors="replace") in shard.section("runs"):
                for position, run in enumerate(shard.listing().runs):
                    if run.id.startswith(prefix):
                        places.setdefault(run.id, (number, position))
        return places

    def lane(self, transcript: Transcript) -> StoredLane:
        """Read the stored records of a run. For an unlabelled run, they include those of the runs beside it."""
        origin = transcript.detail.origin
        home = next(home for shard in self.shards for home in shard.homes if home.name == origin.home)
        for lane in self._lanes(home):
            if lane.opening.id == origin.lane:
                return lane
        raise TracekitError(f"the files of run {transcript.run.id} were removed while it was being read")

    def exchanges(self, transcript: Transcript) -> list[Exchange]:
        """Read a run's stored exchanges, one for each of its steps. An imported transcript has none."""
        numbers = {step.number for step in transcript.detail.steps}
        return [exchange for exchange in self.lane(transcript).exchanges if exchange.number in numbers]


def _decode_shard(shard: Shard) -> bytes:
    with collector_paused():
        return shard.section("runs")
