"""The versions of installed packages, for cache keys. `importlib.metadata` would add 30 ms to every command."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from importlib.util import find_spec

_METADATA_SUFFIXES = (".dist-info", ".egg-info")


def package_versions(*names: str) -> list[str]:
    """Return text that changes with the version of any of these packages. Give their names with underscores."""
    prefixes = tuple(f"{name}-" for name in names)
    installed = {name.lower() for _, name in _metadata_folders(tuple(sys.path))}
    return sorted(name for name in installed if name.startswith(prefixes))


def plugin_versions(*groups: str) -> list[bytes]:
    """Return content that changes with any package that has entry points in these groups.

    It takes in each entry point's module, since a plugin that is being written changes without a new version.
    """
    contents = set()
    for parent, name in _metadata_folders(tuple(sys.path)):
        folder = os.path.join(parent, name)
        entry_points = _read(f"{folder}/entry_points.txt")
        if b"tracekit." not in entry_points:
            continue
        for module in _modules_in(entry_points.decode(errors="replace"), groups):
            metadata = _read(f"{folder}/METADATA") or _read(f"{folder}/PKG-INFO")
            contents.add(b"\0".join([os.fsencode(name), entry_points, metadata, _source_of(module)]))
    return sorted(contents)


@lru_cache(maxsize=1)
def _metadata_folders(search_path: tuple[str, ...]) -> list[tuple[str, str]]:
    """Return the parent and the name of each installed package's metadata folder."""
    folders = []
    for parent in search_path:
        with suppress(OSError):
            folders += [(parent, name) for name in os.listdir(parent or ".") if name.endswith(_METADATA_SUFFIXES)]
    return folders


def _modules_in(entry_points: str, groups: tuple[str, ...]) -> Iterator[str]:
    group = None
    for line in map(str.strip, entry_points.splitlines()):
        target = re.search(r"=\s*([\w.]+)", line)
        if line.startswith("["):
            group = line.strip("[]")
        elif group in groups and target:
            yield target[1]


def _source_of(module: str) -> bytes:
    """Read a module's source without importing it or its packages."""
    package, *inner_names = module.split(".")
    with suppress(ImportError, ValueError):
        spec = find_spec(package)
        if spec and spec.origin and not inner_names:
            return _read(spec.origin)
        if spec and spec.submodule_search_locations:
            path = os.path.join(next(iter(spec.submodule_search_locations)), *inner_names)
            return _read(f"{path}.py") or _read(f"{path}/__init__.py")
    return b""


def _read(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except OSError:
        return b""
