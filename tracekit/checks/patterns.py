"""The two ways in which a check looks for text: patterns (regular expressions) and mentions (substrings)."""

import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from math import prod
from typing import Any

from tracekit.checks.values import InvalidValue

TIMEOUT_SECONDS = 1.0
# A pattern with no repeats, and at most this many groups and options, is searched without a timeout.
_MAX_UNTIMED_CHOICES = 8
_MAX_UNROLLED_REPEATS = 100_000

# Repeats, and the syntax that only the `regex` package reads: nested sets and recursion.
_NEEDS_REGEX = re.compile(r"[*+{]|\[\[|\(\?[R\d&]")
# `regex` would take `{e}` or `{i<=2}` for fuzzy matching, where `re` reads them literally.
_FUZZY_BRACES = re.compile(r"(?<!\\)\{(?=[\d<=+,]*[deis][\d<=+,deis]*\})")

_NUMBER = re.compile(r"(?P<sign>-?)(?P<digits>[0-9]+|[0-9]{1,3}(?:,[0-9]{3})+)(?P<decimals>\.[0-9]+)?")
# Between a digit and a group of three, these characters always join the two into one number.
_JOINER = "[,'’\u2009\u202f]"
# A space or an underscore may also separate two numbers, as in run_42_001, so it is read both ways.
_GROUP_SEPARATOR = f"(?:{_JOINER}|[_ \u00a0])?"

Search = Callable[[str], "re.Match[str] | None"]


class PatternTimeout(Exception):
    """A pattern's search ran past the timeout."""


class Pattern:
    """A regular expression that is searched for. By default it ignores case, and `.` matches newlines."""

    __slots__ = ("search", "text")

    def __init__(self, source: str, flags: int = re.IGNORECASE | re.DOTALL) -> None:
        self.text = f"/{source}/"
        self.search = _compile_search(source, int(flags))

    def __str__(self) -> str:
        return self.text


@lru_cache(maxsize=4096)
def _compile_search(source: str, flags: int) -> Search:
    # A simple pattern can't run for long, and a timeout costs five times what its search does.
    choices = source.count("?") + source.count("(")
    if choices <= _MAX_UNTIMED_CHOICES and not _NEEDS_REGEX.search(source):
        with suppress(re.error), warnings.catch_warnings(action="ignore"):
            return re.compile(source, flags).search
    return _compile_timed_search(source, flags)


def _compile_timed_search(source: str, flags: int) -> Search:
    import regex

    if _repeats_too_often(source):
        raise InvalidValue(f"bad pattern /{source}/: it repeats too many times")
    try:
        search = regex.compile(_FUZZY_BRACES.sub(r"\\{", source), flags).search
    except (regex.error, ValueError, RecursionError, OverflowError) as error:
        raise InvalidValue(f"bad pattern /{source}/: {error}") from None

    def timed_search(text: str) -> Any:
        try:
            # Keeping the GIL saves a quarter of the call's time.
            return search(text, concurrent=False, timeout=TIMEOUT_SECONDS)
        except TimeoutError:
            advice = "look for nested repeats such as (a+)+"
            raise PatternTimeout(f"the pattern /{source}/ ran for over {TIMEOUT_SECONDS:g} s; {advice}") from None

    return timed_search


def _repeats_too_often(source: str) -> bool:
    """Say whether a pattern is too big to compile. `regex` unrolls counted repeats, and no timeout covers that."""
    group_repeats = [max(int(count), 1) for count in re.findall(r"\)\{(\d{1,9})", source)]
    has_a_count_in_millions = bool(re.search(r"\{\d{7}", source))
    return prod(group_repeats) > _MAX_UNROLLED_REPEATS or has_a_count_in_millions


class Mention:
    """A substring that is looked for, ignoring case.

    A number is found however its digits are grouped, and never inside a longer number.
    """

    __slots__ = ("_folded", "_number_pattern", "text")

    def __init__(self, text: str) -> None:
        self.text = text
        self._folded = text.casefold()
        number = _NUMBER.fullmatch(text)
        self._number_pattern = _number_pattern(number) if number else None

    def __str__(self) -> str:
        return self.text

    def count(self, folded_text: str) -> int:
        """Count the occurrences in a text that is already case-folded."""
        if self._number_pattern:
            return len(self._number_pattern.findall(folded_text))
        return folded_text.count(self._folded)


def _number_pattern(number: re.Match[str]) -> re.Pattern[str]:
    """Make the pattern that finds a number in any grouping, but not inside a longer number."""
    digits = number["digits"].replace(",", "")
    decimals = number["decimals"]
    sign = "[-−]" if number["sign"] else ""

    # It may not follow a digit or a decimal point, nor be followed by a digit or by decimals.
    not_after = r"(?<![0-9])(?<![0-9\s$(=-]\.)(?<!^\.)"
    not_before = r"(?![0-9]|\.[0-9])"
    # A comma joins digits only before a group of three; otherwise it separates the items of a list.
    if len(digits) % 3 == 0:
        not_after += f"(?<![0-9]{_JOINER})"
    if not decimals:
        not_before += f"(?!{_JOINER}[0-9]{{3}}(?![0-9]))"

    if not decimals:
        ending = r"(?:\.0+)?"
    elif decimals.endswith("0"):
        ending = re.escape(decimals)  # 1.10 may be a version, which 1.100 is not
    else:
        ending = re.escape(decimals) + "0*"

    groupings = "|".join(_groupings(digits))
    return re.compile(f"{sign}{not_after}(?:{groupings}){ending}{not_before}")


def _groupings(digits: str) -> list[str]:
    """Return a pattern for each way in which the digits may be grouped."""
    first_length = len(digits) % 3 or 3
    groups = [digits[:first_length], *re.findall("...", digits[first_length:])]
    groupings = [_GROUP_SEPARATOR.join(groups)]
    if len(groups) > 2:  # a single dot would be a decimal point
        groupings.append(r"\.".join(groups))
    if len(digits) > 5:  # the Indian grouping: 12,34,567
        groupings.append(re.sub(r"(?<=\d)(?=(\d\d)*\d{3}$)", ",", digits))
    return groupings
