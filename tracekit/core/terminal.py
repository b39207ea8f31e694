"""Writing lines and tables to a terminal or a pipe. Rich would cost more to load than a small re-grade takes."""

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
# Recorded content has the terminal's own names for its styles, and may have several at once, as in "bold red".
_CODES |= {"italic": "3", "red": "31", "green": "32", "yellow": "33", "blue": "34", "magenta": "35", "cyan": "36"}
_COLUMN_GAP = "  "
_MIN_COLUMN_WIDTH = 12


def verdict_span(verdict: str | None) -> Span:
    return f"{SIGNS[verdict]} {verdict or 'ungraded'}", verdict or "dim"


def sign_span(verdict: str | None) -> Span:
    return SIGNS[verdict], verdict or "dim"


class Screen:
    """A stream that takes styled lines and tables. Escape sequences in their text are shown, and never obeyed."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self.is_terminal = stream.isatty()
        wants_colour = self.is_terminal and os.environ.get("TERM") != "dumb"
        self.is_coloured = not os.environ.get("NO_COLOR") and (wants_colour or bool(os.environ.get("FORCE_COLOR")))
        self._has_written = False
        self._margin = ""

    @property
    def width(self) -> int | None:
        """The terminal's width, or None in a pipe, where nothing is cut short."""
        return shutil.get_terminal_size().columns if self.is_terminal else None

    def line(self, *spans: Span, indent: int = 0) -> None:
        text = "".join(map(self._painted, spans))
        lines = text.split("\n")
        start = self._margin + " " * indent
        self._stream.write("".join([f"{start}{line}\n" if line else f"{self._margin}\n" for line in lines]))
        self._has_written = True

    @contextmanager
    def beside_bar(self, indent: int) -> Iterator[None]:
        """Put a vertical bar before each line that is written meanwhile."""
        outer_margin = self._margin
        self._margin += " " * indent + self._painted(("│", "dim"))
        try:
            yield
        finally:
            self._margin = outer_margin

    def section(self, *spans: Span) -> None:
        """Write a line, after a blank one unless it is the first."""
        if self._has_written:
            self.line()
        self.line(*spans)

    def rest(self, count: int) -> None:
        """Say how many items a list left out, if it left any out."""
        if count > 0:
            self.line((f"and {count:,} more; --format json lists them all", "dim"), indent=2)

    def table(
        self, head: Sequence[str], rows: Iterable[Sequence[Span]], right: Iterable[int] = (), indent: int = 0
    ) -> None:
        """Write a table. `right` has the columns to align right. In a terminal, wide columns are cut until it fits."""
        cells = [[_one_line(cell) for cell in row] for row in rows]
        if head:
            cells.insert(0, [_one_line((title, "bold")) for title in head])
        widths = [max(display_width(text) for text, _ in column) for column in zip(*cells, strict=True)]
        terminal_width = self.width
        if terminal_width and widths:
            _shrink(widths, room=terminal_width - indent - len(_COLUMN_GAP) * (len(widths) - 1))

        aligned_right = set(right)
        for row in cells:
            spans: list[Span] = []
            for column, (text, style) in enumerate(row):
                text = _cut(text, widths[column])
                padding = " " * (widths[column] - display_width(text))
                if column in aligned_right:
                    spans += [padding, (text, style), _COLUMN_GAP]
                else:
                    spans += [(text, style), padding, _COLUMN_GAP]
            while spans and not _text(spans[-1]).strip():
                spans.pop()
            self.line(*spans, indent=indent)

    def _painted(self, span: Span) -> str:
        if isinstance(span, str):
            return printable(span)
        text, style = span
        if not (self.is_coloured and style and text):
            return printable(text)
        codes = ";".join(_CODES[name] for name in style.split())
        return f"\x1b[{codes}m{printable(text)}\x1b[0m"


def _one_line(cell: Span) -> tuple[str, str]:
    text, style = (cell, "") if isinstance(cell, str) else cell
    return printable(text).replace("\n", " ").replace("\t", " "), style


def _shrink(widths: list[int], room: int) -> None:
    """Narrow the widest columns until all fit in `room`, or none can be narrower."""
    while sum(widths) > room and max(widths) > _MIN_COLUMN_WIDTH:
        widest = max(widths)
        # A very wide column goes down in larger steps.
        widths[widths.index(widest)] = max(widest - 1 - widest // 500, _MIN_COLUMN_WIDTH)


def display_width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(2 if east_asian_width(character) in "WF" else 1 for character in text if not combining(character))


def _cut(text: str, width: int) -> str:
    if display_width(text) <= width:
        return text
    text = text[: width - 1]
    while display_width(text) >= width:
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
    """Write a table of at most `most` items, without the columns that are empty, and then a count of the rest."""
    rows = [row(item) for item in items[:most]]
    if not rows:
        return
    columns = [column for column in range(len(head)) if any(_text(cells[column]) for cells in rows)]
    screen.table(
        [head[column] for column in columns],
        [[cells[column] for column in columns] for cells in rows],
        right=[columns.index(column) for column in right if column in columns],
        indent=2,
    )
    screen.rest(len(items) - most)


def _text(cell: Span) -> str:
    return cell if isinstance(cell, str) else cell[0]
