"""How much of one text another one repeats."""

import re
from bisect import bisect_left
from collections import Counter, defaultdict

from tracekit.checks.text.characters import UNSPACED, with_plain_characters
from tracekit.checks.text.emphasis import without_emphasis
from tracekit.checks.text.escapes import unescaped
from tracekit.core.lazy_regex import lazy_regex

_GRAM_LENGTH = 3
# To try this many texts is quicker than to index them.
_MAX_TEXTS_TRIED = 4
# A gram that more texts than this have is boilerplate, and they aren't visited one by one.
_MAX_TEXTS_OF_A_RARE_GRAM = 16
_ASCII_WORD = lazy_regex(r"\w+(?:'\w+)*")
# `\w` leaves out combining marks, which are the vowels of Indian scripts.
_LETTER = rf"(?:[^\W{UNSPACED}]|[\u0300-\u036f\u0900-\u0963\u0970-\u0dff])"
_WORD = lazy_regex(rf"[{UNSPACED}]|{_LETTER}+(?:'{_LETTER}+)*")


def words_of(text: str) -> list[str]:
    """Split a text into words. In an unspaced script each character is one, as it is in a text of only symbols."""
    text = with_plain_characters(without_emphasis(unescaped(text))).casefold()
    words = _ASCII_WORD.findall(text) if text.isascii() else _WORD.findall(text)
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
    is_telling = length == _GRAM_LENGTH or (other_is_given and len(other) == length)
    return _share(len(reply_grams & other_grams), len(reply_grams), len(other_grams), is_telling=is_telling)


def _share(shared: int, size: int, other_size: int, *, is_telling: bool) -> float:
    return shared / (min(size, other_size) if is_telling else max(size, other_size))


class TextSeries:
    """A series of texts, in which the one that overlaps most with another is found without trying each."""

    def __init__(self, texts: list[str]) -> None:
        self._words = list(map(words_of, texts))
        # A text's length, up to that of a trigram, decides how it is compared.
        self._words_by_length: dict[int, dict[int, list[str]]] = defaultdict(dict)
        for number, words in enumerate(self._words):
            self._words_by_length[min(len(words), _GRAM_LENGTH)][number] = words
        self._indexes: dict[tuple[int, int], _GramIndex] = {}

    def closest(self, reply: list[str], *, before: int) -> tuple[float, int]:
        """Return the greatest overlap of a reply with the texts before a number, and that text's number."""
        if before <= _MAX_TEXTS_TRIED:
            return max((overlap(reply, self._words[number], other_is_given=False), number) for number in range(before))
        best = (0.0, 0)
        for text_length, words in self._words_by_length.items():
            length = min(text_length, len(reply))
            if not length:
                continue
            if (text_length, length) not in self._indexes:
                grams = {number: _grams(one, length) for number, one in words.items()}
                self._indexes[text_length, length] = _GramIndex(grams)
            index = self._indexes[text_length, length]
            reply_grams = _grams(reply, length)
            for number, shared in index.shared_counts(reply_grams, before).items():
                ratio = _share(shared, len(reply_grams), index.sizes[number], is_telling=length == _GRAM_LENGTH)
                best = max(best, (ratio, number))
        return best


class _GramIndex:
    """Numbered texts, by their grams."""

    def __init__(self, grams_by_number: dict[int, set[tuple[str, ...]]]) -> None:
        self.sizes = {number: len(grams) for number, grams in grams_by_number.items()}
        self._holders = defaultdict(list)
        for number, grams in grams_by_number.items():
            for gram in grams:
                self._holders[gram].append(number)
        self._common = {gram for gram, numbers in self._holders.items() if len(numbers) > _MAX_TEXTS_OF_A_RARE_GRAM}
        self._boilerplate = {number: frozenset(grams & self._common) for number, grams in grams_by_number.items()}
        # Of the texts with the same boilerplate, the smallest overlaps most. Each here is smaller than those before it.
        self._smallest: dict[frozenset[tuple[str, ...]], list[int]] = defaultdict(list)
        for number, boilerplate in self._boilerplate.items():
            numbers = self._smallest[boilerplate]
            if not numbers or self.sizes[number] < self.sizes[numbers[-1]]:
                numbers.append(number)

    def shared_counts(self, grams: set[tuple[str, ...]], before: int) -> dict[int, int]:
        """Count the grams shared with each text before a number that could be the one that overlaps most."""
        counts: Counter[int] = Counter()
        for gram in grams - self._common:
            counts.update([number for number in self._holders.get(gram, ()) if number < before])
        common = grams & self._common
        if common:
            for numbers in self._smallest.values():
                if numbers[0] >= before:
                    break
                counts.setdefault(numbers[bisect_left(numbers, before) - 1], 0)
        return {number: count + len(common & self._boilerplate[number]) for number, count in counts.items()}


def _grams(words: list[str], length: int) -> set[tuple[str, ...]]:
    return set(zip(*(words[start:] for start in range(length)), strict=False))
