"""The operators that compare numbers: `$gt`, `$gte`, `$lt`, `$lte` and `$near`."""

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from tracekit.checks.shapes import Shape, read_items, wrong_value
from tracekit.checks.text.characters import with_plain_characters
from tracekit.checks.text.emphasis import without_emphasis
from tracekit.checks.text.numbers import CURRENCY
from tracekit.checks.text.second_reading import takes_second_reading
from tracekit.checks.values import AmbiguousScalar, InvalidValue
from tracekit.core.lazy_regex import lazy_regex
from tracekit.core.text import quote

_NUMBER = lazy_regex(r"\s*[-+]?(?:[0-9]{1,99}(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,3})?\s*")
_CURRENCY = lazy_regex(rf"[A-Z]{{0,2}}{CURRENCY}|\A[A-Z]{{3}} | [A-Z]{{3}}\Z")
_GROUP_SEPARATOR = lazy_regex(r"(?<=[0-9])[,' \u2009\u202f](?=[0-9]{3}(?![0-9]))")
# Such as `500 dollars` or `USD500`.
_NUMBER_WITH_UNIT = lazy_regex(r"[A-Z]{0,3}(-?\d{1,30}(?:,\d{3}){0,9}(?:\.\d{1,30})?) ?[^\d\s]{0,12}")
_INFINITIES = (math.inf, -math.inf)
_SCALES = {"%": 1, "k": 10**3, "K": 10**3, "M": 10**6}
_SCALED_DECIMALS = 6  # in floating point, 1.1 times 1,000 is not quite 1,100
_MAX_SHOWN_LENGTH = 100  # longer text is no number, and needn't be searched

NumberTest = Callable[[Any], bool]


def as_number(value: Any) -> float | None:
    """Return the finite number that a value is, or that a text spells. Returns None for anything else."""
    if isinstance(value, str) and _NUMBER.fullmatch(value):
        value = int(value) if value.strip().lstrip("-+").isdigit() else float(value)
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return value if -math.inf < value < math.inf else None


def shown_number(text: str) -> float | None:
    """Read a number as it is written for people, such as `**$1,500**`, `20 EUR`, `50%` or `1.5k`, or return None."""
    if len(text) > _MAX_SHOWN_LENGTH:
        return None
    plain = with_plain_characters(without_emphasis(text)).strip()
    digits = _GROUP_SEPARATOR.sub("", _CURRENCY.sub("", plain))
    scale = _SCALES.get(digits[-1:])
    if scale is None:
        return as_number(digits)
    number = as_number(digits[:-1])
    return None if number is None else round(number * scale, _SCALED_DECIMALS)


def _read_number(value: Any) -> float:
    number = as_number(value)
    if number is None:
        raise wrong_value(value, "a number to compare with")
    return number


def _number_test(holds: Callable[[float], bool], bound: Any) -> NumberTest:
    """Make the test of a run's value. As with equality, text counts as a number only if the bound is text too."""
    takes_text = isinstance(bound, str)
    quoted_bound = f'"{bound}"'

    def holds_but_for_its_unit(text: str) -> bool:
        match = _NUMBER_WITH_UNIT.fullmatch(text)
        number = as_number(match[1].replace(",", "")) if match else None
        if number is None or not holds(number):
            return False
        return takes_second_reading(lambda: f"{quote(text)} is a number with a unit; match it with `$matches`")

    def test(actual: Any) -> bool:
        number = actual if actual in _INFINITIES else as_number(actual)
        if number is None and isinstance(actual, str):
            number = shown_number(actual)
            if number is None:
                return holds_but_for_its_unit(actual)
        if number is None or not holds(number):
            return False
        if takes_text or not isinstance(actual, str) or isinstance(actual, AmbiguousScalar):
            return True
        # To say no would let "500" past a rule against more than 100.
        return takes_second_reading(
            lambda: f"{quote(actual)} is text, and not a number; to compare text too, write {quoted_bound} in quotes"
        )

    return test


def _read_bound(compare: Callable[[float, float], bool], operand: Any) -> NumberTest:
    bound = _read_number(operand)
    return _number_test(lambda number: compare(number, bound), operand)


def refuse_empty_range(operators: dict[str, Any]) -> None:
    """Raise InvalidValue if no number could satisfy both bounds, as when they were meant as alternatives."""
    low = as_number(operators.get("$gt", operators.get("$gte")))
    high = as_number(operators.get("$lt", operators.get("$lte")))
    if low is not None and high is not None and low > high:
        raise InvalidValue(f"no number is both above {low} and below {high}; for either, put them under `$one_of`")


def near_range(operand: Any) -> tuple[float, float]:
    """Read the operand of `$near`. Returns the least and the greatest number that it accepts."""
    from fractions import Fraction  # it is slow to load

    if not isinstance(operand, list) or len(operand) != 2:
        raise wrong_value(operand, "[value, tolerance] after $near")
    numbers = read_items(Shape({}, _read_number), operand)
    # In floating point, 1.1 would be more than 0.1 away from 1.
    value, tolerance = (Fraction(repr(number)) for number in numbers)
    if tolerance < 0:
        raise InvalidValue("the tolerance of $near can't be negative")
    low, high = (int(end) if end.denominator == 1 else float(end) for end in (value - tolerance, value + tolerance))
    return low, high


def _read_near(operand: Any) -> NumberTest:
    low, high = near_range(operand)
    return _number_test(lambda number: low <= number <= high, operand[0])


COMPARISONS: dict[str, Callable[[Any], NumberTest]] = {
    "$gt": partial(_read_bound, operator.gt),
    "$gte": partial(_read_bound, operator.ge),
    "$lt": partial(_read_bound, operator.lt),
    "$lte": partial(_read_bound, operator.le),
    "$near": _read_near,
}
