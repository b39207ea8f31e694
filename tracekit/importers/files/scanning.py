"""A streaming JSON scanner, which takes a document apart without holding all of it in memory."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec

from tracekit.core import jsonish
from tracekit.core.jsonish import Json
from tracekit.importers.files.limits import MAX_RECORD_BYTES, TOO_DEEP, TOO_LONG, BadRecord

_SPACE = re.compile(r"[ \t\r\n]*")
_raw_decode = json.JSONDecoder(strict=False).raw_decode
# A value that ends or fails this near the end of the buffer may only be cut in the middle of a number or keyword.
_LONGEST_TOKEN = 32
_CUT_SHORT = "not valid JSON: it is cut short, as if it was still being written"


class RawValue(NamedTuple):
    """The unparsed bytes of one JSON value, with its place in the file."""

    line: int
    raw: bytes
    array: int | None = None  # identifies the top-level array that it is an item of, if any

    def parse(self) -> Any:
        """Parse the value. Raises BadRecord."""
        if jsonish.too_deep(self.raw):
            raise BadRecord(TOO_DEEP)
        try:
            self.raw.decode("utf-8", "surrogatepass")  # `loads` would silently replace invalid bytes
            return jsonish.loads(self.raw)
        except UnicodeDecodeError as error:
            if error.end < len(self.raw):
                raise BadRecord("not UTF-8 text; save the file as UTF-8") from None
            raise BadRecord("not valid JSON: it is cut short") from None
        except json.JSONDecodeError as error:
            raise BadRecord(_explain(error)) from None
        except ValueError as error:
            raise BadRecord(f"not valid JSON: {error}") from None

    def parse_object(self) -> Json:
        """Parse a value that must be an object. Raises BadRecord."""
        parsed = self.parse()
        if not isinstance(parsed, dict):
            raise BadRecord("expected a JSON object")
        return parsed


def compact(raw: bytes) -> bytes:
    """Remove the spacing from valid JSON, so that a run is the same run however its file was laid out."""
    try:
        return msgspec.json.format(raw, indent=-1)
    except msgspec.DecodeError:
        return jsonish.dumps(jsonish.loads(raw)).encode()


def _may_be_cut(error: json.JSONDecodeError) -> bool:
    return error.msg.startswith("Unterminated") or error.pos >= len(error.doc) - _LONGEST_TOKEN


def _explain(error: json.JSONDecodeError) -> str:
    if error.msg.startswith("Unterminated") or not error.doc[error.pos :].strip():
        return _CUT_SHORT
    return f"not valid JSON: {error.msg.removesuffix(' at').lower()} at column {error.colno}"


class JsonScanner:
    """A cursor that steps through JSON objects and arrays, and reads the values in them whole.

    Its methods raise BadRecord, after which it can't go on.
    """

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks = blocks
        # The buffer is decoded as Latin-1, which has one character for each byte, so no block can end inside one.
        self._buffer = ""
        self._position = 0
        self._line = 1

    def peek(self) -> str:
        """Skip whitespace and return the next character without consuming it, or "" at the end."""
        while True:
            space = _SPACE.match(self._buffer, self._position)
            if space:
                self._move_to(space.end())
            if self._position < len(self._buffer) or not self._read_more():
                return self._buffer[self._position : self._position + 1]

    def read_value(self, array: int | None = None) -> RawValue:
        """Consume the next value. `array` is passed on to the result."""
        self.peek()
        while True:
            try:
                _, end = _raw_decode(self._buffer, self._position)
            except json.JSONDecodeError as error:
                if _may_be_cut(error) and self._read_more():
                    continue
                line = self._line + self._buffer.count("\n", self._position, error.pos)
                raise BadRecord(_explain(error), line) from None
            except RecursionError:
                raise BadRecord(TOO_DEEP, self._line) from None
            except ValueError as error:
                raise BadRecord(f"not valid JSON: {error}", self._line) from None
            if end < len(self._buffer) - _LONGEST_TOKEN or not self._read_more():
                value = RawValue(self._line, self._buffer[self._position : end].encode("latin-1"), array)
                self._move_to(end)
                return value

    def items(self) -> Iterator[None]:
        """Step through the next array, stopping before each item. The caller must consume the item."""
        return self._elements("[", "]")

    def members(self) -> Iterator[str]:
        """Step through the next object, yielding each key. The caller must consume the key's value."""
        for _ in self._elements("{", "}"):
            self._expect('"')
            key = self.read_value().raw
            self._consume(":")
            yield jsonish.loads(key)

    def top_level_values(self) -> Iterator[int | None]:
        """Stop before each top-level value, or before each of its items if it is an array.

        Yields the number of that array, or None for any other value. The caller must consume the value.
        """
        number = 0
        while character := self.peek():
            if character == "[":
                for _ in self.items():
                    yield number
            else:
                yield None
            number += 1

    def _elements(self, opening: str, closing: str) -> Iterator[None]:
        """Stop before each of the comma-separated elements between two brackets."""
        self._consume(opening)
        if self.peek() == closing:
            self._consume(closing)
            return
        yield
        while self._consume("," + closing) == ",":
            yield

    def _expect(self, allowed: str) -> str:
        """Return the next character, which must be one of those allowed."""
        character = self.peek()
        if not character:
            raise BadRecord(_CUT_SHORT, self._line)
        if character not in allowed:
            raise BadRecord(f"not valid JSON: expecting {' or '.join(map(repr, allowed))}", self._line)
        return character

    def _consume(self, allowed: str) -> str:
        character = self._expect(allowed)
        self._position += 1
        return character

    def _move_to(self, position: int) -> None:
        self._line += self._buffer.count("\n", self._position, position)
        self._position = position

    def _read_more(self) -> bool:
        """Extend the buffer, and return False at the end of the file.

        The unread text is quadrupled, so that a long value is scanned only a few times.
        """
        unread = len(self._buffer) - self._position
        if unread > MAX_RECORD_BYTES:
            raise BadRecord(TOO_LONG, self._line)
        wanted = min(3 * unread, MAX_RECORD_BYTES - unread)
        more = bytearray()
        while len(more) <= wanted and (block := next(self._blocks, None)) is not None:
            more += block
        if not more:
            return False
        self._buffer = self._buffer[self._position :] + more.decode("latin-1")
        self._position = 0
        return True
