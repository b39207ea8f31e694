"""The files around the one that is being imported, for formats that spread a run over several."""

from collections.abc import Callable, Hashable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

_Found = TypeVar("_Found")


class Surroundings:
    """What all the files of one import share."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self.paths = paths  # every file that the import lists
        self.joined: set[Path] = set()  # the real paths of the files that became part of another file's run
        self._found: dict[Hashable, Any] = {}

    def once(self, search: Callable[..., _Found], *arguments: Hashable) -> _Found:
        """Return `search(self, *arguments)`, which is run only the first time."""
        key = (search, *arguments)
        if key not in self._found:
            self._found[key] = search(self, *arguments)
        found: _Found = self._found[key]
        return found


class Place(NamedTuple):
    """Where a file of an import is."""

    path: Path
    root: Path  # the folder that was imported, or the file's own if it was named; nothing outside it is read
    surroundings: Surroundings

    def find(self, path: Path) -> Path | None:
        """Return the real path of another file, or None unless it is a regular file within the root."""
        return self._within_root(path, Path.is_file)

    def has_folder(self, path: Path) -> bool:
        return self._within_root(path, Path.is_dir) is not None

    def _within_root(self, path: Path, is_wanted: Callable[[Path], bool]) -> Path | None:
        try:
            real_path = path.resolve()
            return real_path if real_path.is_relative_to(self.root.resolve()) and is_wanted(real_path) else None
        except (OSError, RuntimeError, ValueError):  # a name that is too long, a loop of links, or a null byte
            return None
