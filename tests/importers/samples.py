"""Sample files with the same run in every format: the agent is asked for the weather, looks it up, and answers."""

import base64
import gzip
import io
import json
import zipfile

import yaml

from tests.support.chat import asks, offered, result, run, said, user
from tracekit.importing.files import import_files

ASKED = "Weather in Tromsø?"
ARGS = {"city": "Tromsø"}
RESULT = "21 C"
REPLY = "Sunny."
MESSAGES = [user(ASKED), asks(("weather", ARGS)), result(RESULT), said(REPLY)]


def at(second):
    return f"2026-03-01T10:00:{second:02}Z"


def lines(records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records).encode()


def document(value):
    return json.dumps(value, indent=1, ensure_ascii=False).encode()


def imported(tk, content, file="input", **options):
    """Import one file, and return every transcript of the store."""
    import_files(tk.project, [tk.write(file, content if isinstance(content, bytes) else lines(content))], **options)
    return tk.transcripts()


def claude_line(number, kind, content, response=None, **more):
    message = {"role": kind, "content": content}
    if response:
        message |= {"id": response, "model": "m", "usage": {"input_tokens": 10, "output_tokens": number}}
    line = {"type": kind, "sessionId": "s1", "uuid": f"u{number}", "timestamp": at(number), "message": message}
    return line | {"parentUuid": f"u{number - 1}" if number > 1 else None} | more


CLAUDE_CODE = [
    {"type": "summary", "summary": "Weather", "leafUuid": "u5"},
    claude_line(1, "user", ASKED),
    claude_line(2, "assistant", [{"type": "thinking", "thinking": "hm"}], "r1"),
    claude_line(3, "assistant", [{"type": "tool_use", "id": "c1", "name": "weather", "input": ARGS}], "r1"),
    claude_line(4, "user", [{"type": "tool_result", "tool_use_id": "c1", "content": RESULT}]),
    claude_line(5, "assistant", [{"type": "text", "text": REPLY}], "r2"),
]


def rollout_line(second, kind, **payload):
    return {"timestamp": at(second), "type": kind, "payload": payload}


def codex_text(second, role, text):
    return rollout_line(second, "response_item", type="message", role=role, content=[{"type": "text", "text": text}])


def codex_tokens(second, total):
    info = {"total_token_usage": {"total_tokens": total}, "last_token_usage": {"input_tokens": 10, "output_tokens": 4}}
    return rollout_line(second, "event_msg", type="token_count", info=info)


CODEX = [
    rollout_line(1, "session_meta", id="s1", cli_version="1.0"),
    rollout_line(1, "turn_context", model="m"),
    codex_text(1, "user", "<environment_context>here</environment_context>"),
    codex_text(1, "user", ASKED),
    rollout_line(2, "response_item", type="function_call", name="weather", arguments=json.dumps(ARGS), call_id="c1"),
    codex_tokens(2, 14),
    rollout_line(3, "response_item", type="function_call_output", call_id="c1", output=RESULT),
    codex_tokens(3, 14),
    rollout_line(5, "event_msg", type="agent_message", message=REPLY),
    codex_text(5, "assistant", REPLY),
    codex_tokens(5, 28),
]

_MCP_CALL = {"id": "item_0", "type": "mcp_tool_call", "tool": "weather", "arguments": ARGS}
CODEX_EXEC = [
    {"type": "thread.started", "thread_id": "t1"},
    {"type": "turn.started"},
    {"type": "item.started", "item": _MCP_CALL | {"status": "in_progress"}},
    {"type": "item.completed", "item": _MCP_CALL | {"result": {"content": [{"type": "text", "text": RESULT}]}}},
    {"type": "item.completed", "item": {"id": "item_1", "type": "todo_list", "items": []}},
    {"type": "item.completed", "item": {"id": "item_2", "type": "agent_message", "text": REPLY}},
    {"type": "turn.completed", "usage": {"input_tokens": 20, "output_tokens": 8}},
]

ATIF = {
    "schema_version": "ATIF-v1.7",
    "session_id": "s1",
    "agent": {"name": "a", "model_name": "m"},
    "steps": [
        {"source": "user", "message": ASKED, "timestamp": at(1)},
        {
            "source": "agent",
            "message": "",
            "tool_calls": [{"tool_call_id": "c1", "function_name": "weather", "arguments": ARGS}],
            "observation": {"results": [{"content": RESULT}]},
            "metrics": {"prompt_tokens": 10, "completion_tokens": 4},
        },
        {
            "source": "agent",
            "message": [{"type": "text", "text": REPLY}],
            "timestamp": at(5),
            "metrics": {"prompt_tokens": "10", "completion_tokens": "4"},
        },
    ],
}

_USAGE = {"prompt_tokens": 10, "completion_tokens": 4}
TAU2 = {
    "info": {"agent_info": {"llm": "m"}, "environment_info": {"domain_name": "sky", "policy": "Be brief."}},
    "tasks": [{"id": "7", "evaluation_criteria": {"actions": [{"name": "weather", "arguments": ARGS}]}}],
    "simulations": [
        {
            "id": "s1",
            "task_id": "7",
            "trial": 0,
            "duration": "4",
            "termination_reason": "user_stop",
            "reward_info": {"reward": "1.0"},
            "messages": [
                {"role": "user", "tool_calls": [{"id": "u1", "name": "look_outside", "requestor": "user"}]},
                {"role": "tool", "id": "u1", "content": "Dark.", "requestor": "user"},
                user(ASKED),
                {
                    "role": "assistant",
                    "tool_calls": [{"id": "c1", "name": "weather", "arguments": ARGS}],
                    "usage": _USAGE,
                },
                {"role": "tool", "id": "c1", "content": RESULT, "requestor": "assistant"},
                said(REPLY) | {"usage": _USAGE},
            ],
        }
    ],
}


def model_event(message, **more):
    usage = {"input_tokens": 4, "input_tokens_cache_read": 6, "output_tokens": 4, "total_tokens": 14}
    return {"event": "model", "output": {"choices": [{"message": message}], "usage": usage}} | more


_INSPECT_CALL = {
    "id": "m2",
    "role": "assistant",
    "tool_calls": [{"id": "c1", "function": "weather", "arguments": ARGS}],
}
_INSPECT_REPLY = {"id": "m4", "role": "assistant", "content": "attachment://a1"}
INSPECT = {
    "version": 2,
    "status": "success",
    "eval": {"task": "sky", "model": "m", "run_id": "r1"},
    "samples": [
        {
            "id": 7,
            "epoch": 2,
            "total_time": 4,
            "messages": [user(ASKED), _INSPECT_CALL, result(RESULT), _INSPECT_REPLY],
            "events": [
                model_event(_INSPECT_CALL),
                model_event(_INSPECT_REPLY),
                {"event": "span_begin", "id": "x", "type": "scorers"},
                model_event(said("GRADE: C")),
            ],
            "scores": {"match": {"value": "C"}, "style": {"value": float("nan")}},
            "attachments": {"a1": REPLY},
        }
    ],
}


def inspect_archive(sample=None):
    members = {
        "header.json": document({"eval": INSPECT["eval"]}),
        "samples/7_epoch_2.json": sample or document(INSPECT["samples"][0]),
    }
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return file.getvalue()


def span(name, parent, *, start, end, attributes, trace="ab" * 16):
    times = {"startTimeUnixNano": f"17723592{start:02}000000000", "endTimeUnixNano": f"17723592{end:02}000000000"}
    wrapped = [
        {"key": key, "value": {"intValue": str(value)} if isinstance(value, int) else {"stringValue": value}}
        for key, value in attributes.items()
    ]
    return {"traceId": trace, "spanId": name, "parentSpanId": parent, "name": name, "attributes": wrapped} | times


def otlp(*spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": list(spans)}]}]}


def genai(inputs, *output):
    return {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": "m",
        "gen_ai.input.messages": json.dumps(inputs),
        "gen_ai.output.messages": json.dumps([{"role": "assistant", "parts": output}]),
        "gen_ai.usage.input_tokens": 10,
        "gen_ai.usage.output_tokens": 4,
    }


_CALL_PART = {"type": "tool_call", "id": "c1", "name": "weather", "arguments": ARGS}
_HISTORY = [
    {"role": "user", "parts": [{"type": "text", "content": ASKED}]},
    {"role": "assistant", "parts": [_CALL_PART]},
    {"role": "tool", "parts": [{"type": "tool_call_response", "id": "c1", "response": RESULT}]},
]
GENAI_SPANS = [
    span("second", "root", start=4, end=5, attributes=genai(_HISTORY, {"type": "text", "content": REPLY})),
    span("inner", "outer", start=1, end=2, attributes=genai(_HISTORY[:1], _CALL_PART)),
    span("outer", "root", start=1, end=2, attributes={"gen_ai.request.model": "m", "gen_ai.usage.input_tokens": 10}),
    span(
        "tool",
        "root",
        start=2,
        end=3,
        attributes={"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "weather"},
    ),
]


def openinference(name, start, **attributes):
    counts = {"llm.token_count.prompt": 10, "llm.token_count.completion": 4, "llm.model_name": "m"}
    asked = {"llm.input_messages.0.message.role": "user", "llm.input_messages.0.message.content": ASKED}
    common = {"openinference.span.kind": "LLM"} | counts | asked
    times = {"start_time": at(start), "end_time": at(start + 1)}
    return {"name": name, "context": {"trace_id": "t1", "span_id": name}, "attributes": common | attributes} | times


def _flat_call(prefix):
    call = f"{prefix}.message.tool_calls.0.tool_call.function"
    return {f"{prefix}.message.role": "assistant", f"{call}.name": "weather", f"{call}.arguments": json.dumps(ARGS)}


OPENINFERENCE = [
    openinference("first", 1, **_flat_call("llm.output_messages.0")),
    openinference("tool", 2, **{"openinference.span.kind": "TOOL", "tool.name": "weather", "output.value": RESULT}),
    openinference(
        "second", 4, **_flat_call("llm.input_messages.1"), **{"llm.output_messages.0.message.content": REPLY}
    ),
]

URL = "https://api.openai.com/v1/chat/completions"
BODIES = [
    (
        json.dumps({"model": "m", "messages": MESSAGES[:n]}),
        json.dumps({"choices": [{"message": MESSAGES[n]}], "usage": _USAGE}),
    )
    for n in (1, 3)
]


def har_entry(second, request, response, url=URL, headers=()):
    content = {"encoding": "base64", "text": base64.b64encode(gzip.compress(response.encode(), mtime=0)).decode()}
    return {
        "startedDateTime": at(second),
        "time": 1000,
        "request": {"method": "POST", "url": url, "headers": list(headers), "postData": {"text": request}},
        "response": {"status": 200, "headers": [{"name": "Content-Encoding", "value": "gzip"}], "content": content},
    }


def har(*entries):
    return document({"log": {"version": "1.2", "entries": entries}})


CASSETTE = {
    "interactions": [
        {
            "request": {"method": "POST", "uri": URL, "body": request, "headers": {}},
            "response": {
                "status": {"code": 200},
                "headers": {},
                "body": {"string": gzip.compress(response.encode(), mtime=0)},
            },
        }
        for request, response in BODIES
    ]
}

ANTHROPIC = {
    "system": "Be brief.",
    "tools": [{"name": "weather", "input_schema": {"type": "object"}}],
    "messages": [CLAUDE_CODE[number]["message"] for number in (1, 3, 4, 5)],
}

LINE_SAMPLES = {
    "chat": [run(*MESSAGES, model="m", tools=[offered("weather")], facts={"reward": 1})],
    "anthropic": [ANTHROPIC],
    "bare-messages": MESSAGES,
    "claude-code": CLAUDE_CODE,
    "codex": CODEX,
    "codex-exec": CODEX_EXEC,
    "otel-lines": [otlp(record) for record in GENAI_SPANS],
    "openinference": OPENINFERENCE,
}
TEXT_SAMPLES = {name: lines(records) for name, records in LINE_SAMPLES.items()} | {
    "atif": document(ATIF),
    "tau2": document(TAU2),
    "inspect": document(INSPECT),
    "otel": document(otlp(*GENAI_SPANS)),
    "har": har(har_entry(1, *BODIES[0]), har_entry(4, *BODIES[1])),
    "vcr": yaml.safe_dump(CASSETTE).encode(),
}
SAMPLES = TEXT_SAMPLES | {"inspect-eval": inspect_archive()}
