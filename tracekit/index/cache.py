"""The cache: files that anyone may delete. One that is missing or damaged is made again."""

import atexit
import functools
import os
import re
import time
from collections.abc import Container
from contextlib import suppress
from pathlib import Path

import zstandard

from tracekit.core.errors import TracekitError
from tracekit.core.files import write_whole
from tracekit.core.keys import KEY_LENGTH
from tracekit.store.layout import CACHE, Store

BASELINE_FOLDER = "baseline"  # where `--against` checks a commit out
# Entries that nothing uses now stay up to this size, or that of those in use, for a switch back of branches.
_SPARE_BYTES = 64 << 20
# Another process may be about to read an entry that it has just made.
_GRACE_SECONDS = 120
_SHARD_ENTRY = re.compile(rf"([0-9a-f]{{{KEY_LENGTH}}})[.-]")


def entry_name(shard_key: str, section: str, graded_by: str | None = None) -> str:
    """Name a section of what is cached for a shard. `graded_by` is a second key, for what depends on the graders."""
    if graded_by is None:
        return f"{shard_key}.{section}"
    return f"{shard_key}-{graded_by}.{section}"


def shard_of_entry(name: str) -> str | None:
    """Return the key of the shard that an entry belongs to, or None if it belongs to the whole store."""
    match = _SHARD_ENTRY.match(name)
    return match[1] if match else None


class Cache:
    """A folder of compressed, checksummed entries."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @classmethod
    def of(cls, store: Store) -> "Cache":
        """Return a store's cache. A store that is missing or read-only gets one that lasts as long as the process."""
        if os.access(store.cache, os.W_OK):
            return cls(store.cache)
        with suppress(TracekitError):
            if store.root.is_dir() and os.access(store.make_folder(CACHE), os.W_OK):
                return cls(store.cache)
        return cls(_scratch_folder())

    def has(self, name: str) -> bool:
        return os.path.exists(os.path.join(self.folder, name))

    def get(self, name: str) -> bytes | None:
        try:
            with open(os.path.join(self.folder, name), "rb") as file:
                return decompress(file.read())
        except (OSError, zstandard.ZstdError, MemoryError):
            return None

    def put(self, name: str, data: bytes) -> None:
        # With a full disk, everything is only slower.
        with suppress(OSError):
            # Renaming over a file makes ext4 wait for the disk.
            if self.has(name) and self.get(name) == data:
                return
            self.folder.mkdir(0o700, exist_ok=True)
            write_whole(self.folder / name, compress(data))

    def sweep(self, shard_keys: Container[str]) -> None:
        """Delete the oldest results, and the entries of shards that are gone, once they outgrow their room."""
        with suppress(OSError):
            bytes_in_use = 0
            spare_entries = []
            for entry in os.scandir(self.folder):
                if entry.name.partition(".")[0] in shard_keys:
                    bytes_in_use += entry.stat().st_size
                elif shard_of_entry(entry.name):
                    spare_entries.append(entry)

            room = max(_SPARE_BYTES, bytes_in_use)
            for entry in sorted(spare_entries, key=lambda entry: -entry.stat().st_mtime):
                room -= entry.stat().st_size
                if room < 0 and time.time() - entry.stat().st_mtime > _GRACE_SECONDS:
                    os.unlink(entry)


def compress(data: bytes) -> bytes:
    # With no entropy coding it is half as large again, and twice as quick to read.
    return zstandard.ZstdCompressor(level=-1, write_checksum=True).compress(data)


def decompress(data: bytes) -> bytes:
    return zstandard.ZstdDecompressor().decompress(data)


@functools.cache
def _scratch_folder() -> Path:
    import shutil
    import tempfile

    folder = tempfile.mkdtemp(prefix="tracekit-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)
