"""Writing a commit's files to a folder of the cache. It is kept, so that next time only what differs is written."""

import hashlib
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from tracekit.core import git
from tracekit.core.keys import digest

_LFS_POINTER = re.compile(rb"version https://git-lfs\.github\.com/spec/v1\r?\n(?:.*\n)*?oid sha256:([0-9a-f]{64})")
_MAX_POINTER_BYTES = 1024


class Checkout:
    """A second working tree of a repository. It has an index of its own, so the repository is never written to."""

    def __init__(self, repository: Path, home: Path) -> None:
        self.repository = repository
        self.root = home / "tree"
        self._home = home

    def update(self, commit: str) -> list[Path]:
        """Make the tree hold the files of a commit. Returns the files and submodules whose content isn't to be had."""
        missing = list(self._write(self.repository, commit, self.root))
        # With a repository of its own here, whatever looks upwards for one stops before it reaches today's.
        for name in ("objects", "refs"):
            (self.root / ".git" / name).mkdir(parents=True, exist_ok=True)
        (self.root / ".git" / "HEAD").write_text("ref: refs/heads/baseline\n")
        return missing

    def lend(self, paths: list[str]) -> None:
        """Link to some of today's files and folders, unless the commit has its own. An update removes the links."""
        for path in paths:
            link = self.root / path
            # Through a link, the parent may be a folder of today's.
            if link.parent.resolve().is_relative_to(self.root):
                with suppress(FileExistsError, NotADirectoryError):
                    link.parent.mkdir(parents=True, exist_ok=True)
                    link.symlink_to(self.repository / path)

    def _write(self, repository: Path, commit: str, folder: Path) -> Iterator[Path]:
        tree = git.SecondTree(repository, folder, index_file=self._home / f"index-{digest(str(repository))}")
        # The caller holds the checkout's lock, so this one was left by a git that was killed.
        Path(f"{tree.index_file}.lock").unlink(missing_ok=True)
        if not tree.index_file.exists():  # then nothing says which of the files there belong
            shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True, exist_ok=True)
        tree.check_out(commit)
        # These are the links that were lent, and whatever a check has written. The cache of the tree's store stays.
        for path in tree.stray_files(keep=".cache"):
            with suppress(FileNotFoundError, IsADirectoryError, PermissionError):
                (folder / path).unlink()

        for path in tree.lfs_files():
            if not _fill_pointer(folder / path, repository / path, git.lfs_folder(repository)):
                yield folder / path
        for path, submodule_commit in tree.submodules().items():
            submodule = repository / path
            if (submodule / ".git").exists() and git.commit_of(submodule_commit, submodule):
                yield from self._write(submodule, submodule_commit, folder / path)
            else:
                shutil.rmtree(folder / path, ignore_errors=True)
                yield folder / path


def _fill_pointer(file: Path, todays_file: Path, lfs_folder: Path) -> bool:
    """Put the content in place of a Git LFS pointer that git left as it was. Returns False if it isn't on this machine.

    The pointer is then deleted, so that no check takes it for the data.
    """
    if file.is_symlink() or not file.is_file() or file.stat().st_size > _MAX_POINTER_BYTES:
        return True
    pointer = _LFS_POINTER.match(file.read_bytes())
    if pointer is None:
        return True
    name = pointer[1].decode()
    file.unlink()
    for source in (lfs_folder / "objects" / name[:2] / name[2:4] / name, todays_file):
        with suppress(OSError), source.open("rb") as stream:
            if hashlib.file_digest(stream, "sha256").hexdigest() == name:
                shutil.copyfile(source, file)
                return True
    return False
