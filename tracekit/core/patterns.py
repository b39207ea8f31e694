"""Running a regular expression that a user or a recording supplied, with a time limit.

Only the `regex` package can stop a search. It is slow to load, so it is loaded for the first pattern that needs it.
"""

import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from math import prod
from typing import Any

from tracekit.core.errors import TracekitError
from tracekit.core.lazy_regex import lazy_regex

TIMEOUT_SECONDS = 1.0
# A pattern with no repeats, and at most this many ways to match at one place, is searched without a timeout.
_MAX_UNTIMED_WAYS = 1000
_MAX_UNROLLED_REPEATS = 100_000
# Handing the GIL over costs more than the search of a shorter text.
_LONG_TEXT = 10_000

# Repeats, and the syntax that only the `regex` package reads: nested sets and recursion.
_NEEDS_REGEX = re.compile(r"[*+{]|\[\[|\(\?[R\d&]")
# `regex` would take `{e}` or `{i<=2}` for fuzzy matching, where `re` reads them literally.
_FUZZY_BRACES = lazy_regex(r"(?<!\\)\{(?=[\d<=+,]*[deis][\d<=+,deis]*\})")
_PLAIN_TEXT = re.compile(r"(?:[^\\.^$*+?()\[\]{}|]|\\\W)+")
SPECIAL_CHARACTER = re.compile(r"[\\.^$*+?()\[\]{}|]")
_ALL = re.compile(".*", re.DOTALL)

Search = Callable[[str], "re.Match[str] | None"]


class BadPattern(TracekitError):
    """A pattern can't be compiled."""

    def __init__(self, source: str, problem: str) -> None:
        super().__init__(source, problem)
        self.source = source
        self.problem = problem

    def __str__(self) -> str:
        return f"bad pattern /{self.source}/: {self.problem}"


class PatternTimeout(TracekitError):
    """A pattern's search ran past the timeout."""


class TimedPattern:
    """A compiled pattern, each use of which raises PatternTimeout if it runs for too long. Raises BadPattern."""

    timeout_count = 0  # of all patterns in this process

    def __init__(self, source: str, flags: int = 0) -> None:
        import regex

        if _repeats_too_often(source):
            raise BadPattern(source, "it repeats too many times")
        try:
            self._compiled: Any = regex.compile(_FUZZY_BRACES.sub(r"\\{", source), int(flags))
        except (regex.error, ValueError, RecursionError, OverflowError) as error:
            raise BadPattern(source, str(error)) from None
        self.source = source

    def search(self, text: str) -> re.Match[str] | None:
        try:
            # Keeping the GIL saves a quarter of the call's time.
            match: re.Match[str] | None = self._compiled.search(text, concurrent=False, timeout=TIMEOUT_SECONDS)
        except TimeoutError:
            raise self._timeout(TIMEOUT_SECONDS) from None
        return match

    def finditer(self, text: str, seconds: float = TIMEOUT_SECONDS) -> Iterator[re.Match[str]]:
        """Yield every match. Other threads run while a long text is searched."""
        try:
            yield from self._compiled.finditer(text, concurrent=len(text) > _LONG_TEXT, timeout=seconds)
        except TimeoutError:
            raise self._timeout(seconds) from None

    def sub(self, replacement: str, text: str) -> str:
        try:
            replaced: str = self._compiled.sub(replacement, text, concurrent=False, timeout=TIMEOUT_SECONDS)
        except TimeoutError:
            raise self._timeout(TIMEOUT_SECONDS) from None
        return replaced

    def _timeout(self, seconds: float) -> PatternTimeout:
        TimedPattern.timeout_count += 1
        advice = "look for nested repeats such as (a+)+"
        return PatternTimeout(f"the pattern /{self.source}/ ran for over {seconds:g} s; {advice}")


@lru_cache(maxsize=4096)
def compile_search(source: str, flags: int = 0) -> Search:
    """Return the function that searches a text for a pattern, and may raise PatternTimeout. Raises BadPattern."""
    if flags == re.IGNORECASE | re.DOTALL and is_plain_text(source):
        return _plain_text_search(source, flags)
    # A simple pattern can't run for long, and a timeout costs five times what its search does.
    if _is_simple(source):
        with suppress(re.error), warnings.catch_warnings(action="ignore"):
            return re.compile(source, flags).search
    return TimedPattern(source, flags).search


def is_plain_text(source: str) -> bool:
    """Say whether a pattern is only ASCII text, with its special characters escaped."""
    return source.isascii() and bool(_PLAIN_TEXT.fullmatch(source))


def _plain_text_search(source: str, flags: int) -> Search:
    """Search without compiling, which would cost more than all else where each row of a table has its own pattern."""
    wanted = source.lower()
    if "\\" in wanted:
        wanted = re.sub(r"\\(\W)", lambda escape: escape[1], wanted)

    def search(text: str) -> re.Match[str] | None:
        # `re` takes these for cases of i and s, and `lower` doesn't.
        if "İ" in text or "ı" in text or "ſ" in text:
            return re.search(source, text, flags)
        start = text.lower().find(wanted)
        return None if start < 0 else _ALL.match(text, start, start + len(wanted))

    return search


def _is_simple(source: str) -> bool:
    groups = max(source.count("("), 1)
    options = source.count("?")
    if _NEEDS_REGEX.search(source) or groups + options > 9:
        return False
    # Alternatives multiply the most when they are spread evenly over the groups.
    alternatives = source.count("|") / groups + 1
    return bool(alternatives**groups * 2**options <= _MAX_UNTIMED_WAYS)


def check_pattern(source: str) -> None:
    """Raise BadPattern unless a pattern is valid in the syntax of `re`. This doesn't load `regex`."""
    try:
        re.compile(source)
    except (re.error, OverflowError, RecursionError) as error:
        raise BadPattern(source, str(error)) from None
    if _repeats_too_often(source):
        raise BadPattern(source, "it repeats too many times")


def _repeats_too_often(source: str) -> bool:
    """Say whether a pattern is too big to compile. `regex` unrolls counted repeats, and no timeout covers that."""
    group_repeats = [max(int(count), 1) for count in re.findall(r"\)\{(\d{1,9})", source)]
    has_a_count_in_millions = bool(re.search(r"\{\d{7}", source))
    return prod(group_repeats) > _MAX_UNROLLED_REPEATS or has_a_count_in_millions


def escaped(text: str) -> str:
    """Make the pattern for a plain text. `re.escape` would escape spaces and dashes too, which is hard to read."""
    return SPECIAL_CHARACTER.sub(lambda special: f"\\{special[0]}", text)
