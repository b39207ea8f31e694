"""It makes no difference to a replay when Claude Code hears that a background agent has ended."""

import asyncio
from itertools import permutations

import httpx
import pytest

import tracekit
from tests.replay.stored_run import Run, body_of, called, masks_of, result, stored_exchange
from tests.support.chat import asks, user
from tracekit.replay import order
from tracekit.replay.notifications import Notifications

OLD_AGENT = "a4de46aeac5988f33"
NEW_AGENT = "aa3416ef68e447516"
CACHED = {"cache_control": {"type": "ephemeral"}}
TOOLS_USED = "<tools-used-before-summary>Read</tools-used-before-summary>"
TOKENS_LEFT = "\n\n<system-reminder>\n<total_tokens>900 tokens left</total_tokens>\n</system-reminder>"


def notification(agent, status="completed"):
    return (
        "[SYSTEM NOTIFICATION - NOT USER INPUT]\nThis is an automated background-task event.\n\n"
        f"<task-notification>\n<task-id>{agent}</task-id>\n<tool-use-id>launch</tool-use-id>\n"
        f"<status>{status}</status>\n<result>Line <b>2</b></result>\n</task-notification>"
    )


def reminder(text):
    return f"<system-reminder>\n{text}\n</system-reminder>"


def launched(agent):
    output = f"agentId: {agent} (internal ID)\noutput_file: /tmp/x/tasks/{agent}.output"
    return [user("Fix add"), called("launch"), result("launch", output), called("test")]


def said(text):
    return {"role": "assistant", "content": [{"type": "text", "text": text}]}


def own_turn(agent):
    blocks = [reminder(TOOLS_USED) + "\n", reminder(notification(agent))]
    return {"role": "user", "content": [{"type": "text", "text": text} for text in blocks]}


def not_yet(agent):
    return [*launched(agent), result("test", "ok" + TOKENS_LEFT, **CACHED)]


def as_message(agent, status="completed"):
    block = {"type": "text", "text": f"{TOOLS_USED}\n{notification(agent, status)}", **CACHED}
    return [*launched(agent), result("test", "ok" + TOKENS_LEFT), {"role": "system", "content": [block]}]


def in_result(agent):
    return [*launched(agent), result("test", f"ok\n\n{reminder(notification(agent))}{TOKENS_LEFT}", **CACHED)]


def as_block(agent):
    message = result("test", "ok" + TOKENS_LEFT)
    message["content"] += own_turn(agent)["content"]
    return [*launched(agent), message]


@pytest.mark.parametrize(("stored", "sent"), list(permutations([not_yet, as_message, in_result, as_block], 2)))
def test_a_request_matches_wherever_its_notification_is(stored, sent):
    assert Run([(stored(OLD_AGENT), "Done")]).answer(sent(NEW_AGENT)) == "Done"


def test_a_task_that_ends_in_another_way_is_a_miss():
    assert "<status>failed" in Run([(as_message(OLD_AGENT), "Done")]).miss(as_message(NEW_AGENT, "failed"))


def test_a_task_that_failed_on_an_earlier_miss_gets_no_diff_of_its_own():
    run = Run([(as_message(OLD_AGENT), "Done")])
    assert run.miss([user("Something else")])
    sent = as_message(NEW_AGENT, "failed")
    [block] = sent[-1]["content"]
    block["text"] = block["text"].replace("Line <b>2</b>", "API Error: 400 tracekit replay: no stored response")
    assert not run.miss(sent)


def test_a_task_that_was_still_running_may_now_end_but_not_fail():
    run = Run([(not_yet(OLD_AGENT), "Done")])
    assert "<status>failed" in run.miss(as_message(NEW_AGENT, "failed"))
    assert run.answer(as_message(NEW_AGENT)) == "Done"


def test_what_a_monitor_printed_counts_however_it_is_shared_among_notifications():
    def watched(task, *events):
        told = [
            f"<task-notification><task-id>{task}</task-id><event>{text}</event></task-notification>" for text in events
        ]
        return [
            user("Go"),
            called("watch"),
            result("watch", f"Monitor started (task {task}, expires"),
            *map(user, told),
        ]

    run = Run([(watched("bq35iargq", '10:01 "db" up\n10:02 ready'), "Stop bq35iargq")], patterns=[r"\d\d:\d\d"])
    assert "lost" in run.miss(watched("bagc79hak", '11:01 "db" lost', "11:02 ready"))
    assert run.answer(watched("bagc79hak", '11:01 "db" up', "11:02 ready")) == "Stop bagc79hak"


def test_another_client_has_no_notifications():
    run = Run([(in_result(OLD_AGENT), "Done")], client="Anthropic/Python 1.0")
    assert "Against the nearest" in run.miss(not_yet(OLD_AGENT))


def test_what_stands_beside_a_notification_still_counts():
    sent = in_result(NEW_AGENT)
    sent[-1]["content"][0]["content"] = "not " + sent[-1]["content"][0]["content"]
    assert "+ not ok" in Run([(in_result(OLD_AGENT), "Done")]).miss(sent)


def test_a_call_in_a_message_that_has_no_content_still_counts():
    run = Run([([*not_yet(OLD_AGENT), asks(("pay", {"sum": 5}))], "Done")])
    assert "arguments" in run.miss([*not_yet(NEW_AGENT), asks(("pay", {"sum": 6}))])


def test_a_notification_that_began_a_turn_gets_that_turns_answer():
    def late(agent):
        return [*not_yet(agent), said("Waiting"), own_turn(agent)]

    run = Run([(not_yet(OLD_AGENT), "Waiting"), (late(OLD_AGENT), "Done")])
    assert [run.answer(not_yet(NEW_AGENT)), run.answer(late(NEW_AGENT))] == ["Waiting", "Done"]


def test_a_notification_that_now_comes_after_the_answer_gets_it_again_and_the_run_goes_on():
    run = Run([(as_message(OLD_AGENT), "Done"), ([*as_message(OLD_AGENT), said("Done"), user("Thanks")], "Welcome")])
    history = not_yet(NEW_AGENT)
    for _ in range(3):
        assert run.answer(history) == "Done"
        history += [said("Done"), own_turn(NEW_AGENT)]
    assert "+ Thank you" in run.miss([*history, said("Done"), user("Thank you")])
    assert run.answer([*history, said("Done"), user("Thanks")]) == "Welcome"


def call_at(second, agent="", messages=()):
    stored = stored_exchange(list(messages), "")
    stored.started_at = second
    stored.chunks = [(100, 1)]
    stored.request_headers = [("x-claude-code-agent-id", agent)] if agent else []
    return stored


def answered_in_order(exchanges, asked, *, gives_up=False):
    """Ask for some exchanges one after another, without waiting. Returns the seconds of those answered, in order."""

    async def replay():
        recorded_order = order.RecordedOrder(exchanges, Notifications(exchanges, masks_of()).first_told)
        answered = []

        async def ask(exchange):
            await recorded_order.wait_for_turn(exchange)
            answered.append(exchange.started_at)

        tasks = []
        for exchange in asked:
            tasks.append(asyncio.create_task(ask(exchange)))
            await asyncio.wait(tasks, timeout=0.02)
        if gives_up:
            recorded_order.give_up()
        await asyncio.gather(*tasks)
        return answered

    return asyncio.run(replay())


def test_a_parent_does_not_run_ahead_of_the_agent_whose_edits_it_had():
    exchanges = [call_at(1), call_at(2, OLD_AGENT), call_at(3, messages=as_message(OLD_AGENT))]
    first, agents, told = exchanges
    assert answered_in_order(exchanges, [first, told, agents]) == [1, 2, 3]


def test_an_agent_does_not_end_before_its_parent_has_made_the_requests_that_did_not_know():
    exchanges = [call_at(1), call_at(2, OLD_AGENT), call_at(3), call_at(4), call_at(5, messages=as_message(OLD_AGENT))]
    answered = answered_in_order(exchanges, exchanges)
    assert answered.index(3) < answered.index(2) < answered.index(5)


def test_a_request_that_is_never_made_holds_nothing_up_for_long_or_after_a_miss(monkeypatch):
    exchanges = [call_at(1, OLD_AGENT), call_at(2, messages=as_message(OLD_AGENT))]
    monkeypatch.setattr(order, "PATIENCE_SECONDS", 0.01)
    assert answered_in_order(exchanges, exchanges[1:]) == [2]
    monkeypatch.setattr(order, "PATIENCE_SECONDS", 3600)
    assert answered_in_order(exchanges, exchanges[1:], gives_up=True) == [2]


def test_the_store_keeps_the_header_that_tells_the_agents_apart(tk, upstream):
    with tracekit.recording("s") as session:
        url = session.env["ANTHROPIC_BASE_URL"] + "/v1/messages"
        httpx.post(url, content=body_of([user("Look")]), headers={"x-claude-code-agent-id": OLD_AGENT})
    [stored] = tk.exchanges()
    assert ("x-claude-code-agent-id", OLD_AGENT) in stored.request_headers
