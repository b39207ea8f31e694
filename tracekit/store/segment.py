"""A segment while it is being written, and the lock that shows that its writer is still at work.

A writer *claims* a file with `flock`. It claims the segment that it is writing, and keeps its claim on its first
segment until it is done or killed.
"""

import fcntl
import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from tracekit.core.exchange import Pieces, shared_start
from tracekit.core.files import private
from tracekit.store import layout
from tracekit.store.frames import FIRST_LINES, FrameEncoder, encode_ending
from tracekit.store.pieces import cut
from tracekit.store.records import Body, Changes, Header, Opening, Record, Roster

# The zstd levels. A staged writer has many runs to write at once, so it uses a quicker one.
LIVE_LEVEL = 9
_STAGED_LEVEL = 2

# A segment has room for this many of its largest request, or each huge request would begin a new one.
_MIN_LARGEST_REQUESTS = 8
# However large its requests are, a segment is full at this size on disk.
_MAX_FILE_BYTES = 40 << 20
_STAGED_FRAME_BYTES = 256 << 10
# What a record counts as in a segment's content, apart from its pieces.
_BYTES_PER_RECORD = 64

_pack = msgspec.msgpack.Encoder().encode


class Segment:
    """One numbered file of a writer, open for appending. It remembers its pieces, so that each is stored once."""

    def __init__(self, path: Path, number: int, earliest: int, header: Header) -> None:
        self.number = number
        self.earliest = earliest  # the earliest home that a lane with records here may have
        self.staged = header.kind == "staged"

        self._first_line = FIRST_LINES[header.format]
        self._lane_positions: dict[str, int] = {}  # by lane id
        self._roster: Roster = []
        self._last_requests: dict[int, Pieces] = {}  # by lane position
        self._piece_numbers: dict[bytes, int] = {}
        self._unwritten: list[Record] = [header]

        self._content_bytes = 0  # before compression
        self._written_content_bytes = 0
        self._file_bytes = 0
        self._largest_request = 0

        self._encoder = FrameEncoder(_STAGED_LEVEL if self.staged else LIVE_LEVEL)
        # It is claimed before it has its name, so that no one can see it free while it is being written.
        self._path = path
        self._staging_path = layout.staging_path(path)
        self._file = open(self._staging_path, "xb", buffering=0, opener=private)  # noqa: SIM115
        _claim(self._file.fileno())
        self.has_records = False  # whether any have reached the disk
        # Even a rename to the same name fails if a prune has deleted the file before it was claimed.
        self._staging_path.replace(self._staging_path)

    def is_full(self, roll_bytes: int) -> bool:
        content_limit = max(roll_bytes, _MIN_LARGEST_REQUESTS * self._largest_request)
        return self._content_bytes >= content_limit or self._file_bytes >= _MAX_FILE_BYTES

    def declare_lane(self, opening: Opening, home: int) -> int:
        """Add a lane's opening if this segment doesn't have it yet. Returns the lane's position in the segment."""
        if opening.id not in self._lane_positions:
            self._lane_positions[opening.id] = len(self._lane_positions)
            self._unwritten.append(replace(opening, home=home))
            self._roster.append((opening.id, opening.scenario, opening.trial))
        return self._lane_positions[opening.id]

    def encode_body(self, pieces: Iterable[bytes], redact: Callable[[bytes], bytes] | None = None) -> Body:
        """Return a body's stored form: each new piece redacted, and each repeated piece as its number."""
        body: Body = []
        for piece in pieces:
            number = self._piece_numbers.get(piece)
            if number is None:
                self._piece_numbers[piece] = len(self._piece_numbers)
                self._content_bytes += len(piece)
                body.append(redact(piece) if redact else piece)
            else:
                body.append(number)
        return body

    def encode_request(self, lane: int, request: Sequence[bytes], redact: Callable[[bytes], bytes]) -> Body:
        """Return a request's stored form, in which one number stands for the start that it shares with the last."""
        last_pieces = self._last_requests.get(lane, Pieces([]))
        if isinstance(request, Pieces):  # it was cut when it was first stored
            pieces = request
            shared = shared_start(last_pieces, pieces)
            # Only what isn't shared is measured, which is all of a lane's first request in the segment.
            self._largest_request = max(self._largest_request, sum(map(len, pieces[shared:])))
        else:
            body = b"".join(request)
            self._largest_request = max(self._largest_request, len(body))
            new_pieces = cut(body)
            shared = shared_start(last_pieces, new_pieces)
            # Keeping the earlier copies of the shared pieces lets the new copies be freed.
            pieces = last_pieces.continued(shared, new_pieces[shared:])
        self._last_requests[lane] = pieces
        rest = self.encode_body(pieces[shared:], redact)
        return [-shared, *rest] if shared else rest

    def forget_last_request(self, lane: int) -> None:
        self._last_requests.pop(lane, None)

    def add(self, record: Record) -> None:
        self._unwritten.append(record)
        self._content_bytes += _BYTES_PER_RECORD
        if isinstance(record, Changes):
            self._content_bytes += sum(len(change.before) + len(change.after) for change in record.diff.files)

    def flush_if_due(self) -> None:
        """Write the added records: at once if the segment is live, and once they fill a frame if it is staged."""
        if not self.staged or self._content_bytes - self._written_content_bytes > _STAGED_FRAME_BYTES:
            self._flush()

    def seal(self) -> None:
        """Write the remaining records and the file's ending, sync the file to disk, and close it."""
        with self._file:
            self._flush()
            self._write(encode_ending(_pack(self._roster)))
            os.fsync(self._file.fileno())

    def abandon(self) -> None:
        """Close the file without sealing it. One with no record is deleted, since a full disk would leave many."""
        if not self.has_records:
            with suppress(OSError):
                self._staging_path.unlink()
        self._file.close()

    def keep_claim(self) -> int:
        """Return a second descriptor, which holds the claim after the file itself is closed."""
        return os.dup(self._file.fileno())

    def _flush(self) -> None:
        if not self._unwritten:
            return
        frame = self._encoder.encode(_pack(self._unwritten))
        self._write(frame if self._file_bytes else self._first_line + frame)
        # A live file gets its name with its first record, so that an empty one always means damage.
        if not (self.has_records or self.staged):
            self._staging_path.replace(self._path)
        self.has_records = True
        self._unwritten = []
        self._written_content_bytes = self._content_bytes

    def _write(self, data: bytes) -> None:
        self._file_bytes += len(data)
        rest = memoryview(data)
        while rest:
            written = self._file.write(rest)
            rest = rest[written:]


def _claim(descriptor: int) -> None:
    # A file system with no locks must not stop a recording.
    with suppress(OSError):
        fcntl.flock(descriptor, fcntl.LOCK_EX)


def is_claimed(path: Path) -> bool:
    """Tell whether a writer holds a file. A writer never claims a file again, so one that is free stays free."""
    try:
        with open(path, "rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            return False
    except (FileNotFoundError, PermissionError):
        return False
    except OSError:  # it is held, or there is no way to tell
        return True
