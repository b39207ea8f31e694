"""Writing an import one segment at a time, on several cores. Searching for secrets is most of what an import costs."""

from collections import deque
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, Generic, TypeVar

from tracekit.core.processes import ProcessPool, process_pool
from tracekit.core.workers import usable_cores
from tracekit.store import writer as writer_module
from tracekit.store.redaction.secrets import Secrets
from tracekit.store.writer import ReservedSegment, Writer

PendingLane = TypeVar("PendingLane")

# More would only wait for the one process that reads.
_MAX_WORKERS = 4


class _Batch(Generic[PendingLane]):
    """The lanes that will go in one segment."""

    def __init__(self, segment: ReservedSegment, write_lane: Callable[[PendingLane, Writer], None]) -> None:
        self.segment = segment
        self.lanes: list[PendingLane] = []
        self.size = 0
        self._write_lane = write_lane

    def write(self, secrets: Secrets) -> None:
        with Writer.filling(self.segment, secrets) as writer:
            for lane in self.lanes:
                self._write_lane(lane, writer)


class BatchWriter(Generic[PendingLane]):
    """A buffer that gathers lanes into segments, and has a worker process write each full one.

    The last segment is written in this process, so a small import starts no workers. The segments belong to a staged
    writer, which must be closed after this is.
    """

    def __init__(self, writer: Writer, write_lane: Callable[[PendingLane, Writer], None]) -> None:
        """Prepare to write with `write_lane`, which adds one whole lane. It and the lanes must be picklable."""
        self._writer = writer
        self._write_lane = write_lane
        self._batch: _Batch[PendingLane] | None = None
        self._workers = min(usable_cores(), _MAX_WORKERS)
        self._pool: ProcessPool | None = None
        self._pool_stack = ExitStack()
        self._tickets: deque[int] = deque()

    def __enter__(self) -> "BatchWriter[PendingLane]":
        return self

    def __exit__(self, failure: type[BaseException] | None, *details: Any) -> None:
        """Finish writing or, if the block failed, stop the workers. Either way, none is running afterwards."""
        if failure:
            self._pool_stack.__exit__(failure, *details)
            return
        with self._pool_stack:
            if self._batch:
                self._batch.write(self._writer.secrets)
            while self._pool and self._tickets:
                self._pool.result(self._tickets.popleft())

    def add(self, lane: PendingLane, size: int) -> str:
        """Add a lane that takes about `size` bytes. Returns the name of the home that it will have."""
        if self._batch and self._batch.size + size > writer_module.ROLL_BYTES:
            self._hand_over(self._batch)
            self._batch = None
        if self._batch is None:
            self._batch = _Batch(self._writer.reserve_segment(), self._write_lane)
        self._batch.lanes.append(lane)
        self._batch.size += size
        return self._batch.segment.home

    def _hand_over(self, batch: _Batch[PendingLane]) -> None:
        if self._workers < 2:
            batch.write(self._writer.secrets)
            return
        if self._pool is None:
            self._pool = self._pool_stack.enter_context(process_pool(self._workers))
        # So that a failure stops the import soon.
        if len(self._tickets) == self._workers:
            self._pool.result(self._tickets.popleft())
        # Each job carries the secrets, since more may have been learned after the workers started.
        self._tickets.append(self._pool.submit(batch.write, self._writer.secrets))
