"""Names for recordings, and trial numbers within one."""

import os
import time

from tracekit.core.errors import TracekitError

LATEST = "latest"


def recording_name(chosen: str | None, prefix: str = "") -> str:
    if chosen is None:
        return f"{prefix}{'-' * bool(prefix)}{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}"
    if chosen == LATEST or not chosen.strip() or not chosen.isprintable():
        raise TracekitError(f"{chosen!r} can't name a recording; choose printable text other than {LATEST!r}")
    return chosen


class TrialNumbers:
    """Hands out a recording's trial numbers, continuing from those that it had before."""

    def __init__(self, before: dict[str, int]) -> None:
        self._before = before
        self._highest = dict(before)
        self._offsets: dict[str, int] = {}

    def next(self, scenario: str) -> int:
        self._highest[scenario] = self._highest.get(scenario, 0) + 1
        return self._highest[scenario]

    def given(self, scenario: str, trial: int) -> int:
        """The trial that a harness or a file calls `trial`. One that counts from 1 again is moved on."""
        before = self._before.get(scenario, 0)
        trial += self._offsets.setdefault(scenario, before if trial <= before else 0)
        self._highest[scenario] = max(self._highest.get(scenario, 0), trial)
        return trial
