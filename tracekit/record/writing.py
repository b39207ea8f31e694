"""The order of a recorder's writes, which keeps the slow ones off the event loop."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor


class WriteQueue:
    """Does writes in the order in which they are given. A write must report its own faults.

    A quick one is done at once, so that it is on disk before the next request is read. A slow one is done in a
    thread, and so is every write that would have to wait for it.
    """

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="tracekit-writer")
        self._last: Future[None] | None = None

    def add(self, write: Callable[[], None], *, is_slow: bool = False) -> None:
        if is_slow or self._is_busy:
            self._last = self._thread.submit(write)
        else:
            write()

    def unfinished(self) -> "asyncio.Future[None] | None":
        """Return a future for the writes so far, or None if they are done."""
        return asyncio.wrap_future(self._last) if self._last and self._is_busy else None

    def close(self) -> None:
        """Wait for all writes."""
        self._thread.shutdown()

    @property
    def _is_busy(self) -> bool:
        return self._last is not None and not self._last.done()
