"""Finding and replacing spans of a body, so that JSON stays JSON."""

import json
import re
from bisect import bisect_right

from tracekit.core.transcript import PLACEHOLDER

# A start and an end, as in a slice.
Span = tuple[int, int]

_NUMBER_BYTES = b"0123456789.+-eE"
_BETWEEN_QUOTES = re.compile(r'(?:[^"\\]|\\.)+', re.S)
_SURROGATE_PAIR = r"\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}"
_JSON_ESCAPE = re.compile(_SURROGATE_PAIR + r'|\\u[0-9a-fA-F]{4}|\\["\\/bfnrt]')


def merge_spans(spans: list[Span]) -> list[Span]:
    """Sort spans, and join those that overlap."""
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start < merged[-1][1]:
            last_start, last_end = merged[-1]
            merged[-1] = (last_start, max(end, last_end))
        else:
            merged.append((start, end))
    return merged


def replace_spans(data: bytes, spans: list[Span]) -> bytes:
    """Put the placeholder in place of each of these sorted spans. A JSON number is replaced whole, by a string."""
    if not spans:
        return data
    kept = []
    position = 0
    quotes = 0
    for start, end in spans:
        if start < position:  # it is in a number that has been replaced
            continue
        before = data[position:start]
        placeholder = PLACEHOLDER.encode()
        quotes += _count_unescaped_quotes(before)
        is_outside_strings = quotes % 2 == 0
        is_numeric = not data[start:end].strip(_NUMBER_BYTES)
        # Data with no quotes at all is taken for plain text.
        if is_outside_strings and is_numeric and b'"' in data:
            before = before.rstrip(_NUMBER_BYTES)
            placeholder = b'"%s"' % placeholder
            while end < len(data) and data[end] in _NUMBER_BYTES:
                end += 1
        kept += [before, placeholder]
        position = end
    kept.append(data[position:])
    return b"".join(kept)


def _count_unescaped_quotes(data: bytes) -> int:
    return data.replace(b"\\\\", b"").replace(b'\\"', b"").count(b'"')


class _UnescapedJson:
    """JSON as its text reads, with a way back to positions in the raw JSON.

    `text` has each escape as its character, and a line break for each quote that opens or closes a string.
    """

    def __init__(self, raw: str) -> None:
        # From each of these positions in `text` onwards, the raw JSON is ahead by the matching shift.
        self._positions = [0]
        self._shifts = [0]
        texts = []
        position = 0
        for escape in _JSON_ESCAPE.finditer(raw):
            texts.append(raw[position : escape.start()].replace('"', "\n"))
            texts.append(json.loads(f'"{escape[0]}"'))
            position = escape.end()
            shift = self._shifts[-1] + len(escape[0]) - 1
            self._shifts.append(shift)
            self._positions.append(position - shift)
        texts.append(raw[position:].replace('"', "\n"))
        self.text = "".join(texts)

    def raw_position(self, position: int) -> int:
        return position + self._shifts[bisect_right(self._positions, position) - 1]


def find_patterns(patterns: list[re.Pattern[str]], data: bytes) -> list[Span]:
    """Return the spans in which the user's patterns match a body.

    Patterns are written for text as it reads, and a match must not take the quotes of JSON with it.
    """
    raw = data.decode("utf-8", "surrogateescape")
    unescaped = _UnescapedJson(raw)
    spans: list[Span] = []
    for pattern in patterns:
        text_spans = _find_in_text(pattern, raw, unescaped)
        spans += text_spans
        spans += _find_across_quotes(pattern, raw, text_spans)
    return _to_byte_spans(merge_spans(spans), raw)


def _find_in_text(pattern: re.Pattern[str], raw: str, unescaped: _UnescapedJson) -> list[Span]:
    """Match a pattern against the unescaped text. A match that runs over several values is cut to the first."""
    spans = []
    for match in pattern.finditer(unescaped.text):
        start = unescaped.raw_position(match.start())
        end = unescaped.raw_position(match.end())
        spans += _values_between(raw, start, end)[:1]
    return spans


def _find_across_quotes(pattern: re.Pattern[str], raw: str, text_spans: list[Span]) -> list[Span]:
    """Match a pattern that takes in JSON's own quotes, such as `"pin": "[0-9]+"`, where `_find_in_text` did not."""
    spans = []
    for match in pattern.finditer(raw):
        has_quote = '"' in match[0].replace('\\"', "")
        if not has_quote:
            continue
        is_found_already = any(match.start() <= start < match.end() for start, _ in text_spans)
        if not is_found_already:
            spans += _values_between(raw, match.start(), match.end())
    return spans


def _values_between(raw: str, start: int, end: int) -> list[Span]:
    """Return what can be replaced in a span without harm to JSON: its values, but no quotes, keys or punctuation."""
    spans = []
    for match in _BETWEEN_QUOTES.finditer(raw, start, end):
        if match.span() == (start, end):
            return [(start, end)]
        value = match[0].lstrip(": \n[{,").rstrip(" \n]},")
        is_key = raw.startswith('":', match.end())
        if value and not is_key:
            value_start = match.start() + match[0].index(value)
            spans.append((value_start, value_start + len(value)))
    return spans


def _to_byte_spans(spans: list[Span], raw: str) -> list[Span]:
    """Convert sorted spans of characters to spans of the bytes that `raw` was decoded from."""
    byte_spans = []
    last_end = 0
    byte_end = 0
    for start, end in spans:
        byte_start = byte_end + len(raw[last_end:start].encode("utf-8", "surrogateescape"))
        byte_end = byte_start + len(raw[start:end].encode("utf-8", "surrogateescape"))
        byte_spans.append((byte_start, byte_end))
        last_end = end
    return byte_spans
