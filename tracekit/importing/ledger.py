"""The ledger: a list of the lanes that a store has, by which an import tells what is new.

It is made without decoding any run. Each file is read once, and its entries are then cached.
"""

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from tracekit.index.cache import Cache
from tracekit.store.homes import Home, homes
from tracekit.store.layout import Store, StoreFile, listing_again
from tracekit.store.reader import read_outline
from tracekit.store.records import Closing, Opening
from tracekit.store.versions import extent

_CACHE_ENTRY = "ledger-2"


class LedgerEntry(Struct, array_like=True, gc=False):
    """A closed lane, as of its latest version. It is cached by position, so the fields must keep their order."""

    id: str
    segment: int  # the number of its home
    started_at: float | None
    content: str  # this and `checksums` are those of its `Closing`
    checksums: bytes
    home: str = ""  # the name of its home


# For each file's path: the file's stamp, and its entries.
_EntriesByFile = dict[str, tuple[str, list[LedgerEntry]]]


@listing_again
def read_ledger(store: Store) -> dict[str, LedgerEntry]:
    """Return a store's closed lanes by id. If a lane was copied, the first copy counts, as it does for readers."""
    files = store.files()
    entries_by_file = _read_through_cache(store, files)
    ledger: dict[str, LedgerEntry] = {}
    for home in homes(files):
        for file in home.files:
            _, entries = entries_by_file[file.path]
            for entry in entries:
                if _is_latest_version(entry, ledger.get(entry.id), home, file):
                    ledger[entry.id] = replace(entry, home=home.name)
    return ledger


def _is_latest_version(entry: LedgerEntry, known: LedgerEntry | None, home: Home, file: StoreFile) -> bool:
    """Tell whether an entry in one of a home's files counts, as it does for readers. `known` is the one so far."""
    is_borrowed = file.path in home.borrowed
    if known is None:
        return not is_borrowed and home.holds(entry.segment)
    is_of_this_copy = known.home == home.name and (is_borrowed or home.holds(entry.segment))
    return is_of_this_copy and extent(entry.checksums) >= extent(known.checksums)


def _read_through_cache(store: Store, files: list[StoreFile]) -> _EntriesByFile:
    """Return each file's entries, reading only the files that have changed, and bring the cache up to date."""
    cache = Cache.of(store)
    content = cache.get(_CACHE_ENTRY)
    cached = msgspec.msgpack.decode(content, type=_EntriesByFile) if content else {}
    current: _EntriesByFile = {}
    for file in files:
        stamp, entries = cached.get(file.path, ("", []))
        if stamp != file.stamp:
            entries = _read_entries(store, file)
        current[file.path] = (file.stamp, entries)
    if current != cached:
        cache.put(_CACHE_ENTRY, msgspec.msgpack.encode(current))
    return current


def _read_entries(store: Store, file: StoreFile) -> list[LedgerEntry]:
    openings: list[Opening] = []
    entries = []
    for record in read_outline(store, file):
        if isinstance(record, Opening):
            openings.append(record)
        elif isinstance(record, Closing) and 0 <= record.lane < len(openings):
            opening = openings[record.lane]
            entry = LedgerEntry(
                id=opening.id,
                segment=opening.home,
                started_at=opening.started_at,
                content=record.content,
                checksums=record.checksums,
            )
            entries.append(entry)
    return entries
