"""This dialect reads Amazon Bedrock's Converse API."""

import re
from typing import Any
from urllib.parse import unquote

from tracekit.core import jsonish
from tracekit.core.jsonish import Json, add_counts, as_count, as_dict, as_dicts, as_str
from tracekit.core.transcript import Call, Message, Part, Role, Tool, Usage
from tracekit.providers.dialect import Dialect, Request, RequestFields, Response
from tracekit.providers.drafts import (
    MessageDraft,
    arguments_text,
    attachment,
    error_text,
    flag_text_beside_results,
    make_tool,
)


def read_message(item: Any) -> list[Message]:
    """Read one wire message, as its tool results and then itself."""
    item = as_dict(item)
    role: Role = "assistant" if item.get("role") == "assistant" else "user"
    return _read_blocks(role, item.get("content")).messages()


def _read_blocks(role: Role, blocks: Any) -> MessageDraft:
    draft = MessageDraft(role)
    for block in as_dicts(blocks):
        call = as_dict(block.get("toolUse"))
        result = as_dict(block.get("toolResult"))
        is_run_by_provider = call.get("type") == "server_tool_use" or (result and role == "assistant")
        if is_run_by_provider:
            draft.add(Part("provider_tool", jsonish.dumps(call or result)))
        elif call:
            call_id = as_str(call.get("toolUseId"))
            draft.add(Call(as_str(call.get("name")), arguments_text(call.get("input")), call_id))
        elif result:
            draft.add_result(_read_blocks("tool", result.get("content")), result.get("toolUseId"))
        elif "text" in block:
            draft.add(jsonish.as_text(block["text"]))
        elif "json" in block:
            draft.add(jsonish.as_text(block["json"]))
        else:
            _add_other_block(draft, block)
    return draft


def _add_other_block(draft: MessageDraft, block: Json) -> None:
    """Add a block that is neither plain text, a call nor a result."""
    cited = as_dict(block.get("citationsContent"))
    guarded = as_dict(as_dict(block.get("guardContent")).get("text"))
    if cited:
        draft.content += [as_str(passage.get("text")) for passage in as_dicts(cited.get("content"))]
    elif guarded:
        draft.add(as_str(guarded.get("text")))
    elif "reasoningContent" in block:
        content = as_dict(block["reasoningContent"])
        reasoning = as_dict(content.get("reasoningText", content))  # a stream has no `reasoningText` around it
        draft.add(Part("reasoning", as_str(reasoning.get("text"))))
    elif block and "cachePoint" not in block:
        draft.add(attachment("image" if "image" in block else "file", block))


def _read_system(system: Any) -> list[Message]:
    return _read_blocks("system", system).messages() if system else []


def _read_tools(config: Any) -> list[Tool]:
    tools = []
    for entry in as_dicts(as_dict(config).get("tools")):
        spec = as_dict(entry.get("toolSpec") or entry.get("systemTool"))
        if spec:
            schema = as_dict(spec.get("inputSchema")).get("json")
            tools.append(make_tool(spec.get("name"), spec.get("description"), schema))
    return tools


def read_request(fields: RequestFields, path: str) -> Request:
    history = flag_text_beside_results(fields.read_each("messages", read_message))
    tools = fields.read("toolConfig", _read_tools)
    system = fields.read("system", _read_system)
    model_in_path = re.search(r"/model/(.+)/converse", path)
    return Request(messages=system + history, tools=tools, model=unquote(model_in_path[1]) if model_in_path else None)


def read_response(events: list[Json]) -> Response:
    response = Response()
    blocks: dict[int | None, Json] = {}  # by index
    for event in events:
        response.error = error_text(event) or response.error
        is_plain_response = "output" in event
        if is_plain_response or "messageStop" in event:
            response.finished = True
        if is_plain_response or (response.finished and "metadata" in event):
            response.closed = True

        if is_plain_response:
            message = as_dict(as_dict(event["output"]).get("message"))
            blocks.update(enumerate(as_dicts(message.get("content"))))
        change = as_dict(event.get("contentBlockStart") or event.get("contentBlockDelta"))
        if change:
            block = blocks.setdefault(as_count(change.get("contentBlockIndex")), {})
            _merge_delta(block, as_dict(change.get("start") or change.get("delta")))

        usage = as_dict(as_dict(event.get("metadata", event)).get("usage"))
        if usage:
            response.usage = _read_usage(usage)
    response.message = _read_blocks("assistant", list(blocks.values())).message()
    return response


def _merge_delta(block: Json, delta: Json) -> None:
    """Add a streamed delta to its block. Text and a call's input grow, and other values are replaced."""
    for key, value in delta.items():
        if isinstance(value, dict) and isinstance(block.get(key, {}), dict):
            _merge_delta(block.setdefault(key, {}), value)
        elif key in ("text", "input"):
            block[key] = as_str(block.get(key)) + jsonish.as_text(value)
        elif key == "toolResult":
            block[key] = {**as_dict(block.get(key)), "content": value}
        else:
            block[key] = value


def _read_usage(usage: Json) -> Usage:
    cache_read = as_count(usage.get("cacheReadInputTokens")) or 0
    cache_write = as_count(usage.get("cacheWriteInputTokens")) or 0
    return Usage(
        input=add_counts(usage.get("inputTokens"), cache_read, cache_write),
        output=as_count(usage.get("outputTokens")),
        cache_read=cache_read,
        cache_write=cache_write,
    )


def has_shape(fields: RequestFields, event: Json) -> bool:
    is_plain_response = "output" in event and "stopReason" in event
    return "messages" in fields and (is_plain_response or "messageStart" in event)


DIALECT = Dialect(
    name="bedrock-converse",
    provider="bedrock",
    path_pattern=r"/converse(?:-stream)?$",
    has_shape=has_shape,
    read_request=read_request,
    read_response=read_response,
)
