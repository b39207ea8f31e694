"""The slip of a table's answer that a reply has only by chance, as "I don't know" has `No` and a list has `1`."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from tracekit.checks.references import CASE, is_reference
from tracekit.checks.slips.corrections import Correction, Spot, Suspect, Texts, shown
from tracekit.checks.text.characters import in_normal_form
from tracekit.checks.text.escapes import unescaped
from tracekit.checks.values import InvalidValue, MissingEvidence
from tracekit.core.jsonish import one_or_many
from tracekit.core.lazy_regex import lazy_regex
from tracekit.core.patterns import escaped
from tracekit.core.transcript import Transcript

# Only English letters join, since many scripts have no spaces between their words.
_LETTER = lazy_regex("[A-Za-z]")
# What may follow a word without making it another. A short word with a longer ending is mostly another, as `noted` is.
_ENDING_OF_SHORT_WORD = "s?(?![a-z])"
_ENDING = "(e?s|d|[a-z]?(ed|ing))?(?![a-z])"
_MAX_SHORT_WORD = 3
# The letter of a choice is neither the end of "I'd" nor the article in "a mammal".
_BEFORE_A_CHOICE = "(?<![a-z])(?<![a-z]['’])(?!(?-i:a) [a-z])"
_BEFORE_A_NUMBER = "(?<![0-9])(?<![0-9][.,])"
_AFTER_A_NUMBER = r"(?![0-9]|\.0*[1-9]|,[0-9]{3})"

# The number or letter of an item in a list, at the start of its line.
_LIST_MARKER = r"[ >#*(]{0,9}(?:[0-9]{1,2}|[a-z])[.)]\**[ \t]"
_LIST_ITEM = lazy_regex(rf"(?im)^{_LIST_MARKER}")
_MAX_MARKER_LENGTH = 2
# Nearly any reply has some of these. With capitals they are other words, such as `US`, `WHO`, `He` and `May`.
_SMALL_WORDS = frozenset(
    {"am", "an", "as", "at", "be", "can", "he", "in", "is", "it", "may", "me", "or", "so", "to", "us", "who", "will"}
)

_PLAIN_STARTS = ("", " ", "\n", "*", '"')
_PLAIN_END = lazy_regex(r"""[.,;:!?)]?(?:[\s*"]|\Z)""")
_WITH_DECIMALS = lazy_regex(r"\.[0-9]+\Z")
_ESCAPE = lazy_regex(r"\\(.)")


def word_suspects(argument: Spot, texts: Texts, *, is_a_pattern: bool) -> Iterator[Suspect]:
    """List the cells that a check looks for. Whoever fills a table gives answers, and doesn't think of substrings."""
    for item in argument.items():
        if is_reference(item.value) and CASE in item.value and item.value[CASE].read_as != "pattern":
            yield _CellInsideAWord(item, texts, is_a_pattern)


class _CellInsideAWord(Suspect):
    """A cell that is looked for as plain text, and so may be found inside a longer word."""

    def __init__(self, spot: Spot, texts: Texts, is_a_pattern: bool) -> None:
        self._spot = spot
        self._texts = texts
        self._is_a_pattern = is_a_pattern

    def corrections(self, run: Transcript, thorough: bool) -> Sequence[Correction]:
        try:
            cell = self._spot.value[CASE].value_for(run.run.scenario)
        except (MissingEvidence, InvalidValue):  # the check's own outcome says so
            return ()
        texts = dict.fromkeys(self._texts(run))
        terms = [_plain_text_of(cell)] if self._is_a_pattern else one_or_many(cell)
        words = [term for term in terms if isinstance(term, str)]
        problems = {}
        for word in words:
            for text in texts:
                problem = self._problem(word, text)
                if problem:
                    problems[word] = problem
        if not problems:
            return ()

        first = next(iter(problems))
        if self._is_a_pattern:
            value: Any = self._as_answer(first)
        else:
            patterns = {word: {"$matches": self._as_answer(word)} for word in problems}
            meant = [patterns.get(term, term) if isinstance(term, str) else term for term in terms]
            value = meant if isinstance(cell, list) else meant[0]
        problem = f"{shown(first)} is found only {problems[first]}"
        return [Correction(self._spot.keys, value, self._spot.line, problem, "", is_tentative=True, is_in_a_cell=True)]

    def _problem(self, term: str, text: str) -> str | None:
        """Say where a text has a term, and what to do about it, if it has it only by chance."""
        if self._is_only_a_piece(term, text):
            remedy = "look for whole words with `reply_matches`"
            if self._is_a_pattern:
                is_a_number = term[-1].isdigit()
                remedy = "look for numbers with `reply_mentions_all`" if is_a_number else r"put `\b` around the cell"
            return f"inside a longer word or number; {remedy}"
        if _may_mark_an_item(term) and _has_a_list_marked_like(term, text) and self._is_never_an_answer(term, text):
            return "as the marker of an item in a list; compare the whole reply with `reply_equals`"
        if _is_small_word_with_capitals(term) and len(text.split()) > 1 and self._is_never_an_answer(term, text):
            return "in another case, as a common word; match its case with `(?-i:…)` in `reply_matches`"
        return None

    def _is_never_an_answer(self, term: str, text: str) -> bool:
        if term.lower() not in text.lower():
            return False
        # A mention is found across JSON's escapes, and in any of Unicode's forms.
        return not re.search(self._as_answer(term), in_normal_form(unescaped(text)), re.IGNORECASE)

    def _as_answer(self, term: str) -> str:
        """Write the pattern that finds a term as a word, but not as a list's marker or as a common word."""
        if _is_small_word_with_capitals(term):
            cases = term if term.isupper() else f"{term}|{term.upper()}"
            return f"(?<![a-z])(?-i:{cases})(?![a-z])"
        if _may_mark_an_item(term):
            word = f"{_BEFORE_A_NUMBER}{term}{_AFTER_A_NUMBER}" if term.isdigit() else self._as_word(term)
            return rf"(?m)^(?:{_LIST_MARKER})?+[^\n]*?{word}"
        return self._as_word(term)

    def _is_only_a_piece(self, term: str, text: str) -> bool:
        """Say whether a text has a term, but never as a word."""
        text = unescaped(text)
        lower_text = text.lower()
        lower_term = term.lower()
        start = lower_text.find(lower_term)
        if start < 0:
            return False
        # Each row has its own term, so the usual case is settled without compiling a pattern.
        stands_alone = lower_text[start - 1 : start] in _PLAIN_STARTS and _PLAIN_END.match(
            lower_text, start + len(lower_term)
        )
        if stands_alone and len(term) > 1:
            return False
        return not re.search(self._as_word(term), text, re.IGNORECASE)

    def _as_word(self, term: str) -> str:
        """Write the pattern that finds a term as a word. A mention is never found inside a longer number anyway."""
        if _LETTER.fullmatch(term):
            return f"{_BEFORE_A_CHOICE}{term}(?![a-z])"
        before = ""
        if _LETTER.match(term):
            before = "(?<![a-z])"
        elif self._is_a_pattern and term[:1].isdigit():
            before = _BEFORE_A_NUMBER
        after = ""
        if _LETTER.match(term[-1:]):
            after = _ENDING_OF_SHORT_WORD if len(term) <= _MAX_SHORT_WORD else _ENDING
        elif self._is_a_pattern and term[-1:].isdigit():
            after = f"0*{_AFTER_A_NUMBER}" if _WITH_DECIMALS.search(term) else _AFTER_A_NUMBER
        return before + escaped(term) + after


def _may_mark_an_item(term: str) -> bool:
    return len(term) <= _MAX_MARKER_LENGTH and term.isascii() and (term.isdigit() or bool(_LETTER.fullmatch(term)))


def _has_a_list_marked_like(term: str, text: str) -> bool:
    """Say whether several lines begin with a number, or a letter, as the term is. `B) Lima` above `1.` is no list."""
    is_numbered = [any(map(str.isdigit, marker)) for marker in _LIST_ITEM.findall(text)]
    return is_numbered.count(term.isdigit()) > 1


def _is_small_word_with_capitals(term: str) -> bool:
    return term.lower() in _SMALL_WORDS and not term.islower()


def _plain_text_of(pattern: Any) -> str | None:
    """Return the one text that a pattern finds, or None if the grader has put syntax around its cell."""
    if not isinstance(pattern, str):
        return None
    text = _ESCAPE.sub(lambda escape: escape[1], pattern)
    return text if escaped(text) == pattern else None
