"""Anthropic messages, also as Vertex and Bedrock's invoke API carry them."""

import re
from typing import Any
from urllib.parse import unquote

from tracekit.core import jsonish
from tracekit.core.jsonish import Json, add_counts, as_count, as_dict, as_dicts, as_str
from tracekit.core.transcript import Call, Message, Part, Role, Tool, Usage
from tracekit.providers.dialect import Dialect, Fields, Request, Response
from tracekit.providers.drafts import (
    ROLES,
    MessageDraft,
    arguments,
    attachment,
    error_text,
    flag_text_beside_results,
    tool,
)


def read_message(item: Any) -> list[Message]:
    item = as_dict(item)
    return read_content(ROLES.get(as_str(item.get("role")), "user"), item.get("content")).messages()


def read_content(role: Role, content: Any) -> MessageDraft:
    draft = MessageDraft(role)
    if isinstance(content, str):
        draft.texts.append(content)
    for block in as_dicts(content):
        kind = as_str(block.get("type"))
        if kind == "text":
            draft.texts.append(as_str(block.get("text")))
        elif kind == "tool_use":
            draft.calls.append(Call(as_str(block.get("name")), arguments(block.get("input")), as_str(block.get("id"))))
        elif kind == "tool_result":
            draft.add_result(read_content("tool", block.get("content")), block.get("tool_use_id"))
        elif kind.endswith("thinking"):
            draft.parts.append(Part("reasoning", as_str(block.get("thinking"))))
        elif kind.endswith(("_tool_use", "_tool_result")):
            draft.parts.append(Part("provider_tool", jsonish.dumps(block)))
        elif kind == "search_result":
            draft.texts += read_content(role, block.get("content")).texts
        else:
            draft.parts.append(
                attachment("image" if kind == "image" else "file" if "source" in block else "other", block)
            )
    return draft


def read_system(system: Any) -> list[Message]:
    draft = read_content("system", system)
    # Claude Code opens with a line that differs in every request and isn't shown to the model.
    draft.texts = [text for text in draft.texts if not text.startswith("x-anthropic-billing-header:")]
    return draft.messages() if draft.texts else []


def read_tools(tools: Any) -> list[Tool]:
    return [
        tool(one.get("name") or one.get("type"), one.get("description"), one.get("input_schema"))
        for one in as_dicts(tools)
    ]


def read_request(fields: Fields, path: str) -> Request:
    history = flag_text_beside_results(fields.history("messages", read_message))
    in_path = re.search(r"/models?/(.+)(?::\w*[rR]awPredict|/invoke[\w-]*)$", path)
    model = as_str(fields.get("model")) or (unquote(in_path[1]) if in_path else None)
    return Request(fields.read("system", read_system) + history, fields.read("tools", read_tools), model)


def read_response(events: list[Json]) -> Response:
    response, usage = Response(), as_dict(None)
    blocks: dict[int | None, Json] = {}
    deltas: dict[tuple[int | None, str], list[str]] = {}
    refusals: list[Part] = []
    for event in events:
        kind, index, delta = event.get("type"), as_count(event.get("index")), as_dict(event.get("delta"))
        whole = as_dict(event.get("message")) if kind == "message_start" else event if "content" in event else {}
        blocks |= enumerate(map(dict, as_dicts(whole.get("content"))))
        response.model = as_str(whole.get("model")) or response.model
        # Later counts replace earlier ones, since input grows as the provider runs its own tools.
        usage |= {key: n for key, n in as_dict((whole or event).get("usage")).items() if n is not None}
        response.error = error_text(event) or response.error
        response.closed |= kind == "message_stop" or whole is event
        response.finished |= bool(delta.get("stop_reason"))
        if (ending := whole or delta).get("stop_reason") == "refusal":
            refusals.append(Part("refusal", as_str(as_dict(ending.get("stop_details")).get("explanation"))))
        if kind == "content_block_start":
            blocks[index] = dict(as_dict(event.get("content_block")))
        elif kind == "content_block_delta":
            for field in delta.keys() & {"text", "thinking", "partial_json"}:
                deltas.setdefault((index, field), []).append(as_str(delta[field]))
    for (index, field), pieces in deltas.items():
        block, written = blocks.setdefault(index, {"type": field}), "".join(pieces)
        if field != "partial_json":
            block[field] = as_str(block.get(field)) + written
        elif written:
            block["input"] = written if block.get("type") == "tool_use" else jsonish.loads_or(written, written)
    response.message = read_content("assistant", list(blocks.values())).message()
    response.message.parts += tuple(refusals)
    response.usage = read_usage(usage)
    return response


def read_usage(usage: Any) -> Usage | None:
    if not (usage := as_dict(usage)):
        return None
    # The totals leave out what an advisor or a compaction used.
    counted = [usage, *(one for one in as_dicts(usage.get("iterations")) if one.get("type") != "message")]
    fresh, output, read, written = (
        add_counts(*(one.get(field) for one in counted))
        for field in (
            "input_tokens",
            "output_tokens",
            "cache_read_input_tokens",
            "cache_creation_input_tokens",
        )
    )
    return Usage(add_counts(fresh, read, written), output, read or 0, written or 0)


def has_shape(fields: Fields, event: Json) -> bool:
    return "messages" in fields and event.get("type") in ("message", "message_start")


DIALECT = Dialect(
    "anthropic",
    "anthropic",
    r"(?:^|/v1|/anthropic)/messages$|/anthropic/models/(?!count-tokens)[^/]+:\w*[rR]awPredict$",
    has_shape,
    read_request,
    read_response,
)
