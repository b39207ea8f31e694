"""Validation of a value against a JSON Schema, offline and in bounded time. `jsonschema` loads only when needed."""

from collections.abc import Iterator
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from tracekit.checks.patterns import Pattern
from tracekit.checks.values import InvalidValue
from tracekit.core import jsonish
from tracekit.core.text import clip

if TYPE_CHECKING:
    from jsonschema.protocols import Validator


def schema_problem(schema_text: str, value: Any) -> str | None:
    """Say why a value doesn't fit a schema. Returns None if it fits."""
    from jsonschema.exceptions import best_match

    error = best_match(compile_schema(schema_text).iter_errors(value))
    if error is None:
        return None
    path = ".".join(map(str, error.absolute_path))
    return clip(f"{path}: {error.message}" if path else error.message, 200)


@lru_cache(maxsize=1024)
def compile_schema(schema_text: str) -> "Validator":
    """Make the validator for a schema. Raises InvalidValue if it is not a valid schema."""
    from jsonschema import Draft7Validator, Draft202012Validator, SchemaError, ValidationError, validators
    from referencing import Registry

    # This replaces the library's `pattern` keyword, whose searches have no timeout.
    def timed_pattern(_validator: object, source: str, value: Any, _schema: object) -> Iterator[ValidationError]:
        if isinstance(value, str) and not Pattern(source, flags=0).search(value):
            yield ValidationError(f"{value!r} does not match {source!r}")

    schema = jsonish.loads(schema_text)
    first_problem = ""
    # Tool schemas seldom say which draft they follow.
    for default_draft in (Draft202012Validator, Draft7Validator):
        draft = validators.validator_for(schema, default=default_draft)
        try:
            draft.check_schema(schema, format_checker=None)  # type: ignore[call-arg]
        except SchemaError as error:
            first_problem = first_problem or error.message
            continue
        validator_class = validators.extend(draft, {"pattern": timed_pattern})  # type: ignore[no-untyped-call]
        # With a registry of its own, a `$ref` to a URL is never fetched.
        validator: Validator = validator_class(schema, registry=Registry())
        return validator
    raise InvalidValue(f"not a valid JSON Schema: {clip(first_problem, 200)}")
