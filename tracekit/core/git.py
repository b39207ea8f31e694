"""Asking git. Without git or a repository, it knows of no commit."""

import os
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

_LINK_MODE = "120000"
# A recording doesn't wait for a repository that is slow to answer.
_STATUS_SECONDS = 10


class Blob(NamedTuple):
    name: str
    size: int


def working_state() -> tuple[str | None, bool | None]:
    """The commit, and whether tracked files differ from it."""
    status = _git(Path(), "status", "--porcelain=v2", "--branch", "--untracked-files=no", timeout=_STATUS_SECONDS)
    lines = status.decode(errors="replace").splitlines()
    commit = next((line.split()[2] for line in lines if line.startswith("# branch.oid")), "")
    return (commit, any(not line.startswith("#") for line in lines)) if commit.isalnum() else (None, None)


def commit_of(ref: str, folder: Path) -> str | None:
    found = _git(folder, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")
    return found.decode().strip() or None


def blobs_under(prefix: str, commit: str, folder: Path) -> dict[str, Blob]:
    """The regular files of a commit, by their paths after `prefix`."""
    blobs = {}
    for entry in filter(None, _git(folder, "ls-tree", "-z", "-l", "-r", commit, "--", prefix).split(b"\0")):
        description, _, path = os.fsdecode(entry).partition("\t")
        mode, kind, name, size = description.split()
        if kind == "blob" and mode != _LINK_MODE:
            blobs[path.removeprefix(prefix)] = Blob(name, int(size))
    return blobs


def contents(blobs: list[Blob], folder: Path) -> Iterator[bytes]:
    batch, at = _git(folder, "cat-file", "--batch", lines=(blob.name for blob in blobs)), 0
    for blob in blobs:
        start = batch.index(b"\n", at) + 1
        yield batch[start : start + blob.size]
        at = start + blob.size + 1


def _git(folder: Path, *arguments: str, lines: Iterable[str] = (), timeout: float | None = None) -> bytes:
    command, given = ["git", "--no-optional-locks", "-C", str(folder), *arguments], "".join(f"{one}\n" for one in lines)
    try:
        return subprocess.run(command, input=given.encode(), capture_output=True, timeout=timeout, check=True).stdout
    except (OSError, subprocess.SubprocessError):
        return b""
