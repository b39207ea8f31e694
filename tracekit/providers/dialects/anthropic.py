"""Anthropic messages, also as Vertex and Bedrock's invoke API carry them."""

import re
from typing import Any
from urllib.parse import unquote

from tracekit.model import jsonish
from tracekit.model.jsonish import Json
from tracekit.model.loose import count, obj, objs, string, total
from tracekit.model.messages import Call, Message, Part, Role, Tool, Usage
from tracekit.providers.dialect import Dialect, Fields, Request, Response
from tracekit.providers.drafts import ROLES, Draft, arguments, attachment, error_text, mark_text_beside_results, tool


def read_message(item: Any) -> list[Message]:
    item = obj(item)
    return read_content(ROLES.get(string(item.get("role")), "user"), item.get("content")).messages()


def read_content(role: Role, content: Any) -> Draft:
    draft = Draft(role)
    if isinstance(content, str):
        draft.texts.append(content)
    for block in objs(content):
        kind = string(block.get("type"))
        if kind == "text":
            draft.texts.append(string(block.get("text")))
        elif kind == "tool_use":
            draft.calls.append(Call(string(block.get("name")), arguments(block.get("input")), string(block.get("id"))))
        elif kind == "tool_result":
            draft.add_result(read_content("tool", block.get("content")), block.get("tool_use_id"))
        elif kind.endswith("thinking"):
            draft.parts.append(Part("reasoning", string(block.get("thinking"))))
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
        tool(one.get("name") or one.get("type"), one.get("description"), one.get("input_schema")) for one in objs(tools)
    ]


def read_request(fields: Fields, path: str) -> Request:
    history = mark_text_beside_results(fields.history("messages", read_message))
    in_path = re.search(r"/models?/(.+)(?::\w*[rR]awPredict|/invoke[\w-]*)$", path)
    model = string(fields.get("model")) or (unquote(in_path[1]) if in_path else None)
    return Request(fields.read("system", read_system) + history, fields.read("tools", read_tools), model)


def read_response(events: list[Json]) -> Response:
    response, usage = Response(), obj(None)
    blocks: dict[int | None, Json] = {}
    deltas: dict[tuple[int | None, str], list[str]] = {}
    refusals: list[Part] = []
    for event in events:
        kind, index, delta = event.get("type"), count(event.get("index")), obj(event.get("delta"))
        whole = obj(event.get("message")) if kind == "message_start" else event if "content" in event else {}
        blocks |= enumerate(map(dict, objs(whole.get("content"))))
        response.model = string(whole.get("model")) or response.model
        # Later counts replace earlier ones, since input grows as the provider runs its own tools.
        usage |= {key: n for key, n in obj((whole or event).get("usage")).items() if n is not None}
        response.error = error_text(event) or response.error
        response.closed |= kind == "message_stop" or whole is event
        response.finished |= bool(delta.get("stop_reason"))
        if (ending := whole or delta).get("stop_reason") == "refusal":
            refusals.append(Part("refusal", string(obj(ending.get("stop_details")).get("explanation"))))
        if kind == "content_block_start":
            blocks[index] = dict(obj(event.get("content_block")))
        elif kind == "content_block_delta":
            for field in delta.keys() & {"text", "thinking", "partial_json"}:
                deltas.setdefault((index, field), []).append(string(delta[field]))
    for (index, field), pieces in deltas.items():
        block, written = blocks.setdefault(index, {"type": field}), "".join(pieces)
        if field != "partial_json":
            block[field] = string(block.get(field)) + written
        elif written:
            block["input"] = written if block.get("type") == "tool_use" else jsonish.loads_or(written, written)
    response.message = read_content("assistant", list(blocks.values())).message()
    response.message.parts += tuple(refusals)
    response.usage = read_usage(usage)
    return response


def read_usage(usage: Any) -> Usage | None:
    if not (usage := obj(usage)):
        return None
    # The totals leave out what an advisor or a compaction used.
    counted = [usage, *(one for one in objs(usage.get("iterations")) if one.get("type") != "message")]
    fresh, output, read, written = (
        total(*(one.get(field) for one in counted))
        for field in (
            "input_tokens",
            "output_tokens",
            "cache_read_input_tokens",
            "cache_creation_input_tokens",
        )
    )
    return Usage(total(fresh, read, written), output, read or 0, written or 0)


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
