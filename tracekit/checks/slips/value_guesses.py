"""What else an expected value may have stood for: another type, a glob, a pattern, or a choice of values."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from tracekit.checks.comparisons import shown_number
from tracekit.checks.slips.corrections import Spot, shown
from tracekit.checks.slips.pattern_slips import glob_as_pattern, looks_like_a_pattern, without_delimiters
from tracekit.checks.text.characters import has_letters_in_another_form
from tracekit.checks.values import plain, plain_scalar, whole_as_int, written
from tracekit.core.lazy_regex import lazy_regex

_WORDS_FOR_VALUES = {"yes": True, "on": True, "true": True, "no": False, "off": False, "false": False}
_WORDS_FOR_NULL = ("none", "nil", "null")
_GROUPED_NUMBER = lazy_regex(r"\$?(-?)0*(\d{1,3}(?:,\d{3})+|\d{1,30})(\.\d+)?")
# As spreadsheets write them in much of the world: 2,5 and 1.500,25 and 1 500.
_DECIMAL_COMMA_NUMBER = lazy_regex(r"(-?\d{1,3}(?:[.\s]\d{3}){1,9}|-?\d{1,30})(?:,(\d+))?")
_COMPARISON = lazy_regex(r"(?P<sign>[<>]=?) *(?P<bound>-?\d+(?:\.\d+)?)")
_OPERATORS_BY_SIGN = {">": "$gt", ">=": "$gte", "<": "$lt", "<=": "$lte"}
_ARITHMETIC = lazy_regex(r"(?:\d\.\d|[\d\s()+*/-])+")
_MULTIPLICATION = lazy_regex(r"(?<=[\d)]) ?\*\*? ?(?=[\d(])")
# In an argument of such a name, a glob or a pattern is the very value that the agent should give.
_TAKES_PATTERNS = lazy_regex(r"glob|pattern|regex|query|include|exclude|filter|sql|cron", re.IGNORECASE)


class Guess(NamedTuple):
    """Another value that may have been meant. It is a slip only if it matches where the written one doesn't."""

    value: Any
    problem: str
    type: str | None = None  # the JSON type that it matches, if the slip is one of type
    is_tentative: bool = False


def guesses_for(spot: Spot, is_a_result: bool) -> Iterator[Guess]:
    """Guess at a scalar or a list of scalars."""
    value = spot.value
    if isinstance(value, list):
        problem = f"{shown(value)} matches only a list, and the value is not one"
        yield Guess({"$one_of": value}, problem, type="string" if isinstance(plain(value[0]), str) else "number")
        return
    if plain(value) is None:  # agents send null for an argument of any type
        return
    yield from _other_types(value)
    if not is_a_result:
        yield Guess({"$contains": value}, f"the value is a list, and {shown(value)} is not one", type="array")
    if type(value) is str:
        yield from _other_matchers(spot, is_a_result)
        yield from _other_cases(value)


def _other_cases(text: str) -> Iterator[Guess]:
    """Guess at the usual ways to write the same words. A tool may well take `Business` for `business`."""
    for other in dict.fromkeys([text.lower(), text.capitalize(), text.title(), text.upper()]):
        if other != text:
            yield Guess(other, f"{shown(text)} doesn't match {shown(other)}, since case counts", is_tentative=True)


def _other_types(value: Any) -> Iterator[Guess]:
    text = written(value)
    if type(value) is not str:
        if isinstance(value, bool):
            yield Guess(int(value), f"{shown(value)} is not the number {int(value)}", "number", is_tentative=True)
        elif plain(value) in (0, 1):
            yield Guess(bool(plain(value)), f"the number {text} is not true or false", "boolean", is_tentative=True)
        yield Guess(str(text), f"without quotes {shown(value)} is not text, and the value is", "string")
        return
    if has_letters_in_another_form(text):  # that is a slip of its own
        return
    number = _GROUPED_NUMBER.fullmatch(text)
    with_decimal_comma = _DECIMAL_COMMA_NUMBER.fullmatch(text)
    not_a_number = f"{shown(text)} is read as text, and the value is a number"
    if text.lower() in _WORDS_FOR_VALUES:
        problem = f"{shown(text)} is read as text, and the value is true or false"
        yield Guess(_WORDS_FOR_VALUES[text.lower()], problem, "boolean")
    elif text.lower() in _WORDS_FOR_NULL:
        yield Guess(None, f"{shown(text)} is read as text, and the value is null", "null")
    elif number:
        meant = plain(plain_scalar("".join(number.groups("")).replace(",", "")))
        yield Guess(meant, not_a_number, "number")
    elif with_decimal_comma:
        whole, decimals = with_decimal_comma.groups()
        digits = re.sub(r"[.\s]", "", whole)
        yield Guess(float(f"{digits}.{decimals}") if decimals else int(digits), not_a_number, "number")
    else:
        yield from _shown_numbers(text, not_a_number)


def _shown_numbers(text: str, problem: str) -> Iterator[Guess]:
    """Guess at text such as `€50`, `1.5k` or `50%`, which may stand for 50 or for 0.5."""
    number = shown_number(text)
    if number is not None:
        yield Guess(whole_as_int(number), problem, "number")
        if text.endswith("%"):
            yield Guess(whole_as_int(float(f"{number:f}e-2")), problem, "number")


def _other_matchers(spot: Spot, is_a_result: bool) -> Iterator[Guess]:
    text = spot.value
    may_be_literal = bool(_TAKES_PATTERNS.search(str(spot.keys[-1])))
    equal = f"{shown(text)} has to equal the whole value"
    inside = None if text.endswith("/") and not looks_like_a_pattern(text) else without_delimiters(text)
    if inside or (looks_like_a_pattern(text) and not _ARITHMETIC.fullmatch(text)):
        pattern = inside or text
        if re.fullmatch(r"[\w |-]+", text):
            pattern = f"^({text})$"
        yield Guess({"$matches": pattern}, f"{equal}, and is not a pattern", is_tentative=may_be_literal)
    if "*" in _MULTIPLICATION.sub("", text):
        # A bare `*`, or one after a space, is often what the agent has to type.
        is_tentative = may_be_literal or text == "*" or " * " in text
        yield Guess({"$matches": f"^{glob_as_pattern(text)}$"}, f"{equal}, and is not a glob", None, is_tentative)

    comparison = _COMPARISON.fullmatch(text)
    if comparison:
        bound = {_OPERATORS_BY_SIGN[comparison["sign"]]: plain_scalar(comparison["bound"])}
        yield Guess(bound, f"{equal}, and is not a comparison")

    options = re.split(r",\s*| or ", text)
    if len(options) > 1 and not spot.spelling.style:
        values = list(map(plain_scalar, options))
        yield Guess({"$one_of": values}, f"{equal}, and is not a choice of values", is_tentative=True)
        yield Guess(values, f"without brackets, {shown(text)} is one text and not a list", "array")
    if is_a_result:
        yield Guess({"$contains": text}, equal, is_tentative=True)
