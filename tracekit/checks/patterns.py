"""Patterns and mentions: the two ways in which a check looks for text."""

import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from math import prod
from typing import Any

from tracekit.checks.values import Invalid

TIMEOUT_SECONDS = 1.0
_FEW_CHOICES = 8

_NUMBER = re.compile(r"(-?)([0-9]+|[0-9]{1,3}(?:,[0-9]{3})+)(\.[0-9]+)?")
# The engine would take `{e}` or `{i<=2}` for fuzzy matching, where Python's own reads them as they are.
_FUZZY_BRACES = re.compile(r"(?<!\\)\{(?=[\d<=+,]*[deis][\d<=+,deis]*\})")
# Before three digits, these always join.
_JOINER = "[,'’\u2009\u202f]"
# A space or an underscore may as well part two numbers, as in run_42_001, so it is read both ways.
_SEPARATOR = f"(?:{_JOINER}|[_ \u00a0])?"


class RanAway(Exception):
    pass


Search = Callable[[str], "re.Match[str] | None"]


@lru_cache(maxsize=4096)
def _searcher(source: str, flags: int) -> Search:
    # With no repeats and few choices it can't run away, and a timeout costs five times what such a search does.
    if not re.search(r"[*+{]|\[\[|\(\?[R\d&]", source) and source.count("?") + source.count("(") <= _FEW_CHOICES:
        with suppress(re.error), warnings.catch_warnings(action="ignore"):
            return re.compile(source, flags).search
    import regex

    try:
        # This engine unrolls counted repeats as it compiles, which no timeout covers.
        least = prod(max(int(count), 1) for count in re.findall(r"\)\{(\d{1,9})", source))
        if least > 100_000 or re.search(r"\{\d{7}", source):
            raise ValueError("it repeats too many times")
        search = regex.compile(_FUZZY_BRACES.sub(r"\\{", source), flags).search
    except (regex.error, ValueError, RecursionError, OverflowError) as error:
        raise Invalid(f"bad pattern /{source}/: {error}") from None

    def search_in_time(text: str) -> Any:
        try:
            # Keeping the GIL saves a quarter of the call.
            return search(text, concurrent=False, timeout=TIMEOUT_SECONDS)
        except TimeoutError:
            advice = "look for nested repeats such as (a+)+"
            raise RanAway(f"the pattern /{source}/ ran for over {TIMEOUT_SECONDS:g} s; {advice}") from None

    return search_in_time


class Pattern:
    """Searched, ignoring case, with `.` matching newlines."""

    __slots__ = ("search", "text")

    def __init__(self, source: str, flags: int = re.IGNORECASE | re.DOTALL) -> None:
        self.text, self.search = f"/{source}/", _searcher(source, int(flags))

    def __str__(self) -> str:
        return self.text


class Mention:
    """A substring, ignoring case. A number is found however it is grouped, and never inside a longer one."""

    __slots__ = ("_folded", "_number", "text")

    def __init__(self, text: str) -> None:
        self.text, self._folded = text, text.casefold()
        number = _NUMBER.fullmatch(text)
        self._number = _number_pattern(number[1], number[2].replace(",", ""), number[3]) if number else None

    def __str__(self) -> str:
        return self.text

    def count(self, folded_text: str) -> int:
        return len(self._number.findall(folded_text)) if self._number else folded_text.count(self._folded)


def _number_pattern(sign: str, digits: str, decimals: str | None) -> re.Pattern[str]:
    first = len(digits) % 3 or 3
    groups = [digits[:first], *re.findall("...", digits[first:])]
    forms = [_SEPARATOR.join(groups)]
    if len(groups) > 2:
        forms.append(r"\.".join(groups))
    if len(digits) > 5:  # as India groups: 12,34,567
        forms.append(re.sub(r"(?<=\d)(?=(\d\d)*\d{3}$)", ",", digits))
    # A comma joins digits only before a group of three; otherwise it parts the items of a list.
    not_after = r"(?<![0-9])(?<![0-9\s$(=-]\.)(?<!^\.)" + (f"(?<![0-9]{_JOINER})" if first == 3 else "")
    not_before = r"(?![0-9]|\.[0-9]" + ("" if decimals else f"|{_JOINER}[0-9]{{3}}(?![0-9])") + ")"
    ending = re.escape(decimals) + "0*" * (decimals[-1] != "0") if decimals else r"(?:\.0+)?"
    return re.compile(f"{'[-−]' if sign else ''}{not_after}(?:{'|'.join(forms)}){ending}{not_before}")
