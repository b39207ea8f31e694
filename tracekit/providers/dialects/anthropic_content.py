"""This module reads the messages and content blocks of Anthropic's Messages API."""

from typing import Any

from tracekit.core import jsonish
from tracekit.core.gaps import Gap, unknown_content, unreadable
from tracekit.core.jsonish import Json, as_dict, as_str
from tracekit.core.transcript import Call, Message, Part, Role
from tracekit.providers.dialects.blocks import (
    ProviderResult,
    add_call,
    add_provider_result,
    add_text,
    list_blocks,
    read_exit_code,
    result_text,
)
from tracekit.providers.drafts import MessageDraft, attachment, read_role

# These hold nothing that the model said or called, and are only shown.
_NOTES = {
    "browser_state",
    "compaction",
    "container_upload",
    "fallback",
    "mcp_tool_listing",
    "tool_addition",
    "tool_reference",
    "tool_removal",
}
_SERVER_TOOL_RESULTS = {
    "advisor_tool_result",
    "bash_code_execution_tool_result",
    "code_execution_tool_result",
    "text_editor_code_execution_tool_result",
    "tool_search_tool_result",
    "web_fetch_tool_result",
    "web_search_tool_result",
}
# The types of what is inside those results.
_SERVER_TOOL_ERRORS = {f"{kind}_error" for kind in _SERVER_TOOL_RESULTS}
_CODE_OUTPUTS = {"bash_code_execution_result", "code_execution_result", "encrypted_code_execution_result"}
_OTHER_OUTPUTS = {
    "advisor_redacted_result",
    "advisor_result",
    "text_editor_code_execution_create_result",
    "text_editor_code_execution_str_replace_result",
    "text_editor_code_execution_view_result",
    "tool_search_tool_search_result",
    "web_fetch_result",
    "web_search_result",
}


def read_message(item: Any) -> list[Message]:
    """Read one wire message, as its tool results and then itself."""
    if not isinstance(item, dict):
        return [Message("user", gaps=(unreadable("a message"),))]
    role, gaps = read_role(item.get("role"))
    draft = read_content(role, item.get("content"))
    draft.gaps += gaps
    return draft.messages()


def read_content(role: Role, content: Any) -> MessageDraft:
    """Read a message's content, which is a string or a list of blocks."""
    draft = MessageDraft(role)
    for block in list_blocks(content, draft.gaps):
        if isinstance(block, str):
            draft.add(block)
        else:
            _add_block(draft, block)
    return draft


def _add_block(draft: MessageDraft, block: Json) -> None:
    kind = as_str(block.get("type"))
    if kind == "text":
        add_text(draft, block.get("text"))
    elif kind == "tool_use":
        add_call(draft, block.get("name"), block.get("input"), block.get("id"))
    elif kind == "tool_result" and not _answers_provider_call(draft, block):
        _add_client_result(draft, block)
    elif kind in ("thinking", "redacted_thinking"):
        draft.add(Part("reasoning", as_str(block.get("thinking"))))
    elif kind in ("server_tool_use", "mcp_tool_use"):
        add_call(draft, block.get("name"), block.get("input"), block.get("id"), run_by="provider")
    elif kind in ("mcp_tool_result", "tool_result"):
        _add_mcp_result(draft, block)
    elif kind in _SERVER_TOOL_RESULTS:
        _add_server_result(draft, block)
    elif kind == "search_result":
        draft.extend(read_content(draft.role, block.get("content")))
    elif kind == "image":
        draft.add(attachment("image", block))
    elif kind == "document":
        draft.add(attachment("file", block))
        source = as_dict(block.get("source"))
        if source.get("type") in ("text", "content"):  # the model reads it like any other text
            draft.extend(read_content(draft.role, source.get("data") or source.get("content")))
    elif kind in _NOTES:
        draft.add(attachment("other", block))
    else:
        draft.add_unknown("block", block.get("type"), block)


def _add_client_result(draft: MessageDraft, block: Json) -> None:
    content = read_content("tool", block.get("content"))
    if block.get("status") == "running":
        content.gaps.append(Gap("missing", "a tool was still running when it gave its result", ("results",)))
    draft.add_result(content, block.get("tool_use_id"), ok=_succeeded(block))


def _answers_provider_call(draft: MessageDraft, block: Json) -> bool:
    """Say whether a plain `tool_result` is that of a server tool, as other vendors of this API may write it."""
    call_id = block.get("tool_use_id")
    return any(isinstance(item, Call) and item.run_by == "provider" and item.id == call_id for item in draft.content)


def _succeeded(result: Json) -> bool | None:
    """Say whether a tool succeeded. The API takes a result that isn't marked as an error for a success."""
    status = result.get("status")
    if result.get("is_error") or status == "failed":
        return False
    return True if status in (None, "completed") else None


def _add_mcp_result(draft: MessageDraft, block: Json) -> None:
    text = result_text(read_content("tool", block.get("content")), draft.gaps)
    add_provider_result(draft, ProviderResult(as_str(block.get("tool_use_id")), text, _succeeded(block)))


def _add_server_result(draft: MessageDraft, block: Json) -> None:
    call_id = as_str(block.get("tool_use_id"))
    content = block.get("content")
    output = as_dict(content)
    kind = as_str(output.get("type"))
    if kind in _CODE_OUTPUTS:
        exit_code = read_exit_code(output.get("return_code"))
        streams = [as_str(output.get("stdout")), as_str(output.get("stderr"))]
        text = "\n".join(stream for stream in streams if stream)
        ok = None if exit_code is None else exit_code == 0
        add_provider_result(draft, ProviderResult(call_id, text, ok, exit_code))
        return

    kinds = [as_str(as_dict(item).get("type")) for item in content] if isinstance(content, list) else [kind]
    unknown = [name for name in kinds if name not in _OTHER_OUTPUTS and name not in _SERVER_TOOL_ERRORS]
    draft.gaps += [unknown_content("result", name, ("results",)) for name in unknown]
    ok = None if unknown else _SERVER_TOOL_ERRORS.isdisjoint(kinds)
    add_provider_result(draft, ProviderResult(call_id, jsonish.as_text(_readable(content)), ok))


def _readable(value: Any) -> Any:
    """Copy a server tool's output without what is encrypted or binary."""
    if isinstance(value, list):
        return [_readable(item) for item in value]
    if not isinstance(value, dict):
        return value
    opaque_key = "data" if value.get("type") == "base64" else "encrypted_content"
    return {key: _readable(item) for key, item in value.items() if key != opaque_key}
