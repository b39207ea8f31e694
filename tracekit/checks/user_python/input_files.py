"""The files that the user's Python has read, so that a process which goes on running can notice a change to one.

The list can't be complete, since a check may also read a database or the environment. No cache relies on it.
"""

import os
import sys
from collections.abc import Iterable
from functools import cache
from typing import Any

from tracekit.store.layout import CACHE

# The size and time of change of a file, or None if it isn't there.
Stamp = tuple[int, int] | None

_SYSTEM_FOLDERS = ("/dev/", "/proc/", "/sys/", os.path.dirname(os.__file__) + os.sep)
_IGNORED_FOLDER_NAMES = {"site-packages", "dist-packages", "__pycache__", CACHE}


def stamp_of(path: str) -> Stamp:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return status.st_size, status.st_ctime_ns


class InputFiles:
    """The files that were opened for reading while `is_listening` was set."""

    def __init__(self) -> None:
        self.is_listening = False
        self._stamps: dict[str, Stamp] = {}
        self._written: set[str] = set()

    @property
    def paths(self) -> set[str]:
        """Their paths. What a check writes is no input, or watching it would grade for ever."""
        return set(self._stamps) - self._written

    def add(self, paths: Iterable[str]) -> None:
        for path in paths:
            if path in self._stamps or path.startswith(_SYSTEM_FOLDERS):
                continue
            if _IGNORED_FOLDER_NAMES.isdisjoint(path.split(os.sep)):
                self._stamps[path] = stamp_of(path)

    def take_changes(self) -> bool:
        """Say whether any has changed since it was read, or since this was last called."""
        stamps = {path: stamp_of(path) for path in self.paths}
        has_changed = any(stamp != self._stamps[path] for path, stamp in stamps.items())
        self._stamps.update(stamps)
        return has_changed

    def on_audit_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event != "open" or not self.is_listening:
            return
        file, _, flags = arguments
        if isinstance(file, int):
            return
        path = os.path.abspath(os.fsdecode(file))
        if flags & (os.O_WRONLY | os.O_RDWR):
            self._written.add(path)
        else:
            self.add([path])


INPUT_FILES = InputFiles()


@cache
def install_hook() -> None:
    """Have Python report each file that is opened. A hook can't be removed, so this waits for a Python check."""
    sys.addaudithook(INPUT_FILES.on_audit_event)
