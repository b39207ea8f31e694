"""Validating against a JSON Schema, offline and in bounded time."""

from collections.abc import Iterator
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from tracekit.checks.patterns import Pattern
from tracekit.checks.values import Invalid
from tracekit.core import jsonish
from tracekit.core.text import clip

if TYPE_CHECKING:
    from jsonschema.protocols import Validator


def schema_problem(schema: str, value: Any) -> str | None:
    from jsonschema.exceptions import best_match

    if (error := best_match(validator(schema).iter_errors(value))) is None:
        return None
    place = ".".join(map(str, error.absolute_path))
    return clip(f"{place}: {error.message}" if place else error.message, 200)


@lru_cache(maxsize=1024)
def validator(text: str) -> "Validator":
    from jsonschema import Draft7Validator, Draft202012Validator, SchemaError, ValidationError, validators
    from referencing import Registry

    def pattern(_: object, source: str, value: Any, schema: object) -> Iterator[ValidationError]:
        if isinstance(value, str) and not Pattern(source, flags=0).search(value):
            yield ValidationError(f"{value!r} does not match {source!r}")

    schema, problem = jsonish.loads(text), ""
    # Tool schemas seldom say which draft they follow.
    for draft in (Draft202012Validator, Draft7Validator):
        chosen = validators.validator_for(schema, default=draft)
        try:
            chosen.check_schema(schema, format_checker=None)  # type: ignore[call-arg]
        except SchemaError as error:
            problem = problem or error.message
            continue
        # With a registry of its own, a `$ref` to a URL is never fetched.
        made: Validator = validators.extend(chosen, {"pattern": pattern})(schema, registry=Registry())  # type: ignore[no-untyped-call]
        return made
    raise Invalid(f"not a valid JSON Schema: {clip(problem, 200)}")
