"""Finding what a text says in place of the phrase that a check looked for."""

import difflib
import re
from typing import Any, NamedTuple

from tracekit.checks.values import plain_scalar
from tracekit.core.transcript import PLACEHOLDER

WORD = r"\w+(?:['’.,:/@-]\w+)*"
MIN_SIMILARITY = 0.7

_WORD = re.compile(WORD)
_NUMBER = re.compile(r"\d+(?:,\d{3})*(?:\.\d+)?")
_MAX_WORDS = 5000
_MAX_PHRASES = 6
# Shorter words are mostly those that every sentence has.
_MIN_TELLING_LETTERS = 4
_MAX_WORDS_IN_A_PHRASE = 3
_CHARS_AROUND_EXCERPT = 25


class Phrase(NamedTuple):
    """Some words of a text."""

    text: str
    # It is a number or an id. Another wording is as right as the first, but of two values one is wrong.
    is_value: bool = False

    @property
    def value(self) -> Any:
        """The phrase as a grader would have it."""
        return plain_scalar(self.text.replace(",", "")) if _NUMBER.fullmatch(self.text) else self.text


def near(wanted: str, text: str, given: str = "") -> list[Phrase]:
    """List the phrases of a text that may stand for a wanted one, the likeliest first.

    `given` is what the user said. A value that merely repeats it is unlikely to be the answer.
    """
    words = _WORD.findall(text.replace(PLACEHOLDER, ""))[:_MAX_WORDS]
    if _is_value(wanted):
        given_words = set(_WORD.findall(given))
        values = [phrase for phrase in _windows(words, _length(wanted)) if _form(phrase) == _form(_bare(wanted))]
        values.sort(key=lambda value: (value in given_words, _distance(_bare(wanted), value)))
        if values:
            return [Phrase(value, is_value=True) for value in values[:_MAX_PHRASES]]

    length = _length(wanted)
    lengths = range(max(length - 1, 1), length + 2)
    by_lower_case = {window.casefold(): window for count in lengths for window in _windows(words, count)}
    close = difflib.get_close_matches(wanted.casefold(), by_lower_case, _MAX_PHRASES, MIN_SIMILARITY)
    # A part of the wanted phrase says less than it does, and not the same in other words.
    return [Phrase(by_lower_case[one]) for one in close if not _is_part_of(one, wanted.casefold())]


def own_words(text: str, given: str) -> list[Phrase]:
    """List the short phrases that a text doesn't take from what was given, those with the longest words first."""
    given_words = set(_WORD.findall(given.casefold()))

    def is_telling(word: str) -> bool:
        return len(word) >= _MIN_TELLING_LETTERS and word.isalpha() and word not in given_words

    found: dict[str, float] = {}
    for clause in re.split(r"[^\w '’-]+", text.replace(PLACEHOLDER, "\n").casefold())[:_MAX_WORDS]:
        for count in range(1, _MAX_WORDS_IN_A_PHRASE + 1):
            for window in _windows(clause.split(), count):
                words = window.split()
                if is_telling(words[0]) and is_telling(words[-1]):
                    # Two words say more than one, and are shared by more runs than three.
                    found[window] = max(map(len, words)) - abs(count - 2) * 10
    return [Phrase(phrase) for phrase in sorted(found, key=lambda phrase: -found[phrase])[: _MAX_PHRASES * 2]]


def similarity(first: str, second: str) -> float:
    return difflib.SequenceMatcher(None, first.casefold(), second.casefold()).ratio()


def excerpt(phrase: str, text: str) -> str:
    """Quote a text around a phrase, so that a person can judge what the phrase means there."""
    line = " ".join(text.split())
    found = re.search(rf"(?<!\w){re.escape(phrase)}", line, re.IGNORECASE)
    if not found:
        return ""
    start = max(found.start() - _CHARS_AROUND_EXCERPT, 0)
    end = found.end() + _CHARS_AROUND_EXCERPT
    return f'"{"…" if start else ""}{line[start:end]}{"…" if end < len(line) else ""}"'


def _windows(words: list[str], count: int) -> list[str]:
    return list(dict.fromkeys(" ".join(words[start : start + count]) for start in range(len(words) - count + 1)))


def _length(phrase: str) -> int:
    return max(len(_WORD.findall(phrase)), 1)


def _bare(phrase: str) -> str:
    """Leave out the signs around a value, such as a currency's."""
    return " ".join(_WORD.findall(phrase))


def _is_value(phrase: str) -> bool:
    return any(map(str.isdigit, phrase)) or (phrase.isupper() and _length(phrase) == 1)


def _form(phrase: str) -> str:
    """Reduce a value to its kind, so that A17 is like B204, and 290 like 1,375.50."""
    if _NUMBER.fullmatch(phrase):
        return "9"
    if phrase.isalnum() and not phrase.isalpha() and phrase.isupper():
        return "A9"
    return re.sub(r"[a-z]+", "a", re.sub(r"[A-Z]+", "A", re.sub(r"\d+", "9", phrase)))


def _distance(wanted: str, value: str) -> float:
    if not (_NUMBER.fullmatch(wanted) and _NUMBER.fullmatch(value)):
        return 1 - similarity(wanted, value)
    first, second = (float(number.replace(",", "")) for number in (wanted, value))
    return abs(first - second) / (max(first, second) or 1)


def _is_part_of(phrase: str, wanted: str) -> bool:
    return phrase != wanted and f" {phrase} " in f" {wanted} "
