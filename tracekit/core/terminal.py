"""Writing to a terminal or a pipe. Rich would cost more to load than a small re-grade takes."""

import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from io import TextIOWrapper
from typing import BinaryIO, TextIO, TypeVar
from unicodedata import combining, east_asian_width

from tracekit.core.text import printable
from tracekit.core.verdicts import SIGNS

Span = str | tuple[str, str]  # text, or text and its style

_CODES = {"bold": "1", "dim": "2", "pass": "32", "fail": "31", "unknown": "33", "error": "35", "note": "36"}


def verdict_span(verdict: str | None) -> Span:
    return f"{SIGNS[verdict]} {verdict or 'ungraded'}", verdict or "dim"


def sign_span(verdict: str | None) -> Span:
    return SIGNS[verdict], verdict or "dim"


class Screen:
    """Everything passes through `printable`, so recorded escape sequences are shown and never obeyed."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self.is_terminal = stream.isatty()
        wants_colour = self.is_terminal and os.environ.get("TERM") != "dumb"
        self._coloured = not os.environ.get("NO_COLOR") and (wants_colour or bool(os.environ.get("FORCE_COLOR")))
        self._has_written = False

    @property
    def width(self) -> int | None:
        """None in a pipe, where nothing is cut short."""
        return shutil.get_terminal_size().columns if self.is_terminal else None

    def line(self, *spans: Span, indent: int = 0) -> None:
        text = "".join(map(self._painted, spans))
        lines = text.split("\n")
        self._stream.write("".join([f"{' ' * indent}{line}\n" if line else "\n" for line in lines]))
        self._has_written = True

    def section(self, *spans: Span) -> None:
        if self._has_written:
            self.line()
        self.line(*spans)

    def rest(self, count: int) -> None:
        """Ends a list that was cut short, if it was."""
        if count > 0:
            self.line((f"and {count:,} more; --format json lists them all", "dim"), indent=2)

    def table(
        self, head: Sequence[str], rows: Iterable[Sequence[Span]], right: Iterable[int] = (), indent: int = 0
    ) -> None:
        """Columns as wide as their cells. In a terminal, the widest are cut until the table fits."""
        titles: list[Span] = [(title, "bold") for title in head]
        cells = [[_one_line(cell) for cell in row] for row in [*([titles] if head else []), *rows]]
        widths = [max(_columns(text) for text, _ in column) for column in zip(*cells, strict=True)]
        room = self.width
        while room and indent + sum(widths) + 2 * (len(widths) - 1) > room and max(widths) > 12:
            widths[widths.index(max(widths))] = max(max(widths) - 1 - max(widths) // 500, 12)
        aligned_right = set(right)
        for row in cells:
            spans: list[Span] = []
            for position, (text, style) in enumerate(row):
                text = _cut(text, widths[position])
                gap = " " * (widths[position] - _columns(text))
                spans += [gap, (text, style), "  "] if position in aligned_right else [(text, style), gap, "  "]
            while spans and not (spans[-1] if isinstance(spans[-1], str) else spans[-1][0]).strip():
                spans.pop()
            self.line(*spans, indent=indent)

    def _painted(self, span: Span) -> str:
        if isinstance(span, str):
            return printable(span)
        text, style = span
        return f"\x1b[{_CODES[style]}m{printable(text)}\x1b[0m" if self._coloured and style else printable(text)


def _one_line(cell: Span) -> tuple[str, str]:
    text, style = (cell, "") if isinstance(cell, str) else cell
    return printable(text).replace("\n", " ").replace("\t", " "), style


def _columns(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(0 if combining(char) else 2 if east_asian_width(char) in "WF" else 1 for char in text)


def _cut(text: str, width: int) -> str:
    if _columns(text) <= width:
        return text
    text = text[: width - 1]
    while _columns(text) >= width:
        text = text[:-1]
    return text + "…"


@contextmanager
def screen_on(stream: BinaryIO) -> Iterator[Screen]:
    text = TextIOWrapper(stream, "utf-8", "backslashreplace")
    try:
        yield Screen(text)
    finally:
        text.detach()  # which flushes it, and leaves the stream open


_Item = TypeVar("_Item")


def print_some(
    screen: Screen,
    head: Sequence[str],
    items: Sequence[_Item],
    row: Callable[[_Item], Sequence[Span]],
    most: int,
    right: Iterable[int] = (),
) -> None:
    """A table of the first items, without the columns that are empty, and a count of the rest."""
    if not (rows := [row(item) for item in items[:most]]):
        return
    kept = [at for at in range(len(head)) if any(_text(cells[at]) for cells in rows)]
    right = [kept.index(at) for at in right if at in kept]
    screen.table([head[at] for at in kept], [[cells[at] for at in kept] for cells in rows], right, indent=2)
    screen.rest(len(items) - most)


def _text(cell: Span) -> str:
    return cell if isinstance(cell, str) else cell[0]
