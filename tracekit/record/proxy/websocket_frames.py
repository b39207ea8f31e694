"""Reading the messages that pass one way on a WebSocket, in bounded memory."""

import zlib
from collections.abc import Iterator
from typing import NamedTuple

_STEP = 1 << 20
_HEAD_BYTES = 1024
_FIRST_CONTROL_OPCODE = 8
_DEFLATE_TAIL = b"\x00\x00\xff\xff"


class Message(NamedTuple):
    data: bytes  # only its start, if it is past the limit
    size: int


class MessageReader:
    """Takes bytes as they come. Control frames are skipped, and `permessage-deflate` is undone."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._unread = b""
        self._remaining: int | None = None  # of the frame's payload; None between frames
        self._mask = b""
        self._is_control = self._is_last = self._is_compressed = False
        self._inflater = zlib.decompressobj(-zlib.MAX_WBITS)
        self._pieces: list[bytes] = []
        self._size = 0

    def feed(self, data: bytes) -> Iterator[Message]:
        view, self._unread = memoryview(self._unread + data), b""
        while True:
            if self._remaining is None:
                if not (size := self._read_header(view)):
                    self._unread = bytes(view)
                    return
                view = view[size:]
            assert self._remaining is not None
            payload, view = view[: self._remaining], view[self._remaining :]
            self._remaining -= len(payload)
            if not self._is_control:
                self._add(self._unmasked(payload))
            if self._remaining:
                return
            self._remaining = None
            if self._is_last and not self._is_control:
                yield self._finish()

    def _read_header(self, view: memoryview) -> int:
        """Its size, or 0 if it hasn't all come."""
        if len(view) < 2:
            return 0
        length, opcode = view[1] & 0x7F, view[0] & 0x0F
        mask_at = 2 + {126: 2, 127: 8}.get(length, 0)
        size = mask_at + (4 if view[1] & 0x80 else 0)
        if len(view) < size:
            return 0
        self._remaining = int.from_bytes(view[2:mask_at]) if length >= 126 else length
        self._mask = bytes(view[mask_at:size])
        self._is_last, self._is_control = bool(view[0] & 0x80), opcode >= _FIRST_CONTROL_OPCODE
        if opcode and not self._is_control:
            self._is_compressed = bool(view[0] & 0x40)
        return size

    def _unmasked(self, payload: memoryview) -> bytes:
        if not self._mask:
            return bytes(payload)
        size = len(payload)
        mask = (self._mask * (size // 4 + 1))[:size]
        self._mask = self._mask[size % 4 :] + self._mask[: size % 4]
        return (int.from_bytes(payload) ^ int.from_bytes(mask)).to_bytes(size)

    def _add(self, data: bytes) -> None:
        if not self._is_compressed:
            self._keep(data)
            return
        # Even what is past the limit is inflated, since later messages refer back to it.
        while not self._inflater.eof and (block := self._inflater.decompress(data, _STEP)):
            self._keep(block)
            data = self._inflater.unconsumed_tail

    def _keep(self, data: bytes) -> None:
        self._size += len(data)
        self._pieces.append(data)
        if self._size > self._limit:
            self._pieces = [b"".join(piece[:_HEAD_BYTES] for piece in self._pieces)[:_HEAD_BYTES]]

    def _finish(self) -> Message:
        if self._is_compressed:
            self._add(_DEFLATE_TAIL)
            if self._inflater.eof:
                self._inflater = zlib.decompressobj(-zlib.MAX_WBITS)
        message = Message(b"".join(self._pieces), self._size)
        self._pieces, self._size = [], 0
        return message
