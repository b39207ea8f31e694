"""Appending records to a recording's files. Everything passes through redaction on its way."""

import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import pairwise
from pathlib import Path

import msgspec
from msgspec.structs import replace

from tracekit.core import jsonish
from tracekit.core.exchange import Exchange, Headers
from tracekit.core.jsonish import Json
from tracekit.core.version import __version__
from tracekit.store import layout
from tracekit.store.layout import Store
from tracekit.store.part import Part
from tracekit.store.records import (
    Closing,
    Facts,
    Header,
    Label,
    Opening,
    Record,
    Reservation,
    Source,
    StoredExchange,
)
from tracekit.store.redaction.deltas import redact_response
from tracekit.store.redaction.secrets import Secrets

# A file is read from its start, so it rolls over at this much content, before compression.
ROLL_BYTES = 8 << 20
_STAGED_FRAME_BYTES = 256 << 10

_pack = msgspec.msgpack.Encoder().encode


class Lane:
    """A writer's handle on a lane."""

    __slots__ = ("begun", "home", "opening")

    def __init__(self, opening: Opening) -> None:
        self.opening = opening
        self.home: int | None = None
        self.begun = 0

    def next_number(self) -> int:
        """Number an exchange as it begins, so that one which is never stored leaves a gap."""
        self.begun += 1
        return self.begun


class Writer:
    """The one writer of a series of files. It is safe to share between threads.

    A live writer puts each record on disk as it comes. A staged one publishes all of its files when it
    closes, or none.
    """

    def __init__(
        self,
        store: Store,
        header: Header,
        secrets: Secrets,
        amends: str | None = None,
        part_of: tuple[str, int] | None = None,
    ) -> None:
        self.id, self._next_part = part_of or (layout.new_stamp(), int(amends.rpartition(".")[2]) if amends else 0)
        self._never_rolls = bool(amends or part_of)
        self.secrets = secrets
        self._store, self._amends = store, amends
        self._header = replace(header, command=header.command and secrets.command(header.command))
        self._folder = os.path.dirname(amends) if amends else layout.folder_of(header.recording)
        self._lock = threading.Lock()
        self._part: Part | None = None
        self._staged: list[tuple[Path, Path]] = []
        self._open_homes: dict[str, int] = {}
        self._heads: dict[object, bytes] = {}
        self._claim: int | None = None

    @classmethod
    def staged(cls, store: Store, recording: str, secrets: Secrets, amends: str | None = None) -> "Writer":
        """With `amends`, a home's name, the records are read after that home's own."""
        return cls(store, Header(recording, time.time(), __version__, "staged"), secrets, amends)

    def __enter__(self) -> "Writer":
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        try:
            if not (failure and self._header.kind == "staged"):
                self.close()
        finally:
            self.discard()

    def open_lane(self, opening: Opening) -> Lane:
        """Nothing is written until `begin`, or the lane's first record."""
        return Lane(replace(opening, command=opening.command and self.secrets.command(opening.command)))

    def begin(self, lane: Lane) -> None:
        self._append(lane, lambda part, at: None)

    def reserve(self, scenario: str, trial: int) -> None:
        self._append(None, lambda part, at: Reservation(scenario, trial))

    def add_exchange(self, lane: Lane, exchange: Exchange) -> None:
        self._append(lane, lambda part, at: self._stored(exchange, part, at, lane.opening.started_at or 0))

    def add_source(self, lane: Lane, format: str, record: bytes) -> None:
        # Left whole: the compressor finds what runs share, and cutting would slow both writing and reading.
        self._append(lane, lambda part, at: Source(at, format, part.body([record], self.secrets.redact)))

    def add_facts(self, lane: Lane, facts: Json) -> None:
        self._append(lane, lambda part, at: Facts(at, self._facts(facts), lane.begun))

    def add_label(self, label: Label, facts: Json, beside: Lane | None = None) -> None:
        self._append(beside, lambda part, at: replace(label, facts=self._facts(facts) if facts else None))

    def close_lane(
        self,
        lane: Lane,
        ended_at: float | None = None,
        exit_status: int | None = None,
        problem: str | None = None,
        content: str = "",
        marks: bytes = b"",
    ) -> None:
        self._append(lane, lambda part, at: Closing(at, lane.begun, ended_at, exit_status, problem, content, marks))

    def reserve_file(self) -> int:
        """The number of a staged file that `filling` writes, perhaps in another process, and `close` publishes."""
        number, self._next_part = self._next_part, self._next_part + 1
        path = self._store.root / self._folder / layout.part_name(self.id, number, number)
        self._staged.append((layout.staging_path(path), path))
        return number

    def home_name(self, part: int) -> str:
        return f"{self._folder}/{self.id}.{part}"

    @contextmanager
    def filling(self, part: int) -> Iterator["Writer"]:
        other = Writer(self._store, self._header, self.secrets, part_of=(self.id, part))
        try:
            yield other
            other._finish_part()
        finally:
            other._staged = []
            other.discard()

    def in_current_file(self, lane: Lane) -> bool:
        return self._part is not None and lane.home == self._part.number

    def close(self) -> None:
        with self._lock:
            self._finish_part()
            while self._staged:
                written_to, path = self._staged.pop()
                written_to.replace(path)
            self._release()

    def discard(self) -> None:
        """Let go of the open file, and delete staged files that were not published."""
        if self._part:
            self._part.abandon()
            self._part = None
        for written_to, _ in self._staged:
            written_to.unlink(missing_ok=True)
            with suppress(OSError):
                written_to.parent.rmdir()
        self._staged = []
        self._release()

    def _release(self) -> None:
        if self._claim is not None:
            os.close(self._claim)
            self._claim = None

    def _facts(self, facts: Json) -> bytes:
        return self.secrets.redact(jsonish.dumps(facts).encode())

    def _append(self, lane: Lane | None, make: Callable[[Part, int], Record | None]) -> None:
        with self._lock:
            part = self._part_for(lane)
            try:
                home = part.number if lane is None or lane.home is None else lane.home
                if lane and lane.opening.id not in part.lanes:
                    part.lanes[lane.opening.id] = len(part.lanes)
                    part.records.append(replace(lane.opening, home=home))
                    part.roster.append((lane.opening.id, lane.opening.scenario, lane.opening.trial))
                if record := make(part, part.lanes[lane.opening.id] if lane else -1):
                    part.records.append(record)
                    part.content_bytes += 64
                if not part.staged or part.content_bytes - part.frame_start > _STAGED_FRAME_BYTES:
                    part.flush()
            except BaseException:
                # The stream and the piece numbers no longer match the disk, so the next record starts afresh.
                part.abandon()
                self._part = None
                raise
            if lane:
                lane.home = self._open_homes[lane.opening.id] = home
                if isinstance(record, Closing):
                    del self._open_homes[lane.opening.id]
                    part.last_requests.pop(record.lane, None)

    def _part_for(self, lane: Lane | None) -> Part:
        reach = [lane.home] if lane and lane.home is not None else []
        part = self._part
        # A staged lane is written in one go, so it can stay in one file however long it is.
        must_stay = part and part.staged and (self._never_rolls or reach)
        if part and (must_stay or (not part.is_full(ROLL_BYTES) and part.earliest <= min(reach, default=part.number))):
            return part
        self._finish_part()
        number = self._next_part
        self._next_part += 1
        earliest = min([number, *reach, *self._open_homes.values()])
        name = layout.amendment_path(self._amends) if self._amends else layout.part_name(self.id, number, earliest)
        path = self._store.make_folder(self._folder) / os.path.basename(name)
        try:
            self._part = Part(path, number, earliest, self._header)
        except FileNotFoundError:  # a prune took the folder or the file while it was empty
            self._store.make_folder(self._folder)
            self._part = Part(path, number, earliest, self._header)
        if self._claim is None:
            self._claim = self._part.claim()
        if self._part.staged:
            self._staged.append((self._part.written_to, self._part.path))
        return self._part

    def _finish_part(self) -> None:
        part, self._part = self._part, None
        if part:
            part.seal()

    def _stored(self, exchange: Exchange, part: Part, lane: int, lane_start: float) -> StoredExchange:
        # Headers go first, so that the credentials in them are known before the bodies are searched.
        address = (exchange.provider, exchange.upstream, exchange.method, exchange.path)
        route = self._head(address, exchange.request_headers)
        answer = self._head((exchange.status,), exchange.response_headers)
        times = [0, *(ms for ms, _ in exchange.chunks), exchange.ms]
        response = [exchange.response_body] if exchange.response_body else []
        return StoredExchange(
            lane=lane,
            number=exchange.number,
            at=round((exchange.started_at - lane_start) * 1000),
            route=part.body([route]),
            request=part.request(lane, exchange.request_body, self.secrets.redact),
            answer=part.body([answer]),
            response=part.body(response, lambda body: redact_response(body, self.secrets)),
            gaps=[later - earlier for earlier, later in pairwise(times)],
            sizes=[size for _, size in exchange.chunks[:-1]],
            transfer=exchange.transfer,
            error=self.secrets.text(exchange.error) if exchange.error else "",
            too_large=exchange.too_large,
        )

    def _head(self, fields: Sequence[str | int | None], headers: Headers) -> bytes:
        key = (*fields, *(pair for pair in headers if pair[0].lower() != "content-length"))
        if (head := self._heads.get(key)) is None:
            if len(self._heads) > 256:
                self._heads.clear()
            kept = self.secrets.headers(headers)
            safe = [self.secrets.url(field) if isinstance(field, str) else field for field in fields]
            head = self._heads[key] = _pack([*safe, kept])
        return head
