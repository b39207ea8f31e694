"""A store in a bucket, read through fsspec. Closed files never change, so each is downloaded once."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from tracekit.core.errors import TracekitError
from tracekit.core.files import write_whole
from tracekit.core.keys import digest
from tracekit.store.layout import SUFFIX, Store, StoreFile


class BucketStore(Store):
    """Its `root` is a folder on whichever machine reads it, for the cache and the downloaded files."""

    def __init__(self, url: str) -> None:
        self.url = url.rstrip("/")
        home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        super().__init__(home / "tracekit" / digest(self.url))

    def __reduce__(self) -> tuple[object, ...]:
        return BucketStore, (self.url,)

    def __str__(self) -> str:
        return self.url

    @property
    def cache(self) -> Path:
        with suppress(OSError):
            self.root.mkdir(0o700, parents=True, exist_ok=True)
            super().cache.mkdir(0o700, exist_ok=True)
        return super().cache

    def exists(self) -> bool:
        """Listing a bucket that isn't there is an error of its own."""
        return True

    def files(self, folder: str = "", suffix: str = SUFFIX) -> list[StoreFile]:
        system, base = _connect(self.url, os.getpid())
        with self._reaching():
            system.invalidate_cache()
            listed: dict[str, dict[str, Any]] = system.find(f"{base}/{folder}".rstrip("/"), detail=True)
            if not (listed or folder or system.exists(base.partition("/")[0])):
                raise FileNotFoundError("there is no such bucket")
        found = []
        for name, entry in listed.items():
            path = name.removeprefix(base).lstrip("/")
            if path.endswith(suffix) and "/." not in f"/{path}":
                version = entry.get("ETag") or entry.get("etag") or entry.get("mtime")
                found.append(StoreFile(path, entry["size"], digest(entry["size"], str(version))))
        return sorted(found)

    def read(self, file: StoreFile) -> bytes:
        copy = self.cache / f"{digest(file.path, file.stamp)}.download"
        with suppress(OSError):
            return copy.read_bytes()
        system, base = _connect(self.url, os.getpid())
        # A failed download must not pass for a damaged file, so this is no OSError.
        with self._reaching():
            data: bytes = system.cat_file(f"{base}/{file.path}")[: file.size]
        with suppress(OSError):
            write_whole(copy, data)
        return data

    def content_key(self, file: StoreFile) -> str:
        return file.stamp

    def make_folder(self, folder: str) -> Path:
        raise TracekitError(f"{self} can only be read; work in a local store, and sync that to the bucket")

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # each file system has errors of its own
            raise TracekitError(f"can't read {self}: {error or type(error).__name__}") from None


@cache
def _connect(url: str, process: int) -> tuple[Any, str]:
    """Once for each process, since a forked one can't use its parent's connection."""
    try:
        from fsspec.core import url_to_fs

        system, base = url_to_fs(url, skip_instance_cache=True)
    except ImportError as error:
        how = "`pip install s3fs`, which is tracekit's `s3` extra" if url.startswith("s3") else "`pip install fsspec`"
        raise TracekitError(f"reading {url} needs another package: {how} ({error})") from None
    except ValueError as error:
        raise TracekitError(f"can't read {url}: {error}") from None
    return system, base
