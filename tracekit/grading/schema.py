"""The JSON Schema of grader files, for editors. It is made from the shapes that read them."""

import json

from tracekit.checks.calls import CALL_SCHEMA
from tracekit.checks.compiler import COMBINERS, MODIFIERS
from tracekit.checks.families import CHECKS
from tracekit.checks.references import REFERENCE_KEYS
from tracekit.checks.shapes import TEXT, list_of, or_reference
from tracekit.core.jsonish import Json
from tracekit.grading.graders import CHECK_LISTS, GRADER_FIELDS
from tracekit.grading.stimulus import STIMULUS_FIELDS


def grader_schema() -> str:
    """Return the schema as JSON text. It lists the built-in checks only."""
    schema = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "tracekit graders",
        **_one_or_list("grader"),
        "$defs": {
            "grader": _closed_object(_grader_properties(), required=["scenario"]),
            "check": _closed_object(_check_properties(), minProperties=1),
            "call": CALL_SCHEMA,
            "reference": _closed_object(_reference_properties(), minProperties=1),
        },
    }
    return json.dumps(schema, indent=1) + "\n"


def _reference_properties() -> Json:
    return {key: {"type": "string"} for key in REFERENCE_KEYS} | {"as": {"enum": ["json", "pattern"]}}


def _grader_properties() -> Json:
    properties = {key: shape.schema for key, shape in (GRADER_FIELDS | STIMULUS_FIELDS).items()}
    for key in CHECK_LISTS:
        properties[key] = _one_or_list("check")
    properties["category"] = or_reference(TEXT)
    properties["cases"] = {"type": "string"}
    properties["rows_with"] = list_of(TEXT).schema
    return properties


def _check_properties() -> Json:
    properties = {}
    for name in CHECKS.built_in_names:
        kind = CHECKS[name]
        properties[name] = {"description": kind.summary, **or_reference(kind.shape)}
        properties.update({key: or_reference(shape) for key, shape in kind.own_keys.items()})
    for name, summary in COMBINERS.items():
        properties[name] = {"description": summary, **_one_or_list("check")}
    for name, shape in MODIFIERS.items():
        properties[name] = shape.schema
    return properties


def _one_or_list(definition: str) -> Json:
    item = {"$ref": f"#/$defs/{definition}"}
    return {"anyOf": [item, {"type": "array", "items": item}]}


def _closed_object(properties: Json, **keywords: object) -> Json:
    """Make the schema of an object that may have only these properties."""
    return {"type": "object", "properties": properties, "additionalProperties": False, **keywords}
