"""Streams that give a file's content as UTF-8, a block at a time, whatever its compression and encoding."""

import codecs
import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import zstandard

from tracekit.importers.files.limits import EXPANDS_TOO_FAR, BadRecord, expands_too_far

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

BLOCK_BYTES = 1 << 20
ZIP_MAGIC = b"PK\x03\x04"

_GZIP_MAGIC = b"\x1f\x8b"
# A zstd file begins with a frame of data, or with a skippable frame.
_ZSTD_MAGICS = (zstandard.FRAME_HEADER, b"P*M\x18")
# This many bytes are enough to tell the compression, and the encoding.
_SIGNATURE_BYTES = 4
# The zstd decompressor has no limit on its output, but this much input can give no more than 16 MB.
_ZSTD_INPUT_BYTES = 512


class BlockReader(io.RawIOBase):
    """A readable file over an iterator of blocks, which counts the bytes that have been read."""

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks = filter(None, blocks)  # an empty block would read as the end of the file
        self._unread = memoryview(b"")
        self.bytes_read = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        if not self._unread:
            self._unread = memoryview(next(self._blocks, b""))
        target = memoryview(buffer)
        size = min(len(target), len(self._unread))
        target[:size] = self._unread[:size]
        self._unread = self._unread[size:]
        self.bytes_read += size
        return size


def read_content(file: BinaryIO) -> Iterator[bytes]:
    """Return a file's content in blocks, decompressed and as UTF-8. Raises BadRecord, now or as it is read."""
    return _as_utf8(_decompress(_read_blocks(file)))


def find_all(pattern: re.Pattern[bytes], path: Path, *, max_match_bytes: int) -> set[bytes]:
    """Search a file's content, which is many times faster than parsing it. A file that can't be read has no matches."""
    found: set[bytes] = set()
    tail = b""
    with suppress(OSError, BadRecord), path.open("rb") as stream:
        for block in read_content(stream):
            found.update(pattern.findall(tail + block))
            tail = block[-max_match_bytes:]
    return found


def peek(blocks: Iterator[bytes], size: int) -> tuple[bytes, Iterator[bytes]]:
    """Return at least the first `size` bytes, if there are so many, and an iterator that still has all the content."""
    head = bytearray()
    while len(head) < size and (block := next(blocks, None)) is not None:
        head += block
    return bytes(head), chain([bytes(head)], blocks)


def inflate_zstd(packed: io.RawIOBase | BinaryIO) -> Iterator[bytes]:
    """Decompress zstd frames. Raises EOFError for a truncated file, which the library's own reader would accept."""
    decompressor = zstandard.ZstdDecompressor()
    frame = None
    while data := packed.read(_ZSTD_INPUT_BYTES):
        while data:
            if frame is None or frame.eof:
                frame = decompressor.decompressobj()
            yield frame.decompress(data)
            data = frame.unused_data
    if frame and not frame.eof:
        raise EOFError


def _inflate_gzip(packed: BlockReader) -> Iterator[bytes]:
    file = gzip.GzipFile(fileobj=packed)
    while block := file.read1(BLOCK_BYTES):
        yield block


def _read_blocks(file: BinaryIO) -> Iterator[bytes]:
    while block := file.read(BLOCK_BYTES):
        yield block


def _decompress(blocks: Iterator[bytes]) -> Iterator[bytes]:
    head, blocks = peek(blocks, _SIGNATURE_BYTES)
    if not head.startswith((_GZIP_MAGIC, *_ZSTD_MAGICS)):
        yield from blocks
        return
    packed = BlockReader(blocks)
    unpacked_blocks = _inflate_gzip(packed) if head.startswith(_GZIP_MAGIC) else inflate_zstd(packed)
    unpacked_size = 0
    try:
        for block in unpacked_blocks:
            unpacked_size += len(block)
            if expands_too_far(packed.bytes_read, unpacked_size):
                raise BadRecord(EXPANDS_TOO_FAR)
            yield block
    except EOFError:
        raise BadRecord("its compressed data is cut short") from None
    except (gzip.BadGzipFile, zlib.error, zstandard.ZstdError) as error:
        raise BadRecord(f"its compressed data is damaged: {error}") from None


def _as_utf8(blocks: Iterator[bytes]) -> Iterator[bytes]:
    head, blocks = peek(blocks, _SIGNATURE_BYTES)
    encoding = json.detect_encoding(head)
    if encoding in ("utf-8", "utf-8-sig"):
        # These bytes are not decoded here: they may be a zip file, and an invalid one is reported with its line.
        return chain([next(blocks).removeprefix(codecs.BOM_UTF8)], blocks)
    return (text.encode() for text in codecs.iterdecode(blocks, encoding, "replace"))
