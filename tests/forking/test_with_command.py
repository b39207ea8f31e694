"""`fork -- CMD`: the agent runs for real, and the upstream sees only the rounds from the fork on."""

import json

import pytest
from aiohttp import web

from tests.support.upstream import Says
from tracekit.cli import build_app
from tracekit.core.errors import TracekitError
from tracekit.core.exchange import Exchange
from tracekit.core.transcript import Call, Message
from tracekit.forking.command.openings import Opening, words_in_arguments
from tracekit.forking.command.reasoning import drop_reasoning, reasoning_sent_in
from tracekit.replay.masks import Masks

# It looks things up until the model answers. Variables stand for edits to it.
AGENT = """
import json, os, time, urllib.error, urllib.request
setting = os.environ.get

def ask(messages):
    tools = [{"type": "function", "function": {"name": "look", "description": "Look it up."}}]
    body = json.dumps({"model": "gpt-4o", "messages": messages, "tools": tools}).encode()
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    try:
        return json.load(urllib.request.urlopen(url, body))["choices"][0]["message"]
    except urllib.error.HTTPError as error:
        if error.code == 500 or setting("RETRY"):
            time.sleep(0.1 if setting("RETRY") else 0)
            return ask(messages)
        raise

def work(system, task):
    messages = [{"role": "system", "content": system}, {"role": "user", "content": task}]
    while calls := (message := ask(messages)).get("tool_calls"):
        result = setting("RESULT", "found")
        if setting("NOTES"):
            with open("notes.txt", "a") as notes:
                notes.write(calls[0]["function"]["arguments"] + "\\n")
        messages += [message | {"reasoning_content": "Hm, " + calls[0]["id"]}]
        messages += [{"role": "tool", "tool_call_id": calls[0]["id"], "content": result}]

for task in setting("FIRST", "").split():
    work("You research " + task, "Look into " + task)
work(setting("SYSTEM", "Be brief."), setting("TASK", "Where is A17?"))
for task in setting("LAST", "").split():
    work("Be brief.", task)
"""


def three_rounds(request):
    results = sum(message["role"] == "tool" for message in request["messages"])
    return Says(calls=[("look", {"page": results + 1})]) if results < 2 else Says("Shipped.")


@pytest.fixture
def fork(tk, upstream, monkeypatch, capfd):
    """Give a function that records the agent the first time, forks that run, and returns what was printed."""
    upstream.model = three_rounds
    agent = tk.script(AGENT)

    def tracekit(*arguments, variables):
        with monkeypatch.context() as patch:
            for name, value in variables.items():
                patch.setenv(name, value)
            return build_app(only=arguments[0])([*map(str, [*arguments, "--", *agent])], standalone_mode=False)

    def record_and_fork(round_number, *options, status=0, recorded=(), record_options=(), scenario="order", **edits):
        if not (tk.path / "traces").exists():
            label = ("--scenario", scenario) if scenario else ()
            tracekit("record", *label, *record_options, variables=dict(recorded))
        upstream.received.clear()
        parent = tk.project.catalog.runs[0]
        assert tracekit("fork", parent.id, "--round", round_number, *options, variables=edits) == status
        return "".join(capfd.readouterr())

    return record_and_fork


def forks_in(tk):
    return [transcript for transcript in tk.transcripts() if transcript.run.fork]


def test_earlier_rounds_are_answered_under_a_new_prompt_and_cost_nothing(tk, upstream, fork):
    fork(3, "--repeat", 2, SYSTEM="Be thorough.", TASK="Think first. Where is A17?")
    assert [len(received.json["messages"]) for received in upstream.received] == [6, 6]
    assert upstream.received[0].json["messages"][0]["content"] == "Be thorough."
    parent, *forks = tk.transcripts()
    for forked in forks:
        assert [call.id for call in forked.calls] == [call.id for call in parent.calls]
        assert (forked.run.fork.parent, forked.run.fork.round, forked.run.incomplete) == (parent.run.id, 3, None)
        assert forked.run.cost == pytest.approx(parent.run.cost / 3)


@pytest.mark.parametrize(
    ("edit", "where", "shown"),
    [({"RESULT": "lost"}, "at round 2", "+ lost"), ({"TASK": "Where is B42?"}, "at round 1", "+ Where is B42?")],
)
def test_an_agent_that_strays_is_stopped_before_any_model_is_called(tk, upstream, fork, edit, where, shown):
    with pytest.raises(TracekitError, match=f"no longer follow order #1 {where}") as raised:
        fork(3, **edit)
    assert shown in str(raised.value)
    assert not upstream.received
    assert not forks_in(tk)


@pytest.mark.parametrize(
    ("stored", "edited", "is_followed"),
    [
        ("Where is order A17?", "Think first. Where is order A17?", True),
        ("Find the order. Task: track A17. Be brief.", "Be careful!\nJob: track A17. Never cancel.", True),
        ("Today is 2026-01-01. Ticket 8f3a. Track A17.", "Today is 2026-01-02. Ticket 77c1. Track A17.", True),
        ("Write a poem about the sea. Be brief.", "Write a poem about the sea. Rhyme.", True),
        ("Where is order A17?", "Where is order B2?", False),
        ("You help our many customers. Track A17.", "You help our many customers. Track B2.", False),
        ("My order is A17. Where is it?", "My order is A17. Cancel it.", False),
        ("Write a poem about the sea. Be brief.", "Write a poem about the war. Be brief.", False),
    ],
)
def test_an_edited_template_is_told_from_another_task(tk, stored, edited, is_followed):
    masks = Masks.parse(tk.project.secrets(), paths=[], patterns=[])
    before, after = (Opening.of([Message("user", text)], masks) for text in (stored, edited))
    used = words_in_arguments([Call("look", '{"order": "A17"}')])
    assert bool(before.kept_in(after, used)) == is_followed


def test_a_straying_agent_that_retries_for_ever_is_ended(fork):
    with pytest.raises(TracekitError, match="no longer follow"):
        fork(3, TASK="Where is B42?", RETRY="1")


def test_mistyped_text_to_replace_is_refused_before_any_model_is_called(upstream, fork):
    with pytest.raises(TracekitError, match=r"would change nothing.*'breif'"):
        fork(3, "--replace", "breif", "kind")
    assert not upstream.received
    fork(3, "--replace", "thorough", "kind", SYSTEM="Be thorough.")
    assert upstream.received[0].json["messages"][0]["content"] == "Be kind."


def test_another_question_at_the_first_round_is_warned_of(fork):
    assert "+ Where is B42?" in fork(1, TASK="Where is B42?")


def test_the_fork_of_an_unlabelled_run_takes_in_no_other_conversation(tk, upstream, fork):
    assert "began another conversation" in fork(3, scenario=None, status=3, LAST="Refund")
    [forked] = forks_in(tk)
    assert (len(forked.rounds), len(upstream.received)) == (3, 1)


def test_a_mask_or_the_live_round_lets_a_result_differ(upstream, fork):
    assert "differs" not in fork(3, "--mask-pattern", "lost|found", RESULT="lost")
    assert "the first live request differs" in fork(2, RESULT="lost")
    assert len(upstream.received) == 2


def test_the_model_and_the_text_are_replaced_in_live_requests_which_keep_only_their_own_reasoning(tk, upstream, fork):
    fork(2, "--model", "openai/gpt-4o-mini", "--replace", "brief", "kind", "--replace", "Look", "Read")
    last = upstream.received[-1].json
    assert (last["model"], last["messages"][0]["content"]) == ("gpt-4o-mini", "Be kind.")
    assert last["tools"][0]["function"]["description"] == "Read it up."
    assert ["reasoning_content" in message for message in last["messages"][2::2]] == [False, True]
    [forked] = forks_in(tk)
    assert [(round_.main, round_.turn) for round_ in forked.rounds] == [(True, 1)] * 3
    assert [call.result for call in forked.calls] == ["found", "found"]
    assert (forked.run.model, forked.gaps) == ("gpt-4o-mini", [])
    tk.grader("scenario: '*'\nchecks: [prompt_not_contains: be kind, prompt_not_contains: read it up]")
    assert [check.verdict for check in tk.project.evaluator().grade(forked).checks] == ["unknown", "unknown"]

    with pytest.raises(TracekitError, match="own client calls openai"):
        fork(2, "--model", "anthropic/claude-sonnet-4-5")


def test_each_conversation_gets_its_own_rounds_in_any_order_and_no_retried_failure(tk, upstream, fork):
    failures = [web.Response(status=500)]

    async def failing_once(request, body):
        return failures.pop() if failures else await upstream.as_model(request, body)

    upstream.handler = failing_once
    fork(8, recorded={"FIRST": "stock prices"}, FIRST="prices stock")
    assert [received.json["messages"][1]["content"] for received in upstream.received] == ["Where is A17?"] * 2
    [forked] = forks_in(tk)
    assert (len(forked.rounds), forked.run.retries) == (9, 0)


def test_the_workspace_reaches_the_same_state_and_the_cap_counts_only_live_rounds(tk, upstream, fork):
    tk.write("desk/notes.txt", "")
    fork(3, "--max-cost", 0.0001, recorded={"NOTES": "1"}, record_options=("--workspace", "desk"), NOTES="1")
    parent, forked = tk.transcripts()
    assert forked.detail.workspace.diff == parent.detail.workspace.diff
    assert (tk.path / "desk/notes.txt").read_text() == ""

    assert "the cap is" in fork(2, "--max-cost", 0.0001, status=3)
    assert len(upstream.received) == 1


def thought(dialect, text):
    """Return a turn of the model's with its reasoning, and the same turn as another model is to get it."""
    if dialect == "anthropic":
        said = {"type": "text", "text": "Looking."}
        thinking = {"type": "thinking", "thinking": text, "signature": text}
        return [{"role": "assistant", "content": [thinking, said]}], [{"role": "assistant", "content": [said]}]
    if dialect == "responses":
        call = {"type": "function_call", "call_id": text}
        return [{"type": "reasoning", "encrypted_content": text}, call | {"id": "fc_1"}], [call]
    unsigned = {"functionCall": {}, "thoughtSignature": "skip_thought_signature_validator"}
    return [{"parts": [unsigned | {"thoughtSignature": text}]}], [{"parts": [unsigned]}]


@pytest.mark.parametrize("dialect", ["anthropic", "responses", "gemini"])
def test_only_the_parents_reasoning_is_dropped(dialect):
    inherited, without_reasoning = thought(dialect, "old")
    body = json.dumps({"history": inherited}).encode()
    stored = Exchange(started_at=0, provider="any", method="POST", path="/", request_pieces=[body])
    history = inherited + thought(dialect, "new")[0]
    drop_reasoning(history, reasoning_sent_in([stored]))
    assert history == without_reasoning + thought(dialect, "new")[0]
