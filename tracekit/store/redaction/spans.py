"""Finding and replacing stretches of a body, so that JSON stays JSON."""

import json
import re
from bisect import bisect_right
from collections.abc import Iterator

PLACEHOLDER = "[redacted]"
_BETWEEN_QUOTES = re.compile(r'(?:[^"\\]|\\.)+', re.S)
_NUMBER_BYTES = b"0123456789.+-eE"
Span = tuple[int, int]


def merged(spans: list[Span]) -> list[Span]:
    apart: list[Span] = []
    for start, end in sorted(spans):
        if apart and start < apart[-1][1]:
            apart[-1] = (apart[-1][0], max(end, apart[-1][1]))
        else:
            apart.append((start, end))
    return apart


def replaced(data: bytes, spans: list[Span]) -> bytes:
    if not spans:
        return data
    kept, at, quotes = [], 0, 0
    for start, end in spans:
        if start < at:
            continue
        before, placeholder = data[at:start], PLACEHOLDER.encode()
        quotes += before.replace(b"\\\\", b"").replace(b'\\"', b"").count(b'"')
        if quotes % 2 == 0 and not data[start:end].strip(_NUMBER_BYTES) and b'"' in data:
            before, placeholder = before.rstrip(_NUMBER_BYTES), b'"%s"' % placeholder
            while data[end : end + 1] and data[end] in _NUMBER_BYTES:
                end += 1
        kept += [before, placeholder]
        at = end
    return b"".join([*kept, data[at:]])


def matches(patterns: list[re.Pattern[str]], data: bytes) -> Iterator[Span]:
    """Patterns are written for text as it reads, and a match must not take the quotes of JSON with it."""
    written = data.decode("utf-8", "surrogateescape")
    read, spans = Unescaped(written), list[Span]()
    for pattern in patterns:
        as_read = []
        for found in pattern.finditer(read.text):
            start, end = read.written_at(found.start()), read.written_at(found.end())
            as_read += [*_values_between(written, start, end)][:1]
        spans += as_read
        # This leaves those that run across quotes, such as `"pin": "\\d+"`.
        for found in pattern.finditer(written):
            if '"' in found[0].replace('\\"', "") and not any(
                found.start() <= start < found.end() for start, _ in as_read
            ):
                spans += _values_between(written, *found.span())
    at = offset = 0
    for start, end in merged(spans):
        begins = offset + len(written[at:start].encode("utf-8", "surrogateescape"))
        at, offset = end, begins + len(written[start:end].encode("utf-8", "surrogateescape"))
        yield begins, offset


def _values_between(written: str, start: int, end: int) -> Iterator[Span]:
    """The parts of a span that can go without harm to JSON: not its quotes, keys and punctuation."""
    for one in _BETWEEN_QUOTES.finditer(written, start, end):
        if one.span() == (start, end):
            yield start, end
        elif (value := one[0].lstrip(": \n[{,").rstrip(" \n]},")) and not written.startswith('":', one.end()):
            at = one.start() + one[0].index(value)
            yield at, at + len(value)


_SURROGATE_PAIR = r"\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}"
_ESCAPE = re.compile(_SURROGATE_PAIR + r'|\\u[0-9a-fA-F]{4}|\\["\\/bfnrt]')


class Unescaped:
    """`text` has each escape as its character, and a line break for each quote that opens or closes a string."""

    def __init__(self, written: str) -> None:
        pieces, at = [], 0
        self._positions, self._shifts = [0], [0]
        for escape in _ESCAPE.finditer(written):
            pieces += [written[at : escape.start()].replace('"', "\n"), json.loads(f'"{escape[0]}"')]
            at = escape.end()
            self._shifts.append(self._shifts[-1] + len(escape[0]) - 1)
            self._positions.append(at - self._shifts[-1])
        self.text = "".join([*pieces, written[at:].replace('"', "\n")])

    def written_at(self, position: int) -> int:
        return position + self._shifts[bisect_right(self._positions, position) - 1]
