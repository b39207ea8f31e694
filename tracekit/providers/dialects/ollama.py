"""This dialect reads Ollama's own `/api/chat` and `/api/generate`."""

from typing import Any

from tracekit.core.gaps import Gap, unknown_content
from tracekit.core.jsonish import Json, as_count, as_dict, as_str, as_text
from tracekit.core.transcript import Message, Part, Usage
from tracekit.providers.dialect import Dialect, Request, Response
from tracekit.providers.dialects import openai_chat
from tracekit.providers.dialects.blocks import gaps_in_other_fields
from tracekit.providers.drafts import error_text, join_assistant_items
from tracekit.providers.fields import RequestFields
from tracekit.providers.history import RequestMessages, read_history

_EVENT_FIELDS = frozenset(
    (
        *("message", "response", "thinking", "tool_calls", "done_reason", "error"),
        *("model", "remote_model", "remote_host", "created_at", "context", "logprobs", "image", "_debug_info"),
    )
)


def read_message(item: Any) -> list[Message]:
    """Read one wire message. It is like OpenAI's, except for `tool_name` and `images`."""
    if not isinstance(item, dict):
        return openai_chat.read_message(item)
    role = as_str(item.get("role")).lower()  # Ollama takes a role in any case
    [message] = openai_chat.read_message({**item, "role": role, "name": item.get("tool_name"), "images": None})
    images = item.get("images")
    if isinstance(images, list):
        message.parts += tuple(Part("image") for _ in images)
    return [message]


def read_request(fields: RequestFields, path: str) -> Request:
    listed = read_history(fields, "messages", read_message, list)
    added = []
    system = as_str(fields.get("system"))
    if system:
        added.append(Message("system", system))
    prompt = as_str(fields.get("prompt"))
    if prompt:
        added += read_message({"role": "user", "content": prompt, "images": fields.get("images")})
    messages = RequestMessages(listed.system, listed.history.extended(added))
    # With nothing to answer, the call only loads or unloads the model.
    only_loads_model = not messages and "model" in fields
    return Request(
        messages=messages,
        tools=fields.read("tools", openai_chat.read_tools),
        model=as_str(fields.get("model")) or None,
        generates=not only_loads_model,
        ends_with_prefill=bool(messages) and messages[-1].role == "assistant" and not messages[-1].calls,
    )


def read_response(events: list[Json]) -> Response:
    response = Response()
    fragments = [Message("assistant")]
    thinking = ""
    gaps: list[Gap] = []
    for event in events:
        delta = as_dict(event.get("message"))
        if not delta:  # /api/generate has these fields in the event itself
            delta = {"content": event.get("response"), "thinking": event.get("thinking")}
            delta["tool_calls"] = event.get("tool_calls")
        gaps += _gaps_in_event(event) + openai_chat.gaps_in_unknown_fields(delta)
        thinking += as_str(delta.get("thinking"))
        fragments += read_message({**delta, "role": "assistant", "thinking": None})
        response.model = as_str(event.get("model")) or response.model
        response.error = error_text(event) or response.error
        response.promised_more = event.get("done") is False
        if event.get("done"):
            response.finished = True
            response.closed = True
            response.stop_reason = as_text(event.get("done_reason")) or None
            response.usage = _read_usage(event)
    if thinking:
        fragments[0].parts = (Part("reasoning", thinking),)
    [response.message] = join_assistant_items(fragments)
    response.message.gaps = tuple(dict.fromkeys([*response.message.gaps, *gaps]))
    return response


def _gaps_in_event(event: Json) -> list[Gap]:
    """Find the fields of an event that aren't known, and that could hold text or calls."""
    gaps = gaps_in_other_fields(event, _EVENT_FIELDS, "response field")
    message = event.get("message")
    if message and not isinstance(message, dict):
        gaps.append(Gap("unreadable", "a message is not an object"))
    elif message:
        gaps += [unknown_content("response field", field) for field in ("response", "tool_calls") if event.get(field)]
    return gaps


def _read_usage(event: Json) -> Usage | None:
    input_tokens = as_count(event.get("prompt_eval_count"))
    output_tokens = as_count(event.get("eval_count"))
    if input_tokens is None and output_tokens is None:
        return None
    return Usage(input=input_tokens, output=output_tokens)


def has_shape(fields: RequestFields, event: Json) -> bool:
    return "done" in event and "model" in event and ("message" in event or "response" in event)


DIALECT = Dialect(
    name="ollama",
    provider="ollama",
    path_pattern=r"/api/(?:chat|generate)$",
    has_shape=has_shape,
    read_request=read_request,
    read_response=read_response,
)
