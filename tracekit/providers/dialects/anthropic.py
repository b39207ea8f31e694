"""This dialect reads Anthropic's Messages API, also as Vertex and Bedrock's invoke API carry it."""

from typing import Any
from urllib.parse import unquote

from tracekit.core import jsonish
from tracekit.core.gaps import Gap, unknown_content, unreadable
from tracekit.core.jsonish import Json, as_count, as_dict, as_str
from tracekit.core.lazy_regex import lazy_regex
from tracekit.core.transcript import Message, Part
from tracekit.providers.dialect import Dialect, Request, Response
from tracekit.providers.dialects.anthropic_content import read_content, read_message
from tracekit.providers.dialects.anthropic_tools import Offer, read_offer, read_tool_changes, read_tools, with_changes
from tracekit.providers.dialects.anthropic_usage import fallback_model, read_usage
from tracekit.providers.dialects.blocks import as_response, ends_with_prefill, list_blocks
from tracekit.providers.drafts import error_text, flag_text_beside_results
from tracekit.providers.fields import RequestFields
from tracekit.providers.history import read_history

__all__ = ["DIALECT", "read_content", "read_message", "read_system", "read_tools", "read_usage"]

_MODEL_IN_PATH = lazy_regex(r"/models?/(.+)(?::\w*[rR]awPredict|/invoke[\w-]*)$")
_EVENTS_WITHOUT_CONTENT = ("content_block_stop", "message_delta", "message_stop", "ping", "error", "vertex_event")
# For each type of delta: the field that has its piece, and the types of block that it can belong to.
_DELTAS = {
    "text_delta": ("text", ("text",)),
    "thinking_delta": ("thinking", ("thinking",)),
    "compaction_delta": ("content", ("compaction",)),
    "input_json_delta": ("partial_json", ("tool_use", "server_tool_use", "mcp_tool_use")),
}
_HARMLESS_DELTAS = ("signature_delta", "citations_delta")


def read_system(system: Any) -> list[Message]:
    draft = read_content("system", system)
    # Claude Code opens with a line that differs in every request and isn't shown to the model.
    draft.content = [item for item in draft.content if not str(item).startswith("x-anthropic-billing-header:")]
    return draft.messages() if draft.content or draft.gaps else []


def read_request(fields: RequestFields, path: str) -> Request:
    history = read_history(fields, "messages", read_message, flag_text_beside_results)
    may_change_tools = fields.read_each("messages", read_message, keep=_may_change_tools)
    changes = fields.read_each("messages", read_tool_changes) if may_change_tools else []
    offer = with_changes(fields.read("tools", read_offer), changes)
    previous_id = as_str(as_dict(fields.get("thread")).get("previous_message_id")) or None
    leaves_tools_to_thread = previous_id is not None and "tools" not in fields
    return Request(
        messages=history.after(fields.read("system", read_system)),
        tools=offer.tools,
        model=as_str(fields.get("model")) or _model_in_path(path),
        previous_response_id=previous_id,
        history_tools=with_changes(Offer(), changes).tools,
        has_unlisted_tools=offer.has_unlisted or leaves_tools_to_thread or bool(fields.get("mcp_servers")),
        forces_call=as_dict(fields.get("tool_choice")).get("type") in ("any", "tool"),
        ends_with_prefill=ends_with_prefill(history),
    )


def _may_change_tools(message: Message) -> bool:
    """Rule out the usual message, so that it isn't read a second time. A change of tools shows as an "other" part."""
    return any(part.kind == "other" for part in message.parts)


def _model_in_path(path: str) -> str | None:
    match = _MODEL_IN_PATH.search(path)
    return unquote(match[1]) if match else None


def read_response(events: list[Json]) -> Response:
    response = Response()
    content = _ContentBlocks()
    usage: Json = {}
    refusal = None
    for event in events:
        kind = event.get("type")
        if kind == "content_block_delta":
            content.add_delta(as_count(event.get("index")), as_dict(event.get("delta")))
            continue

        is_plain_response = kind == "message" or (kind is None and "content" in event)
        message: Json = {}
        if is_plain_response or kind == "message_start":
            message = event if is_plain_response else as_dict(event.get("message"))
            content.add_whole(message.get("content"))
            response.model = as_str(message.get("model")) or response.model
            response.id = as_str(message.get("id")) or response.id
        elif kind == "content_block_start":
            content.start(as_count(event.get("index")), as_dict(event.get("content_block")))
        elif kind not in _EVENTS_WITHOUT_CONTENT and not event.get("error"):
            content.gaps.append(unknown_content("event", kind))

        # Later counts replace earlier ones, since input grows as the provider runs its own tools.
        for name, count in as_dict((message or event).get("usage")).items():
            if count is not None:
                usage[name] = count

        response.error = error_text(event) or response.error
        if (is_plain_response and "content" in event) or kind == "message_stop":
            response.closed = True
        ending = message or as_dict(event.get("delta"))
        if ending.get("stop_reason"):
            response.stop_reason = jsonish.as_text(ending["stop_reason"])
            response.finished = kind != "message_start"
        if ending.get("stop_reason") == "refusal":
            refusal = Part("refusal", as_str(as_dict(ending.get("stop_details")).get("explanation")))

    draft = read_content("assistant", content.finish())
    draft.gaps += content.gaps
    response.message = as_response(draft)
    if refusal:
        response.message.parts += (refusal,)
    response.usage = read_usage(usage)
    response.answered_by = fallback_model(usage)
    response.model = response.answered_by or response.model  # a stream's start names the model that then declined
    return response


class _ContentBlocks:
    """The content blocks of a response, which come whole or as a start and then deltas."""

    def __init__(self) -> None:
        self.gaps: list[Gap] = []
        self._blocks: list[Json] = []
        self._positions: dict[int | None, int] = {}  # by the wire's index, which some gateways use more than once
        self._deltas: dict[tuple[int, str], list[str]] = {}  # by position and field

    def add_whole(self, content: Any) -> None:
        for index, block in enumerate(list_blocks(content, self.gaps)):
            self.start(index, {"type": "text", "text": block} if isinstance(block, str) else block)

    def start(self, index: int | None, block: Json) -> None:
        self._positions[index] = len(self._blocks)
        self._blocks.append(dict(block))

    def add_delta(self, index: int | None, delta: Json) -> None:
        kind = as_str(delta.get("type"))
        if kind not in _DELTAS:
            if kind not in _HARMLESS_DELTAS:
                self.gaps.append(unknown_content("delta", kind))
            return
        field, block_types = _DELTAS[kind]
        if index not in self._positions or self._blocks[self._positions[index]].get("type") not in block_types:
            if delta.get(field) == "":
                return
            self.start(index, {"type": block_types[0]})  # if that is a call, it has no name, and so is a gap
        piece = delta.get(field)
        if isinstance(piece, str):
            self._deltas.setdefault((self._positions[index], field), []).append(piece)
        elif piece is not None:
            self.gaps.append(unreadable("a delta"))

    def finish(self) -> list[Json]:
        """Return the blocks as a plain response would have them."""
        for (position, field), fragments in self._deltas.items():
            block = self._blocks[position]
            text = "".join(fragments)
            if field != "partial_json":
                block[field] = as_str(block.get(field)) + text
            elif text:
                block["input"] = text  # a call's arguments stay as the model wrote them
        return self._blocks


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
