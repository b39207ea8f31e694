"""How much of one text another one repeats."""

import re

from tracekit.checks.text.characters import UNSPACED, with_plain_characters
from tracekit.checks.text.emphasis import without_emphasis
from tracekit.checks.text.escapes import unescaped

_GRAM_LENGTH = 3
_ASCII_WORD = re.compile(r"\w+(?:'\w+)*")
# `\w` leaves out combining marks, which are the vowels of Indian scripts.
_LETTER = rf"(?:[^\W{UNSPACED}]|[\u0300-\u036f\u0900-\u0963\u0970-\u0dff])"
_WORD = rf"[{UNSPACED}]|{_LETTER}+(?:'{_LETTER}+)*"


def words_of(text: str) -> list[str]:
    """Split a text into words. In an unspaced script each character is one, as it is in a text of only symbols."""
    text = with_plain_characters(without_emphasis(unescaped(text))).casefold()
    words = _ASCII_WORD.findall(text) if text.isascii() else re.findall(_WORD, text)
    return words or re.findall(r"\S", text)


def overlap(reply: list[str], other: list[str], *, other_is_given: bool) -> float:
    """Return the share of the smaller set of trigrams that is in both texts.

    A text of one or two words has no trigram, so words or pairs are compared instead. Those turn up in a long text by
    chance, so the share is then of the larger set, unless the short text is one that the grader gave.
    """
    length = min(_GRAM_LENGTH, len(reply), len(other))
    if not length:
        return 0.0
    reply_grams = _grams(reply, length)
    other_grams = _grams(other, length)
    sizes = (len(reply_grams), len(other_grams))
    is_telling = length == _GRAM_LENGTH or (other_is_given and len(other) == length)
    return len(reply_grams & other_grams) / (min(sizes) if is_telling else max(sizes))


def _grams(words: list[str], length: int) -> set[tuple[str, ...]]:
    return set(zip(*(words[start:] for start in range(length)), strict=False))
