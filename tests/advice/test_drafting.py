"""Saving a drafted check."""

import json

import pytest

from tests.support.chat import run, said, used, user
from tracekit.advice.drafting import Drafter, add_check
from tracekit.core.transcript import Detail, fully_read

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


def test_after_reading_ahead_a_draft_decodes_nothing(tk, monkeypatch):
    runs = tk.add(*[run(user("Go"), *used("look_up"), said("Found."), scenario=f"s{number}") for number in range(3)])
    project = tk.project
    drafter = Drafter(project.graders(), project.catalog, fully_read(project.catalog.transcript(runs[0])))
    list(drafter.tallies(drafter.compile("replies: true"), "*"))
    list(drafter.read_ahead())

    monkeypatch.setattr(Detail, "unpack", lambda _: pytest.fail("a run was decoded"))
    # A name that is nearly right makes the check look at the tools that were offered.
    *_, tally = drafter.tallies(drafter.compile("calls_tool: look_upp"), "*")
    assert tally.stored == {"unknown": 3}
