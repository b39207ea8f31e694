"""This module writes requests to Anthropic's Messages API."""

from collections.abc import Sequence

from tracekit.core.jsonish import Json, as_count, as_dict, as_dicts, as_str
from tracekit.core.transcript import Tool
from tracekit.providers.requests.attachments import Attachment
from tracekit.providers.requests.model import Model
from tracekit.providers.requests.prompt import Entry, Writer, append_merged, arguments_object, schema_of, system_text

# Thinking counts towards `max_tokens`, and today's models think unasked. The SDK allows about 21,000 with no stream.
_MAX_TOKENS = 20_000
_ANSWER_TOKENS = 4096
# The most that older models allow, by the start of their names.
_OLDER_LIMITS = {
    "claude-3-5": 8192,
    "claude-3-haiku": 4096,
    "claude-3-sonnet": 4096,
    "claude-3-opus": 4096,
}


def write_body(model: Model, entries: Sequence[Entry], tools: Sequence[Tool], parameters: Json) -> Json:
    body: Json = {
        "model": model.name,
        "max_tokens": _max_tokens(model, parameters),
        "messages": write_history(model, entries),
    }
    system = system_text(entries)
    if system:
        body["system"] = system
    if tools:
        body["tools"] = [
            {"name": tool.name, "description": tool.description, "input_schema": schema_of(tool)} for tool in tools
        ]
    return body | parameters


def _max_tokens(model: Model, parameters: Json) -> int:
    for prefix, limit in _OLDER_LIMITS.items():
        if model.name.startswith(prefix):
            return limit
    budget = as_count(as_dict(parameters.get("thinking")).get("budget_tokens")) or 0
    return max(_MAX_TOKENS, budget + _ANSWER_TOKENS)


def write_history(model: Model, entries: Sequence[Entry]) -> list[Json]:
    """Write all but the system messages. Tool results are the user's."""
    history: list[Json] = []
    for entry in entries:
        if entry.message.role != "system":
            role = "assistant" if entry.message.role == "assistant" else "user"
            # The API refuses an empty message, which is what a silent model leaves in the history.
            blocks = _blocks(entry) or [{"type": "text", "text": "(no reply)"}]
            append_merged(history, role, "content", blocks)
    return history


def _blocks(entry: Entry) -> list[Json]:
    if entry.native:
        return [
            block for block in entry.native.content if block.get("type") != "text" or as_str(block.get("text")).strip()
        ]
    message = entry.message
    blocks: list[Json] = [{"type": "text", "text": message.text}] if message.text.strip() else []
    blocks += [_attachment(attachment) for attachment in entry.attachments]
    if message.role == "tool":
        content = blocks if entry.attachments else message.text
        result: Json = {"type": "tool_result", "tool_use_id": message.call_id, "content": content}
        if message.ok is False and content:
            result["is_error"] = True
        return [result]
    for call in message.calls:
        blocks.append({"type": "tool_use", "id": call.id, "name": call.name, "input": arguments_object(call)})
    return blocks


def _attachment(attachment: Attachment) -> Json:
    source = {"type": "base64", "media_type": attachment.media_type, "data": attachment.data}
    if attachment.link:
        source = {"type": "url", "url": attachment.link}
    return {"type": "image" if attachment.is_image else "document", "source": source}


def native_content(response: Json) -> list[Json]:
    return as_dicts(response.get("content"))


WRITER = Writer("anthropic", "/v1/messages", "messages", write_body, write_history, native_content)
