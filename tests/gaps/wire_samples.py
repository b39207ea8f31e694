"""The run of `tests.importers.samples` in every dialect, plain and streamed, as JSON that a test can alter."""

import json
from collections.abc import Callable
from typing import Any, NamedTuple

from tests.importers.samples import ARGS, ASKED, MESSAGES, REPLY, RESULT
from tests.support.dialects import DIALECTS, frame
from tests.support.traffic import exchange
from tests.support.upstream import Says, sse
from tracekit.core.exchange import WEBSOCKET, Exchange
from tracekit.core.wire.events import read_events

SYSTEM = "Be brief."
_ANSWERS = (Says("Let me look.", [("weather", ARGS)], thinking="Hm."), Says(REPLY, thinking="Warm."))


class WireSample(NamedTuple):
    """Two model calls. Each has a `request`, and either a `response` or `events`."""

    dialect: str
    path: str
    calls: list[dict[str, Any]]
    encode_events: Callable[[list[Any]], bytes] | None = None
    method: str = "POST"

    def exchanges(self, calls: list[dict[str, Any]]) -> list[Exchange]:
        """Make the exchanges of this sample's calls, or of an altered copy of them."""
        responses = [self.encode_events(call["events"]) if self.encode_events else call["response"] for call in calls]
        return [
            exchange(self.path, call["request"], response, method=self.method)
            for call, response in zip(calls, responses, strict=True)
        ]


def as_server_sent_events(events):
    return b"".join(sse(events))


def as_lines(events):
    return b"".join(json.dumps(event).encode() + b"\n" for event in events)


def as_array(events):
    return json.dumps(events).encode()


def as_frames(events):
    return b"".join(frame(name, payload) for event in events for name, payload in event.items())


def _text(words, kind="text"):
    return [{"type": kind, "text": words}]


def _chat_requests(first_response):
    reply = first_response["choices"][0]["message"]
    history = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": _text(ASKED)}]
    result = {"role": "tool", "tool_call_id": reply["tool_calls"][0]["id"], "content": _text(RESULT)}
    return [{"messages": history}, {"messages": [*history, reply, result]}]


def _responses_requests(first_response):
    output = first_response["output"]
    history = [{"type": "message", "role": "user", "content": _text(ASKED, "input_text")}]
    result = {"type": "function_call_output", "call_id": output[-1]["call_id"], "output": _text(RESULT, "input_text")}
    return [{"instructions": SYSTEM, "input": items} for items in (history, [*history, *output, result])]


def _anthropic_requests(first_response):
    content = first_response["content"]
    history = [{"role": "user", "content": _text(ASKED)}]
    result = {"type": "tool_result", "tool_use_id": content[-1]["id"], "content": _text(RESULT)}
    later = [*history, {"role": "assistant", "content": content}, {"role": "user", "content": [result]}]
    return [{"system": _text(SYSTEM), "messages": messages} for messages in (history, later)]


def _gemini_requests(first_response):
    history = [{"role": "user", "parts": [{"text": ASKED}]}]
    result = {"functionResponse": {"name": "weather", "response": {"output": RESULT}}}
    later = [*history, first_response["candidates"][0]["content"], {"role": "user", "parts": [result]}]
    return [{"systemInstruction": {"parts": [{"text": SYSTEM}]}, "contents": contents} for contents in (history, later)]


def _bedrock_requests(first_response):
    reply = first_response["output"]["message"]
    history = [{"role": "user", "content": [{"text": ASKED}]}]
    result = {"toolResult": {"toolUseId": reply["content"][-1]["toolUse"]["toolUseId"], "content": [{"text": RESULT}]}}
    later = [*history, reply, {"role": "user", "content": [result]}]
    return [{"system": [{"text": SYSTEM}], "messages": messages} for messages in (history, later)]


def _ollama_requests(first_response):
    result = {"role": "tool", "tool_name": "weather", "content": RESULT}
    return [{"messages": MESSAGES[:1]}, {"messages": [MESSAGES[0], first_response["message"], result]}]


def _interaction_requests(first_response):
    history = [{"type": "user_input", "content": _text(ASKED)}]
    result = {"type": "function_result", "call_id": "c1", "result": _text(RESULT)}
    return [{"input": history}, {"input": [*history, *first_response["steps"], result]}]


def _interaction_body(says):
    steps = [
        {"type": "thought", "summary": _text(says.thinking)},
        {"type": "model_output", "content": _text(says.text)},
        *({"type": "function_call", "id": "c1", "name": name, "arguments": args} for name, args in says.calls),
    ]
    return {"id": "i1", "status": "requires_action" if says.calls else "completed", "steps": steps}


def _interaction_stream(says):
    whole = _interaction_body(says)
    deltas = [
        {"type": "thought_summary", "content": _text(says.thinking)[0]},
        _text(says.text)[0],
        {"type": "arguments_delta", "arguments": json.dumps(ARGS)},
    ]
    events = [{"event_type": "interaction.created", "interaction": {"id": "i1"}}]
    for index, step in enumerate(whole["steps"]):
        start = {key: value for key, value in step.items() if key in ("type", "id", "name")}
        events.append({"event_type": "step.start", "index": index, "step": start})
        events.append({"event_type": "step.delta", "index": index, "delta": deltas[index]})
        events.append({"event_type": "step.stop", "index": index})
    return sse([*events, {"event_type": "interaction.completed", "interaction": {"status": whole["status"]}}])


_WRITERS = DIALECTS | {"gemini-interactions": ("/v1beta/interactions", _interaction_body, _interaction_stream)}
# For each dialect: the requests that go with its first response, and the framings of its streams.
_FORMS = {
    "openai-chat": (_chat_requests, [as_server_sent_events]),
    "openai-responses": (_responses_requests, [as_server_sent_events]),
    "anthropic": (_anthropic_requests, [as_server_sent_events]),
    "gemini": (_gemini_requests, [as_server_sent_events, as_array]),
    "gemini-interactions": (_interaction_requests, [as_server_sent_events]),
    "bedrock-converse": (_bedrock_requests, [as_frames]),
    "ollama": (_ollama_requests, [as_lines]),
}


def _samples():
    samples = {}
    for dialect, (make_requests, framings) in _FORMS.items():
        path, write_plain, write_stream = _WRITERS[dialect]
        responses = [write_plain(says) for says in _ANSWERS]
        streams = [read_events(b"".join(write_stream(says))).items for says in _ANSWERS]
        if dialect == "openai-responses":  # so that both forms have the same ids
            responses = [events[-1]["response"] for events in streams]
        if dialect == "ollama":
            for ending in (*responses, *(events[-1] for events in streams)):
                ending["done_reason"] = "stop"
        requests = [{"model": "m"} | request for request in make_requests(responses[0])]
        plain = [{"request": request, "response": body} for request, body in zip(requests, responses, strict=True)]
        samples[f"{dialect} plain"] = WireSample(dialect, path, plain)
        streamed = [{"request": request, "events": events} for request, events in zip(requests, streams, strict=True)]
        for framing in framings:
            samples[f"{dialect} {framing.__name__}"] = WireSample(dialect, path, streamed, framing)

    over_http = samples["openai-responses as_server_sent_events"]
    calls = [call | {"request": call["request"] | {"type": "response.create"}} for call in over_http.calls]
    samples["openai-responses websocket"] = over_http._replace(calls=calls, encode_events=as_lines, method=WEBSOCKET)
    return samples


WIRE_SAMPLES = _samples()
