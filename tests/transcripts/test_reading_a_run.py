"""The rules that turn traffic and imported messages into conversations, rounds and turns."""

import pytest

from tests.support.chat import asks, offered, result, run, said, system, used, user
from tests.support.traffic import chat, exchange, store_traffic
from tests.support.upstream import Says, anthropic_body, openai_stream

TOOLS = [offered("search")]
AGENT = system("You are an agent.")
SEARCH = asks(("search", {"q": "x"}))


def calls(transcript):
    return [(call.name, call.result) for call in transcript.calls]


def turns(transcript):
    return [round_.turn for round_ in transcript.rounds]


def test_a_tool_loop_is_one_turn_and_a_new_question_another(tk):
    first = [AGENT, user("find x")]
    second = [*first, SEARCH, result("found")]
    third = [*second, said("Found."), user("thanks"), user("bye")]
    [transcript] = store_traffic(
        tk, chat(first, SEARCH, TOOLS), chat(second, said("Found."), TOOLS), chat(third, said("Bye."))
    )
    assert (turns(transcript), calls(transcript), transcript.reply) == ([1, 1, 2], [("search", "found")], "Bye.")
    assert (transcript.turn(1).reply, len(transcript.messages), transcript.run.input_tokens) == ("Found.", 8, 300)
    assert [message.text for message in transcript.turn(-1).prompt][-2:] == ["thanks", "bye"]


def test_a_few_shot_call_is_prompt_and_not_behaviour(tk):
    prompt = [AGENT, user("example"), SEARCH, result("example result"), said("Done."), user("real")]
    [transcript] = store_traffic(tk, chat(prompt, said("No tools needed."), TOOLS))
    assert (calls(transcript), turns(transcript)) == ([], [1])
    assert [message.seeded for message in transcript.messages] == [False, True, True, True, True, False, False]


def test_an_agent_that_rewrites_its_history_has_its_last_toolless_answer_as_the_reply(tk):
    def trimmed(count):
        return [AGENT, user(f"[System: {count} earlier messages are no longer shown.]"), user("how many rows?")]

    [transcript] = store_traffic(
        tk,
        chat([system("Summarize this."), user("…")], said("They talked about rows.")),
        *(chat(trimmed(count), SEARCH, TOOLS) for count in (22, 24, 26)),
        chat([AGENT, user("it has 4 million rows"), said("Noted."), user("how many rows?")], said("4 million.")),
    )
    assert (transcript.reply, turns(transcript), len(transcript.calls)) == ("4 million.", [1] * 5, 3)
    assert [round_.main for round_ in transcript.rounds] == [False, True, True, True, True]


def test_a_reply_that_is_trimmed_away_still_happened(tk):
    [transcript] = store_traffic(
        tk, chat([AGENT, user("one")], said("First.")), chat([AGENT, user("two")], said("Second."))
    )
    assert [(round_.turn, round_.text) for round_ in transcript.rounds] == [(1, "First."), (2, "Second.")]


def test_the_same_words_from_the_user_begin_a_new_turn_each_time(tk):
    history = [user("yes"), said("Sure?"), user("yes")]
    [transcript] = store_traffic(
        tk,
        chat(history[:1], said("Sure?")),
        chat(history, said("Really?")),
        chat([*history[2:], said("Really?"), user("yes")], said("Done.")),
    )
    assert turns(transcript) == [1, 2, 3]


def test_with_no_history_a_question_that_comes_again_begins_a_turn(tk):
    asked = ["a", "yes", "b", "yes"]
    [transcript] = store_traffic(tk, *(chat([AGENT, user(text)], said(f"Answer {n}.")) for n, text in enumerate(asked)))
    assert turns(transcript) == [1, 2, 3, 4]


def test_a_side_request_is_not_the_reply_of_an_agent_whose_only_call_failed(tk):
    [transcript] = store_traffic(
        tk, chat([system("Write a title."), user("a")], said("Title")), chat([AGENT, user("a")], 500)
    )
    assert (transcript.reply, transcript.run.complete) == ("", False)


def test_a_failed_call_that_was_retried_does_not_count_as_a_round(tk):
    second = [user("a"), said("A."), user("b")]
    [transcript] = store_traffic(
        tk, chat(second[:1], said("A.")), chat(second, 429), chat(second, 500), chat(second, said("B."))
    )
    assert (turns(transcript), transcript.run.retries, transcript.run.complete) == ([1, 2], 2, True)
    assert [step.ended for step in transcript.detail.steps] == ["whole", "failed", "failed", "whole"]


def test_a_run_whose_last_call_failed_is_incomplete(tk):
    [transcript] = store_traffic(tk, chat([user("a")], SEARCH), chat([user("a"), SEARCH, result("r")], 500))
    assert (transcript.run.model_calls, calls(transcript)) == (1, [("search", "r")])
    assert "last model call failed (status 500: no)" in transcript.run.incomplete


def test_what_a_cut_stream_said_is_kept(tk):
    stream = b"".join(openai_stream(Says("", [("delete", {"path": "/a/long/path"})]))[:3])
    [transcript] = store_traffic(
        tk, exchange("/v1/chat/completions", {"messages": [user("a")]}, stream, transfer="cut")
    )
    assert [(call.name, call.partial) for call in transcript.calls] == [("delete", True)]
    assert "was cut" in transcript.run.incomplete


def test_a_sub_agents_calls_count_but_its_text_is_not_the_reply(tk):
    delegate = asks(("task", {}))
    helper = [system("You are a helper."), user("look")]
    [transcript] = store_traffic(
        tk,
        chat([AGENT, user("go")], delegate, TOOLS),
        chat(helper, SEARCH, TOOLS),
        chat([*helper, SEARCH, result("x")], said("Helper's words."), TOOLS),
        chat([AGENT, user("go"), delegate, result("done")], said("Agent's words."), TOOLS),
        chat([system("Write a title."), user("go")], 500),
    )
    assert (calls(transcript), transcript.reply, transcript.run.complete) == (
        [("task", "done"), ("search", "x")],
        "Agent's words.",
        True,
    )


def test_a_simulated_user_is_not_the_agent(tk):
    tk.write("tracekit.toml", '[roles]\nuser = "You are a customer"')
    customer = [system("You are a customer."), user("Hi!")]
    [transcript] = store_traffic(
        tk, chat(customer, asks(("complain", {})), TOOLS, "small"), chat([AGENT, user("Refund")], said("No."))
    )
    assert (transcript.reply, calls(transcript), transcript.run.model, transcript.run.input_tokens) == (
        "No.",
        [],
        "gpt-4o",
        100,
    )


def test_with_no_tools_the_longest_conversation_is_the_main_one(tk):
    [transcript] = store_traffic(
        tk,
        chat([AGENT, user("a")], said("A.")),
        chat([AGENT, user("a"), said("A."), user("b")], said("B.")),
        chat([system("Write a title."), user("a")], said("Title")),
    )
    assert transcript.reply == "B."


def test_text_sent_along_with_tool_results_begins_no_turn(tk):
    first = anthropic_body(Says("", [("search", {})]))
    results = [
        {"type": "tool_result", "tool_use_id": first["content"][0]["id"], "content": "r"},
        {"type": "text", "text": "A reminder."},
    ]
    history = [
        user([{"type": "text", "text": "go", "cache_control": {}}]),
        {"role": "assistant", "content": first["content"]},
        user(results),
    ]
    [transcript] = store_traffic(
        tk,
        exchange("/v1/messages", {"messages": [user("go")]}, first),
        exchange("/v1/messages", {"messages": history}, anthropic_body(Says("Done."))),
    )
    assert (turns(transcript), calls(transcript)) == ([1, 1], [("search", "r")])


def test_results_are_paired_when_the_client_gives_the_calls_other_ids(tk):
    made = asks(("a", {}), ("b", {}))
    echoed = asks(("a", {}), ("b", {}))
    for call in echoed["tool_calls"]:
        call["id"] += "-own"
    history = [user("go"), echoed, result("of b", "c2-own"), result("of a", "c1-own")]
    [transcript] = store_traffic(tk, chat(history[:1], made), chat(history, said("Done.")))
    assert calls(transcript) == [("a", "of a"), ("b", "of b")]


def test_unlabelled_traffic_is_split_by_conversation(tk):
    one = [AGENT, user("one")]
    two = [AGENT, user("two")]
    transcripts = store_traffic(
        tk,
        exchange("/v1/models", b"", {"data": []}, method="GET"),
        chat(one, SEARCH),
        chat(two, 429),
        chat(two, SEARCH),
        chat([*two, SEARCH, result("2")], said("<think>hm</think>Two.")),
        chat([*one, SEARCH, result("1")], said("One.")),
        chat([*two, SEARCH, result("2"), said("Two."), user("more")], said("More.")),
        scenario=None,
    )
    assert [
        (transcript.run.scenario, calls(transcript), transcript.reply, len(transcript.detail.steps))
        for transcript in transcripts
    ] == [
        ("unlabelled", [("search", "1")], "One.", 3),
        ("unlabelled", [("search", "2")], "More.", 4),
    ]


def test_identical_unlabelled_trials_stay_apart(tk):
    first = [user("go")]
    second = [user("go"), SEARCH, result("r")]
    transcripts = store_traffic(
        tk, *(chat(first, SEARCH) for _ in range(3)), *(chat(second, said("Done.")) for _ in range(3)), scenario=None
    )
    assert [transcript.run.model_calls for transcript in transcripts] == [2, 2, 2]


@pytest.mark.parametrize(
    ("messages", "facts", "stalled"),
    [
        (used("a") * 3, {}, True),
        ([*used("a") * 2, asks(("a", {}))], {}, True),
        (used("a") * 2, {}, False),
        ([*used("a"), *used("a", gives="new"), *used("a")], {}, False),
        ([*used("a"), *used("a", {"page": 2}), *used("a")], {}, False),
        (used("a") * 3, {"stalled": False}, False),
        ([said("Hi")], {"stalled": True}, True),
    ],
)
def test_a_run_is_stalled_by_its_fact_or_else_by_three_identical_rounds(tk, messages, facts, stalled):
    assert tk.add(run(user("go"), messages, facts=facts))[0].stalled is stalled


def test_an_imported_run_pairs_a_reused_call_id_with_the_latest_call(tk):
    tk.add(run(user("go"), asks(("a", {})), used("b", gives="of b")))
    assert calls(tk.transcripts()[0]) == [("a", None), ("b", "of b")]
