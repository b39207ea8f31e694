"""Keeping today's files and modules out of the baseline's process.

Relative paths lead into the baseline's tree by themselves. This module deals with the absolute ones: those of
PYTHONPATH, of an editable install, and of a check that opens a file by its full name.
"""

import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

from tracekit.project.baseline.request import Place


def isolate(place: Place) -> None:
    if place.root is None or place.todays_root is None:
        return
    redirection = _Redirection(place.todays_root, place.root)
    sys.path[:] = [redirection.counterpart(entry) or entry for entry in sys.path]
    sys.meta_path.insert(0, redirection)
    # A file that is checked out again within a second, at the same size, would be taken for its compiled copy.
    sys.dont_write_bytecode = True

    own_code = str(Path(__file__).resolve().parents[2]) + os.sep
    changed = {path for path in place.changed_files if not path.startswith(own_code) and not _is_installed(path)}
    names = {os.path.basename(path) for path in changed}

    def refuse_changed_files(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and isinstance(arguments[0], str | bytes | os.PathLike):
            path = os.fsdecode(arguments[0])
            if os.path.basename(path) in names and os.path.realpath(path) in changed:
                raise RuntimeError(f"it reads today's {path}, which has changed; give the check a relative path")

    if changed:
        sys.addaudithook(refuse_changed_files)


def _is_installed(path: str) -> bool:
    """Say whether a path belongs to Python or its packages, which may lie inside the repository."""
    parts = path.split(os.sep)
    standard_library = os.path.realpath(os.path.dirname(os.__file__))
    return "site-packages" in parts or "dist-packages" in parts or (path + os.sep).startswith(standard_library + os.sep)


class _Redirection:
    """A finder of modules. Where another finds one in today's tree, this gives the baseline's version instead."""

    def __init__(self, todays_root: str, root: str) -> None:
        self._todays_root = todays_root + os.sep
        self._root = root + os.sep

    def counterpart(self, path: str) -> str | None:
        """Return the path in the baseline's tree for one in today's, or None for any other."""
        if (os.path.abspath(path) + os.sep).startswith(self._root):
            return None
        path = os.path.realpath(path) + os.sep
        if not path.startswith(self._todays_root) or _is_installed(path):
            return None
        return os.path.normpath(self._root + path.removeprefix(self._todays_root))

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if path is not None:  # a submodule is looked for in its package, which is the right one by now
            return None
        for finder in sys.meta_path:
            spec = None if finder is self else finder.find_spec(name, path, target)
            if spec is not None:
                return self._redirected(spec)
        return None

    def _redirected(self, spec: ModuleSpec) -> ModuleSpec:
        counterpart = self.counterpart(spec.origin) if spec.origin and spec.has_location else None
        if counterpart is None:
            return spec
        folder = os.path.dirname(counterpart)
        if spec.submodule_search_locations is not None:
            folder = os.path.dirname(folder)
        redirected = PathFinder.find_spec(spec.name, [folder])
        if redirected is None:
            raise ModuleNotFoundError(f"No module named {spec.name!r}", name=spec.name)
        return redirected
