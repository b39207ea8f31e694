"""The catalog: the list of a store's runs, and the way to open one."""

import shlex
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, lru_cache, partial
from itertools import chain, groupby
from operator import itemgetter
from typing import TYPE_CHECKING, NamedTuple

from tracekit.core.errors import TracekitError
from tracekit.core.progress import Progress, counted, no_progress
from tracekit.core.run import Run
from tracekit.core.settings import Settings
from tracekit.core.transcript import Transcript
from tracekit.core.workers import Pool, collector_paused, local_pool
from tracekit.index.cache import Cache, entry_name
from tracekit.index.leases import Lease
from tracekit.index.listings import Listing
from tracekit.index.lost_repeats import faults_of_lost_repeats
from tracekit.index.shards import SECTIONS, Shard, ShardReader, plan_shards, require_listed
from tracekit.store.homes import Fault, Home
from tracekit.store.layout import Store, StoreChanged, listing_again

if TYPE_CHECKING:
    from tracekit.core.exchange import Exchange
    from tracekit.store.reader import StoredLane

_DECODING_SECONDS_PER_BYTE = 5e-7

# Where a run is: the number of its shard, and its position in that shard.
Place = tuple[int, int]


class Stretch(NamedTuple):
    """Some runs that follow one another in a list, and are all in one shard."""

    shard: int
    positions: Sequence[int]
    runs: list[Run]


class Catalog:
    """The runs of a store, as it was when the catalog was opened."""

    def __init__(self, store: Store, settings: Settings, progress: Progress, writer: str | None) -> None:
        """List the store. `open` also decodes it."""
        cache = Cache.of(store)
        # It is taken before any file is read, so that a scrub of those files takes it away.
        self._lease = Lease(cache.folder)
        self.cache = cache.under(self._lease.folder)
        self.store = store
        self._settings = settings

        shards = plan_shards(store, self.cache, settings)
        self._live_keys = {shard.key for shard in shards}
        if writer:
            shards = [shard for shard in shards if any(writer in home.name for home in shard.homes)]
        self.shards = shards
        self.progress = progress
        self._successor: Catalog | None = None
        self._listings_by_key: dict[str, Listing] = {}
        self._reader = lru_cache(maxsize=4)(lambda number: ShardReader(shards[number]))
        self._lanes = lru_cache(maxsize=2)(partial(_read_lanes, store))

    @classmethod
    @listing_again
    def open(
        cls,
        store: Store,
        settings: Settings,
        progress: Progress = no_progress,
        pool: Pool = local_pool,
        writer: str | None = None,
    ) -> "Catalog":
        """Decode whatever the cache lacks. With `writer`, only the shards that hold that writer's files are read."""
        catalog = cls(store, settings, progress, writer)
        catalog._decode_missing_shards(pool)
        return catalog

    def _hold_cached_shards(self) -> list[Shard]:
        """Hold what the cache has of each shard, and return the shards that have yet to be decoded."""
        missing = []
        files_still_needed = []
        for shard in self.shards:
            held = shard.hold_sections()
            if "runs" not in held:
                missing.append(shard)
            elif len(held) < len(SECTIONS):
                files_still_needed += [file for home in shard.homes for file in home.files]
        # A prune may be halfway through deleting a shard's entries, and then its files have gone before them.
        if files_still_needed:
            require_listed(self.store, files_still_needed, among=self.store.files())
        return missing

    def _decode_missing_shards(self, pool: Pool) -> None:
        missing = self._hold_cached_shards()
        if not missing:
            return
        seconds = sum(shard.size for shard in missing) * _DECODING_SECONDS_PER_BYTE
        for position, listing in enumerate(pool(_decode_shard, missing, seconds)):
            shard = missing[position]
            # A worker on another machine keeps the transcripts in a cache of its own.
            if not shard.is_decoded:
                self.cache.put(entry_name(shard.key, "runs"), listing, hold=True)
            self.progress("Indexing", position + 1, len(missing))
        self.sweep_cache()

    @property
    def shard_keys(self) -> list[str]:
        return [shard.key for shard in self.shards]

    def renew_lease(self) -> bool:
        """Take the lease again if it was lost. Returns whether that was done, and then nothing is held any more.

        Raises StoreChanged if the store is no longer as it was, since a scrub may be why.
        """
        if not self._lease.is_lost:
            return False
        self._lease.take()
        if self._lease.is_lost:  # the disk may be full
            return False
        todays_keys = {shard.key for shard in plan_shards(self.store, self.cache, self._settings)}
        if not todays_keys.issuperset(self.shard_keys):
            self._lease.give_up()
            raise StoreChanged(f"{self.store} was changed and its cache emptied while it was being read; try again")
        return True

    def sweep_cache(self) -> None:
        self.cache.sweep(self._live_keys)

    def share_listings(self, earlier: "Catalog") -> None:
        """Take over what an earlier catalog has read of the same shards, so that a large store isn't held twice."""
        read = earlier._listings_by_key
        self._listings_by_key = {key: read[key] for key in self.shard_keys if key in read}

    @cached_property
    def listings(self) -> list[Listing]:
        with collector_paused():
            for shard in self.shards:
                if shard.key not in self._listings_by_key:
                    self._listings_by_key[shard.key] = shard.listing()
        return [self._listings_by_key[shard.key] for shard in self.shards]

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
        if self._has_copies:
            return [self.listings[number].runs[position] for number, position in self.places.values()]
        return list(chain.from_iterable(listing.runs for listing in self.listings))

    @property
    def _has_copies(self) -> bool:
        return len(self.places) < sum(len(listing.runs) for listing in self.listings)

    def stretches(self, runs: list[Run]) -> list[Stretch]:
        """Cut a list of runs wherever it goes on to another shard."""
        if runs == self.runs and not self._has_copies:  # the usual selection, for which looking each one up is slow
            listings = enumerate(self.listings)
            return [Stretch(number, range(len(one.runs)), one.runs) for number, one in listings if one.runs]
        stretches = []
        start = 0
        for number, places in groupby([self.places[run.id] for run in runs], key=itemgetter(0)):
            positions = [position for _, position in places]
            stretches.append(Stretch(number, positions, runs[start : start + len(positions)]))
            start += len(positions)
        return stretches

    @cached_property
    def faults(self) -> list[Fault]:
        faults = list(dict.fromkeys(fault for listing in self.listings for fault in listing.faults))
        strays = [stray for listing in self.listings for stray in listing.stray_repeats]
        # Only all of the shards can show that a run is in none.
        if strays and len(self.shards) == len(self._live_keys):
            faults += faults_of_lost_repeats(strays, self.runs)
        return faults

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
            return f"there are no runs in {self.store}; add some with `tracekit record`, `run` or `import`"
        return (
            f"there is no store at {self.store.root.absolute()}; "
            "make one with `tracekit record`, `run` or `import`, or name another with --store"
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

    def in_order(self, runs: Iterable[Run]) -> list[Run]:
        """Sort runs into the catalog's order, so that reading them opens each shard once."""
        return sorted(runs, key=lambda run: self.places[run.id])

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
            raise TracekitError(f"no run's id begins with {prefix!r} in {self.store}; {self._where_ids_are(prefix)}")
        if len(places) > 1:
            examples = ", ".join(list(places)[:3])
            raise TracekitError(f"{len(places)} runs' ids begin with {prefix!r}, such as {examples}; give more of it")
        [(number, position)] = places.values()
        return self._reader(number).transcript(position)

    def _where_ids_are(self, given: str) -> str:
        """Say how to find a run's id. What was given in its place is often the name of its scenario."""
        if any(run.scenario == given for run in self.runs):
            return f"it is a scenario, and `tracekit list --scenario {shlex.quote(given)}` shows the ids of its runs"
        return "`tracekit list` shows them"

    def _places_by_prefix(self, prefix: str) -> dict[str, Place]:
        places: dict[str, Place] = {}
        for number, shard in enumerate(self.shards):
            # Ids lie in a listing as plain text, so most shards are ruled out without being decoded.
            if prefix and prefix.encode(errors="replace") in shard.section("runs"):
                for position, run in enumerate(shard.listing().runs):
                    if run.id.startswith(prefix):
                        places.setdefault(run.id, (number, position))
        return places

    def lane(self, transcript: Transcript) -> "StoredLane":
        """Read the stored records of a run. For an unlabelled run, they include those of the runs beside it."""
        try:
            return self._listed_lane(transcript)
        except StoreChanged:
            return self._moved_lane(transcript.run)

    def _moved_lane(self, run: Run) -> "StoredLane":
        """Find a run in the store as it is now. A prune of the runs beside it moves it to a new file."""
        if self._successor is None:
            self._successor = Catalog.open(self.store, self._settings)
        if run.id not in self._successor.places:
            raise StoreChanged(f"run {run.id} was removed from {self.store} while it was being read")
        return self._successor.lane(self._successor.transcript(run))

    def _listed_lane(self, transcript: Transcript) -> "StoredLane":
        origin = transcript.detail.origin
        home = next(home for shard in self.shards for home in shard.homes if home.name == origin.home)
        for lane in self._lanes(home):
            if lane.opening.id == origin.lane:
                return lane
        raise TracekitError(f"the files of run {transcript.run.id} were removed while it was being read")

    def exchanges(self, transcript: Transcript) -> "list[Exchange]":
        """Read a run's stored exchanges, one for each of its steps. An imported transcript has none."""
        numbers = {step.number for step in transcript.detail.steps}
        return [exchange for exchange in self.lane(transcript).exchanges if exchange.number in numbers]


def _decode_shard(shard: Shard) -> bytes:
    with collector_paused():
        return shard.section("runs")


def _read_lanes(store: Store, home: Home) -> "list[StoredLane]":
    from tracekit.store.reader import read_home  # a re-grade reads only the cache

    return read_home(store, home).lanes
