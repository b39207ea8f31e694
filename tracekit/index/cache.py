"""Files that anyone may delete. One that is missing or damaged is made again."""

import atexit
import os
import time
from collections.abc import Container
from contextlib import suppress
from functools import cache
from pathlib import Path

import zstandard

from tracekit.core.errors import TracekitError
from tracekit.core.files import write_whole
from tracekit.core.keys import digest
from tracekit.store.layout import CACHE, Store

# Entries that nothing uses now stay up to this size, or that of those in use, for a switch back of branches.
_SPARE_BYTES = 64 << 20
# Another process may be about to read one that it has just made.
_GRACE_SECONDS = 120


class Cache:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @classmethod
    def of(cls, store: Store) -> "Cache":
        """A store that isn't there, or can't be written, gets a cache that lasts as long as the process."""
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
                return unpack(file.read())
        except (OSError, zstandard.ZstdError, MemoryError):
            return None

    def put(self, name: str, data: bytes) -> None:
        # With a full disk, everything is only slower.
        with suppress(OSError):
            # Renaming over a file makes ext4 wait for the disk.
            if self.has(name) and self.get(name) == data:
                return
            self.folder.mkdir(0o700, exist_ok=True)
            write_whole(self.folder / name, pack(data))

    def sweep(self, shards: Container[str]) -> None:
        """Delete the oldest verdicts, and entries of shards that are gone, once they outgrow their room.

        What is decoded from a shard is named KEY.PART, and what is graded KEY-GRADERS.PART.
        """
        with suppress(OSError):
            entries = [(one, one.stat()) for one in os.scandir(self.folder) if one.name[16:17] in (".", "-")]
            in_use = {one for one, _ in entries if one.name.partition(".")[0] in shards}
            spare = max(_SPARE_BYTES, sum(stat.st_size for one, stat in entries if one in in_use))
            for entry, stat in sorted(entries, key=lambda pair: -pair[1].st_mtime):
                if entry not in in_use:
                    spare -= stat.st_size
                    if spare < 0 and time.time() - stat.st_mtime > _GRACE_SECONDS:
                        os.unlink(entry)


def pack(data: bytes) -> bytes:
    # With no entropy coding it is half as large again, and twice as quick to read.
    return zstandard.ZstdCompressor(level=-1, write_checksum=True).compress(data)


def unpack(data: bytes) -> bytes:
    return zstandard.ZstdDecompressor().decompress(data)


@cache
def code_version(*packages: str) -> str:
    """Changes with the code of those packages, so that a fix to one repairs what it derived."""
    root, stamps = os.path.dirname(os.path.dirname(__file__)), []
    for package in packages:
        for folder, subfolders, names in os.walk(os.path.join(root, package)):
            subfolders[:] = [name for name in subfolders if name != "__pycache__"]
            stats = [(name, os.stat(os.path.join(folder, name))) for name in names]
            stamps += [f"{name} {stat.st_size} {stat.st_mtime_ns}" for name, stat in stats]
    return digest(*sorted(stamps))


@cache
def _scratch_folder() -> Path:
    import shutil
    import tempfile

    folder = tempfile.mkdtemp(prefix="tracekit-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)
