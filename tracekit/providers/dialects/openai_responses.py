"""The OpenAI Responses API, over HTTP and on a WebSocket."""

from typing import Any

from tracekit.core import jsonish
from tracekit.core.jsonish import Json, as_count, as_dict, as_dicts, as_str
from tracekit.core.transcript import Call, Message, Part, Tool, Usage
from tracekit.providers.dialect import Dialect, Fields, Request, Response
from tracekit.providers.dialects.openai_chat import free_text, read_content, read_tools
from tracekit.providers.drafts import ROLES, arguments, attachment, error_text, join_assistant_items, reference

# A GET here fetches a stored response, which is how a background call gets its answer.
FETCH_PATH = r"/responses/[^/]+$"
OPENING_MESSAGE = "response.create"  # on a WebSocket
CLOSING_EVENTS = ("response.completed", "response.incomplete", "response.failed", "response.done", "error")

# The provider defines these tools, but the client runs them.
_CLIENT_RUN = ("local_shell_call", "shell_call", "apply_patch_call", "computer_call")
_DELTA_FIELDS = {
    "response.output_text.delta": "content",
    "response.function_call_arguments.delta": "arguments",
    "response.custom_tool_call_input.delta": "input",
}


def read_item(item: Any) -> list[Message]:
    if isinstance(item, str):
        return [Message("user", item)]
    item = as_dict(item)
    kind, call_id = as_str(item.get("type")), as_str(item.get("call_id"))
    if kind in ("", "message") and "role" in item:
        return [read_content(ROLES.get(as_str(item["role"]), "user"), item.get("content")).message()]
    if kind.endswith("_output") and item.get("execution") != "server" and call_id:
        result = read_content("tool", item.get("output", item.get("tools"))).message()
        result.call_id = call_id
        return [result]
    if kind in ("", "item_reference") and as_str(item.get("id")):
        return [Message("assistant", parts=(reference(item["id"]),))]
    if kind in ("", "item_reference", "additional_tools"):
        return []
    if kind == "mcp_approval_response":
        return [Message("user", parts=(attachment("other", item),), continues=True)]
    if call := _read_call(kind, item):
        return [Message("assistant", calls=(call,))]
    if kind == "reasoning":
        blocks = as_dicts(item.get("summary")) + as_dicts(item.get("content"))
        part = Part("reasoning", "\n\n".join(as_str(block.get("text")) for block in blocks))
    elif kind == "image_generation_call":
        part = attachment("image", item)
    elif kind == "compaction":
        part = attachment("other", item)
    else:
        part = Part("provider_tool", jsonish.dumps(item))
    return [Message("assistant", parts=(part,))]


def _read_call(kind: str, item: Json) -> Call | None:
    name, call_id = as_str(item.get("name")), as_str(item.get("call_id"))
    if kind == "function_call":
        return Call(name, arguments(item.get("arguments")), call_id)
    if kind == "custom_tool_call":
        return Call(name, arguments(free_text(item.get("input"))), call_id)
    in_a_container = "container" in as_str(as_dict(item.get("environment")).get("type"))
    if item.get("execution") == "client" or (kind in _CLIENT_RUN and not in_a_container):
        given = item.get("arguments") or item.get("action") or item.get("actions") or item.get("operation")
        return Call(kind.removesuffix("_call"), arguments(given), call_id)
    return None


def _tools_in(item: Any) -> list[Tool]:
    """Codex declares its tools as an item of the input."""
    return read_tools(item.get("tools")) if as_dict(item).get("type") == "additional_tools" else []


def read_request(fields: Fields, path: str) -> Request:
    instructions = fields.read("instructions", as_str)
    history = join_assistant_items(fields.history("input", read_item))
    thread = fields.get("conversation")
    lasting = fields.history("input", _tools_in) if fields.mentions(b'"additional_tools"') else []
    return Request(
        [Message("system", instructions)] * bool(instructions) + history,
        fields.read("tools", read_tools) + lasting,
        as_str(fields.get("model")) or None,
        previous=as_str(fields.get("previous_response_id")) or None,
        thread=as_str(thread) or as_str(as_dict(thread).get("id")) or None,
        generates=fields.get("generate") is not False,
        lasting_tools=lasting,
    )


def read_response(events: list[Json]) -> Response:
    response, whole = Response(), as_dict(None)
    streamed: dict[int | None, Json] = {}
    for event in events:
        kind, index = as_str(event.get("type")), as_count(event.get("output_index"))
        whole = as_dict(event.get("response")) or (whole if kind else event)
        response.closed |= kind in CLOSING_EVENTS or not kind
        if kind == "error":
            response.error = error_text(event) or as_str(event.get("message")) or "error"
        elif kind in ("response.output_item.added", "response.output_item.done"):
            streamed[len(streamed) if index is None and "done" in kind else index] = dict(as_dict(event.get("item")))
        elif field := _DELTA_FIELDS.get(kind):
            item = streamed.setdefault(index, {"role": "assistant"})
            item[field] = as_str(item.get(field)) + as_str(event.get("delta"))
    if None in streamed and len(streamed) > 1:
        del streamed[None]
    # The closing event has the whole response, except from servers that store nothing.
    output = (response.closed and as_dicts(whole.get("output"))) or list(streamed.values())
    said = [message for item in output for message in read_item(item) if message.role == "assistant"]
    response.message = join_assistant_items([response.message, *said])[0]
    response.item_ids = [item["id"] for item in output if as_str(item.get("id"))]
    response.id, response.model = as_str(whole.get("id")) or None, as_str(whole.get("model")) or None
    response.usage = read_usage(whole.get("usage"))
    status = whole.get("status")
    response.pending = status in ("queued", "in_progress") and bool(whole.get("background"))
    response.closed = response.finished = response.closed and not response.pending and bool(whole)
    if status in ("failed", "cancelled") or error_text(whole):
        response.error = error_text(whole) or f"the response is {status}"
    return response


def read_usage(usage: Any) -> Usage | None:
    if not (usage := as_dict(usage)):
        return None
    details = as_dict(usage.get("input_tokens_details"))
    cached = (as_count(details.get("cached_tokens")) or 0, as_count(details.get("cache_write_tokens")) or 0)
    return Usage(as_count(usage.get("input_tokens")), as_count(usage.get("output_tokens")), *cached)


def is_turn(message: Fields, events: list[Json]) -> bool:
    """Whether a message on a WebSocket asked for a response, or got one."""
    return message.get("type") == OPENING_MESSAGE or any(one.get("type") == "response.created" for one in events)


def has_shape(fields: Fields, event: Json) -> bool:
    return "input" in fields and "response" in (event.get("object"), as_dict(event.get("response")).get("object"))


DIALECT = Dialect("openai-responses", "openai", r"/responses$", has_shape, read_request, read_response)
