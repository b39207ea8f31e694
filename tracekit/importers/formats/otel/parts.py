"""The reader for one message on a span, with its parts and calls."""

from typing import Any

from tracekit.core import jsonish
from tracekit.core.gaps import NAMELESS_CALL, Gap, unknown_content
from tracekit.core.jsonish import Json, as_dict, as_dicts, as_str
from tracekit.core.transcript import Call, Message, Part, Role
from tracekit.importers import fields
from tracekit.providers.drafts import ROLES, MessageDraft, arguments_text, attachment

SPAN_ROLES: dict[str, Role] = ROLES | {
    "model": "assistant",
    "ai": "assistant",
    "chatbot": "assistant",
    "tool-call": "assistant",
    "human": "user",
    "tool-response": "user",  # smolagents sends a result as the user's text
}
# The `arguments` of a call for which the span has none. A tool's own span may still give them.
UNCAPTURED_ARGUMENTS = ""
# OpenInference and Google's Agent Development Kit write these in place of content that they are told to hide.
HIDDEN_CONTENT = ("__REDACTED__", "<elided>")
HIDDEN_TEXT = Gap("missing", "the instrumentation left out the text of a message", ("text",))

_CONTENT_KEYS = ("parts", "contents", "content", "message")
_CALL_KEYS = ("tool_calls", "function_call", "function_call_name", "function_call_arguments_json")
_HARMLESS_KEYS = {
    *("role", "name", "id", "index", "type", "status", "finish_reason", "tool_call_id", "annotations", "metadata"),
    *("content_filter_results", "providerOptions", "providerMetadata", "reasoning", "reasoning_content"),
}
_KNOWN_KEYS = {*_CONTENT_KEYS, *_CALL_KEYS, *_HARMLESS_KEYS, "refusal"}

# The types of parts, with underscores for hyphens.
_TEXT_TYPES = ("text", "input_text", "output_text")
_REASONING_TYPES = ("reasoning", "thinking", "redacted_thinking", "redacted_reasoning")
_IMAGE_TYPES = ("image", "image_url", "input_image")
_FILE_TYPES = (
    *("blob", "uri", "file", "binary", "document", "audio", "input_audio", "input_file"),
    *("audio_url", "video_url", "document_url"),
)
_CALL_TYPES = ("tool_call", "tool_use", "server_tool_call", "server_tool_use", "mcp_tool_use")
_PROVIDER_CALL_TYPES = ("server_tool_call", "server_tool_use", "mcp_tool_use")
_PROVIDER_RESULT_TYPES = (
    *("server_tool_call_response", "mcp_tool_result", "web_search_tool_result", "web_fetch_tool_result"),
    *("code_execution_tool_result", "bash_code_execution_tool_result"),
)
_RESULT_TYPES = ("tool_call_response", "tool_result", *_PROVIDER_RESULT_TYPES)
# Bedrock's blocks have no type. Each has one of these keys.
_TYPES_BY_KEY = {
    "text": "text",
    "toolUse": "tool_use",
    "toolResult": "tool_result",
    "reasoningContent": "reasoning",
    "image": "image",
    "document": "document",
    "cachePoint": "cache_point",
}
_HARMLESS_TYPES = ("compaction", "cache_point")
# A JSON list in a string is taken for blocks if one of its items has a type of these, or a key of these alone.
_TELLING_TYPES = (*_TEXT_TYPES, *_REASONING_TYPES, *_IMAGE_TYPES, *_CALL_TYPES, *_RESULT_TYPES)
_TELLING_KEYS = {"text", "toolUse", "toolResult"}


def read_message(item: Json, default_role: Role) -> list[Message]:
    """Read one written message, which gives several if it carries tool results."""
    item = as_dict(item.get("message")) or item
    written_role = jsonish.as_text(item.get("role")).lower()
    draft = MessageDraft(SPAN_ROLES.get(written_role, default_role))
    if written_role and written_role not in SPAN_ROLES:
        draft.gaps.append(unknown_content("role", written_role))
    for block in _content_blocks(item, draft.role):
        _add_block(draft, block)
    if as_str(item.get("refusal")):
        draft.add(Part("refusal", item["refusal"]))
    _add_separate_calls(draft, item)
    for key, value in item.items():
        # The attributes of an event, whose names have dots, lie beside its message's fields.
        if value and key not in _KNOWN_KEYS and "." not in key and (not draft.content or isinstance(value, list)):
            draft.gaps.append(unknown_content("message field", key))

    messages = draft.messages()
    if draft.role == "tool" and not draft.results:
        messages[-1].call_id = jsonish.as_text(item.get("tool_call_id") or item.get("id"))
    return messages


def result_text(result: Any) -> str:
    """Return the text of a tool's result, which may be a list of text blocks or any other value."""
    blocks = as_dicts(result) if isinstance(result, list) else []
    if blocks and all(isinstance(block.get("text"), str) for block in blocks):
        return "\n".join(block["text"] for block in blocks)
    return jsonish.as_text(result)


def _content_blocks(item: Json, role: Role) -> list[Any]:
    content = fields.first_truthy(item, *_CONTENT_KEYS)
    if role == "tool" and not ("parts" in item or "contents" in item or _are_blocks(fields.as_list(content))):
        content = jsonish.as_text(content)
    if isinstance(content, str) and content.startswith("["):
        parsed = fields.as_list(content)
        if _are_blocks(parsed):
            return parsed
    return fields.as_items(content or None)


def _are_blocks(values: list[Any]) -> bool:
    """Tell whether a JSON list is a message's content blocks, rather than just something that was said."""
    if not all(_type_of(as_dict(value)) for value in values):
        return False
    return any(
        _type_of(value) in _TELLING_TYPES if "type" in value else value.keys() <= _TELLING_KEYS for value in values
    )


def _type_of(block: Json) -> str:
    if as_str(block.get("type")):
        return as_str(block["type"]).replace("-", "_")
    return next((kind for key, kind in _TYPES_BY_KEY.items() if key in block), "")


def _add_block(draft: MessageDraft, block: Any) -> None:
    if not isinstance(block, dict):
        _add_text(draft, block)
        return
    block = as_dict(block.get("message_content")) or block
    kind = _type_of(block)
    if kind in _TEXT_TYPES:
        _add_text(draft, block.get("text", block.get("content")))
    elif kind in _CALL_TYPES:
        _add_call(draft, as_dict(block.get("toolUse")) or block)
    elif kind in _RESULT_TYPES:
        _add_result(draft, as_dict(block.get("toolResult")) or block)
    elif kind in _REASONING_TYPES:
        draft.add(Part("reasoning", as_str(fields.first_truthy(block, "content", "text", "thinking"))))
    elif kind == "refusal":
        draft.add(Part("refusal", as_str(fields.first_truthy(block, "content", "refusal", "text"))))
    elif kind in _IMAGE_TYPES:
        draft.add(attachment("image", block))
    elif kind in _FILE_TYPES:
        draft.add(attachment("image" if block.get("modality") == "image" else "file", block))
    elif kind in _HARMLESS_TYPES:
        draft.add(attachment("other", block))
    else:
        draft.add_unknown("part", kind, block)


def _add_text(draft: MessageDraft, text: Any) -> None:
    if text is None or text in HIDDEN_CONTENT:
        draft.gaps.append(HIDDEN_TEXT)
    draft.add(jsonish.as_text(text))


def _add_separate_calls(draft: MessageDraft, item: Json) -> None:
    """Add the calls that a message has beside its content."""
    written = item.get("tool_calls") or item.get("function_call")
    if isinstance(written, str):
        written = jsonish.loads_or(written, written)
    entries = fields.as_items(written or None)
    if not entries and item.get("function_call_name"):
        entries = [{"name": item["function_call_name"], "arguments": item.get("function_call_arguments_json")}]
    in_content = [block for block in draft.content if isinstance(block, Call)]
    for entry in entries:
        _add_call(draft, as_dict(entry))
    # Some instrumentations write a call both as a block and on its own.
    separate = [block for block in draft.content if isinstance(block, Call)][len(in_content) :]
    repeated = {id(call) for call in in_content if any(call.name == other.name for other in separate)}
    draft.content = [block for block in draft.content if id(block) not in repeated]


def _add_call(draft: MessageDraft, entry: Json) -> None:
    is_openinference = "tool_call" in entry
    entry = as_dict(entry.get("tool_call")) or entry
    function = as_dict(entry.get("function")) or entry
    name = as_str(function.get("name") or function.get("toolName"))
    if not name:
        draft.gaps.append(NAMELESS_CALL)
        return
    arguments = fields.first_present(function, "arguments", "args", "input", "server_tool_call")
    if arguments is None and is_openinference:
        arguments = {}  # it leaves empty arguments out
    is_providers = _type_of(entry) in _PROVIDER_CALL_TYPES or entry.get("builtin") or entry.get("providerExecuted")
    draft.add(
        Call(
            name=name,
            arguments=UNCAPTURED_ARGUMENTS if arguments is None else arguments_text(arguments),
            id=jsonish.as_text(entry.get("id") or entry.get("toolCallId") or entry.get("toolUseId")),
            run_by="provider" if is_providers else "client",
        )
    )


def _add_result(draft: MessageDraft, block: Json) -> None:
    """Add a tool's result. That of a tool which the provider ran goes on its call, in the same message."""
    result = fields.first_present(block, "response", "result", "output", "content", "server_tool_call_response")
    call_id = jsonish.as_text(fields.first_truthy(block, "id", "tool_use_id", "toolCallId", "toolUseId"))
    ok = _success_of(block)
    for call in reversed(draft.content):
        if isinstance(call, Call) and call.run_by == "provider" and call.result is None and call_id in ("", call.id):
            call.result = None if result is None else result_text(result)
            call.ok = ok
            return
    if block.get("builtin") or _type_of(block) in _PROVIDER_RESULT_TYPES:
        draft.add(Part("provider_tool", jsonish.dumps(block)))
        return
    message = Message("tool", result_text(result), call_id=call_id, ok=ok)
    if result is None or result in HIDDEN_CONTENT:
        message.gaps = (Gap("missing", "the instrumentation left out the result of a tool", ("results",)),)
    draft.results.append(message)


def _success_of(block: Json) -> bool | None:
    """Read whether a result is a success, as Anthropic, the AI SDK or Bedrock says it."""
    is_error = fields.first_present(block, "is_error", "isError")
    if isinstance(is_error, bool):
        return not is_error
    return {"success": True, "error": False}.get(as_str(block.get("status")))
