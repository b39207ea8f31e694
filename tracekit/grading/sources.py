"""One version of the graders' files: today's, those at a git ref, or those before the last edit."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from tracekit.core.errors import FileError, TracekitError
from tracekit.core.keys import digest
from tracekit.index.cache import Cache

PINS = "pins.yaml"
# Python checks may read files beside them, so those are part of a version too, up to this size.
_MAX_DATA_BYTES = 1 << 20


class Sources(NamedTuple):
    files: dict[str, bytes]  # by path within the graders
    label: str  # put before those paths in messages
    root: Path | None = None  # where they are on this machine, if they are

    @property
    def digest(self) -> str:
        return digest(*(part for item in sorted(self.files.items()) for part in item))

    def shown(self, path: str) -> str:
        return os.path.join(self.label, path)


def is_grader_file(path: str) -> bool:
    return path.lower().endswith((".yaml", ".yml")) and os.path.basename(path) not in (PINS, "pins.yml")


def _chosen(sizes: Iterable[tuple[str, int]], only: str | None) -> list[str]:
    """The files that belong to a version. With `only`, a grader file, that and the Python beside it."""
    visible = {path: size for path, size in sizes if not any(map(_is_ignored, path.split("/")))}
    if only:
        return [path for path in visible if path == only or path.endswith(".py")]
    has_python = any(path.endswith(".py") for path in visible)
    return [
        path
        for path, size in sorted(visible.items())
        if is_grader_file(path) or (has_python and size <= _MAX_DATA_BYTES and not path.endswith((".yaml", ".yml")))
    ]


def _is_ignored(name: str) -> bool:
    """Hidden files, and what editors and Python leave behind."""
    return name.startswith((".", "#")) or name.endswith("~") or name == "__pycache__"


def read_sources(graders: Path) -> Sources:
    """From a folder or a single file. A folder that isn't there has no graders."""
    root, only = (graders.parent, graders.name) if graders.is_file() else (graders, None)
    sizes = []
    try:
        for folder, subfolders, names in os.walk(root, followlinks=True):
            subfolders[:] = [name for name in subfolders if not (only or _is_ignored(name))]
            for name in names:
                # An editor may replace a file while this runs.
                with suppress(FileNotFoundError):
                    path = Path(folder, name)
                    sizes.append((path.relative_to(root).as_posix(), path.stat().st_size))
        files = {path: (root / path).read_bytes() for path in _chosen(sizes, only)}
    except OSError as error:
        raise FileError(error.filename or str(root), None, f"can't be read: {error.strerror}") from None
    return Sources(files, "" if root == Path() else str(root), root)


def sources_at(against: str, graders: Path) -> Sources:
    """The graders at a git ref, or else in another folder or file."""
    from tracekit.core import git

    root, only = (graders.parent, graders.name) if graders.is_file() else (graders, None)
    inside = next(folder for folder in (root.resolve(), *root.resolve().parents) if folder.is_dir())
    if (commit := git.commit_of(against, inside)) is None:
        if os.path.exists(against):
            return read_sources(Path(against))
        raise TracekitError(
            f"--against {against!r} is neither a git ref nor a path. In a shallow clone, fetch it first, "
            f"as in `git fetch origin main`, and then give origin/main."
        )
    blobs = git.blobs_under(f"{root.resolve().relative_to(inside).as_posix()}/", commit, inside)
    chosen = _chosen(((path, blob.size) for path, blob in blobs.items() if not (only and "/" in path)), only)
    contents = git.contents([blobs[path] for path in chosen], inside)
    return Sources(dict(zip(chosen, contents, strict=True)), f"{against}:{root}")


def before_last_edit(now: Sources, graders: Path, cache: Cache) -> Sources | None:
    """The graders as they were before they became `now`. Call it only with graders that load."""
    name = f"graders-{digest(os.path.relpath(graders.resolve(), cache.folder.resolve()))}"
    versions: list[dict[str, bytes]] = msgspec.msgpack.decode(cache.get(name) or b"\x90")
    if now.files not in versions[-1:]:
        is_edit = not versions or _code(versions[-1]) != _code(now.files)
        versions = [*(versions[-1:] if is_edit else versions[:-1]), now.files]
        if now.files:
            cache.put(name, msgspec.msgpack.encode(versions))
    return Sources(versions[0], now.label) if len(versions) > 1 else None


def _code(files: dict[str, bytes]) -> dict[str, bytes]:
    """Adding a README beside the graders is no edit."""
    return {path: content for path, content in files.items() if is_grader_file(path) or path.endswith(".py")}
