"""Encoding the list of a shard's runs.

Nearly every command reads all the listings, so the runs are stored field by field, with each distinct value once. Runs
that are decoded from that share their values, which halves both the time and the memory.
"""

from collections.abc import Iterable
from itertools import repeat
from operator import itemgetter
from typing import Any, NamedTuple

import msgspec
from msgspec import Raw
from msgspec.structs import fields

from tracekit.core.run import Run
from tracekit.index.lost_repeats import StrayRepeat
from tracekit.store.homes import Fault


class Listing(NamedTuple):
    """A shard's runs, and what was wrong with its files."""

    runs: list[Run]
    faults: list[Fault]
    stray_repeats: list[StrayRepeat]


# For each field of `Run`: its distinct values, and which of those each run has, unless all or no runs share one.
_FIELD_TYPES = tuple(tuple[list[field.type], list[int]] for field in fields(Run))  # type: ignore[name-defined]
_Fields: Any = tuple[_FIELD_TYPES]  # type: ignore[valid-type]

_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(tuple[int, _Fields, list[Fault], list[StrayRepeat]]).decode


def encode_listing(listing: Listing) -> bytes:
    packed = [_pack([getattr(run, name) for run in listing.runs]) for name in Run.__struct_fields__]
    return _encode((len(listing.runs), packed, listing.faults, listing.stray_repeats))


def decode_listing(encoded: bytes) -> Listing:
    run_count, packed, faults, stray_repeats = _decode(encoded)
    unpacked = [_unpack(values, indexes, run_count) for values, indexes in packed]
    return Listing(list(map(Run, *unpacked)), faults, stray_repeats)


def _pack(values: list[Any]) -> tuple[list[Raw], list[int]]:
    distinct: dict[bytes, int] = {}
    indexes = [distinct.setdefault(_encode(value), len(distinct)) for value in values]
    return list(map(Raw, distinct)), indexes if 1 < len(distinct) < len(values) else []


def _unpack(values: list[Any], indexes: list[int], run_count: int) -> Iterable[Any]:
    if len(values) == 1:
        return repeat(values[0], run_count)
    return itemgetter(*indexes)(values) if indexes else values
