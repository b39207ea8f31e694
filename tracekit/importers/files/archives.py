"""A reader for the members of a zip file, which keeps to the limits of size and expansion."""

import io
import struct
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import zstandard

from tracekit.importers.files.inputs import InputFile
from tracekit.importers.files.limits import EXPANDS_TOO_FAR, MAX_RECORD_BYTES, TOO_LONG, BadRecord, expands_too_far
from tracekit.importers.files.streams import ZIP_MAGIC, inflate_zstd

# The compression method for zstd, which `zipfile` reads only from Python 3.14.
_ZIP_ZSTD = 93
# A member's local header ends with the lengths of its name and of its extra field. Its data follows those two.
_LENGTHS_OFFSET = 26
_LENGTHS = struct.Struct("<HH")
_DAMAGED_ZIP_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    zstandard.ZstdError,
    struct.error,
    EOFError,
    OSError,
    OverflowError,
    RuntimeError,
    ValueError,
)


class Archive:
    """An open zip file. Opening it and reading from it raise BadRecord if it is damaged or over a limit."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        try:
            self._zip = zipfile.ZipFile(file)
        except _DAMAGED_ZIP_ERRORS as error:
            raise BadRecord(f"not a whole zip file: {error}") from None
        # A member that was written again replaces the earlier one.
        self.members = {member.filename: member for member in self._zip.infolist()}
        packed_size = file.seek(0, io.SEEK_END)
        unpacked_size = sum(member.file_size for member in self.members.values())
        if expands_too_far(packed_size, unpacked_size):
            raise BadRecord(EXPANDS_TOO_FAR)

    def read(self, name: str) -> bytes:
        member = self.members[name]
        if member.file_size > MAX_RECORD_BYTES:
            raise BadRecord(TOO_LONG)
        try:
            if member.compress_type == _ZIP_ZSTD:
                return self._read_zstd(member)
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise BadRecord("it is compressed with neither deflate nor zstd")
            with self._zip.open(member) as stream:
                return stream.read(member.file_size + 1)
        except _DAMAGED_ZIP_ERRORS as error:
            raise BadRecord(f"it can't be unpacked: {error}") from None

    def _read_zstd(self, member: zipfile.ZipInfo) -> bytes:
        self._file.seek(member.header_offset + _LENGTHS_OFFSET)
        name_length, extra_length = _LENGTHS.unpack(self._file.read(_LENGTHS.size))
        self._file.seek(name_length + extra_length, io.SEEK_CUR)
        packed = self._file.read(min(member.compress_size, MAX_RECORD_BYTES))
        data = bytearray()
        for block in inflate_zstd(io.BytesIO(packed)):
            data += block
            if len(data) > member.file_size:
                break
        if zlib.crc32(data) != member.CRC:
            raise BadRecord("it fails its checksum")
        return bytes(data)


@contextmanager
def open_archive(source: InputFile) -> Iterator[Archive]:
    """Open an input as a zip file.

    A zip file is read from its end, so one that is piped or compressed again is first copied to a nameless file.
    """
    if _is_seekable_zip(source.file):
        yield Archive(source.file)
        return
    with tempfile.TemporaryFile() as copy:
        copy.writelines(source.blocks)
        yield Archive(copy)


def _is_seekable_zip(file: IO[bytes]) -> bool:
    if not file.seekable():
        return False
    position = file.tell()
    file.seek(0)
    magic = file.read(len(ZIP_MAGIC))
    file.seek(position)
    return magic == ZIP_MAGIC
