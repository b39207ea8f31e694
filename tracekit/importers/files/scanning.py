"""Taking JSON apart without holding all of it."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec

from tracekit.core import jsonish
from tracekit.importers.files.limits import MAX_RECORD_BYTES, TOO_DEEP, TOO_LONG, BadRecord

_SPACE = re.compile(r"[ \t\r\n]*")
_scan = json.JSONDecoder(strict=False).raw_decode
# A value that fails this near the end of what has been read may only be cut in the middle of a word.
_LONGEST_WORD = 32


class Value(NamedTuple):
    line: int
    raw: bytes
    array: int | None = None  # which of the file's outermost arrays it is an item of

    def parse(self) -> Any:
        """Raises BadRecord."""
        if jsonish.too_deep(self.raw):
            raise BadRecord(TOO_DEEP)
        try:
            self.raw.decode("utf-8", "surrogatepass")
            return jsonish.loads(self.raw)
        except UnicodeDecodeError as error:
            if error.end < len(self.raw):
                raise BadRecord("not UTF-8 text; save the file as UTF-8") from None
            raise BadRecord("not valid JSON: it is cut short") from None
        except json.JSONDecodeError as error:
            raise BadRecord(_explained(error)) from None
        except ValueError as error:
            raise BadRecord(f"not valid JSON: {error}") from None


def compact(raw: bytes) -> bytes:
    """Valid JSON without its spacing, so that a run is the same run however its file was laid out."""
    try:
        return msgspec.json.format(raw, indent=-1)
    except msgspec.DecodeError:
        return jsonish.dumps(jsonish.loads(raw)).encode()


def _may_be_cut(error: json.JSONDecodeError) -> bool:
    return error.msg.startswith("Unterminated") or error.pos >= len(error.doc) - _LONGEST_WORD


def _explained(error: json.JSONDecodeError) -> str:
    if error.msg.startswith("Unterminated") or not error.doc[error.pos :].strip():
        return "not valid JSON: it is cut short, as if it was still being written"
    return f"not valid JSON: {error.msg.removesuffix(' at').lower()} at column {error.colno}"


class Scanner:
    """Walks objects and arrays, and gives the values in them whole. After a BadRecord it can't go on."""

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks = blocks
        # Latin-1 has one character for each byte, so no block can end inside one.
        self._text, self._at = "", 0
        self.line = 1

    def next_sign(self) -> str:
        """The first character of what comes next, or "" at the end."""
        while True:
            space = _SPACE.match(self._text, self._at)
            self._move_to(space.end() if space else self._at)
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def value(self, array: int | None = None) -> Value:
        self.next_sign()
        while True:
            try:
                end = _scan(self._text, self._at)[1]
            except json.JSONDecodeError as error:
                if _may_be_cut(error) and self._read_more():
                    continue
                raise BadRecord(_explained(error), self.line + self._text.count("\n", self._at, error.pos)) from None
            except RecursionError:
                raise BadRecord(TOO_DEEP, self.line) from None
            except ValueError as error:
                raise BadRecord(f"not valid JSON: {error}", self.line) from None
            if end < len(self._text) - _LONGEST_WORD or not self._read_more():
                value = Value(self.line, self._text[self._at : end].encode("latin-1"), array)
                self._move_to(end)
                return value

    def items(self) -> Iterator[None]:
        """Stops before each item of the array that comes next, for the caller to take it."""
        return self._separated("[", "]")

    def members(self) -> Iterator[str]:
        """Gives each key of the object that comes next, for the caller to take its value."""
        for _ in self._separated("{", "}"):
            self._expect('"', take=False)
            key = self.value().raw
            self._expect(":")
            yield jsonish.loads(key)

    def _separated(self, opening: str, closing: str) -> Iterator[None]:
        self._expect(opening)
        if self.next_sign() == closing:
            self._expect(closing)
            return
        yield
        while self._expect("," + closing) == ",":
            yield

    def _expect(self, signs: str, take: bool = True) -> str:
        if not (sign := self.next_sign()):
            raise BadRecord("not valid JSON: it is cut short, as if it was still being written", self.line)
        if sign not in signs:
            raise BadRecord(f"not valid JSON: expecting {' or '.join(map(repr, signs))}", self.line)
        self._at += take
        return sign

    def _move_to(self, position: int) -> None:
        self.line += self._text.count("\n", self._at, position)
        self._at = position

    def _read_more(self) -> bool:
        """Quadruples what is held, so that a long value is scanned only a few times."""
        held, more = len(self._text) - self._at, bytearray()
        if held > MAX_RECORD_BYTES:
            raise BadRecord(TOO_LONG, self.line)
        while len(more) <= min(3 * held, MAX_RECORD_BYTES - held) and (block := next(self._blocks, None)) is not None:
            more += block
        if more:
            self._text, self._at = self._text[self._at :] + more.decode("latin-1"), 0
        return bool(more)
