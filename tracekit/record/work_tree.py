"""Noticing that trials without a workspace change the files that the next trial begins with."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from tracekit.core import git
from tracekit.core.text import some_of
from tracekit.workspaces.files import FileState, state_of
from tracekit.workspaces.ignoring import ALWAYS_IGNORED


class WorkTreeWatch:
    """Warns, once, if the git work tree around a folder changes while trials are still to finish."""

    def __init__(self, folder: Path, store: Path, *, trials: int, remedy: str, warn: Callable[[str], None]) -> None:
        self._top = git.top_folder(folder)
        self._store = store.resolve()
        self._trials_left = trials
        self._remedy = remedy
        self._warn = warn
        self._before = self._state(self._top) if self._top else {}

    async def after_trial(self) -> None:
        self._trials_left -= 1
        if self._top is None or self._trials_left <= 0:
            return
        now = await asyncio.to_thread(self._state, self._top)
        changed = sorted({name for name, _ in now.items() ^ self._before.items()})
        if changed and self._top:
            self._top = None
            self._warn(
                f"a trial changed the git work tree ({some_of(changed)}), so the trials don't begin with the same "
                f"files; {self._remedy} gives each a fresh copy"
            )

    def _state(self, top: Path) -> dict[str, FileState | str | None]:
        """Return the commit, and the state of each file that differs from it. A deleted file has None."""
        states: dict[str, FileState | str | None] = {"HEAD": git.commit_of("HEAD", top)}
        for name in git.uncommitted_paths(top):
            path = top / name
            if path.is_relative_to(self._store) or not ALWAYS_IGNORED.isdisjoint(name.split("/")):
                continue
            states[name] = None
            with suppress(OSError):
                states[name] = state_of(path) if path.is_file() else None
        return states
