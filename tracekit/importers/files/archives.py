"""The members of a zip file, within the limits."""

import io
import struct
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import IO

import zstandard

from tracekit.importers.files.inputs import Input
from tracekit.importers.files.limits import EXPANDS_TOO_FAR, MAX_RECORD_BYTES, TOO_LONG, BadRecord, expands_too_far
from tracekit.importers.files.streams import ZIP_MAGIC, inflate_zstd

_ZSTD = 93  # which `zipfile` reads only from Python 3.14
_FAILURES = (
    *(zipfile.BadZipFile, zlib.error, zstandard.ZstdError, struct.error),
    *(EOFError, OSError, OverflowError, RuntimeError, ValueError),
)


class Archive:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        try:
            self._zip = zipfile.ZipFile(file)
        except _FAILURES as error:
            raise BadRecord(f"not a whole zip file: {error}") from None
        # A member that was written again replaces the earlier one.
        self.members = {member.filename: member for member in self._zip.infolist()}
        if expands_too_far(file.seek(0, io.SEEK_END), sum(member.file_size for member in self.members.values())):
            raise BadRecord(EXPANDS_TOO_FAR)

    def read(self, name: str) -> bytes:
        member = self.members[name]
        if member.file_size > MAX_RECORD_BYTES:
            raise BadRecord(TOO_LONG)
        try:
            if member.compress_type == _ZSTD:
                return self._read_zstd(member)
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise BadRecord("it is compressed with neither deflate nor zstd")
            with self._zip.open(member) as stream:
                return stream.read(member.file_size + 1)
        except _FAILURES as error:
            raise BadRecord(f"it can't be unpacked: {error}") from None

    def _read_zstd(self, member: zipfile.ZipInfo) -> bytes:
        self._file.seek(member.header_offset + 26)
        self._file.seek(sum(struct.unpack("<HH", self._file.read(4))), io.SEEK_CUR)
        data = bytearray()
        for block in inflate_zstd(io.BytesIO(self._file.read(min(member.compress_size, MAX_RECORD_BYTES)))):
            data += block
            if len(data) > member.file_size:
                break
        if zlib.crc32(data) != member.CRC:
            raise BadRecord("it fails its checksum")
        return bytes(data)


@contextmanager
def open_archive(source: Input) -> Iterator[Archive]:
    """A zip file is read from its end, so one that is piped or compressed again goes to a nameless file first."""
    with ExitStack() as stack:
        file: IO[bytes] = source.file
        if not _is_plain_zip(file):
            file = stack.enter_context(tempfile.TemporaryFile())
            file.writelines(source.blocks)
        yield Archive(file)


def _is_plain_zip(file: IO[bytes]) -> bool:
    if not file.seekable():
        return False
    position, _, start = file.tell(), file.seek(0), file.read(len(ZIP_MAGIC))
    file.seek(position)
    return start == ZIP_MAGIC
