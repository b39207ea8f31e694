"""Matchers say whether a value from a run fits the value that a grader expects."""

from collections.abc import Callable
from functools import partial
from typing import Any

from tracekit.checks.comparisons import COMPARISONS, NumberTest, refuse_empty_range
from tracekit.checks.patterns import Mention
from tracekit.checks.references import REFERENCE_KEYS, is_reference
from tracekit.checks.shapes import PATTERN, Shape, list_of, read_fields, read_items, read_values, refuse_unknown_keys
from tracekit.checks.values import AmbiguousCell, AmbiguousScalar, InvalidValue, RunData, written
from tracekit.core import jsonish

Matcher = Callable[[Any], bool]
# The way down into a value, by key and list position.
Keys = tuple[str | int, ...]

# Stands for the value of a key that isn't there, which only `$not` matches.
ABSENT = object()


class ResultText(str):
    """A tool's result. It is matched as text, or as its parsed JSON where anything other than text is expected."""


def is_operator(value: Any) -> bool:
    """Say whether a value is a mapping of operators, such as `{$not: 1}`."""
    if isinstance(value, dict) and not isinstance(value, RunData):
        for key in value:
            if key.startswith("$"):
                return True
    return False


def is_negated(value: Any) -> bool:
    """Say whether a value, as written, asks for something not to be there: by `$not`, or in a pattern by `(?!`."""
    text = written(value)
    return "$not" in text or "(?!" in text


def parsed(actual: Any) -> Any:
    """Parse a tool's result as JSON. Any other value is returned as it is."""
    return jsonish.loads_or(str(actual), ABSENT) if isinstance(actual, ResultText) else actual


def _read_matcher(expected: Any) -> Matcher:
    if is_operator(expected):
        return _operators_matcher(expected)
    if isinstance(expected, dict):
        return _subset_matcher(read_values(MATCHER, expected))
    if isinstance(expected, list):
        return _list_matcher(read_items(MATCHER, expected))
    if isinstance(expected, AmbiguousScalar):
        return _ambiguous_matcher(expected)
    if isinstance(expected, str):
        return lambda actual: actual == expected
    if jsonish.is_number(expected):
        return _number_matcher(expected)
    return lambda actual: parsed(actual) is expected  # True, False or None


def _operators_matcher(expected: dict[str, Any]) -> Matcher:
    refuse_unknown_keys(expected, (*OPERATORS, *REFERENCE_KEYS), "matcher")
    refuse_empty_range(expected)
    matchers = read_fields(OPERATORS, expected).values()
    return lambda actual: all(matcher(actual) for matcher in matchers)


def _subset_matcher(fields: dict[str, Matcher]) -> Matcher:
    def matches(actual: Any) -> bool:
        actual = parsed(actual)
        if not isinstance(actual, dict):
            return False
        for key, matcher in fields.items():  # noqa: SIM110 (`all` is slower)
            if not matcher(actual.get(key, ABSENT)):
                return False
        return True

    return matches


def _list_matcher(matchers: list[Matcher]) -> Matcher:
    def matches(actual: Any) -> bool:
        actual = parsed(actual)
        if not isinstance(actual, list) or len(actual) != len(matchers):
            return False
        return all(matcher(item) for matcher, item in zip(matchers, actual, strict=True))

    return matches


def _ambiguous_matcher(expected: AmbiguousScalar) -> Matcher:
    """Match `1.10` as that text or that number, and a word such as `NULL` only as its value, unless it is a cell."""
    matches_value = _read_matcher(expected.value)
    if not jsonish.is_number(expected.value) and not isinstance(expected, AmbiguousCell):
        return matches_value
    return lambda actual: actual == expected or matches_value(actual)


def _number_matcher(expected: float) -> Matcher:
    def matches(actual: Any) -> bool:
        actual = parsed(actual)
        return jsonish.is_number(actual) and actual == expected

    return matches


def _read_matches(operand: Any) -> Matcher:
    pattern = PATTERN.read(operand)

    def matches(actual: Any) -> bool:
        if actual is ABSENT or actual is None:
            return False
        if isinstance(actual, ResultText):
            return bool(pattern.find_in_result(actual))
        if isinstance(actual, str):
            return bool(pattern.find(actual))
        return bool(pattern.find_in_result(jsonish.dumps(actual)))

    return matches


def _read_one_of(operand: Any) -> Matcher:
    if not isinstance(operand, list):
        raise InvalidValue("$one_of takes a list")
    options = list_of(MATCHER).read(operand)
    return lambda actual: any(option(actual) for option in options)


def _read_contains(operand: Any) -> Matcher:
    """Match a text that mentions the operand, or a list with an item that matches it."""
    matcher = _read_matcher(operand)
    mention = None if isinstance(operand, dict | list) else Mention(written(operand))

    def matches(actual: Any) -> bool:
        if isinstance(actual, str) and mention:
            if mention.count(actual):
                return True
            return mention.shorter is not None and mention.shorter.count(actual) > 0 and mention.accepts_shorter()
        items = parsed(actual)
        if isinstance(items, list):
            return any(map(matcher, items))
        return isinstance(actual, str) and is_operator(operand) and matcher(actual)

    return matches


def _read_not(operand: Any) -> Matcher:
    matcher = _read_matcher(operand)
    return lambda actual: not matcher(actual)


def _read_exactly(operand: Any) -> Matcher:
    """Match as the operand does, except that an object, at any depth, may have no keys besides those that it names."""
    if isinstance(operand, list):
        return _read_matcher([_exactly(item) for item in operand])
    if not isinstance(operand, dict):
        return _read_matcher(operand)
    if is_operator(operand):
        return _read_matcher({name: _exact_operand(name, inner) for name, inner in operand.items()})
    has_fields = _subset_matcher(read_values(MATCHER, {key: _exactly(item) for key, item in operand.items()}))
    return lambda actual: has_fields(actual) and parsed(actual).keys() <= operand.keys()


def _exactly(value: Any) -> Any:
    return {"$exactly": value} if isinstance(value, dict | list) and not is_reference(value) else value


def _exact_operand(operator: str, operand: Any) -> Any:
    if operator == "$one_of" and isinstance(operand, list):
        return [_exactly(option) for option in operand]
    return _exactly(operand) if operator in ("$not", "$contains") else operand


def _read_comparison(read: Callable[[Any], NumberTest], operand: Any) -> Matcher:
    test = read(operand)

    def matches(actual: Any) -> bool:
        value = parsed(actual)
        # A result that isn't JSON may still spell a number.
        return test(actual if value is ABSENT else value)

    return matches


MATCHER = Shape({}, _read_matcher)
OPERATORS = {
    "$matches": Shape({}, _read_matches),
    "$one_of": Shape({}, _read_one_of),
    "$contains": Shape({}, _read_contains),
    "$not": Shape({}, _read_not),
    "$exactly": Shape({}, _read_exactly),
    **{name: Shape({}, partial(_read_comparison, read)) for name, read in COMPARISONS.items()},
}
