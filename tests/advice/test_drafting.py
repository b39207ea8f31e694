"""Saving a drafted check."""

import json

import pytest

from tests.support.chat import run, said, user
from tracekit.advice.drafting import Drafter, add_check

GRADER = {"scenario": "refund", "checks": [{"replies": True}]}


@pytest.mark.parametrize("scenarios", ["refund", "ref*"])
@pytest.mark.parametrize("text", [json.dumps(GRADER), json.dumps(GRADER, indent=2), json.dumps([GRADER], indent=2)])
def test_a_grader_that_is_json_stays_json(tk, text, scenarios):
    [stored] = tk.add(run(user("Go"), said("Paid 2."), scenario="refund"))
    path = tk.grader(text)
    project = tk.project
    drafter = Drafter(project.graders(), project.catalog, project.catalog.transcript(stored))
    add_check(project, drafter.compile("{reply_mentions_all: [it's owed, 1.10], name: owes}"), scenarios, near=stored)
    written = """{"reply_mentions_all": ["it's owed", 1.10], "name": "owes"}"""
    assert written in path.read_text() or path.read_text() == text  # one object has no room for another grader
    assert json.loads(path.read_text())
    assert tk.grade().selected[0].failed_checks == ["owes"]
