"""Copying a workspace, so that nothing done in the copy reaches the original."""

import os
import shutil
import stat
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from tracekit.core.errors import TracekitError
from tracekit.core.git import REPOSITORY_VARIABLES
from tracekit.core.workspace import Workspace
from tracekit.workspaces.files import FileState, counted_files, folder_digest, state_of
from tracekit.workspaces.verifiers import ROOT_VARIABLE


class Original(NamedTuple):
    """A folder that trials are given copies of. All paths are resolved."""

    folder: Path
    root: Path  # of the project
    # The project's store, graders and settings. If they lie in the folder, they are no part of the workspace.
    left_out: frozenset[Path]

    @classmethod
    def at(cls, folder: Path, root: Path, own_paths: Iterable[Path]) -> "Original":
        folder = folder.resolve()
        resolved = [path.resolve() for path in own_paths]
        return cls(folder, root.resolve(), frozenset(path for path in resolved if folder in path.parents))

    def __str__(self) -> str:
        return os.path.relpath(self.folder)

    def require(self) -> "Original":
        """Refuse a folder that can't be copied."""
        if not self.folder.is_dir():
            raise TracekitError(f"the workspace {self} {'is not a folder' if self.folder.exists() else 'is not there'}")
        if Path(tempfile.gettempdir()).resolve().is_relative_to(self.folder):
            raise TracekitError(f"the workspace {self} holds the folder that its copies go in; set TMPDIR to another")
        return self

    def states(self) -> dict[str, FileState]:
        """Read the files that count, by their paths."""
        try:
            return {name: state_of(self.folder / name) for name in counted_files(self.folder, self.left_out)}
        except OSError as error:
            raise TracekitError(f"can't read the workspace {self}: {error.filename}: {error.strerror}") from None

    def digest(self) -> str:
        """Make a digest of the files that count. A folder that isn't there has none."""
        return folder_digest(self.states() if self.folder.is_dir() else {})

    def copy_to(self, target: Path) -> None:
        """Copy all but sockets, pipes and devices, with the files' times. Every copy is writable."""
        try:
            self._copy_folder(self.folder, target)
        except OSError as error:
            raise TracekitError(f"can't copy the workspace {self}: {error.filename}: {error.strerror}") from None

    def _copy_folder(self, folder: Path, target: Path) -> None:
        target.mkdir(exist_ok=True)
        for path in sorted(folder.iterdir()):
            if path in self.left_out or self._leads_to_other_repository(path):
                continue
            if path.is_symlink():
                (target / path.name).symlink_to(self._target_in_copy(path))
            elif path.is_dir():
                self._copy_folder(path, target / path.name)
            elif path.is_file():
                shutil.copyfile(path, target / path.name)
                _copy_times_and_mode(path, target / path.name)
        _copy_times_and_mode(folder, target)

    def _target_in_copy(self, link: Path) -> str:
        """Return what a link's copy points to. A file of the original becomes the copy's own, and any other stays."""
        target = Path(os.path.realpath(link))
        if not target.is_relative_to(self.folder):
            return os.path.normpath(link.parent / os.readlink(link))
        written = os.readlink(link)
        as_reached_from_top = os.path.normpath(link.parent.relative_to(self.folder) / written)
        if as_reached_from_top.startswith(("/", "../")):
            return os.path.relpath(target, link.parent)
        return written

    def _leads_to_other_repository(self, path: Path) -> bool:
        """Say whether this is the `.git` of a linked work tree, through which a commit would reach the original."""
        if path.name != ".git":
            return False
        if path.is_symlink() or not path.is_file():
            return not path.resolve().is_relative_to(self.folder)
        git_folder = os.fsdecode(path.read_bytes()).removeprefix("gitdir:").strip()
        return os.path.isabs(git_folder) or not (path.parent / git_folder).resolve().is_relative_to(self.folder)


def _copy_times_and_mode(path: Path, copy: Path) -> None:
    status = path.stat()
    copy.chmod(stat.S_IMODE(status.st_mode) | stat.S_IWUSR)
    os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns))


class Copy(NamedTuple):
    """A copy of an original, with the files that counted when it was made."""

    folder: Path
    original: Original
    states: dict[str, FileState]
    digest: str  # the original's

    @classmethod
    def make(cls, original: Original, folder: Path) -> "Copy":
        states = original.states()
        original_digest = folder_digest(states)
        original.copy_to(folder)
        for name, state in states.items():
            if state.mode == "link":  # its copy may be spelled otherwise
                states[name] = state_of(folder / name)
        return cls(folder, original, states, original_digest)

    @property
    def workspace(self) -> Workspace:
        source = os.path.relpath(self.original.folder, self.original.root)
        return Workspace(path=str(self.folder), source=source, digest=self.digest)

    @property
    def is_there(self) -> bool:
        """False if a command has deleted the folder, or put something else in its place."""
        return self.folder.is_dir() and not self.folder.is_symlink()

    @property
    def variables(self) -> dict[str, str | None]:
        """The changes to the environment of a command that runs here. None unsets a variable."""
        # Under a git hook, these would lead git from the copy to the project's repository.
        variables: dict[str, str | None] = dict.fromkeys(REPOSITORY_VARIABLES)
        return variables | {"PWD": str(self.folder), ROOT_VARIABLE: str(self.original.root)}

    def with_program_found(self, command: list[str], *, outside: Path) -> list[str]:
        """Take a program such as `./agent.sh` from the folder `outside`, unless the workspace has it."""
        program, *arguments = command
        if "/" in program and not (self.folder / program).exists():
            return [str(outside.absolute() / program), *arguments]
        return command


@contextmanager
def folder_for_copy(original: Original) -> Iterator[Path]:
    """Yield a path for a copy, and delete what is there at the end of the block.

    It is outside the project, so that git doesn't find the project's repository from it. It has the original's name
    and always the same length, since agents print both, and a replay must see the same text.
    """
    with tempfile.TemporaryDirectory(prefix="tracekit-", ignore_cleanup_errors=True) as parent:
        yield Path(parent).resolve() / original.folder.name
