"""Searching for a pattern of `[secrets]`, in a time that is proportional to the text."""

import logging
import re
import time
from contextlib import suppress

from tracekit.core.patterns import PatternTimeout, TimedPattern
from tracekit.store.redaction.edits import UNSEARCHED, Edit

# Exchanges wait in memory for a search, so it has little time. An ordinary pattern needs a tenth of this.
_SECONDS_PER_CHARACTER = 2e-6
_SECONDS_PER_SEARCH = 0.025
_SECONDS_PER_SEARCH_ONCE_SLOW = 0.002

_CHARACTER_CLASS = r"\\[wWsSdD]|\.|\[\^?\]?(?:\\.|[^\]\[\\])*\]"
_LEADING_REPEAT = re.compile(
    r"(?P<flags>(?:\(\?[aimsu]+\))*)(?P<before>(?:\\b|\((?:\?:|\?P<\w+>)?)*)"
    rf"(?P<characters>{_CHARACTER_CLASS})(?:[+*]|\{{\d+,\}})"
)
_BACKREFERENCE = re.compile(r"\\[1-9g]|\(\?P=|\(\?\(")
_REPEATED_GROUP = re.compile(r"\)[+*{]")


class UserPattern:
    """A pattern of `[secrets]`. Text that it has no time to search is hidden, with a warning."""

    def __init__(self, source: str, number: int) -> None:
        self._pattern = TimedPattern(_without_futile_starts(source))
        self._number = number  # messages don't quote a pattern, which may spell its secret out
        self._is_slow = False

    def find(self, text: str) -> list[Edit]:
        base_seconds = _SECONDS_PER_SEARCH_ONCE_SLOW if self._is_slow else _SECONDS_PER_SEARCH
        seconds = base_seconds + _SECONDS_PER_CHARACTER * len(text)
        try:
            return self._find_within(text, seconds)
        except PatternTimeout:
            return self._find_again(text, seconds)

    def _find_again(self, text: str, seconds: float) -> list[Edit]:
        # A timeout counts the work of other threads too, so give up only once this one has had its time.
        deadline = time.thread_time() + seconds
        while time.thread_time() < deadline:
            with suppress(PatternTimeout):
                return self._find_within(text, seconds)
            seconds *= 2
        self._warn_once()
        return [Edit(0, len(text), UNSEARCHED)] if text else []

    def find_or_raise(self, text: str) -> list[Edit]:
        """Search with more patience, and raise PatternTimeout rather than hide what couldn't be searched."""
        try:
            return self._find_within(text, 1 + 10 * _SECONDS_PER_CHARACTER * len(text))
        except PatternTimeout:
            raise PatternTimeout(f"{self._too_slow()}; look for nested repeats such as (a+)+") from None

    def _find_within(self, text: str, seconds: float) -> list[Edit]:
        return [Edit(*match.span()) for match in self._pattern.finditer(text, seconds) if match[0]]

    def _warn_once(self) -> None:
        if self._is_slow:
            return
        self._is_slow = True
        # This may run in any thread or worker, and must not raise if standard error is full or closed.
        logging.getLogger("tracekit").warning(
            f"warning: {self._too_slow()}, so text that it could not search is stored as {UNSEARCHED}; "
            "look for nested repeats such as (a+)+, or give a repeat a limit such as {1,64}"
        )

    def _too_slow(self) -> str:
        return f"pattern {self._number} under [secrets] ran out of time"


def _without_futile_starts(source: str) -> str:
    r"""Rewrite a pattern that begins with a repeat, such as `[\w.]+@…`, so that it finds the same in linear time.

    If it fails at one place in a run of those characters, it fails at every later one. To try each is quadratic.
    """
    lead = _LEADING_REPEAT.match(source)
    if not lead or _BACKREFERENCE.search(source) or ("(" in lead["before"] and _REPEATED_GROUP.search(source)):
        return source
    # No earlier start in this run has been tried since the last match, which ended at \G.
    earlier = rf"{lead['characters']}(?!\G)"
    is_first_start = rf"(?<!\b(?:{earlier})+?)" if r"\b" in lead["before"] else f"(?<!{earlier})"
    position = lead.start("characters")
    return source[:position] + is_first_start + source[position:]
