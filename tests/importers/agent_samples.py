"""The run of `samples`, as Gemini CLI, OpenCode, Cursor and ShareGPT write it."""

import json

from tests.importers.samples import ARGS, ASKED, REPLY, RESULT, at


def gemini_header(session="g1", **more):
    return {"sessionId": session, "projectHash": "p", "startTime": at(0)} | more


def gemini_user(number, content):
    return {"id": f"m{number}", "timestamp": at(number), "type": "user", "content": content}


def gemini_reply(number, content="", *calls, **more):
    tokens = {"input": 10, "output": 3, "thoughts": 1, "cached": 2, "tool": 0, "total": 14}
    reply = gemini_user(number, content) | {"type": "gemini", "model": "m", "tokens": tokens}
    return reply | ({"toolCalls": list(calls)} if calls else {}) | more


def gemini_call(name="weather", output=RESULT, id="c1", **more):
    result = [{"functionResponse": {"id": id, "name": name, "response": {"output": output}}}]
    return {"id": id, "name": name, "args": ARGS, "status": "success", "result": result} | more


GEMINI_MESSAGES = [gemini_user(1, ASKED), gemini_reply(2, "", gemini_call()), gemini_reply(5, REPLY)]
GEMINI_JSON = gemini_header(messages=GEMINI_MESSAGES)
GEMINI_LINES = [
    gemini_header(kind="main"),
    gemini_user(0, [{"text": "<session_context>Today is Sunday.</session_context>"}]),
    GEMINI_MESSAGES[0],
    {"$set": {"lastUpdated": at(1)}},
    gemini_reply(2),
    GEMINI_MESSAGES[1],
    gemini_user(3, gemini_call()["result"]),
    GEMINI_MESSAGES[2],
]
GEMINI_STREAM = [
    {"type": "init", "timestamp": at(1), "session_id": "g1", "model": "m"},
    {"type": "message", "role": "user", "content": ASKED},
    {"type": "tool_use", "tool_name": "weather", "tool_id": "c1", "parameters": ARGS},
    {"type": "tool_result", "tool_id": "c1", "status": "success", "output": RESULT},
    {"type": "message", "role": "assistant", "content": REPLY[:2], "delta": True},
    {"type": "message", "role": "assistant", "content": REPLY[2:], "delta": True},
    {"type": "result", "status": "success", "stats": {"total_tokens": 28, "input_tokens": 20, "output_tokens": 6}},
]
GEMINI_CHECKPOINT = [
    {"role": "user", "parts": [{"text": "This is the Gemini CLI. We are setting up the context for our chat."}]},
    {"role": "model", "parts": [{"text": "Got it. Thanks for the context!"}]},
    {"role": "user", "parts": [{"text": ASKED}]},
    {"role": "model", "parts": [{"functionCall": {"id": "c1", "name": "weather", "args": ARGS}}]},
    {"role": "user", "parts": gemini_call()["result"]},
    {"role": "model", "parts": [{"text": REPLY}]},
]


def text(words, **more):
    return {"type": "text", "text": words} | more


def opencode_tool(name="weather", **state):
    state = {"status": "completed", "input": ARGS, "output": RESULT} | state
    return {"type": "tool", "tool": name, "callID": "c1", "state": state}


def opencode_step(*parts, reason="stop", **tokens):
    tokens = {"total": 14, "input": 8, "output": 3, "reasoning": 1, "cache": {"read": 2, "write": 0}} | tokens
    return [{"type": "step-start"}, *parts, {"type": "step-finish", "reason": reason, "tokens": tokens, "cost": 0.5}]


def opencode_message(number, role, parts, **info):
    info = {"id": f"msg_{number}", "role": role, "modelID": "m", "time": {"created": at(number)}} | info
    return {"info": info, "parts": [{"id": f"prt_{number}_{index}"} | part for index, part in enumerate(parts)]}


def opencode_export(*messages, **info):
    return {"info": {"id": "ses_1", "version": "1.2.3"} | info, "messages": list(messages)}


def opencode_events(*parts):
    names = [part["type"].replace("-", "_").replace("tool", "tool_use") for part in parts]
    return [{"type": name, "sessionID": "ses_1", "part": part} for name, part in zip(names, parts, strict=True)]


OPENCODE_MESSAGES = [
    opencode_message(1, "user", [text(ASKED)]),
    opencode_message(2, "assistant", opencode_step(opencode_tool(), reason="tool-calls")),
    opencode_message(5, "assistant", opencode_step(text(REPLY))),
]
OPENCODE_EVENTS = opencode_events(*OPENCODE_MESSAGES[1]["parts"], *OPENCODE_MESSAGES[2]["parts"])


def cursor_line(role, *blocks):
    return {"role": role, "message": {"content": list(blocks)}}


def cursor_use(name="weather", arguments=ARGS):
    return {"type": "tool_use", "name": name, "input": arguments}


def cursor_event(kind, **more):
    return {"type": kind, "session_id": "s1"} | more


def cursor_call_events(tool, outcome, call_id="c1", **body):
    call = cursor_event("tool_call", call_id=call_id, model_call_id="first")
    return [
        call | {"subtype": "started", "tool_call": {tool: body}},
        call | {"subtype": "completed", "tool_call": {tool: body | {"result": outcome}}},
    ]


CURSOR = [
    cursor_line("user", text(f"<timestamp>Sunday</timestamp>\n<user_query>\n{ASKED}\n</user_query>")),
    cursor_line("assistant", text("[REDACTED]"), cursor_use()),
    cursor_line("assistant", text(f"{REPLY}\n\n[REDACTED]")),
    {"type": "turn_ended", "status": "success"},
]
CURSOR_STREAM = [
    cursor_event("system", subtype="init", apiKeySource="login", model="m"),
    cursor_event("user", message={"content": [text(ASKED)]}),
    *cursor_call_events("mcpToolCall", {"success": RESULT}, args={"toolName": "weather", "args": ARGS}),
    cursor_event("thinking", subtype="delta", text="Warm."),
    cursor_event("assistant", message={"content": [text(REPLY[:2])]}, timestamp_ms=1772359201000),
    cursor_event("assistant", message={"content": [text(REPLY[2:])]}, timestamp_ms=1772359202000),
    cursor_event("assistant", message={"content": [text(REPLY)]}),
    cursor_event("result", subtype="success", usage={"inputTokens": 16, "cacheReadTokens": 4, "outputTokens": 8}),
]


def sharegpt(*turns, **more):
    return {"conversations": [{"from": speaker, "value": value} for speaker, value in turns]} | more


CALL = json.dumps({"name": "weather", "arguments": ARGS})
TOOLS = json.dumps([{"name": "weather", "parameters": {"type": "object"}}])
LLAMA_FACTORY = sharegpt(
    ("human", ASKED), ("function_call", CALL), ("observation", RESULT), ("gpt", REPLY), tools=TOOLS
)
HERMES = sharegpt(
    ("system", f"The tools are within <tools> </tools> tags.\n<tools>\n{TOOLS}\n</tools>"),
    ("human", ASKED),
    ("gpt", f"<think>\nNo <tool_call> yet.\n</think>\n<tool_call>\n{CALL}\n</tool_call>"),
    ("tool", f"<tool_response>\n{json.dumps({'name': 'weather', 'content': RESULT})}\n</tool_response>"),
    ("gpt", f"<think>\n</think>\n{REPLY}"),
)
GLAIVE = {
    "system": 'SYSTEM: You have these functions. Use them if required -\n{\n  "name": "weather"\n}\n',
    "chat": f"USER: {ASKED}\n\n\n"
    f"""ASSISTANT: <functioncall> {{"name": "weather", "arguments": '{json.dumps(ARGS)}'}} <|endoftext|>\n\n\n"""
    f"FUNCTION RESPONSE: {RESULT}\n\n\nASSISTANT: {REPLY} <|endoftext|>\n\n\n",
}

# Each is a list of records, and its name begins with that of its format.
AGENT_SAMPLES = {
    "gemini-cli json": [GEMINI_JSON],
    "gemini-cli lines": GEMINI_LINES,
    "gemini-cli stream": GEMINI_STREAM,
    "gemini-cli shared-chat": GEMINI_CHECKPOINT,
    "gemini-cli checkpoint": [{"history": GEMINI_CHECKPOINT}],
    "opencode export": [opencode_export(*OPENCODE_MESSAGES)],
    "opencode events": OPENCODE_EVENTS,
    "cursor transcript": CURSOR,
    "cursor stream": CURSOR_STREAM,
    "sharegpt llama-factory": [LLAMA_FACTORY],
    "sharegpt hermes": [HERMES],
    "sharegpt glaive": [GLAIVE],
}
