"""Finding how a copy differs from the original that it was made from."""

import os
from pathlib import Path

from tracekit.core.workspace import MAX_CHANGED_FILES, Diff, FileChange
from tracekit.workspaces.copies import Copy
from tracekit.workspaces.files import FileState, content_of, is_file_in, state_of, walk
from tracekit.workspaces.ignoring import IgnoreRules


def take_diff(copy: Copy, limit_mb: float) -> Diff:
    """List the changed files. The smallest keep their content, up to `limit_mb` in all."""
    if not copy.is_there:
        return Diff(problem="the workspace could not be read: the command removed its folder")
    try:
        states = _states_now(copy)
        names = sorted(name for name in states.keys() | copy.states.keys() if states.get(name) != copy.states.get(name))
        problem = None
        if len(names) > MAX_CHANGED_FILES:
            problem = f"{len(names):,} files changed, and a diff lists only {MAX_CHANGED_FILES:,}"
        return Diff(_changes(copy, names[:MAX_CHANGED_FILES], states, limit_mb), problem)
    except OSError as error:
        return Diff(problem=f"the workspace could not be read: {error.filename}: {error.strerror}")


def _states_now(copy: Copy) -> dict[str, FileState]:
    # The rules are the original's, so that an agent can't hide a file by ignoring it.
    names = set(walk(copy.folder, IgnoreRules(copy.original.folder)))
    names.update([name for name in copy.states.keys() - names if is_file_in(copy.folder, name)])
    return {name: state_of(copy.folder / name) for name in names}


def _changes(copy: Copy, names: list[str], states: dict[str, FileState], limit_mb: float) -> list[FileChange]:
    changes = [FileChange(os.fsencode(name), "deleted") for name in names if name not in states]
    sizes = {name: _size_of_both_versions(copy, name) for name in names if name in states}
    total = 0
    for name in sorted(sizes, key=sizes.__getitem__):
        change = FileChange(os.fsencode(name), "changed" if name in copy.states else "added", states[name].mode)
        total += sizes[name]
        if total > limit_mb * 2**20:
            change.left_out = f"the diff is over its limit of {limit_mb:g} MB (max_diff_mb)"
        else:
            _fill_in_content(change, copy)
        changes.append(change)
    return sorted(changes, key=lambda change: change.path)


def _size_of_both_versions(copy: Copy, name: str) -> int:
    size_before = copy.states[name].size if name in copy.states else 0
    return size_before + (copy.folder / name).lstat().st_size


def _fill_in_content(change: FileChange, copy: Copy) -> None:
    after = content_of(copy.folder / change.name)
    change.is_binary = _is_binary(after)
    state_before = copy.states.get(change.name)
    if state_before and state_before.mode != "link" and not change.is_binary:
        before = _content_if_unchanged(copy.original.folder / change.name, state_before)
        if before is None:
            change.left_out = "its original was edited while the command ran"
            return
        if not _is_binary(before):
            change.before = before
    change.after = after


def _content_if_unchanged(path: Path, state: FileState) -> bytes | None:
    return content_of(path) if path.is_file() and state_of(path) == state else None


def _is_binary(content: bytes) -> bool:
    return b"\0" in content  # as git decides it
