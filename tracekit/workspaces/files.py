"""The files of a folder that count: those that git would see. Only they are compared, and make a run stale."""

import os
import stat
from collections.abc import Container, Iterator, Mapping
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from tracekit.core import git
from tracekit.core.keys import digest
from tracekit.core.workspace import FileMode
from tracekit.workspaces.ignoring import IgnoreRules

_BLOCK_BYTES = 1 << 20


class FileState(NamedTuple):
    """What tells one version of a file from another."""

    mode: FileMode
    size: int
    digest: str
    # A checkout on Windows changes line ends, but not what the agent is asked.
    digest_without_line_ends: str


def walk(folder: Path, rules: IgnoreRules, left_out: Container[Path] = ()) -> Iterator[str]:
    """Yield the paths of the files and links in a folder that aren't ignored. No link is followed."""
    unvisited = [""]
    while unvisited:
        prefix = unvisited.pop()
        with os.scandir(folder / prefix) as entries:
            for entry in entries:
                name = prefix + entry.name
                is_folder = entry.is_dir(follow_symlinks=False)
                if Path(entry.path) in left_out or rules.ignores(name, is_folder=is_folder):
                    continue
                if is_folder:
                    unvisited.append(f"{name}/")
                elif entry.is_file(follow_symlinks=False) or entry.is_symlink():
                    yield name


def counted_files(folder: Path, left_out: Container[Path] = ()) -> set[str]:
    """Return the paths that `walk` finds, and those that the folder's own repository tracks in spite of its rules."""
    names = set(walk(folder, IgnoreRules(folder), left_out))
    if (folder / ".git").is_dir():
        for name in git.tracked_but_ignored(folder):
            is_left_out = any(path in left_out for path in (folder / name, *(folder / name).parents))
            if is_file_in(folder, name) and not is_left_out:
                names.add(name)
    return names


def is_file_in(folder: Path, name: str) -> bool:
    """Say whether a path is a file or a link, with no link on the way to it. `folder` must be resolved."""
    path = folder / name
    return os.path.realpath(path.parent) == str(path.parent) and (os.path.islink(path) or os.path.isfile(path))


def state_of(path: Path) -> FileState:
    status = path.lstat()
    if stat.S_ISLNK(status.st_mode):
        target = digest(content_of(path))
        return FileState("link", status.st_size, target, target)
    exact = sha256()
    without_line_ends = sha256()
    with open(path, "rb") as file:
        # Each block ends with a line, so that no line end is cut in two.
        while block := file.read(_BLOCK_BYTES) + file.readline(_BLOCK_BYTES):
            exact.update(block)
            without_line_ends.update(block.replace(b"\r\n", b"\n"))
    mode: FileMode = "executable" if status.st_mode & stat.S_IXUSR else "file"
    return FileState(mode, status.st_size, exact.hexdigest(), without_line_ends.hexdigest())


def content_of(path: Path) -> bytes:
    """Return a file's bytes, or a link's target."""
    return os.fsencode(os.readlink(path)) if path.is_symlink() else path.read_bytes()


def folder_digest(states: Mapping[str, FileState]) -> str:
    lines = [f"{name}\0{state.mode}\0{state.digest_without_line_ends}" for name, state in states.items()]
    return digest(*sorted(lines))
