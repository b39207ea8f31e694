"""The other four dialects, as a mock model writes them. `upstream` has OpenAI chat and Anthropic."""

import json
from itertools import count

from aiohttp import WSMsgType, web

from tests.support.upstream import anthropic_body, anthropic_stream, openai_body, openai_stream, send_chunks, sse
from tracekit.core.wire.eventstream import Frame

_ids = count(1)


def pieces(text):
    return [text[start : start + 5] for start in range(0, len(text), 5)]


def responses_body(says, model="gpt-4o"):
    """A call whose arguments are a string is one of a custom tool."""
    summary = [{"type": "summary_text", "text": says.thinking}]
    output = [{"type": "reasoning", "summary": summary}] * bool(says.thinking)
    content = [{"type": "output_text", "text": says.text, "annotations": []}]
    output += [{"type": "message", "role": "assistant", "status": "completed", "content": content}] * bool(says.text)
    for name, args in says.calls:
        custom = {"type": "custom_tool_call", "input": args}
        call = custom if isinstance(args, str) else {"type": "function_call", "arguments": json.dumps(args)}
        output.append(call | {"name": name, "call_id": f"call_{next(_ids)}", "status": "completed"})
    return {
        "id": f"resp_{next(_ids)}",
        "object": "response",
        "created_at": 1,
        "status": "completed",
        "model": model,
        "output": [item | {"id": f"item_{next(_ids)}"} for item in output],
        "usage": {
            "input_tokens": 100,
            "input_tokens_details": {"cached_tokens": 40},
            "output_tokens": 10,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": 110,
        },
    }


def responses_events(says, model="gpt-4o"):
    whole = responses_body(says, model)
    events = [{"type": "response.created", "response": whole | {"status": "in_progress", "output": [], "usage": None}}]
    for index, item in enumerate(whole["output"]):
        at = {"output_index": index, "item_id": item["id"], "content_index": 0}
        blank = {key: type(item[key])() for key in item.keys() & {"content", "arguments", "input"}}
        events.append({"type": "response.output_item.added", "item": item | blank, **at})
        if item["type"] == "message":
            events.append({"type": "response.content_part.added", "part": item["content"][0] | {"text": ""}, **at})
            events += [{"type": "response.output_text.delta", "delta": one, **at} for one in pieces(says.text)]
        for one in pieces(item.get("arguments", "")):
            events.append({"type": "response.function_call_arguments.delta", "delta": one, **at})
        events.append({"type": "response.output_item.done", "item": item, **at})
    events.append({"type": "response.completed", "response": whole})
    return [event | {"sequence_number": number} for number, event in enumerate(events)]


def responses_stream(says, model="gpt-4o"):
    return sse(responses_events(says, model), named=True)


def _gemini(parts, model, is_last):
    candidate = {"content": {"role": "model", "parts": parts}} | ({"finishReason": "STOP"} if is_last else {})
    usage = {"promptTokenCount": 100, "cachedContentTokenCount": 40, "candidatesTokenCount": 7, "thoughtsTokenCount": 3}
    return {"candidates": [candidate], "modelVersion": model} | ({"usageMetadata": usage} if is_last else {})


def _gemini_parts(says):
    thoughts = [{"text": one, "thought": True} for one in pieces(says.thinking)]
    calls = [{"functionCall": {"name": name, "args": args}, "thoughtSignature": "c2ln"} for name, args in says.calls]
    return [*thoughts, *({"text": one} for one in pieces(says.text)), *calls]


def gemini_body(says, model="gemini-2.5-flash"):
    return _gemini(_gemini_parts(says), model, True)


def gemini_stream(says, model="gemini-2.5-flash"):
    parts = _gemini_parts(says)
    events = [_gemini([part], model, part is parts[-1]) for part in parts]
    return [chunk.replace(b"\n", b"\r\n") for chunk in sse(events)]


def bedrock_body(says, model=None):
    content = [{"reasoningContent": {"reasoningText": {"text": says.thinking}}}] * bool(says.thinking)
    content += [{"text": says.text}] * bool(says.text)
    content += [
        {"toolUse": {"toolUseId": f"tooluse_{next(_ids)}", "name": name, "input": args}} for name, args in says.calls
    ]
    return {
        "output": {"message": {"role": "assistant", "content": content}},
        "stopReason": "tool_use" if says.calls else "end_turn",
        "usage": {"inputTokens": 60, "cacheReadInputTokens": 40, "outputTokens": 10, "totalTokens": 110},
        "metrics": {"latencyMs": 1},
    }


def frame(name, payload, kind="event"):
    headers = {":message-type": kind, f":{kind}-type": name, ":content-type": "application/json"}
    raw = [
        bytes([len(key)]) + key.encode() + b"\x07" + len(value).to_bytes(2) + value.encode()
        for key, value in headers.items()
    ]
    return Frame(b"".join(raw), json.dumps(payload).encode()).encode()


def bedrock_stream(says, model=None):
    whole = bedrock_body(says)
    frames = [frame("messageStart", {"role": "assistant"})]
    for index, block in enumerate(whole["output"]["message"]["content"]):
        at = {"contentBlockIndex": index}
        if use := block.get("toolUse"):
            deltas = [{"toolUse": {"input": one}} for one in pieces(json.dumps(use.pop("input")))]
            frames.append(frame("contentBlockStart", at | {"start": block}))
        elif "text" in block:
            deltas = [{"text": one} for one in pieces(says.text)]
        else:
            deltas = [{"reasoningContent": {"text": one}} for one in pieces(says.thinking)]
        frames += [*(frame("contentBlockDelta", at | {"delta": one}) for one in deltas), frame("contentBlockStop", at)]
    ending = frame("messageStop", {"stopReason": whole["stopReason"]})
    return [*frames, ending, frame("metadata", {"usage": whole["usage"], "metrics": whole["metrics"]})]


def ollama_body(says, model="llama3.2"):
    calls = [{"function": {"name": name, "arguments": args}} for name, args in says.calls]
    message = {"role": "assistant", "content": says.text, "thinking": says.thinking, "tool_calls": calls}
    return {"model": model, "message": message, "done": True, "prompt_eval_count": 100, "eval_count": 10}


def ollama_stream(says, model="llama3.2"):
    whole = ollama_body(says, model)
    deltas = [*({"thinking": one} for one in pieces(says.thinking)), *({"content": one} for one in pieces(says.text))]
    lines = [{"model": model, "message": {"role": "assistant"} | delta, "done": False} for delta in deltas]
    lines.append(whole | {"message": whole["message"] | {"content": "", "thinking": ""}})
    return [json.dumps(line).encode() + b"\n" for line in lines]


# For each dialect: a path that speaks it, and its plain and streamed forms.
DIALECTS = {
    "openai-chat": ("/v1/chat/completions", openai_body, openai_stream),
    "openai-responses": ("/v1/responses", responses_body, responses_stream),
    "anthropic": ("/v1/messages", anthropic_body, anthropic_stream),
    "gemini": ("/v1beta/models/gemini-2.5-flash:generateContent", gemini_body, gemini_stream),
    "bedrock-converse": ("/model/us.amazon.nova-pro-v1%3A0/converse", bedrock_body, bedrock_stream),
    "ollama": ("/api/chat", ollama_body, ollama_stream),
}
_BY_ENDING = {
    "/completions": "openai-chat",
    "/responses": "openai-responses",
    "/messages": "anthropic",
    "Content": "gemini",
    "/converse": "bedrock-converse",
    "/converse-stream": "bedrock-converse",
    "/chat": "ollama",
}


def any_dialect(upstream):
    """A handler that answers with `upstream.model`, in the dialect of the path, also on a WebSocket."""

    async def handler(request, body):
        if "Upgrade" in request.headers:
            return await _on_a_socket(request, upstream)
        name = next((name for ending, name in _BY_ENDING.items() if request.path.endswith(ending)), None)
        if name is None or not body:
            return web.json_response({}, status=404)
        asked = json.loads(body)
        _, plain, stream = DIALECTS[name]
        arguments = [upstream.model(asked), *filter(None, [asked.get("model")])]
        if asked.get("stream") or "stream" in request.path:
            return await send_chunks(request, stream(*arguments))
        return web.json_response(plain(*arguments))

    return handler


async def _on_a_socket(request, upstream):
    socket = web.WebSocketResponse(max_msg_size=0)
    await socket.prepare(request)
    async for message in socket:
        asked = message.json() if message.type is WSMsgType.TEXT else {}
        if asked.get("type") == "response.create":
            for event in responses_events(upstream.model(asked), asked["model"]):
                await socket.send_json(event | {key: asked[key] for key in asked.keys() & {"stream_id"}})
    return socket
