"""Helpers for styled text, and the wording of verdicts and figures on a small screen.

Styles name the terminal's own colours, which each theme maps to shades that suit it.
"""

import re
from collections.abc import Iterable

from rich.console import Console
from rich.text import Text

from tracekit.core.text import printable
from tracekit.core.verdicts import SIGNS

# Some text within a line: unstyled, with a style, or already assembled.
Span = str | tuple[str, str] | Text

COLOURS = {"pass": "green", "fail": "red", "unknown": "yellow", "error": "magenta", None: "dim"}
CONSOLE = Console(color_system=None)  # Rich needs one to wrap text and to resolve styles

_MIN_WRAP_WIDTH = 8
_MIN_NAME_WIDTH = 12
_DOT = " · "
_INDENT = re.compile(r"(?:[+-]| *(?:[•▏$-]|\d{1,3}[.)]) )? *")
_MIN_COUNT_TO_SHORTEN = 10_000


def plain(text: str, style: str = "") -> Text:
    """Make recorded text safe to show: no markup is parsed, and control characters are spelled out."""
    return Text.assemble((printable(text).expandtabs(4), style))


def styled(spans: Iterable[tuple[str, str]]) -> Text:
    """Join stretches of recorded text, each with its style. They are made as safe as by `plain`."""
    text = Text.assemble(*((printable(words), style) for words, style in spans))
    text.expand_tabs(4)
    return text


def line(*spans: Span) -> Text:
    """Join spans on one line. A line break within a string becomes a space."""
    return Text.assemble(*map(_span_text, spans), no_wrap=True, overflow="ellipsis")


def _span_text(span: Span) -> Text:
    if isinstance(span, Text):
        return span
    text, style = (span, "") if isinstance(span, str) else span
    return plain(text.replace("\n", " "), style)


def fit(text: Text, width: int) -> Text:
    """Cut or pad text to exactly that width."""
    fitted = text.copy()
    fitted.truncate(max(width, 1), overflow="ellipsis", pad=True)
    return fitted


def with_name_cut(before: Text, name: Text, after: Text, width: int) -> Text:
    """Join three texts. Where the line is too long the name gives way, since it may be a whole prompt."""
    room = max(width - before.cell_len - after.cell_len, _MIN_NAME_WIDTH)
    return line(before, fit(name, room) if name.cell_len > room else name, after)


def whole_items(text: Text, width: int) -> Text:
    """Drop the `dotted` items that don't fit, since a figure that is cut short reads as another."""
    while text.cell_len > width and _DOT in text.plain:
        text = text[: text.plain.rindex(_DOT)]
    return text


def flowed(items: Iterable[Text], width: int) -> list[Text]:
    """Set items side by side, two spaces apart. One that doesn't fit begins another line."""
    lines: list[Text] = []
    for item in items:
        if lines and lines[-1].cell_len + 2 + item.cell_len <= width:
            lines[-1] = line(lines[-1], "  ", item)
        else:
            lines.append(item)
    return lines


def spread(left: Text, right: Text, width: int) -> Text:
    """Put two texts at the ends of a line. The right one is dropped if there is no room for both."""
    room = width - right.cell_len
    return fit(left, room) + right if left.cell_len < room else fit(left, width)


def rule(title: Text, width: int) -> Text:
    """Draw a title, and a horizontal line across the rest of the width."""
    return line(title, " ", ("─" * (width - title.cell_len - 1), "bright_black"))


def indented(lines: list[Text], indent: int) -> list[Text]:
    return [Text(" " * indent) + text for text in lines]


def wrap(text: Text, width: int) -> list[Text]:
    """Break text into lines that fit the width. A wrapped line hangs from its indent, bullet or sign."""
    width = max(width, _MIN_WRAP_WIDTH)
    lines = []
    for paragraph in text.split(allow_blank=True):
        if paragraph.cell_len <= width:
            lines.append(paragraph)
            continue
        leading = _INDENT.match(paragraph.plain)
        indent = min(leading.end() if leading else 0, width // 2)
        first, *rest = paragraph[indent:].wrap(CONSOLE, width - indent, overflow="fold", no_wrap=False)
        lines += [paragraph[:indent] + first, *indented(rest, indent)]
    return lines


def dotted(*words: str | None) -> str:
    """Join words with middle dots, leaving out the empty ones."""
    return _DOT.join(word for word in words if word)


def sign(verdict: str | None) -> Text:
    return line((SIGNS[verdict], COLOURS[verdict]))


def verdict_text(verdict: str | None) -> Text:
    return line((f"{SIGNS[verdict]} {verdict or 'ungraded'}", f"bold {COLOURS[verdict]}"))


def pass_meter(passed: int, total: int, width: int = 10) -> Text:
    """Draw a pass rate as a bar. It is empty only if nothing passed, and full only if everything did."""
    filled = round(width * passed / total)
    if passed > 0:
        filled = max(filled, 1)
    if passed < total:
        filled = min(filled, width - 1)
    return line(("━" * filled, "green"), ("─" * (width - filled), "red"))


def short_count(count: float) -> str:
    """Write a count in few characters, such as 9,999 or 12.3k."""
    if count >= _MIN_COUNT_TO_SHORTEN:
        for size, unit in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
            if count >= size:
                return f"{count / size:.1f}{unit}"
    return f"{count:,.0f}"


def token_counts(sent: float | None, received: float | None) -> str:
    """Word the tokens in and out. Returns "" unless both are known."""
    if sent is None or received is None:
        return ""
    return f"{short_count(sent)} tokens in, {short_count(received)} out"
