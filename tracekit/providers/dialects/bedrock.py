"""Bedrock Converse."""

import re
from typing import Any
from urllib.parse import unquote

from tracekit.core import jsonish
from tracekit.core.jsonish import Json, add_counts, as_count, as_dict, as_dicts, as_str
from tracekit.core.transcript import Call, Message, Part, Role, Tool, Usage
from tracekit.providers.dialect import Dialect, Fields, Request, Response
from tracekit.providers.drafts import MessageDraft, arguments, attachment, error_text, flag_text_beside_results, tool


def read_message(item: Any) -> list[Message]:
    item = as_dict(item)
    return _read_blocks("assistant" if item.get("role") == "assistant" else "user", item.get("content")).messages()


def _read_blocks(role: Role, blocks: Any) -> MessageDraft:
    draft = MessageDraft(role)
    for block in as_dicts(blocks):
        use, result = as_dict(block.get("toolUse")), as_dict(block.get("toolResult"))
        if use.get("type") == "server_tool_use" or (result and role == "assistant"):
            draft.parts.append(Part("provider_tool", jsonish.dumps(use or result)))
        elif use:
            draft.calls.append(Call(as_str(use.get("name")), arguments(use.get("input")), as_str(use.get("toolUseId"))))
        elif result:
            draft.add_result(_read_blocks("tool", result.get("content")), result.get("toolUseId"))
        elif "text" in block or "json" in block:
            draft.texts.append(jsonish.as_text(block.get("text", block.get("json"))))
        elif cited := as_dict(block.get("citationsContent")):
            draft.texts += [as_str(one.get("text")) for one in as_dicts(cited.get("content"))]
        elif guarded := as_dict(as_dict(block.get("guardContent")).get("text")):
            draft.texts.append(as_str(guarded.get("text")))
        elif "reasoningContent" in block:
            reasoning = as_dict(block["reasoningContent"])
            draft.parts.append(
                Part("reasoning", as_str(as_dict(reasoning.get("reasoningText", reasoning)).get("text")))
            )
        elif block and "cachePoint" not in block:
            draft.parts.append(attachment("image" if "image" in block else "file", block))
    return draft


def _read_system(system: Any) -> list[Message]:
    return _read_blocks("system", system).messages() if system else []


def _read_tools(config: Any) -> list[Tool]:
    specs = [as_dict(one.get("toolSpec") or one.get("systemTool")) for one in as_dicts(as_dict(config).get("tools"))]
    return [
        tool(spec.get("name"), spec.get("description"), as_dict(spec.get("inputSchema")).get("json"))
        for spec in specs
        if spec
    ]


def read_request(fields: Fields, path: str) -> Request:
    history = flag_text_beside_results(fields.history("messages", read_message))
    model = re.search(r"/model/(.+)/converse", path)
    tools = fields.read("toolConfig", _read_tools)
    return Request(fields.read("system", _read_system) + history, tools, unquote(model[1]) if model else None)


def read_response(events: list[Json]) -> Response:
    response = Response()
    blocks: dict[int | None, Json] = {}
    for event in events:
        response.error = error_text(event) or response.error
        response.finished |= "messageStop" in event or "output" in event
        response.closed |= response.finished and ("metadata" in event or "output" in event)
        blocks |= enumerate(as_dicts(as_dict(as_dict(event.get("output")).get("message")).get("content")))
        if change := as_dict(event.get("contentBlockStart") or event.get("contentBlockDelta")):
            block = blocks.setdefault(as_count(change.get("contentBlockIndex")), {})
            _merge(block, as_dict(change.get("start") or change.get("delta")))
        if usage := as_dict(as_dict(event.get("metadata", event)).get("usage")):
            read, written = (as_count(usage.get(f"cache{kind}InputTokens")) or 0 for kind in ("Read", "Write"))
            prompt = add_counts(usage.get("inputTokens"), read, written)
            response.usage = Usage(prompt, as_count(usage.get("outputTokens")), read, written)
    response.message = _read_blocks("assistant", list(blocks.values())).message()
    return response


def _merge(block: Json, delta: Json) -> None:
    for key, value in delta.items():
        if isinstance(value, dict) and isinstance(block.setdefault(key, {}), dict):
            _merge(block[key], value)
        elif key in ("text", "input"):
            block[key] = as_str(block.get(key)) + jsonish.as_text(value)
        elif key == "toolResult":
            block[key] = {**as_dict(block.get(key)), "content": value}
        else:
            block[key] = value


def has_shape(fields: Fields, event: Json) -> bool:
    return "messages" in fields and ("messageStart" in event or {"output", "stopReason"} <= event.keys())


DIALECT = Dialect("bedrock-converse", "bedrock", r"/converse(?:-stream)?$", has_shape, read_request, read_response)
