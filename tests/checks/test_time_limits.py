"""Tests that no pattern, in a grader, in the settings or in a recorded schema, can run for ever."""

import json
import re

import jsonschema
import pytest

from tracekit.checks import json_schema
from tracekit.checks.json_schema import schema_problem
from tracekit.checks.values import InvalidValue
from tracekit.core import patterns
from tracekit.core.errors import FileError
from tracekit.core.patterns import PatternTimeout, compile_search
from tracekit.core.settings import load_settings

SLOW = "^(a|aa)+$"
HARD = "a" * 60 + "-"
NAMED = {"patternProperties": {SLOW: {}}}
DRAFT_2019 = "https://json-schema.org/draft/2019-09/schema"


@pytest.fixture(autouse=True)
def short_limits(monkeypatch):
    monkeypatch.setattr(patterns, "TIMEOUT_SECONDS", 0.05)


@pytest.mark.parametrize(
    "schema",
    [
        {"additionalProperties": {"pattern": SLOW}},
        {"propertyNames": {"pattern": SLOW}},
        NAMED,
        {"additionalProperties": False, **NAMED},
        {"unevaluatedProperties": False, "allOf": [NAMED]},
        {"unevaluatedProperties": False, "$ref": "#/$defs/a", "$defs": {"a": NAMED}, "$schema": DRAFT_2019},
        {"additionalProperties": {"$schema": DRAFT_2019, "pattern": SLOW}},
    ],
)
def test_every_pattern_of_a_schema_has_a_limit(schema):
    with pytest.raises(PatternTimeout, match="ran for over"):
        schema_problem(json.dumps(schema), {HARD: HARD})
    assert schema_problem(json.dumps(schema), {"aa": "aa"}) is None


def test_references_that_multiply_have_a_limit(monkeypatch):
    monkeypatch.setattr(json_schema, "MAX_SECONDS", 0.05)
    levels = {str(level): {"allOf": [{"$ref": f"#/$defs/{level + 1}"}] * 2} for level in range(40)}
    with pytest.raises(InvalidValue, match="took over"):
        schema_problem(json.dumps({"$ref": "#/$defs/0", "$defs": {**levels, "40": {}}}), {})


def test_other_users_of_jsonschema_keep_pythons_patterns():
    assert schema_problem(json.dumps({"pattern": r"^\p{L}$"}), "é") is None
    with pytest.raises(re.error):
        jsonschema.Draft7Validator({"pattern": r"^\p{L}$"}).validate("é")


def test_alternatives_that_multiply_have_a_limit():
    with pytest.raises(PatternTimeout):
        compile_search(f"({'|'.join(['.', 'a', '[a]', '[ab]', '..'] * 4)})" * 8 + r"\d")("a" * 200)


@pytest.mark.parametrize("pattern", ["a{99999999999}", "((a{9}){999}){999}", "("])
def test_a_pattern_that_cannot_be_compiled_is_refused_with_its_file(tk, pattern):
    path = tk.write("tracekit.toml", f"[secrets]\npatterns = ['{pattern}']")
    with pytest.raises(FileError, match=r"tracekit\.toml: bad pattern"):
        load_settings(path)
