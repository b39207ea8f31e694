"""The requests that tracekit itself sends: from a script, and from a stored history to any provider."""

import asyncio
import base64
import json

import pytest
from aiohttp import web

from tests.support.dialects import any_dialect, gemini_body, responses_body
from tests.support.sdk_types import check_against_sdk
from tests.support.traffic import chat, exchange, store_traffic
from tests.support.upstream import Says, anthropic_body, openai_body
from tracekit.core.errors import TracekitError
from tracekit.core.transcript import Message, Tool
from tracekit.providers.client import Model, complete, new_http_client
from tracekit.providers.requests import build_request
from tracekit.providers.requests.prompt import Prompt
from tracekit.providers.requests.stored import stored_prompt

CHAT = Model("openai", "gpt-4o")
RESPONSES = Model("openai", "gpt-5.6-terra")
CLAUDE = Model("anthropic", "claude-opus-5-5")
GEMINI = Model("gemini", "gemini-3-pro")
SCHEMA = {"type": "object", "properties": {"at": {"type": "string"}}}
LOOKS = Says(calls=[("look", {"at": "sky"})])
# Two images that differ only past the start that a transcript keeps.
IMAGES = [base64.b64encode(b"\xff" * 400 + ending).decode() for ending in (b"one", b"two")]


def last_prompt(tk):
    (transcript,) = tk.transcripts()
    return stored_prompt(transcript, transcript.detail.steps[-1], tk.exchanges())


def checked_body(model, prompt):
    request = build_request(model, prompt)
    if model.provider != "gemini":
        check_against_sdk(request.path, request.body)
    return request.body


def ask(upstream, model, prompt):
    async def send():
        async with new_http_client(trust_env=False) as http:
            return await complete(http, upstream.url + ("/v1" if model.provider == "openai" else ""), model, prompt)

    return asyncio.run(send())


@pytest.fixture
def chat_prompt(tk):
    """A history with ids that Anthropic refuses, results out of order, images and reasoning."""
    calls = [
        {"id": f"functions.look:{at}", "type": "function", "function": {"name": "look", "arguments": arguments}}
        for at, arguments in enumerate(['{"at": "sky"}', "not JSON"])
    ]
    images = [{"type": "image_url", "image_url": {"url": f"data:image/png;base64,{data}"}} for data in IMAGES]
    messages = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": [{"type": "text", "text": "Look."}, *images]},
        {"role": "assistant", "content": None, "reasoning_content": "PRIVATE", "tool_calls": calls},
        {"role": "tool", "tool_call_id": "functions.look:1", "content": "second"},
        {"role": "tool", "tool_call_id": "functions.look:0", "content": "first"},
    ]
    tools = [{"type": "function", "function": {"name": "look", "description": "Be brief.", "parameters": SCHEMA}}]
    request = {"model": "kimi-k3", "messages": messages, "tools": tools, "temperature": 0, "stream": False}
    store_traffic(tk, exchange("/v1/chat/completions", request, openai_body(Says("Blue."), "kimi-k3")))
    return last_prompt(tk)


@pytest.fixture
def claude_prompt(tk):
    thinking = {"type": "thinking", "thinking": "", "signature": "PRIVATE"}
    call = {"type": "tool_use", "id": "toolu_" + "x" * 60, "name": "look", "input": {"at": "sky"}}
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": IMAGES[0]}}
    result = {"type": "tool_result", "tool_use_id": call["id"], "content": [{"type": "text", "text": "first"}, image]}
    request = {
        "model": CLAUDE.name,
        "max_tokens": 999,
        "system": [{"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}],
        "tools": [{"name": "look", "input_schema": SCHEMA}, {"type": "web_search_20250305", "name": "web_search"}],
        "messages": [
            {"role": "user", "content": "Be brief."},
            {"role": "assistant", "content": [thinking, call]},
            {"role": "user", "content": [result]},
        ],
    }
    store_traffic(tk, exchange("/v1/messages", request, anthropic_body(Says("Blue."), CLAUDE.name)))
    return last_prompt(tk)


@pytest.mark.parametrize("model", [CHAT, RESPONSES, CLAUDE, GEMINI], ids=str)
def test_another_model_gets_the_whole_history_without_the_reasoning(chat_prompt, model):
    assert chat_prompt.replace("brief", "thorough") == 2
    text = json.dumps(checked_body(model, chat_prompt))
    assert text.count("Be thorough.") == 2
    assert text.index(IMAGES[0]) < text.index(IMAGES[1]) < text.index("first") < text.index("second")
    assert (text.count("call00001"), text.count("call00002")) == (2, 2)
    assert "PRIVATE" not in text and "functions.look" not in text
    assert ("temperature" in text) == (model == CHAT) == (not chat_prompt.losses(model))


def test_a_history_from_anthropic_goes_to_openai_with_the_images_of_its_results(claude_prompt):
    for model in (CHAT, RESPONSES):
        text = json.dumps(checked_body(model, claude_prompt))
        assert IMAGES[0] in text
        assert "PRIVATE" not in text and "toolu_" not in text and "web_search" not in text
    roles = [message["role"] for message in checked_body(CHAT, claude_prompt)["messages"]]
    assert roles == ["system", "user", "assistant", "tool", "user"]
    assert [loss.rpartition(": ")[2] for loss in claude_prompt.losses(CHAT)] == ["web_search", "max_tokens"]


def test_the_same_model_gets_the_stored_request_with_only_the_replacement(tk, claude_prompt):
    claude_prompt.replace("brief", "thorough")
    expected = json.loads(tk.exchanges()[0].request_body)
    expected["system"][0]["text"] = "Be thorough."
    assert checked_body(CLAUDE, claude_prompt) == expected


def test_reasoning_that_the_provider_refuses_is_left_out_of_a_second_try(upstream, claude_prompt):
    async def refuse_signatures(request, body):
        if b"PRIVATE" in body:
            return web.json_response({"error": {"message": "Invalid `signature` in `thinking` block"}}, status=400)
        return await upstream.as_model(request, body)

    upstream.handler = refuse_signatures
    assert ask(upstream, CLAUDE, claude_prompt).message.text == "Hello."
    assert len(upstream.received) == 2


def signed_answer(model):
    if model == RESPONSES:
        body = responses_body(LOOKS)
        body["output"].insert(0, {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "PRIVATE"})
    elif model == CLAUDE:
        body = anthropic_body(LOOKS)
        body["content"].insert(0, {"type": "redacted_thinking", "data": "PRIVATE"})
    elif model == GEMINI:
        body = gemini_body(LOOKS)
        body["candidates"][0]["content"]["parts"][0]["thoughtSignature"] = "PRIVATE"
    else:
        body = openai_body(LOOKS)
        body["choices"][0]["message"]["reasoning_content"] = "PRIVATE"
    return body


@pytest.mark.parametrize("model", [Model("openai", "deepseek-v4-pro"), RESPONSES, CLAUDE, GEMINI], ids=str)
def test_reasoning_goes_back_only_to_the_model_that_made_it(upstream, model):
    async def answer(request, body):
        return web.json_response(signed_answer(model))

    upstream.handler = answer
    prompt = Prompt(tools=[Tool("look")])
    prompt.add(Message("user", "Look."))
    (call,) = ask(upstream, model, prompt).message.calls
    prompt.add(Message("tool", "Blue.", call_id=call.id))
    assert "PRIVATE" in json.dumps(build_request(model, prompt).body)
    assert "PRIVATE" not in json.dumps(build_request(model._replace(name=model.name + "-mini"), prompt).body)


def test_history_that_the_provider_kept_is_written_out(tk):
    first = signed_answer(RESPONSES)
    common = {"model": RESPONSES.name, "tools": [{"type": "function", "name": "look", "parameters": SCHEMA}]}
    result = {"type": "function_call_output", "call_id": first["output"][1]["call_id"], "output": "Blue."}
    second = common | {"previous_response_id": first["id"], "input": [result]}
    store_traffic(
        tk,
        exchange("/v1/responses", common | {"input": "Look."}, first),
        exchange("/v1/responses", second, responses_body(Says("Blue."))),
    )
    body = checked_body(RESPONSES, last_prompt(tk))
    assert body["input"] == [{"role": "user", "content": "Look."}, *first["output"], result]
    assert "previous_response_id" not in body


CALL = {"role": "assistant", "tool_calls": [{"id": "a", "function": {"name": "look", "arguments": "{}"}}]}


@pytest.mark.parametrize(
    ("message", "problem"),
    [
        (CALL, "a call to look with no result"),
        ({"role": "user", "content": [{"type": "file", "file": {"file_id": "f"}}]}, "only a reference"),
    ],
)
def test_what_a_history_lacks_is_not_made_up(tk, message, problem):
    store_traffic(tk, chat([message, {"role": "user", "content": "Well?"}], {"role": "assistant", "content": "No."}))
    with pytest.raises(TracekitError, match=problem):
        build_request(CLAUDE, last_prompt(tk))


def test_a_scripts_parameters_get_the_names_that_the_model_knows():
    answer_format = {"type": "json_schema", "json_schema": {"name": "answer", "schema": SCHEMA}}
    parameters = {"max_tokens": 50, "reasoning_effort": "low", "response_format": answer_format}
    prompt = Prompt(tools=[Tool("look")], parameters=parameters)
    body = checked_body(RESPONSES, prompt)
    assert (body["max_output_tokens"], body["reasoning"]) == (50, {"effort": "low"})
    assert body["text"] == {"format": {"type": "json_schema", "name": "answer", "schema": SCHEMA}}
    parameters["reasoning_effort"] = "none"
    assert checked_body(RESPONSES, prompt)["max_completion_tokens"] == 50
    assert checked_body(GEMINI, Prompt(parameters={"max_tokens": 50}))["generationConfig"] == {"maxOutputTokens": 50}
    thinking = {"type": "enabled", "budget_tokens": 30_000}
    assert checked_body(CLAUDE, Prompt(parameters={"thinking": thinking}))["max_tokens"] > 30_000


def test_run_speaks_each_api_with_the_headers_of_its_sdk(tk, upstream, monkeypatch):
    monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", upstream.url)
    monkeypatch.setenv("GEMINI_API_KEY", "made-up-gemini-key")
    monkeypatch.setenv("OPENAI_ORG_ID", "made-up-org")
    monkeypatch.setenv("OPENAI_PROJECT_ID", "made-up-project")
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "X-Team: made-up-team\nX-Other: b")
    upstream.handler = any_dialect(upstream)
    upstream.model = lambda request: Says("Seen.") if "Blue." in json.dumps(request) else LOOKS
    script = {"turns": ["Look."], "tools": [{"name": "look", "results": [{"result": "Blue."}]}]}
    tk.grader(json.dumps({"scenario": "s", "script": script, "checks": [{"calls_tool": "look"}]}))
    tk("run", "--model", str(RESPONSES), "--model", str(CLAUDE), "--model", str(GEMINI), status=0)

    assert [len(transcript.rounds) for transcript in tk.transcripts()] == [2, 2, 2]
    headers = {received.path: received.headers for received in upstream.received}
    assert headers["/v1/responses"]["OpenAI-Organization"] == "made-up-org"
    assert headers["/v1/responses"]["OpenAI-Project"] == "made-up-project"
    assert headers["/v1/messages"]["X-Team"] == "made-up-team"
    assert headers["/v1beta/models/gemini-3-pro:generateContent"]["x-goog-api-key"] == "made-up-gemini-key"
    stored = [value for stored in tk.exchanges() for _, value in stored.request_headers]
    assert not any("made-up" in value for value in stored)
