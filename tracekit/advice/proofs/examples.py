"""Making up texts and values that fit what a grader describes. The caller tests them, since some may not fit."""

import math
import re
import string
import sys
import warnings
from collections.abc import Iterator, Sequence
from functools import lru_cache
from random import Random
from typing import Any

from tracekit.checks.comparisons import COMPARISONS, as_number, near_range
from tracekit.checks.matchers import ABSENT, MATCHER, is_operator
from tracekit.checks.values import AmbiguousScalar, plain, written
from tracekit.core import jsonish

MADE_UP = "zqx_made_up"
# Between them these fit most descriptions that only say what a value must not be.
UNRELATED_VALUES: tuple[Any, ...] = (MADE_UP, 987654, -1, 0, 1, 0.5, True, False, None, [], {})
CHARACTERS = string.ascii_letters + string.digits + string.punctuation + " \n\té中"

_TEXTS_PER_PATTERN = 8
_MAX_TEXT_LENGTH = 100_000
_MAX_VARIANTS = 24
_CATEGORIES = {"DIGIT": r"\d", "SPACE": r"\s", "WORD": r"\w"}


@lru_cache(maxsize=1024)
def texts_for(pattern: str) -> tuple[str, ...]:
    """Return texts that a pattern may match, then texts that have what it looks ahead or behind to rule out."""
    try:
        with warnings.catch_warnings(action="ignore"):
            # The standard library has no public parser for patterns.
            tree = re._parser.parse(pattern)  # type: ignore[attr-defined]
    except (re.error, RecursionError, OverflowError):
        return ()  # it has syntax that only the `regex` package reads
    texts = [_TextMaker(seed, breaks_rules=False).make(tree) for seed in range(_TEXTS_PER_PATTERN)]
    texts += [_TextMaker(seed, breaks_rules=True).make(tree) for seed in range(_TEXTS_PER_PATTERN)]
    return tuple(dict.fromkeys(texts))


class _TextMaker:
    """One random walk through a parsed pattern."""

    def __init__(self, seed: int, *, breaks_rules: bool) -> None:
        self._random = Random(seed)
        self._is_shortest = seed == 0
        self._breaks_rules = breaks_rules
        self._groups: dict[int, str] = {}

    def make(self, tree: Any) -> str:
        return "".join(self._part(str(operation), operand) for operation, operand in tree)

    def _part(self, operation: str, operand: Any) -> str:
        if operation == "LITERAL":
            return chr(operand)
        if operation == "NOT_LITERAL":
            return "y" if chr(operand) in "xX" else "x"
        if operation == "ANY":
            return self._random.choice("x ")
        if operation == "IN":
            return _member_of(operand)
        if operation == "BRANCH":
            return self.make(self._random.choice(operand[1]))
        if operation == "SUBPATTERN":
            self._groups[operand[0]] = self.make(operand[-1])
            return self._groups[operand[0]]
        if operation == "ATOMIC_GROUP":
            return self.make(operand)
        if operation == "GROUPREF":
            return self._groups.get(operand, "")
        if operation.endswith("_REPEAT"):
            return self._repeated(*operand)
        if operation == "ASSERT" or (operation == "ASSERT_NOT" and self._breaks_rules):
            return self.make(operand[1])
        return ""

    def _repeated(self, least: int, most: int, tree: Any) -> str:
        count = least if self._is_shortest else min(least + self._random.randrange(3), most)
        text = self.make(tree)
        return text * min(count, _MAX_TEXT_LENGTH // max(len(text), 1))


def _member_of(character_set: list[tuple[Any, Any]]) -> str:
    """Return a character of a parsed set, such as `[^a-z\\d]`."""
    items = [(str(operation), operand) for operation, operand in character_set]
    is_negated = items[0][0] == "NEGATE"
    named = [chr(operand) for operation, operand in items if operation == "LITERAL"]
    named += [chr(operand[0]) for operation, operand in items if operation == "RANGE"]
    for character in [*named, *CHARACTERS]:
        spellings = {character, character.swapcase()[0]}
        is_listed = any(_is_in_item(spelling, *item) for item in items for spelling in spellings)
        if is_listed != is_negated:
            return character
    return ""


def _is_in_item(character: str, operation: str, operand: Any) -> bool:
    if operation == "LITERAL":
        return bool(ord(character) == operand)
    if operation == "RANGE":
        return bool(operand[0] <= ord(character) <= operand[1])
    if operation == "CATEGORY":
        name = str(operand)
        return bool(re.match(_CATEGORIES[name.rpartition("_")[2]], character)) != ("_NOT_" in name)
    return False


def values_for(expected: Any) -> list[Any]:
    """Return values that a matcher may accept, and some that it may not. `ABSENT` stands for a key left out."""
    if is_operator(expected):
        named = [value for operator, operand in expected.items() for value in _operand_values(operator, operand)]
        return [*named, *UNRELATED_VALUES, ABSENT]
    if isinstance(expected, dict):
        objects = _variants([_fitting_first(item) for item in expected.values()])
        return [without_absent(dict(zip(expected, values, strict=True))) for values in objects]
    if isinstance(expected, list):
        lists = _variants([_fitting_first(item) for item in expected])
        return [[value for value in values if value is not ABSENT] for values in lists]
    if isinstance(expected, AmbiguousScalar):
        return [expected.value, str(expected), MADE_UP]
    return [expected, MADE_UP]


def _operand_values(operator: str, operand: Any) -> list[Any]:
    if operator == "$matches":
        texts = texts_for(written(operand))
        return [*texts, *(jsonish.loads_or(text, text) for text in texts), *({MADE_UP: text} for text in texts)]
    if operator in COMPARISONS:
        return _numbers_around(near_range(operand) if operator == "$near" else [as_number(operand) or 0])
    if operator == "$one_of":
        return [value for option in operand for value in values_for(option)]
    values = [value for value in values_for(operand) if value is not ABSENT]
    if operator == "$exactly":
        return [*values, *(value | {MADE_UP: MADE_UP} for value in values[:1] if isinstance(value, dict))]
    if operator == "$contains":
        return [*([value] for value in values), *values]
    return values


def _numbers_around(bounds: Sequence[float]) -> list[float]:
    """Return each bound, and numbers on both sides of it. The nearest are there for a range that is narrow."""
    numbers: list[float] = []
    for bound in bounds:
        numbers += [bound, math.floor(bound) + 1, math.ceil(bound) - 1]
        if abs(bound) <= sys.float_info.max:
            numbers += [math.nextafter(bound, math.inf), math.nextafter(bound, -math.inf)]
    return numbers


def fits(expected: Any, value: Any) -> bool:
    """Say whether a matcher, as it is written, accepts a value."""
    return bool(MATCHER.read(expected)(value))


def _fitting_first(expected: Any) -> list[Any]:
    return sorted(values_for(expected), key=lambda value: not fits(expected, value))


def _variants(choices: list[list[Any]]) -> list[list[Any]]:
    """Combine the first of each list of choices, and then vary one choice at a time."""
    first = [options[0] for options in choices]
    variants = [first]
    for position, options in enumerate(choices):
        variants += [[*first[:position], option, *first[position + 1 :]] for option in options[1:]]
    return variants[:_MAX_VARIANTS]


def without_absent(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value is not ABSENT}


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else jsonish.dumps(plain(value))


def terms_in(argument: Any) -> Iterator[str]:
    """Yield the texts that an argument names, at any depth, with an example in place of each `$matches`."""
    if isinstance(argument, dict):
        for key, item in argument.items():
            yield from texts_for(written(item)) if key == "$matches" else terms_in(item)
    elif isinstance(argument, list):
        for item in argument:
            yield from terms_in(item)
    elif argument is not None:
        yield written(argument)
