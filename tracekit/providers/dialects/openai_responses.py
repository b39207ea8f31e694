"""This dialect reads OpenAI's Responses API, over HTTP and on a WebSocket."""

from typing import Any

from tracekit.core import jsonish
from tracekit.core.jsonish import Json, as_count, as_dict, as_dicts, as_str
from tracekit.core.transcript import Call, Message, Part, Tool, Usage
from tracekit.providers.dialect import Dialect, Request, RequestFields, Response
from tracekit.providers.dialects.openai_chat import custom_tool_arguments, read_content, read_tools
from tracekit.providers.drafts import ROLES, arguments_text, attachment, error_text, join_assistant_items, reference

# A GET here fetches a stored response, which is how a background call gets its answer.
FETCH_PATH = r"/responses/[^/]+$"
OPENING_MESSAGE = "response.create"  # on a WebSocket
CLOSING_EVENTS = ("response.completed", "response.incomplete", "response.failed", "response.done", "error")

# The provider defines these tools, but the client runs them.
_CALLS_RUN_BY_CLIENT = ("local_shell_call", "shell_call", "apply_patch_call", "computer_call")
# For each type of delta event, the field of its item that it adds to.
_DELTA_FIELDS = {
    "response.output_text.delta": "content",
    "response.function_call_arguments.delta": "arguments",
    "response.custom_tool_call_input.delta": "input",
}


def read_item(item: Any) -> list[Message]:
    """Read one item of a request's input or a response's output, as one message or none."""
    if isinstance(item, str):
        return [Message("user", item)]
    item = as_dict(item)
    kind = as_str(item.get("type"))
    call_id = as_str(item.get("call_id"))
    if kind in ("", "message") and "role" in item:
        role = ROLES.get(as_str(item["role"]), "user")
        return [read_content(role, item.get("content")).message()]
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
    call = _read_call(kind, item)
    if call:
        return [Message("assistant", calls=(call,))]
    return [Message("assistant", parts=(_read_part(kind, item),))]


def _read_call(kind: str, item: Json) -> Call | None:
    """Read an item as a call for the client to run. Returns None if it is anything else."""
    name = as_str(item.get("name"))
    call_id = as_str(item.get("call_id"))
    if kind == "function_call":
        return Call(name, arguments_text(item.get("arguments")), call_id)
    if kind == "custom_tool_call":
        return Call(name, arguments_text(custom_tool_arguments(item.get("input"))), call_id)
    runs_in_container = "container" in as_str(as_dict(item.get("environment")).get("type"))
    if item.get("execution") == "client" or (kind in _CALLS_RUN_BY_CLIENT and not runs_in_container):
        given = item.get("arguments") or item.get("action") or item.get("actions") or item.get("operation")
        return Call(kind.removesuffix("_call"), arguments_text(given), call_id)
    return None


def _read_part(kind: str, item: Json) -> Part:
    if kind == "reasoning":
        blocks = as_dicts(item.get("summary")) + as_dicts(item.get("content"))
        return Part("reasoning", "\n\n".join(as_str(block.get("text")) for block in blocks))
    if kind == "image_generation_call":
        return attachment("image", item)
    if kind == "compaction":
        return attachment("other", item)
    return Part("provider_tool", jsonish.dumps(item))


def _read_tools_in_item(item: Any) -> list[Tool]:
    """Read the tools that an item of the input declares, as Codex's do."""
    return read_tools(item.get("tools")) if as_dict(item).get("type") == "additional_tools" else []


def read_request(fields: RequestFields, path: str) -> Request:
    instructions = fields.read("instructions", as_str)
    system = [Message("system", instructions)] if instructions else []
    history = join_assistant_items(fields.read_each("input", read_item))
    conversation = fields.get("conversation")  # its id, or an object with one
    history_tools = []
    if fields.mentions(b'"additional_tools"'):
        history_tools = fields.read_each("input", _read_tools_in_item)
    return Request(
        messages=system + history,
        tools=fields.read("tools", read_tools) + history_tools,
        model=as_str(fields.get("model")) or None,
        previous_response_id=as_str(fields.get("previous_response_id")) or None,
        conversation_id=as_str(conversation) or as_str(as_dict(conversation).get("id")) or None,
        generates=fields.get("generate") is not False,
        history_tools=history_tools,
    )


def read_response(events: list[Json]) -> Response:
    snapshot: Json = {}  # the latest copy of the whole response object
    streamed = _StreamedItems()
    saw_last_event = False
    error = ""
    for event in events:
        kind = as_str(event.get("type"))
        is_plain_response = not kind
        if as_dict(event.get("response")):
            snapshot = event["response"]
        elif is_plain_response:
            snapshot = event
        if is_plain_response or kind in CLOSING_EVENTS:
            saw_last_event = True
        if kind == "error":
            error = error_text(event) or as_str(event.get("message")) or "error"
        else:
            streamed.add(kind, event)

    # The closing event has the whole output, except from servers that store nothing.
    final_output = as_dicts(snapshot.get("output")) if saw_last_event else []
    output = final_output or streamed.finish()
    is_pending = snapshot.get("status") in ("queued", "in_progress") and bool(snapshot.get("background"))
    is_done = saw_last_event and bool(snapshot) and not is_pending
    return Response(
        message=_read_output(output),
        usage=read_usage(snapshot.get("usage")),
        model=as_str(snapshot.get("model")) or None,
        id=as_str(snapshot.get("id")) or None,
        item_ids=[item["id"] for item in output if as_str(item.get("id"))],
        finished=is_done,
        closed=is_done,
        pending=is_pending,
        error=_error_in_snapshot(snapshot) or error,
    )


class _StreamedItems:
    """The output items of a response, as its stream has shown them so far."""

    def __init__(self) -> None:
        self._items: dict[int | None, Json] = {}  # by index; under None while an item with no index is in progress

    def add(self, kind: str, event: Json) -> None:
        index = as_count(event.get("output_index"))
        if kind in ("response.output_item.added", "response.output_item.done"):
            if index is None and kind == "response.output_item.done":
                index = len(self._items)
            self._items[index] = dict(as_dict(event.get("item")))
        elif kind in _DELTA_FIELDS:
            field = _DELTA_FIELDS[kind]
            item = self._items.setdefault(index, {"role": "assistant"})
            item[field] = as_str(item.get(field)) + as_str(event.get("delta"))

    def finish(self) -> list[Json]:
        """Return the items. The one in progress with no index is left out if there are others, which may repeat it."""
        indexed = [item for index, item in self._items.items() if index is not None]
        return indexed or list(self._items.values())


def _read_output(output: list[Json]) -> Message:
    """Read a response's output items as one message."""
    messages = [Message("assistant")]
    for item in output:
        messages += [message for message in read_item(item) if message.role == "assistant"]
    return join_assistant_items(messages)[0]


def _error_in_snapshot(snapshot: Json) -> str:
    error = error_text(snapshot)
    status = snapshot.get("status")
    if not error and status in ("failed", "cancelled"):
        return f"the response is {status}"
    return error


def read_usage(usage: Any) -> Usage | None:
    usage = as_dict(usage)
    if not usage:
        return None
    details = as_dict(usage.get("input_tokens_details"))
    return Usage(
        input=as_count(usage.get("input_tokens")),
        output=as_count(usage.get("output_tokens")),
        cache_read=as_count(details.get("cached_tokens")) or 0,
        cache_write=as_count(details.get("cache_write_tokens")) or 0,
    )


def is_model_call(message: RequestFields, events: list[Json]) -> bool:
    """Return whether a message on a WebSocket asked for a response, or got one."""
    return message.get("type") == OPENING_MESSAGE or any(event.get("type") == "response.created" for event in events)


def has_shape(fields: RequestFields, event: Json) -> bool:
    if "input" not in fields:
        return False
    return event.get("object") == "response" or as_dict(event.get("response")).get("object") == "response"


DIALECT = Dialect(
    name="openai-responses",
    provider="openai",
    path_pattern=r"/responses$",
    has_shape=has_shape,
    read_request=read_request,
    read_response=read_response,
)
