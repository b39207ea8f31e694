"""Shards: groups of the store's files, each decoded, cached, graded and given to a worker as one unit."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, partial
from typing import Literal, NamedTuple
from zlib import crc32

import msgspec
from msgspec import Raw, Struct

from tracekit.core import jsonish
from tracekit.core.errors import TracekitError
from tracekit.core.keys import cache_key
from tracekit.core.packages import package_versions, plugin_versions
from tracekit.core.run import Run
from tracekit.core.settings import Settings
from tracekit.core.transcript import NO_CAVEATS, Caveats, Detail, Round, Transcript
from tracekit.index.cache import Cache, entry_name
from tracekit.store.layout import Home, Store, StoreFile, homes
from tracekit.store.reader import Fault, read_home

# Small files are gathered up to this size on disk, so that 5,000 one-run recordings are a hundred shards.
_SHARD_BYTES = 256 << 10
# Shards also end at names whose hash this divides, so that a file added or removed changes only its own shard.
_FILES_PER_SHARD = 64
_DECODING_PACKAGES = ("core", "store", "providers", "transcripts", "importers", "index")
_CONTENT_KEYS_ENTRY = "contents"

# A shard is cached in three sections, so that listing runs reads no rounds, and most checks read no prompts.
Section = Literal["runs", "briefs", "details"]


class Listing(Struct, array_like=True):
    """A shard's runs, and what was wrong with its files."""

    runs: list[Run]
    faults: list[Fault]


class _Brief(Struct, array_like=True, gc=False):
    """The rounds, facts and caveats of a transcript, which are all that most checks need."""

    rounds: list[Round]
    facts: bytes
    caveats: Caveats | None


_encode = msgspec.msgpack.Encoder().encode
_decode_listing = msgspec.msgpack.Decoder(Listing).decode
_split_by_run = msgspec.msgpack.Decoder(list[Raw]).decode
_decode_brief = msgspec.msgpack.Decoder(_Brief).decode
_decode_detail = msgspec.msgpack.Decoder(Detail).decode


class Shard(NamedTuple):
    """Some of the store's files, with all that a worker on any machine needs to read their runs."""

    key: str
    homes: tuple[Home, ...]
    store: Store
    settings: Settings

    @property
    def cache(self) -> Cache:
        return Cache.of(self.store)

    @property
    def size(self) -> int:
        """The bytes that its files take on disk."""
        return sum(file.size for home in self.homes for file in home.files)

    @property
    def is_decoded(self) -> bool:
        return self.cache.has(entry_name(self.key, "runs"))

    def section(self, section: Section) -> bytes:
        """Read a section from the cache, decoding the shard if it isn't there."""
        return self.cache.get(entry_name(self.key, section)) or self._decode()[section]

    def listing(self) -> Listing:
        return _decode_listing(self.section("runs"))

    def _decode(self) -> dict[Section, bytes]:
        from tracekit.index.decoding import decode_home

        # A worker on another machine may not see the store, and must not take that for an empty one.
        if not self.store.root.is_dir():
            raise TracekitError(f"the store {self.store} isn't there; a cluster's workers need to be able to read it")

        listing = Listing(runs=[], faults=[])
        briefs = []
        details = []
        seen_ids = set()
        for home in self.homes:
            contents = read_home(self.store, home)
            listing.faults += contents.faults
            for transcript in decode_home(home.name, contents, self.settings):
                if transcript.run.id in seen_ids:  # a copy of its file is in this shard too
                    continue
                seen_ids.add(transcript.run.id)
                listing.runs.append(transcript.run)
                facts = jsonish.dumps(transcript.facts).encode()
                caveats = None if transcript.caveats == NO_CAVEATS else transcript.caveats
                briefs.append(Raw(_encode(_Brief(transcript.rounds, facts, caveats))))
                details.append(Raw(_encode(transcript.detail)))

        # The listing is written last, since it is what says that a shard is decoded.
        sections: dict[Section, bytes] = {
            "details": _encode(details),
            "briefs": _encode(briefs),
            "runs": _encode(listing),
        }
        cache = self.cache
        for section, data in sections.items():
            cache.put(entry_name(self.key, section), data)
        return sections


class ShardReader:
    """The transcripts of one shard, each decoded only as far as it is read."""

    def __init__(self, shard: Shard) -> None:
        self._shard = shard

    def __iter__(self) -> Iterator[Transcript]:
        return map(self.transcript, range(len(self._runs)))

    def transcript(self, position: int) -> Transcript:
        brief = _decode_brief(self._briefs[position])
        detail = partial(self._detail, position)
        return Transcript(self._runs[position], brief.rounds, brief.facts, detail, brief.caveats or NO_CAVEATS)

    def _detail(self, position: int) -> Detail:
        return _decode_detail(self._details[position])

    @cached_property
    def _runs(self) -> list[Run]:
        return self._shard.listing().runs

    @cached_property
    def _briefs(self) -> list[Raw]:
        return _split_by_run(self._shard.section("briefs"))

    @cached_property
    def _details(self) -> list[Raw]:
        return _split_by_run(self._shard.section("details"))


def plan_shards(store: Store, cache: Cache, settings: Settings) -> list[Shard]:
    """Group the store's files into shards, each with a key made of its content, the settings and the decoders."""
    files = store.files()
    content_keys = _content_keys(store, cache, files)
    decoding_key = cache_key(
        settings.roles,
        settings.agents,
        settings.reply_from,
        settings.answer_tools,
        settings.protocols,
        settings.prices,
        package_versions("genai_prices"),
        plugin_versions("tracekit.importers", "tracekit.protocols"),
        code=_DECODING_PACKAGES,
    )
    shards = []
    for group in _group_homes(homes(files)):
        sources = [f"{home.name} {file.path} {content_keys[file.path]}" for home in group for file in home.files]
        shards.append(Shard(cache_key(decoding_key, "\n".join(sources)), tuple(group), store, settings))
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


def _content_keys(store: Store, cache: Cache, files: list[StoreFile]) -> dict[str, str]:
    """Return a key for each file's content, by path. A file is read again only when its stamp has changed."""
    cached = cache.get(_CONTENT_KEYS_ENTRY)
    known: dict[str, list[str]] = msgspec.msgpack.decode(cached) if cached else {}
    current = {}
    for file in files:
        stamp, key = known.get(file.path, ("", ""))
        if stamp != file.stamp:
            key = file.stamp
            # If it can't be read, reading its runs will say so.
            with suppress(OSError):
                key = store.content_key(file)
        current[file.path] = [file.stamp, key]
    if current != known:
        cache.put(_CONTENT_KEYS_ENTRY, _encode(current))
    return {path: key for path, (_, key) in current.items()}
