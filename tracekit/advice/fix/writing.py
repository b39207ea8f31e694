"""Writing an edit into the graders' files, and taking it back. Neither overwrites what someone else has written."""

import os
import stat
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from tracekit.advice.fix.patches import Patch, PatchedFile
from tracekit.core.errors import FileError
from tracekit.core.files import write_whole
from tracekit.core.grouping import grouped


class FileEdit(NamedTuple):
    """A file's content before and after an edit. None means that there is no such file."""

    path: Path
    shown_path: str
    before: bytes | None
    after: bytes | None


def edits_by_file(patches: Iterable[Patch], graders_root: Path) -> dict[PatchedFile, FileEdit]:
    edits = {}
    for file, own in grouped(patches, lambda patch: patch.file).items():
        # A link is kept, and the file that it leads to is edited.
        path = (graders_root / file.path).resolve()
        edits[file] = FileEdit(path, file.shown_path, before=file.content, after=file.patched(own))
    return edits


def write_edits(edits: list[FileEdit]) -> None:
    """Make all of the edits, or none if any of their files has changed or is read-only."""
    _write(edits, if_changed="has changed since it was read, so nothing was written")


def undo_edits(edits: list[FileEdit]) -> None:
    """Put back what the files held, unless any of them has changed again."""
    reverse = [edit._replace(before=edit.after, after=edit.before) for edit in edits]
    _write(reverse, if_changed="has changed since that edit, so nothing was undone")


def _write(edits: list[FileEdit], if_changed: str) -> None:
    for edit in edits:
        if not edit.path.exists() or edit.path.read_bytes() != edit.before:
            raise FileError(edit.shown_path, None, if_changed)
        if not os.access(edit.path, os.W_OK):
            raise FileError(edit.shown_path, None, "is read-only, so nothing was written")

    for edit in edits:
        if edit.after is None:
            edit.path.unlink()
            continue
        mode = stat.S_IMODE(edit.path.stat().st_mode)
        write_whole(edit.path, edit.after, mode=mode, durable=True)
        edit.path.chmod(mode)
