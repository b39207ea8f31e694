"""Reading lanes back from a store's files."""

from collections.abc import Hashable
from itertools import accumulate
from typing import NamedTuple

import msgspec
from msgspec import Struct

from tracekit.core.exchange import Exchange, Headers, Pieces
from tracekit.store.frames import Condition, read_frames
from tracekit.store.layout import Home, Store, StoreFile
from tracekit.store.records import AnyRecord, Body, Closing, Facts, Header, Label, Opening, Source, StoredExchange

_decode_records = msgspec.msgpack.Decoder(list[AnyRecord]).decode
_decode_route = msgspec.msgpack.Decoder(tuple[str, str, str, str, Headers]).decode
_decode_answer = msgspec.msgpack.Decoder(tuple[int | None, Headers]).decode


class StoredLane(Struct):
    """A lane as it was read back, with its records from all of its files."""

    header: Header
    opening: Opening
    exchanges: list[Exchange] = []
    source: tuple[str, bytes] | None = None  # an import's format and record
    facts: list[Facts] = []
    closing: Closing | None = None

    @property
    def problem(self) -> str | None:
        """Why the lane's runs are incomplete, or None if they are complete."""
        if self.closing is None or any(exchange.number > self.closing.exchanges for exchange in self.exchanges):
            return "it was never closed: it is still being recorded, or the recorder was killed"
        lost = self.closing.exchanges - len(self.exchanges)
        if lost:
            return f"{lost} of its exchanges could not be stored or read"
        return self.closing.problem

    @property
    def failed_launch(self) -> Hashable | None:
        """A key that the lanes of one launch share, if its command exited with a failing status. Otherwise None."""
        if self.closing is None or not self.closing.exit_status:
            return None
        command = tuple(self.opening.command or ())
        return self.header.created_at, self.opening.launch_trial, command, self.closing.exit_status


class Fault(Struct, frozen=True):
    """A report of a file that couldn't be read to its end."""

    path: str
    problem: str
    # With damage, runs may be missing altogether. A torn record only leaves its own run incomplete.
    is_damage: bool


class HomeContents(NamedTuple):
    """Everything that was read from one home's files."""

    lanes: list[StoredLane]
    labels: list[Label]
    faults: list[Fault]
    # The failed launches that also have lanes in other homes, by `StoredLane.failed_launch`.
    shared_launches: frozenset[Hashable] = frozenset()


class FileRecords(NamedTuple):
    """The readable records of one file, and what kept the rest from being read."""

    records: list[AnyRecord]
    condition: Condition
    fault: Fault | None


def read_records(store: Store, file: StoreFile) -> FileRecords:
    """Read a file's records, up to any damage. Raises StoreChanged if it is no longer as it was listed."""
    records: list[AnyRecord] = []
    try:
        payloads, condition, good_bytes = read_frames(store.read(file), f"{store}/{file.path}")
        for payload in payloads:
            records += _decode_records(payload)
    except (OSError, msgspec.DecodeError) as error:
        return FileRecords(records, "damaged", Fault(file.path, f"can't be read: {error}", is_damage=True))
    fault = None
    if condition == "damaged" or (condition != "sealed" and _should_be_sealed(records, file)):
        fault = Fault(file.path, f"is damaged from byte {good_bytes:,}; what comes before is read", is_damage=True)
    elif condition == "torn":
        fault = Fault(file.path, "ends in a torn record; what comes before is read", is_damage=False)
    return FileRecords(records, condition, fault)


def _should_be_sealed(records: list[AnyRecord], file: StoreFile) -> bool:
    """Tell whether a missing seal means damage, as it does in a staged file."""
    if not records:
        # Without its header, nothing says how much the file held.
        return file.size > 0
    return isinstance(records[0], Header) and records[0].kind == "staged"


def read_home(store: Store, home: Home) -> HomeContents:
    """Read the lanes that began in a home, and the labels in its files."""
    lanes: dict[str, StoredLane] = {}
    labels: list[Label] = []
    faults = []
    shared_launches: set[Hashable] = set()
    for file in home.files:
        records, _, fault = read_records(store, file)
        reader = _FileReader(home.segment, lanes, labels)
        try:
            reader.read(records)
        except (LookupError, msgspec.DecodeError):
            fault = Fault(file.path, "is damaged: a record refers to one that isn't there", is_damage=True)
        if fault:
            faults.append(fault)
        # A launch's lanes are closed together, so the file that closes one of them has the others too.
        shared_launches.update(lane.failed_launch for lane in reader.lanes_of_other_homes if lane.failed_launch)
    for lane in lanes.values():
        # An amendment may hold an exchange again, and then the later copy counts.
        by_number = {exchange.number: exchange for exchange in lane.exchanges}
        lane.exchanges = [by_number[number] for number in sorted(by_number)]
    return HomeContents(list(lanes.values()), labels, faults, frozenset(shared_launches))


class _FileReader:
    """One pass over a file's records, which adds them to a home's `lanes` (by id) and `labels`."""

    def __init__(self, home_segment: int | None, lanes: dict[str, StoredLane], labels: list[Label]) -> None:
        self.lanes_of_other_homes: list[StoredLane] = []
        self._home_segment = home_segment
        self._lanes = lanes
        self._labels = labels
        self._declared: list[StoredLane] = []  # by position in the file
        self._pieces: list[bytes] = []  # by number
        self._last_requests: dict[int, Pieces] = {}  # by lane position

    def read(self, records: list[AnyRecord]) -> None:
        """Add the records in order. Raises LookupError if one refers to a missing header, lane or piece."""
        for record in records:
            if isinstance(record, StoredExchange):
                lane = self._declared[record.lane]
                lane.exchanges.append(self._exchange(record, lane.opening.started_at or 0))
            elif isinstance(record, Opening):
                self._declare(record, header=records[0])
            elif isinstance(record, Source):
                self._declared[record.lane].source = (record.format, b"".join(self._resolve(record.body)))
            elif isinstance(record, Closing):
                self._declared[record.lane].closing = record
            elif isinstance(record, Facts):
                self._declared[record.lane].facts.append(record)
            elif isinstance(record, Label):
                self._labels.append(record)

    def _declare(self, opening: Opening, header: AnyRecord) -> None:
        if not isinstance(header, Header):
            raise LookupError
        lane = StoredLane(header, opening)
        if self._home_segment in (None, opening.home):
            lane = self._lanes.setdefault(opening.id, lane)
        else:
            self.lanes_of_other_homes.append(lane)
        # Another home's lane is still followed, since later records may use its pieces.
        self._declared.append(lane)

    def _exchange(self, record: StoredExchange, lane_started_at: float) -> Exchange:
        # Pieces are numbered as they come, so the four bodies must be resolved in this order.
        provider, upstream, method, path, request_headers = _decode_route(b"".join(self._resolve(record.route)))
        request_pieces = self._resolve_request(record)
        status, response_headers = _decode_answer(b"".join(self._resolve(record.answer)))
        response_body = b"".join(self._resolve(record.response))

        *arrivals_ms, total_ms = accumulate(record.gaps or [0])
        last_size = max(len(response_body) - sum(record.sizes), 0)
        return Exchange(
            number=record.number,
            started_at=lane_started_at + record.started_ms / 1000,
            provider=provider,
            upstream=upstream,
            method=method,
            path=path,
            request_headers=request_headers,
            request_pieces=request_pieces,
            status=status,
            response_headers=response_headers,
            response_body=response_body,
            chunks=list(zip(arrivals_ms, [*record.sizes, last_size], strict=False)),
            ms=total_ms,
            transfer=record.transfer,
            error=record.error,
            too_large=record.too_large,
        )

    def _resolve_request(self, record: StoredExchange) -> Pieces:
        """Return a request's pieces, with those at the start that it shares with the lane's last request."""
        first = record.request[0] if record.request else None
        shared = -first if isinstance(first, int) and first < 0 else 0
        pieces = self._last_requests.get(record.lane, Pieces([])).continued(shared, self._resolve(record.request))
        self._last_requests[record.lane] = pieces
        return pieces

    def _resolve(self, body: Body) -> list[bytes]:
        """Return a body's pieces, and remember the new ones. A negative number is left to `_resolve_request`."""
        pieces = []
        for item in body:
            if isinstance(item, bytes):
                self._pieces.append(item)
                pieces.append(item)
            elif item >= 0:
                pieces.append(self._pieces[item])
        return pieces
