"""Ollama's own `/api/chat` and `/api/generate`."""

from typing import Any

from tracekit.core.jsonish import Json, as_count, as_dict, as_str
from tracekit.core.transcript import Message, Part, Usage
from tracekit.providers.dialect import Dialect, Fields, Request, Response
from tracekit.providers.dialects import openai_chat
from tracekit.providers.drafts import error_text, join_assistant_items


def read_message(item: Any) -> list[Message]:
    item = as_dict(item)
    [message] = openai_chat.read_message({**item, "name": item.get("tool_name"), "images": None})
    images = item.get("images")
    message.parts += (Part("image"),) * len(images if isinstance(images, list) else ())
    if thinking := as_str(item.get("thinking")):
        message.parts += (Part("reasoning", thinking),)
    return [message]


def read_request(fields: Fields, path: str) -> Request:
    messages = fields.history("messages", read_message)
    if system := as_str(fields.get("system")):
        messages.append(Message("system", system))
    if prompt := as_str(fields.get("prompt")):
        messages += read_message({"role": "user", "content": prompt, "images": fields.get("images")})
    tools = fields.read("tools", openai_chat.read_tools)
    # With nothing to answer, the call only loads or unloads the model.
    return Request(
        messages, tools, as_str(fields.get("model")) or None, generates=bool(messages) or "model" not in fields
    )


def read_response(events: list[Json]) -> Response:
    response, thinking = Response(), ""
    said = [response.message]
    for event in events:
        piece = as_dict(event.get("message")) or {
            "content": event.get("response"),
            "thinking": event.get("thinking"),
        }
        thinking += as_str(piece.get("thinking"))
        said += read_message({**piece, "role": "assistant", "thinking": None})
        response.model = as_str(event.get("model")) or response.model
        response.error = error_text(event) or response.error
        response.goes_on = event.get("done") is False
        if event.get("done"):
            response.finished = response.closed = True
            counts = as_count(event.get("prompt_eval_count")), as_count(event.get("eval_count"))
            response.usage = Usage(*counts) if counts != (None, None) else None
    response.message = join_assistant_items(said)[0]
    response.message.parts += (Part("reasoning", thinking),) * bool(thinking)
    return response


def has_shape(fields: Fields, event: Json) -> bool:
    return {"done", "model"} <= event.keys() and ("message" in event or "response" in event)


DIALECT = Dialect("ollama", "ollama", r"/api/(?:chat|generate)$", has_shape, read_request, read_response)
