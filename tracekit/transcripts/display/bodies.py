"""A body is a stretch of recorded text, together with what kind of text it is."""

import json
import posixpath
import re
from typing import Literal, NamedTuple

from tracekit.core import jsonish
from tracekit.core.jsonish import Json
from tracekit.core.text import plural

BodyKind = Literal[
    "text",
    "markdown",
    "code",
    "diff",
    "harness",  # a harness wrote it, and not the user or the tool, so it is folded to its `summary`
]
# Some text and its style, which is any of `bold`, `dim` and `italic` with one of the terminal's six colours.
Styled = tuple[str, str]

# An escaped backslash is matched too, so that a `u` after it isn't taken for an escape.
_ESCAPE = re.compile(r"\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|\\u\w{4}", re.IGNORECASE)


class Body(NamedTuple):
    """Recorded text with its own line breaks."""

    kind: BodyKind
    text: str
    label: str = ""  # the name of its field, or of a harness's tag
    language: str = ""  # of code: a language's name or a file's extension, as on a Markdown fence

    @property
    def summary(self) -> str:
        """One line that stands for it while it is folded."""
        return f"{self.label} · {plural(len(self.text), 'character')}"


def code_of_file(text: str, path: str) -> Body:
    extension = posixpath.basename(path).rpartition(".")[2]
    return Body("code", text, language=extension.lower())


def split_fields(fields: Json) -> tuple[Json, list[Body]]:
    """Take the texts of several lines out of an object. Returns the other fields, and a body for each such text."""
    others = {}
    bodies = []
    for name, value in fields.items():
        if isinstance(value, str) and "\n" in value.strip():
            bodies.append(Body("text", value, label=name))
        else:
            others[name] = value
    return others, bodies


def describe_fields(fields: Json) -> str:
    """Write an object's fields on one line, as in `timeout: 5 · workdir: src`."""
    return " · ".join(
        f"{name}: {jsonish.as_text(value).strip() or jsonish.dumps(value)}" for name, value in fields.items()
    )


def with_letters_unescaped(text: str) -> str:
    """Write out the letters that JSON has as escapes, as Python's has by default. Other text is returned as it is."""
    if "\\u" not in text or not isinstance(jsonish.loads_or(text), dict | list):
        return text
    return _ESCAPE.sub(_visible_character, text)


def _visible_character(escape: re.Match[str]) -> str:
    character: str = json.loads(f'"{escape[0]}"')
    return character if character.isprintable() and not character.isascii() else escape[0]


def head_and_tail(text: str, *, lines: int, characters: int) -> tuple[str, str, str]:
    """Split a long text into its head, its middle and its tail, which is where a test runner sums up.

    The head and the tail each have at most so many lines and characters. A text whose middle would be too short to be
    worth hiding is all head.
    """
    head = "\n".join(text[:characters].split("\n")[:lines])
    tail = "\n".join(text[-characters:].split("\n")[-lines:])
    middle = text[len(head) : len(text) - len(tail)]
    if len(middle) <= characters // 2 and middle.count("\n") <= 3:
        return text, "", ""
    return head, middle, tail
