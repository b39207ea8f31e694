"""Agents' runs of any length, in each dialect, with their requests in shared pieces as a store gives them."""

import json
from functools import cache
from typing import NamedTuple

from tracekit.core.exchange import Exchange, Pieces, shared_start
from tracekit.core.settings import Settings
from tracekit.index.decoding import decode_home
from tracekit.store.reader import HomeContents, StoredLane
from tracekit.store.records import Closing, Header, Opening

STARTED_AT = 1.7e9


class Said(NamedTuple):
    """A message in no dialect. An assistant's with an id calls `tool`, and a tool's answers that id."""

    role: str
    text: str
    id: str = ""
    tool: str = "read"
    is_marked: bool = False  # with Anthropic's cache_control

    @property
    def args(self):
        return {"prompt": self.text}


def _chat(said):
    if said.role == "tool":
        return [{"role": "tool", "tool_call_id": said.id, "content": said.text}]
    message = {"role": said.role, "content": said.text}
    if said.id:
        function = {"name": said.tool, "arguments": json.dumps(said.args)}
        message["tool_calls"] = [{"id": said.id, "type": "function", "function": function}]
    return [message]


def _ollama(said):
    message = {"role": said.role, "content": said.text}
    if said.role == "assistant" and said.id:
        message["tool_calls"] = [{"function": {"name": said.tool, "arguments": said.args}}]
    return [message]


def _responses(said):
    if said.role == "tool":
        return [{"type": "function_call_output", "call_id": said.id, "output": said.text}]
    kind = "output_text" if said.role == "assistant" else "input_text"
    items = [{"type": "message", "role": said.role, "content": [{"type": kind, "text": said.text}]}]
    if said.id:
        call = {"name": said.tool, "call_id": said.id, "arguments": json.dumps(said.args)}
        items.append({"type": "function_call", "id": f"fc_{said.id}", **call})
    return items


def _anthropic(said):
    blocks = [{"type": "text", "text": said.text}]
    if said.role == "tool":
        blocks = [{"type": "tool_result", "tool_use_id": said.id, "content": said.text}]
    elif said.id:
        blocks.append({"type": "tool_use", "id": said.id, "name": said.tool, "input": said.args})
    if said.is_marked:
        blocks[-1]["cache_control"] = {"type": "ephemeral"}
    return [{"role": "assistant" if said.role == "assistant" else "user", "content": blocks}]


def _bedrock(said):
    blocks = [{"text": said.text}]
    if said.role == "tool":
        blocks = [{"toolResult": {"toolUseId": said.id, "content": blocks}}]
    elif said.id:
        blocks.append({"toolUse": {"toolUseId": said.id, "name": said.tool, "input": said.args}})
    return [{"role": "assistant" if said.role == "assistant" else "user", "content": blocks}]


def _gemini(said):
    parts = [{"text": said.text}]
    if said.role == "tool":
        parts = [{"functionResponse": {"name": said.tool, "response": {"output": said.text}}}]
    elif said.id:
        parts.append({"functionCall": {"name": said.tool, "args": said.args}})
    return [{"role": "model" if said.role == "assistant" else "user", "parts": parts}]


def _interactions(said):
    content = [{"type": "text", "text": said.text}]
    if said.role == "tool":
        return [{"type": "function_result", "call_id": said.id, "name": said.tool, "result": content}]
    steps = [{"type": "model_output" if said.role == "assistant" else "user_input", "content": content}]
    if said.id:
        steps.append({"type": "function_call", "id": said.id, "name": said.tool, "arguments": said.args})
    return steps


def _response(dialect, items, id):
    if dialect == "openai-chat":
        return {"choices": [{"message": items[0], "finish_reason": "stop"}]}
    if dialect == "ollama":
        return {"model": "m", "message": items[0], "done": True}
    if dialect == "openai-responses":
        return {"id": id, "object": "response", "status": "completed", "output": items}
    if dialect == "anthropic":
        return {"type": "message", "stop_reason": "end_turn", **items[0]}
    if dialect == "bedrock-converse":
        return {"output": {"message": items[0]}, "stopReason": "end_turn"}
    if dialect == "gemini-code-assist":
        return {"response": _response("gemini", items, id)}
    if dialect == "gemini":
        return {"candidates": [{"content": items[0], "finishReason": "STOP"}]}
    return {"id": id, "object": "interaction", "status": "completed", "steps": items}


# For each dialect: its path, its history's field, how it writes a message, and its field for a system prompt.
DIALECTS = {
    "openai-chat": ("/v1/chat/completions", "messages", _chat, None),
    "ollama": ("/api/chat", "messages", _ollama, None),
    "openai-responses": ("/v1/responses", "input", _responses, "instructions"),
    "anthropic": ("/v1/messages", "messages", _anthropic, "system"),
    "bedrock-converse": ("/model/m/converse", "messages", _bedrock, "system"),
    "gemini": ("/v1beta/models/m:generateContent", "contents", _gemini, "systemInstruction"),
    "gemini-code-assist": ("/v1internal:generateContent", "contents", _gemini, "systemInstruction"),
    "gemini-interactions": ("/v1beta/interactions", "input", _interactions, "system_instruction"),
}
_TOOLS = [
    {"type": "function", "name": name, "function": {"name": name}, "description": "It does one thing well. " * 20}
    for name in ("read", "Task")
]


@cache
def _pieces_of(dialect, said):
    return [b"," + json.dumps(item).encode() for item in DIALECTS[dialect][2](said)]


class Traffic:
    """The exchanges of one lane."""

    def __init__(self, dialect="openai-chat"):
        self.dialect = dialect
        self.exchanges = []
        self._tools = json.dumps(_TOOLS).encode()

    def ask(self, history, reply, system="You are a coding agent.", **fields):
        """Add a model call, which fails if `reply` is None. Returns the id of its response."""
        path, history_field, write, system_field = DIALECTS[self.dialect]
        if system_field is None:
            history = [Said("system", system), *history]
        elif write is _gemini:
            fields[system_field] = {"parts": [{"text": system}]}
        else:
            fields[system_field] = [{"text": system}] if self.dialect == "bedrock-converse" else system
        first, *others = [piece for said in history for piece in _pieces_of(self.dialect, said)]
        start = json.dumps({"model": "m", **fields, history_field: 0}).encode().removesuffix(b"0}")
        pieces = [start, b"[" + first[1:], *others, b'], "tools": ', self._tools, b"}"]
        if self.dialect == "gemini-code-assist":
            pieces = [b'{"model": "m", "request": ', *pieces, b"}"]

        last_pieces = self.exchanges[-1].request_pieces if self.exchanges else Pieces([])
        shared = shared_start(list(last_pieces), pieces)
        pieces = last_pieces.continued(shared, pieces[shared:])

        number = len(self.exchanges) + 1
        id = f"resp_{number}"
        response = _response(self.dialect, write(reply), id) if reply else {"error": {"message": "busy"}}
        exchange = Exchange(
            number=number,
            started_at=STARTED_AT + number,
            provider="openai",
            method="POST",
            path=path,
            request_pieces=pieces,
            status=200 if reply else 500,
            response_body=json.dumps(response).encode(),
            ms=100,
        )
        self.exchanges.append(exchange)
        return id

    def transcripts(self, scenario="s", **settings):
        opening = Opening("0" * 16, scenario, started_at=STARTED_AT)
        closing = Closing(0, len(self.exchanges))
        lane = StoredLane(Header("r", STARTED_AT, "0"), opening, self.exchanges, closing=closing)
        return list(decode_home("home", HomeContents([lane], [], []), Settings(**settings)))


SHAPES = ("plain", "marks", "clock", "cleared", "window", "sub-agents", "turns", "retries", "asides", "stalled")


def long_run(rounds, dialect="openai-chat", shape="plain"):
    """Make the traffic of an agent that calls a tool in each round. `shape` says what else its client does."""
    traffic = Traffic(dialect)
    history = [Said("user", "Fix the failing test.")]
    for number in range(rounds):
        call = Said("assistant", f"Look at file {number} of the project next.", f"call_{number:020}")
        result = Said("tool", f"line {number} " * 40, call.id)
        system = "You are a coding agent."
        sent = history
        if shape == "marks":
            sent = [*history[:-2], *(said._replace(is_marked=True) for said in history[-2:])]
        elif shape == "clock":
            system += f" It is 10:{number // 60:02}:{number % 60:02}."
        elif shape == "cleared" and number > 5:
            history[-11] = history[-11]._replace(text="[cleared]")
        elif shape == "window":
            sent = history[:1] + history[1:][-40:]
        elif shape == "sub-agents":
            call = call._replace(tool="Task")
            result = result._replace(tool="Task")
        elif shape == "turns":
            call = Said("assistant", "Done.")
            result = Said("user", "Go on.")
        elif shape == "retries":
            traffic.ask(sent, None)
        elif shape == "asides":
            question = Said("user", "[SUGGESTION MODE: what might the user type next?]")
            traffic.ask([*history, question], Said("assistant", "run the tests"))
        elif shape == "stalled":
            call = call._replace(text="Try again.")
            result = result._replace(text="No such file.")
        traffic.ask(sent, call, system)
        if shape == "sub-agents":
            traffic.ask([Said("user", call.text)], Said("assistant", result.text), "You search files.")
        history = [*history, call, result]
    traffic.ask(history, Said("assistant", "All done."))
    return traffic


def chained_run(rounds):
    """Make the traffic of such an agent whose server keeps the history."""
    traffic = Traffic("openai-responses")
    news = Said("user", "Fix the failing test.")
    previous = {}
    for number in range(rounds):
        call = Said("assistant", f"Look at file {number}.", f"call_{number:020}")
        previous = {"previous_response_id": traffic.ask([news], call, **previous)}
        news = Said("tool", f"line {number} " * 40, call.id)
    traffic.ask([news], Said("assistant", "All done."), **previous)
    return traffic
