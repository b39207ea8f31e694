"""Text as it reads, without its escapes, and the way back to positions in the text as it is written."""

import re
from bisect import bisect_left, bisect_right
from functools import lru_cache

from tracekit.store.redaction.edits import Edit

_HEX = "[0-9a-fA-F]"
_JSON_ESCAPE = re.compile(rf'\\(?:u[dD][89abAB]{_HEX}{{2}}\\u[dD][c-fC-F]{_HEX}{{2}}|u{_HEX}{{4}}|["\\/bfnrt])')

# What follows the escape character in a terminal's code, such as one that sets a colour.
_TERMINAL_CODE = r"(?:\[[0-9;:?]{0,64}[A-Za-z]|\(B)"
# A terminal's code, or an escape of JSON or of a programming language, however many times it was escaped again.
_ESCAPE_IN_WORD = rf"(?:u001[bB]|x1[bB]|033|e){_TERMINAL_CODE}|u{_HEX}{{4}}|x{_HEX}{{2}}|/"
_BACKSLASHES = r"\\(?<!\\\\)\\*+"
_ESCAPES_IN_WORDS = re.compile(rf"\x1b{_TERMINAL_CODE}|{_BACKSLASHES}(?:{_ESCAPE_IN_WORD})")
_ALL_ESCAPES = re.compile(rf"""\x1b{_TERMINAL_CODE}|{_BACKSLASHES}(?:{_ESCAPE_IN_WORD}|["'nrt])""")
_LETTER_ESCAPES = {"b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t"}


class Unescaped:
    """A text with each of its escapes as the character that it stands for, and each terminal's code left out."""

    def __init__(self, written: str, escapes: re.Pattern[str]) -> None:
        # Where each escape starts and ends as it is written, and where its character ends in `text`.
        self._starts = [-1]
        self._ends = [0]
        self._text_ends = [0]
        texts = []
        position = 0
        length = 0
        for escape in escapes.finditer(written):
            start, end = escape.span()
            text = written[position:start] + _character(escape[0])
            texts.append(text)
            length += len(text)
            position = end
            self._starts.append(start)
            self._ends.append(end)
            self._text_ends.append(length)
        texts.append(written[position:])
        self.text = "".join(texts)

    @classmethod
    def json_string(cls, content: str) -> "Unescaped":
        """Read what is between the quotes of a JSON string."""
        return cls(content, _JSON_ESCAPE)

    @classmethod
    def fully(cls, written: str) -> "Unescaped":
        """Read a text whose layers of escaping aren't known. It may be wrong, so search the text as written too."""
        return cls(written, _ALL_ESCAPES)

    @classmethod
    def within_words(cls, written: str) -> "Unescaped":
        """Read as `fully` does, but leave the many quotes and line breaks, which no key has in it."""
        return cls(written, _ESCAPES_IN_WORDS)

    def to_written(self, edit: Edit) -> Edit:
        """Convert an edit of `text` to one of the text as it is written."""
        last = self._written_position(edit.end - 1)
        before = bisect_right(self._starts, last) - 1
        end = max(last + 1, self._ends[before])  # the last character may be an escape
        return Edit(self._written_position(edit.start), end, edit.replacement)

    def from_written(self, edit: Edit) -> Edit:
        """Convert an edit of a JSON string's content to one of `text`. Part of an escape counts as all of it."""
        before = bisect_right(self._starts, edit.start) - 1
        start = self._text_ends[before] + max(edit.start - self._ends[before], -1)
        before = bisect_left(self._starts, edit.end) - 1
        end = self._text_ends[before] + max(edit.end - self._ends[before], 0)
        return Edit(start, end, edit.replacement)

    def _written_position(self, position: int) -> int:
        before = bisect_right(self._text_ends, position) - 1
        return self._ends[before] + position - self._text_ends[before]


@lru_cache(maxsize=4096)
def _character(escape: str) -> str:
    """Return the character that an escape stands for, or "" for a terminal's code."""
    if "[" in escape or "(" in escape:
        return ""
    code = escape.lstrip("\\") or "\\"
    if code[0] not in "ux":
        return _LETTER_ESCAPES.get(code, code)
    units = "".join(unit.zfill(4) for unit in code[1:].split("\\u"))
    return bytes.fromhex(units).decode("utf-16-be", "surrogatepass")
