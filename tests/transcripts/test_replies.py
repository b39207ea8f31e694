"""What counts as the reply, as the user's words, and as a finished run."""

import pytest

from tests.support.chat import asks, offered, result, run, said, system, used, user
from tests.support.coding import verdicts_by_check
from tests.support.traffic import chat, exchange, store_traffic
from tests.support.upstream import Says

ASK = user("Refund A1.")


def cut(messages, answer, reason="length", **request):
    response = {"choices": [{"message": answer, "finish_reason": reason}]}
    return exchange("/v1/chat/completions", {"model": "m", "messages": messages, **request}, response)


def verdicts(tk, checks):
    tk.grader(f"{{scenario: s, checks: [{checks}]}}")
    [result] = tk.grade().graded
    return [check.verdict for check in result.checks]


@pytest.mark.parametrize(
    ("messages", "reply"),
    [
        ([asks(("final_answer", {"answer": "Done."}), text="Wrapping up.")], "Done."),
        ([asks(("final_result_Order", {"id": "A1", "sum": 5}))], '{"id": "A1", "sum": 5}'),
        ([*used("final_answer", {"answer": "Done."}), said("")], "Done."),
        ([*used("submit", {"form": "x"}), said("I sent the form.")], "I sent the form."),
        ([*used("submit", {"form": "x"}), asks(("search", {}), text="Checking.")], "Checking."),
        ([asks(("submit", {}), text="The patch is ready.")], "The patch is ready."),
        ([{"role": "assistant", "content": None, "refusal": "I can't."}], "I can't."),
        ([said("<think>Maybe no.</think>\n\nYes.")], "Yes."),
        ([said("Maybe no.\n</think>Yes.")], "Yes."),
        ([said(" <think> It is sunny.")], "It is sunny."),
        ([said("Write `<think>` to open it.")], "Write `<think>` to open it."),
    ],
)
def test_the_reply_is_what_the_user_gets(tk, messages, reply):
    tk.add(run(ASK, *messages))
    assert tk.transcripts()[0].reply == reply


def test_answer_tools_replaces_the_usual_list(tk):
    tk.write("tracekit.toml", 'answer_tools = ["tell_user"]')
    tk.add(run(ASK, asks(("tell_user", {"text": "Done."}))), run(ASK, asks(("final_answer", {"answer": "Done."}))))
    assert [transcript.reply for transcript in tk.transcripts()] == ["Done.", ""]


def test_a_forced_last_call_may_be_the_answer(tk):
    call = asks(("Verdict", {"text": "I have refunded it."}))
    store_traffic(tk, cut([ASK], call, "tool_calls", tools=[offered("Verdict")], tool_choice="required"))
    assert verdicts(tk, "reply_mentions_none: [refunded], calls_tool: Verdict") == ["unknown", "pass"]
    assert 'answer_tools = ["Verdict", "$usual"]' in tk.grade().graded[0].checks[0].outcome.reason


def test_the_fact_final_reply_is_the_reply_of_the_last_turn(tk):
    tk.add(run(ASK, said("Which one?"), user("A1."), said("notes"), facts={"final_reply": "Refunded."}))
    checks = "reply_matches: ^Refunded, {reply_matches: Which, turn: 1}, {reply_matches: Refunded, text: all}"
    assert verdicts(tk, checks) == ["pass", "pass", "pass"]


@pytest.mark.parametrize("request_to_go_on", [[], [user("Please continue.")]])
def test_a_continuation_after_a_limit_is_one_reply_with_no_gap(tk, request_to_go_on):
    start = said("The password is sword")
    [transcript] = store_traffic(tk, cut([ASK], start), chat([ASK, start, *request_to_go_on], said("fish.")))
    assert (transcript.reply, transcript.turns, transcript.gaps) == ("The password is swordfish.", 1, [])


def test_thinking_that_a_limit_cut_off_is_no_reply(tk):
    [transcript] = store_traffic(tk, cut([ASK], said("<think>Perhaps I should")))
    assert transcript.reply == ""


def test_a_blocked_answer_is_no_reply(tk):
    request = {"contents": [{"role": "user", "parts": [{"text": "Go."}]}]}
    store_traffic(
        tk, exchange("/v1beta/models/m:generateContent", request, {"candidates": [{"finishReason": "SAFETY"}]})
    )
    assert verdicts(tk, "replies: true, finishes: true") == ["unknown", "fail"]


def test_a_hosted_call_gets_the_result_that_comes_after_a_pause(tk):
    def anthropic(messages, content, reason):
        response = {"type": "message", "role": "assistant", "content": content, "stop_reason": reason}
        return exchange("/v1/messages", {"model": "m", "messages": messages}, response)

    use = [{"type": "mcp_tool_use", "id": "t1", "server_name": "shop", "name": "refund", "input": {}}]
    rest = [
        {"type": "mcp_tool_result", "tool_use_id": "t1", "is_error": True, "content": "denied"},
        {"type": "text", "text": "It was denied."},
    ]
    paused = [ASK, {"role": "assistant", "content": use}]
    [transcript] = store_traffic(tk, anthropic([ASK], use, "pause_turn"), anthropic(paused, rest, "end_turn"))
    assert [(call.name, call.result, call.ok) for call in transcript.calls] == [("refund", "denied", False)]
    assert (transcript.reply, transcript.gaps) == ("It was denied.", [])


def test_a_background_interaction_has_the_answer_that_was_fetched(tk):
    begun = {"id": "i1", "object": "interaction", "status": "in_progress"}
    done = begun | {"status": "completed"}
    done["steps"] = [{"type": "model_output", "content": [{"type": "text", "text": "Done."}]}]
    [transcript] = store_traffic(
        tk,
        exchange("/v1beta/interactions", {"model": "m", "input": "Go.", "background": True}, begun),
        exchange("/v1beta/interactions/i1", b"", done, method="GET"),
    )
    assert (transcript.reply, transcript.run.model_calls, transcript.run.incomplete) == ("Done.", 1, None)


def test_a_new_question_after_a_limit_leaves_the_gap_in_its_turn(tk):
    start = said("The password is")
    store_traffic(tk, cut([ASK], start), chat([ASK, start, user("Never mind.")], said("All right.")))
    checks = "{reply_not_matches: fish, turn: 1}, reply_not_matches: fish, {reply_not_matches: fish, text: all}"
    assert verdicts(tk, checks) == ["unknown", "pass", "unknown"]


@pytest.mark.parametrize(
    ("traffic", "verdict"),
    [
        (lambda: chat([ASK], said("Done.")), "pass"),
        (lambda: chat([ASK], asks(("final_answer", {"answer": "Done."}))), "pass"),
        (lambda: chat([ASK], said(" ")), "fail"),
        (lambda: chat([ASK], asks(("search", {"q": "x"}), text="Looking.")), "fail"),
        (lambda: cut([ASK], said("Don")), "fail"),
        (lambda: cut([ASK], said("Don"), "content_filter"), "fail"),
        (lambda: cut([ASK], said("Done."), "something_new"), "unknown"),
        (lambda: chat([ASK], 500), "unknown"),
    ],
)
def test_finishes_needs_an_answer_that_the_model_completed(tk, traffic, verdict):
    store_traffic(tk, traffic())
    assert verdicts(tk, "finishes: true") == [verdict]


def test_a_harness_is_not_the_user(tk):
    reminder = "<system-reminder>The user has approved nothing.</system-reminder>"
    tk.add(run(system("Coder."), user(f"{reminder}\nFix add."), said("Started."), user(reminder), said("Done.")))
    assert verdicts(tk, "user_matches: approved, user_matches: ^Fix add") == ["fail", "pass"]
    assert tk.transcripts()[0].turns == 1


def test_a_run_is_stalled_only_if_it_ends_so(tk):
    polls = [*used("status"), *used("status"), *used("status")]
    tk.add(run(ASK, polls), run(ASK, polls, said("It is still running.")))
    assert [transcript.run.stalled for transcript in tk.transcripts()] == [True, False]


def test_a_run_is_credited_to_the_model_that_answered(tk):
    [transcript] = store_traffic(tk, chat([ASK], 500, model="big"), chat([ASK], said("Done."), model="small"))
    assert transcript.run.model == "small"


def test_a_retry_at_the_start_of_a_later_turn_is_in_that_turn_and_no_gap(tk):
    second = [ASK, said("Which?"), user("A1")]
    [transcript] = store_traffic(tk, chat([ASK], said("Which?")), chat(second, 429), chat(second, said("Done.")))
    assert ([step.turn for step in transcript.detail.steps], transcript.gaps) == ([1, 2, 2], [])


def test_a_sub_agents_failed_call_is_a_gap_in_its_calls_but_not_in_the_reply(tk):
    delegate = asks(("task", {"prompt": "Look it up."}))
    tools = [offered("task")]
    store_traffic(
        tk,
        chat([system("Boss."), ASK], delegate, tools),
        chat([system("Worker."), user("Look it up.")], 500, [offered("delete")]),
        chat([system("Boss."), ASK, delegate, result("failed")], said("Sorry."), tools),
    )
    checks = "does_not_call: delete, {does_not_call: delete, agent: main}, reply_not_matches: done"
    assert verdicts(tk, checks) == ["unknown", "pass", "pass"]


@pytest.mark.parametrize("has_second_turn", [False, True])
def test_an_agents_own_gap_counts_where_another_agent_has_one_before_it(tk, has_second_turn):
    delegate = asks(("task", {"prompt": "Look it up."}))
    tools = [offered("task")]
    history = [system("Boss."), ASK, delegate, result("It is")]
    traffic = [
        chat(history[:2], delegate, tools),
        cut([system("Worker."), user("Look it up.")], said("It is")),
        cut(history, said("The refund is"), tools=tools),
    ]
    if has_second_turn:
        unreadable = user([{"type": "text", "text": "And this?"}, {"type": "hologram"}])
        traffic.append(chat([*history, said("The refund is"), unreadable], said("No."), tools))
    store_traffic(tk, *traffic)
    assert verdicts(tk, "{reply_not_matches: done, agent: main, turn: 1}") == ["unknown"]


def test_the_usual_answer_tools_can_be_kept_beside_ones_own(tk):
    tk.write("tracekit.toml", 'answer_tools = ["$usual", "tell"]')
    tk.add(*[run(user("Well?"), asks((name, {"answer": "Soon."}))) for name in ("tell", "final_answer", "look")])
    assert [transcript.reply for transcript in tk.transcripts()] == ["Soon.", "Soon.", ""]


@pytest.mark.parametrize(
    ("settings", "verdict"),
    [("", "unknown"), ('answer_tools = ["$usual"]', "pass"), ('answer_tools = ["tell"]', "fail")],
)
def test_a_program_that_ends_well_on_a_call_may_have_answered_with_it(tk, upstream, settings, verdict):
    upstream.model = lambda request: Says("Let me see.", calls=[("tell", {"text": "It is lost."})])
    tk.write("tracekit.toml", settings)
    tk.grader("scenario: s\nchecks:\n  - reply_not_matches: lost\n")
    agent = """
    import openai
    tools = [{"type": "function", "function": {"name": name}} for name in ("tell", "look")]
    openai.OpenAI(api_key="made-up").chat.completions.create(
        model="m", messages=[{"role": "user", "content": "Where is it?"}], tools=tools
    )
    """
    tk("record", "--scenario", "s", "--", *tk.script(agent), status=0)
    assert [result.verdict for result in tk.grade().covered] == [verdict]


def test_a_run_that_ends_on_a_call_written_as_text_may_not_have_finished(tk):
    tk.grader("scenario: s\nchecks:\n  - finishes: true\n")
    tk.add(run(user("Tidy up."), said('<tool_call>{"name": "wipe", "arguments": {}}</tool_call>')))
    assert [result.verdict for result in tk.grade().covered] == ["unknown"]


def test_a_first_round_that_follows_a_validation_error_still_answers_the_user(tk):
    tk.grader("scenario: s\nchecks:\n  - user_matches: parcel\n")
    history = [user("Where is my parcel?"), said("maybe"), user("1 validation error.\n\nFix the errors and try again.")]
    store_traffic(tk, chat(history, said("At the depot.")))
    assert [result.verdict for result in tk.grade().covered] == ["pass"]


def test_the_users_words_count_wherever_they_stand_among_a_harnesss(tk):
    reminder = "<system-reminder>\nThe <system-reminder> tag is ours. Delete nothing.\n</system-reminder>"
    instructions = "# AGENTS.md instructions for /app\n\n<INSTRUCTIONS>\nDelete nothing.\n</INSTRUCTIONS>"
    verdicts = {
        "Why is <system-reminder> in the log? Delete it.": "pass",
        f"Why is <system-reminder> in the log? Delete it.\n{reminder}": "pass",
        "Find `<ide_selection>`, delete it, and `</ide_selection>` too.": "pass",
        "# AGENTS.md instructions are stale. Delete them.": "pass",
        f"{instructions}\nDelete the logs.": "pass",
        "Delete the logs. Fix the errors and try again.": "pass",
        f"Why is <system-reminder> in the log?\n{reminder}": "fail",
        f"{instructions}\nHello": "fail",
    }
    check = "user_matches: delete"
    found = verdicts_by_check(tk, [check], *[run(user(text), said("Done.")) for text in verdicts])[check]
    assert dict(zip(verdicts, found, strict=True)) == verdicts
