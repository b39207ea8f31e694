"""One file that is being imported, as the records in it."""

import codecs
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import count, islice
from typing import BinaryIO

from tracekit.core import jsonish
from tracekit.core.errors import FileError
from tracekit.core.jsonish import Json
from tracekit.importers.files import streams
from tracekit.importers.files.limits import MAX_RECORD_BYTES, TOO_LONG, BadRecord
from tracekit.importers.files.scanning import Scanner, Value

_GLIMPSED_RECORDS, _MANY_BLANK_LINES = 50, 1000
_FIRST_LINE = re.compile(rb"\s*([^\n]*)\n?\s*(.?)")


class Input:
    """It can be read once, through `blocks`, `values`, `objects` or `unfolded`."""

    def __init__(self, name: str, file: BinaryIO, on_bad: Callable[[FileError], None]) -> None:
        """`on_bad` raises the error, or else the import goes on without that record. Raises BadRecord."""
        self.name, self.file, self._on_bad = name, file, on_bad
        self.head, self.blocks = streams.peek(
            streams.as_utf8(streams.decompressed(streams.blocks_of(file))), streams.BLOCK
        )
        self.bad_records = 0
        self.left_out = Counter[str]()  # what is sound but no part of a run, by its description

    def bad(self, line: int | None, problem: str) -> None:
        self.bad_records += 1
        self._on_bad(FileError(self.name, line, problem))

    @contextmanager
    def reading(self, line: int | None = None) -> Iterator[None]:
        """A BadRecord ends the block, and is reported with its place."""
        try:
            yield
        except BadRecord as problem:
            self.bad(problem.line or line, str(problem))

    @cached_property
    def glimpse(self) -> list[Json]:
        """The first few objects, as far as they are in `head` and sound, to tell the format by."""
        found: list[Json] = []
        for start in islice(filter(None, self.head.split(b"\n")), _GLIMPSED_RECORDS) if self.has_lines else [self.head]:
            scanner = Scanner(iter([start.removeprefix(codecs.BOM_UTF8)]))
            with suppress(BadRecord):
                for _ in islice(_outermost(scanner), _GLIMPSED_RECORDS):
                    members: Json = {}
                    found.append(members)
                    for key in scanner.members() if scanner.next_sign() == "{" else scanner.value()[:0]:
                        members[key] = None
                        members[key] = jsonish.loads_or(scanner.value().raw)
        return found

    @property
    def glimpse_without_chats(self) -> list[Json]:
        """A line of the chat format may have any other key, so one with `messages` is no sign of another format."""
        return [one for one in self.glimpse if "messages" not in one]

    @cached_property
    def has_lines(self) -> bool:
        """Whether each record has a line of its own, so that a bad one costs no other."""
        found = _FIRST_LINE.match(self.head)
        first, following = (found[1].strip(), found[2]) if found else (b"", b"")
        if first.startswith(b"["):
            return first.endswith(b"]") and following != b""
        if following == b"{" and not first.endswith((b"[", b",", b":")):
            return True
        return following == b"" or first.endswith(b"}") or not first.startswith(b"{")

    @property
    def begins_with_broken_json(self) -> bool:
        start = self.head.strip()
        first = start.partition(b"\n")[0] if self.has_lines else start
        return start[:1] in (b"{", b"[") and not jsonish.loads_or(first)

    @property
    def is_one_document(self) -> bool:
        return not self.has_lines or b"\n" not in self.head.strip()

    def values(self) -> Iterator[Value]:
        """The lines, the items of an array, or the documents that follow one another."""
        with self.reading():
            if not self.has_lines:
                scanner = Scanner(self.blocks)
                yield from map(scanner.value, _outermost(scanner))
                return
            for number, line in _lines(self.blocks):
                if len(line) > MAX_RECORD_BYTES:
                    self.bad(number, TOO_LONG)
                elif (line := line.removeprefix(codecs.BOM_UTF8).strip()).startswith(b"["):
                    with self.reading(number):
                        items = Value(number, line).parse()
                        yield from (Value(number, jsonish.dumps(item).encode(), number) for item in items)
                elif line:
                    yield Value(number, line)

    def objects(self) -> Iterator[tuple[Value, Json]]:
        for value in self.values():
            if (parsed := self.object(value)) is not None:
                yield value, parsed

    def object(self, value: Value) -> Json | None:
        """None if it is bad."""
        with self.reading(value.line):
            if isinstance(parsed := value.parse(), dict):
                return parsed
            raise BadRecord("expected a JSON object")
        return None

    def unfolded(self, *arrays: str) -> Iterator[tuple[str, Value]]:
        """The members of each document with their dotted paths; those named in `arrays` come item by item."""

        def walk(prefix: str) -> Iterator[tuple[str, Value]]:
            for key in scanner.members():
                path, sign = prefix + key, scanner.next_sign()
                if sign == "[" and path in arrays:
                    yield from ((path, scanner.value()) for _ in scanner.items())
                elif sign == "{" and any(array.startswith(f"{path}.") for array in arrays):
                    yield from walk(f"{path}.")
                elif path not in arrays:
                    yield path, scanner.value()
                elif (value := scanner.value()).raw != b"null":
                    self.bad(value.line, f"`{path}` must be a list")

        scanner = Scanner(self.blocks)
        with self.reading():
            for _ in _outermost(scanner):
                yield from walk("")


def _lines(blocks: Iterator[bytes]) -> Iterator[tuple[int, bytes]]:
    """With their numbers. Of one past the limit, only enough to show that."""
    stream, number, blanks = io.BufferedReader(streams.Blocks(blocks), streams.BLOCK), 0, 0
    while line := stream.readline(MAX_RECORD_BYTES + 1):
        yield (number := number + 1), line
        while line and not line.endswith(b"\n"):
            line = stream.readline(streams.BLOCK)
        # A small archive can hold millions of blank lines, which are then taken a block at a time.
        if (blanks := blanks + 1 if line.isspace() else 0) > _MANY_BLANK_LINES:
            ahead = stream.peek()
            number += stream.read(len(ahead) - len(ahead.lstrip())).count(b"\n")


def _outermost(scanner: Scanner) -> Iterator[int | None]:
    """Stops before each outermost value, or each item of one that is an array, and gives that array's number."""
    for number in count():
        if not (sign := scanner.next_sign()):
            return
        yield from (number for _ in scanner.items()) if sign == "[" else [None]
