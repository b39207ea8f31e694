"""What the OpenAI and Ollama dialects make of things that they don't know, and of the provider's own tools."""

import json

import pytest

from tests.support.chat import user
from tests.support.dialects import frame
from tests.support.traffic import exchange
from tracekit.core.wire.events import read_events
from tracekit.providers.decoding import decode
from tracekit.providers.dialects import DIALECTS

CHAT = "/v1/chat/completions"
RESPONSES = "/v1/responses"
OLLAMA = "/api/chat"
SAID = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Hi"}]}
CLOSED = {"type": "response.completed", "response": {"status": "completed", "output": []}}
LAST_DELTA = {"choices": [{"delta": {"content": "Hi"}, "finish_reason": "stop"}]}


def stream(*events):
    lines = [event if isinstance(event, str) else json.dumps(event) for event in events]
    return "".join(f"data: {line}\n\n" for line in lines).encode()


def decoded(path, response, request=None, **fields):
    made = exchange(path, request or {"model": "m", "messages": [user("Q")], "input": "Q"}, {}, **fields)
    made.response_body = response if isinstance(response, bytes) else json.dumps(response).encode()
    return decode(made)


def chat(**fields):
    return {"choices": [{"message": {"role": "assistant", "content": "Hi", **fields}, "finish_reason": "stop"}]}


def output(*items, **fields):
    return {"object": "response", "status": "completed", "output": list(items), **fields}


@pytest.mark.parametrize(
    ("path", "response", "named"),
    [
        (CHAT, chat(content=[{"type": "file_deletion"}]), "file_deletion"),
        (CHAT, chat(content=[{"type": "text", "text": {"value": "x"}}]), "no text"),
        (CHAT, chat(actions=[{"name": "drop"}]), "actions"),
        (CHAT, chat(tool_calls=[{"id": "c", "function": {"arguments": "{}"}}]), "no name"),
        (CHAT, chat(tool_calls="drop()"), "not an object"),
        (CHAT, chat(role="critic"), "critic"),
        (CHAT, chat() | {"tool_calls": [{"name": "drop"}]}, "tool_calls"),
        (CHAT, stream({"type": "tool.ran"}, LAST_DELTA), "tool.ran"),
        (CHAT, stream('{"choices": [', LAST_DELTA), "not a JSON object"),
        (RESPONSES, output(SAID, {"type": "teleport_call"}), "teleport_call"),
        (RESPONSES, output(SAID, {"type": "teleport_output", "call_id": "c"}), "teleport_output"),
        (RESPONSES, output({"type": "function_call", "arguments": "{}"}), "no name"),
        (RESPONSES, output(SAID | {"role": "critic"}), "critic"),
        (RESPONSES, output(SAID, 7), "not an object"),
        (RESPONSES, output(incomplete_details={"reason": "max_output_tokens"}), "max_output_tokens"),
        (RESPONSES, stream({"type": "response.teleport.delta"}, CLOSED), "response.teleport.delta"),
        (RESPONSES, stream({"type": "response.output_item.done", "item": {"type": "teleport"}}, CLOSED), "teleport"),
        (OLLAMA, {"message": {"content": "Hi", "actions": ["drop"]}, "done": True}, "actions"),
        (OLLAMA, {"message": {"content": "Hi"}, "done": True, "done_reason": "length"}, "length"),
        (OLLAMA, b'{"message": oops}\n{"message": {"content": "Hi"}, "done": true}\n', "not a JSON object"),
    ],
)
def test_what_is_not_understood_in_a_response_is_a_gap(path, response, named):
    result = decoded(path, response)
    [gap] = result.response.message.gaps
    assert result.ended == "whole"
    assert named in gap.detail
    assert "calls" in gap.hides


@pytest.mark.parametrize(
    "message",
    [{"role": "critic", "content": "x"}, {"content": "x"}, {"role": "user", "parts": ["x"]}, user([{"type": "odd"}])],
)
def test_what_is_not_understood_in_a_request_is_a_gap(message):
    [read] = decoded(CHAT, chat(), {"messages": [message]}).request.messages
    assert len(read.gaps) == 1


@pytest.mark.parametrize(
    ("body", "count"),
    [
        (b': note\n\nevent: ping\ndata: 1\n\ndata:\n\ndata: {"a":\ndata: 1}\n\ndata: {"torn', 0),
        (b"data: [1]\n\ndata: oops\ndata: [DONE]\n\n", 2),
        (b'[{"a": 1},\n{"torn', 0),
        (frame("a", {}) + frame("b", {})[:-1], 0),
        (frame("a", {}) + b"damaged bytes" + frame("b", {}), 1),
    ],
)
def test_events_that_cannot_be_read_are_counted_unless_the_stream_was_only_torn(body, count):
    assert read_events(body).unreadable == count


def test_a_decoder_that_raises_leaves_a_gap(monkeypatch):
    broken = DIALECTS["openai-chat"]._replace(read_response=lambda events: 1 / 0)
    monkeypatch.setitem(DIALECTS, "openai-chat", broken)
    assert [gap.kind for gap in decoded("/gateway", chat()).gaps] == ["unreadable"]


def test_streamed_text_needs_no_index_and_a_message_needs_no_role():
    events = [
        {"type": "response.output_item.done", "item": {"type": "reasoning", "id": "r"}},
        {"type": "response.output_text.delta", "delta": "H"},
        {"type": "response.output_text.delta", "delta": "i"},
    ]
    repeated = {"type": "response.output_item.done", "output_index": 1, "item": SAID}
    roleless = {"type": "message", "content": "Hi"}
    for response in (stream(*events, CLOSED), stream(*events, repeated, CLOSED), output(roleless)):
        message = decoded(RESPONSES, response).response.message
        assert (message.text, message.gaps) == ("Hi", ())


def test_the_reply_leaves_commentary_out_and_an_audio_answer_is_its_transcript():
    message = decoded(RESPONSES, output(SAID | {"phase": "commentary"}, SAID)).response.message
    assert (message.text, message.reply) == ("HiHi", "Hi")
    assert decoded(CHAT, chat(content=None, audio={"id": "a", "transcript": "Yes"})).response.message.text == "Yes"


def test_hosted_tools_are_calls_with_their_outcomes():
    shell = {"type": "shell_call", "call_id": "s", "action": {"commands": ["false"]}, "status": "completed"}
    result = decoded(
        RESPONSES,
        output(
            {"type": "mcp_list_tools", "server_label": "git", "tools": [{"name": "push"}, {"name": "pull"}]},
            {"type": "mcp_call", "name": "push", "arguments": "{}", "error": "denied"},
            {"type": "web_search_call", "status": "completed", "action": {"query": "x"}},
            shell | {"environment": {"type": "container_reference"}},
            {"type": "shell_call_output", "call_id": "s", "output": [{"outcome": {"type": "exit", "exit_code": 1}}]},
        ),
        {"input": "Q", "tools": [{"type": "mcp", "server_label": "git"}, {"type": "web_search_preview"}]},
    )
    calls = result.response.message.calls
    assert [(call.name, call.ok, call.exit_code) for call in calls] == [
        ("push", False, None),
        ("web_search", True, None),
        ("shell", False, 1),
    ]
    assert {call.run_by for call in calls} == {"provider"}
    assert [tool.name for tool in result.request.tools] == ["web_search", "push", "pull", "shell"]
    assert not result.request.has_unlisted_tools


def test_a_tool_that_groq_streams_twice_is_one_call():
    started = {"index": 0, "type": "search", "arguments": "{}"}
    events = [{"choices": [{"delta": {"executed_tools": [tool]}}]} for tool in (started, started | {"output": "R"})]
    [call] = decoded(CHAT, stream(*events, LAST_DELTA)).response.message.calls
    assert (call.name, call.result, call.run_by) == ("search", "R", "provider")


@pytest.mark.parametrize(
    ("method", "path", "request_body", "response", "is_gap"),
    [
        ("POST", "/v1/completions", {"prompt": "Q"}, {}, True),
        ("POST", "/auth/v2/chat", {"message": "Q"}, {}, True),
        ("POST", "/v1/threads/runs", {"assistant_id": "a"}, {}, True),
        ("POST", "/v9/ponder", {"model": "m"}, {}, True),
        ("POST", "/ask", {"q": "Q"}, {"answer": "A"}, True),
        ("WS", "/v1/realtime", {"type": "response.create"}, {"type": "response.done"}, True),
        ("WS", "/v1/realtime", {"type": "session.update"}, {"type": "session.updated"}, False),
        ("POST", "/v1/embeddings", {"model": "m", "input": "Q"}, {"usage": {}}, False),
        ("POST", "/model/amazon.titan-embed-text-v2%3A0/invoke", {"inputText": "Q"}, {}, False),
        ("POST", "/v1/traces/ingest", {"data": [{"model": "m"}]}, {}, False),
        ("POST", "/cart", {"item": 7}, {"total": 3}, False),
        ("GET", "/v1/models", {"model": "m"}, {}, False),
    ],
)
def test_a_request_in_no_dialect_is_a_gap_if_it_may_call_a_model(method, path, request_body, response, is_gap):
    gaps = decoded(path, response, request_body, method=method).gaps
    assert [gap.kind for gap in gaps] == (["undecoded-call"] if is_gap else [])
    assert not decoded(path, response, request_body, method=method, status=404).gaps
