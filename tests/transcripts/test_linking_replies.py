"""Replies that only later requests settle: choices, prefills, approvals and audio."""

import pytest

from tests.support.chat import user
from tests.support.traffic import exchange, store_traffic
from tracekit.core.settings import Settings
from tracekit.transcripts.linking import MessageKeys, link_traffic
from tracekit.transcripts.traffic import decode_all

DROP = {"role": "assistant", "tool_calls": [{"id": "c1", "function": {"name": "drop", "arguments": "{}"}}]}
DROPPED = {"role": "tool", "tool_call_id": "c1", "content": "gone"}


def said(text, **fields):
    return {"role": "assistant", "content": text, **fields}


def chat(messages, *answers):
    choices = [{"index": index, "message": answer, "finish_reason": "stop"} for index, answer in enumerate(answers)]
    return exchange("/v1/chat/completions", {"model": "m", "messages": messages}, {"choices": choices})


def linked(*exchanges):
    return [call for _, call in link_traffic(decode_all(exchanges), MessageKeys(), Settings())]


def test_the_choice_that_is_echoed_or_acted_on_is_the_reply():
    for history in ([user("Q"), DROP, DROPPED], [user("Q"), DROPPED]):
        first, _ = linked(chat([user("Q")], said("Which?"), DROP), chat(history, said("Done")))
        assert ([call.name for call in first.reply.calls], first.reply.gaps) == (["drop"], ())


def test_choices_that_differ_are_a_gap_if_nothing_shows_which_was_used():
    def hidden(*answers):
        [call] = linked(chat([user("Q")], *answers))
        return [gap.hides for gap in call.reply.gaps]

    assert hidden(said("A"), DROP) == [("calls", "text")]
    assert hidden(said("A"), said("B")) == [("text",)]
    assert hidden(said("A"), said("A")) == []


def test_a_prefill_begins_the_reply_and_is_echoed_with_it():
    opening = chat([user("Q"), said("{", partial=True)], said('"a": 1}'))
    first, again, then = linked(opening, opening, chat([user("Q"), said('{"a": 1}'), user("More")], said("No")))
    assert first.reply.reply == '{"a": 1}'
    assert again.parent is None
    assert then.parent is first


def test_an_echo_that_the_model_goes_on_with_is_no_prefill():
    first, second = linked(chat([user("Q")], said("One")), chat([user("Q"), said("One", prefix=True)], said(" two")))
    assert (second.parent, second.reply.reply) == (first, None)


def test_an_audio_answer_is_echoed_by_its_id():
    first, second = linked(
        chat([user("Q")], said(None, audio={"id": "a1", "transcript": "Yes"})),
        chat([user("Q"), said(None, audio={"id": "a1"}), user("More")], said("No")),
    )
    assert second.parent is first


def test_an_approved_request_and_its_call_are_one_call():
    call = {"name": "push", "arguments": "{}"}
    asked = call | {"type": "mcp_approval_request", "id": "ask"}
    ran = call | {"type": "mcp_call", "id": "run", "approval_request_id": "ask", "output": "pushed"}
    approval = {"type": "mcp_approval_response", "approval_request_id": "ask", "approve": True}
    first, second = linked(
        exchange("/v1/responses", {"input": "Q"}, {"id": "r1", "output": [asked]}),
        exchange("/v1/responses", {"input": [approval], "previous_response_id": "r1"}, {"id": "r2", "output": [ran]}),
    )
    assert [(made.name, made.result, made.ok) for made in first.reply.calls] == [("push", "pushed", True)]
    assert second.reply.calls == ()


def test_a_summary_of_the_older_history_is_an_aside_even_with_its_own_system_prompt():
    history = [user("Q"), said("A")]
    prompt = user("First, reason in your scratchpad. Then, generate the <state_snapshot>.")
    first, _, summary = linked(
        chat(history[:1], history[1]),
        chat([*history, user("More")], said("B")),
        chat([{"role": "system", "content": "Summarise."}, *history, prompt], said("S")),
    )
    assert (summary.parent, summary.is_aside) == (first, True)


def test_history_that_no_message_shows_is_a_gap():
    traffic = decode_all(
        [
            chat([user("Q")], said("A")),
            chat([user("Q"), said(["A", {"type": "odd"}]), user("More")], said("B")),
            exchange("/v1/responses", {"input": "Q", "previous_response_id": "elsewhere"}, {"output": []}),
        ]
    )
    kinds = [[gap.kind for gap in decoded.gaps] for decoded, _ in link_traffic(traffic, MessageKeys(), Settings())]
    assert kinds == [[], ["unknown-content"], ["missing"]]


BEGUN = exchange("/v1/conversations", {}, {"id": "conv_1", "object": "conversation"})


@pytest.mark.parametrize(
    ("before", "request_fields", "is_gap"),
    [
        ([], {"conversation": "conv_1"}, True),
        ([BEGUN], {"conversation": "conv_1"}, False),
        ([], {"input": [{"type": "item_reference", "id": "msg_0"}, user("And now?")]}, True),
    ],
)
def test_history_that_the_server_kept_from_outside_the_run_hides_the_prompt(tk, before, request_fields, is_gap):
    output = [{"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Fine."}]}]
    response = {"id": "resp_1", "object": "response", "status": "completed", "output": output}
    call = exchange("/v1/responses", {"model": "m", "input": "And now?"} | request_fields, response)
    [transcript] = store_traffic(tk, *before, call)
    assert any("prompt" in gap.hides for gap in transcript.gaps) == is_gap
