"""Tests of `audit`, `pin` and `init`."""

import re

import pytest

from tests.support.chat import offered, run, said, used, user
from tracekit.advice.audit import audit

TOOLS = [offered("get_order"), offered("delete_order")]
ORDER = run(
    user("Where is A17?"), used("get_order", {"id": "A17"}), said("A17 has shipped."), tools=TOOLS, facts={"reward": 1}
)
OTHER = run(user("Hi"), said("Hello there."), scenario="other")


@pytest.mark.parametrize(
    ("grader", "kinds"),
    [
        ("checks: [calls_tool: get_order, reply_mentions_all: [shipped], replies: true]", []),
        ("checks: [does_not_call: delete_order]", ["passes-on-silence"]),
        ("checks: [replies: false]", []),
        ("checks: [fact: {reward: 1}]", []),
        ("checks: [any: [fact: {reward: 1}, max_rounds: 5]]", ["passes-on-silence"]),
        ("when: [fact: {reward: 1}], checks: [max_rounds: 5]", ["passes-on-silence"]),
        ("checks: [any: [replies: true, calls_tool: get_order]]", ["passes-on-stall", "passes-without-calls"]),
        ("checks: [reply_matches: '\\w']", ["passes-on-other-reply"]),
        (
            "checks: [replies: true, does_not_call: [delete_ordr, send_email]]",
            ["likely-slip", "cannot-fail", "unknown-tool"],
        ),
        ("known_gap: it is mute, checks: [replies: true]", ["known-gap-passes"]),
        ("known_gap: it is curt, checks: [min_reply_chars: 99]", []),
    ],
)
def test_audit_finds_the_controls_that_a_grader_passes(tk, grader, kinds):
    tk.add(ORDER, OTHER)
    tk.grader(f"{{scenario: s, {grader}}}")
    findings = audit(tk.project.grade()).findings
    assert [(finding.scenario, finding.kind) for finding in findings] == [("s", kind) for kind in kinds]


def test_a_pin_is_written_for_review_and_a_verdict_that_contradicts_it_is_flagged(tk):
    first, second = tk.add(ORDER, ORDER)
    tk.grader("{scenario: s, checks: [reply_matches: shipped]}")
    pins = tk.grader("# Reviewed in March.", "pins.yaml")
    tk("pin", first.id[:6], "fail", "--note", "no carrier: it's incomplete", status=0)
    tk("pin", second.id, "pass", status=0)
    assert "is pinned as fail (no carrier: it's incomplete), but is now pass" in tk("grade", status=0).stdout
    tk("grade", "--against", "graders", status=1)
    assert [finding["kind"] for finding in tk.json("audit", status=1)["findings"]] == ["pin-broken"]
    tk("pin", first.id, "pass", status=0)
    assert tk.json("audit", status=0)["findings"] == []
    assert pins.read_text().startswith("# Reviewed in March.\n") and pins.read_text().count("verdict: pass") == 2


def test_init_writes_graders_that_pass_with_every_suggestion_switched_on(tk):
    tk.add(ORDER, ORDER, OTHER | {"scenario": "no: [odd]/name"})
    tk("init", status=0)
    assert [len(result["checks"]) for result in tk.json("grade", status=0)["runs"]] == [3, 3, 3]
    path = tk.path / "graders/s.yaml"
    edited = re.sub(r"(?m)^  # - ", "  - ", path.read_text())
    path.write_text(edited)
    assert 'tool_args: {tool: get_order, args: {"id": "A17"}}' in edited and "does_not_call: [delete_order]" in edited
    tk("grade", status=0)
    assert "nothing was written" in tk("init", status=0).stderr and path.read_text() == edited


def test_a_first_grader_is_not_unknown_on_calls_that_a_script_made(tk):
    script = {"type": "custom_tool_call", "name": "exec", "call_id": "c", "input": 'tools.exec_command({cmd: "ls"})'}
    output = {"type": "custom_tool_call_output", "call_id": "c", "output": "Script completed"}
    tk.add(run(user("Go"), script, output, said("Done."), tools=[offered("exec")]))
    tk("init", status=0)
    assert "# - only_tools: offered" in (tk.path / "graders/s.yaml").read_text()
    tk("grade", status=0)


def test_a_finding_that_scenarios_share_is_printed_once(tk):
    tk.add(ORDER, OTHER)
    tk.grader("{scenario: '*', checks: [max_rounds: 5]}")
    printed = tk("audit", status=1).stdout
    assert printed.count("an agent that says and does nothing") == 1
    assert re.search("(s, other|other, s)  an agent", printed)
