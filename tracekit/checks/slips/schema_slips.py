"""The slips in a JSON Schema, which ignores any keyword that it doesn't know."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from tracekit.checks.families.reply import without_code_fence
from tracekit.checks.matchers import is_operator
from tracekit.checks.references import is_reference
from tracekit.checks.slips import yaml_traps
from tracekit.checks.slips.corrections import Correction, SlipIfSeen, Spot, Suspect, new_entry, new_value, shown
from tracekit.checks.slips.names import closest
from tracekit.core.transcript import Transcript

# The keywords whose value is a schema or a list of them, and those that give schemas by name.
_WITH_SCHEMAS = frozenset(
    [
        "additionalItems",
        "additionalProperties",
        "allOf",
        "anyOf",
        "contains",
        "else",
        "if",
        "items",
        "not",
        "oneOf",
        "prefixItems",
        "propertyNames",
        "then",
        "unevaluatedItems",
        "unevaluatedProperties",
    ]
)
_WITH_NAMED_SCHEMAS = frozenset(["$defs", "definitions", "dependentSchemas", "patternProperties", "properties"])
# These constrain nothing. They include what OpenAPI and the providers add.
_ANNOTATIONS = frozenset(
    [
        "$anchor",
        "$comment",
        "$dynamicAnchor",
        "$id",
        "$recursiveAnchor",
        "$schema",
        "$vocabulary",
        "contentEncoding",
        "contentMediaType",
        "contentSchema",
        "default",
        "deprecated",
        "description",
        "discriminator",
        "example",
        "examples",
        "format",
        "nullable",
        "propertyOrdering",
        "readOnly",
        "title",
        "strict",
        "writeOnly",
    ]
)
_KEYWORDS_BY_OTHER_NAME = {
    "min": "minimum",
    "max": "maximum",
    "regex": "pattern",
    "matches": "pattern",
    "props": "properties",
    "value": "const",
    "equals": "const",
    "values": "enum",
    "options": "enum",
    "choices": "enum",
    "allowed": "enum",
}
_SUFFIXES_OF_LIMITS = {"string": "Length", "array": "Items"}
_TYPES = {"str": "string", "int": "integer", "float": "number", "bool": "boolean", "list": "array", "dict": "object"}
_KEYWORDS_BY_OPERATOR = {"$matches": "pattern", "$one_of": "enum"}


@cache
def _constraints() -> frozenset[str]:
    """Return the keywords that constrain a value, in any draft."""
    from jsonschema import Draft7Validator, Draft202012Validator  # slow to load, but `reply_json` has loaded it

    validated = {*Draft7Validator.VALIDATORS, *Draft202012Validator.VALIDATORS, "minContains", "maxContains"}
    return (_WITH_SCHEMAS | _WITH_NAMED_SCHEMAS | validated) - _ANNOTATIONS


def schema_corrections(spot: Spot) -> Iterator[Correction]:
    """Find the mistyped keywords in a schema, and the examples that stand in place of one."""
    schema = spot.value
    if not isinstance(schema, dict) or is_reference(schema):
        return
    yield from yaml_traps.mapping_traps(spot)
    unknown = [key for key in schema if key not in _constraints() | _ANNOTATIONS and not key.startswith("x-")]
    has_constraints = not _constraints().isdisjoint(schema)

    if isinstance(schema.get("schema"), dict) and not has_constraints:
        yield new_value(spot, schema["schema"], "the schema is inside `schema`, where it is ignored")
    for key in unknown:
        meant = _keyword_meant_by(key, schema)
        if meant and meant not in schema:
            yield new_entry(spot, [key], meant, schema[key], f"{shown(key)} is not a JSON Schema keyword")
    if unknown and "$ref" not in schema:  # a reference may point into any key
        yield from _fields_as_keywords(spot, unknown, has_constraints)
    elif schema and not has_constraints and all(_is_a_type(value) for value in schema.values()):
        problem = f"{shown(next(iter(schema)))} only describes a schema, so it checks nothing"
        yield new_value(spot, _schema_of_fields(schema), problem)

    for key in schema:
        if key in _WITH_SCHEMAS:
            parts = spot.child(key).items()
        elif key in _WITH_NAMED_SCHEMAS and isinstance(schema[key], dict):
            parts = [spot.child(key).child(name) for name in schema[key]]
        else:
            parts = []
        if key == "pattern" and isinstance(schema[key], str):
            yield from yaml_traps.text_traps(spot.child(key))
        for part in parts:
            yield from schema_corrections(part)


def missing_type_suspects(spot: Spot) -> Iterator[Suspect]:
    """List the suspect in a schema that describes fields without asking for an object, so that any other value fits."""
    schema = spot.value
    if isinstance(schema, dict) and "type" not in schema and ("required" in schema or "properties" in schema):
        problem = "the schema has no `type`, so any reply that isn't an object fits it"
        correction = new_value(spot, {"type": "object", **schema}, problem)
        yield SlipIfSeen(correction._replace(text="type: object", is_tentative=True), _replies_with_no_object)


def _replies_with_no_object(run: Transcript) -> bool:
    return not without_code_fence(run.reply).lstrip().startswith("{")


def _keyword_meant_by(key: str, schema: dict[str, Any]) -> str | None:
    type_name = schema.get("type")
    if key in ("min", "max") and isinstance(type_name, str) and type_name in _SUFFIXES_OF_LIMITS:
        return key + _SUFFIXES_OF_LIMITS[type_name]
    meant = _KEYWORDS_BY_OPERATOR.get(key) or _KEYWORDS_BY_OTHER_NAME.get(key) or closest(key, _constraints())
    if meant in ("const", "enum") and key in _KEYWORDS_BY_OTHER_NAME and type_name in (None, "object"):
        return None  # in an example, these are common names of fields
    is_a_list_of_values = isinstance(schema[key], list) and not any(isinstance(item, dict) for item in schema[key])
    return "enum" if meant in ("oneOf", "anyOf") and is_a_list_of_values else meant


def _is_a_type(value: Any) -> bool:
    return isinstance(value, str) and _TYPES.get(value, value) in _TYPES.values()


def _fields_as_keywords(spot: Spot, unknown: list[str], has_constraints: bool) -> Iterator[Correction]:
    schema = spot.value
    problem = f"{shown(unknown[0])} is not a JSON Schema keyword, so it checks nothing"
    if not has_constraints:
        yield new_value(spot, _schema_of_fields(schema), problem)
    elif "properties" not in schema and schema.get("type", "object") == "object":
        fields = _schema_of_fields({key: schema[key] for key in unknown})
        yield new_value(spot, fields | {key: schema[key] for key in schema if key not in unknown}, problem)


def _schema_of_fields(fields: dict[str, Any]) -> dict[str, Any]:
    properties = {key: _schema_of_example(value) for key, value in fields.items()}
    return {"type": "object", "required": list(fields), "properties": properties}


def _schema_of_example(example: Any) -> Any:
    """Make the schema that a field's value stands for. It may be a schema already, a type's name, or a value."""
    if is_operator(example) and example.keys() <= _KEYWORDS_BY_OPERATOR.keys():
        return {_KEYWORDS_BY_OPERATOR[operator]: operand for operator, operand in example.items()}
    if isinstance(example, dict) and not is_reference(example):
        is_a_schema = bool(example) and example.keys() <= _constraints() | _ANNOTATIONS
        return example if is_a_schema else _schema_of_fields(example)
    if _is_a_type(example):
        return {"type": _TYPES.get(example, example)}
    return {"const": example}
