"""Shapes read a value from a grader file, or say what is wrong with it. Each also has its JSON Schema."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from tracekit.checks.patterns import Pattern
from tracekit.checks.references import is_reference, validate_reference
from tracekit.checks.values import InvalidValue, YamlList, line_of, plain, written
from tracekit.core.jsonish import Json, is_number
from tracekit.core.text import clip, did_you_mean

REFERENCE_SCHEMA: Json = {"$ref": "#/$defs/reference"}

TRUE_WORDS = ("true", "yes")
FALSE_WORDS = ("false", "no")


class Shape(NamedTuple):
    """The form that a value in a grader must have."""

    schema: Json  # for editors
    read: Callable[[Any], Any]  # converts the value as written; raises InvalidValue or Deferred


class Deferred(Exception):
    """A value holds a reference, so it can only be read for each run. The rest of it is valid."""


def read_at(shape: Shape, container: Any, key: Any) -> Any:
    """Read the value at a key or a list position. An error gets that line, unless it has one."""
    try:
        if is_reference(container[key]):
            validate_reference(container[key])
            raise Deferred
        return shape.read(container[key])
    except InvalidValue as invalid:
        invalid.line = invalid.line or line_of(container, key)
        raise


def read_fixed(shape: Shape, container: Any, key: str) -> Any:
    """Read a value that must be the same for every run, and so may hold no reference."""
    try:
        return read_at(shape, container, key)
    except Deferred:
        raise InvalidValue(f"{key!r} can't refer to a run's facts or results", line_of(container, key)) from None
    except InvalidValue as invalid:
        raise InvalidValue(f"{key}: {invalid.problem}", invalid.line) from None


def read_fixed_keys(shapes: Mapping[str, Shape], source: dict[str, Any]) -> dict[str, Any]:
    """Read each of these keys that `source` has, as `read_fixed` does."""
    return {key: read_fixed(shape, source, key) for key, shape in shapes.items() if key in source}


def read_items(shape: Shape, items: list[Any]) -> list[Any]:
    """Read each item of a list."""
    return list(_read_each(items, dict.fromkeys(range(len(items)), shape)).values())


def read_values(shape: Shape, mapping: dict[str, Any]) -> dict[str, Any]:
    """Read each value of a mapping."""
    return _read_each(mapping, dict.fromkeys(mapping, shape))


def read_fields(shapes: Mapping[str, Shape], mapping: dict[str, Any]) -> dict[str, Any]:
    """Read each value of a mapping with the shape that its key has."""
    return _read_each(mapping, {key: shapes[key] for key in mapping})


def _read_each(container: Any, shapes: dict[Any, Shape]) -> dict[Any, Any]:
    """Read several keys of a container. All are validated, even if one is deferred."""
    values = {}
    is_deferred = False
    for key, shape in shapes.items():
        try:
            values[key] = read_at(shape, container, key)
        except Deferred:
            is_deferred = True
    if is_deferred:
        raise Deferred
    return values


def wrong_value(value: Any, expected: str) -> InvalidValue:
    """Make the error for a value that isn't what was expected."""
    given = "nothing" if value is None else clip(written(value), 60)
    is_quoted_number = type(value) is str and value.replace(".", "", 1).isdigit()
    if is_quoted_number:
        given = f"the text {given!r}"
    return InvalidValue(f"expected {expected}, not {given}")


def refuse_unknown_keys(mapping: dict[str, Any], known: Iterable[str], noun: str = "key") -> None:
    for key in mapping:
        if key not in known:
            raise InvalidValue(f"unknown {noun} {key!r}{did_you_mean(key, known)}", line_of(mapping, key))


def _read_text(value: Any) -> str:
    if value is None or value == "" or isinstance(value, dict | list):
        hint = " (put it in quotes if it starts with a bracket or holds ': ')" if value else ""
        raise InvalidValue(wrong_value(value, "text").problem + hint)
    return written(value)


def _read_pattern(value: Any) -> Pattern:
    if isinstance(value, dict) and "$matches" in value:
        raise InvalidValue("this takes a pattern already, so leave `$matches` out")
    return Pattern(_read_text(value))


def _read_flag(value: Any) -> bool:
    word = written(value).lower()
    if word not in TRUE_WORDS + FALSE_WORDS:
        raise wrong_value(value, "true or false")
    return word in TRUE_WORDS


def _read_true(value: Any) -> bool:
    if written(value).lower() not in TRUE_WORDS:
        raise wrong_value(value, "true (to ask for the opposite, put the check under `not`)")
    return True


def _as_amount(value: Any) -> float | None:
    """Return the value as a finite number that is 0 or more. Returns None if it isn't one."""
    number: float = plain(value)
    if not is_number(number):
        return None
    return number if 0 <= number < math.inf else None


def _read_amount(value: Any) -> float:
    amount = _as_amount(value)
    if amount is None:
        raise wrong_value(value, "a number, 0 or more")
    return amount


def _read_count(value: Any) -> int:
    amount = _as_amount(value)
    if amount is None or amount != int(amount):
        raise wrong_value(value, "a whole number, 0 or more")
    return int(amount)


def _read_json(value: Any) -> Any:
    if isinstance(value, dict):
        return read_values(JSON, value)
    if isinstance(value, list):
        return read_items(JSON, value)
    return plain(value)


JSON = Shape({}, _read_json)
TEXT = Shape({"type": ["string", "number", "boolean"]}, _read_text)
PATTERN = Shape(TEXT.schema, _read_pattern)
FLAG = Shape({"enum": [True, False, "yes", "no"]}, _read_flag)
TRUE = Shape({"enum": [True, "yes"]}, _read_true)  # for a check that needs no argument
AMOUNT = Shape({"type": "number", "minimum": 0}, _read_amount)
COUNT = Shape({"type": "integer", "minimum": 0}, _read_count)


def choice(*words: str) -> Shape:
    """Make the shape of one of these words."""

    def read(value: Any) -> str:
        word = written(value)
        if word not in words:
            raise InvalidValue(f"unknown choice {word!r}{did_you_mean(word, words)}")
        return word

    return Shape({"enum": list(words)}, read)


def list_of(shape: Shape, *, may_be_empty: bool = False) -> Shape:
    """Make the shape of a list. A single item may be written without brackets."""

    def read(value: Any) -> list[Any]:
        if not isinstance(value, list):
            return [shape.read(value)]
        # An empty list is a mistake only if someone typed it: a run's fact may well be one.
        if not value and not may_be_empty and isinstance(value, YamlList):
            raise InvalidValue("the list is empty, so there would be nothing to check")
        return read_items(shape, value)

    return Shape({"anyOf": [shape.schema, {"type": "array", "items": or_reference(shape)}]}, read)


def mapping_with(*, required: dict[str, Shape] | None = None, optional: dict[str, Shape] | None = None) -> Shape:
    """Make the shape of a mapping with known keys. It is read as a dict of the keys that are given."""
    required_shapes = required or {}
    shapes = required_shapes | (optional or {})

    def read(value: Any) -> dict[str, Any]:
        if not isinstance(value, dict):
            raise wrong_value(value, "a mapping with " + ", ".join(shapes))
        refuse_unknown_keys(value, shapes)
        for key in required_shapes:
            if key not in value:
                raise InvalidValue(f"{key!r} is missing")
        return read_fields(shapes, value)

    schema = {
        "type": "object",
        "properties": {key: or_reference(shape) for key, shape in shapes.items()},
        "required": list(required_shapes),
        "additionalProperties": False,
    }
    return Shape(schema, read)


def mapping_of(shape: Shape, example: str = "{name: value}") -> Shape:
    """Make the shape of a non-empty mapping whose keys the user chooses."""

    def read(value: Any) -> dict[str, Any]:
        if not isinstance(value, dict) or not value:
            raise wrong_value(value, f"a mapping, such as {example}")
        return read_values(shape, value)

    return Shape({"type": "object", "minProperties": 1, "additionalProperties": shape.schema}, read)


def or_reference(shape: Shape) -> Json:
    """Return the JSON Schema of a value that has this shape or is a reference."""
    return {"anyOf": [shape.schema, REFERENCE_SCHEMA]}
