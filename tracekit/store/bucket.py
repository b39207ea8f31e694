"""A read-only store in a bucket, read through fsspec. Closed files never change, so each is downloaded once."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from tracekit.core.errors import TracekitError
from tracekit.core.files import write_whole
from tracekit.core.keys import cache_key, digest
from tracekit.store.layout import Store, StoreFile


class BucketStore(Store):
    """A store whose files are at a URL, such as `s3://bucket/traces`.

    Its `root` is a folder on whichever machine reads it, for the cache and the downloaded files.
    """

    def __init__(self, url: str) -> None:
        self.url = url.rstrip("/")
        user_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        super().__init__(user_cache / "tracekit" / digest(self.url))

    def __reduce__(self) -> tuple[object, ...]:
        # Only the URL is pickled, so that a worker on another machine chooses its own `root`.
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
        """Return True. A missing bucket is reported when its files are listed."""
        return True

    def _root_stamp(self) -> None:
        """Return None: nothing is published in a bucket, and `root` is only its cache."""

    def _list(self, folder: str, suffix: str) -> list[StoreFile]:
        filesystem, base = _connect(self.url, os.getpid())
        with self._translating_errors():
            filesystem.invalidate_cache()
            entries: dict[str, dict[str, Any]] = filesystem.find(f"{base}/{folder}".rstrip("/"), detail=True)
            bucket = base.partition("/")[0]
            if not entries and not folder and not filesystem.exists(bucket):
                raise FileNotFoundError("there is no such bucket")
        files = []
        for name, entry in entries.items():
            path = name.removeprefix(base).lstrip("/")
            is_hidden = "/." in f"/{path}"
            if path.endswith(suffix) and not is_hidden:
                version = entry.get("ETag") or entry.get("etag") or entry.get("mtime")
                files.append(StoreFile(path, entry["size"], stamp=digest(entry["size"], str(version))))
        return sorted(files)

    def read(self, file: StoreFile) -> bytes:
        download = self.cache / f"{cache_key(file.path, file.stamp)}.download"
        with suppress(OSError):
            return download.read_bytes()
        filesystem, base = _connect(self.url, os.getpid())
        data: bytes | None = None
        with self._translating_errors(), suppress(FileNotFoundError):
            data = filesystem.cat_file(f"{base}/{file.path}")
        if data is None or len(data) != file.size:
            raise self.changed(file)
        with suppress(OSError):
            write_whole(download, data)
        return data

    def content_key(self, file: StoreFile) -> str:
        return file.stamp

    def make_folder(self, folder: str) -> Path:
        raise TracekitError(f"{self} can only be read; work in a local store, and sync that to the bucket")

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        """Raise any failure as a TracekitError. As an OSError, a failed download would pass for a damaged file."""
        try:
            yield
        except Exception as error:  # each file system has errors of its own
            raise TracekitError(f"can't read {self}: {error or type(error).__name__}") from None


@cache
def _connect(url: str, process_id: int) -> tuple[Any, str]:
    """Return the URL's file system, and the store's path in it.

    The result is cached for each process, since a forked one can't use its parent's connection.
    """
    try:
        from fsspec.core import url_to_fs

        filesystem, base = url_to_fs(url, skip_instance_cache=True)
    except ImportError as error:
        fix = "`pip install s3fs`, which is tracekit's `s3` extra" if url.startswith("s3") else "`pip install fsspec`"
        raise TracekitError(f"reading {url} needs another package: {fix} ({error})") from None
    except ValueError as error:
        raise TracekitError(f"can't read {url}: {error}") from None
    return filesystem, base
