"""The JSON Schema of grader files, for editors. It is made from the shapes that read them."""

import json

from tracekit.checks.calls import CALL_SCHEMA
from tracekit.checks.compiler import COMBINERS, MODIFIERS
from tracekit.checks.families import KINDS
from tracekit.checks.shapes import REFERENCE_SCHEMA, TEXT
from tracekit.core.jsonish import Json
from tracekit.grading import stimulus
from tracekit.grading.graders import CHECK_LISTS, FIELDS


def _one_or_list(name: str) -> Json:
    return {"anyOf": [{"$ref": f"#/$defs/{name}"}, {"type": "array", "items": {"$ref": f"#/$defs/{name}"}}]}


def _closed(properties: Json, **more: object) -> Json:
    return {"type": "object", "properties": properties, "additionalProperties": False, **more}


def grader_schema() -> str:
    kinds = {
        name: {"description": kind.summary, "anyOf": [kind.shape.schema, REFERENCE_SCHEMA]}
        for name, kind in KINDS.items()
    }
    combiners = {name: {"description": summary, **_one_or_list("check")} for name, summary in COMBINERS.items()}
    modifiers = {name: shape.schema for name, shape in MODIFIERS.items()}
    keys = {name: shape.schema for name, shape in (FIELDS | stimulus.FIELDS).items()} | dict.fromkeys(
        CHECK_LISTS, _one_or_list("check")
    )
    keys["category"] = {"anyOf": [TEXT.schema, REFERENCE_SCHEMA]}
    definitions = {
        "grader": _closed(keys, required=["scenario"]),
        "check": _closed(kinds | combiners | modifiers, minProperties=1),
        "call": CALL_SCHEMA,
        "reference": _closed({"$fact": {"type": "string"}, "$result": {"type": "string"}}, minProperties=1),
    }
    head = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "tracekit graders"}
    return json.dumps({**head, **_one_or_list("grader"), "$defs": definitions}, indent=1) + "\n"
