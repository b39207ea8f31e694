"""A lease is one reader's own folder in the cache, which lets it work beside a prune, a sweep or a scrub.

The reader keeps hard links there to the entries that it relies on, so those outlast their deletion from the cache.
It also drafts every new entry there. A scrub removes all leases, and a reader that saw the secret can then write
nothing more.
"""

import fcntl
import os
import shutil
import weakref
from contextlib import suppress
from pathlib import Path

from tracekit.core.files import private

_FOLDER = "leases"
_LOCK = "lock"


class Lease:
    """A folder in a cache that lasts as long as this object does. If it can't be made, nothing is cached."""

    def __init__(self, cache_folder: Path) -> None:
        self.folder = cache_folder.absolute() / _FOLDER / os.urandom(8).hex()
        with suppress(OSError):
            # A link may have come with a commit, and lead anywhere.
            if not self.folder.parent.is_symlink():
                _remove_abandoned(self.folder.parent)
        self.take()

    @property
    def is_lost(self) -> bool:
        """Whether its folder is gone, as after a scrub, or after someone deleted the cache."""
        return not self.folder.is_dir()

    def take(self) -> None:
        """Make the folder, and lock it to show that its reader is alive."""
        with suppress(OSError):
            for folder in (self.folder.parent.parent, self.folder.parent, self.folder):
                folder.mkdir(0o700, exist_ok=True)
            lock = private(str(self.folder / _LOCK), os.O_RDWR | os.O_CREAT)
            weakref.finalize(self, _release, self.folder, lock, os.getpid())
            fcntl.flock(lock, fcntl.LOCK_EX)

    def give_up(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)


def refuses_leases(cache_folder: Path) -> bool:
    """Say whether the folder for leases is there but can't be written, as when another user made it."""
    leases = cache_folder / _FOLDER
    return os.path.lexists(leases) and not (leases.is_dir() and os.access(leases, os.W_OK | os.X_OK))


def revoke_leases(cache_folder: Path) -> None:
    """Take every reader's lease away, with all that it holds or has drafted."""
    # The rename stops all of them at once; a reader could add files while they are deleted one by one.
    revoked = cache_folder / f"revoked-{os.urandom(4).hex()}"
    with suppress(FileNotFoundError):
        (cache_folder / _FOLDER).rename(revoked)
    shutil.rmtree(revoked, ignore_errors=True)


def _release(folder: Path, lock: int, owner_pid: int) -> None:
    os.close(lock)
    # A forked worker has a copy of the object, but the folder is still its parent's.
    if os.getpid() == owner_pid:
        shutil.rmtree(folder, ignore_errors=True)


def _remove_abandoned(leases: Path) -> None:
    """Remove the leases of readers that were killed."""
    for name in os.listdir(leases):
        folder = leases / name
        with suppress(OSError), open(folder / _LOCK, "r+b") as lock:
            # One that holds nothing may be so new that it isn't locked yet.
            if os.listdir(folder) != [_LOCK]:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                shutil.rmtree(folder)
