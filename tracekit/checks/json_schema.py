"""Validation of a value against a JSON Schema, offline and in bounded time. `jsonschema` loads only when needed."""

import re
import time
from collections.abc import Iterator
from contextvars import ContextVar
from functools import cache, lru_cache
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from tracekit.checks.patterns import Pattern
from tracekit.checks.values import InvalidValue
from tracekit.core import jsonish
from tracekit.core.text import clip

if TYPE_CHECKING:
    from jsonschema.protocols import Validator

# The processor time for one value, in which its references are followed and its patterns are searched.
MAX_SECONDS = 5.0

# When the validation under way must be over. It is None for anyone else who uses `jsonschema` in this process.
_deadline: ContextVar[float | None] = ContextVar("deadline", default=None)


def schema_problem(schema_text: str, value: Any) -> str | None:
    """Say why a value doesn't fit a schema. Returns None if it fits."""
    from jsonschema.exceptions import best_match

    validator = compile_schema(schema_text)
    token = _deadline.set(time.thread_time() + MAX_SECONDS)
    try:
        error = best_match(validator.iter_errors(value))
    finally:
        _deadline.reset(token)
    if error is None:
        return None
    path = ".".join(map(str, error.absolute_path))
    return clip(f"{path}: {error.message}" if path else error.message, 200)


@lru_cache(maxsize=1024)
def compile_schema(schema_text: str) -> "Validator":
    """Make the validator for a schema. Raises InvalidValue if it is not a valid schema."""
    from jsonschema import Draft7Validator, Draft202012Validator, SchemaError, validators
    from referencing import Registry

    _limit_searches()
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
        # With a registry of its own, a `$ref` to a URL is never fetched.
        validator: Validator = _with_limited_references(draft)(schema, registry=Registry())
        return validator
    raise InvalidValue(f"not a valid JSON Schema: {clip(first_problem, 200)}")


@cache
def _limit_searches() -> None:
    """Have `jsonschema` search with a time limit.

    It has no hook for that. Its helpers call `re.search` for `additionalProperties` and `unevaluatedProperties`, and
    it drops replaced keywords wherever a schema names its draft.
    """
    from jsonschema import _keywords, _legacy_keywords, _utils

    for module in (_keywords, _legacy_keywords, _utils):
        vars(module)["re"] = SimpleNamespace(**(vars(re) | {"search": _search}))


def _search(source: str, text: str) -> re.Match[str] | None:
    if _deadline.get() is None:
        return re.search(source, text)
    _check_deadline()
    return Pattern(source, flags=0).search(text)


@cache
def _with_limited_references(draft: Any) -> Any:
    """Extend a draft so that it watches the time. A few references that each lead to two can take for ever."""
    from jsonschema import validators

    def follow_reference(*arguments: Any) -> Iterator[Any]:
        _check_deadline()
        yield from draft.VALIDATORS["$ref"](*arguments)

    return validators.extend(draft, {"$ref": follow_reference})  # type: ignore[no-untyped-call]


def _check_deadline() -> None:
    deadline = _deadline.get()
    if deadline is not None and time.thread_time() > deadline:
        raise InvalidValue(f"checking a value against the JSON Schema took over {MAX_SECONDS:g} s")
