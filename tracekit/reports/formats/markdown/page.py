"""A screen that writes Markdown, so that a terminal and a pull request are told the same."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from io import StringIO

from tracekit.core.terminal import Screen, Span
from tracekit.core.text import clip, printable

_MAX_BYTES = 60_000  # GitHub refuses a comment of more than 65,536 characters
_MAX_SPAN = 300

_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "\t": " "})
# An underscore inside a word is no emphasis, and tools' names read better without a backslash.
_MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])")
# GitHub links addresses, @names and #numbers even when they are escaped, but not across an invisible space.
_LINKED = re.compile(r"(?<![a-z0-9])@|@(?=[\w-]+\.)|#(?=\d)|:(?=//)|www(?=\.)|gh-(?=\d)", re.I)
_OPENS_A_BLOCK = re.compile(r"^(\d+(?=[.)](?: |$))|(?=[-+=#]))")


def _escaped(text: str) -> str:
    text = _MARKUP.sub(r"\\\g<0>", printable(clip(text, _MAX_SPAN)).translate(_ENTITIES))
    return _LINKED.sub(r"\g<0>&#8203;", text)


def _inline(spans: Iterable[Span]) -> str:
    parts: list[str] = []
    for span in spans:
        text, style = (span, "") if isinstance(span, str) else span
        # Markdown would close up the two spaces that part the spans of a line.
        text = _escaped(f" · {text[2:]}" if parts and text.startswith("  ") else text)
        parts.append(text.replace(word, f"**{word}**", 1) if style == "bold" and (word := text.strip()) else text)
    return _OPENS_A_BLOCK.sub(r"\1\\", "".join(parts).strip())


class MarkdownPage(Screen):
    """Everything is escaped, so recorded text can't become markup, a link or a mention."""

    def __init__(self) -> None:
        super().__init__(StringIO())
        self._lines: list[str] = []
        self._size = 0

    def line(self, *spans: Span, indent: int = 0) -> None:
        if not (text := _inline(spans)):
            return
        last = self._lines[-1] if self._lines else ""
        is_in_list = last.lstrip().startswith("- ")
        if indent:
            self._add(*[""] * (not is_in_list), f"{'  ' * (indent > 2 and is_in_list)}- {text}")
        else:
            self._add("", text)

    def section(self, *spans: Span) -> None:
        if len(spans) == 1 and isinstance(title := spans[0], tuple) and title[1] == "bold":
            self._add("", f"### {_inline([title[0]])}")
        else:
            self.line(*spans)

    def table(
        self, head: Sequence[str], rows: Iterable[Sequence[Span]], right: Iterable[int] = (), indent: int = 0
    ) -> None:
        if not head:
            for row in rows:
                self.line(*[span for cell in row for span in (" · ", cell)][1:], indent=2)
            return
        aligned_right = set(right)
        titles, *body = (f"| {' | '.join(_inline([cell]) for cell in row)} |" for row in [head, *rows])
        rule = "|".join("--:" if position in aligned_right else "---" for position in range(len(head)))
        self._add("", titles, f"|{rule}|", *body)

    @contextmanager
    def folded(self, title: str) -> Iterator[None]:
        self._add("", f"<details><summary>{_escaped(title)}</summary>")
        yield
        self._add("", "</details>")

    def finished(self) -> bytes:
        ending = "\n\nCut short to fit a comment; `--format json` has it all.\n" if self._size > _MAX_BYTES else "\n"
        return ("\n".join(self._lines).strip() + ending).encode()

    def _add(self, *lines: str) -> None:
        for line in lines:
            self._size += len(line.encode()) + 1
            if self._size <= _MAX_BYTES:
                self._lines.append(line)
