"""This dialect reads OpenAI's Responses API, over HTTP and on a WebSocket."""

from collections.abc import Sequence
from typing import Any

from tracekit.core import jsonish
from tracekit.core.gaps import Gap, unknown_content
from tracekit.core.jsonish import Json, as_count, as_dict, as_dicts, as_str, one_or_many
from tracekit.core.transcript import Message, Usage
from tracekit.providers.dialect import Dialect, Request, Response
from tracekit.providers.dialects.openai_item_stream import ItemStream
from tracekit.providers.dialects.openai_items import read_item, read_output
from tracekit.providers.dialects.openai_tools import forces_call, has_unlisted_tools, read_tools
from tracekit.providers.drafts import error_text, join_assistant_items
from tracekit.providers.fields import RequestFields
from tracekit.providers.history import RequestMessages, read_history

__all__ = ["CLOSING_EVENTS", "DIALECT", "FETCH_PATH", "OPENING_MESSAGE", "read_item", "read_usage"]

# A GET here fetches a stored response, which is how a background call gets its answer.
FETCH_PATH = r"/responses/[^/]+$"
OPENING_MESSAGE = "response.create"  # on a WebSocket
CLOSING_EVENTS = ("response.completed", "response.incomplete", "response.failed", "response.done", "error")

# These items add tools to a conversation, in a request or in a response.
_TOOL_LISTS = ("additional_tools", "tool_search_output", "mcp_list_tools")


def mentions_tool_list(body: bytes) -> bool:
    """Return whether a body may have an item that adds tools. It is much quicker than reading the items."""
    return any(kind.encode() in body for kind in _TOOL_LISTS)


def _tool_lists_in(item: Any) -> list[Json]:
    return [item] if as_dict(item).get("type") in _TOOL_LISTS else []


def read_request(fields: RequestFields, path: str, events: Sequence[Json] = ()) -> Request:
    """Read a request. Given the events of its response, it also has the tools that the server found meanwhile."""
    instructions = fields.read("instructions", as_str)
    system = [Message("system", instructions)] if instructions else []
    history = _read_input(fields)
    conversation = fields.get("conversation")  # its id, or an object with one

    tool_lists = fields.read_each("input", _tool_lists_in)
    for event in events:
        for item in as_dicts(event.get("item") or (as_dict(event.get("response")) or event).get("output")):
            tool_lists += _tool_lists_in(item)
    history_tools = []
    for tool_list in tool_lists:
        history_tools += [tool for tool in read_tools(tool_list.get("tools")) if tool not in history_tools]
    declared_tools = fields.read("tools", read_tools)

    is_prewarm = as_dict(fields.get("prompt_cache_options")).get("prewarm") is True
    return Request(
        messages=history.after(system),
        tools=declared_tools + [tool for tool in history_tools if tool not in declared_tools],
        model=as_str(fields.get("model")) or None,
        previous_response_id=as_str(fields.get("previous_response_id")) or None,
        conversation_id=as_str(conversation) or as_str(as_dict(conversation).get("id")) or None,
        generates=fields.get("generate") is not False and not is_prewarm,
        history_tools=history_tools,
        has_unlisted_tools=_has_unlisted_tools(fields, tool_lists),
        has_stored_prompt=bool(fields.get("prompt")),
        forces_call=forces_call(fields.get("tool_choice")),
    )


def _read_input(fields: RequestFields) -> RequestMessages:
    """Read the history, without the outputs of calls that the provider ran: those were part of the echoed response."""
    hosted_ids = set(fields.read_each("input", _hosted_call_ids))

    def join(messages: list[Message]) -> list[Message]:
        return join_assistant_items(message for message in messages if message.call_id not in hosted_ids)

    return read_history(fields, "input", read_item, join)


def _hosted_call_ids(item: Any) -> list[str]:
    if as_dict(item).get("type") in (None, "message", "reasoning", "function_call_output"):  # a shortcut
        return []
    return [call.id for message in read_item(item) for call in message.calls if call.run_by == "provider" and call.id]


def _has_unlisted_tools(fields: RequestFields, tool_lists: list[Json]) -> bool:
    # A stored prompt, or one of Azure's stored agents, has tools of its own.
    if any(fields.get(name) for name in ("prompt", "agent", "agent_reference")):
        return True
    if not tool_lists:
        return fields.read("tools", has_unlisted_tools)
    servers = {as_str(item.get("server_label")) for item in tool_lists if item["type"] == "mcp_list_tools"}
    return any(has_unlisted_tools(item.get("tools"), servers) for item in [{"tools": fields.get("tools")}, *tool_lists])


def read_response(events: list[Json]) -> Response:
    snapshot: Json = {}  # the latest copy of the whole response object
    stream = ItemStream()
    last_event = None  # its type, which is "" for a plain response
    error = ""
    for event in events:
        kind = jsonish.as_text(event.get("type"))
        is_plain_response = not kind and (len(events) == 1 or "output" in event or bool(event.get("error")))
        if is_plain_response or kind in CLOSING_EVENTS:
            last_event = kind
            snapshot = as_dict(event.get("response")) or (event if is_plain_response else snapshot)
        else:
            stream.add(kind, event)
            if last_event is None:
                snapshot = as_dict(event.get("response")) or snapshot
                stream.add_early_output(as_dict(event.get("response")).get("output"))
        if kind == "error":
            error = error_text(event) or as_str(event.get("message")) or "error"

    # The closing event has the whole output, except from servers that store nothing.
    final_output = (snapshot.get("output") if last_event is not None else None) or []
    output = stream.finish(one_or_many(final_output))
    message = read_output(output)
    message.gaps = tuple(dict.fromkeys([*message.gaps, *stream.gaps, *_gaps_beside_output(snapshot, message)]))
    usage = read_usage(snapshot.get("usage"))
    if usage:
        usage.service_tier = as_str(snapshot.get("service_tier")) or None

    is_pending = snapshot.get("status") in ("queued", "in_progress") and bool(snapshot.get("background"))
    is_done = last_event is not None and bool(snapshot) and not is_pending
    return Response(
        message=message,
        usage=usage,
        model=as_str(snapshot.get("model")) or None,
        id=as_str(snapshot.get("id")) or None,
        item_ids=[item["id"] for item in as_dicts(output) if as_str(item.get("id"))],
        finished=is_done,
        closed=is_done,
        pending=is_pending,
        error=_error_in_snapshot(snapshot) or error,
        stop_reason=_stop_reason(snapshot, last_event, output) if is_done else None,
    )


def _stop_reason(snapshot: Json, last_event: str | None, output: list[Any]) -> str | None:
    reason = jsonish.as_text(as_dict(snapshot.get("incomplete_details")).get("reason"))
    if last_event == "response.incomplete":
        return reason or "incomplete"
    status = jsonish.as_text(snapshot.get("status"))
    if reason or status not in ("", "completed"):
        return reason or status
    # Some gateways call every response completed, and say only in its last item that the model was stopped.
    last_item = as_dict(output[-1]) if output else {}
    item_status = jsonish.as_text(last_item.get("status"))
    if last_item.get("type") in ("message", "function_call") and item_status not in ("", "in_progress", "completed"):
        return item_status
    return status or None


def _gaps_beside_output(snapshot: Json, message: Message) -> list[Gap]:
    """Find an answer that a gateway put outside of `output`."""
    fields = ["choices", "tool_calls", "required_action"]
    if not message.text:
        fields += ["output_text", "content", "message"]
    return [unknown_content("response field", field) for field in fields if snapshot.get(field)]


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
