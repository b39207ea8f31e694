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
_REPEATED_CLASS = re.compile(rf"(?P<characters>{_CHARACTER_CLASS})(?:[+*]|\{{\d+,\}})")
_TOKEN = re.compile(rf"{_CHARACTER_CLASS}|\\.|\(\?[aimsu]+\)|\((?:\?[aimsu]*:|\?P<\w+>|\?)?|\)[+*{{]?|.", re.S)
# Backreferences, conditions, comments and verbose patterns.
_IS_BEYOND_REWRITING = re.compile(r"\\[1-9g]|\(\?P=|\(\?[(#]|\(\?[a-zA-Z]*x")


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
    if _IS_BEYOND_REWRITING.search(source):
        return source
    for position, is_at_boundary in reversed(_beginnings(source)):
        repeat = _REPEATED_CLASS.match(source, position)
        if repeat:
            # No earlier start in this run has been tried since the last match, which ended at \G.
            earlier = rf"{repeat['characters']}(?!\G)"
            is_first_start = rf"(?<!\b(?:{earlier})+?)" if is_at_boundary else f"(?<!{earlier})"
            source = source[:position] + is_first_start + source[position:]
    return source


def _beginnings(source: str) -> list[tuple[int, bool]]:
    r"""Return the position of the first thing that each alternative matches, and whether a `\b` comes before it."""
    beginnings: list[tuple[int, bool]] = []
    # This is None once something has been matched, and until then says whether a `\b` has been passed.
    state: bool | None = False
    # For each open group: the state at its start, and how many beginnings come before it.
    groups: list[tuple[bool | None, int]] = []
    for token in _TOKEN.finditer(source):
        text = token[0]
        if text == "|":
            state = groups[-1][0] if groups else False
        elif text.startswith("("):
            if text == "(?":  # a lookaround, or the like
                state = None
            if not text.endswith(")"):  # which flags do
                groups.append((state, len(beginnings)))
        elif text.startswith(")") and groups:
            _, count = groups.pop()
            if text != ")":  # a repeated group begins again in the middle of a match
                del beginnings[count:]
            state = None
        elif state is not None and text == r"\b":
            state = True
        elif state is not None:
            beginnings.append((token.start(), state))
            state = None
    return beginnings
