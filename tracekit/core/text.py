"""Wording that messages, reasons and reports share."""

import re
import time
from collections.abc import Iterable

# Control characters, and the direction overrides that can make a line read backwards.
_OBEYED = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Spell out what a terminal would obey, so that recorded text stays text."""
    return _OBEYED.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def clip(text: str, width: int = 120) -> str:
    """The start of `text`, on one line."""
    line = text[:width].replace("\n", " ")
    return line if len(text) <= width else line + "…"


def quote(text: str, width: int = 120) -> str:
    return f'"{clip(text, width)}"'


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def dollars(cost: float | None) -> str:
    if cost is None:
        return "not priced"
    return f"${cost:,.2f}" if cost >= 1 else f"${cost:.4f}"


def percent(share: float, places: int = 0) -> str:
    """Never rounded to all or nothing, unless it is."""
    least = 10 ** -(places + 2)
    return f"{min(1 - least, max(least, share)) if 0 < share < 1 else share:.{places}%}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    if seconds < 100:
        return f"{seconds * 1000:.0f}ms" if 0 < seconds < 0.1 else f"{seconds:.1f}s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}m {rest:02}s" if minutes < 60 else f"{minutes // 60}h {minutes % 60:02}m"


def nearest(name: str, names: Iterable[str], cutoff: float = 0.6) -> str | None:
    import difflib

    return next(iter(difflib.get_close_matches(name, sorted(names), 1, cutoff)), None)


def did_you_mean(name: str, names: Iterable[str]) -> str:
    """A clause to append to "unknown name": the nearest valid one, or else the choices."""
    choices = sorted(names)
    if near := nearest(name, choices):
        return f"; did you mean {near!r}?"
    if len(choices) > 12:
        return f"; the nearest is {nearest(name, choices, 0)!r}"
    return f"; expected one of: {', '.join(choices)}" if choices else ""


def moment(at: float | None) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(at)) if at else ""
