"""This module writes requests to the Gemini API."""

from collections.abc import Sequence

from tracekit.core import jsonish
from tracekit.core.jsonish import Json, as_dict, as_dicts
from tracekit.core.transcript import Message, Tool
from tracekit.providers.drafts import first_choice
from tracekit.providers.requests.attachments import Attachment
from tracekit.providers.requests.model import Model
from tracekit.providers.requests.prompt import Entry, Writer, append_merged, arguments_object, schema_of, system_text

# Gemini refuses an answer whose first call has no signature. This stands in where another model made the call. It is
# "skip_thought_signature_validator" in base64, which is how the SDK sends a signature.
_NO_SIGNATURE = "c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92YWxpZGF0b3I="
# Settings that the other dialects have at the top, by their names in `generationConfig`.
_GENERATION_SETTINGS = {
    "temperature": "temperature",
    "top_p": "topP",
    "top_k": "topK",
    "seed": "seed",
    "max_tokens": "maxOutputTokens",
    "max_completion_tokens": "maxOutputTokens",
}


def write_body(model: Model, entries: Sequence[Entry], tools: Sequence[Tool], parameters: Json) -> Json:
    body: Json = {"contents": write_history(model, entries)}
    system = system_text(entries)
    if system:
        body["systemInstruction"] = {"parts": [{"text": system}]}
    if tools:
        declarations = [
            {"name": tool.name, "description": tool.description, "parametersJsonSchema": schema_of(tool)}
            for tool in tools
        ]
        body["tools"] = [{"functionDeclarations": declarations}]
    body |= parameters
    for name, own_name in _GENERATION_SETTINGS.items():
        if name in body:
            body["generationConfig"] = {**as_dict(body.get("generationConfig")), own_name: body.pop(name)}
    return body


def write_history(model: Model, entries: Sequence[Entry]) -> list[Json]:
    """Write all but the system messages. Tool results are the user's."""
    history: list[Json] = []
    for entry in entries:
        if entry.message.role != "system":
            role = "model" if entry.message.role == "assistant" else "user"
            append_merged(history, role, "parts", _parts(entry) or [{"text": "(no reply)"}])
    return history


def _parts(entry: Entry) -> list[Json]:
    if entry.native:
        return entry.native.content
    message = entry.message
    attachments = [_attachment(attachment) for attachment in entry.attachments]
    if message.role == "tool":
        result: Json = {"name": message.name, "response": _response(message)}
        if message.call_id:
            result["id"] = message.call_id
        return [{"functionResponse": result}, *attachments]
    text = [{"text": message.text}] if message.text else []
    calls: list[Json] = [
        {"functionCall": {"id": call.id, "name": call.name, "args": arguments_object(call)}} for call in message.calls
    ]
    if calls:
        calls[0]["thoughtSignature"] = _NO_SIGNATURE
    return [*text, *attachments, *calls]


def _response(result: Message) -> Json:
    """Return a result as the object that the API needs."""
    value = jsonish.loads_or(result.text)
    if isinstance(value, dict):
        return value
    return {"error" if result.ok is False else "output": result.text}


def _attachment(attachment: Attachment) -> Json:
    if attachment.link:
        return {"fileData": {"mimeType": attachment.media_type or "image/jpeg", "fileUri": attachment.link}}
    return {"inlineData": {"mimeType": attachment.media_type, "data": attachment.data}}


def native_content(response: Json) -> list[Json]:
    candidate = as_dict(first_choice(response.get("candidates")))
    return as_dicts(as_dict(candidate.get("content")).get("parts"))


WRITER = Writer(
    "gemini", "/v1beta/models/{model}:generateContent", "contents", write_body, write_history, native_content
)
