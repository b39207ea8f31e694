"""Finding the JSON in a text, and fitting edits to it so that it stays JSON.

JSON is recognised by its tokens and never parsed, since a body may be a piece of a document, a stream of events, a
document that was cut short, or prose with an object in it.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator
from typing import Literal, NamedTuple

from tracekit.core.transcript import PLACEHOLDER
from tracekit.store.redaction.edits import Edit, merge_edits
from tracekit.store.redaction.escapes import Unescaped
from tracekit.store.redaction.format_words import is_date_of_model, is_format_value, is_format_word, is_measurement

# JSON inside more strings than this is taken for text.
MAX_DEPTH = 8

_CONTENT = r'[^"\\]*+(?:\\.?[^"\\]*+)*+'
_STRING = rf'"{_CONTENT}"?'  # the last one may be cut short
_NUMBER = r"-?[0-9][0-9.eE+-]*+"
_TOKEN = rf"[\s{{}}\[\],:]++|{_STRING}|{_NUMBER}|true|false|null|NaN|-?Infinity"
# What may stand between the documents of a stream.
_FRAMING = r"(?m:^data:(?: ?\[DONE\])?|^event: ?[a-z_.-]{1,60}(?=\s))|[\x00\ufeff]|\xef\xbb\xbf"

_ALL_JSON = re.compile(rf"(?:{_FRAMING}|{_TOKEN})*+", re.S)
_OBJECT_IN_TEXT = re.compile(rf'\{{\s*+"{_CONTENT}"\s*+:(?:{_TOKEN})*+', re.S)
_KEY_OR_VALUE = re.compile(rf'"({_CONTENT})"?(\s*+:)?|{_NUMBER}', re.S)
_NEXT_NUMBER = re.compile(r"[\s,\[\]]++[-0-9]")
STRING_CONTENT = re.compile(rf'"({_CONTENT})"?', re.S)


class _Part(NamedTuple):
    """A stretch of a text that may be replaced: a string's content, a number, or text that is not JSON."""

    start: int
    end: int
    kind: Literal["key", "string", "number", "text"]
    key: str = ""  # the key that comes just before it, or before its list of numbers


def is_json(text: str) -> bool:
    """Tell whether a text has only JSON's tokens. Numbers alone, such as a telephone number, are text."""
    return _ALL_JSON.fullmatch(text) is not None and ('"' in text or text.lstrip().startswith(("[", ",")))


def json_stretches(text: str) -> list[tuple[int, int]]:
    """Return the start and end of each stretch of JSON in a text."""
    if is_json(text):
        return [(0, len(text))]
    return [match.span() for match in _OBJECT_IN_TEXT.finditer(text)]


def fit_edits(text: str, edits: list[Edit], depth: int = 0) -> list[Edit]:
    """Turn merged edits into ones that leave a text's JSON valid, and also the JSON inside its strings.

    An edit that covers several values replaces each, and spares the keys and punctuation between them. A number is
    replaced whole, by a string.
    """
    ends = [edit.end for edit in edits]
    fitted = []
    for part in _parts(text) if depth < MAX_DEPTH else [_Part(0, len(text), "text")]:
        overlapping = []
        index = bisect_right(ends, part.start)
        while index < len(edits) and edits[index].start < part.end:
            overlapping.append(edits[index])
            index += 1
        if overlapping and part.start < part.end:
            fitted += _fit_to_part(text, part, overlapping, depth)
    return fitted


def _parts(text: str) -> Iterator[_Part]:
    position = 0
    for start, end in json_stretches(text):
        yield _Part(position, start, "text")
        key = ""
        for match in _KEY_OR_VALUE.finditer(text, start, end):
            content, colon = match.groups()
            if content is None:
                yield _Part(*match.span(), "number", key)
                if not _NEXT_NUMBER.match(text, match.end()):
                    key = ""
            else:
                yield _Part(*match.span(1), "key" if colon else "string", key)
                key = content if colon else ""
        position = end
    yield _Part(position, len(text), "text")


def _fit_to_part(text: str, part: _Part, edits: list[Edit], depth: int) -> list[Edit]:
    content = text[part.start : part.end]
    if part.kind == "key":
        if is_format_word(content):
            return []
        # A match that goes on to a value only names the key. One that ends within the key is about the key itself.
        edits = [edit for edit in edits if edit.end <= part.end + 1]
    elif is_format_value(part.key, content):
        return []
    if part.kind == "number":
        names_its_key = '"' in text[edits[0].start : part.start]
        if not names_its_key and is_measurement(part.key, content):
            return []
        return [Edit(part.start, part.end, f'"{edits[0].replacement}"')]

    inside = [
        Edit(max(start - part.start, 0), min(end, part.end) - part.start, replacement)
        for start, end, replacement in edits
        if not is_date_of_model(part.key, text[start:end])
    ]
    if part.kind == "text":
        inside = [edit for edit in inside if not _is_in_placeholder(content, edit)]
    else:
        inside = _fit_to_string(content, inside, depth)
    return [Edit(start + part.start, end + part.start, replacement) for start, end, replacement in inside]


def _fit_to_string(content: str, edits: list[Edit], depth: int) -> list[Edit]:
    string = Unescaped.json_string(content)
    fitted = []
    for edit in fit_edits(string.text, merge_edits(map(string.from_written, edits)), depth + 1):
        escaped = edit.replacement.replace("\\", "\\\\").replace('"', '\\"')
        fitted.append(string.to_written(edit._replace(replacement=escaped)))
    return fitted


def _is_in_placeholder(text: str, edit: Edit) -> bool:
    """Tell whether an edit is of what an earlier redaction left, which must stay recognisable."""
    return PLACEHOLDER in text[max(edit.end - len(PLACEHOLDER), 0) : edit.start + len(PLACEHOLDER)]
