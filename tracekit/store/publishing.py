"""Publishing staged files: all of them or none, even if the process is killed between two renames.

Before the first of several files gets its name, a *manifest* lists them all. Readers leave out a manifest's files
for as long as one of them is missing, so the last rename publishes the whole. The manifest is an ordinary file of the
store, so the same holds wherever a half-published store is committed or synced to. Files are *withdrawn* in the
same way: the first deletion hides them all.
"""

from collections.abc import Collection
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from tracekit.core.errors import TracekitError
from tracekit.core.files import write_whole
from tracekit.store.clock import Clock
from tracekit.store.layout import MANIFEST_FOLDER, MANIFEST_SUFFIX, Store, new_stamp, staging_path


class Publication:
    """The sealed files of any number of staged writers. They are published when the block ends, unless it fails.

    Whoever publishes more than one file holds the store's `REWRITE_LOCK`.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._paths: list[Path] = []

    @cached_property
    def clock(self) -> Clock:
        """The clock that its writers share."""
        return Clock(self._store)

    def __enter__(self) -> "Publication":
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        try:
            if failure is None:
                self._publish()
        finally:
            delete_staged_files(self._paths)

    def add(self, paths: list[Path]) -> None:
        """Take over staged files, by the paths that they will have."""
        self._paths += paths

    def _publish(self) -> None:
        if len(self._paths) < 2:
            self._rename()
            return
        try:
            _write_manifest(self._store, [path.relative_to(self._store.root).as_posix() for path in self._paths])
            self._rename()
        finally:
            settle_manifests(self._store)

    def _rename(self) -> None:
        for path in self._paths:
            staging_path(path).replace(path)
        self._paths = []


def withdraw(store: Store, paths: Collection[str]) -> None:
    """Delete files so that readers lose them all at once, with the first. The caller holds `REWRITE_LOCK`."""
    try:
        # A full disk must not stop what would make room.
        with suppress(OSError, TracekitError):
            if len(paths) > 1:
                _write_manifest(store, sorted(paths))
        for path in paths:
            _delete_file(store, path)
    finally:
        settle_manifests(store)


def _write_manifest(store: Store, paths: list[str]) -> None:
    manifest = store.make_folder(MANIFEST_FOLDER) / f"{new_stamp()}{MANIFEST_SUFFIX}"
    write_whole(manifest, "".join(f"{path}\n" for path in paths).encode(errors="surrogateescape"), durable=True)


def _delete_file(store: Store, path: str) -> None:
    """Delete a file of the store, and its folder if that is then empty."""
    (store.root / path).unlink(missing_ok=True)
    if "/" in path:
        with suppress(OSError):
            (store.root / path).parent.rmdir()


def delete_staged_files(paths: list[Path]) -> None:
    """Delete the staged files that would have had these paths, and the folders that are then empty."""
    for path in paths:
        staging_path(path).unlink(missing_ok=True)
        with suppress(OSError):
            path.parent.rmdir()


def settle_manifests(store: Store) -> None:
    """Delete the files of unfinished publications, and then all manifests. The caller holds `REWRITE_LOCK`."""
    manifests = store.manifests()
    if not manifests:
        return
    for path in store.half_published(manifests):
        _delete_file(store, path)
    for manifest in manifests:
        (store.root / manifest.path).unlink(missing_ok=True)
    with suppress(OSError):
        (store.root / MANIFEST_FOLDER).rmdir()
