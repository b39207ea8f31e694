"""This module writes requests to OpenAI's Chat Completions API, and to the servers that copy it."""

import re
from collections.abc import Sequence

from tracekit.core.jsonish import Json, as_dict, as_dicts
from tracekit.core.transcript import Tool
from tracekit.providers.drafts import first_choice
from tracekit.providers.requests.attachments import Attachment
from tracekit.providers.requests.model import Model
from tracekit.providers.requests.prompt import Entry, Writer, schema_of

# The fields in which vendors give reasoning and its signatures, on a message or on a call.
_REASONING_FIELDS = (
    *("reasoning_content", "reasoning", "reasoning_details", "reasoning_text", "reasoning_opaque"),
    *("thinking_blocks", "extra_content"),
)
# These refuse a message that has calls and no `reasoning_content`, even if another model wrote it.
_NEEDS_REASONING_FIELD = re.compile(r"deepseek-|kimi-")


def write_body(model: Model, entries: Sequence[Entry], tools: Sequence[Tool], parameters: Json) -> Json:
    body: Json = {"model": model.name, "messages": write_history(model, entries)}
    if tools:
        body["tools"] = [{"type": "function", "function": declaration(tool)} for tool in tools]
    body |= parameters
    if model.is_openai_reasoning_model and "max_tokens" in body:
        body["max_completion_tokens"] = body.pop("max_tokens")
    return body


def declaration(tool: Tool) -> Json:
    return {"name": tool.name, "description": tool.description, "parameters": schema_of(tool)}


def write_history(model: Model, entries: Sequence[Entry]) -> list[Json]:
    history: list[Json] = []
    from_results: list[Json] = []  # a result can hold only text, so its images follow the last of the results
    for index, entry in enumerate(entries):
        message = entry.message
        blocks = [_attachment(attachment) for attachment in entry.attachments]
        if message.role == "assistant":
            history.append(_answer(model, entry))
        elif message.role == "tool":
            history.append({"role": "tool", "content": message.text, "tool_call_id": message.call_id})
            from_results += blocks
            is_last_result = index + 1 == len(entries) or entries[index + 1].message.role != "tool"
            if from_results and is_last_result:
                history.append({"role": "user", "content": from_results})
                from_results = []
        elif blocks:
            text = [{"type": "text", "text": message.text}] if message.text else []
            history.append({"role": message.role, "content": text + blocks})
        else:
            history.append({"role": message.role, "content": message.text})
    return history


def _answer(model: Model, entry: Entry) -> Json:
    message = entry.message
    native = entry.native.content[0] if entry.native and entry.native.content else {}
    answer: Json = {"role": "assistant", "content": message.text, **_reasoning_in(native)}
    if message.calls:
        native_calls = {call.get("id"): call for call in as_dicts(native.get("tool_calls"))}
        answer["content"] = message.text or None
        answer["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": call.arguments},
                **_reasoning_in(native_calls.get(call.id, {})),
            }
            for call in message.calls
        ]
        if _NEEDS_REASONING_FIELD.match(model.name):
            answer.setdefault("reasoning_content", "")
    return answer


def _reasoning_in(fields: Json) -> Json:
    return {name: fields[name] for name in _REASONING_FIELDS if fields.get(name) is not None}


def _attachment(attachment: Attachment) -> Json:
    if attachment.is_image:
        return {"type": "image_url", "image_url": {"url": attachment.url}}
    return {"type": "file", "file": {"filename": "document.pdf", "file_data": attachment.url}}


def native_content(response: Json) -> list[Json]:
    return as_dicts([as_dict(first_choice(response.get("choices"))).get("message")])


WRITER = Writer("openai-chat", "/v1/chat/completions", "messages", write_body, write_history, native_content)
