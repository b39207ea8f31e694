"""The reader for the items of a message list, in any mix of the OpenAI chat, Responses and Anthropic shapes."""

from typing import Any

from tracekit.core.gaps import EVERYTHING, MODEL_CALL, Gap, unknown_content
from tracekit.core.jsonish import Json, as_dict, as_dicts, as_str
from tracekit.core.text import did_you_mean
from tracekit.core.transcript import Message
from tracekit.importers import fields
from tracekit.importers.files.limits import BadRecord
from tracekit.providers.dialects import anthropic, openai_chat, openai_responses
from tracekit.providers.drafts import ROLES, flag_text_beside_results, join_assistant_items
from tracekit.transcripts.logs import CallDetails, Log

# These only choose a reader, which makes a gap of any type that it doesn't know.
_ANTHROPIC_BLOCK_SUFFIXES = ("tool_use", "tool_result", "redacted_thinking")
_RESPONSES_ITEM_SUFFIXES = ("reasoning", "_call", "_call_output")
_OTHER_RESPONSES_ITEMS = (
    "compaction",
    "item_reference",
    "mcp_approval_request",
    "mcp_approval_response",
    "mcp_list_tools",
    "tool_search_output",
)

# The fields of a message that the OpenAI dialect reads.
_OPENAI_FIELDS = {
    *("role", "content", "name", "tool_calls", "function_call", "tool_call_id", "refusal", "audio", "images"),
    *("reasoning", "reasoning_content", "reasoning_details", "executed_tools"),
}
# Those that are read here, or that only describe a message.
_KNOWN_FIELDS = _OPENAI_FIELDS | {
    *("finish_reason", "stop_reason", "stop_sequence", "stop_details", "is_error", "exit_code", "status", "phase"),
    *("id", "type", "index", "model", "usage", "weight", "timestamp", "created_at", "metadata", "annotations"),
    *("cache_control", "logprobs", "citations", "thinking", "thinking_blocks", "provider_specific_fields"),
    *("response_metadata", "usage_metadata", "extra", "extra_content", "context_management", "container"),
    *("agent", "message_type", "thought", "is_demo", "tool_call_ids"),  # SWE-agent's
}
# Where other formats keep what a message says or does. Unlike other unknown fields, these matter even as plain text.
_TEXT_FIELDS = ("parts", "text", "message")
_ACTION_FIELDS = ("action", "toolCalls", "function_calls", "tool_call")


def is_message(item: Json) -> bool:
    if "messages" in item:
        return False
    return "role" in item or as_str(item.get("type")).endswith(_RESPONSES_ITEM_SUFFIXES)


def add_items(log: Log, items: list[Any]) -> None:
    """Add the items of a message list to a log. Raises BadRecord."""
    for number, item in enumerate(items, 1):
        if not isinstance(item, dict):
            raise BadRecord(f"message {number} is not an object")
        if item.get("role") is not None or not as_str(item.get("type")):
            _add_item_with_role(log, item, number)
        elif is_message(item) or item["type"] in _OTHER_RESPONSES_ITEMS:
            # The Responses API splits one response into several items.
            log.messages[-1:] = join_assistant_items([*log.messages[-1:], *openai_responses.read_item(item)])
        else:
            log.add_gap(unknown_content("record", item["type"], EVERYTHING))


def _add_item_with_role(log: Log, item: Json, number: int) -> None:
    role = item.get("role")
    if as_str(role) not in ROLES:
        raise BadRecord(f"message {number} has the role {role!r}{did_you_mean(str(role), ROLES)}")
    item = _with_text_as_content(item)
    messages = _read_item(item, number)
    for message in messages:
        message.seeded = item.get("is_demo") is True
        log.add(message)
    if not messages:
        return

    message = messages[-1]
    message.gaps += _gaps_of_unread_fields(item, message)
    if item.get("delta") is True and item.get("type") == "message":
        # Gemini CLI's stream, which was stored as a chat before it had an importer, without its other events.
        message.gaps += (Gap("missing", "a message is a piece of a stream whose calls aren't here", MODEL_CALL),)
    stop_reason = as_str(item.get("finish_reason") or item.get("stop_reason"))
    if message.role == "tool":
        _set_outcome(message, item)
    elif message.role == "assistant" and stop_reason:
        log.details[len(log.messages) - 1] = CallDetails(stop_reason=stop_reason)
    elif message.role == "assistant" and item.get("status") in ("incomplete", "in_progress"):
        message.gaps += (Gap("cut-short", "a response is marked as unfinished"),)


def _with_text_as_content(item: Json) -> Json:
    """Move plain text to `content`, if a message has it in another field instead."""
    if item.get("content"):
        return item
    for key in _TEXT_FIELDS:
        texts = [_plain_text(part) for part in fields.as_items(item.get(key))]
        if texts and None not in texts:
            return item | {"content": [{"type": "text", "text": text} for text in texts], key: None}
    return item


def _plain_text(part: Any) -> str | None:
    if isinstance(part, str):
        return part
    block = as_dict(part)
    is_text = block.get("type") == "text" or block.keys() == {"text"}
    text = block.get("text", block.get("content"))
    return text if is_text and isinstance(text, str) else None


def _read_item(item: Json, number: int) -> list[Message]:
    if item.get("phase"):
        return openai_responses.read_item(item)
    call_ids = fields.as_list(item.get("tool_call_ids"))
    calls = fields.as_list(item.get("tool_calls")) or item.get("tool_calls")
    openai_item = {key: value for key, value in item.items() if key in _OPENAI_FIELDS}
    openai_item["tool_call_id"] = item.get("tool_call_id") or next(iter(call_ids), None)
    openai_item["tool_calls"] = None if calls == "[]" else calls

    if any(as_str(block.get("type")).endswith(_ANTHROPIC_BLOCK_SUFFIXES) for block in as_dicts(item.get("content"))):
        messages = flag_text_beside_results(anthropic.read_message(item))
        if calls and messages:  # gateways write the calls in both ways
            [beside] = openai_chat.read_message(openai_item | {"content": None})
            known_ids = {call.id for call in messages[-1].calls}
            messages[-1].calls += tuple(call for call in beside.calls if call.id not in known_ids)
            messages[-1].gaps += beside.gaps
        return messages

    messages = openai_chat.read_message(openai_item)
    if item["role"] == "assistant" and calls:
        written_calls = len(calls) if isinstance(calls, list) else 1
        if len(messages[0].calls) < written_calls:
            raise BadRecord(f"message {number} has a tool call with no name")
    return messages


def _gaps_of_unread_fields(item: Json, message: Message) -> tuple[Gap, ...]:
    """Return a gap for each unknown field that may hold content. Beside content that was read, a label does not."""
    is_blank = not (message.text or message.calls or message.parts)
    gaps = []
    for key, value in item.items():
        if key in _KNOWN_FIELDS or not value or not isinstance(value, str | list | dict):
            continue
        if key == "action" and message.calls:
            continue  # SWE-agent's copy of the call
        if key in _ACTION_FIELDS:
            gaps.append(unknown_content("message field", key, ("calls",)))
        elif is_blank or not isinstance(value, str) or (key in _TEXT_FIELDS and value != message.text):
            gaps.append(unknown_content("message field", key))
    return tuple(gaps)


def _set_outcome(result: Message, item: Json) -> None:
    """Set whether a tool succeeded, as Anthropic's `is_error` or LangChain's `status` says it."""
    if isinstance(item.get("is_error"), bool):
        result.ok = not item["is_error"]
    elif item.get("status") in ("success", "error"):
        result.ok = item["status"] == "success"
    if type(item.get("exit_code")) is int:
        result.exit_code = item["exit_code"]
