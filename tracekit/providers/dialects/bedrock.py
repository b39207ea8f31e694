"""This dialect reads Amazon Bedrock's Converse API."""

import re
from typing import Any
from urllib.parse import unquote

from tracekit.core import jsonish
from tracekit.core.gaps import Gap, unknown_content, unreadable
from tracekit.core.jsonish import Json, add_counts, as_count, as_dict, as_dicts, as_str
from tracekit.core.transcript import Message, Part, Role, Tool, Usage
from tracekit.providers.dialect import Dialect, Request, Response
from tracekit.providers.dialects.anthropic_tools import Offer, ToolChange, read_offer, with_changes
from tracekit.providers.dialects.blocks import (
    ProviderResult,
    add_call,
    add_provider_result,
    add_text,
    as_response,
    ends_with_prefill,
    gaps_in_other_fields,
    list_blocks,
    read_exit_code,
    result_text,
)
from tracekit.providers.drafts import (
    MessageDraft,
    attachment,
    error_text,
    flag_text_beside_results,
    make_tool,
    read_role,
)
from tracekit.providers.fields import RequestFields
from tracekit.providers.history import is_system, read_history

_ROLES: dict[str, Role] = {"user": "user", "assistant": "assistant", "system": "system"}
_OK_BY_STATUS = {"success": True, "error": False}
_STREAM_EVENTS = {
    "messageStart",
    "contentBlockStart",
    "contentBlockDelta",
    "contentBlockStop",
    "messageStop",
    "metadata",
    "error",
}


def read_message(item: Any) -> list[Message]:
    """Read one wire message, as its tool results and then itself."""
    if not isinstance(item, dict):
        return [Message("user", gaps=(unreadable("a message"),))]
    role, gaps = read_role(item.get("role"), _ROLES)
    draft = _read_blocks(role, item.get("content"))
    draft.gaps += gaps
    return draft.messages()


def _read_blocks(role: Role, blocks: Any) -> MessageDraft:
    draft = MessageDraft(role)
    for block in list_blocks(blocks, draft.gaps):
        if isinstance(block, str):
            draft.add(block)
            continue
        # A block's key is its type. A streamed one has a key for each type of delta that it got.
        for kind, value in block.items():
            if value is not None:
                _add_block(draft, kind, value)
    return draft


def _add_block(draft: MessageDraft, kind: str, value: Any) -> None:
    fields = as_dict(value)
    if kind == "text":
        add_text(draft, value)
    elif kind == "json":
        draft.add(jsonish.as_text(value))
    elif kind == "toolUse":
        is_run_by_provider = fields.get("type") == "server_tool_use"
        call = (fields.get("name"), fields.get("input"), fields.get("toolUseId"))
        add_call(draft, *call, run_by="provider" if is_run_by_provider else "client")
    elif kind == "toolResult":
        _add_result(draft, fields)
    elif kind == "reasoningContent":
        reasoning = as_dict(fields.get("reasoningText", fields))  # a stream has no `reasoningText` around it
        draft.add(Part("reasoning", as_str(reasoning.get("text"))))
    elif kind in ("citationsContent", "searchResult"):
        draft.extend(_read_blocks(draft.role, fields.get("content")))
    elif kind == "guardContent" and "text" in fields:
        add_text(draft, as_dict(fields["text"]).get("text"))
    elif kind == "image" or (kind == "guardContent" and "image" in fields):
        draft.add(attachment("image", {kind: value}))
    elif kind in ("document", "video", "audio"):
        draft.add(attachment("file", {kind: value}))
        source = as_dict(fields.get("source"))  # a document may be plain text, which the model reads like any other
        draft.extend(_read_blocks(draft.role, source.get("text") or source.get("content")))
    elif kind in ("toolAddition", "toolRemoval"):
        draft.add(attachment("other", {kind: value}))
    elif kind not in ("cachePoint", "citation"):
        draft.add_unknown("block", kind, {kind: value})


def _add_result(draft: MessageDraft, result: Json) -> None:
    content = _read_blocks("tool", result.get("content"))
    ok = _OK_BY_STATUS.get(as_str(result.get("status")))
    if draft.role != "assistant":
        draft.add_result(content, result.get("toolUseId"), ok=ok)
        return
    # The provider ran it. Nova's code interpreter says inside its output how the code ended.
    exit_code = None
    for block in as_dicts(result.get("content")):
        output = as_dict(block.get("json"))
        exit_code = read_exit_code(output.get("exitCode", exit_code))
        if exit_code or output.get("isError") is True:
            ok = False
    text = result_text(content, draft.gaps)
    add_provider_result(draft, ProviderResult(as_str(result.get("toolUseId")), text, ok, exit_code))


def _read_system(system: Any) -> list[Message]:
    return _read_blocks("system", system).messages() if system else []


def _read_offer(config: Any) -> Offer:
    tools: list[Tool] = []
    has_unlisted = False
    for entry in as_dicts(as_dict(config).get("tools")):
        spec = as_dict(entry.get("toolSpec") or entry.get("systemTool"))
        if spec:
            schema = as_dict(spec.get("inputSchema")).get("json")
            tools.append(make_tool(spec.get("name"), spec.get("description"), schema))
        elif "cachePoint" not in entry:
            has_unlisted = True
    return Offer(tools, has_unlisted)


def _forces_call(config: Any) -> bool:
    choice = as_dict(as_dict(config).get("toolChoice"))
    return "any" in choice or "tool" in choice


def _read_tool_changes(message: Any) -> list[ToolChange]:
    changes = []
    for block in as_dicts(as_dict(message).get("content")):
        tool = as_dict(as_dict(block.get("toolAddition") or block.get("toolRemoval")).get("tool"))
        if tool:
            added = Offer(has_unlisted=bool(tool.get("serverName")))
            changes.append(ToolChange(added, as_str(tool.get("name")), withdraws="toolRemoval" in block))
    return changes


def read_request(fields: RequestFields, path: str) -> Request:
    history = read_history(fields, "messages", read_message, flag_text_beside_results)
    model_in_path = re.search(r"/model/(.+)/converse", path)
    model = unquote(model_in_path[1]) if model_in_path else None

    # Anthropic's own tools, such as for computer use, go in the fields that Bedrock passes on.
    passed_on = as_dict(fields.get("additionalModelRequestFields"))
    changes = [ToolChange(read_offer(passed_on["tools"]))] if "tools" in passed_on else []
    if fields.read_each("messages", read_message, keep=is_system):
        changes += fields.read_each("messages", _read_tool_changes)
    offer = with_changes(fields.read("toolConfig", _read_offer), changes)
    uses_stored_prompt = ":prompt/" in (model or "")
    return Request(
        messages=history.after(fields.read("system", _read_system)),
        tools=offer.tools,
        model=model,
        has_unlisted_tools=offer.has_unlisted or uses_stored_prompt,
        has_stored_prompt=uses_stored_prompt,
        forces_call=fields.read("toolConfig", _forces_call),
        ends_with_prefill=ends_with_prefill(history),
    )


def read_response(events: list[Json]) -> Response:
    response = Response()
    blocks: list[Json | str] = []
    open_blocks: dict[int | None, Json] = {}  # by index
    gaps: list[Gap] = []
    for event in events:
        response.error = error_text(event) or response.error
        is_plain_response = "output" in event
        if is_plain_response or "messageStop" in event:
            response.finished = True
            response.stop_reason = jsonish.as_text(as_dict(event.get("messageStop", event)).get("stopReason")) or None
        if is_plain_response or (response.finished and "metadata" in event):
            response.closed = True

        if is_plain_response:
            blocks += _blocks_of_output(event["output"], gaps)
        else:
            gaps += [unknown_content("event", kind) for kind in event if kind not in _STREAM_EVENTS]
        if "contentBlockStart" in event or "contentBlockDelta" in event:
            change = as_dict(event.get("contentBlockStart") or event.get("contentBlockDelta"))
            index = as_count(change.get("contentBlockIndex"))
            if "contentBlockStart" in event or index not in open_blocks:  # text has no start
                open_blocks[index] = {}
                blocks.append(open_blocks[index])
            delta = change.get("start", change.get("delta", {}))
            if change and isinstance(delta, dict):
                _merge_delta(open_blocks[index], delta)
            else:
                gaps.append(unreadable("a delta"))
        else:
            _read_metadata(as_dict(event.get("metadata", event)), response)
    draft = _read_blocks("assistant", blocks)
    draft.gaps += gaps
    response.message = as_response(draft)
    return response


def _blocks_of_output(output: Any, gaps: list[Gap]) -> list[Json | str]:
    gaps += [unknown_content("output", kind) for kind in as_dict(output) if kind != "message"]
    message = output.get("message", {}) if isinstance(output, dict) else None
    if not isinstance(message, dict):
        gaps.append(unreadable("the message of a response"))
        return []
    gaps += gaps_in_other_fields(message, ("role", "content"), "message field")
    return list_blocks(message.get("content"), gaps)


def _merge_delta(block: Json, delta: Json) -> None:
    """Add a streamed delta to its block. Text, a call's input and a result grow, and other values are replaced."""
    for key, value in delta.items():
        if isinstance(value, dict) and isinstance(block.get(key, {}), dict):
            _merge_delta(block.setdefault(key, {}), value)
        elif key in ("text", "input"):
            block[key] = as_str(block.get(key)) + jsonish.as_text(value)
        elif key == "toolResult" and isinstance(value, list):
            result = as_dict(block.get(key))
            block[key] = {**result, "content": as_dicts(result.get("content")) + value}
        else:
            block[key] = value


def _read_metadata(metadata: Json, response: Response) -> None:
    """Set a response's usage, and the model that a prompt router chose."""
    routed_to = as_str(as_dict(as_dict(metadata.get("trace")).get("promptRouter")).get("invokedModelId"))
    if routed_to:
        response.answered_by = routed_to
        response.model = routed_to
    usage = as_dict(metadata.get("usage"))
    if not usage:
        return
    cache_read = as_count(usage.get("cacheReadInputTokens")) or 0
    cache_write = as_count(usage.get("cacheWriteInputTokens")) or 0
    hour_writes = [detail for detail in as_dicts(usage.get("cacheDetails")) if detail.get("ttl") == "1h"]
    response.usage = Usage(
        input=add_counts(usage.get("inputTokens"), cache_read, cache_write),
        output=as_count(usage.get("outputTokens")),
        cache_read=cache_read,
        cache_write=cache_write,
        cache_write_1h=sum(as_count(detail.get("inputTokens")) or 0 for detail in hour_writes),
        service_tier=as_str(as_dict(metadata.get("serviceTier")).get("type")) or None,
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
