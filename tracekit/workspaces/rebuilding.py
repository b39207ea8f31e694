"""Applying a stored diff to a fresh copy. A store may come from a pull request, so no path in it is trusted."""

import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path

from tracekit.core.errors import TracekitError
from tracekit.core.workspace import FileChange, WorkspaceResult
from tracekit.workspaces.copies import Copy
from tracekit.workspaces.lines import with_secrets_restored

# A file under `.git` could be a hook, which the next git command would run.
_FORBIDDEN_NAMES = (b"", b".", b"..", b".git")
# Python makes and deletes folders by recursion.
_MAX_DEPTH = 200


def apply_diff(result: WorkspaceResult, copy: Copy) -> None:
    """Make a copy as a run left its own. A file whose content wasn't kept is left out."""
    changes = result.diff.files
    for change in changes:
        if b"\0" in change.path or any(name in _FORBIDDEN_NAMES for name in change.path.lower().split(b"/")):
            raise TracekitError(f"the stored diff has the path {change.shown_name!r}, which is not in a workspace")
        if change.path.count(b"/") > _MAX_DEPTH:
            raise TracekitError(f"the stored diff has a path that is over {_MAX_DEPTH} folders deep")
    # Deletions come first, since a folder may take the place of a file or a link.
    for change in sorted(changes, key=lambda change: change.status != "deleted"):
        try:
            path = _place_of(change, copy.folder)
            if change.status == "deleted" or change.left_out:
                _delete(path, copy.folder)
            else:
                _write(change, path, Path(result.workspace.path), copy.folder)
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", error)
            raise TracekitError(f"can't rebuild {change.shown_name!r} from the stored diff: {cause}") from None


def _place_of(change: FileChange, folder: Path) -> Path:
    path = folder / change.name
    if os.path.realpath(path.parent) != str(path.parent):
        raise TracekitError(f"the stored diff has the path {change.shown_name!r}, which goes through a link")
    return path


def _delete(path: Path, top: Path) -> None:
    """Delete a file, and the folders that this leaves empty."""
    path.unlink(missing_ok=True)
    with suppress(OSError):
        for parent in path.relative_to(top).parents[:-1]:
            (top / parent).rmdir()


def _write(change: FileChange, path: Path, recorded_top: Path, top: Path) -> None:
    content = change.after
    if change.has_only_old_secrets and path.is_file():
        content = with_secrets_restored(content, change.before, path.read_bytes())

    # What is there is removed, so that nothing is written through a link.
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)
    path.parent.mkdir(parents=True, exist_ok=True)

    if change.mode == "link":
        target = os.fsdecode(content)
        if Path(target).is_relative_to(recorded_top):
            target = os.path.relpath(top / Path(target).relative_to(recorded_top), path.parent)
        path.symlink_to(target)
        return
    path.write_bytes(content)
    if change.mode == "executable":
        path.chmod(path.stat().st_mode | stat.S_IXUSR | stat.S_IXGRP | stat.S_IXOTH)
