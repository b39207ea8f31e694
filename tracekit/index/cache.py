"""The cache: files that anyone may delete. One that is missing or damaged is made again."""

import atexit
import functools
import os
import re
import threading
import time
from collections.abc import Container, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import zstandard

from tracekit.core.errors import TracekitError
from tracekit.core.files import private
from tracekit.core.keys import KEY_LENGTH
from tracekit.index.leases import refuses_leases
from tracekit.store.layout import CACHE, Store

BASELINE_FOLDER = "baseline"  # where `--against` checks a commit out
# Entries that nothing uses now stay up to this size, or that of those in use, for a switch back of branches.
_SPARE_BYTES = 64 << 20
# Another process may be about to read an entry that it has just made.
_GRACE_SECONDS = 120
_SHARD_ENTRY = re.compile(rf"([0-9a-f]{{{KEY_LENGTH}}})[.-]")

# A process never goes back to one of these caches, since its leases are elsewhere, where a scrub can't revoke them.
_folders_without_leases: set[str] = set()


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

    def __init__(self, folder: Path, lease_folder: Path | None = None) -> None:
        """With the folder of a `Lease`, entries can be held, and are written only for as long as that is there."""
        self.folder = folder
        self.lease_folder = lease_folder

    @classmethod
    def of(cls, store: Store) -> "Cache":
        """Return a store's cache. If that can't be written, it gets one that lasts as long as the process."""
        folder = os.path.abspath(store.cache)
        if folder in _folders_without_leases or refuses_leases(store.cache):
            _folders_without_leases.add(folder)
            return cls(_scratch_folder())
        if os.access(store.cache, os.W_OK):
            return cls(store.cache)
        with suppress(TracekitError):
            if store.root.is_dir() and os.access(store.make_folder(CACHE), os.W_OK):
                return cls(store.cache)
        return cls(_scratch_folder())

    def under(self, lease_folder: Path) -> "Cache":
        return Cache(self.folder, lease_folder)

    @property
    def private_folder(self) -> Path:
        """Where temporary files go."""
        return self.lease_folder or self.folder

    def has(self, name: str) -> bool:
        return any(map(os.path.exists, self._copies(name)))

    def get(self, name: str) -> bytes | None:
        for path in self._copies(name):
            with suppress(OSError, zstandard.ZstdError, MemoryError), open(path, "rb") as file:
                return decompress(file.read())
        return None

    def put(self, name: str, data: bytes, *, hold: bool = False) -> None:
        """Write an entry, unless it is there already."""
        if self.get(name) != data or (hold and not self.hold(name)):
            self.replace(name, data, hold=hold)

    def replace(self, name: str, data: bytes, *, hold: bool = False) -> None:
        # With a full disk, or a lost lease, everything is only slower.
        with suppress(OSError), self.draft() as draft:
            with open(draft, "xb", opener=private) as file:
                file.write(compress(data))
            if not hold:  # renaming over a file makes ext4 wait for the disk
                (self.folder / name).unlink(missing_ok=True)
            self.publish(draft, name, hold=hold)

    def hold(self, name: str) -> bool:
        """Keep an entry readable while the lease lasts, even if it is deleted. Returns whether there is one."""
        if self.lease_folder:
            with suppress(OSError):
                os.link(os.path.join(self.folder, name), os.path.join(self.lease_folder, name))
                return True
        return self.has(name)

    def path(self, name: str) -> Path:
        """Return where an entry can be read from: the copy that is held, if there is one."""
        if self.lease_folder and (self.lease_folder / name).exists():
            return self.lease_folder / name
        return self.folder / name

    @contextmanager
    def draft(self) -> Iterator[Path]:
        """Give the path for a temporary file, which is gone after the block."""
        if self.lease_folder is None:
            self.folder.mkdir(0o700, exist_ok=True)
        path = self.private_folder / f".{os.urandom(6).hex()}.partial"
        try:
            yield path
        finally:
            path.unlink(missing_ok=True)

    def publish(self, draft: Path, name: str, *, hold: bool) -> None:
        """Make a draft the entry with this name."""
        if hold and self.lease_folder:
            (self.lease_folder / name).unlink(missing_ok=True)
            # Some file systems have no hard links.
            with suppress(OSError):
                os.link(draft, self.lease_folder / name)
        draft.replace(self.folder / name)

    def _copies(self, name: str) -> list[str]:
        return [os.path.join(folder, name) for folder in (self.folder, self.lease_folder) if folder]

    def sweep(self, shard_keys: Container[str]) -> None:
        """Delete the oldest results, and the entries of shards that are gone, once they outgrow their room."""
        in_use = []
        spare = []
        with suppress(OSError):
            for entry in os.scandir(self.folder):
                if entry.name.partition(".")[0] in shard_keys:
                    in_use.append(entry)
                elif shard_of_entry(entry.name):
                    spare.append(entry)
            spare_files = list(_measured(spare))
            if sum(size for _, size, _ in spare_files) <= _SPARE_BYTES:
                return

            room = max(_SPARE_BYTES, sum(size for _, size, _ in _measured(in_use)))
            for written_at, size, path in sorted(spare_files, reverse=True):
                room -= size
                if room < 0 and time.time() - written_at > _GRACE_SECONDS:
                    Path(path).unlink(missing_ok=True)


def _measured(entries: list[os.DirEntry[str]]) -> Iterator[tuple[float, int, str]]:
    """Yield when each entry was written, its size and its path."""
    for entry in entries:
        # Another process may be sweeping too.
        with suppress(FileNotFoundError):
            yield entry.stat().st_mtime, entry.stat().st_size, entry.path


class _Codecs(threading.local):
    """Making one of these takes as long as to read a small entry, and no two threads may share one."""

    def __init__(self) -> None:
        # With no entropy coding an entry is half as large again, and twice as quick to read.
        self.compressor = zstandard.ZstdCompressor(level=-1, write_checksum=True)
        self.decompressor = zstandard.ZstdDecompressor()


_codecs = _Codecs()


def compress(data: bytes) -> bytes:
    return _codecs.compressor.compress(data)


def decompress(data: bytes) -> bytes:
    return _codecs.decompressor.decompress(data)


@functools.cache
def _scratch_folder() -> Path:
    import shutil
    import tempfile

    folder = tempfile.mkdtemp(prefix="tracekit-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)
