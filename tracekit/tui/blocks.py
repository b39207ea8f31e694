"""Blocks, which are the things that a pager's cursor moves over, and the common ways to make one."""

import re
from bisect import bisect_right
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property, partial
from itertools import accumulate

import msgspec
from rich.text import Text

from tracekit.core.text import plural
from tracekit.transcripts.display.bodies import Styled
from tracekit.tui.text import Span, indented, line, plain, rule, short_count, styled, wrap

_LABEL_WIDTH = 11
_MIN_WIDTH_FOR_MARGIN = 56  # below this, a label gets a line of its own
# Long text is laid out in chunks of about this many characters, so that only those in view cost anything.
_CHUNK_LENGTH = 4000

# The name of each group is the style that it is given.
_JSON_TOKEN = re.compile(
    r'(?P<blue>"(?:[^"\\\n]|\\.)*"(?=:))|"(?:[^"\\\n]|\\.)*"?|(?P<magenta>-?\d[\d.eE+-]*|true|false|null)'
)
# In indented JSON, an array or object of up to 12 lines that holds no other.
_INNERMOST_CONTAINER = re.compile(r"(?m)^(?P<open>.*[\[{])\n(?P<items>(?:.*[^\[{\n]\n){1,12}?) *(?P<close>[\]}],?)$")
_MAX_JOINED_LINE_LENGTH = 64
_MAX_JSON_LENGTH_TO_JOIN = 100_000


@dataclass(slots=True, eq=False)
class Block:
    """Some lines of a page that the cursor takes as one. They are drawn only when they come into view."""

    key: Hashable  # the same when its page is made again, so that the cursor and the folds stay
    draw: Callable[[int, bool], list[Text]]  # given the width, and whether it is unfolded
    _: KW_ONLY
    children: Callable[[], Iterable["Block"]] | None = None  # what follows it when it is unfolded
    starts_open: bool = False
    gap: bool = False  # a blank line comes before it
    heading: Text | None = None  # drawn as a rule above it, after the gap
    text: str | None = None  # what is copied and searched; None where it only holds others
    name: str = ""  # searched too, but not copied: a fold's title, or a call's tool
    message: int | None = None  # the position of the message that it shows
    subject: object = None  # what it stands for, to its screen


def note(key: Hashable, text: Text, *, gap: bool = False) -> Block:
    """Make a block of wrapped text that never folds."""
    return Block(key, lambda width, _: wrap(text, width), gap=gap, text=text.plain)


def fold(
    key: Hashable,
    title: Text,
    children: Callable[[], Iterable[Block]],
    *,
    starts_open: bool = False,
    gap: bool = False,
    wraps: bool = False,
) -> Block:
    """Make a block that hides or shows other blocks. Its title takes one line, unless it `wraps`."""

    def draw(width: int, is_open: bool) -> list[Text]:
        arrow = fold_arrow(is_open)
        first, *rest = wrap(title, width - arrow.cell_len) if wraps else [title]
        return [line(arrow, first), *indented(rest, arrow.cell_len)]

    return Block(key, draw, children=children, starts_open=starts_open, gap=gap, name=title.plain)


def fold_arrow(is_open: bool) -> Text:
    return line(("▾ " if is_open else "▸ ", "dim"))


def headed(title: str, blocks: Iterable[Block]) -> Iterator[Block]:
    """Put a heading above the first of these blocks. If there are none, there is no heading."""
    for number, block in enumerate(blocks):
        if number == 0:
            block.gap = True
            block.heading = line((title, "bold"))
        yield block


def lines_above(block: Block, width: int, *, is_first: bool) -> list[Text]:
    """Draw a block's gap and heading. The first block of a page needs no gap."""
    lines = []
    if block.gap and not is_first:
        lines.append(Text())
    if block.heading:
        lines.append(rule(block.heading, width))
    return lines


@dataclass
class FoldableText:
    """Recorded text beside a label: wrapped, formatted if it is JSON, and folded if it is long."""

    text: str
    _: KW_ONLY
    # Once the text is in view, this makes what is shown in its place, or returns None to leave it as it is.
    render: Callable[[], list[Styled] | None] | None = None
    summary: str = ""  # if given, it is all that is shown while the text is folded
    name: str = ""  # a search finds it by this too
    label: Span = ""  # in the margin
    prefix: Sequence[Span] = ()  # at the start of its first line
    style: str = ""
    highlight: re.Pattern[str] | None = None  # the name of each of its groups is a style
    folded_lines: int = 8  # how many lines are shown while it is folded
    tail_lines: int = 0  # how many of those come from its end
    margin: int = _LABEL_WIDTH
    hanging_indent: int = 0  # of all lines but the first

    def block(self, key: Hashable, *, gap: bool = False, message: int | None = None) -> Block:
        """Make a block that draws the first chunk of the text. Any later chunks are its children."""
        children = partial(self._later_chunks, key)
        return Block(key, self.draw, children=children, gap=gap, text=self.text, name=self.name, message=message)

    def draw(self, width: int, is_open: bool) -> list[Text]:
        room = width - self._margin_at(width) - self.hanging_indent
        if self.summary and not is_open:
            lines = [line(*self.prefix, (f"▸ {self.summary}", "dim italic"))]
        else:
            lines = self._first_chunk_lines(room)
            if not is_open:
                lines = self._folded(lines, room)
        return self._beside_label(lines[:1] + indented(lines[1:], self.hanging_indent), width)

    @cached_property
    def _rendered(self) -> "_Spans | None":
        spans = self.render() if self.render else None
        return None if spans is None else _Spans(spans)

    @cached_property
    def _formatted_json(self) -> str | None:
        return _indented_json(self.text) if self._rendered is None else None

    @cached_property
    def _shown_text(self) -> str:
        if self._rendered is not None:
            return self._rendered.text
        return self._formatted_json or self.text.strip("\n")

    def _first_chunk_lines(self, width: int) -> list[Text]:
        prefix = line(*self.prefix)
        if self._formatted_json and len(self.text) < 2 * width:
            one_line_json = msgspec.json.format(self.text, indent=0)
            if prefix.cell_len + len(one_line_json) <= width:
                return [prefix + _coloured_json(one_line_json, self.style)]
        return wrap(prefix + self._styled(0, self._chunk_end(0)), width)

    def _folded(self, lines: list[Text], width: int) -> list[Text]:
        """Keep the head of the first chunk's lines, and the tail of the whole text."""
        length = len(self._shown_text)
        has_later_chunks = self._chunk_end(0) < length
        # A line that says "1 more line" would save nothing.
        if len(lines) <= self.folded_lines + 1 and not has_later_chunks:
            return lines
        without_blanks = lines[:1] + _without_blanks(lines[1:])
        head = without_blanks[: self.folded_lines - self.tail_lines]
        if not self.tail_lines:
            tail = []
        elif has_later_chunks:
            last_lines = wrap(self._styled(max(length - self.tail_lines * width, 0), length), width)
            tail = _without_blanks(last_lines)[-self.tail_lines :]
        else:
            tail = without_blanks[len(head) :][-self.tail_lines :]
        if has_later_chunks:
            hidden = f"{short_count(len(self.text))} characters in all"
        else:
            hidden = plural(len(lines) - len(head) - len(tail), "more line")
        return [*head, line((f"▸ {hidden}", "dim italic")), *tail]

    def _margin_at(self, width: int) -> int:
        return self.margin if width >= _MIN_WIDTH_FOR_MARGIN else 0

    def _beside_label(self, lines: list[Text], width: int) -> list[Text]:
        margin = self._margin_at(width)
        label = line(self.label)
        lines = indented(lines, margin)
        if not label:
            return lines
        if label.cell_len >= margin:
            return [label, *lines]
        return [label + lines[0][label.cell_len :], *lines[1:]]

    def _styled(self, start: int, end: int) -> Text:
        """Style a stretch of what is shown."""
        chunk = self._shown_text[start:end].removesuffix("\n")
        if self._rendered is not None:
            return self._rendered.between(start, start + len(chunk))
        if self._formatted_json:
            return _coloured_json(chunk, self.style)
        text = plain(chunk, self.style)
        if self.highlight:
            text.highlight_regex(self.highlight)
        return text

    def _chunk_end(self, start: int) -> int:
        """Find where a chunk ends: after a line if it can, or else after a word."""
        text = self._shown_text
        limit = start + _CHUNK_LENGTH
        if limit >= len(text):
            return len(text)
        for separator in ("\n", " "):
            position = text.rfind(separator, start, limit)
            if position != -1:
                return position + 1
        return limit

    def _later_chunks(self, key: Hashable) -> Iterator[Block]:
        start = self._chunk_end(0)
        while start < len(self._shown_text):
            end = self._chunk_end(start)
            yield self._chunk_block((key, start), start, end)
            start = end

    def _chunk_block(self, key: Hashable, start: int, end: int) -> Block:
        def draw(width: int, is_open: bool) -> list[Text]:
            indent = self._margin_at(width) + self.hanging_indent
            return indented(wrap(self._styled(start, end), width - indent), indent)

        return Block(key, draw, text=self._shown_text[start:end], subject=self)


class _Spans:
    """Styled text, of which a stretch can be drawn at a cost that doesn't depend on the whole."""

    def __init__(self, spans: list[Styled]) -> None:
        self._styles = [style for _, style in spans]
        self._ends = list(accumulate(len(text) for text, _ in spans))
        self.text = "".join(text for text, _ in spans)

    def between(self, start: int, end: int) -> Text:
        spans = []
        number = bisect_right(self._ends, start)
        while start < end:
            stop = min(self._ends[number], end)
            spans.append((self.text[start:stop], self._styles[number]))
            start = stop
            number += 1
        return styled(spans)


def _without_blanks(lines: list[Text]) -> list[Text]:
    return [text for text in lines if text.plain.strip()]


def _coloured_json(json: str, style: str) -> Text:
    text = plain(json, style)
    text.highlight_regex(_JSON_TOKEN)
    return text


def _indented_json(text: str) -> str | None:
    """Indent a JSON array or object. Returns None for any other text."""
    if not re.match(r"\s*[\[{]", text):
        return None
    try:
        formatted = msgspec.json.format(text, indent=2)
    except (msgspec.DecodeError, RecursionError, UnicodeError):
        return None
    if len(formatted) >= _MAX_JSON_LENGTH_TO_JOIN:
        return formatted
    return _INNERMOST_CONTAINER.sub(_joined_if_short, formatted)


def _joined_if_short(container: re.Match[str]) -> str:
    """Put a JSON array or object on one line, if that line is short."""
    items = [item.strip() for item in container["items"].split("\n")[:-1]]
    joined = container["open"] + " ".join(items) + container["close"]
    return joined if len(joined) <= _MAX_JOINED_LINE_LENGTH else container[0]
