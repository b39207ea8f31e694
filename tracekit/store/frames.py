"""The bytes of a trace file: a first line, one zstd stream cut into checksummed frames, a roster and a seal."""

import re
from collections.abc import Iterator
from typing import Literal
from zlib import crc32

import zstandard

from tracekit.core.errors import TracekitError
from tracekit.store.limits import WEIGHT_PER_BYTE, Scale, allowance
from tracekit.store.records import FORMAT_WITH_WORKSPACES

NEWEST_FORMAT = FORMAT_WITH_WORKSPACES
# A file's first line, by its format. All are of one length.
FIRST_LINES = {number: b"tracekit %d\n" % number for number in range(1, NEWEST_FORMAT + 1)}
MAGIC = FIRST_LINES[1]
# No frame is empty, so the leading zero can't be taken for a frame's length.
SEAL = b"\x00closed\n"
# Before the seal, a file names its lanes again, so that damage can't hide which runs it cost.
_ROSTER_START = b"\x00lanes\n"

_CHECKSUM_BYTES = 4
_ROSTER_LENGTH_BYTES = 4
# What follows the roster: its length, its checksum and the seal.
_FOOTER_BYTES = _ROSTER_LENGTH_BYTES + _CHECKSUM_BYTES + len(SEAL)
_MAX_VARINT_BYTES = 6
_FREE_ROSTER_BYTES = 16 << 20
# zstd expands at most 32,768 times, so no step of decompression gives more than 32 MB.
_STEP_BYTES = 1024
# A zstd block with nothing in it.
_EMPTY_BLOCK = bytes(3)

# sealed: its writer closed it. open: it is whole so far. torn: it ends inside a frame. damaged: a checksum fails.
# refused: it is over a limit.
Condition = Literal["sealed", "open", "torn", "damaged", "refused"]


class NewerFormat(TracekitError):
    """A file is in a store format that only a later tracekit can read."""


class FrameEncoder:
    """The compressor of one file, which turns each payload into a frame."""

    def __init__(self, level: int) -> None:
        # The window spans a whole file, with tables small enough for a recorder to stay light.
        parameters = zstandard.ZstdCompressionParameters.from_level(level, window_log=22, hash_log=min(15 + level, 18))
        self._stream = zstandard.ZstdCompressor(compression_params=parameters).compressobj()
        self._scale = Scale()
        self._file_bytes = len(MAGIC)

    def encode(self, payload: bytes) -> bytes:
        """Make the frame of some packed records. If they compress too well for the limits, the frame is padded."""
        for _ in self._scale.weigh(payload):
            pass
        data = self._stream.compress(payload) + self._stream.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK)
        excess = self._scale.weight - allowance(self._file_bytes + len(data))
        if excess > 0:
            data += _EMPTY_BLOCK * (excess // (WEIGHT_PER_BYTE * len(_EMPTY_BLOCK)) + 1)
        frame = _encode_varint(len(data)) + _checksum(data) + data
        self._file_bytes += len(frame)
        return frame


def encode_ending(roster: bytes) -> bytes:
    """Return the bytes that close a file. The roster is compressed on its own, and is found from the end."""
    packed = zstandard.compress(roster)
    if len(roster) > _roster_limit(packed):
        return SEAL
    return _ROSTER_START + packed + len(packed).to_bytes(_ROSTER_LENGTH_BYTES) + _checksum(packed) + SEAL


def _roster_limit(packed: bytes) -> int:
    return _FREE_ROSTER_BYTES + WEIGHT_PER_BYTE * len(packed)


def read_roster(data: bytes) -> bytearray | None:
    """Return the roster at the end of a file, or None if it is missing, damaged or over its limit."""
    end = len(data) - _FOOTER_BYTES
    checksum_start = end + _ROSTER_LENGTH_BYTES
    size = int.from_bytes(data[end:checksum_start])
    if not 0 < size <= end:
        return None
    packed = data[end - size : end]
    if _checksum(packed) != data[checksum_start : checksum_start + _CHECKSUM_BYTES]:
        return None
    try:
        return _decompress(zstandard.ZstdDecompressor().decompressobj(), packed, _roster_limit(packed))
    except zstandard.ZstdError:
        return None


class Frames:
    """The payloads of a file's frames, one at a time, up to the first that is torn, damaged or too large."""

    def __init__(self, data: bytes, name: str) -> None:
        """`name` is for errors."""
        self._data = data
        self._name = name
        self.condition: Condition = "open"  # it is known once all the payloads have been taken
        self.good_bytes = 0  # where the part that has been read ends

    def __iter__(self) -> Iterator[bytearray]:
        data = self._data
        if data[: len(MAGIC)] not in FIRST_LINES.values():
            _refuse_newer_format(data, self._name)
            is_torn = any(line.startswith(data) for line in FIRST_LINES.values())
            self.condition = "torn" if is_torn else "damaged"
            return
        stream = zstandard.ZstdDecompressor().decompressobj()
        self.good_bytes = len(MAGIC)
        while self.good_bytes < len(data):
            size, checksum_start = _read_varint(data, self.good_bytes)
            frame_start = checksum_start + _CHECKSUM_BYTES
            end = frame_start + size
            frame = data[frame_start:end]
            if size == 0 or len(frame) < size:
                self.condition = _condition_of_tail(data[self.good_bytes :])
                return
            if _checksum(frame) != data[checksum_start:frame_start]:
                self.condition = "damaged"
                return
            try:
                payload = _decompress(stream, frame, allowance(end))
            except zstandard.ZstdError:
                self.condition = "damaged"
                return
            if payload is None:
                self.condition = "refused"
                return
            self.good_bytes = end
            yield payload


def _decompress(stream: "zstandard.ZstdDecompressionObj", data: bytes, limit: int) -> bytearray | None:
    """Decompress in steps, and return None as soon as there are more than `limit` bytes."""
    payload = bytearray()
    for start in range(0, len(data), _STEP_BYTES):
        payload += stream.decompress(data[start : start + _STEP_BYTES])
        if len(payload) > limit:
            return None
    return payload


def _refuse_newer_format(data: bytes, name: str) -> None:
    match = re.match(rb"tracekit (\d{1,6})\n", data)
    if match and int(match[1]) > NEWEST_FORMAT:
        raise NewerFormat(
            f"{name} is in store format {int(match[1])}, and this tracekit reads up to {NEWEST_FORMAT}. "
            "Upgrade tracekit to open it."
        )


def _condition_of_tail(tail: bytes) -> Condition:
    """Tell a file's condition from the bytes after its last whole frame."""
    if tail == SEAL:
        return "sealed"
    if tail.startswith(_ROSTER_START) or _ROSTER_START.startswith(tail):
        return _condition_of_ending(tail)
    # A power cut can leave zeros where the last write was going.
    if SEAL.startswith(tail) or not tail.strip(b"\x00"):
        return "torn"
    if tail.endswith(SEAL) or tail[0] == 0:
        return "damaged"
    return "torn"


def _condition_of_ending(tail: bytes) -> Condition:
    """Tell a file's condition from a tail that begins like a roster."""
    roster_size = int.from_bytes(tail[-_FOOTER_BYTES : -_FOOTER_BYTES + _ROSTER_LENGTH_BYTES])
    has_full_length = len(tail) == len(_ROSTER_START) + roster_size + _FOOTER_BYTES
    has_seal = tail.endswith(SEAL)
    if has_full_length and has_seal and read_roster(tail) is not None:
        return "sealed"
    if has_seal or (has_full_length and roster_size > 0):
        return "damaged"
    return "torn"


def _checksum(data: bytes) -> bytes:
    return crc32(data).to_bytes(_CHECKSUM_BYTES)


def _encode_varint(number: int) -> bytes:
    """Encode a number as LEB128: seven bits in each byte, lowest first, with the top bit set where more follow."""
    if number < 0x80:
        return bytes([number])
    return bytes([number & 0x7F | 0x80]) + _encode_varint(number >> 7)


def _read_varint(data: bytes, start: int) -> tuple[int, int]:
    """Return the LEB128 number at `start`, and the position after it. An unfinished number reads as 0."""
    number = 0
    for index, byte in enumerate(data[start : start + _MAX_VARINT_BYTES]):
        number |= (byte & 0x7F) << (7 * index)
        if byte < 0x80:
            return number, start + index + 1
    return 0, start
