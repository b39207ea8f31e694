"""Taking a regular expression apart, far enough to put another choice beside one of its words."""

import re
from collections.abc import Iterator
from typing import NamedTuple

# An escape, a set, a count, the opening of a group, or else one character.
_TOKEN = re.compile(
    r"\\[pPN]\{[^}]*\}|\\x\w\w|\\u\w{4}|\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\{[\d,]*\}"
    r"|\(\?[\w-]+\)|\((?:\?(?:P?<\w+>|[\w-]*:|<?[=!]))?|.",
    re.DOTALL,
)
_SPACE = re.compile(r"(?: |\\s)[+*?]?")
_QUANTIFIERS = "?*+{"
_ESCAPED_JOINS = (r"\.", r"\/", r"\-", r"\:", r"\@")
_LITERAL = re.compile(r"\w+(?:(?:[-'’,:@/]|\\[./:@-]|(?<=\d)\.(?=\d))\w+)*")


class Span(NamedTuple):
    """A stretch of a pattern's source."""

    start: int
    end: int


class Alternative(NamedTuple):
    """One of the choices of a pattern, or of a group in it, cut at its spaces."""

    parts: list[Span]


def alternatives(source: str) -> list[Alternative]:
    """List the choices at every depth. Those of the whole pattern come last."""
    found = []
    open_parts: list[list[Span]] = [[]]  # of the choice that is being read at each depth
    part_starts = [0]

    def end_part(end: int, next_start: int) -> None:
        if part_starts[-1] < end:
            open_parts[-1].append(Span(part_starts[-1], end))
        part_starts[-1] = next_start

    for token in _TOKEN.finditer(source):
        space = _SPACE.match(source, token.start())
        if token.start() < part_starts[-1]:
            continue
        if token[0].startswith("(") and token[0].endswith(")"):  # flags
            end_part(token.start(), token.end())
        elif token[0].startswith("("):
            open_parts.append([])
            part_starts.append(token.end())
        elif space:
            end_part(token.start(), space.end())
        elif token[0] == "|" or (token[0] == ")" and len(open_parts) > 1):
            end_part(token.start(), token.end())
            found.append(Alternative(open_parts[-1]))
            open_parts[-1] = []
            if token[0] == ")":
                open_parts.pop()
                part_starts.pop()
    end_part(len(source), len(source))
    return [*found, Alternative(open_parts[-1])]


def literals(source: str) -> Iterator[Span]:
    r"""Yield the words and the values that a pattern spells as they are, such as `1,200`, `14:30` or `a@b\.com`."""
    tokens = (token[0] for token in _TOKEN.finditer(source))
    masked = "".join(token if len(token) == 1 or token in _ESCAPED_JOINS else "\0" * len(token) for token in tokens)
    for word in _LITERAL.finditer(masked):
        if not source.startswith(tuple(_QUANTIFIERS), word.end()):
            yield Span(*word.span())


def choices(source: str) -> Iterator[tuple[str, str]]:
    """Yield each choice that has others beside it, with the pattern that is left without it."""
    for alternative in alternatives(source):
        if not alternative.parts:
            continue
        start = alternative.parts[0].start
        end = alternative.parts[-1].end
        if source.startswith("|", end):
            yield source[start:end], source[:start] + source[end + 1 :]
        elif source.endswith("|", 0, start):
            yield source[start:end], source[: start - 1] + source[end:]


def with_choice(source: str, span: Span, choice: str) -> str:
    """Let a stretch of a pattern also match `choice`, with no more brackets than that takes."""
    start, end = span
    old = source[start:end]
    spans = [Span(parts[0].start, parts[-1].end) for (parts,) in alternatives(source) if parts]
    if span in spans:
        new = f"{old}|{choice}"
    elif _is_one_group(old):
        new = f"{old[:-1]}|{choice})"
    else:
        new = f"({old}|{choice})"
    return source[:start] + new + source[end:]


def letters(source: str) -> str:
    """Return the letters and digits that a stretch of a pattern spells, to compare it with a word."""
    return "".join(token[0] for token in _TOKEN.finditer(source) if token[0].isalnum() or token[0] in " @")


def _is_one_group(source: str) -> bool:
    depth = 0
    for token in _TOKEN.finditer(source):
        if token[0] in ("(", "(?:"):
            depth += 1
        elif token[0].startswith("("):
            return False
        elif token[0] == ")":
            depth -= 1
        if depth == 0:
            return token[0] == ")" and token.end() == len(source)
    return False
