"""The habits of real clients, in the smallest traffic that shows each."""

import json

import pytest

from tests.support.chat import asks, result, said, user
from tests.support.dialects import responses_body
from tests.support.traffic import chat, exchange, store_traffic
from tests.support.upstream import Says, anthropic_body

LOOK = Says("Let me look.", [("weather", {"city": "Oslo"})])


def claude(messages, text, system="You are Claude Code.", tools=({"name": "Bash"},), **fields):
    billing = {"type": "text", "text": f"x-anthropic-billing-header: cc_version={len(messages)}"}
    request = {"system": [billing, {"type": "text", "text": system}], "messages": messages, "tools": list(tools)}
    return exchange("/v1/messages?beta=true", request, anthropic_body(Says(text)), **fields)


def responses(items, answer, **fields):
    return exchange("/v1/responses", {"model": "gpt-4o", "input": items, **fields}, answer)


def output_for(answer):
    return {"type": "function_call_output", "call_id": answer["output"][-1]["call_id"], "output": "21 C"}


def main_rounds(transcript):
    return [(round_.turn, round_.text) for round_ in transcript.rounds if round_.main]


def test_titles_suggestions_and_summaries_of_claude_code_are_set_apart(tk):
    first = [user("one"), said("One.")]
    second = [*first, user("two"), said("Two.")]
    summarised = [user("This session is being continued. three")]
    suggest = user("[SUGGESTION MODE: Suggest what the user might type next.]")
    [transcript] = store_traffic(
        tk,
        exchange("/api/hello", b"", b"", 404, "HEAD"),
        claude([user("one")], "A title", "Write a title.", ()),
        claude(first[:1], "One."),
        claude([*first, suggest], "try two"),
        exchange("/v1/messages/count_tokens", {"messages": first}, {"input_tokens": 5}),
        claude(second[:3], "Two."),
        claude([*second, user("CRITICAL: Respond with TEXT ONLY. Do NOT call any tools.")], "<summary>"),
        claude(summarised, "Three."),
        claude([*summarised, said("Three."), suggest], "", status=529),
    )
    assert main_rounds(transcript) == [(1, "One."), (2, "Two."), (3, "Three.")]
    assert (transcript.reply, transcript.run.model_calls, transcript.run.complete) == ("Three.", 6, True)
    assert [message.text for message in transcript.messages].count("One.") == 1


def test_codex_warms_up_and_declares_its_tools_in_the_input(tk):
    warm = responses_body(Says())
    first = responses_body(Says("", [("exec", "ls")]))
    tools = [{"type": "namespace", "name": "functions", "tools": [{"type": "custom", "name": "exec"}]}]
    items = [
        {"type": "additional_tools", "role": "developer", "tools": tools},
        {"role": "developer", "content": "Codex"},
    ]
    [transcript] = store_traffic(
        tk,
        responses([], warm, generate=False),
        responses([*items, user("go")], first, previous_response_id=warm["id"]),
        responses([output_for(first)], responses_body(Says("Done.")), previous_response_id=first["id"]),
        scenario=None,
    )
    assert [(message.role, message.text) for message in transcript.prompt] == [("system", "Codex"), ("user", "go")]
    assert [[tool.name for tool in transcript.offered(round_)] for round_ in transcript.rounds] == [["exec"]] * 2
    assert [(call.args, call.result) for call in transcript.calls] == [({"input": "ls"}, "21 C")]


def test_the_vercel_sdk_refers_to_replies_by_id(tk):
    first = responses_body(LOOK)
    second = responses_body(Says("Sunny."))
    history = [
        user("go"),
        *({"type": "item_reference", "id": item["id"]} for item in first["output"]),
        output_for(first),
    ]
    later = [*history, {"type": "item_reference", "id": second["output"][0]["id"]}, user("thanks")]
    [transcript] = store_traffic(
        tk,
        responses(history[:1], first),
        responses(history, second),
        responses(later, responses_body(Says("Bye."))),
        scenario=None,
    )
    assert main_rounds(transcript) == [(1, "Let me look."), (1, "Sunny."), (2, "Bye.")]
    assert transcript.calls[0].result == "21 C" and not [message for message in transcript.messages if message.seeded]


@pytest.mark.parametrize("link", ["previous_response_id", "conversation"])
def test_interleaved_chains_that_the_server_keeps_are_each_one_conversation(tk, link):
    firsts = {name: responses_body(LOOK) for name in "ab"}
    opening = {name: {link: name} if link == "conversation" else {} for name in firsts}
    transcripts = store_traffic(
        tk,
        *(responses(name, answer, **opening[name]) for name, answer in firsts.items()),
        *(
            responses([output_for(answer)], responses_body(Says(name)), **opening[name] or {link: answer["id"]})
            for name, answer in firsts.items()
        ),
        scenario=None,
    )
    assert [
        (transcript.prompt[0].text, transcript.calls[0].result, transcript.reply) for transcript in transcripts
    ] == [
        ("a", "21 C", "a"),
        ("b", "21 C", "b"),
    ]


def test_a_client_may_go_on_from_what_an_error_said_that_the_model_wrote(tk):
    repaired = [user("go"), asks(("t", "{bad")), result("Fix the arguments.")]
    [transcript] = store_traffic(tk, chat(repaired[:1], 400), chat(repaired, said("Done.")), scenario=None)
    assert (transcript.reply, transcript.calls, transcript.run.complete) == ("Done.", [], True)


def test_a_background_call_counts_once_with_the_answer_that_was_fetched(tk):
    done = responses_body(Says("Done."))
    queued = done | {"status": "queued", "background": True, "output": [], "usage": None}
    fetches = [
        exchange(f"/v1/responses/{done['id']}", b"", json.dumps(body).encode(), method="GET")
        for body in (queued, done, done)
    ]
    [transcript] = store_traffic(tk, responses("go", queued), *fetches)
    assert (transcript.reply, transcript.run.model_calls, transcript.run.input_tokens, transcript.run.complete) == (
        "Done.",
        1,
        100,
        True,
    )
