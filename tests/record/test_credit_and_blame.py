"""Whose fault a failed command is, and which model a replayed response is credited to."""

import shlex

import pytest

from tracekit.core.exchange import replayed_model

AGENT = """
import json, os, sys, urllib.request
model, status, *labels = sys.argv[1:]
for number, label in enumerate(labels):
    body = json.dumps({"model": model, "messages": [{"role": "user", "content": f"Question {number}"}]}).encode()
    headers = {"Content-Type": "application/json", "X-Tracekit-Scenario": label.strip("-")}
    request = urllib.request.Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body, headers)
    assert "tracekit" not in str(urllib.request.urlopen(request).headers).lower()
sys.exit(int(status))
"""
FAILED = "its command exited with 3"


@pytest.mark.parametrize(
    ("labels", "reasons"),
    [
        (["a"], [FAILED]),
        (["-"], [FAILED]),
        (["a", "b"], [None, None]),
        (["-", "-"], [None, None]),
        (["a", "-"], [None, None]),
    ],
)
def test_a_failed_command_leaves_only_a_single_run_incomplete(tk, upstream, labels, reasons):
    tk("record", "--upstream", f"openai={upstream.url}/v1", "--", *tk.script(AGENT), "m", 3, *labels, status=3)
    assert [transcript.run.incomplete for transcript in tk.transcripts()] == reasons


def test_each_launch_is_judged_by_itself(tk, upstream):
    tk("record", "--repeat", 2, "--upstream", f"openai={upstream.url}/v1", "--", *tk.script(AGENT), "m", 3, "-")
    assert [transcript.run.incomplete for transcript in tk.transcripts()] == [FAILED, FAILED]


def test_a_replay_of_a_replay_still_credits_the_model_that_answered(tk, upstream):
    agent = tk.script(AGENT)
    options = ["--upstream", f"openai={upstream.url}/v1"]
    tk("record", "--name", "live", *options, "--", *agent, "first", 0, "a", status=0)
    for source, name in [("live", "second"), ("second", "third")]:
        replay = ["replay", "--recording", source, "--name", name, "--mask-path", "model", *options]
        tk(*replay, "--", *agent, name, 0, "a", status=0)
    assert sorted(map(str, map(replayed_model, tk.exchanges()))) == ["None", "first", "first"]
    assert [transcript.run.model for transcript in tk.transcripts()] == ["first"] * 3


def test_a_fault_in_pricing_stops_the_spending_and_breaks_no_request(tk, upstream):
    command = shlex.join(map(str, [*tk.script(AGENT), "m", 0, "-"]))
    tk.grader(f"scenario: s\ncommand: {command}\nchecks:\n- replies: true")
    broken = {"PYTHONPATH": tk.sabotage("tracekit.scenarios.spending_cap", "decode", "KeyError")}
    done = tk("run", "--repeat", 3, "--jobs", 1, "--max-cost", 1, "--upstream", f"openai={upstream.url}/v1", env=broken)
    assert "could not be priced" in done.stdout + done.stderr
    assert (len(upstream.received), tk.transcripts()[0].reply) == (1, "Hello.")
