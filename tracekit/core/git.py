"""Reading from git. Without git or a repository, there are simply no commits."""

import os
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

_LINK_MODE = "120000"
# A recording doesn't wait for a repository that is slow to answer.
_STATUS_SECONDS = 10


class Blob(NamedTuple):
    """A file's content in a commit: its object name, and its size in bytes."""

    name: str
    size: int


def working_state() -> tuple[str | None, bool | None]:
    """Return the current commit, and whether tracked files differ from it."""
    status = _git(Path(), ["status", "--porcelain=v2", "--branch", "--untracked-files=no"], timeout=_STATUS_SECONDS)
    commit = ""
    is_dirty = False
    for line in status.decode(errors="replace").splitlines():
        if line.startswith("# branch.oid"):
            commit = line.split()[2]
        elif not line.startswith("#"):
            is_dirty = True
    # Before the first commit, git says "(initial)".
    if not commit.isalnum():
        return None, None
    return commit, is_dirty


def commit_of(ref: str, folder: Path) -> str | None:
    output = _git(folder, ["rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}"])
    return output.decode().strip() or None


def blobs_under(prefix: str, commit: str, folder: Path) -> dict[str, Blob]:
    """List the regular files of a commit, by their paths after `prefix`."""
    listing = _git(folder, ["ls-tree", "-z", "-l", "-r", commit, "--", prefix])
    blobs = {}
    for entry in filter(None, listing.split(b"\0")):
        description, _, path = os.fsdecode(entry).partition("\t")
        mode, kind, name, size = description.split()
        if kind == "blob" and mode != _LINK_MODE:
            blobs[path.removeprefix(prefix)] = Blob(name, int(size))
    return blobs


def contents(blobs: list[Blob], folder: Path) -> Iterator[bytes]:
    """Read the content of each blob, with one call to git."""
    output = _git(folder, ["cat-file", "--batch"], stdin="".join(f"{blob.name}\n" for blob in blobs))
    position = 0
    for blob in blobs:
        # Each has a line that describes it, then its content, then a newline.
        start = output.index(b"\n", position) + 1
        yield output[start : start + blob.size]
        position = start + blob.size + 1


def _git(folder: Path, arguments: list[str], *, stdin: str = "", timeout: float | None = None) -> bytes:
    """Run git, and return its output, or nothing if it fails."""
    command = ["git", "--no-optional-locks", "-C", str(folder), *arguments]
    try:
        return subprocess.run(command, input=stdin.encode(), capture_output=True, timeout=timeout, check=True).stdout
    except (OSError, subprocess.SubprocessError):
        return b""
