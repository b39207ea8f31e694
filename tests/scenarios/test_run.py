"""`tracekit run`: scripts, commands, stale runs, shards and the spending cap."""

import json
import sys
import time

import pytest
from aiohttp import web

from tests.support.chat import run, said
from tests.support.upstream import Says

SCRIPTED = """
scenario: %s
script:
  system: You are on call.
  history: [{user: Morning.}, {assistant: Good morning.}]
  random: {count: {between: [1000, 9999]}}
  tools:
    - name: shell
      parameters: {type: object, properties: {command: {type: string}}}
      results:
        - {args: {command: {$matches: s3 ls}}, result: "Total Objects: {{count}}"}
        - {result: command not found}
  turns: [%s, How many?]
  max_rounds: 3
checks:
  - reply_mentions_all: [%s]
"""


def scripted(name="recall", turn="List it.", mention="{$fact: count}"):
    return SCRIPTED % (name, turn, mention)


def attentive(request):
    text = json.dumps(request["messages"])
    last = json.dumps(request["messages"][-1])
    if "List" in last:
        return Says("", [("shell", {"command": "aws s3 ls"}), ("shell", {"command": "sl"})])
    return Says(text.partition("Total Objects: ")[2][:4] if "How many" in last else "Listed.")


@pytest.fixture
def model(upstream):
    upstream.model = attentive
    return upstream


def test_a_script_is_played_over_both_protocols_with_values_of_its_own_for_each_trial(tk, model):
    tk.grader(scripted())
    done = tk(
        "run",
        "--model",
        "openai/gpt-4o",
        "--model",
        "anthropic/claude-sonnet-4-5",
        "--repeat",
        2,
        "--jobs",
        4,
        status=0,
    )
    assert "[4/4] recall" in done.stderr and "4 runs: 4 passed" in done.stderr
    reads = sorted(tk.transcripts(), key=lambda read: read.run.trial)
    assert [read.run.model for read in reads] == ["gpt-4o"] * 2 + ["claude-sonnet-4-5"] * 2
    for read in reads:
        assert [call.result for call in read.calls] == [f"Total Objects: {read.facts['count']}", "command not found"]
        assert (read.turns, [message.text for message in read.messages if message.seeded]) == (
            2,
            ["Morning.", "Good morning."],
        )
    assert len({read.facts["count"] for read in reads}) > 1


def test_only_an_edit_to_the_stimulus_makes_a_run_stale_and_only_that_is_run_again(tk, model):
    def run_stale(name="gpt-4o"):
        before = len(model.received)
        tk("run", "--stale", "--model", f"openai/{name}", status=0)
        return (len(model.received) - before) // 3

    tk.grader(scripted("one"), "one.yaml"), tk.grader(scripted("two"), "two.yaml")
    assert run_stale() == 2
    tk.grader("# A comment.\n" + scripted("one", mention=r"{$matches: '\d'}"), "one.yaml")
    assert (tk.json("grade", status=0)["summary"]["stale"], run_stale()) == (0, 0)
    tk.grader(scripted("one", turn="List it now."), "one.yaml")
    assert "1 run stale: script.turns of one changed" in tk("grade", status=3).stdout
    plan = tk.json("run", "--stale", "--dry-run", "--model", "openai/gpt-4o", "--repeat", 2, status=0)
    assert [one["name"] for one in plan["scenarios"]] == ["one"] and plan["seconds"] > 0
    assert plan["cost"] == pytest.approx(2 * tk.project.catalog.runs[0].cost)
    assert (run_stale(), run_stale(), run_stale("other")) == (1, 0, 2)
    assert "warning" not in tk("grade", status=0).stdout
    remarks = [line.split()[-1] for line in tk("list", "--scenario", "one", status=0).stdout.splitlines()]
    assert remarks[1:3] == ["stale", "older"] and remarks[3] not in ("stale", "older")


def test_a_command_is_started_for_each_trial_and_its_inputs_are_its_stimulus(tk, model):
    agent = """
        import json, os, urllib.request
        text = open("prompts/main.txt").read() + os.environ["TRACEKIT_SCENARIO"]
        body = {"model": os.environ["TRACEKIT_MODEL"], "messages": [{"role": "user", "content": text}]}
        urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json.dumps(body).encode())
        print("chatter")
    """
    tk.write("agent.py", agent), tk.write("prompts/main.txt", "Be brief: ")
    stimulus = f"command: '{sys.executable} agent.py', inputs: [agent.py, prompts]"
    tk.grader(f"{{scenario: s, {stimulus}, checks: [prompt_contains: 'brief: s']}}")
    assert tk.json("run", "--model", "openai/m", "--repeat", 2, status=0)["summary"]["passed"] == 2
    tk.write("prompts/main.txt", "Be kind: ")
    told = tk("grade", status=3).stdout
    assert "prompts/main.txt of s changed" in told and "matches no run" not in told
    assert "stale-scenario" in [objection.kind for objection in tk.grade().objections]
    tk.write("tracekit.toml", ""), tk.write("sub/empty", "")
    named = {"TRACEKIT_SCENARIO": "s", "TRACEKIT_MODEL": "m"}
    tk("replay", "--scenario", "s", "--on-miss", "record", "--", sys.executable, "agent.py", env=named, status=0)
    tk.write("prompts/main.txt", "Stay brief: ")
    assert tk.json("grade", status=3)["summary"]["stale"] == 4
    tk.path /= "sub"
    tk("run", "--stale", "--model", "openai/m", status=0)
    (tk.path.parent / "agent.py").unlink()
    assert "'agent.py', which matches no file" in tk("run", status=2).stderr


def test_past_max_rounds_the_run_is_stalled(tk, upstream):
    upstream.model = lambda request: Says("", [("shell", {"command": str(len(upstream.received))})])
    tk.grader(scripted())
    tk("run", "--model", "openai/m", status=1)
    assert [(one.stalled, one.model_calls, one.complete) for one in tk.project.catalog.runs] == [(True, 3, True)]


def test_a_busy_provider_is_retried_and_a_slow_one_times_out(tk, model):
    async def busy_once(request, body):
        return (
            await model.as_model(request, body)
            if model.received[1:]
            else web.Response(status=429, headers={"Retry-After": "0"})
        )

    model.handler = busy_once
    tk.grader(scripted())
    tk("run", "--model", "openai/m", status=0)
    model.model = lambda request: time.sleep(1) or Says("late")
    assert "timed out after 0.2 s" in tk("run", "--model", "openai/m", "--timeout", 0.2, status=3).stderr
    assert [(one.retries, one.complete) for one in tk.project.catalog.runs] == [(1, True), (0, False)]


@pytest.mark.parametrize(
    ("name", "calls", "why"), [("dear", 4, "$4.00 was spent"), ("unlisted", 1, "unlisted is not priced")]
)
def test_a_spending_cap_stops_the_calls(tk, model, name, calls, why):
    tk.write("tracekit.toml", "[prices]\ndear = {input = 10000, output = 0}")
    tk.grader(scripted())
    assert why in tk("run", "--model", f"openai/{name}", "--repeat", 5, "--max-cost", 3.5, status=3).stderr
    assert len(model.received) == calls and not tk.project.catalog.runs[-1].complete


def test_the_longest_start_first_and_shards_have_equal_time(tk, model):
    seconds = {"a": 10, "b": 50, "c": 20, "d": 30, "e": 40}
    tk.add(*(run(said("x"), scenario=name, duration_s=time) for name, time in seconds.items()))
    tk.grader(scripted(f"[{', '.join(seconds)}]"))

    def planned(*arguments):
        return "".join(one["name"] for one in tk.json("run", "--dry-run", *arguments, status=0)["scenarios"])

    assert (planned(), planned("--shard", "1/2"), planned("--shard", "2/2")) == ("bedca", "bca", "ed")
    tk("run", "--model", "openai/m", "--shard", "1/2", status=0)
    assert "".join(one.scenario for one in tk.project.catalog.runs[5:]) == "bca"
    assert planned("--shard", "2/2") == "ed"


@pytest.mark.parametrize(
    ("grader", "arguments", "problem"),
    [
        (scripted(), [], "needs --model"),
        (scripted(), ["--model", "gpt-4o"], "PROVIDER/MODEL"),
        (scripted(), ["--shard", "3/2"], "such as 2/5"),
        (scripted(), ["--scenario", "recal"], "did you mean 'recall'"),
        (scripted() + "---" + scripted(), [], "graders/main.yaml:1 already says how to run"),
        (scripted("'a*'"), [], "must name them, not glob them"),
        ("scenario: s\nscript:\n  turn: [Hi]", [], "main.yaml:3: script: unknown key 'turn'; did you mean 'turns'?"),
        ("{scenario: s, checks: [replies: true]}", [], "has a `script` or a `command`"),
    ],
    ids=range(8),
)
def test_a_mistake_is_refused_before_anything_is_paid_for(tk, model, grader, arguments, problem):
    tk.grader(grader)
    assert problem in tk("run", *arguments, status=2).stderr and not model.received
