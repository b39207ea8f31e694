"""The time by which a store's files are ordered. It never goes back, whatever the machine's clock does."""

import time
from collections.abc import Iterable
from contextlib import suppress

from tracekit.core.errors import TracekitError
from tracekit.store.layout import LAST_TIME, Store, StoreFile, last_stamp_time, new_stamp, parse_name
from tracekit.store.reader import read_outline
from tracekit.store.records import Header, Opening, StoredExchange

# More than the rounding of any stored time, so that what comes later never ties.
_STEP_SECONDS = 0.001


class Clock:
    """The machine's time or, if that is behind, a moment after all that a store has."""

    def __init__(self, store: Store) -> None:
        self._floor = 0.0
        # A store that can't be read must not stop a recording.
        with suppress(OSError, TracekitError):
            files = store.files()
            self._floor = last_stamp_time(files) + _STEP_SECONDS
            self._floor = max(self._floor, _last_recorded_time(store, files) + _STEP_SECONDS)

    @property
    def is_ahead(self) -> bool:
        """Whether the store has a time that the machine's clock hasn't reached."""
        return self._floor > time.time() + 2 * _STEP_SECONDS

    def now(self) -> float:
        self._floor = max(self._floor, time.time())
        return self._floor

    def stamp(self) -> str:
        """Make a name that sorts after all those of the store, and those made before."""
        stamp = new_stamp(not_before=self.now())
        self._floor += 2e-6  # a stamp counts microseconds
        return stamp


def _last_recorded_time(store: Store, files: Iterable[StoreFile]) -> float:
    """Return when the newest writer's last run or exchange began. A recorder goes on long after it is named."""
    segments = []
    for file in files:
        name = parse_name(file.path)
        if name and not name.amendment:
            segments.append((name.writer, name.segment, file))
    if not segments:
        return 0
    *_, file = max(segments)
    records = read_outline(store, file)
    if not records or not isinstance(records[0], Header) or records[0].kind != "live":
        return 0
    starts = [record.started_at or 0 for record in records if isinstance(record, Opening)]
    exchange_starts = [
        starts[record.lane] + record.started_ms / 1000
        for record in records
        if isinstance(record, StoredExchange) and 0 <= record.lane < len(starts)
    ]
    return max((moment for moment in starts + exchange_starts if moment < LAST_TIME), default=0)
