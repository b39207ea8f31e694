"""One file that is being written: its stream, and the pieces that it has already."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path

import msgspec

from tracekit.core.files import private
from tracekit.store import claims, layout
from tracekit.store.frames import MAGIC, FrameEncoder, ending
from tracekit.store.pieces import cut
from tracekit.store.records import Body, Header, Record, Roster

# A conversation with huge requests gets more room, or every request would begin a file; never this much.
_MAX_FILE_BYTES = 40 << 20
LIVE_LEVEL, _STAGED_LEVEL = 9, 2

_pack = msgspec.msgpack.Encoder().encode


class Part:
    def __init__(self, path: Path, number: int, earliest: int, header: Header) -> None:
        self.path, self.number, self.earliest = path, number, earliest
        self.staged = header.kind == "staged"
        self.written_to = layout.staging_path(path) if self.staged else path
        self.lanes: dict[str, int] = {}
        self.roster: Roster = []
        self.last_requests: dict[int, list[bytes]] = {}
        self.pieces: dict[bytes, int] = {}
        self.content_bytes = self.file_bytes = self.largest_body = self.frame_start = 0
        self.records: list[Record] = [header]
        self._encoder = FrameEncoder(_STAGED_LEVEL if self.staged else LIVE_LEVEL)
        # It is locked before it has its name, so that no one can see it free while it is being written.
        self._file = open(layout.staging_path(path), "xb", buffering=0, opener=private)  # noqa: SIM115
        claims.claim(self._file.fileno())
        layout.staging_path(path).replace(self.written_to)

    def is_full(self, roll_bytes: int) -> bool:
        return self.content_bytes >= max(roll_bytes, 8 * self.largest_body) or self.file_bytes >= _MAX_FILE_BYTES

    def body(self, pieces: Iterable[bytes], redact: Callable[[bytes], bytes] | None = None) -> Body:
        body: Body = []
        for piece in pieces:
            if (number := self.pieces.get(piece)) is None:
                self.pieces[piece] = len(self.pieces)
                self.content_bytes += len(piece)
                body.append(redact(piece) if redact else piece)
            else:
                body.append(number)
        return body

    def request(self, lane: int, body: bytes, redact: Callable[[bytes], bytes]) -> Body:
        pieces, last = cut(body), self.last_requests.get(lane, [])
        shared = 0
        for piece, earlier in zip(pieces, last, strict=False):
            if piece != earlier:
                break
            shared += 1
        self.last_requests[lane] = last[:shared] + pieces[shared:]
        self.largest_body = max(self.largest_body, len(body))
        return [-shared] * bool(shared) + self.body(pieces[shared:], redact)

    def flush(self) -> None:
        if self.records:
            self._write(b"" if self.file_bytes else MAGIC, self._encoder.encode(_pack(self.records)))
            self.records, self.frame_start = [], self.content_bytes

    def _write(self, *blocks: bytes) -> None:
        rest = memoryview(b"".join(blocks))
        self.file_bytes += len(rest)
        while rest:
            rest = rest[self._file.write(rest) :]

    def seal(self) -> None:
        with self._file:
            self.flush()
            self._write(ending(_pack(self.roster)))
            os.fsync(self._file.fileno())

    def claim(self) -> int:
        """A second descriptor, which holds the lock after the file itself is closed."""
        return os.dup(self._file.fileno())

    def abandon(self) -> None:
        self._file.close()
