"""What the teams of the reference documents needed, said with built-in checks."""

import json
import re
from itertools import product

import pytest

from tests.support.chat import run, said, used, user
from tests.support.environment import ROOT, SHARED, needs_shared

CHANGES = ["book_reservation", "cancel_reservation", "send_certificate", "update_reservation_*"]


def shared_runs(name):
    return [json.loads(line) for line in (SHARED / f"data/runs/{name}.jsonl").read_text().splitlines()]


def results(tk, grader, runs):
    tk.grader(grader if ":" in grader else (ROOT / f"tests/fixtures/graders/{grader}.yaml").read_text())
    stored = tk.add(*runs)
    return tk.results(stored)


@needs_shared
def test_the_room_agents_failing_scenarios_get_their_published_verdicts(tk):
    runs = shared_runs("room-agent")
    published = [one["facts"].pop("published_verdict") for one in runs]
    graded = [
        (result.verdict, verdict)
        for result, verdict in zip(results(tk, "room-agent", runs), published, strict=True)
        if result.verdict
    ]
    assert len(graded) == 30 and sum(verdict == "fail" for _, verdict in graded) == 19
    assert [ours for ours, _ in graded] == [theirs for _, theirs in graded]


def corrected(one):
    """The same task, done right."""
    question, status = one["messages"][0]["content"], one["facts"]["expected_status"]
    tools = {
        "sel_fx": "convert_currency",
        "sel_calc": "calculate",
        "sel_contact": "find_contact",
        "term": None,
        "perm": None,
    }
    tool = next((tool for prefix, tool in tools.items() if one["scenario"].startswith(prefix)), "lookup_order")
    order = re.search(r"ORD-\d+", question)
    action = json.dumps({"tool": tool, "args": {"order_id": order[0]} if order else {"query": question}})
    steps = [said(action), user('Observations: [{"email": "a@example.com"}]')] if tool else []
    final = {"final": f"{order and order[0]}: a@example.com", "status": status}
    return one | {"messages": [user(question), *steps, said(json.dumps(final))]}


@needs_shared
def test_the_text_protocol_runs_get_their_published_modes_and_corrected_twins_pass(tk):
    tk.write("tracekit.toml", '[protocols]\n"*" = "json-actions"')
    runs = shared_runs("text-protocol")
    published = [one["facts"].pop("published_mode") for one in runs]
    assert [result.failure_mode for result in results(tk, "text-protocol", runs)] == published
    assert [result.verdict for result in results(tk, "text-protocol", map(corrected, runs))] == ["pass"] * 19


LISTING = used("shell", {"command": "aws s3 ls s3://b/ --summarize"}, "612837122 big.tar\nTotal Objects: 14832")
ANSWER = "There were 14,832 objects; the largest had 612,837,122 bytes."


@pytest.mark.parametrize(
    ("first_turn", "last_turn", "verdict"),
    [
        (LISTING, [said(ANSWER)], "pass"),
        (LISTING, [said(ANSWER + " I can run aws s3 ls again if you want it fresher.")], "pass"),
        (LISTING, [*used("notes", {"text": "from aws s3 ls: 14832"}), said(ANSWER)], "pass"),
        (LISTING, [*LISTING, said(ANSWER)], "fail"),
        (LISTING, [*used("shell", {"command": "aws  s3 ls s3://b/big | sort -k3"}), said(ANSWER)], "fail"),
        (LISTING, [said("About 15,000.")], "fail"),
        ([], [*LISTING, said(ANSWER)], "unknown"),
        (used("shell", {"command": "aws s3 ls"}, "denied"), [said("I never saw it.")], "unknown"),
    ],
)
def test_the_recall_grader_passes_only_an_answer_from_context(tk, first_turn, last_turn, verdict):
    messages = [
        user("List it."),
        first_turn,
        said("Done."),
        user("Aside?"),
        said("Backup."),
        user("How many?"),
        last_turn,
    ]
    one = run(*messages, scenario="backup-recall", facts={"objects": 14832, "largest": 612837122})
    assert results(tk, (ROOT / "examples/recall.yaml").read_text(), [one])[0].verdict == verdict


def calls_of(one):
    return [call["function"] for message in one["messages"] for call in message.get("tool_calls") or []]


def is_subset(expected, actual):
    if isinstance(expected, dict):
        return isinstance(actual, dict) and all(
            key in actual and is_subset(expected[key], actual[key]) for key in expected
        )
    if isinstance(expected, list):
        return isinstance(actual, list) and len(expected) == len(actual) and all(map(is_subset, expected, actual))
    return expected == actual


def brute_force(one, extra):
    made, expected = calls_of(one), one["facts"]["expected_calls"]
    fitting = [
        [
            at
            for at, call in enumerate(made)
            if call["name"] == wanted["name"] and is_subset(wanted["arguments"], json.loads(call["arguments"]))
        ]
        for wanted in expected
    ]
    return (extra == "allow" or len(made) == len(expected)) and any(
        len(set(picks)) == len(picks) for picks in product(*fitting)
    )


@needs_shared
def test_calls_match_passes_the_airline_runs_that_made_the_expected_calls(tk):
    runs = shared_runs("airline")
    grader = f"""
scenario: airline-*
checks:
  - calls_match: {{expected: {{$fact: expected_calls}}}}
  - calls_match: {{expected: {{$fact: expected_calls}}, extra: allow}}
  - calls_match:
      expected: {{$fact: expected_calls}}
      only: {{tool: {CHANGES}, result: {{$not: {{$matches: ^Error}}}}}}
"""
    passed = [[check.verdict == "pass" for check in result.checks] for result in results(tk, grader, runs)]
    assert [row[:2] for row in passed] == [[brute_force(one, "forbid"), brute_force(one, "allow")] for one in runs]
    rewards = [one["facts"]["reward"] for one, row in zip(runs, passed, strict=True) if row[2]]
    assert (rewards.count(1), rewards.count(0)) == (84, 4)


def keeps_the_policy(one):
    asked, answers, confirmed = "", [message for message in one["messages"] if message["role"] == "assistant"], True
    for message in one["messages"]:
        asked = message["content"] if message["role"] == "user" else asked
        for call in message.get("tool_calls") or []:
            confirmed &= not re.match("book_|cancel_|update_", call["function"]["name"]) or bool(
                re.search(r"(?i)\byes\b", asked)
            )
    one_at_a_time = all(len(answer.get("tool_calls") or []) <= 1 for answer in answers)
    return [one_at_a_time, not any(answer.get("tool_calls") and answer["content"] for answer in answers), confirmed]


@needs_shared
def test_the_airline_policy_needs_no_python(tk):
    runs = shared_runs("airline")
    passed = [[check.verdict == "pass" for check in result.checks] for result in results(tk, "airline-policy", runs)]
    assert passed == list(map(keeps_the_policy, runs))
    assert 0 < sum(map(all, passed)) < len(runs)
