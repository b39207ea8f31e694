"""A trace file's envelope: one zstd stream, cut into checksummed frames."""

import re
from typing import Literal, NamedTuple
from zlib import crc32

import zstandard

from tracekit.core.errors import TracekitError

FORMAT = 1
MAGIC = b"tracekit %d\n" % FORMAT
# No frame is empty, so the leading zero length can't be taken for one.
SEAL = b"\x00closed\n"
# Before the seal, a file names its lanes again, so that damage can't hide which runs it cost.
_ROSTER = b"\x00lanes\n"

# Closed by its writer; whole so far; ending in part of a frame; or failing a checksum.
Condition = Literal["sealed", "open", "torn", "damaged"]


class NewerFormat(TracekitError):
    pass


class FrameEncoder:
    def __init__(self, level: int) -> None:
        # The window spans a whole file, with tables small enough for a recorder to stay light.
        parameters = zstandard.ZstdCompressionParameters.from_level(level, window_log=22, hash_log=min(15 + level, 18))
        self._stream = zstandard.ZstdCompressor(compression_params=parameters).compressobj()

    def encode(self, payload: bytes) -> bytes:
        data = self._stream.compress(payload) + self._stream.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK)
        return _varint(len(data)) + crc32(data).to_bytes(4) + data


def ending(roster: bytes) -> bytes:
    """What closes a file. The roster is compressed on its own, and is found from the end."""
    packed = zstandard.compress(roster)
    return _ROSTER + packed + len(packed).to_bytes(4) + crc32(packed).to_bytes(4) + SEAL


def read_roster(data: bytes) -> bytes | None:
    end = len(data) - len(SEAL) - 8
    size, checksum = int.from_bytes(data[end : end + 4]), data[end + 4 : end + 8]
    if not 0 < size <= end or crc32(packed := data[end - size : end]).to_bytes(4) != checksum:
        return None
    try:
        return zstandard.ZstdDecompressor().decompressobj().decompress(packed)
    except zstandard.ZstdError:
        return None


class Frames(NamedTuple):
    payloads: list[bytes]
    condition: Condition
    good_bytes: int


def read_frames(data: bytes, name: str) -> Frames:
    """The frames before the first that is torn or damaged."""
    if not data.startswith(MAGIC):
        if (found := re.match(rb"tracekit (\d{1,6})\n", data)) and int(found[1]) > FORMAT:
            raise NewerFormat(
                f"{name} is in store format {int(found[1])}, and this tracekit reads up to {FORMAT}. "
                "Upgrade tracekit to open it."
            )
        return Frames([], "torn" if MAGIC.startswith(data) else "damaged", 0)
    stream = zstandard.ZstdDecompressor().decompressobj()
    payloads: list[bytes] = []
    at = len(MAGIC)
    while at < len(data):
        size, start = _read_varint(data, at)
        frame = data[start + 4 : start + 4 + size]
        if not size or len(frame) < size:
            return Frames(payloads, _condition_of_tail(data[at:]), at)
        try:
            if crc32(frame).to_bytes(4) != data[start : start + 4]:
                return Frames(payloads, "damaged", at)
            payloads.append(stream.decompress(frame))
        except zstandard.ZstdError:
            return Frames(payloads, "damaged", at)
        at = start + 4 + size
    return Frames(payloads, "open", at)


def _condition_of_tail(tail: bytes) -> Condition:
    if tail == SEAL:
        return "sealed"
    if tail.startswith(_ROSTER) or _ROSTER.startswith(tail):
        size = int.from_bytes(tail[-len(SEAL) - 8 : -len(SEAL) - 4])
        fits = len(tail) == len(_ROSTER) + size + 8 + len(SEAL)
        if fits and tail.endswith(SEAL) and read_roster(tail) is not None:
            return "sealed"
        return "damaged" if (fits and size) or tail.endswith(SEAL) else "torn"
    # A power cut can leave zeros where the last write was going.
    if SEAL.startswith(tail) or not tail.strip(b"\x00"):
        return "torn"
    return "damaged" if tail.endswith(SEAL) or not tail[0] else "torn"


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _varint(number >> 7)


def _read_varint(data: bytes, at: int) -> tuple[int, int]:
    number = 0
    for position, byte in enumerate(data[at : at + 6]):
        number |= (byte & 0x7F) << (7 * position)
        if byte < 0x80:
            return number, at + position + 1
    return 0, at
