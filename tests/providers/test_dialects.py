"""Each dialect's requests and responses, and the quirks of the vendors that speak it."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.chat import asks, offered, result, system, user
from tests.support.dialects import DIALECTS, frame
from tests.support.traffic import exchange
from tests.support.upstream import Says, anthropic_body, sse
from tracekit.providers.decoding import decode

SAYS = Says("Grüße, 世界!", [("search", {"q": "café"}), ("clock", {})])
SCHEMA = {"type": "object"}
# The same conversation in each dialect: a system prompt, a question with an image, a call, its result, and one tool.
REQUESTS = {
    "openai-chat": {
        "messages": [
            system("Rules"),
            user([{"type": "text", "text": "Q"}, {"type": "image_url"}]),
            asks(("t", {"a": 1})),
            result("R"),
        ],
        "tools": [offered("t")],
    },
    "openai-responses": {
        "instructions": "Rules",
        "input": [
            user([{"type": "input_text", "text": "Q"}, {"type": "input_image"}]),
            {"type": "function_call", "name": "t", "arguments": '{"a": 1}', "call_id": "c1"},
            {"type": "function_call_output", "call_id": "c1", "output": "R"},
        ],
        "tools": [{"type": "function", "name": "t", "parameters": SCHEMA}],
    },
    "anthropic": {
        "system": "Rules",
        "messages": [
            user([{"type": "text", "text": "Q"}, {"type": "image", "source": {}}]),
            {"role": "assistant", "content": [{"type": "tool_use", "id": "c1", "name": "t", "input": {"a": 1}}]},
            user([{"type": "tool_result", "tool_use_id": "c1", "content": "R"}]),
        ],
        "tools": [{"name": "t", "input_schema": SCHEMA}],
    },
    "gemini": {
        "system_instruction": {"parts": [{"text": "Rules"}]},
        "contents": [
            {"parts": [{"text": "Q"}, {"inline_data": {"mime_type": "image/png"}}]},
            {"role": "model", "parts": [{"functionCall": {"name": "t", "args": {"a": 1}}}]},
            {"role": "user", "parts": [{"function_response": {"name": "t", "response": "R"}}]},
        ],
        "tools": [{"functionDeclarations": [{"name": "t", "parameters": {"type": "OBJECT"}}]}],
    },
    "bedrock-converse": {
        "system": [{"text": "Rules"}, {"cachePoint": {}}],
        "messages": [
            user([{"text": "Q"}, {"image": {}}]),
            {"role": "assistant", "content": [{"toolUse": {"toolUseId": "c1", "name": "t", "input": {"a": 1}}}]},
            user([{"toolResult": {"toolUseId": "c1", "content": [{"text": "R"}]}}]),
        ],
        "toolConfig": {"tools": [{"toolSpec": {"name": "t", "inputSchema": {"json": SCHEMA}}}]},
    },
    "ollama": {
        "messages": [
            system("Rules"),
            user("Q") | {"images": ["aW1n"]},
            {"role": "assistant", "tool_calls": [{"function": {"name": "t", "arguments": {"a": 1}}}]},
            {"role": "tool", "tool_name": "t", "content": "R"},
        ],
        "tools": [offered("t")],
    },
}
ERRORS = {
    "openai-chat": sse([{"error": {"message": "Overloaded"}}])[0],
    "openai-responses": sse([{"type": "response.failed", "response": {"error": {"message": "Overloaded"}}}])[0],
    "anthropic": sse([{"type": "error", "error": {"message": "Overloaded"}}], named=True)[0],
    "gemini": b'{\n  "error": {\n    "code": 503,\n    "message": "Overloaded"\n  }\n}\n',
    "bedrock-converse": frame("throttlingException", {"message": "Overloaded"}, "exception"),
    "ollama": b'{"error": "Overloaded"}\n',
}


def decode_call(dialect, response, path=None, **fields):
    response = b"".join(response) if isinstance(response, list) else response
    return decode(exchange(path or DIALECTS[dialect][0], REQUESTS[dialect], response, **fields))


def response_in(dialect, says, streamed):
    _, plain, stream = DIALECTS[dialect]
    return stream(says) if streamed else plain(says)


def essentials(decoded):
    message = decoded.response.message
    return message.text, [(call.name, call.args) for call in message.calls]


def chat_stream(*deltas):
    return sse([{"choices": [{"delta": delta}]} for delta in deltas], done=True)


@pytest.mark.parametrize("path", [None, "/a/gateways/own/path"])
@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_dialect_reads_as_the_same_conversation(dialect, streamed, path):
    decoded = decode_call(dialect, response_in(dialect, SAYS, streamed), path)
    assert (decoded.dialect, decoded.ended, decoded.streamed, essentials(decoded)) == (
        dialect,
        "whole",
        streamed,
        (SAYS.text, SAYS.calls),
    )
    assert (decoded.response.usage.input, decoded.response.usage.output) == (100, 10)
    messages = decoded.request.messages
    assert [(message.role, message.text) for message in messages] == [
        ("system", "Rules"),
        ("user", "Q"),
        ("assistant", ""),
        ("tool", "R"),
    ]
    assert (messages[1].parts[0].kind, messages[2].calls[0].args) == ("image", {"a": 1})
    assert [(tool.name, json.loads(tool.parameters)) for tool in decoded.request.tools] == [("t", SCHEMA)]


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("dialect", sorted(DIALECTS.keys() - {"openai-chat"}))
def test_reasoning_is_a_part_of_its_own(dialect, streamed):
    message = decode_call(
        dialect, response_in(dialect, Says("Four.", thinking="Two and two"), streamed)
    ).response.message
    assert (message.text, [(part.kind, part.text) for part in message.parts]) == (
        "Four.",
        [("reasoning", "Two and two")],
    )


@pytest.mark.parametrize("transfer", ["whole", "cut", "left"])
@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_stream_that_stops_at_any_byte_before_the_model_does_is_never_whole(dialect, transfer):
    chunks = DIALECTS[dialect][2](SAYS)
    early = b"".join(chunks[: -3 if dialect != "ollama" else -1])
    for size in {*range(0, len(early), 37), len(chunks[0]), len(early)}:
        assert decode_call(dialect, early[:size], transfer=transfer).ended != "whole", early[:size]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_an_error_in_mid_stream_fails_the_call(dialect):
    decoded = decode_call(dialect, [*DIALECTS[dialect][2](SAYS)[:2], ERRORS[dialect]])
    assert decoded.ended == "failed" and "Overloaded" in decoded.error


@pytest.mark.parametrize(
    ("dialect", "response", "kind"),
    [
        ("openai-chat", {"choices": [{"message": {"content": None, "refusal": "No."}}]}, "refusal"),
        ("openai-chat", chat_stream({"reasoning_content": "a"}, {"reasoning": "b"}), "reasoning"),
        ("openai-chat", chat_stream({"reasoning_details": [{"text": "a"}]}), "reasoning"),
        ("openai-chat", chat_stream({"content": [{"type": "thinking", "thinking": [{"text": "a"}]}]}), "reasoning"),
        ("anthropic", anthropic_body(Says()) | {"stop_reason": "refusal"}, "refusal"),
        ("gemini", {"promptFeedback": {"blockReason": "SAFETY"}}, "refusal"),
        ("gemini", {"candidates": [{"finishReason": "SAFETY"}]}, "refusal"),
    ],
)
def test_what_is_neither_text_nor_a_clients_call_is_kept_apart(dialect, response, kind):
    decoded = decode_call(dialect, response)
    assert (decoded.ended, essentials(decoded), [part.kind for part in decoded.response.message.parts]) == (
        "whole",
        ("", []),
        [kind],
    )


def call(name=None, arguments=None, **fields):
    return {"tool_calls": [{"function": {"name": name, "arguments": arguments}, **fields}]}


@pytest.mark.parametrize(
    "deltas",
    [
        [call("a", '{"n"', index=0), call("b", None, index=1), call(None, ": 1}", index=0)],
        [call("a", '{"n"', index=0, id="1"), call("a", ": 1}", index=0, id="1"), call("b", "", index=1)],
        [call("a", '{"n": 1}', id="1"), call("b", "{}", id="2")],
        [call("a", {"n": 1}, index=0), call("b", {}, index=0)],
    ],
)
def test_tool_deltas_merge_as_each_vendor_sends_them(deltas):
    assert essentials(decode_call("openai-chat", chat_stream(*deltas))) == ("", [("a", {"n": 1}), ("b", {})])


@pytest.mark.parametrize(
    "event",
    [
        {"x_groq": {"usage": {"prompt_tokens": 5, "completion_tokens": 9}}},
        {"usage": {"prompt_tokens": 5, "completion_tokens": 2, "total_tokens": 14}},
    ],
)
def test_usage_is_found_where_each_vendor_puts_it(event):
    usage = decode_call("openai-chat", sse([event, {"usage": {"prompt_tokens": 5}}], done=True)).response.usage
    assert (usage.input, usage.output) == (5, 9)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_request_that_was_too_large_to_keep_is_still_known_for_a_model_call(dialect):
    decoded = decode(exchange("/a/gateways/own/path", b"", DIALECTS[dialect][1](SAYS), too_large=True))
    assert (decoded.dialect, decoded.ended, decoded.request.generates) == (dialect, "cut", True)


def test_a_filters_note_does_not_end_a_stream():
    events = [{"choices": [{"delta": {"content": "a"}}]}, {"choices": [{"content_filter_results": {}}]}]
    assert decode_call("openai-chat", sse(events)).ended == "cut"


def test_arguments_that_vertex_streams_are_put_together():
    values = [("$.to.city", "stringValue", "Os"), ("$.to.city", "stringValue", "lo"), ("$.days[0]", "numberValue", 2)]
    pieces = [
        {"name": "go", "willContinue": True},
        *({"partialArgs": [{"jsonPath": path, key: value}]} for path, key, value in values),
        {},
    ]
    events = [{"candidates": [{"content": {"parts": [{"functionCall": piece}]}}]} for piece in pieces]
    assert essentials(decode_call("gemini", sse(events))) == ("", [("go", {"to": {"city": "Oslo"}, "days": [2]})])


def damaged(value, data):
    """Copy a value, with one item at any depth swapped for something of another type."""
    if not (value and isinstance(value, dict | list)) or data.draw(st.integers(0, 5)) == 0:
        return data.draw(st.sampled_from([None, 1.5, "x", [], [None], {}, {"a": 1}, True]))
    key = data.draw(st.sampled_from(sorted(value) if isinstance(value, dict) else range(len(value))))
    copy = value.copy()
    copy[key] = damaged(value[key], data)
    return copy


@pytest.mark.parametrize("dialect", DIALECTS)
@given(st.data())
def test_a_field_of_the_wrong_type_never_trips_a_decoder(dialect, data):
    path, plain, _ = DIALECTS[dialect]
    assert (
        "could not decode"
        not in decode(exchange(path, damaged(REQUESTS[dialect], data), damaged(plain(SAYS), data))).error
    )
