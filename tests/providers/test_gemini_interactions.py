"""Gemini's Interactions API: its steps, its streams and the history that the server keeps."""

import pytest

from tests.support.traffic import exchange, store_traffic
from tests.support.upstream import sse
from tracekit.core.transcript import Usage
from tracekit.providers.decoding import decode

USAGE = {"total_input_tokens": 10, "total_tool_use_tokens": 5, "total_output_tokens": 2, "total_thought_tokens": 1}
CALL = {"type": "function_call", "id": "c1", "name": "refund", "arguments": {"order": "A17"}}
RESULT = {"type": "function_result", "call_id": "c1", "result": [{"type": "text", "text": "no"}], "is_error": True}
ANSWER = {"type": "model_output", "content": [{"type": "text", "text": "Sorry."}]}


def interaction(*steps, status="completed", events=None, **request):
    response = {"id": "i1", "model": "gemini-2.5-flash", "status": status, "usage": USAGE, "steps": list(steps)}
    if events:
        response = b"".join(sse([*events, {"event_type": "interaction.completed", "interaction": response}]))
    return exchange("/v1beta/interactions", {"model": "m", "input": "Refund A17.", **request}, response)


def start(index, **step):
    return {"event_type": "step.start", "index": index, "step": step}


def delta(index, **fields):
    return {"event_type": "step.delta", "index": index, "delta": fields}


def test_a_stream_reads_as_the_plain_response_does():
    code = {"type": "code_execution_call", "id": "x", "arguments": {"code": "1"}}
    output = {"type": "code_execution_result", "call_id": "x", "result": "one"}
    events = [
        start(0, type="code_execution_call", id="x"),
        delta(0, type="code_execution_call", arguments={"code": "1"}),
        start(1, type="code_execution_result", call_id="x"),
        delta(1, type="code_execution_result", result="one"),
        start(2, type="model_output"),
        delta(2, type="text", text="Sor"),
        delta(2, type="text", text="ry."),
        start(3, **{**CALL, "arguments": {}}),
        delta(3, type="arguments_delta", arguments='{"order":'),
        delta(3, type="arguments_delta", arguments='"A17"}'),
    ]
    plain = decode(interaction(code, output, ANSWER, CALL)).response
    assert decode(interaction(events=events)).response.message == plain.message
    assert (plain.message.text, plain.message.gaps, plain.usage) == ("Sorry.", (), Usage(15, 3))
    assert [(call.name, call.run_by, call.result) for call in plain.message.calls] == [
        ("code_execution", "provider", "one"),
        ("refund", "client", None),
    ]


@pytest.mark.parametrize(
    "second_request",
    [
        {"previous_interaction_id": "i1", "input": [RESULT]},
        {"input": [{"type": "user_input", "content": [{"type": "text", "text": "Refund A17."}]}, CALL, RESULT]},
    ],
)
def test_a_conversation_is_linked_whoever_keeps_its_history(tk, second_request):
    (run,) = store_traffic(tk, interaction(CALL, status="requires_action"), interaction(ANSWER, **second_request))
    assert [(call.name, call.result, call.ok) for call in run.calls] == [("refund", "no", False)]
    assert [message.role for message in run.messages] == ["user", "assistant", "tool", "assistant"]
    assert (run.reply, list(run.gaps)) == ("Sorry.", [])


@pytest.mark.parametrize(
    "sent",
    [
        interaction({"type": "novel"}),
        interaction({"type": "model_output", "content": [{"type": "novel"}]}),
        interaction(status="novel"),
        interaction(events=[{"event_type": "novel"}]),
        interaction(events=[start(0, type="model_output"), delta(0, type="novel")]),
        interaction({"type": "novel"}, events=[start(0, **ANSWER)]),
    ],
)
def test_what_is_not_understood_is_a_gap(sent):
    (gap,) = decode(sent).response.message.gaps
    assert "novel" in gap.detail


def test_a_request_says_what_it_offers():
    tools = [{"type": "function", "name": "refund"}, {"type": "google_search"}]
    request = decode(interaction(tools=tools, generation_config={"tool_choice": "any"})).request
    assert [tool.name for tool in request.tools] == ["refund", "google_search"]
    assert (request.forces_call, request.has_unlisted_tools) == (True, False)
    assert decode(interaction(tools=[{"type": "mcp_server"}])).request.has_unlisted_tools


def test_a_failed_interaction_is_a_failed_call():
    assert decode(interaction(status="failed")).ended == "failed"
