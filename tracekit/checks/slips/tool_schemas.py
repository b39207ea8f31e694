"""What the tools that a run offered say about their arguments."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

from tracekit.core import jsonish
from tracekit.core.jsonish import Json
from tracekit.core.transcript import Transcript

# The way from a value to a part of it: a key for each object, and None for any item of a list.
Trail = tuple[str | None, ...]

_MAX_REFERENCES_FOLLOWED = 3


def offered_schemas(run: Transcript, names: Mapping[str, bool] | None = None) -> list[Json]:
    """Return the schemas of the offered tools: of all, or of those that fit a filter."""
    return [parsed_object(tool.parameters) for tool in run.detail.offered_tools if names is None or names[tool.name]]


@lru_cache(maxsize=4096)
def parsed_object(text: str) -> Json:
    """Parse a schema or a call's arguments once, however many checks ask. The result must not be changed."""
    return jsonish.as_dict(jsonish.loads_or(text))


def schemas_at(root: Json, trail: Trail) -> list[Json]:
    """Return the schemas that may describe a part of the arguments."""
    schemas = list(_alternatives(root, root))
    for key in trail:
        if key is None:
            parts = [schema.get("items") for schema in schemas]
        else:
            parts = [jsonish.as_dict(schema.get("properties")).get(key) for schema in schemas]
        schemas = [schema for part in parts for schema in _alternatives(part, root)]
    return schemas


def _alternatives(schema: Any, root: Json, depth: int = 0) -> Iterator[Json]:
    """Yield a schema, and those that it refers to or combines."""
    if not isinstance(schema, dict) or depth > _MAX_REFERENCES_FOLLOWED:
        return
    yield schema
    reference = schema.get("$ref")
    if isinstance(reference, str) and reference.startswith("#/"):
        target: Any = root
        for key in reference.split("/")[1:]:
            target = jsonish.as_dict(target).get(key)
        yield from _alternatives(target, root, depth + 1)
    for keyword in ("anyOf", "oneOf", "allOf"):
        for option in jsonish.as_dicts(schema.get(keyword)):
            yield from _alternatives(option, root, depth + 1)


def property_names(schema: Any) -> Iterator[str]:
    """Yield the names of a schema's properties, at any depth."""
    if isinstance(schema, dict):
        yield from jsonish.as_dict(schema.get("properties"))
        schema = list(schema.values())
    if isinstance(schema, list):
        for part in schema:
            yield from property_names(part)


def declared_types(schemas: list[Json]) -> set[str]:
    """Return the JSON types that some schemas allow, with `integer` as `number`. It is empty if they name none."""
    types = set()
    for schema in schemas:
        declared = schema.get("type")
        for name in jsonish.one_or_many(declared):
            if isinstance(name, str):
                types.add(name.lower().replace("integer", "number"))
    return types


def type_of(value: Any) -> str:
    """Name a value's JSON type."""
    if value is None:
        return "null"
    if isinstance(value, bool):
        return "boolean"
    if isinstance(value, int | float):
        return "number"
    if isinstance(value, str):
        return "string"
    return "array" if isinstance(value, list) else "object"
