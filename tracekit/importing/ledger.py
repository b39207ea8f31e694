"""What a store has imported, found without decoding a run. Each file is read once, and then remembered."""

from contextlib import suppress

import msgspec
from msgspec import Struct

from tracekit.core.errors import TracekitError
from tracekit.core.files import write_whole
from tracekit.store.layout import CACHE, Store, StoreFile, homes
from tracekit.store.reader import read_records
from tracekit.store.records import Closing, Opening

_CACHED = "ledger-1"


class Entry(Struct, array_like=True, gc=False):
    """A closed lane, as of its latest version."""

    id: str
    part: int  # of its home
    started_at: float | None
    content: str
    marks: bytes
    home: str = ""


_Remembered = dict[str, tuple[str, list[Entry]]]  # by path: the file's stamp, and its entries


def read_ledger(store: Store) -> dict[str, Entry]:
    """By lane id. Where a lane was copied, it is the first copy, as for readers."""
    known: _Remembered = {}
    with suppress(OSError, msgspec.DecodeError):
        known = msgspec.msgpack.decode((store.cache / _CACHED).read_bytes(), type=_Remembered)
    files, now = store.files(), _Remembered()
    for file in files:
        stamp, entries = known.get(file.path, ("", []))
        now[file.path] = file.stamp, entries if stamp == file.stamp else _entries(store, file)
    if now != known:
        with suppress(OSError, TracekitError):
            write_whole(store.make_folder(CACHE) / _CACHED, msgspec.msgpack.encode(now))
    ledger: dict[str, Entry] = {}
    for home in homes(files):
        for entry in (entry for file in home.files for entry in now[file.path][1]):
            if home.segment in (None, entry.part) and ledger.get(entry.id, entry).home in ("", home.name):
                ledger[entry.id] = msgspec.structs.replace(entry, home=home.name)
    return ledger


def _entries(store: Store, file: StoreFile) -> list[Entry]:
    openings: list[Opening] = []
    entries = []
    for record in read_records(store, file).records:
        if isinstance(record, Opening):
            openings.append(record)
        elif isinstance(record, Closing) and 0 <= record.lane < len(openings):
            opening = openings[record.lane]
            entries.append(Entry(opening.id, opening.home, opening.started_at, record.content, record.marks))
    return entries
