"""Validation of a value against a JSON Schema, offline and in bounded time. `jsonschema` loads only when needed."""

import re
import time
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from tracekit.checks.patterns import Pattern
from tracekit.checks.values import InvalidValue, MissingEvidence
from tracekit.core import jsonish
from tracekit.core.text import clip
from tracekit.core.transcript import PLACEHOLDER

if TYPE_CHECKING:
    from jsonschema.protocols import Validator

# The processor time for one value, in which its references are followed and its patterns are searched.
MAX_SECONDS = 5.0

# The keywords whose result a redaction can change, by what they look at.
_KEYWORDS_OF_TEXT = ("pattern", "minLength", "maxLength")
_KEYWORDS_OF_WHOLE_VALUE = ("enum", "const")
_KEYWORDS_OF_NUMBER = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
_KEYWORDS_OF_CONTENT = (
    *_KEYWORDS_OF_TEXT,
    *_KEYWORDS_OF_WHOLE_VALUE,
    *_KEYWORDS_OF_NUMBER,
    "type",
    "patternProperties",
)


@dataclass
class _Validation:
    """A validation that is under way."""

    deadline: float
    has_read_a_placeholder: bool = False

    def check_deadline(self) -> None:
        if time.thread_time() > self.deadline:
            raise InvalidValue(f"checking a value against the JSON Schema took over {MAX_SECONDS:g} s")


# It is not set for anyone else who uses `jsonschema` in this process.
_validation: ContextVar[_Validation] = ContextVar("validation")


def schema_problem(schema_text: str, value: Any) -> str | None:
    """Say why a value doesn't fit a schema, or return None. Raises MissingEvidence if it may fit only as redacted."""
    from jsonschema.exceptions import best_match

    validator = compile_schema(schema_text)
    validation = _Validation(deadline=time.thread_time() + MAX_SECONDS)
    token = _validation.set(validation)
    try:
        error = best_match(validator.iter_errors(value))
    finally:
        _validation.reset(token)
    if error is None and validation.has_read_a_placeholder:
        raise MissingEvidence("a secret was redacted from a value that the schema constrains")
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
        validator: Validator = _watched(draft)(schema, registry=Registry())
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
    validation = _validation.get(None)
    if validation is None:
        return re.search(source, text)
    validation.check_deadline()
    return Pattern(source, flags=0).search(text)


@cache
def _watched(draft: Any) -> Any:
    """Extend a draft so that it watches the time, and notes when it looks into redacted text."""
    from jsonschema import validators

    # A few references that each lead to two can take for ever.
    def follow_reference(*arguments: Any) -> Any:
        _validation.get().check_deadline()
        return draft.VALIDATORS["$ref"](*arguments)

    def read_content(keyword: str, validator: object, expected: Any, value: Any, schema: object) -> Any:
        if _reads_a_placeholder(keyword, expected, value):
            _validation.get().has_read_a_placeholder = True
        return draft.VALIDATORS[keyword](validator, expected, value, schema)

    keywords = {name: partial(read_content, name) for name in _KEYWORDS_OF_CONTENT if name in draft.VALIDATORS}
    return validators.extend(draft, {"$ref": follow_reference, **keywords})  # type: ignore[no-untyped-call]


def _reads_a_placeholder(keyword: str, expected: Any, value: Any) -> bool:
    if keyword in _KEYWORDS_OF_TEXT:
        return isinstance(value, str) and PLACEHOLDER in value
    if keyword in _KEYWORDS_OF_WHOLE_VALUE:
        return PLACEHOLDER in repr(value)
    if keyword == "patternProperties":
        return isinstance(value, dict) and any(PLACEHOLDER in key for key in value)
    # A number that held a secret has become this string.
    return value == PLACEHOLDER and (keyword in _KEYWORDS_OF_NUMBER or "integer" in expected or "number" in expected)
