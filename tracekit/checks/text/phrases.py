"""A phrase is a mention's text, which is found across any spaces and with its numbers whole."""

import re
from functools import cached_property

from tracekit.checks.text import numbers
from tracekit.checks.text.characters import SPACE_OR_WRAP, UNSPACED
from tracekit.checks.text.numbers import CURRENCY, CURRENCY_PREFIX
from tracekit.core.lazy_regex import lazy_regex

_TOKEN = lazy_regex(
    r"(?P<dotted>[0-9]+(?:\.[0-9]+){2,})"
    r"|(?P<number>(?:[0-9]{1,3}(?:,[0-9]{3})+(?![0-9])|[0-9]+)(?:\.[0-9]+)?)"
    r"|(?P<dash>(?<=\S)\s+--?\s+(?=\S))"
    r"|(?P<space>\s+)"
    r"|."
)
_AMOUNT = lazy_regex(rf"(?:-?(?P<currency>{CURRENCY})?|(?P<signed_currency>{CURRENCY})-)(?=[0-9])")
_UNIT = lazy_regex(f"%|{CURRENCY}")
_START_OF_AN_ID = lazy_regex(r"[a-z][-_]?\Z")
_CURRENCY_CODE = lazy_regex(r"\b(?:usd|eur|gbp|jpy|cny|rmb|inr|chf|cad|aud|rs)\Z")
_SPACE = f"{SPACE_OR_WRAP}+"
# Models write Chinese both with and without a space beside a number or a Latin word.
_BETWEEN_SCRIPTS = lazy_regex(rf"(?<=[{UNSPACED}]) ?(?=[a-z0-9])|(?<=[a-z0-9]) ?(?=[{UNSPACED}])")
_MAYBE_A_SPACE = "\ue000"  # stands for that in a phrase's text
_OPTIONAL_SPACE = r"[^\S\n]?"
_NEEDS_A_PATTERN = lazy_regex(rf"[0-9\s{_MAYBE_A_SPACE}-]")
_LETTERS = lazy_regex(r"[^\W\d_]+")
_LAST_GROUP = lazy_regex(r"(?<![0-9.])[0-9]+(?!,?[0-9])")

# Compiling a phrase's pattern takes as long as hundreds of searches, and the phrase in a table's cell may be looked
# for only once. So these first searches do without it where they can.
_SEARCHES_WITHOUT_PATTERN = 20
_END_OF_A_WORD = lazy_regex(r"[.,;:!?)]?(?: |\n|\Z)")


class Phrase:
    """Some text to look for. Both it and the texts that it is given are already plain and case-folded."""

    def __init__(self, text: str) -> None:
        if not text.isascii():
            text = _BETWEEN_SCRIPTS.sub(_MAYBE_A_SPACE, text)
        self._text = text
        self._is_literal = not _NEEDS_A_PATTERN.search(text)
        self._amount = _AMOUNT.match(text)
        # Its words, and the last three digits of each whole number, which no grouping splits.
        self.parts = _LETTERS.findall(text) + [digits[-3:] for digits in _LAST_GROUP.findall(text)]
        self._searches = 0

    def may_be_in(self, text: str) -> bool:
        """Say whether a text has all of the phrase's parts. That is far quicker than a search."""
        return all(map(text.__contains__, self.parts))

    def count(self, text: str, *, one_is_enough: bool = False) -> int:
        if self._is_literal:
            return text.count(self._text)
        if not self.may_be_in(text):
            return 0
        self._searches += 1
        if self._searches <= _SEARCHES_WITHOUT_PATTERN and one_is_enough and self._stands_alone_in(text):
            return 1
        if not self._amount:
            return len(self._pattern.findall(text))
        return sum(self._has_right_sign(match) for match in self._pattern.finditer(text))

    def _stands_alone_in(self, text: str) -> bool:
        """Say whether a text has the phrase just as it is written, as words of their own and with no minus sign."""
        start = f" {text}".find(f" {self._text}")
        if start < 0 or self._text != self._text.strip() or self._text.startswith("-") or _MAYBE_A_SPACE in self._text:
            return False
        return bool(_END_OF_A_WORD.match(text, start + len(self._text))) and not numbers.follows_minus_sign(text, start)

    def _has_right_sign(self, match: re.Match[str]) -> bool:
        if match[0].startswith("-"):
            return numbers.is_minus_sign(match.string, match.start())
        is_negative = self._amount is not None and "-" in self._amount[0]
        return is_negative or not numbers.follows_minus_sign(match.string, match.start())

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        start = self._amount.end() if self._amount else 0
        sources = [_amount_source(self._amount)] if self._amount else []
        sources += map(_token_source, _TOKEN.finditer(self._text, start))
        return re.compile("".join(sources))


def without_final_zeros(text: str) -> str:
    """Drop the zeros that end a phrase's decimals, so that 24.50 becomes 24.5. A version such as v1.10 keeps them."""

    def shortened(token: re.Match[str]) -> str:
        has_decimals = token["number"] and "." in token[0]
        if not has_decimals or _is_in_an_id(token):
            return token[0]
        return token[0].rstrip("0").removesuffix(".")

    return _TOKEN.sub(shortened, text)


def _is_in_an_id(number: re.Match[str]) -> bool:
    before = number.string[: number.start()].lower()
    return bool(_START_OF_AN_ID.search(before)) and not _CURRENCY_CODE.search(before)


def _amount_source(amount: re.Match[str]) -> str:
    """Make the pattern for the sign and the currency with which a phrase begins."""
    currency = re.escape(amount["currency"] or amount["signed_currency"] or "")
    if "-" not in amount[0]:
        return currency + _OPTIONAL_SPACE if currency else ""
    if currency:
        return f"(?:-{currency}{_OPTIONAL_SPACE}|{currency}{_OPTIONAL_SPACE}-)"
    return f"-(?:{CURRENCY_PREFIX})?"


def _token_source(token: re.Match[str]) -> str:
    is_first = token.start() == 0
    is_last = token.end() == len(token.string)
    if token["number"]:
        # The sentence's own full stop or comma is no reason to find `$50.` in `$50.25`.
        ends_the_phrase = token.string[token.end() : token.end() + 2] in ("", ".", ",")
        return _number_source(token, is_first=is_first, is_last=ends_the_phrase)
    if token[0] == _MAYBE_A_SPACE:
        return _OPTIONAL_SPACE
    if token["dotted"]:  # a version or an address, of which this may be the start
        return f"(?<![0-9]){re.escape(token[0])}(?![0-9])"
    if token["dash"]:
        return r"\s*--?\s*"
    if token["space"]:
        if is_first or is_last:
            return r"\s"
        before, after = token.string[token.start() - 1], token.string[token.end()]
        is_before_a_unit = before.isdigit() and _UNIT.match(after)
        return r"\s*" if is_before_a_unit else _SPACE
    if token[0] == "-" and token.string[token.start() - 1 : token.start()].isalnum() and not is_last:
        return r"-(?:\r?\n[> ]*)?"  # a line may wrap after a hyphen
    return re.escape(token[0])


def _number_source(token: re.Match[str], *, is_first: bool, is_last: bool) -> str:
    number = token[0]
    before = token.string[: token.start()]
    # The digits of an id, such as A17, are never grouped, so a comma after them ends it.
    is_id = _is_in_an_id(token)
    is_money = bool(re.fullmatch(CURRENCY, before[-1:]))
    has_a_unit = bool(_UNIT.match(token.string, token.end()))
    source = re.escape(number) if is_id else numbers.number_source(number, is_money=is_money)
    if is_first:
        source = numbers.left_boundary(number, has_a_unit=has_a_unit) + source
    if is_last:
        source += numbers.right_boundary(may_have_more_groups=not is_id and "." not in number)
    elif has_a_unit:
        source += _OPTIONAL_SPACE
    return source
