"""A file's bytes as UTF-8, whatever it was compressed with or saved as, a block at a time."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, BinaryIO

import zstandard

from tracekit.importers.files.limits import EXPANDS_TOO_FAR, BadRecord, expands_too_far

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

BLOCK = 1 << 20
ZIP_MAGIC = b"PK\x03\x04"

_WIDE_ENCODINGS = ((codecs.BOM_UTF32_LE, "utf-32"), (codecs.BOM_UTF16_LE, "utf-16"), (codecs.BOM_UTF16_BE, "utf-16"))
# A zstd file begins with a frame of data, or with one to skip.
_ZSTD_STARTS = (zstandard.FRAME_HEADER, b"P*M\x18")


class Blocks(io.RawIOBase):
    """Blocks of bytes as a file, which counts what it has given."""

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks, self._rest = filter(None, blocks), memoryview(b"")
        self.given = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        self._rest = self._rest or memoryview(next(self._blocks, b""))
        target = memoryview(buffer)
        size = min(len(target), len(self._rest))
        target[:size], self._rest = self._rest[:size], self._rest[size:]
        self.given += size
        return size


def blocks_of(stream: BinaryIO) -> Iterator[bytes]:
    return iter(partial(stream.read, BLOCK), b"")


def peek(blocks: Iterator[bytes], size: int) -> tuple[bytes, Iterator[bytes]]:
    """At least the first `size` bytes, and all the blocks still."""
    head = bytearray()
    while len(head) < size and (block := next(blocks, None)) is not None:
        head += block
    return bytes(head), chain([bytes(head)], blocks)


def decompressed(blocks: Iterator[bytes]) -> Iterator[bytes]:
    head, blocks = peek(blocks, 4)
    if not head.startswith((b"\x1f\x8b", *_ZSTD_STARTS)):
        yield from blocks
        return
    packed, unpacked = Blocks(blocks), 0
    is_zstd = head.startswith(_ZSTD_STARTS)
    try:
        for block in (
            inflate_zstd(packed) if is_zstd else iter(partial(gzip.GzipFile(fileobj=packed).read1, BLOCK), b"")
        ):
            if expands_too_far(packed.given, unpacked := unpacked + len(block)):
                raise BadRecord(EXPANDS_TOO_FAR)
            yield block
    except EOFError:
        raise BadRecord("its compressed data is cut short") from None
    except (gzip.BadGzipFile, zlib.error, zstandard.ZstdError) as error:
        raise BadRecord(f"its compressed data is damaged: {error}") from None


def inflate_zstd(packed: io.RawIOBase | BinaryIO) -> Iterator[bytes]:
    """The library's own reader takes a file that was cut for a whole one."""
    decompressor, state = zstandard.ZstdDecompressor(), None
    # There is no limit on output, but 512 bytes can give no more than 16 MB.
    while data := packed.read(512):
        while data:
            state = decompressor.decompressobj() if state is None or state.eof else state
            yield state.decompress(data)
            data = state.unused_data
    if state and not state.eof:
        raise EOFError


def as_utf8(blocks: Iterator[bytes]) -> Iterator[bytes]:
    head, blocks = peek(blocks, 4)
    encoding = next((name for mark, name in _WIDE_ENCODINGS if head.startswith(mark)), None)
    if encoding is None and head[:2].count(0) == 1:
        encoding = "utf-16-le" if head[0] else "utf-16-be"
    if encoding:
        return (text.encode() for text in codecs.iterdecode(blocks, encoding, "replace"))
    return chain([next(blocks).removeprefix(codecs.BOM_UTF8)], blocks)
