"""A screen that writes Markdown, so that the same code prints for a terminal and for a pull request."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from io import StringIO

from tracekit.core.terminal import Screen, Span
from tracekit.core.text import clip, printable

_MAX_BYTES = 60_000  # GitHub refuses a comment of more than 65,536 characters
_MAX_SPAN = 300

_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "\t": " "})
# An underscore inside a word is not emphasis, and tools' names read better without a backslash.
_MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])")
# GitHub links addresses, @names and #numbers even when they are escaped, but not across an invisible space.
_LINKED = re.compile(r"(?<![a-z0-9])@|@(?=[\w-]+\.)|#(?=\d)|:(?=//)|www(?=\.)|gh-(?=\d)", re.I)
# The place where a backslash keeps a line from beginning a list or a heading.
_OPENS_A_BLOCK = re.compile(r"^(\d+(?=[.)](?: |$))|(?=[-+=#]))")


class MarkdownPage(Screen):
    """A screen that collects Markdown. Everything is escaped, so recorded text can't become markup or a mention."""

    def __init__(self) -> None:
        super().__init__(StringIO())
        self._lines: list[str] = []
        self._size = 0  # in bytes, including the lines that didn't fit

    def line(self, *spans: Span, indent: int = 0) -> None:
        """Add a paragraph, or a list item if it is indented. An indent of more than 2 nests the item."""
        text = _inline(spans)
        if not text:
            return
        is_in_list = bool(self._lines) and self._lines[-1].lstrip().startswith("- ")
        if not indent:
            self._add("", text)
        elif not is_in_list:
            self._add("", f"- {text}")
        elif indent > 2:
            self._add(f"  - {text}")
        else:
            self._add(f"- {text}")

    def section(self, *spans: Span) -> None:
        """Add a heading if there is just one span and it is bold, and otherwise a paragraph."""
        match spans:
            case [(title, "bold")]:
                self._add("", f"### {_inline([title])}")
            case _:
                self.line(*spans)

    def table(
        self, head: Sequence[str], rows: Iterable[Sequence[Span]], right: Iterable[int] = (), indent: int = 0
    ) -> None:
        """Add a table. Markdown has no table without a head, so that becomes a list."""
        if not head:
            for row in rows:
                self.line(*_separated(row), indent=2)
            return
        aligned_right = set(right)
        rule = "|".join("--:" if position in aligned_right else "---" for position in range(len(head)))
        self._add("", _table_row(head), f"|{rule}|")
        for row in rows:
            self._add(_table_row(row))

    @contextmanager
    def folded(self, title: str) -> Iterator[None]:
        """Put what is added within the block in a section that the reader clicks to open."""
        self._add("", f"<details><summary>{_escaped(title)}</summary>")
        yield
        self._add("", "</details>")

    def encoded(self) -> bytes:
        text = "\n".join(self._lines).strip() + "\n"
        if self._size > _MAX_BYTES:
            text += "\nCut short to fit a comment; `--format json` has it all.\n"
        return text.encode()

    def _add(self, *lines: str) -> None:
        for line in lines:
            self._size += len(line.encode()) + 1
            if self._size <= _MAX_BYTES:
                self._lines.append(line)


def _escaped(text: str) -> str:
    text = printable(clip(text, _MAX_SPAN)).translate(_ENTITIES)
    text = _MARKUP.sub(r"\\\g<0>", text)
    return _LINKED.sub(r"\g<0>&#8203;", text)


def _inline(spans: Iterable[Span]) -> str:
    """Join spans into one line of Markdown. Of their styles, only bold is kept."""
    line = ""
    for position, span in enumerate(spans):
        text, style = (span, "") if isinstance(span, str) else span
        # Markdown would close up the two spaces that separate the spans of a line.
        if position > 0 and text.startswith("  "):
            text = f" · {text[2:]}"
        text = _escaped(text)
        words = text.strip()
        if style == "bold" and words:
            text = text.replace(words, f"**{words}**", 1)
        line += text
    return _OPENS_A_BLOCK.sub(r"\1\\", line.strip())


def _table_row(cells: Sequence[Span]) -> str:
    return "| " + " | ".join(_inline([cell]) for cell in cells) + " |"


def _separated(cells: Sequence[Span]) -> list[Span]:
    """Put a dot between each cell and the next."""
    spans: list[Span] = []
    for cell in cells:
        if spans:
            spans.append(" · ")
        spans.append(cell)
    return spans
