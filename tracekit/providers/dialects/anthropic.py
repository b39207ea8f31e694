"""This dialect reads Anthropic's Messages API, also as Vertex and Bedrock's invoke API carry it."""

import re
from typing import Any
from urllib.parse import unquote

from tracekit.core import jsonish
from tracekit.core.jsonish import Json, as_count, as_dict, as_dicts, as_str
from tracekit.core.transcript import Message, Part, Tool
from tracekit.providers.dialect import Dialect, Request, RequestFields, Response
from tracekit.providers.dialects.anthropic_content import read_content, read_message
from tracekit.providers.dialects.anthropic_usage import read_usage
from tracekit.providers.drafts import (
    error_text,
    flag_text_beside_results,
    make_tool,
)

__all__ = ["DIALECT", "read_content", "read_message", "read_system", "read_tools", "read_usage"]

_MODEL_IN_PATH = r"/models?/(.+)(?::\w*[rR]awPredict|/invoke[\w-]*)$"
_DELTA_FIELDS = ("text", "thinking", "partial_json")


def read_system(system: Any) -> list[Message]:
    draft = read_content("system", system)
    # Claude Code opens with a line that differs in every request and isn't shown to the model.
    draft.content = [item for item in draft.content if not str(item).startswith("x-anthropic-billing-header:")]
    return draft.messages() if draft.content else []


def read_tools(tools: Any) -> list[Tool]:
    return [
        make_tool(entry.get("name") or entry.get("type"), entry.get("description"), entry.get("input_schema"))
        for entry in as_dicts(tools)
    ]


def read_request(fields: RequestFields, path: str) -> Request:
    history = flag_text_beside_results(fields.read_each("messages", read_message))
    model = as_str(fields.get("model")) or _model_in_path(path)
    system = fields.read("system", read_system)
    return Request(messages=system + history, tools=fields.read("tools", read_tools), model=model)


def _model_in_path(path: str) -> str | None:
    match = re.search(_MODEL_IN_PATH, path)
    return unquote(match[1]) if match else None


def read_response(events: list[Json]) -> Response:
    response = Response()
    content = _ContentBlocks()
    usage: Json = {}
    refusals: list[Part] = []
    for event in events:
        kind = event.get("type")
        delta = as_dict(event.get("delta"))
        is_plain_response = kind != "message_start" and "content" in event
        message: Json = {}
        if is_plain_response:
            message = event
        elif kind == "message_start":
            message = as_dict(event.get("message"))

        if message:
            content.add_whole(as_dicts(message.get("content")))
            response.model = as_str(message.get("model")) or response.model
        if kind == "content_block_start":
            content.start(as_count(event.get("index")), as_dict(event.get("content_block")))
        elif kind == "content_block_delta":
            content.add_delta(as_count(event.get("index")), delta)

        # Later counts replace earlier ones, since input grows as the provider runs its own tools.
        for name, count in as_dict((message or event).get("usage")).items():
            if count is not None:
                usage[name] = count

        response.error = error_text(event) or response.error
        if is_plain_response or kind == "message_stop":
            response.closed = True
        if delta.get("stop_reason"):
            response.finished = True
        ending = message or delta
        if ending.get("stop_reason") == "refusal":
            explanation = as_dict(ending.get("stop_details")).get("explanation")
            refusals.append(Part("refusal", as_str(explanation)))
    response.message = read_content("assistant", content.finish()).message()
    response.message.parts += tuple(refusals)
    response.usage = read_usage(usage)
    return response


class _ContentBlocks:
    """The content blocks of a response, which come whole or as a start and then deltas."""

    def __init__(self) -> None:
        self._blocks: dict[int | None, Json] = {}  # by index
        self._deltas: dict[tuple[int | None, str], list[str]] = {}  # by index and field

    def add_whole(self, blocks: list[Json]) -> None:
        for index, block in enumerate(blocks):
            self.start(index, block)

    def start(self, index: int | None, block: Json) -> None:
        self._blocks[index] = dict(block)

    def add_delta(self, index: int | None, delta: Json) -> None:
        for field in _DELTA_FIELDS:
            if field in delta:
                self._deltas.setdefault((index, field), []).append(as_str(delta[field]))

    def finish(self) -> list[Json]:
        """Return the blocks as a plain response would have them."""
        for (index, field), fragments in self._deltas.items():
            block = self._blocks.setdefault(index, {"type": field})
            text = "".join(fragments)
            if field != "partial_json":
                block[field] = as_str(block.get(field)) + text
            elif text and block.get("type") == "tool_use":
                block["input"] = text  # a call's arguments stay as the model wrote them
            elif text:
                block["input"] = jsonish.loads_or(text, default=text)
        return list(self._blocks.values())


def has_shape(fields: RequestFields, event: Json) -> bool:
    return "messages" in fields and event.get("type") in ("message", "message_start")


DIALECT = Dialect(
    name="anthropic",
    provider="anthropic",
    path_pattern=r"(?:^|/v1|/anthropic)/messages$|/anthropic/models/(?!count-tokens)[^/]+:\w*[rR]awPredict$",
    has_shape=has_shape,
    read_request=read_request,
    read_response=read_response,
)
