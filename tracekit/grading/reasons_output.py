"""A failure's reason as text, beside the run that it is about."""

from textwrap import wrap

from tracekit.core.terminal import Screen, Span
from tracekit.core.text import clip

_BRIEF_CHARS = 160
_MAX_FIRST_CLAUSE_CHARS = 300
_MIN_WRAP_WIDTH = 20


def brief_reason(reason: str) -> str:
    """Shorten a reason, but not within its first clause, which has both the values that differ."""
    first_clause, _, _ = reason.partition("; ")
    return clip(reason, min(max(len(first_clause), _BRIEF_CHARS), _MAX_FIRST_CLAUSE_CHARS))


def fits_a_line(screen: Screen, spans: list[Span], indent: int) -> bool:
    """Say whether some spans fit the terminal's width. In a pipe, any do."""
    length = indent + sum(len(span if isinstance(span, str) else span[0]) for span in spans)
    return length <= (screen.width or length)


def print_reason(screen: Screen, title: list[Span], reason: str, indent: int) -> None:
    """Print a reason after a title, or below it where the terminal would break it in the middle of a value."""
    if fits_a_line(screen, [*title, "  ", reason], indent):
        screen.line(*title, "  " + reason.replace("\n", "\n    "), indent=indent)
        return
    screen.line(*title, indent=indent)
    width = max((screen.width or 0) - indent - 2, _MIN_WRAP_WIDTH)
    for paragraph in reason.split("\n"):
        for line in wrap(paragraph, width, break_long_words=False, break_on_hyphens=False):
            screen.line(line, indent=indent + 2)
