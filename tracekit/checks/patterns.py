"""The two ways in which a check looks for text: patterns (regular expressions) and mentions (substrings)."""

import re
from collections.abc import Callable
from functools import cached_property, lru_cache, partial
from typing import NamedTuple

from tracekit.checks.text.characters import with_plain_characters
from tracekit.checks.text.emphasis import may_have_emphasis, without_emphasis
from tracekit.checks.text.escapes import CODE_POINTS, unescaped
from tracekit.checks.text.phrases import Phrase, without_final_zeros
from tracekit.checks.text.second_reading import takes_second_reading
from tracekit.checks.text.variations import SPACES, Variation, ignored_by, minds_case, plain_source, words_needed_by
from tracekit.checks.values import InvalidValue
from tracekit.core.lazy_regex import lazy_regex
from tracekit.core.patterns import BadPattern, PatternTimeout, Search, compile_search, is_plain_text
from tracekit.core.transcript import PLACEHOLDER
from tracekit.store.redaction.edits import UNSEARCHED

# A mention with one of these may be about the very marks that plain text leaves out.
_MARKS = lazy_regex(r"[*_`\\]")

# What a redacted secret may have been. A match that needs the placeholder's own letters or length fails on one of them.
_POSSIBLE_SECRETS = ("sk-Made_up.0123456789+abcdefghijklmnopqrstuvwxyz/ABCDEFGHIJKLMNOPQRSTUVWXYZ@example", "1234")
# A lookahead that can see far, such as `(?!.*password)`.
_FAR_NEGATION = lazy_regex(r"\(\?![^)]*[*+]")
# A pattern that ignores case takes these for `i`, though they don't fold to it.
_TURKISH_I = ["İ".casefold(), "ı"]


class _SecondReading(NamedTuple):
    """How a pattern is searched for in plain text."""

    search: Search
    variations: list[Variation]  # those that are removed from the text
    needed_words: list[str]  # a match has one of these, if there are any
    as_needed: Callable[[str], str]  # puts a text in the form in which to look for those


class Pattern:
    """A regular expression that is searched for. By default it ignores case, and `.` matches newlines.

    `search` takes a text exactly as it is. Checks use `find`, which also gives the text its second reading.
    """

    def __init__(self, source: str, flags: int = re.IGNORECASE | re.DOTALL) -> None:
        self.text = f"/{source}/"
        self.search = _compile_search(source, int(flags))
        self._source = source
        self._flags = int(flags)
        # Only such a pattern can be wrong to match a text as it is written.
        self._has_negation = "(?!" in source or "(?<!" in source

    def __str__(self) -> str:
        return self.text

    def find(self, text: str) -> re.Match[str] | None:
        """Search a text under the reading that is in force, and note it if the other reading disagrees.

        A match that may be due to a redaction is none. The check then rests on an absence, beside that gap.
        """
        match = self.search(text)
        if not match or self._has_negation:
            plain_match = self._search_plain(text, match)
            readings_disagree = (plain_match is None) != (match is None)
            if readings_disagree and takes_second_reading(partial(self._explain, text, plain_match)):
                match = plain_match
        if match and PLACEHOLDER in match.string and self._may_be_due_to_redaction(match):
            return None
        return match

    def find_as_written(self, text: str) -> re.Match[str] | None:
        """Search code, whose quotes and asterisks are no typography, and so have no second reading."""
        match = self.search(text)
        if match and PLACEHOLDER in text and self._may_be_due_to_redaction(match):
            return None
        return match

    def _may_be_due_to_redaction(self, match: re.Match[str]) -> bool:
        if _is_about_placeholder(self._source):
            return False
        if _FAR_NEGATION.search(self._source):
            return True
        text = match.string
        if PLACEHOLDER not in text[max(match.start() - len(PLACEHOLDER) + 1, 0) : match.end() + len(PLACEHOLDER) - 1]:
            return False
        if self._has_negation:
            return True
        search = self.search if self.search(text) else self._second_reading.search
        return not all(search(text.replace(PLACEHOLDER, secret)) for secret in _POSSIBLE_SECRETS)

    def find_in_result(self, result: str) -> re.Match[str] | None:
        """Search a tool's result. Its JSON escapes are no part of its text, unless the pattern spells them out."""
        if "\\" not in result:
            return self.find(result)
        match = self.search(result) if "\\\\" in self._source else None
        return match or self.find(unescaped(result))

    def _search_plain(self, text: str, match_as_written: re.Match[str] | None) -> re.Match[str] | None:
        search, variations, needed_words, as_needed = self._second_reading
        is_plain_ascii = text.isascii() and not may_have_emphasis(text)
        if is_plain_ascii and search is self.search and SPACES not in variations:
            return match_as_written
        if needed_words and not match_as_written and not any(map(as_needed(text).__contains__, needed_words)):
            return None
        plain = text
        for variation in variations:
            plain = variation.remove(plain)
        return match_as_written if search is self.search and plain == text else search(plain)

    @cached_property
    def _second_reading(self) -> _SecondReading:
        source = plain_source(self._source)
        try:
            search = _compile_search(source, self._flags)
        except InvalidValue:
            source = self._source
            search = self.search
        as_needed = _roughly_plain_in_own_case if minds_case(source) else _roughly_plain
        needed_words = words_needed_by(source)
        if "i" in "".join(needed_words):
            needed_words += _TURKISH_I
        return _SecondReading(search, ignored_by(source), needed_words, as_needed)

    def settled_for(self, text: str) -> str | None:
        """Return a wider pattern that finds in a text what this one finds only in its plain form, if there is one."""
        from tracekit.checks.text.advice import settling_edit

        plain_match = None if self.search(text) else self._search_plain(text, None)
        if plain_match is None:
            return None
        edit = settling_edit(self._source, text, self._second_reading.variations, _settles(text, plain_match))
        return edit[0] if edit else None

    def _explain(self, text: str, plain_match: re.Match[str] | None) -> str:
        from tracekit.checks.text.advice import explain  # most gradings never need it

        found = plain_match[0] if plain_match else None
        return explain(self._source, text, found, self._second_reading.variations, _settles(text, plain_match))


def _is_about_placeholder(source: str) -> bool:
    return PLACEHOLDER.strip("[]") in source.lower()


def _settles(text: str, plain_match: re.Match[str] | None) -> Callable[[str], bool]:
    """Make the test of whether a pattern gives, on a text as it is written, the result that its plain form had."""

    def settles(source: str) -> bool:
        try:
            return (Pattern(source).search(text) is None) == (plain_match is None)
        except (InvalidValue, PatternTimeout):
            return False

    return settles


@lru_cache(maxsize=4096)
def _compile_search(source: str, flags: int) -> Search:
    try:
        search = compile_search(source, flags)
    except BadPattern as error:
        raise InvalidValue(str(error)) from None
    needed_words = [] if is_plain_text(source) else words_needed_by(source)
    if not needed_words:
        return search
    keeps_case = minds_case(source)

    def search_if_it_may_match(text: str) -> re.Match[str] | None:
        """Look for the pattern's words first, which is several times quicker than a search that finds nothing."""
        if not text.isascii():  # other letters may be cases of those in the words
            return search(text)
        searched = text if keeps_case else text.lower()
        for word in needed_words:
            if word in searched:
                return search(text)
        return None

    return search_if_it_may_match


class Mention:
    """A substring that is looked for in plain text, ignoring case.

    A number is found however its digits are grouped, with its own sign, and never inside a longer number.
    """

    __slots__ = ("_has_marks", "_phrase", "shorter", "text")

    def __init__(self, text: str) -> None:
        self.text = text
        self._phrase = _phrase(text)
        self._has_marks = bool(_MARKS.search(text))
        # 24.50 is the amount 24.5, but 1.10 is not the version 1.1. So the shorter form is only a second reading.
        shorter = without_final_zeros(text) if "." in text and "0" in text else text
        self.shorter = None if shorter == text else Mention(shorter)

    def __str__(self) -> str:
        return self.text

    @property
    def needed_words(self) -> list[str]:
        """Lower-case letters or digits in a row, all of which a text's plain form has if it has the mention."""
        return self._phrase.parts if self._phrase else []

    def accepts_shorter(self) -> bool:
        """Note that a text has only the mention's shorter form, and say whether that counts in this reading."""
        advice = f"it has `{self.shorter}`, and not `{self}`; to find both, write `{self.shorter}`"
        return takes_second_reading(lambda: advice)

    def count(self, text: str, *, one_is_enough: bool = False) -> int:
        """Count the occurrences in a text. The letters of a redaction's placeholder are no part of it."""
        if PLACEHOLDER in text and not _is_about_placeholder(self.text):
            text = text.replace(UNSEARCHED, PLACEHOLDER).replace(PLACEHOLDER, "\N{REPLACEMENT CHARACTER}")
        phrase = self._phrase
        if phrase is None:
            # `'` finds a curly quote too, but `—` finds only itself.
            forms = {text, unescaped(text), with_plain_characters(unescaped(text))}
            # An emoji is the same with or without the selector of its style.
            symbols = self.text.replace("\ufe0f", "") or self.text
            return max(form.count(symbols) for form in forms)
        if not phrase.may_be_in(_roughly_plain(text)) and not self._has_marks:
            return 0
        # Making such a text plain only takes marks away, which can't break up a word.
        is_simple = self.text.isalpha() and text.isascii() and "\\" not in text
        if one_is_enough and is_simple and self.text.lower() in text.lower():
            return 1
        count = phrase.count(_plain(text), one_is_enough=one_is_enough)
        if self._has_marks:
            for marked in {text, unescaped(text)}:
                count = max(count, phrase.count(with_plain_characters(marked).casefold()))
        return count


@lru_cache(maxsize=4096)
def _phrase(mention: str) -> Phrase | None:
    """Return what to look for, or None for a mention that is only about typography, such as `—` or `**`."""
    if not any(map(str.isalnum, mention)):
        return None
    if mention.isascii() and "\\" not in mention:
        return Phrase(mention.casefold())
    if not CODE_POINTS.fullmatch(mention):
        mention = CODE_POINTS.sub(lambda match: unescaped(match[0]), mention)
    # A long dash is found with or without spaces around it.
    mention = re.sub(r"(?<=[^\W\d])—(?=[^\W\d])", " - ", mention)
    return Phrase(with_plain_characters(mention).casefold())


# A check has several mentions, and a grader several checks, for one text.
@lru_cache(maxsize=8)
def _roughly_plain(text: str) -> str:
    """Return a text that has every word of this one's plain form, and is far quicker to make."""
    return _roughly_plain_in_own_case(text).casefold()


def _roughly_plain_in_own_case(text: str) -> str:
    if "\\" in text or not text.isascii():
        text = with_plain_characters(unescaped(text))
    # `in` is ten times quicker than a `replace` that finds nothing.
    if "*" in text:
        text = text.replace("*", "")
    if "`" in text:
        text = text.replace("`", "")
    return text


@lru_cache(maxsize=8)
def _plain(text: str) -> str:
    return with_plain_characters(without_emphasis(unescaped(text))).casefold()
