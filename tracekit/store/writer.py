"""Appending records to a recording's files. Everything passes through redaction on its way."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from itertools import pairwise
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec
from msgspec.structs import replace

from tracekit.core import jsonish
from tracekit.core.errors import TracekitError
from tracekit.core.exchange import Exchange, Headers
from tracekit.core.jsonish import Json
from tracekit.core.version import __version__
from tracekit.core.workspace import Diff, Verification
from tracekit.store import layout
from tracekit.store.clock import Clock
from tracekit.store.homes import MAX_REACH
from tracekit.store.layout import Store
from tracekit.store.publishing import Publication, delete_staged_files
from tracekit.store.records import (
    Changes,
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
from tracekit.store.redaction.workspaces import redact_diff, redact_verification, redact_workspace
from tracekit.store.segment import Segment

# A file is read from its start, so a new segment begins after this much content, before compression.
ROLL_BYTES = 8 << 20

_MAX_CACHED_HEADS = 256
# The lane position that is given for a record that belongs to no lane.
_NO_LANE = -1

_pack = msgspec.msgpack.Encoder().encode

# Makes a record, given the segment that it will go in and its lane's position there.
_MakeRecord = Callable[[Segment, int], Record]


class Lane:
    """A writer's handle on a lane."""

    __slots__ = ("begun", "busy_until", "home", "opening")

    def __init__(self, opening: Opening) -> None:
        self.opening = opening
        self.home: int | None = None  # None until it is first written
        self.begun = 0  # how many of its exchanges have begun
        self.busy_until = opening.started_at or 0  # when the last of them ended

    def next_number(self) -> int:
        """Number an exchange as it begins, so that one which is never stored leaves a gap."""
        self.begun += 1
        return self.begun


class ReservedSegment(NamedTuple):
    """A segment that a staged writer has set aside. It can be pickled, so that another process can fill it."""

    store: Store
    header: Header
    writer_id: str
    number: int
    home: str  # the name of the home of its lanes


class Writer:
    """The one writer of a series of segments. It is safe to share between threads.

    A live writer puts each record on disk as it comes. A staged one publishes all of its files when it
    closes, or none. The header's `kind` says which this is.
    """

    def __init__(
        self,
        store: Store,
        header: Header,
        secrets: Secrets,
        amends: str | None = None,
        *,
        publication: Publication | None = None,
        stamp: str | None = None,
    ) -> None:
        """Prepare to write a new series or, if `amends` names a home, an amendment to that home.

        With a `publication`, staged files are handed to that when the writer closes. `stamp` names and orders the
        files. By default, they come after all that the store has.
        """
        if stamp is None:
            clock = publication.clock if publication else Clock(store)
            if header.kind == "live" and clock.is_ahead:
                header = replace(header, not_before=clock.now())
            stamp = clock.stamp()
        self.id = stamp
        self.secrets = secrets
        self._store = store
        self._header = replace(header, command=self._redact_command(header.command))
        self._publication = publication
        self._amends = amends
        self._folder = os.path.dirname(amends) if amends else layout.folder_of(header.recording)
        self._next_segment = layout.segment_of(amends) if amends else 0
        self._never_rolls = bool(amends)

        self._lock = threading.Lock()
        self._segment: Segment | None = None
        self._unpublished: list[Path] = []  # the paths that the staged files will have
        self._open_homes: dict[str, int] = {}  # by id, for each lane that isn't closed
        self._active_lanes: set[str] = set()  # the ids of those with records in the latest segment
        self._reach = 0  # how many earlier segments its files reach back to, in all
        self._head_cache: dict[object, bytes] = {}
        self._claim: int | None = None  # a descriptor that keeps the first segment claimed

    @classmethod
    def staged(
        cls,
        store: Store,
        recording: str,
        secrets: Secrets,
        amends: str | None = None,
        publication: Publication | None = None,
        format: Literal[1, 2] = 1,
    ) -> "Writer":
        """Make a staged writer. With `amends`, a home's name, its records are read after that home's own."""
        clock = publication.clock if publication else Clock(store)
        header = Header(recording=recording, created_at=clock.now(), tracekit=__version__, kind="staged", format=format)
        return cls(store, header, secrets, amends, publication=publication, stamp=clock.stamp())

    def __enter__(self) -> "Writer":
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        """Close the writer. If the block failed, a staged writer publishes nothing."""
        try:
            if failure is None or self._header.kind == "live":
                self.close()
        finally:
            self.discard()

    def open_lane(self, opening: Opening) -> Lane:
        """Return a handle on a new lane. Nothing is written until `begin`, or the lane's first record."""
        workspace = opening.workspace and redact_workspace(opening.workspace, self.secrets)
        return Lane(replace(opening, command=self._redact_command(opening.command), workspace=workspace))

    def begin(self, lane: Lane) -> None:
        """Write a lane's opening without waiting for its first record."""
        self._append(lane, None)

    def reserve_trials(self, scenario: str, trial: int) -> None:
        """Keep other writers from using a scenario's trial numbers up to `trial`."""
        self._append(None, lambda segment, position: Reservation(scenario, trial))

    def add_exchange(self, lane: Lane, exchange: Exchange) -> None:
        def make_record(segment: Segment, position: int) -> StoredExchange:
            # Headers go first, so that the credentials in them are known before the bodies are searched.
            address = (exchange.provider, exchange.upstream, exchange.method, exchange.path)
            route = self._encode_head(address, exchange.request_headers)
            answer = self._encode_head((exchange.status,), exchange.response_headers)
            times_ms = [0, *(ms for ms, _ in exchange.chunks), exchange.ms]
            response_pieces = [exchange.response_body] if exchange.response_body else []
            started_ms = round((exchange.started_at - (lane.opening.started_at or 0)) * 1000)
            if not segment.staged:  # the clock may have stepped back since the lane began
                started_ms = max(started_ms, 0)
            ended_at = (lane.opening.started_at or 0) + (started_ms + exchange.ms) / 1000
            lane.busy_until = max(lane.busy_until, ended_at)
            return StoredExchange(
                lane=position,
                number=exchange.number,
                started_ms=started_ms,
                route=segment.encode_body([route]),
                request=segment.encode_request(position, exchange.request_pieces, self.secrets.redact),
                answer=segment.encode_body([answer]),
                response=segment.encode_body(response_pieces, lambda body: redact_response(body, self.secrets)),
                gaps=[max(later - earlier, 0) for earlier, later in pairwise(times_ms)],
                sizes=[size for _, size in exchange.chunks[:-1]],
                # msgspec leaves a default out only if it is the same object, which an unpickled string is not.
                transfer="whole" if exchange.transfer == "whole" else exchange.transfer,
                error=self.secrets.text(exchange.error) if exchange.error else "",
                too_large=exchange.too_large,
            )

        self._append(lane, make_record)

    def add_source(self, lane: Lane, format: str, record: bytes) -> None:
        """Store an imported run's own record."""

        def make_record(segment: Segment, position: int) -> Source:
            # Left whole: the compressor finds what runs share, and cutting would slow both writing and reading.
            return Source(position, format, segment.encode_body([record], self.secrets.redact))

        self._append(lane, make_record)

    def add_facts(self, lane: Lane, facts: Json) -> None:
        self._append(lane, lambda segment, position: Facts(position, self._encode_facts(facts), after=lane.begun))

    def add_changes(self, lane: Lane, diff: Diff, verification: Verification | None) -> None:
        """Store what a lane's command left in its workspace."""
        diff = redact_diff(diff, self.secrets)
        verification = verification and redact_verification(verification, self.secrets)
        self._append(lane, lambda segment, position: Changes(position, diff, verification))

    def add_label(self, label: Label, facts: Json, beside: Lane | None = None) -> None:
        """Store a label with these facts. With `beside`, it goes in a file that is read with that lane."""

        def make_record(segment: Segment, position: int) -> Label:
            verification = label.verification and redact_verification(label.verification, self.secrets)
            return replace(label, facts=self._encode_facts(facts) if facts else None, verification=verification)

        self._append(beside, make_record)

    def close_lane(
        self,
        lane: Lane,
        ended_at: float | None = None,
        exit_status: int | None = None,
        problem: str | None = None,
        content: str = "",
        checksums: bytes = b"",
    ) -> None:
        """Record that a lane is over. The arguments are described in `Closing`."""
        if ended_at and self._header.kind == "live":  # the clock may have stepped back meanwhile
            ended_at = max(ended_at, lane.busy_until)

        def make_record(segment: Segment, position: int) -> Closing:
            return Closing(
                lane=position,
                exchanges=lane.begun,
                ended_at=ended_at,
                exit_status=exit_status,
                problem=problem,
                content=content,
                checksums=checksums,
            )

        self._append(lane, make_record)

    def began_in_current_segment(self, lane: Lane) -> bool:
        """Tell whether a lane began in the segment that is being written."""
        return self._segment is not None and lane.home == self._segment.number

    def home_of(self, lane: Lane) -> str:
        """Return the name of the home of a lane that has been written."""
        return f"{self._folder}/{self.id}.{lane.home}"

    def reserve_segment(self) -> ReservedSegment:
        """Set a staged segment aside. `Writer.filling` writes it, and this writer's `close` publishes it."""
        number = self._free_segment_number()
        self._next_segment += 1
        self._unpublished.append(self._store.root / self._folder / layout.segment_name(self.id, number, number))
        home = f"{self._folder}/{self.id}.{number}"
        return ReservedSegment(store=self._store, header=self._header, writer_id=self.id, number=number, home=home)

    @classmethod
    @contextmanager
    def filling(cls, reserved: ReservedSegment, secrets: Secrets) -> Iterator["Writer"]:
        """Yield a writer of just the reserved segment, and seal the segment at the end of the block."""
        writer = cls(reserved.store, reserved.header, secrets, stamp=reserved.writer_id)
        writer._next_segment = reserved.number
        writer._never_rolls = True
        try:
            yield writer
            writer._seal_segment()
        finally:
            # It is for the writer that reserved the file to publish or delete it.
            writer._unpublished = []
            writer.discard()

    def close(self) -> None:
        """Seal the open segment, and publish any staged files or hand them to the publication."""
        with self._lock:
            self._seal_segment()
            with nullcontext(self._publication) if self._publication else Publication(self._store) as publication:
                publication.add(self._unpublished)
                self._unpublished = []
            self._release_claim()

    def discard(self) -> None:
        """Close the open segment without sealing it, and delete staged files that were not published."""
        if self._segment:
            self._segment.abandon()
            self._segment = None
        delete_staged_files(self._unpublished)
        self._unpublished = []
        self._release_claim()

    def _release_claim(self) -> None:
        if self._claim is not None:
            os.close(self._claim)
            self._claim = None

    def _append(self, lane: Lane | None, make_record: _MakeRecord | None) -> None:
        """Add a record, after its lane's opening if the segment lacks that.

        The record is made under the lock, since it refers to the lanes and pieces of the segment that it goes in.
        """
        with self._lock:
            home = lane.home if lane else None
            segment = self._segment_for(home)
            if home is None:
                home = segment.number
            record = None
            try:
                position = segment.declare_lane(lane.opening, home) if lane else _NO_LANE
                if make_record:
                    record = make_record(segment, position)
                    segment.add(record)
                segment.flush_if_due()
            except BaseException:
                # The stream and the piece numbers no longer match the disk, so the next record starts a new segment.
                self._abandon(segment)
                raise
            if self._claim is None:
                self._claim = segment.keep_claim()
            if lane is None:
                return
            lane.home = home
            self._active_lanes.add(lane.opening.id)
            if isinstance(record, Closing):
                self._open_homes.pop(lane.opening.id, None)
                segment.forget_last_request(position)
            else:
                self._open_homes[lane.opening.id] = home

    def _abandon(self, segment: Segment) -> None:
        segment.abandon()
        self._segment = None
        if not (segment.has_records or segment.staged):  # it has left no file, so its number is free
            self._next_segment = segment.number
            self._reach -= segment.number - segment.earliest

    def _segment_for(self, home: int | None) -> Segment:
        """Return the segment for the next record. `home` is that of the record's lane, if it has one yet."""
        if self._segment and self._can_continue(self._segment, home):
            return self._segment
        # A harness leaves its lanes open to the end, so a segment reaches back only to those that are in use. When a
        # quiet one wakes, the next reaches back to all, or each of them might need a segment of its own.
        has_woken = self._segment is None or (home is not None and home < self._segment.earliest)
        lane_ids = self._open_homes.keys() if has_woken else self._open_homes.keys() & self._active_lanes
        homes = [self._open_homes[lane_id] for lane_id in lane_ids]
        self._seal_segment()
        return self._start_segment(homes if home is None else [*homes, home])

    def _can_continue(self, segment: Segment, home: int | None) -> bool:
        # A staged lane is written in one go, so it can stay in one file however long it is.
        if segment.staged and (self._never_rolls or home is not None):
            return True
        if segment.is_full(ROLL_BYTES):
            return False
        # A reader looks for a lane only in the files whose names reach back to its home.
        return home is None or segment.earliest <= home

    def _start_segment(self, homes: list[int]) -> Segment:
        """Begin a segment that can take records of lanes with these homes."""
        number = self._free_segment_number()
        earliest = min([number, *homes])
        if self._reach + number - earliest > MAX_REACH:
            raise TracekitError("runs have been open for more segments than can be read; begin a new recording")
        if self._amends:
            name = os.path.basename(layout.amendment_path(self._amends, self.id))
        else:
            name = layout.segment_name(self.id, number, earliest)
        path = self._store.make_folder(self._folder) / name
        try:
            segment = Segment(path, number=number, earliest=earliest, header=self._header)
        except FileNotFoundError:  # a prune took the folder or the file while it was empty
            self._store.make_folder(self._folder)
            segment = Segment(path, number=number, earliest=earliest, header=self._header)
        self._segment = segment
        self._next_segment += 1
        self._reach += number - earliest
        self._active_lanes = set()
        if segment.staged:
            self._unpublished.append(path)
        return segment

    def _free_segment_number(self) -> int:
        if self._next_segment > layout.MAX_SEGMENT:
            raise TracekitError(f"one writer can have only {layout.MAX_SEGMENT + 1:,} segments; begin a new recording")
        return self._next_segment

    def _seal_segment(self) -> None:
        segment = self._segment
        # Cleared first, so that a segment is not used again after it has failed to seal.
        self._segment = None
        if segment:
            segment.seal()

    def _redact_command(self, command: list[str] | None) -> list[str] | None:
        return self.secrets.command(command) if command else command

    def _encode_facts(self, facts: Json) -> bytes:
        return self.secrets.redact(jsonish.dumps(facts).encode())

    def _encode_head(self, fields: Sequence[str | int | None], headers: Headers) -> bytes:
        """Redact and pack an exchange's `route` or `answer`. Most exchanges repeat an earlier one, so it is cached."""
        # The length differs each time, and isn't stored.
        headers_but_length = [pair for pair in headers if pair[0].lower() != "content-length"]
        key = (*fields, *headers_but_length)
        head = self._head_cache.get(key)
        if head is None:
            if len(self._head_cache) > _MAX_CACHED_HEADS:
                self._head_cache.clear()
            safe_headers = self.secrets.headers(headers)
            safe_fields = [self.secrets.url(field) if isinstance(field, str) else field for field in fields]
            head = _pack([*safe_fields, safe_headers])
            self._head_cache[key] = head
        return head
