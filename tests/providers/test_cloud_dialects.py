"""Gaps, hosted tools, offered tools and prices in the dialects of Anthropic, Bedrock and Gemini."""

import genai_prices
import pytest

from tests.support.chat import user
from tests.support.dialects import frame
from tests.support.traffic import exchange, store_traffic
from tests.support.upstream import sse
from tracekit.core.settings import Price
from tracekit.core.transcript import Usage
from tracekit.providers.decoding import decode
from tracekit.providers.dialects.blocks import ProviderResult, late_result
from tracekit.providers.prices import cost
from tracekit.providers.stop_reasons import gaps_of_stop

HELLO = {"type": "text", "text": "Hello"}
START = {"type": "message_start", "message": {"model": "m", "content": []}}
STOP = {"type": "message_stop"}


def stream(events):
    return b"".join(sse(events))


def anthropic(*blocks, request=None, events=None, **fields):
    body = {"type": "message", "content": list(blocks), "stop_reason": "end_turn", **fields}
    response = stream([START, *events, STOP]) if events else body
    return exchange("/v1/messages", {"model": "m", "messages": [user("Hi")], **(request or {})}, response)


def bedrock(*blocks, request=None, events=None, **fields):
    response = {"output": {"message": {"content": list(blocks)}}, "stopReason": "end_turn", **fields}
    if events:
        events = [("messageStart", {}), *events, ("messageStop", {"stopReason": "end_turn"})]
        response = b"".join(frame(name, payload) for name, payload in events)
    return exchange("/model/m/converse", {"messages": [user([{"text": "Hi"}])], **(request or {})}, response)


def gemini(*blocks, request=None, events=(), **fields):
    candidate = {"content": {"parts": list(blocks)}, "finishReason": "STOP", **fields}
    response = stream([{"candidates": [candidate]}, *events])
    return exchange("/v1beta/models/m:generateContent", {"contents": "Hi", **(request or {})}, response)


def anthropic_delta(**delta):
    return {"type": "content_block_delta", "index": 0, "delta": delta}


def calls_of(sent):
    message = decode(sent).response.message
    assert not message.gaps
    return [(call.name, call.run_by, call.result, call.ok, call.exit_code) for call in message.calls]


@pytest.mark.parametrize(
    ("reason", "kinds"),
    [
        *[(reason, []) for reason in ("eos", "tool-calls", "TOOL_CALL", "COMPLETE", "FinishReason.STOP", None)],
        *[(reason, ["cut-short"]) for reason in ("server_timeout", "abort", "insufficient_system_resource")],
        *[(reason, ["blocked"]) for reason in ("content-filter", "MODEL_ARMOR", "schema_enforcement_failed")],
        *[(reason, ["unknown-stop"]) for reason in ("OTHER", "unknown", "stop_early")],
    ],
)
def test_stop_reasons(reason, kinds):
    assert [gap.kind for gap in gaps_of_stop(reason)] == kinds


@pytest.mark.parametrize(
    ("sent", "named"),
    [
        (anthropic({"type": "robot_tool_use", "name": "x"}), "robot_tool_use"),
        (anthropic({"type": "deep_thinking"}), "deep_thinking"),
        (anthropic({"type": "tool_use", "input": {}}), "no name"),
        (anthropic({"type": "text", "text": {"a": 1}}), "can't be read"),
        (anthropic(7), "can't be read"),
        (anthropic({"type": "tool_result", "content": "x"}), "result"),
        (anthropic(HELLO, stop_reason="max_tokens"), "max_tokens"),
        (anthropic(events=[{"type": "novel", "content": []}]), "novel"),
        (anthropic(events=[anthropic_delta(type="novel_delta", text="x")]), "novel_delta"),
        (anthropic(events=[anthropic_delta(type="input_json_delta", partial_json="{}")]), "no name"),
        (bedrock({"novel": {}}), "novel"),
        (bedrock({"toolUse": {}}), "no name"),
        (bedrock(stopReason="malformed_tool_use"), "malformed_tool_use"),
        (bedrock(events=[("novel", {})]), "novel"),
        (bedrock(events=[("contentBlockDelta", {"delta": {"text": "a", "novel": {}}})]), "novel"),
        (gemini({"novel": {}, "thought": True}), "novel"),
        (gemini({"functionCall": {"name": "a"}}, {"functionCall": {"args": {"x": 1}}}), "no name"),
        (gemini(finishReason=2), "MAX_TOKENS"),
        (gemini(events=[{"novel": {}}]), "novel"),
        (gemini(finishReason=None, events=[{"promptFeedback": {"blockReason": "JAILBREAK"}}]), "JAILBREAK"),
    ],
)
def test_what_is_not_understood_in_a_response_is_a_gap(sent, named):
    (gap,) = decode(sent).response.message.gaps
    assert named in gap.detail
    assert "calls" in gap.hides


@pytest.mark.parametrize(
    "sent",
    [
        anthropic(request={"messages": [{"role": "novel", "content": "x"}]}),
        anthropic(request={"system": [{"type": "novel"}]}),
        anthropic(request={"messages": [user([{"type": "tool_result", "content": [{"type": "novel"}]}])]}),
        bedrock(request={"messages": [{"role": "novel", "content": []}]}),
        bedrock(request={"messages": [user([{"novel": {}}])]}),
        gemini(request={"contents": [{"role": "novel", "parts": []}]}),
        gemini(request={"contents": [{"parts": [{"novel": 1}]}]}),
    ],
)
def test_what_is_not_understood_in_a_request_is_a_gap(sent):
    (gap,) = [gap for message in decode(sent).request.messages for gap in message.gaps]
    assert "novel" in gap.detail


def test_anthropics_hosted_tools_are_calls_with_their_results():
    output = {"type": "bash_code_execution_result", "stdout": "", "stderr": "no", "return_code": 2}
    sent = anthropic(
        {"type": "mcp_tool_use", "id": "1", "name": "delete_repo", "input": {}},
        {"type": "server_tool_use", "id": "2", "name": "bash_code_execution", "input": {}},
        {"type": "server_tool_use", "id": "3", "name": "web_search", "input": {}},
        {"type": "web_search_tool_result", "tool_use_id": "3", "content": {"type": "web_search_tool_result_error"}},
        {"type": "bash_code_execution_tool_result", "tool_use_id": "2", "content": output},
        {"type": "mcp_tool_result", "tool_use_id": "1", "content": [HELLO]},
    )
    assert calls_of(sent) == [
        ("delete_repo", "provider", "Hello", True, None),
        ("bash_code_execution", "provider", "no", False, 2),
        ("web_search", "provider", '{"type":"web_search_tool_result_error"}', False, None),
    ]


def test_the_result_of_a_call_in_an_earlier_response_is_kept():
    sent = anthropic({"type": "mcp_tool_result", "tool_use_id": "1", "content": "gone", "is_error": True})
    assert [late_result(part) for part in decode(sent).response.message.parts] == [ProviderResult("1", "gone", False)]


def test_a_gateway_that_gives_every_block_one_index_loses_no_call():
    blocks = [{"type": "tool_use", "name": name} for name in ("a", "b")]
    events = [{"type": "content_block_start", "index": 0, "content_block": block} for block in blocks]
    assert [call[0] for call in calls_of(anthropic(events=events))] == ["a", "b"]


def test_bedrocks_hosted_tools_are_calls_with_their_results():
    call = {"toolUseId": "1", "name": "nova_code_interpreter", "type": "server_tool_use"}
    events = [
        ("contentBlockStart", {"contentBlockIndex": 0, "start": {"toolUse": call}}),
        ("contentBlockStart", {"contentBlockIndex": 1, "start": {"toolResult": {"toolUseId": "1"}}}),
        ("contentBlockDelta", {"contentBlockIndex": 1, "delta": {"toolResult": [{"json": {"exitCode": 1}}]}}),
        ("contentBlockDelta", {"contentBlockIndex": 1, "delta": {"toolResult": [{"text": "oops"}]}}),
    ]
    assert calls_of(bedrock(events=events)) == [("nova_code_interpreter", "provider", '{"exitCode":1}\noops', False, 1)]


def test_geminis_hosted_tools_are_calls_and_count_once():
    grounding = {"webSearchQueries": ["q"], "groundingChunks": [{"web": {"uri": "u"}}]}
    code = [{"executableCode": {"code": "1/0"}}, {"codeExecutionResult": {"outcome": "OUTCOME_FAILED", "output": "no"}}]
    search = ("googleSearch", "provider", '[{"uri":"u"}]', True, None)
    failed = ("codeExecution", "provider", "no", False, None)
    assert calls_of(gemini(*code, groundingMetadata=grounding)) == [search, failed]
    assert calls_of(gemini({"toolCall": {"toolType": "GOOGLE_SEARCH_WEB"}}, groundingMetadata=grounding)) == [search]


@pytest.mark.parametrize(
    ("sent", "ok"),
    [
        (anthropic(request={"messages": [user([{"type": "tool_result"}])]}), True),
        (anthropic(request={"messages": [user([{"type": "tool_result", "is_error": True}])]}), False),
        (anthropic(request={"messages": [user([{"type": "tool_result", "status": "running"}])]}), None),
        (bedrock(request={"messages": [user([{"toolResult": {"status": "error"}}])]}), False),
        (bedrock(request={"messages": [user([{"toolResult": {"toolUseId": "1"}}])]}), None),
        (gemini(request={"contents": [{"functionResponse": {"response": {"error": "no"}}}]}), False),
        (gemini(request={"contents": [{"functionResponse": {"response": {"output": 1}}}]}), True),
    ],
)
def test_a_result_says_whether_its_tool_succeeded(sent, ok):
    assert [message.ok for message in decode(sent).request.messages] == [ok]


def test_bedrocks_system_role_is_not_the_user():
    messages = [user([{"text": "Hi"}]), {"role": "system", "content": [{"text": "Be brief."}]}]
    assert [message.role for message in decode(bedrock(request={"messages": messages})).request.messages] == [
        "user",
        "system",
    ]


def test_geminis_other_candidates_are_alternatives():
    second = {"index": 1, "content": {"parts": [{"text": "B"}]}, "finishReason": "MAX_TOKENS"}
    response = decode(gemini({"text": "A"}, events=[{"candidates": [second]}])).response
    (alternative,) = response.alternatives
    assert (response.message.text, response.message.gaps) == ("A", ())
    assert (alternative.text, alternative.gaps[0].kind) == ("B", "cut-short")


def test_toolsets_and_changes_of_tools_set_what_is_offered():
    changes = [
        {"type": "tool_addition", "tool": {"type": "tool_definition", "definition": {"name": "added"}}},
        {"type": "tool_removal", "tool": {"type": "tool_reference", "name": "removed"}},
    ]
    toolset = {"type": "computer_toolset_20260801", "configs": {"zoom": {"enabled": False}}}
    fields = {"tools": [toolset, {"name": "removed"}], "messages": [user("Hi"), {"role": "system", "content": changes}]}
    request = decode(anthropic(request=fields)).request
    assert {tool.name for tool in request.tools} & {"screenshot", "zoom", "added", "removed"} == {"screenshot", "added"}
    assert not request.has_unlisted_tools


@pytest.mark.parametrize(
    ("make", "fields", "flag"),
    [
        (anthropic, {"tools": [{"type": "mcp_toolset", "mcp_server_name": "git"}]}, "has_unlisted_tools"),
        (anthropic, {"tool_choice": {"type": "any"}}, "forces_call"),
        (anthropic, {"messages": [user("Hi"), {"role": "assistant", "content": "{"}]}, "ends_with_prefill"),
        (bedrock, {"toolConfig": {"toolChoice": {"tool": {"name": "t"}}}}, "forces_call"),
        (gemini, {"tools": [{"computer_use": {}}]}, "has_unlisted_tools"),
        (gemini, {"cachedContent": "cachedContents/1"}, "has_unlisted_tools"),
        (gemini, {"toolConfig": {"functionCallingConfig": {"mode": "ANY"}}}, "forces_call"),
    ],
)
def test_the_flags_of_a_request(make, fields, flag):
    assert getattr(decode(make(request=fields)).request, flag)
    assert not getattr(decode(make()).request, flag)


def test_a_thread_is_one_conversation(tk):
    call = {"type": "tool_use", "id": "1", "name": "refund", "input": {}}
    result = user([{"type": "tool_result", "tool_use_id": "1", "content": "done"}])
    thread = {"type": "continue", "previous_message_id": "msg_1"}
    (run,) = store_traffic(
        tk, anthropic(call, id="msg_1"), anthropic(HELLO, request={"thread": thread, "messages": [result]})
    )
    assert [(call.result, call.ok) for call in run.calls] == [("done", True)]


def iteration(kind, model, tokens):
    return {"type": kind, "model": model, "input_tokens": tokens, "output_tokens": 0}


@pytest.mark.parametrize(
    ("iterations", "answered_by"),
    [
        ([iteration("message", "m", 1_000_000), iteration("advisor_message", "other", 2_000_000)], None),
        ([iteration("message", "other", 2_000_000), iteration("fallback_message", "m", 1_000_000)], "m"),
    ],
)
def test_each_iteration_counts_once_at_its_own_models_price(iterations, answered_by):
    usage = {"input_tokens": 1_000_000, "output_tokens": 0, "iterations": iterations}
    response = decode(anthropic(HELLO, usage=usage)).response
    assert (response.usage.input, response.answered_by) == (3_000_000, answered_by)
    assert cost(response.usage, ("m",), {"m": Price(1, 0), "other": Price(10, 0)}) == 21
    assert cost(response.usage, ("m",), {"m": Price(1, 0)}) is None


@pytest.mark.parametrize(
    ("model", "fields", "context"),
    [
        ("gpt-5", {"service_tier": "flex"}, {"service_tier": "flex"}),
        ("claude-haiku-4-5", {"service_tier": "batch"}, {"processing": "batch"}),
        ("claude-opus-5-5", {"speed": "fast"}, {"speed": "fast"}),
    ],
)
def test_tiers_and_speeds_have_their_own_prices(model, fields, context):
    listed = genai_prices.calc_price(genai_prices.Usage(input_tokens=1000), model, price_context=context)
    assert cost(Usage(1000, 0, **fields), (model,), {}) == float(listed.total_price)
    assert cost(Usage(1000, 0), (model,), {}) != float(listed.total_price)


def test_a_cache_write_for_an_hour_costs_twice_the_input():
    writes = {"cache_creation_input_tokens": 1000, "cache_creation": {"ephemeral_1h_input_tokens": 1000}}
    usage = decode(anthropic(HELLO, usage={"input_tokens": 0, "output_tokens": 0, **writes})).response.usage
    model = ("claude-haiku-4-5",)
    assert cost(usage, model, {}) == pytest.approx(2 * cost(Usage(1000, 0), model, {}))
