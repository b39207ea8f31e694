"""Wording that messages, reasons and reports share."""

import re
import time
from collections.abc import Iterable, Sequence

# Control characters, and the direction overrides that can make a line read backwards.
_OBEYED = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_MAX_LISTED_CHOICES = 12


def printable(text: str) -> str:
    """Spell out what a terminal would obey, so that recorded text stays text."""
    return _OBEYED.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def clip(text: str, width: int = 120) -> str:
    """Return the start of `text`, on one line."""
    line = text[:width].replace("\n", " ")
    return line if len(text) <= width else line + "…"


def quote(text: str, width: int = 120) -> str:
    return f'"{clip(text, width)}"'


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def some_of(names: Sequence[str], limit: int = 3) -> str:
    """List the first few names, and count the rest."""
    listed = ", ".join(names[:limit])
    if len(names) > limit:
        return f"{listed} and {len(names) - limit:,} more"
    return listed


def shared_length(first: Sequence[object], second: Sequence[object]) -> int:
    """Count the characters, or the items, at the start of two sequences of one type that are the same."""
    # Comparing slices by bisection is far quicker on a long prompt than a loop over its characters.
    at_least = 0
    at_most = min(len(first), len(second))
    while at_least < at_most:
        middle = (at_least + at_most + 1) // 2
        if first[at_least:middle] == second[at_least:middle]:
            at_least = middle
        else:
            at_most = middle - 1
    return at_least


def dollars(cost: float | None) -> str:
    if cost is None:
        return "not priced"
    return f"${cost:,.2f}" if cost >= 1 else f"${cost:.4f}"


def percent(share: float, places: int = 0) -> str:
    """Write a share as a percentage. Only 0 and 1 themselves are written as 0% and 100%."""
    if 0 < share < 1:
        smallest = 10 ** -(places + 2)
        share = min(max(share, smallest), 1 - smallest)
    return f"{share:.{places}%}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    if 0 < seconds < 0.1:
        return f"{seconds * 1000:.0f}ms"
    if seconds < 100:
        return f"{seconds:.1f}s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}m {rest:02}s" if minutes < 60 else f"{minutes // 60}h {minutes % 60:02}m"


def nearest(name: str, names: Iterable[str], cutoff: float = 0.6) -> str | None:
    """Return the name that is most like this one. One that differs only in case or in leading zeros comes first."""
    import difflib

    choices = sorted(names)
    plain_name = _without_case_or_zeros(name)
    same = [choice for choice in choices if _without_case_or_zeros(choice) == plain_name]
    matches = same or difflib.get_close_matches(name, choices, n=1, cutoff=cutoff)
    return matches[0] if matches else None


def _without_case_or_zeros(name: str) -> str:
    return re.sub(r"(?<![0-9])0+(?=[0-9])", "", name.casefold())


def did_you_mean(name: str, names: Iterable[str]) -> str:
    """Return a clause to append to "unknown name", with the nearest valid name or else the choices."""
    choices = sorted(names)
    near = nearest(name, choices)
    if near:
        return f"; did you mean {near!r}?"
    if len(choices) > _MAX_LISTED_CHOICES:
        return f"; the nearest is {nearest(name, choices, cutoff=0)!r}"
    return f"; expected one of: {', '.join(choices)}" if choices else ""


def moment(timestamp: float | None) -> str:
    """Write a Unix time in local time, to the minute."""
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(timestamp)) if timestamp else ""
