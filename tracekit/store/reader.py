"""Reading lanes back from their files."""

from itertools import accumulate
from typing import NamedTuple

import msgspec
from msgspec import Struct

from tracekit.core.exchange import Exchange, Headers
from tracekit.store import layout
from tracekit.store.frames import Condition, read_frames
from tracekit.store.layout import Home, Store, StoreFile
from tracekit.store.records import (
    AnyRecord,
    Body,
    Closing,
    Facts,
    Header,
    Label,
    Opening,
    Reservation,
    Source,
    StoredExchange,
)

_records = msgspec.msgpack.Decoder(list[AnyRecord]).decode
_route = msgspec.msgpack.Decoder(tuple[str, str, str, str, Headers]).decode
_answer = msgspec.msgpack.Decoder(tuple[int | None, Headers]).decode


class StoredLane(Struct):
    header: Header
    opening: Opening
    exchanges: list[Exchange] = []
    source: tuple[str, bytes] | None = None  # an import's format and record
    facts: list[Facts] = []
    closing: Closing | None = None

    @property
    def problem(self) -> str | None:
        """Why the lane doesn't show its runs to their end."""
        if self.closing is None or any(one.number > self.closing.exchanges for one in self.exchanges):
            return "it was never closed: it is still being recorded, or the recorder was killed"
        if lost := self.closing.exchanges - len(self.exchanges):
            return f"{lost} of its exchanges could not be stored or read"
        return self.closing.problem


class Fault(Struct, frozen=True):
    """A file that couldn't be read to its end."""

    path: str
    problem: str
    # Runs may be missing altogether. A torn record only leaves its own run incomplete.
    is_damage: bool


class Contents(NamedTuple):
    lanes: list[StoredLane]
    labels: list[Label]
    faults: list[Fault]


class FileRecords(NamedTuple):
    records: list[AnyRecord]
    condition: Condition
    fault: Fault | None


def read_records(store: Store, file: StoreFile) -> FileRecords:
    records: list[AnyRecord] = []
    try:
        payloads, condition, good_bytes = read_frames(store.read(file), f"{store}/{file.path}")
        for payload in payloads:
            records += _records(payload)
    except FileNotFoundError:
        return FileRecords([], "sealed", None)
    except (OSError, msgspec.DecodeError) as error:
        return FileRecords(records, "damaged", Fault(file.path, f"can't be read: {error}", True))
    # Without its header, nothing says how much a file held.
    was_closed = isinstance(records[0], Header) and records[0].kind == "staged" if records else file.size > 0
    fault = None
    if condition == "damaged" or (was_closed and condition != "sealed"):
        fault = Fault(file.path, f"is damaged from byte {good_bytes:,}; what comes before is read", True)
    elif condition == "torn":
        fault = Fault(file.path, "ends in a torn record; what comes before is read", False)
    return FileRecords(records, condition, fault)


def read_home(store: Store, home: Home) -> Contents:
    lanes: dict[str, StoredLane] = {}
    contents = Contents([], [], [])
    for file in home.files:
        records, _, fault = read_records(store, file)
        try:
            _gather(records, home.segment, lanes, contents.labels)
        except (LookupError, msgspec.DecodeError):
            fault = Fault(file.path, "is damaged: a record refers to one that isn't there", True)
        if fault:
            contents.faults.append(fault)
    for lane in lanes.values():
        # An amendment may hold an exchange again.
        lane.exchanges = [one for _, one in sorted({one.number: one for one in lane.exchanges}.items())]
        contents.lanes.append(lane)
    return contents


def highest_trials(store: Store, recording: str) -> dict[str, int]:
    """For each scenario that a recording has or has reserved, its last trial."""
    highest: dict[str, int] = {}
    for file in store.files(layout.folder_of(recording)):
        for record in read_records(store, file).records:
            if isinstance(record, Opening | Reservation) and record.scenario:
                highest[record.scenario] = max(highest.get(record.scenario, 0), record.trial)
    return highest


def _gather(records: list[AnyRecord], home: int | None, lanes: dict[str, StoredLane], labels: list[Label]) -> None:
    pieces: list[bytes] = []
    declared: list[StoredLane] = []
    last_requests: dict[int, list[bytes]] = {}

    def resolve(body: Body) -> list[bytes]:
        resolved = []
        for item in body:
            if isinstance(item, bytes):
                pieces.append(item)
                resolved.append(item)
            elif item >= 0:
                resolved.append(pieces[item])
        return resolved

    for record in records:
        if isinstance(record, StoredExchange):
            lane = declared[record.lane]
            provider, upstream, method, path, request_headers = _route(b"".join(resolve(record.route)))
            shared = -min(record.request[0], 0) if record.request and isinstance(record.request[0], int) else 0
            request = last_requests.get(record.lane, [])[:shared] + resolve(record.request)
            last_requests[record.lane] = request
            status, response_headers = _answer(b"".join(resolve(record.answer)))
            body = b"".join(resolve(record.response))
            *arrivals, ms = accumulate(record.gaps or [0])
            exchange = Exchange(
                number=record.number,
                started_at=(lane.opening.started_at or 0) + record.at / 1000,
                provider=provider,
                upstream=upstream,
                method=method,
                path=path,
                request_headers=request_headers,
                request_pieces=request,
                status=status,
                response_headers=response_headers,
                response_body=body,
                chunks=list(zip(arrivals, [*record.sizes, max(len(body) - sum(record.sizes), 0)], strict=False)),
                ms=ms,
                transfer=record.transfer,
                error=record.error,
                too_large=record.too_large,
            )
            lane.exchanges.append(exchange)
        elif isinstance(record, Opening):
            if not isinstance(header := records[0], Header):
                raise LookupError
            lane = StoredLane(header, record)
            # Another home's lane is still followed, since later records may use its pieces.
            declared.append(lanes.setdefault(record.id, lane) if home in (None, record.home) else lane)
        elif isinstance(record, Source):
            declared[record.lane].source = (record.format, b"".join(resolve(record.body)))
        elif isinstance(record, Closing):
            declared[record.lane].closing = record
        elif isinstance(record, Facts):
            declared[record.lane].facts.append(record)
        elif isinstance(record, Label):
            labels.append(record)
