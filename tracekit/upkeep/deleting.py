"""What `prune` and `scrub` share: leaving live writers alone, and leaving no copy of what was removed."""

import re
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

from tracekit.store.layout import CACHE, REWRITING, Store, writer_of
from tracekit.store.segment import is_claimed

_OF_A_SHARD = re.compile(r"[0-9a-f]{16}[.-]")


@contextmanager
def idle_writers(store: Store) -> Iterator[set[str]]:
    """The writers that have finished. Their files are all there, and nothing else changes them during the block."""
    with store.lock(REWRITING):
        files = store.files()
        live = {writer_of(file.path) for file in files if is_claimed(store.root / file.path)}
        yield {writer_of(file.path) for file in files} - live


def delete(store: Store, path: str) -> None:
    (store.root / path).unlink(missing_ok=True)
    if "/" in path:
        with suppress(OSError):
            (store.root / path).parent.rmdir()


def delete_leftovers(store: Store) -> None:
    """What a killed import wrote and never published. Call it inside `idle_writers`."""
    for path in store.root.glob("*/.*.trace*.partial"):
        if path.parent.name != CACHE and not is_claimed(path):
            path.unlink(missing_ok=True)


def clear_cache(store: Store, keep: Collection[str] | None = None) -> None:
    """Everything but the locks; or with `keep`, only what was decoded from shards that have other keys."""
    for path in store.cache.glob("*"):
        if keep is not None and (not _OF_A_SHARD.match(path.name) or path.name[:16] in keep):
            continue
        if not path.is_dir():
            path.unlink(missing_ok=True)
        elif path.name != "locks":
            shutil.rmtree(path, ignore_errors=True)
