"""This dialect reads Ollama's own `/api/chat` and `/api/generate`."""

from typing import Any

from tracekit.core.jsonish import Json, as_count, as_dict, as_str
from tracekit.core.transcript import Message, Part, Usage
from tracekit.providers.dialect import Dialect, Request, RequestFields, Response
from tracekit.providers.dialects import openai_chat
from tracekit.providers.drafts import error_text, join_assistant_items


def read_message(item: Any) -> list[Message]:
    """Read one wire message. It is like OpenAI's, except for `tool_name`, `images` and `thinking`."""
    item = as_dict(item)
    [message] = openai_chat.read_message({**item, "name": item.get("tool_name"), "images": None})
    images = item.get("images")
    if isinstance(images, list):
        message.parts += tuple(Part("image") for _ in images)
    thinking = as_str(item.get("thinking"))
    if thinking:
        message.parts += (Part("reasoning", thinking),)
    return [message]


def read_request(fields: RequestFields, path: str) -> Request:
    messages = fields.read_each("messages", read_message)
    system = as_str(fields.get("system"))
    if system:
        messages.append(Message("system", system))
    prompt = as_str(fields.get("prompt"))
    if prompt:
        messages += read_message({"role": "user", "content": prompt, "images": fields.get("images")})
    # With nothing to answer, the call only loads or unloads the model.
    only_loads_model = not messages and "model" in fields
    return Request(
        messages=messages,
        tools=fields.read("tools", openai_chat.read_tools),
        model=as_str(fields.get("model")) or None,
        generates=not only_loads_model,
    )


def read_response(events: list[Json]) -> Response:
    response = Response()
    fragments = [Message("assistant")]
    thinking = ""
    for event in events:
        delta = as_dict(event.get("message"))
        if not delta:  # /api/generate has these fields in the event itself
            delta = {"content": event.get("response"), "thinking": event.get("thinking")}
        thinking += as_str(delta.get("thinking"))
        fragments += read_message({**delta, "role": "assistant", "thinking": None})
        response.model = as_str(event.get("model")) or response.model
        response.error = error_text(event) or response.error
        response.promised_more = event.get("done") is False
        if event.get("done"):
            response.finished = True
            response.closed = True
            response.usage = _read_usage(event)
    [response.message] = join_assistant_items(fragments)
    if thinking:
        response.message.parts += (Part("reasoning", thinking),)
    return response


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
