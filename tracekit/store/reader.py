"""Reading lanes back from a store's files."""

from collections.abc import Callable, Hashable
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

import msgspec
from msgspec import Struct

from tracekit.core.exchange import Exchange, Headers, Pieces
from tracekit.core.grouping import grouped
from tracekit.store.frames import Condition, Frames, read_roster
from tracekit.store.histories import Histories
from tracekit.store.homes import MAX_REACH, Fault, Home
from tracekit.store.layout import FileName, Store, StoreFile, parse_name
from tracekit.store.limits import TOO_HEAVY, Scale, allowance
from tracekit.store.records import (
    AnyRecord,
    Body,
    Changes,
    Closing,
    Facts,
    Header,
    Label,
    Opening,
    Roster,
    Source,
    StoredExchange,
)
from tracekit.store.versions import extent

_MISSING_RECORD = "is damaged: a record refers to one that isn't there"
_EMPTY = "is empty; restore it, or delete it if a recorder on a full disk left it"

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
    version_stamp: str = ""  # that of the amendment which has its latest version, if any has
    changes: Changes | None = None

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


class HomeContents(NamedTuple):
    """Everything that was read from one home's files."""

    lanes: list[StoredLane]
    labels: list[Label]
    faults: list[Fault]
    # The failed launches that also have lanes in other homes, by `StoredLane.failed_launch`.
    shared_launches: frozenset[Hashable] = frozenset()
    # For each label, the stamp of the amendment that it is in, or "".
    label_stamps: tuple[str, ...] = ()


class FileRecords(NamedTuple):
    """The readable records of one file, and what kept the rest from being read."""

    records: list[AnyRecord]
    condition: Condition
    fault: Fault | None


class _FileContents(NamedTuple):
    """What one file has of each lane, and its labels. It may be kept for other homes, so it is never changed."""

    lanes_by_home: dict[int, list[StoredLane]]
    labels: list[Label]
    fault: Fault | None
    is_sealed: bool
    # The homes that have lanes of each failed launch, by `StoredLane.failed_launch`.
    homes_of_launch: dict[Hashable, set[int]]


def read_records(store: Store, file: StoreFile) -> FileRecords:
    """Read a file's records, up to any damage. Raises StoreChanged if it is no longer as it was listed."""
    records: list[AnyRecord] = []
    condition, fault = _scan_records(store, file, records.append)
    return FileRecords(records, condition, fault)


def read_outline(store: Store, file: StoreFile) -> list[AnyRecord]:
    """Read a file's records without their requests, whose lists of pieces can take much memory."""
    records: list[AnyRecord] = []

    def take(record: AnyRecord) -> None:
        if isinstance(record, StoredExchange):
            record.request = []
        records.append(record)

    _scan_records(store, file, take)
    return records


def _scan_records(store: Store, file: StoreFile, take: Callable[[AnyRecord], None]) -> tuple[Condition, Fault | None]:
    """Do as `read_records`, but hand over each record and keep none. `take` raises LookupError for a broken one."""

    def damaged(problem: str) -> tuple[Condition, Fault]:
        return "damaged", Fault(file.path, problem, is_damage=True)

    scale = Scale()
    first_record = None
    try:
        frames = Frames(store.read(file), f"{store}/{file.path}")
        for payload in frames:
            limit = allowance(frames.good_bytes)
            for record in scale.weigh(payload):
                if scale.weight > limit:
                    return damaged(TOO_HEAVY)
                first_record = first_record or record
                take(record)
    except LookupError:
        return damaged(_MISSING_RECORD)
    except (OSError, msgspec.DecodeError, UnicodeError, RecursionError) as error:
        return damaged(f"can't be read: {error}")

    if not file.size:
        return damaged(_EMPTY)
    condition = frames.condition
    if condition == "refused":
        return damaged(TOO_HEAVY)
    fault = None
    if condition == "damaged" or (condition != "sealed" and _should_be_sealed(first_record)):
        problem = f"is damaged from byte {frames.good_bytes:,}; what comes before is read"
        fault = Fault(file.path, problem, is_damage=True)
    elif condition == "torn":
        fault = Fault(file.path, "ends in a torn record; what comes before is read", is_damage=False)
    return condition, fault


def _should_be_sealed(first_record: AnyRecord | None) -> bool:
    """Tell whether a missing seal means damage: in a staged file, or where no header says what the file was."""
    return first_record is None or (isinstance(first_record, Header) and first_record.kind == "staged")


def roster_of(store: Store, file: StoreFile) -> Roster | None:
    """Read the list of lanes at the end of a file. Returns None if it can't be read."""
    try:
        roster: Roster = msgspec.msgpack.decode(read_roster(store.read(file)) or b"", type=Roster)
    except (OSError, msgspec.DecodeError, UnicodeError):
        return None
    return roster


def read_home(store: Store, home: Home) -> HomeContents:
    """Read the lanes that began in a home, and the labels in its files."""
    if home.is_refused:
        problem = f"and the other files of its writer refer to each other more than the limit of {MAX_REACH:,} times"
        return HomeContents([], [], [Fault(home.files[0].path, problem, is_damage=True)])

    lanes: dict[str, StoredLane] = {}
    labels: list[Label] = []
    label_stamps: list[str] = []
    faults = []
    shared_launches: set[Hashable] = set()
    knows_its_lanes = False
    for file in home.files:
        name = parse_name(file.path)
        stamp = name.amendment if name else ""
        # Such a file is read with its own home, which reports any fault in it.
        if knows_its_lanes and not stamp and not _may_have_any(store, file, lanes):
            continue
        contents = _read_file_for(home, store, file, name)
        if contents.fault:
            faults.append(contents.fault)
        elif contents.is_sealed and name and not stamp and name.segment == home.segment:
            knows_its_lanes = True
        labels += contents.labels
        label_stamps += [stamp] * len(contents.labels)
        for part in _parts_for(home, file, contents, lanes):
            _add_part(lanes, part, stamp)
            # A launch's lanes are closed together, so the file that closes one of them has the others too.
            if not all(map(home.holds, contents.homes_of_launch.get(part.failed_launch, ()))):
                shared_launches.add(part.failed_launch)

    for lane in lanes.values():
        # An amendment may hold an exchange again, and then the later copy counts.
        by_number = {exchange.number: exchange for exchange in lane.exchanges}
        lane.exchanges = [by_number[number] for number in sorted(by_number)]
    return HomeContents(list(lanes.values()), labels, faults, frozenset(shared_launches), tuple(label_stamps))


def _may_have_any(store: Store, file: StoreFile, lanes: dict[str, StoredLane]) -> bool:
    """Tell whether a later segment may have records of these lanes. Its name only says how far back it could reach."""
    lane_ids = _lane_ids(store, file)
    return lane_ids is None or not lane_ids.isdisjoint(lanes)


@lru_cache(maxsize=4096)
def _lane_ids(store: Store, file: StoreFile) -> frozenset[str] | None:
    roster = roster_of(store, file)
    return None if roster is None else frozenset(lane_id for lane_id, _, _ in roster)


def _read_file_for(home: Home, store: Store, file: StoreFile, name: FileName | None) -> _FileContents:
    """Read a file, or take it from memory if it is one that several homes need."""
    if file.path in home.borrowed or (name and name.earliest < name.segment):
        return _read_shared_file(store, file)
    return _read_file(store, file)


def _read_file(store: Store, file: StoreFile) -> _FileContents:
    reader = _FileReader()
    condition, fault = _scan_records(store, file, reader.add)
    homes_of_launch: dict[Hashable, set[int]] = {}
    for lane in reader.lanes:
        if lane.failed_launch:
            homes_of_launch.setdefault(lane.failed_launch, set()).add(lane.opening.home)
    lanes_by_home = grouped(reader.lanes, lambda lane: lane.opening.home)
    return _FileContents(lanes_by_home, reader.labels, fault, condition == "sealed", homes_of_launch)


# A home often needs its own segment, the next one, and the last, in which a harness's lanes are all closed.
_read_shared_file = lru_cache(maxsize=3)(_read_file)


def _parts_for(home: Home, file: StoreFile, contents: _FileContents, lanes: dict[str, StoredLane]) -> list[StoredLane]:
    """Return what a file has of a home's lanes. `lanes` are those that the home is known to have so far."""
    if file.path in home.borrowed:
        return [part for parts in contents.lanes_by_home.values() for part in parts if part.opening.id in lanes]
    return [part for segment, parts in contents.lanes_by_home.items() if home.holds(segment) for part in parts]


def _add_part(lanes: dict[str, StoredLane], part: StoredLane, stamp: str) -> None:
    """Add what one file has of a lane. `stamp` is the file's, if it is an amendment."""
    lane = lanes.get(part.opening.id)
    if lane is None:
        lane = StoredLane(part.header, part.opening)
        lanes[part.opening.id] = lane
    elif lane.closing and part.closing and extent(part.closing.checksums) < extent(lane.closing.checksums):
        return  # an earlier version of an import, which another branch stored later
    lane.exchanges += part.exchanges
    lane.facts += part.facts
    lane.source = part.source or lane.source
    lane.changes = part.changes or lane.changes
    lane.closing = part.closing or lane.closing
    lane.version_stamp = stamp


class _FileReader:
    """One pass over a file's records, which gathers them into `lanes` and `labels`."""

    def __init__(self) -> None:
        self.lanes: list[StoredLane] = []  # by position in the file
        self.labels: list[Label] = []
        self._header: Header | None = None
        self._pieces: list[bytes] = []  # by number
        self._last_requests: dict[int, Pieces] = {}  # by lane position
        self._histories = Histories()
        self._history_pieces: dict[int | bytes, Pieces] = {}  # by `History.key`

    def add(self, record: AnyRecord) -> None:
        """Add the next record. Raises LookupError if it refers to a missing header, lane or piece."""
        if isinstance(record, StoredExchange):
            lane = self.lanes[record.lane]
            lane.exchanges.append(self._exchange(record, lane.opening.started_at or 0))
        elif isinstance(record, Header):
            self._header = self._header or record
        elif isinstance(record, Opening):
            if self._header is None:
                raise LookupError
            self.lanes.append(StoredLane(self._header, record))
        elif isinstance(record, Source):
            self.lanes[record.lane].source = (record.format, b"".join(self._resolve(record.body)))
        elif isinstance(record, Closing):
            self.lanes[record.lane].closing = record
        elif isinstance(record, Facts):
            self.lanes[record.lane].facts.append(record)
        elif isinstance(record, Changes):
            self.lanes[record.lane].changes = record
        elif isinstance(record, Label):
            self.labels.append(record)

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
        last_pieces = self._last_requests.get(record.lane) or Pieces([])
        history = self._histories.add(record)
        if history is None:
            pieces = last_pieces.continued(record.shared_pieces, self._resolve(record.request))
        else:
            head = last_pieces[: record.shared_pieces] + self._resolve(history.head)
            earlier = self._history_pieces.get(history.key) or Pieces([])
            after_head = earlier.continued(len(history.repeated), self._resolve(history.new))
            self._history_pieces[history.key] = after_head
            pieces = after_head.after(head)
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
