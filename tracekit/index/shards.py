"""Grouping a store's files into shards, and reading a shard's runs through the cache."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, partial
from typing import NamedTuple
from zlib import crc32

import msgspec
from msgspec import Raw, Struct

from tracekit.core import jsonish
from tracekit.core.errors import TracekitError
from tracekit.core.keys import digest
from tracekit.core.run import Run
from tracekit.core.settings import Settings
from tracekit.core.transcript import Detail, Round, Transcript
from tracekit.index.cache import Cache, code_version
from tracekit.store.layout import Home, Store, StoreFile, homes
from tracekit.store.reader import Fault, read_home

# Small files are gathered up to this size on disk, so that 5,000 one-run recordings are a hundred shards.
_SHARD_BYTES = 256 << 10
# Shards also end at names that this divides, so that a file added or removed changes only its own shard.
_FILES_PER_SHARD = 64
_DECODERS = ("core", "store", "providers", "transcripts", "importers", "index")
_CONTENT_KEYS = "contents"


class Listing(Struct, array_like=True):
    runs: list[Run]
    faults: list[Fault]


class _Brief(Struct, array_like=True, gc=False):
    """The part of a transcript that most checks need."""

    rounds: list[Round]
    facts: bytes


_pack = msgspec.msgpack.Encoder().encode
_listing = msgspec.msgpack.Decoder(Listing).decode
_each = msgspec.msgpack.Decoder(list[Raw]).decode
_brief = msgspec.msgpack.Decoder(_Brief).decode
_detail = msgspec.msgpack.Decoder(Detail).decode


class Shard(NamedTuple):
    """All that a worker, on any machine, needs to read some runs."""

    key: str
    homes: tuple[Home, ...]
    store: Store
    settings: Settings

    @property
    def cache(self) -> Cache:
        return Cache.of(self.store)

    @property
    def is_built(self) -> bool:
        return self.cache.has(f"{self.key}.runs")

    def part(self, name: str) -> bytes:
        return self.cache.get(f"{self.key}.{name}") or self.build()[name]

    def listing(self) -> Listing:
        return _listing(self.part("runs"))

    def build(self) -> dict[str, bytes]:
        from tracekit.index.decoding import decode_home

        cache = self.cache
        # A worker on another machine may not see the store, and must not take that for an empty one.
        if not self.store.root.is_dir():
            raise TracekitError(f"the store {self.store} isn't there; a cluster's workers need to be able to read it")
        listing, briefs, details, seen = Listing([], []), [], [], set()
        for home in self.homes:
            contents = read_home(self.store, home)
            listing.faults += contents.faults
            for transcript in decode_home(home.name, contents, self.settings):
                if transcript.run.id in seen:  # a copy of its file is in this shard too
                    continue
                seen.add(transcript.run.id)
                listing.runs.append(transcript.run)
                briefs.append(Raw(_pack(_Brief(transcript.rounds, jsonish.dumps(transcript.facts).encode()))))
                details.append(Raw(_pack(transcript.detail)))
        # The listing goes last, since it is what says that a shard is built.
        parts = {"details": _pack(details), "briefs": _pack(briefs), "runs": _pack(listing)}
        for name, data in parts.items():
            cache.put(f"{self.key}.{name}", data)
        return parts


class OpenShard:
    """A shard's transcripts, each decoded only as far as it is read."""

    def __init__(self, shard: Shard) -> None:
        self._shard = shard
        self.runs = shard.listing().runs
        self._briefs = _each(shard.part("briefs"))

    def __iter__(self) -> Iterator[Transcript]:
        return map(self.transcript, range(len(self.runs)))

    def transcript(self, position: int) -> Transcript:
        brief = _brief(self._briefs[position])
        return Transcript(self.runs[position], brief.rounds, brief.facts, partial(self._detail, position))

    @cached_property
    def _details(self) -> list[Raw]:
        return _each(self._shard.part("details"))

    def _detail(self, position: int) -> Detail:
        return _detail(self._details[position])


def plan_shards(store: Store, cache: Cache, settings: Settings) -> list[Shard]:
    files = store.files()
    content_keys = _content_keys(store, cache, files)
    how = digest(code_version(*_DECODERS), _pack([settings.roles, settings.protocols, settings.prices]))
    groups: list[list[Home]] = []
    size = 0
    for home in homes(files):
        home_size = sum(file.size for file in home.files)
        # A later part follows a full file, however small that has become on disk.
        if (
            not groups
            or size + home_size > _SHARD_BYTES
            or home.segment
            or crc32(home.name.encode(errors="replace")) % _FILES_PER_SHARD == 0
        ):
            groups.append([])
            size = 0
        groups[-1].append(home)
        size += home_size
    shards = []
    for group in groups:
        sources = [f"{home.name} {file.path} {content_keys[file.path]}" for home in group for file in home.files]
        shards.append(Shard(digest(how, "\n".join(sources)), tuple(group), store, settings))
    return shards


def _content_keys(store: Store, cache: Cache, files: list[StoreFile]) -> dict[str, str]:
    """A key for each file's content, which is read again only when its stamp has changed."""
    known: dict[str, list[str]] = msgspec.msgpack.decode(cache.get(_CONTENT_KEYS) or b"\x80")
    keys = {}
    for file in files:
        stamp, key = known.get(file.path, ("", ""))
        if stamp != file.stamp:
            key = file.stamp
            # If it can't be read, reading its runs will say so.
            with suppress(OSError):
                key = store.content_key(file)
        keys[file.path] = [file.stamp, key]
    if keys != known:
        cache.put(_CONTENT_KEYS, _pack(keys))
    return {path: key for path, (_, key) in keys.items()}
