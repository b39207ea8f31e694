"""Finding what a text says in place of the phrase that a check looked for."""

import difflib
import re
from typing import NamedTuple

from tracekit.core.transcript import PLACEHOLDER

WORD = r"\w+(?:['’.,:/@-]\w+)*"
MIN_SIMILARITY = 0.7

_WORD = re.compile(WORD)
_NUMBER = re.compile(r"\d+(?:,\d{3})*(?:\.\d+)?")
_YEAR = re.compile(r"(?:19|20)\d\d")
_NUMBER_OF_AN_ITEM = re.compile(r"^[ \t]*\d+[.)](?=\s)", re.MULTILINE)
# These are English. In another language, a negation is only as suspect as any other change of words.
_NEGATION = (
    r"\b(?:no|not|never|none|nothing|without|unable|cannot|out of|(?:ca|wo|do|does|did|is|are|was|could)n['’]?t)\b"
)
_NEGATING_PREFIXES = ("un", "in", "im", "non", "non-", "dis")
_MAX_WORDS = 5000
_MAX_PHRASES = 6
# A number that is this many times larger or smaller than the expected one is about something else.
_MAX_RATIO = 10
# Shorter words are mostly those that every sentence has.
_MIN_TELLING_LETTERS = 4
_SENTENCES_OF_AN_ANSWER = 2
_CHARS_AROUND_EXCERPT = 25
_MAX_WORD_CHARS = 15

SEVERAL_VALUES = "nothing shows which value in the text is the answer"
OTHER_MEANING = "nothing shows that those words mean the same as the expected ones"


class Phrase(NamedTuple):
    """Some words of a text."""

    text: str
    # It is a number or an id. Another wording is as right as the first, but of two values one is wrong.
    is_value: bool = False
    doubt: str = ""  # why it may not stand for the wanted phrase


def near(wanted: str, text: str, given: str = "") -> list[Phrase]:
    """List the phrases of a text that may stand for a wanted one, the likeliest first.

    `given` has what the user said, and whatever else is unlikely to be the answer.
    """
    text = _NUMBER_OF_AN_ITEM.sub("", text.replace(PLACEHOLDER, ""))
    words = _WORD.findall(text)[:_MAX_WORDS]
    if is_value(wanted):
        return _other_values(wanted, text, words, set(_WORD.findall(given)))[:_MAX_PHRASES]

    length = _length(wanted)
    lengths = range(max(length - 1, 1), length + 2)
    by_lower_case = {window.casefold(): window for count in lengths for window in _windows(words, count)}
    close = difflib.get_close_matches(wanted.casefold(), by_lower_case, _MAX_PHRASES, MIN_SIMILARITY)
    # A part of the wanted phrase says less than it does, and not the same in other words.
    found = [
        by_lower_case[one] for one in close if f" {one} " not in f" {wanted.casefold()} " or one == wanted.casefold()
    ]
    return sorted((in_place_of(wanted, words, text) for words in found), key=lambda phrase: bool(phrase.doubt))


def _other_values(wanted: str, text: str, words: list[str], given: set[str]) -> list[Phrase]:
    """List the values of the wanted one's form. Each has its signs, such as a currency's, if the text has those too."""
    bare = " ".join(_WORD.findall(wanted))
    values = [phrase for phrase in _windows(words, _length(wanted)) if _form(phrase) == _form(bare) and phrase != bare]
    with_signs = {value: wanted.replace(bare, value) for value in values}
    likely = [
        value
        for value in values
        if value not in given and with_signs[value] in text and _is_of_a_like_size(bare, value)
    ]
    values.sort(key=lambda value: (value not in likely, value in given, _distance(bare, value)))
    return [
        Phrase(
            with_signs[value] if with_signs[value] in text else value,
            is_value=True,
            doubt="" if likely == [value] else SEVERAL_VALUES,
        )
        for value in values
    ]


def in_place_of(wanted: str, words: str, text: str) -> Phrase:
    """Judge whether some words of a text may mean what was wanted. They take in a negation that comes before them."""
    negated = re.search(rf"{_NEGATION}(?: \w+)?? {re.escape(words)}(?!\w)", text, re.IGNORECASE)
    if negated and not is_negative(words):
        words = negated[0]
    old, new = wanted.casefold(), words.casefold()
    # An opposite is often spelt much the same but for its start, as with "increase" and "decrease".
    is_another_spelling = similarity(old, new) >= MIN_SIMILARITY and old[:2] == new[:2]
    # A name is another name in another spelling, and a word's stem says less than the word.
    if new != old and (wanted[:1].isupper() or new in old):
        is_another_spelling = False
    is_prefixed = any(old == prefix + new.rpartition(" ")[2] for prefix in _NEGATING_PREFIXES)
    if is_negative(new):
        means_the_same = is_negative(old) or is_prefixed
    else:
        means_the_same = is_another_spelling and not is_negative(old)
    return Phrase(words, doubt="" if means_the_same else OTHER_MEANING)


def is_negative(phrase: str) -> bool:
    return re.search(_NEGATION, phrase, re.IGNORECASE) is not None


def own_words(text: str, given: str) -> list[Phrase]:
    """List short phrases that a text doesn't take from what was given: from its start, and with long words, first."""
    given_words = set(_WORD.findall(given.casefold()))

    def is_telling(word: str) -> bool:
        return len(word) >= _MIN_TELLING_LETTERS and word.isalpha() and word not in given_words

    ranks: dict[str, tuple[bool, int, int]] = {}
    sentences = re.split(r"(?<=[.!?])\s+|\n+", text.replace(PLACEHOLDER, "\n").casefold())
    for number, sentence in enumerate(sentences[:_MAX_WORDS]):
        for clause in re.split(r"[^\w '’-]+", sentence):
            # Two words say more than one, and are shared by more runs than three.
            for preference, count in enumerate((2, 3, 1)):
                for window in _windows(clause.split(), count):
                    words = window.split()
                    if is_telling(words[0]) and is_telling(words[-1]):
                        ranks.setdefault(window, (number >= _SENTENCES_OF_AN_ANSWER, preference, -len(window)))
    return [Phrase(phrase, doubt=OTHER_MEANING) for phrase in sorted(ranks, key=ranks.__getitem__)[: _MAX_PHRASES * 2]]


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
    # Take in the rest of any word that is cut, unless it is very long.
    start -= len(line[max(start - _MAX_WORD_CHARS, 0) : start].rpartition(" ")[2])
    end += len(line[end : end + _MAX_WORD_CHARS].partition(" ")[0])
    return f'"{"…" if start else ""}{line[start:end]}{"…" if end < len(line) else ""}"'


def is_value(phrase: str) -> bool:
    """Say whether a phrase is a number, a date, an id, a code or an address."""
    return any(map(str.isdigit, phrase)) or "@" in phrase or (phrase.isupper() and _length(phrase) == 1)


def is_number(phrase: str) -> bool:
    return _NUMBER.fullmatch(phrase) is not None


def _windows(words: list[str], count: int) -> list[str]:
    return list(dict.fromkeys(" ".join(words[start : start + count]) for start in range(len(words) - count + 1)))


def _length(phrase: str) -> int:
    return max(len(_WORD.findall(phrase)), 1)


def _form(phrase: str) -> str:
    """Reduce a value to its kind, so that A17 is like B204, and 290 like 1,375.50."""
    if is_number(phrase):
        return "9"
    if "@" in phrase:
        return "@"
    if phrase.isalnum() and not phrase.isalpha() and phrase.isupper():
        return "A9"
    return re.sub(r"[a-z]+", "a", re.sub(r"[A-Z]+", "A", re.sub(r"\d+", "9", phrase)))


def _is_of_a_like_size(wanted: str, value: str) -> bool:
    if not is_number(wanted):
        return True
    if _YEAR.fullmatch(value) and not _YEAR.fullmatch(wanted):
        return False
    return _distance(wanted, value) < 1 - 1 / _MAX_RATIO


def _distance(wanted: str, value: str) -> float:
    if not (is_number(wanted) and is_number(value)):
        return 1 - similarity(wanted, value)
    first, second = (float(number.replace(",", "")) for number in (wanted, value))
    return abs(first - second) / (max(first, second) or 1)
