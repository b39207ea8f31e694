"""Shards: groups of the store's files, each decoded, cached, graded and given to a worker as one unit."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Literal, NamedTuple, get_args
from zlib import crc32

import msgspec
from msgspec import Raw, Struct

from tracekit.core import jsonish
from tracekit.core.errors import TracekitError
from tracekit.core.jsonish import Json
from tracekit.core.keys import cache_key
from tracekit.core.packages import package_versions, plugin_versions
from tracekit.core.run import Run
from tracekit.core.settings import Settings
from tracekit.core.transcript import NO_CAVEATS, Caveats, Detail, Round, StoredRounds, Transcript
from tracekit.index.cache import Cache, entry_name
from tracekit.index.listings import Listing, decode_listing, encode_listing
from tracekit.index.lost_repeats import stray_repeats
from tracekit.store.homes import Home, homes
from tracekit.store.layout import Store, StoreFile, listing_again

# Small files are gathered up to this size on disk, so that 5,000 one-run recordings are a hundred shards.
_SHARD_BYTES = 256 << 10
# Shards also end at names whose hash this divides, so that a file added or removed changes only its own shard.
_FILES_PER_SHARD = 64
_DECODING_PACKAGES = ("core", "store", "providers", "transcripts", "importers", "index")
_CONTENT_KEYS_ENTRY = "contents"

# A shard is cached in sections, so that a check on the reply reads no facts or calls, and most checks read no prompts.
Section = Literal["runs", "briefs", "facts", "rounds", "details"]
SECTIONS: tuple[Section, ...] = get_args(Section)


class _Brief(Struct, array_like=True, gc=False):
    """All of a transcript that a check on its reply needs."""

    reply_round: Round | None
    caveats: Caveats | None


_encode = msgspec.msgpack.Encoder().encode
_split_by_run = msgspec.msgpack.Decoder(list[Raw]).decode
_decode_briefs = msgspec.msgpack.Decoder(list[_Brief]).decode
_decode_facts = msgspec.msgpack.Decoder(list[bytes]).decode
_decode_rounds = msgspec.msgpack.Decoder(list[Round]).decode
_decode_detail = msgspec.msgpack.Decoder(Detail).decode


class Shard(NamedTuple):
    """Some of the store's files, with all that a worker on any machine needs to read their runs."""

    key: str
    homes: tuple[Home, ...]
    store: Store
    settings: Settings
    lease_folder: Path | None

    @property
    def cache(self) -> Cache:
        cache = _cache_of(self.store, self.lease_folder) if self.lease_folder else Cache.of(self.store)
        # A cluster's worker has a cache of its own for a bucket, which no scrub can change.
        is_workers_own = self.lease_folder and "://" in str(self.store) and not self.lease_folder.exists()
        return Cache(cache.folder, None if is_workers_own else self.lease_folder)

    @property
    def size(self) -> int:
        """The bytes that its files take on disk."""
        return sum(file.size for home in self.homes for file in home.files)

    @property
    def is_decoded(self) -> bool:
        return self.cache.has(entry_name(self.key, "runs"))

    def hold_sections(self) -> list[Section]:
        """Keep the cached sections from being deleted under this reader. Returns those that are there."""
        cache = self.cache
        return [section for section in SECTIONS if cache.hold(entry_name(self.key, section))]

    def section(self, section: Section) -> bytes:
        """Read a section from the cache, decoding the shard if it isn't there."""
        return self.cache.get(entry_name(self.key, section)) or self._decode()[section]

    def listing(self) -> Listing:
        return decode_listing(self.section("runs"))

    def _decode(self) -> dict[Section, bytes]:
        from tracekit.index.decoding import decode_home
        from tracekit.store.reader import read_home

        # A worker on another machine may not see the store, and must not take that for an empty one.
        if not self.store.root.is_dir():
            raise TracekitError(
                f"the store {self.store} isn't there: it was removed, or a cluster's worker can't see it"
            )

        listing = Listing(runs=[], faults=[], stray_repeats=[])
        briefs = []
        facts = []
        rounds = []
        details = []
        seen_ids = set()
        for home in self.homes:
            contents = read_home(self.store, home)
            listing.faults.extend(contents.faults)
            listing.stray_repeats.extend(stray_repeats(home, contents))
            for transcript in decode_home(home.name, contents, self.settings):
                if transcript.run.id in seen_ids:  # a copy of its file is in this shard too
                    continue
                seen_ids.add(transcript.run.id)
                listing.runs.append(transcript.run)
                facts.append(jsonish.dumps(transcript.facts).encode())
                caveats = None if transcript.caveats == NO_CAVEATS else transcript.caveats
                briefs.append(_Brief(transcript.reply_round, caveats))
                rounds.append(Raw(_encode(transcript.rounds)))
                details.append(Raw(_encode(transcript.detail.packed())))

        # The listing is written last, since it is what says that a shard is decoded.
        sections: dict[Section, bytes] = {
            "details": _encode(details),
            "rounds": _encode(rounds),
            "facts": _encode(facts),
            "briefs": _encode(briefs),
            "runs": encode_listing(listing),
        }
        cache = self.cache
        for section, data in sections.items():
            cache.put(entry_name(self.key, section), data, hold=True)
        return sections


@lru_cache(maxsize=4)
def _cache_of(store: Store, _lease_folder: Path) -> Cache:
    """Find a store's cache once for each reader, since that takes longer than to read most entries."""
    return Cache.of(store)


class ShardReader:
    """The transcripts of one shard, each decoded only as far as it is read."""

    def __init__(self, shard: Shard) -> None:
        self._shard = shard

    def __iter__(self) -> Iterator[Transcript]:
        return self.transcripts(range(len(self.runs)))

    def transcript(self, position: int) -> Transcript:
        return next(self.transcripts([position]))

    def transcripts(self, positions: Iterable[int]) -> Iterator[Transcript]:
        runs = self.runs
        briefs = self._briefs
        for position in positions:
            brief = briefs[position]
            stored = _StoredRun(brief.reply_round, self, position)
            yield Transcript(runs[position], stored, stored.facts, stored.detail, brief.caveats or NO_CAVEATS)

    @cached_property
    def runs(self) -> list[Run]:
        return self._shard.listing().runs

    @cached_property
    def _briefs(self) -> list[_Brief]:
        return _decode_briefs(self._shard.section("briefs"))

    @cached_property
    def _facts(self) -> list[bytes]:
        return _decode_facts(self._shard.section("facts"))

    @cached_property
    def _rounds(self) -> list[Raw]:
        return _split_by_run(self._shard.section("rounds"))

    @cached_property
    def _details(self) -> list[Raw]:
        return _split_by_run(self._shard.section("details"))


class _StoredRun(Struct, StoredRounds, gc=False):
    """The parts of a transcript that are decoded only if they are read."""

    reply_round: Round | None
    reader: ShardReader
    position: int

    def decode(self) -> list[Round]:
        return _decode_rounds(self.reader._rounds[self.position])

    def facts(self) -> Json:
        facts: Json = jsonish.loads(self.reader._facts[self.position])
        return facts

    def detail(self) -> Detail:
        return _decode_detail(self.reader._details[self.position]).unpack()


@listing_again
def plan_shards(store: Store, cache: Cache, settings: Settings) -> list[Shard]:
    """Group the store's files into shards, each with a key made of its content, the settings and the decoders."""
    files = _files_with_keys(store, cache)
    decoding_key = cache_key(
        settings.roles,
        settings.agents,
        settings.reply_from,
        settings.answer_tools,
        settings.protocols,
        settings.tools,
        settings.prices,
        package_versions("genai_prices", "tree_sitter_bash"),
        plugin_versions("tracekit.importers", "tracekit.protocols"),
        code=_DECODING_PACKAGES,
    )
    shards = []
    for group in _group_homes(homes(files)):
        sources = [f"{home.name} {file.path} {file.key or file.stamp}" for home in group for file in home.files]
        key = cache_key(decoding_key, "\n".join(sources))
        shards.append(Shard(key, tuple(group), store, settings, cache.lease_folder))
    return shards


def _group_homes(in_order: list[Home]) -> list[list[Home]]:
    groups: list[list[Home]] = []
    group_size = 0
    for home in in_order:
        home_size = sum(file.size for file in home.files)
        is_too_large = group_size + home_size > _SHARD_BYTES
        # A later segment follows a full one, however small that has become on disk.
        follows_full_file = bool(home.segment)
        is_boundary = crc32(home.name.encode(errors="replace")) % _FILES_PER_SHARD == 0
        if not groups or is_too_large or follows_full_file or is_boundary:
            groups.append([])
            group_size = 0
        groups[-1].append(home)
        group_size += home_size
    return groups


def _files_with_keys(store: Store, cache: Cache) -> list[StoreFile]:
    """List the store's files, each with the key of its content. A file is read again only if its stamp has changed."""
    files = store.files()
    cached = cache.get(_CONTENT_KEYS_ENTRY)
    known: dict[str, list[str]] = msgspec.msgpack.decode(cached) if cached else {}
    if known.keys() != {file.path for file in files}:
        files = _steady_listing(store, files)
    current = {}
    for file in files:
        stamp, key = known.get(file.path, ("", ""))
        if stamp != file.stamp or not key:
            key = ""
            # If it can't be read, reading its runs will say so.
            with suppress(OSError):
                key = store.content_key(file)
        current[file.path] = [file.stamp, key]
    if current != known:
        cache.put(_CONTENT_KEYS_ENTRY, _encode(current))
    return [StoreFile(file.path, file.size, file.stamp, key=current[file.path][1]) for file in files]


def _steady_listing(store: Store, first: list[StoreFile]) -> list[StoreFile]:
    """List the store a second time. A listing takes a while, so it can miss both a pruned file and its replacement.

    Raises StoreChanged if files are still going.
    """
    second = store.files()
    require_listed(store, first, among=second)
    return second


def require_listed(store: Store, files: Iterable[StoreFile], *, among: list[StoreFile]) -> None:
    """Raise StoreChanged if a later listing lacks one of these files."""
    paths = {file.path for file in among}
    for file in files:
        if file.path not in paths:
            raise store.changed(file)
