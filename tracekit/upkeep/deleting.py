"""The steps that `prune` and `scrub` share: they leave live writers alone, and leave no copy of what they remove."""

import shutil
from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from tracekit.index.cache import BASELINE_FOLDER, shard_of_entry
from tracekit.store.layout import CACHE, REWRITE_LOCK, Store, StoreFile, writer_of
from tracekit.store.publishing import settle_manifests
from tracekit.store.segment import is_claimed


def live_writers(store: Store, files: Iterable[StoreFile]) -> set[str]:
    """Return the writers of these files that are still at work."""
    return {writer_of(file.path) for file in files if is_claimed(store.root / file.path)}


@contextmanager
def lock_for_rewriting(store: Store) -> Iterator[set[str]]:
    """Lock the store, and yield the writers that have finished.

    Their files are all there, and nothing else changes those files during the block.
    """
    with store.lock(REWRITE_LOCK):
        files = store.files()
        yield {writer_of(file.path) for file in files} - live_writers(store, files)


def delete_unpublished_files(store: Store) -> None:
    """Delete what a killed import wrote and never published. Call this inside `lock_for_rewriting`."""
    settle_manifests(store)
    for path in store.root.glob("*/.*.trace*.partial"):
        if path.parent.name != CACHE and not is_claimed(path):
            path.unlink(missing_ok=True)


def clear_cache(store: Store) -> None:
    """Delete everything in the cache except the locks."""
    for path in store.cache.glob("*"):
        _delete_cache_entry(path)


def clear_cache_of_other_shards(store: Store, shard_keys: Container[str]) -> None:
    """Delete what is cached for shards that have none of these keys, and the checkout, which may have them too."""
    _delete_cache_entry(store.cache / BASELINE_FOLDER)
    for path in store.cache.glob("*"):
        shard_key = shard_of_entry(path.name)
        if shard_key is not None and shard_key not in shard_keys:
            _delete_cache_entry(path)


def _delete_cache_entry(path: Path) -> None:
    if not path.is_dir():
        path.unlink(missing_ok=True)
    elif path.name != "locks":
        shutil.rmtree(path, ignore_errors=True)
