import json
import re

import jsonschema

from tests.support.environment import ROOT
from tracekit.checks.compiler import COMBINERS
from tracekit.checks.families import CHECKS
from tracekit.checks.values import plain
from tracekit.grading.schema import grader_schema
from tracekit.grading.yaml_reader import read_yaml


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs/checks.md").read_text(), re.S)


EXAMPLES = "".join(blocks("yaml")).splitlines()
GRADER = "scenario: refund\nchecks:\n" + "\n".join(EXAMPLES)


def test_each_example_gives_the_verdict_in_its_comment_and_points_to_messages(tk):
    [run] = tk.add(json.loads(blocks("json")[0]))
    tk.grader(blocks("python")[0], "refunds.py")
    tk.grader(GRADER)
    checks = tk.results([run])[0].checks
    found = {line: check.verdict for line, check in zip(EXAMPLES, checks, strict=True)}
    assert found == {line: re.search(r"# (\w+)", line)[1] for line in EXAMPLES}
    decided = [(check.name, check.outcome) for check in checks if check.verdict != "unknown"]
    assert [name for name, outcome in decided if not (outcome.reason and (outcome.evidence or "fact" in name))] == []


def test_every_check_has_an_example():
    assert {*CHECKS.built_in_names, *COMBINERS} <= {re.match(r"- (\w*)", line)[1] for line in EXAMPLES}


def test_the_schema_takes_the_examples():
    validator = jsonschema.Draft202012Validator(json.loads(grader_schema()))
    validator.validate(plain(read_yaml(GRADER.encode(), "examples")[0]))
    assert not validator.is_valid({"scenario": "s", "checks": [{"call_tool": "x"}]})
    assert not validator.is_valid({"scenario": "s", "checks": [{"max_rounds": "many"}]})
