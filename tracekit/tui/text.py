"""Styled text, and the wording of verdicts and figures on a small screen.

Styles name the terminal's own colours, which each theme maps to shades that suit it.
"""

from rich.console import Console
from rich.text import Text

from tracekit.core.text import printable
from tracekit.core.verdicts import SIGNS

Span = str | tuple[str, str] | Text

COLOURS = {"pass": "green", "fail": "red", "unknown": "yellow", "error": "magenta", None: "dim"}
CONSOLE = Console(color_system=None)  # Rich needs one to wrap text and to resolve styles


def plain(text: str, style: str = "") -> Text:
    return Text.assemble((printable(text).expandtabs(4), style))


def line(*spans: Span) -> Text:
    """Spans on one line, whatever they hold."""
    pieces = [(span, "") if isinstance(span, str) else span for span in spans]
    texts = [one if isinstance(one, Text) else plain(one[0].replace("\n", " "), one[1]) for one in pieces]
    return Text.assemble(*texts, no_wrap=True, overflow="ellipsis")


def fit(text: Text, width: int) -> Text:
    """Cut or padded to exactly that width."""
    fitted = text.copy()
    fitted.truncate(max(width, 1), overflow="ellipsis", pad=True)
    return fitted


def spread(left: Text, right: Text, width: int) -> Text:
    """One at each end of a line. The right one is dropped if there is no room for both."""
    room = width - right.cell_len
    return fit(left, room) + right if left.cell_len < room else fit(left, width)


def rule(title: Text, width: int) -> Text:
    return line(title, " ", ("─" * (width - title.cell_len - 1), "bright_black"))


def wrap(text: Text, width: int) -> list[Text]:
    """A line that is wrapped keeps its indent."""
    lines, width = [], max(width, 8)
    for one in text.split(allow_blank=True):
        if one.cell_len <= width:
            lines.append(one)
        else:
            indent = min(len(one.plain) - len(one.plain.lstrip(" ")), width // 2)
            lines += [
                Text(" " * indent) + piece
                for piece in one[indent:].wrap(CONSOLE, width - indent, overflow="fold", no_wrap=False)
            ]
    return lines


def dotted(*words: str | None) -> str:
    return " · ".join(filter(None, words))


def sign(verdict: str | None) -> Text:
    return line((SIGNS[verdict], COLOURS[verdict]))


def verdict_text(verdict: str | None) -> Text:
    return line((f"{SIGNS[verdict]} {verdict or 'ungraded'}", f"bold {COLOURS[verdict]}"))


def meter(part: int, whole: int, width: int) -> Text:
    filled = min(max(round(width * part / whole), part > 0), width - (part < whole))
    return line(("━" * filled, "green"), ("─" * (width - filled), "red"))


def short(count: float) -> str:
    for size, unit in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if count >= max(size, 10_000):
            return f"{count / size:.1f}{unit}"
    return f"{count:,.0f}"


def tokens(sent: float | None, received: float | None) -> str:
    return "" if sent is None or received is None else f"{short(sent)} tokens in, {short(received)} out"
