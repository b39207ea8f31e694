"""The view that an importer has of a file: a preview to tell the format by, and the records in it."""

import codecs
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from tracekit.core import jsonish
from tracekit.core.errors import FileError
from tracekit.core.jsonish import Json
from tracekit.importers.files import streams
from tracekit.importers.files.limits import MAX_RECORD_BYTES, TOO_LONG, BadRecord
from tracekit.importers.files.scanning import JsonScanner, RawValue
from tracekit.importers.files.surroundings import Place

_PREVIEW_RECORDS = 50
_MANY_BLANK_LINES = 1000
# Captures the first line that isn't blank, and the first character of the next such line.
_FIRST_LINE = re.compile(rb"\s*([^\n]*)\n?\s*(.?)")


class InputFile:
    """One file that is being imported.

    `head` and `preview` can be looked at freely. The content can be read only once, through one of `blocks`, `values`,
    `objects` and `members`.
    """

    def __init__(
        self, name: str, file: BinaryIO, on_bad: Callable[[FileError], None], place: Place | None = None
    ) -> None:
        """Read the start of the file. Raises BadRecord.

        `on_bad` is called for each bad record. If it doesn't raise, the import goes on without that record.
        """
        self.name = name
        self.file = file
        self.place = place  # None for standard input
        self._on_bad = on_bad
        # Both are decompressed UTF-8, and `blocks` begins with the bytes of `head`.
        self.head, self.blocks = streams.peek(streams.read_content(file), streams.BLOCK_BYTES)
        self.bad_records = 0
        self.left_out = Counter[str]()  # valid records that belong to no run, counted by their description

    def report_bad(self, line: int | None, problem: str) -> None:
        """Report a bad record. This raises, unless bad records are being skipped."""
        self.bad_records += 1
        self._on_bad(FileError(self.name, line, problem))

    @contextmanager
    def catching_bad_records(self, line: int | None = None) -> Iterator[None]:
        """Report a BadRecord that ends the block. `line` is its place, unless it has one of its own."""
        try:
            yield
        except BadRecord as problem:
            self.report_bad(problem.line or line, str(problem))

    def read_joined(self, real_path: Path) -> list[tuple[RawValue, Json]]:
        """Read the objects of a file that `Place.find` gave, as part of a run in this one.

        Its bad records count as this file's, and it is not imported by itself.
        """
        assert self.place
        self.place.surroundings.joined.add(real_path)
        with real_path.open("rb") as stream, self.catching_bad_records():
            other = InputFile(str(real_path), stream, self._on_bad)
            objects = list(other.objects())
            self.bad_records += other.bad_records
            return objects
        return []

    @cached_property
    def preview(self) -> list[Json]:
        """The first few objects, as far as they are valid and within `head`. A value that is cut short is None."""
        if not self.is_line_delimited:
            return _preview_objects(self.head)
        lines = [line for line in self.head.split(b"\n") if line]
        return [record for line in lines[:_PREVIEW_RECORDS] for record in _preview_objects(line)]

    @property
    def preview_without_chats(self) -> list[Json]:
        """The previewed objects that have no `messages`.

        A line of the chat format may have any other key, so its keys are no evidence of another format.
        """
        return [record for record in self.preview if "messages" not in record]

    @cached_property
    def is_line_delimited(self) -> bool:
        """Whether each record has a line of its own, so that a bad record spoils no other."""
        match = _FIRST_LINE.match(self.head)
        assert match  # the pattern matches any bytes
        first_line = match[1].strip()
        next_character = match[2]
        if first_line.startswith(b"["):
            return first_line.endswith(b"]") and next_character != b""
        if next_character == b"{" and not first_line.endswith((b"[", b",", b":")):
            return True
        return next_character == b"" or first_line.endswith(b"}") or not first_line.startswith(b"{")

    @property
    def begins_with_broken_json(self) -> bool:
        start = self.head.strip()
        first_record = start.partition(b"\n")[0] if self.is_line_delimited else start
        return start.startswith((b"{", b"[")) and not jsonish.loads_or(first_record)

    @property
    def is_one_document(self) -> bool:
        return not self.is_line_delimited or b"\n" not in self.head.strip()

    def values(self) -> Iterator[RawValue]:
        """Yield the records: the lines, the items of an array, or the documents that follow one another."""
        with self.catching_bad_records():
            if self.is_line_delimited:
                yield from self._values_of_lines()
            else:
                scanner = JsonScanner(self.blocks)
                for array in scanner.top_level_values():
                    yield scanner.read_value(array)

    def _values_of_lines(self) -> Iterator[RawValue]:
        for number, line in _numbered_lines(self.blocks):
            if len(line) > MAX_RECORD_BYTES:
                self.report_bad(number, TOO_LONG)
                continue
            line = line.removeprefix(codecs.BOM_UTF8).strip()
            if line.startswith(b"["):
                with self.catching_bad_records(number):
                    for item in RawValue(number, line).parse():
                        yield RawValue(number, jsonish.dumps(item).encode(), array=number)
            elif line:
                yield RawValue(number, line)

    def objects(self) -> Iterator[tuple[RawValue, Json]]:
        """Yield each record that is an object, both raw and parsed. The others are reported as bad."""
        for value in self.values():
            parsed = self.parse_object(value)
            if parsed is not None:
                yield value, parsed

    def parse_object(self, value: RawValue) -> Json | None:
        """Parse a value that must be an object. If it is not, report it as bad and return None."""
        with self.catching_bad_records(value.line):
            return value.parse_object()
        return None

    def members(self, *array_paths: str) -> Iterator[tuple[str, RawValue]]:
        """Yield the members of each document, with their dotted paths.

        The arrays at `array_paths` are yielded item by item, so that a long one is never held whole.
        """
        scanner = JsonScanner(self.blocks)
        with self.catching_bad_records():
            for _ in scanner.top_level_values():
                yield from self._members_of_object(scanner, "", array_paths)

    def _members_of_object(
        self, scanner: JsonScanner, prefix: str, array_paths: tuple[str, ...]
    ) -> Iterator[tuple[str, RawValue]]:
        for key in scanner.members():
            path = prefix + key
            opening = scanner.peek()
            if opening == "[" and path in array_paths:
                for _ in scanner.items():
                    yield path, scanner.read_value()
            elif opening == "{" and any(array_path.startswith(f"{path}.") for array_path in array_paths):
                yield from self._members_of_object(scanner, f"{path}.", array_paths)
            else:
                value = scanner.read_value()
                if path not in array_paths:
                    yield path, value
                elif value.raw != b"null":
                    self.report_bad(value.line, f"`{path}` must be a list")


def _preview_objects(data: bytes) -> list[Json]:
    """Parse the first top-level values up to the first error. A value that is not an object gives an empty one."""
    records: list[Json] = []
    scanner = JsonScanner(iter([data.removeprefix(codecs.BOM_UTF8)]))
    with suppress(BadRecord):
        for _ in islice(scanner.top_level_values(), _PREVIEW_RECORDS):
            record: Json = {}
            records.append(record)
            if scanner.peek() != "{":
                scanner.read_value()
                continue
            for key in scanner.members():
                record[key] = None  # the key stays even if its value is cut short
                record[key] = jsonish.loads_or(scanner.read_value().raw)
    return records


def _numbered_lines(blocks: Iterator[bytes]) -> Iterator[tuple[int, bytes]]:
    """Yield each line with its number. A line that is over the limit is cut to one byte more than the limit."""
    stream = io.BufferedReader(streams.BlockReader(blocks), streams.BLOCK_BYTES)
    number = 0
    blank_lines = 0
    while line := stream.readline(MAX_RECORD_BYTES + 1):
        number += 1
        yield number, line
        while line and not line.endswith(b"\n"):  # skip the rest of a line that was cut
            line = stream.readline(streams.BLOCK_BYTES)
        blank_lines = blank_lines + 1 if line.isspace() else 0
        # A small archive can hold millions of blank lines, which are then skipped a block at a time.
        if blank_lines > _MANY_BLANK_LINES:
            buffered = stream.peek()
            whitespace = stream.read(len(buffered) - len(buffered.lstrip()))
            number += whitespace.count(b"\n")
