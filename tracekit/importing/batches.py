"""Writing an import a file at a time, on every core. Searching for secrets is most of what an import costs."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Generic, TypeVar

from tracekit.core.workers import forked, usable_cores
from tracekit.store import writer as writer_module
from tracekit.store.writer import Writer

T = TypeVar("T")
# More would only wait for the one process that reads.
_MAX_WORKERS = 4


class Batches(Generic[T]):
    """Gathers lanes for a staged writer, which must be closed after this is. Each full file gets a worker."""

    def __init__(self, writer: Writer, write: Callable[[T, Writer], None]) -> None:
        """`write` adds one whole lane."""
        self._writer, self._write = writer, write
        self._workers = min(usable_cores(), _MAX_WORKERS)
        self._running: deque[tuple[ExitStack, Iterator[None]]] = deque()
        self._lanes: list[T] = []
        self._part = self._size = 0

    def __enter__(self) -> "Batches[T]":
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        try:
            if not failure:
                if self._lanes:
                    self._write_file(self._lanes)
                self._await(0)
        finally:
            for worker, _results in self._running:
                worker.close()

    def add(self, lane: T, size: int) -> str:
        """Gives the home that the lane will have."""
        if self._lanes and self._size + size > writer_module.ROLL_BYTES:
            self._hand_over()
        if not self._lanes:
            self._part = self._writer.reserve_file()
        self._lanes.append(lane)
        self._size += size
        return self._writer.home_name(self._part)

    def _hand_over(self) -> None:
        if self._workers < 2:
            self._write_file(self._lanes)
        else:
            self._await(self._workers - 1)
            worker = ExitStack()
            self._running.append((worker, worker.enter_context(forked(map(self._write_file, [self._lanes])))))
        self._lanes, self._size = [], 0

    def _await(self, at_most: int) -> None:
        while len(self._running) > at_most:
            worker, results = self._running.popleft()
            with worker:
                next(results)

    def _write_file(self, lanes: list[T]) -> None:
        with self._writer.filling(self._part) as file:
            for lane in lanes:
                self._write(lane, file)
