"""Finding a whole word, such as an id, in many texts: ignoring case, as each is written or as plain text."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cached_property

from tracekit.checks.text.characters import with_plain_characters
from tracekit.checks.text.escapes import unescaped

# An index pays for itself once this many words have been looked for.
_SEARCHES_BEFORE_INDEXING = 20
# A text that has a whole word has each of the word's tokens.
_TOKEN = re.compile(r"[a-z0-9]+|[^\x00-\x7f]")
_TOKEN_AFTER_ESCAPE = re.compile(r"(?<=\\[nrt])[a-z0-9]+")


class WordSearch:
    """Some texts, by their numbers in ascending order, in which words are looked for."""

    def __init__(self, texts: dict[int, str]) -> None:
        self._texts = texts
        self._as_written = _Form(texts, str.casefold)
        self._plain = _Form(texts, lambda text: with_plain_characters(unescaped(text)).casefold())

    def texts_with(self, word: str, *, before: int) -> Iterator[int]:
        """Yield the numbers below `before` of the texts that have a word, some perhaps more than once."""
        word = word.casefold()
        yield from self._as_written.texts_with(word, before)
        plain_word = with_plain_characters(word).casefold()
        if plain_word:
            yield from self._plain.texts_with(plain_word, before)


class _Form:
    """The texts in one form, which is made of each when it is first searched."""

    def __init__(self, texts: dict[int, str], convert: Callable[[str], str]) -> None:
        self._texts = texts
        self._convert = convert
        self._converted: dict[int, str] = {}
        self._searches = 0

    def texts_with(self, word: str, before: int) -> Iterator[int]:
        self._searches += 1
        tokens = list(_TOKEN.finditer(word)) if self._searches > _SEARCHES_BEFORE_INDEXING else []
        if not tokens:
            for number in self._texts:
                if number >= before:
                    return
                if _has_word(self._text(number), word):
                    yield number
            return
        rarest = min(tokens, key=lambda token: len(self._places.get(token[0], ())))
        for number, offset in self._places.get(rarest[0], ()):
            if number >= before:
                return
            text = self._text(number)
            start = offset - rarest.start()
            if start >= 0 and text.startswith(word, start) and _is_whole_word(text, start, start + len(word)):
                yield number

    def _text(self, number: int) -> str:
        if number not in self._converted:
            self._converted[number] = self._convert(self._texts[number])
        return self._converted[number]

    @cached_property
    def _places(self) -> dict[str, list[tuple[int, int]]]:
        """For each token, the number of each text that has it, with its offset there."""
        places = defaultdict(list)
        for number in self._texts:
            text = self._text(number)
            for pattern in (_TOKEN, _TOKEN_AFTER_ESCAPE) if "\\" in text else (_TOKEN,):
                for token in pattern.finditer(text):
                    places[token[0]].append((number, token.start()))
        return places


def _has_word(text: str, word: str) -> bool:
    start = text.find(word)
    while start >= 0:
        if _is_whole_word(text, start, start + len(word)):
            return True
        start = text.find(word, start + 1)
    return False


def _is_whole_word(text: str, start: int, end: int) -> bool:
    """Say whether `text[start:end]` is a whole word: ORD-716 is not one in ORD-7161."""
    before = text[max(start - 2, 0) : start]
    # In JSON text, an escape such as \n may come right before it.
    continues_a_word = _are_joined(before[-1:], text[start]) and not re.match(r"\\[nrt]", before)
    return not continues_a_word and not _are_joined(text[end - 1], text[end : end + 1])


def _are_joined(left: str, right: str) -> bool:
    """Say whether two adjacent characters are both ASCII letters or digits. Either may be empty."""
    pair = left + right
    return len(pair) == 2 and pair.isascii() and pair.isalnum()
