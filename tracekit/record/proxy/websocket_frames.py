"""Reading the messages that pass one way on a WebSocket, in bounded memory."""

import zlib
from collections.abc import Iterator
from typing import NamedTuple

_INFLATE_STEP_BYTES = 1 << 20
# How much of a message that is past the limit is kept.
HEAD_BYTES = 1024
_DEFLATE_TAIL = b"\x00\x00\xff\xff"

# A frame's header, from RFC 6455. Its first byte:
_FINAL_BIT = 0x80
_COMPRESSED_BIT = 0x40
_OPCODE_BITS = 0x0F
_CONTINUATION_OPCODE = 0
_FIRST_CONTROL_OPCODE = 8
# Its second byte. Two values of the length say instead how many further bytes hold it.
_MASKED_BIT = 0x80
_LENGTH_BITS = 0x7F
_EXTENDED_LENGTH_BYTES = {126: 2, 127: 8}
_MASK_BYTES = 4


class Message(NamedTuple):
    """One WebSocket message, put together from its frames."""

    data: bytes  # only its start, if it is past the limit
    size: int


class MessageReader:
    """Turns bytes, as they come, into messages. Control frames are skipped, and `permessage-deflate` is undone."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._unread = b""
        self._remaining: int | None = None  # of the frame's payload; None between frames
        self._mask = b""
        self._is_control = False
        self._is_last = False
        self._is_compressed = False
        self._inflater = zlib.decompressobj(-zlib.MAX_WBITS)
        self._chunks: list[bytes] = []
        self._size = 0

    def feed(self, data: bytes) -> Iterator[Message]:
        view = memoryview(self._unread + data)
        self._unread = b""
        while True:
            if self._remaining is None:
                header_size = self._read_header(view)
                if not header_size:
                    self._unread = bytes(view)
                    return
                view = view[header_size:]
            assert self._remaining is not None
            payload = view[: self._remaining]
            view = view[self._remaining :]
            self._remaining -= len(payload)
            if not self._is_control:
                self._add(self._unmasked(payload))
            if self._remaining:
                return
            self._remaining = None
            if self._is_last and not self._is_control:
                yield self._finish()

    def _read_header(self, view: memoryview) -> int:
        """Read a frame's header and return its size. Returns 0 if it hasn't all come."""
        if len(view) < 2:
            return 0
        length = view[1] & _LENGTH_BITS
        mask_start = 2 + _EXTENDED_LENGTH_BYTES.get(length, 0)
        size = mask_start + (_MASK_BYTES if view[1] & _MASKED_BIT else 0)
        if len(view) < size:
            return 0
        self._remaining = int.from_bytes(view[2:mask_start]) if length in _EXTENDED_LENGTH_BYTES else length
        self._mask = bytes(view[mask_start:size])

        opcode = view[0] & _OPCODE_BITS
        self._is_last = bool(view[0] & _FINAL_BIT)
        self._is_control = opcode >= _FIRST_CONTROL_OPCODE
        if opcode != _CONTINUATION_OPCODE and not self._is_control:
            self._is_compressed = bool(view[0] & _COMPRESSED_BIT)
        return size

    def _unmasked(self, payload: memoryview) -> bytes:
        if not self._mask:
            return bytes(payload)
        size = len(payload)
        mask = (self._mask * (size // _MASK_BYTES + 1))[:size]
        # The rest of the frame goes on from where the mask has got to.
        offset = size % _MASK_BYTES
        self._mask = self._mask[offset:] + self._mask[:offset]
        return (int.from_bytes(payload) ^ int.from_bytes(mask)).to_bytes(size)

    def _add(self, data: bytes) -> None:
        if not self._is_compressed:
            self._keep(data)
            return
        # Even what is past the limit is inflated, since later messages refer back to it.
        while not self._inflater.eof and (block := self._inflater.decompress(data, _INFLATE_STEP_BYTES)):
            self._keep(block)
            data = self._inflater.unconsumed_tail

    def _keep(self, data: bytes) -> None:
        self._size += len(data)
        self._chunks.append(data)
        if self._size > self._limit:
            self._chunks = [b"".join(chunk[:HEAD_BYTES] for chunk in self._chunks)[:HEAD_BYTES]]

    def _finish(self) -> Message:
        if self._is_compressed:
            self._add(_DEFLATE_TAIL)
            if self._inflater.eof:
                self._inflater = zlib.decompressobj(-zlib.MAX_WBITS)
        message = Message(b"".join(self._chunks), self._size)
        self._chunks = []
        self._size = 0
        return message
