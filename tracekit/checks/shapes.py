"""Shapes read a value from a grader file, or say what is wrong with it. Each also has its JSON Schema."""

import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from tracekit.checks.patterns import Pattern
from tracekit.checks.references import check_reference, is_reference
from tracekit.checks.values import Invalid, Seq, Spelled, line_of, plain, written
from tracekit.core.jsonish import Json
from tracekit.core.text import clip, did_you_mean


class Deferred(Exception):
    """The value is right so far, but it holds a reference, so it can only be read for each run."""


class Shape(NamedTuple):
    schema: Json
    read: Callable[[Any], Any]


def read_at(shape: Shape, container: Any, key: Any) -> Any:
    try:
        if is_reference(container[key]):
            check_reference(container[key])
            raise Deferred
        return shape.read(container[key])
    except Invalid as invalid:
        invalid.line = invalid.line or line_of(container, key)
        raise


def read_each(container: Any, shapes: Iterable[tuple[Any, Shape]]) -> list[Any]:
    """Read several keys of a container. All are checked even where one has to wait for a run."""
    values, deferred = [], False
    for key, shape in shapes:
        try:
            values.append(read_at(shape, container, key))
        except Deferred:
            deferred = True
    if deferred:
        raise Deferred
    return values


def wrong(value: Any, wanted: str) -> Invalid:
    given = "nothing" if value is None else clip(written(value), 60)
    is_quoted_number = type(value) is str and value.replace(".", "", 1).isdigit()
    return Invalid(f"expected {wanted}, not {f'the text {given!r}' if is_quoted_number else given}")


def refuse_unknown_keys(value: dict[str, Any], known: Iterable[str], what: str = "key") -> None:
    for key in value:
        if key not in known:
            raise Invalid(f"unknown {what} {key!r}{did_you_mean(key, known)}", line_of(value, key))


def _text(value: Any) -> str:
    if value is None or value == "" or isinstance(value, dict | list):
        hint = " (put it in quotes if it starts with a bracket or holds ': ')" if value else ""
        raise Invalid(wrong(value, "text").problem + hint)
    return written(value)


def _pattern(value: Any) -> Pattern:
    if isinstance(value, dict) and "$matches" in value:
        raise Invalid("this takes a pattern already, so leave `$matches` out")
    return Pattern(_text(value))


def _flag(value: Any) -> bool:
    word = written(value).lower()
    if word not in ("true", "false", "yes", "no"):
        raise wrong(value, "true or false")
    return word in ("true", "yes")


def _true(value: Any) -> bool:
    if written(value).lower() not in ("true", "yes"):
        raise wrong(value, "true (to ask for the opposite, put the check under `not`)")
    return True


def _amount(value: Any) -> float:
    number = plain(value) if isinstance(value, Spelled) else value
    if isinstance(number, bool) or not isinstance(number, int | float) or not 0 <= number < math.inf:
        raise wrong(value, "a number, 0 or more")
    return number


def _count(value: Any) -> int:
    try:
        if (number := _amount(value)) == int(number):
            return int(number)
    except Invalid:
        pass
    raise wrong(value, "a whole number, 0 or more")


def _json(value: Any) -> Any:
    if isinstance(value, dict | list):
        read_each(value, ((key, JSON) for key in (value if isinstance(value, dict) else range(len(value)))))
    return plain(value)


JSON = Shape({}, _json)
TEXT = Shape({"type": ["string", "number", "boolean"]}, _text)
PATTERN = Shape(TEXT.schema, _pattern)
FLAG = Shape({"enum": [True, False, "yes", "no"]}, _flag)
TRUE = Shape({"enum": [True, "yes"]}, _true)
AMOUNT = Shape({"type": "number", "minimum": 0}, _amount)
COUNT = Shape({"type": "integer", "minimum": 0}, _count)

REFERENCE_SCHEMA: Json = {"$ref": "#/$defs/reference"}


def choice(*words: str) -> Shape:
    def read(value: Any) -> str:
        if (word := written(value)) not in words:
            raise Invalid(f"unknown choice {word!r}{did_you_mean(word, words)}")
        return word

    return Shape({"enum": list(words)}, read)


def many(shape: Shape, *, may_be_empty: bool = False) -> Shape:
    """A list, where one item may stand alone."""

    def read(value: Any) -> list[Any]:
        if not isinstance(value, list):
            return [shape.read(value)]
        # Only one that was typed is a mistake: a run's fact may well be an empty list.
        if isinstance(value, Seq) and not (value or may_be_empty):
            raise Invalid("the list is empty, so there would be nothing to check")
        return read_each(value, ((position, shape) for position in range(len(value))))

    items = {"anyOf": [shape.schema, REFERENCE_SCHEMA]}
    return Shape({"anyOf": [shape.schema, {"type": "array", "items": items}]}, read)


def record(required: dict[str, Shape], optional: dict[str, Shape] | None = None) -> Shape:
    """A mapping with known keys, read as a dict of those that it has."""
    fields = required | (optional or {})

    def read(value: Any) -> dict[str, Any]:
        if not isinstance(value, dict):
            raise wrong(value, "a mapping with " + ", ".join(fields))
        refuse_unknown_keys(value, fields)
        if missing := [key for key in required if key not in value]:
            raise Invalid(f"{missing[0]!r} is missing")
        return dict(zip(value, read_each(value, ((key, fields[key]) for key in value)), strict=True))

    properties = {key: {"anyOf": [shape.schema, REFERENCE_SCHEMA]} for key, shape in fields.items()}
    schema = {
        "type": "object",
        "properties": properties,
        "required": list(required),
        "additionalProperties": False,
    }
    return Shape(schema, read)


def mapping(shape: Shape) -> Shape:
    """A mapping with keys of the user's own."""

    def read(value: Any) -> dict[str, Any]:
        if not isinstance(value, dict) or not value:
            raise wrong(value, "a mapping")
        return dict(zip(value, read_each(value, ((key, shape) for key in value)), strict=True))

    return Shape({"type": "object", "minProperties": 1, "additionalProperties": shape.schema}, read)
