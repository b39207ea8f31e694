"""Matching a value from a run against one from a grader."""

from collections.abc import Callable
from typing import Any

from tracekit.checks.patterns import Mention
from tracekit.checks.references import REFERENCES
from tracekit.checks.shapes import PATTERN, Shape, many, read_each, refuse_unknown_keys
from tracekit.checks.values import Data, Invalid, Spelled, written
from tracekit.core import jsonish

Matcher = Callable[[Any], bool]

# Stands for the value of a key that isn't there, which only `$not` matches.
ABSENT = object()


class ResultText(str):
    """A tool's result: text, but its JSON wherever something else is expected."""


def is_operator(value: Any) -> bool:
    return isinstance(value, dict) and not isinstance(value, Data) and any(key.startswith("$") for key in value)


def _structured(actual: Any) -> Any:
    return jsonish.loads_or(str(actual), ABSENT) if isinstance(actual, ResultText) else actual


def _is_number(actual: Any) -> bool:
    return isinstance(actual, int | float) and not isinstance(actual, bool)


def _read(expected: Any) -> Matcher:
    if is_operator(expected):
        refuse_unknown_keys(expected, (*_OPERATORS, *REFERENCES), "matcher")
        tests = read_each(expected, ((key, _OPERATORS[key]) for key in expected))
        return lambda actual: all(test(actual) for test in tests)
    if isinstance(expected, dict):
        return _subset(dict(zip(expected, read_each(expected, ((key, MATCHER) for key in expected)), strict=True)))
    if isinstance(expected, list):
        return _item_by_item(read_each(expected, ((position, MATCHER) for position in range(len(expected)))))
    if isinstance(expected, Spelled):
        is_its_value = _read(expected.value)
        return (
            (lambda actual: actual == expected or is_its_value(actual)) if _is_number(expected.value) else is_its_value
        )
    if isinstance(expected, str):
        return lambda actual: actual == expected
    if _is_number(expected):
        return lambda actual: _is_number(found := _structured(actual)) and found == expected
    return lambda actual: _structured(actual) is expected


def _subset(fields: dict[str, Matcher]) -> Matcher:
    def matches(actual: Any) -> bool:
        actual = _structured(actual)
        return isinstance(actual, dict) and all(test(actual.get(key, ABSENT)) for key, test in fields.items())

    return matches


def _item_by_item(items: list[Matcher]) -> Matcher:
    def matches(actual: Any) -> bool:
        actual = _structured(actual)
        if not isinstance(actual, list) or len(actual) != len(items):
            return False
        return all(test(item) for test, item in zip(items, actual, strict=True))

    return matches


def _matches(value: Any) -> Matcher:
    pattern = PATTERN.read(value)
    return lambda actual: actual is not ABSENT and actual is not None and bool(pattern.search(_as_text(actual)))


def _as_text(actual: Any) -> str:
    return actual if isinstance(actual, str) else jsonish.dumps(actual)


def _one_of(value: Any) -> Matcher:
    if not isinstance(value, list):
        raise Invalid("$one_of takes a list")
    options = many(MATCHER).read(value)
    return lambda actual: any(option(actual) for option in options)


def _contains(value: Any) -> Matcher:
    test = _read(value)
    part = None if isinstance(value, dict | list) else Mention(written(value))

    def matches(actual: Any) -> bool:
        if isinstance(actual, str) and part:
            return part.count(actual.casefold()) > 0
        if isinstance(items := _structured(actual), list):
            return any(map(test, items))
        return isinstance(actual, str) and is_operator(value) and test(actual)

    return matches


def _not(value: Any) -> Matcher:
    test = _read(value)
    return lambda actual: not test(actual)


MATCHER = Shape({}, _read)
_OPERATORS = {
    "$matches": Shape({}, _matches),
    "$one_of": Shape({}, _one_of),
    "$contains": Shape({}, _contains),
    "$not": Shape({}, _not),
}
