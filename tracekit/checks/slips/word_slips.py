"""The slip of a table's answer that a reply has only as a piece of another word, as "I don't know" has `No`."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from tracekit.checks.references import CASE, is_reference
from tracekit.checks.slips.corrections import Correction, Spot, Suspect, Texts, shown
from tracekit.checks.text.escapes import unescaped
from tracekit.checks.values import InvalidValue, MissingEvidence
from tracekit.core.jsonish import one_or_many
from tracekit.core.lazy_regex import lazy_regex
from tracekit.core.patterns import escaped
from tracekit.core.transcript import Transcript

# Only English letters join, since many scripts have no spaces between their words.
_LETTER = lazy_regex("[a-z]")
# What may follow a word without making it another. A short word with a longer ending is mostly another, as `noted` is.
_ENDING_OF_SHORT_WORD = lazy_regex("s?(?![a-z])")
_ENDING = lazy_regex("(e?s|d|[a-z]?(ed|ing))?(?![a-z])")
_MAX_SHORT_WORD = 3


def word_suspects(mentions: Spot, texts: Texts) -> Iterator[Suspect]:
    """List the cells among some mentions. Whoever fills a table gives answers, and doesn't think of substrings."""
    for item in mentions.items():
        if is_reference(item.value) and CASE in item.value:
            yield _CellInsideAWord(item, texts)


class _CellInsideAWord(Suspect):
    """A cell that is looked for as a mention, and so may be found inside a longer word."""

    def __init__(self, spot: Spot, texts: Texts) -> None:
        self._spot = spot
        self._texts = texts

    def corrections(self, run: Transcript, thorough: bool) -> Sequence[Correction]:
        try:
            cell = self._spot.value[CASE].value_for(run.run.scenario)
        except (MissingEvidence, InvalidValue):  # the check's own outcome says so
            return ()
        texts = self._texts(run)
        terms = one_or_many(cell)
        words = [term for term in terms if isinstance(term, str)]
        pieces = [word for word in words if any(_is_only_a_piece(word, text) for text in texts)]
        if not pieces:
            return ()

        meant: list[Any] = [{"$matches": _as_word(term)} if term in pieces else term for term in terms]
        value = meant if isinstance(cell, list) else meant[0]
        problem = f"{shown(pieces[0])} is found only inside a longer word; look for whole words with `reply_matches`"
        return [Correction(self._spot.keys, value, self._spot.line, problem, "", is_tentative=True, is_in_a_cell=True)]


def _is_only_a_piece(term: str, text: str) -> bool:
    """Say whether a text has a term, but never as a word. It compiles no pattern, since each row has its own term."""
    term = term.lower()
    text = unescaped(text).lower()
    start = text.find(term)
    if start < 0:
        return False
    while start >= 0:
        is_joined_before = start > 0 and _LETTER.match(term) and _LETTER.match(text, start - 1)
        is_joined_after = _LETTER.match(term[-1:]) and not _ending(term).match(text, start + len(term))
        if not is_joined_before and not is_joined_after:
            return False
        start = text.find(term, start + 1)
    return True


def _as_word(term: str) -> str:
    """Write the pattern that finds a term wherever `_is_only_a_piece` takes it for a word."""
    term = term.lower()
    before = "(?<![a-z])" if _LETTER.match(term) else ""
    after = _ending(term).pattern if _LETTER.match(term[-1:]) else ""
    return before + escaped(term) + after


def _ending(term: str) -> re.Pattern[str]:
    return _ENDING_OF_SHORT_WORD if len(term) <= _MAX_SHORT_WORD else _ENDING
