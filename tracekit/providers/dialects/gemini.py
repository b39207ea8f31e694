"""Gemini and Vertex, whose requests may be in camelCase or snake_case."""

import re
from typing import Any

from tracekit.core import jsonish
from tracekit.core.jsonish import Json, add_counts, as_count, as_dict, as_dicts, as_str
from tracekit.core.transcript import Call, Message, Part, Role, Tool, Usage
from tracekit.providers.dialect import Dialect, Fields, Request, Response
from tracekit.providers.drafts import (
    MessageDraft,
    arguments,
    attachment,
    error_text,
    flag_text_beside_results,
    join_assistant_items,
    tool,
)

# Vertex can send the types of a schema as numbers.
_TYPES = {1: "string", 2: "number", 3: "integer", 4: "boolean", 5: "array", 6: "object", 7: "null"}
_BLOCKED = ("SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "IMAGE_SAFETY")


def _camel(value: Any) -> Json:
    return {re.sub("_(.)", lambda found: found[1].upper(), key): item for key, item in as_dict(value).items()}


def read_message(item: Any) -> list[Message]:
    role: Role = "assistant" if as_dict(item).get("role") in ("model", "assistant") else "user"
    return _read_parts(role, as_dict(item).get("parts", item)).messages()


def _read_parts(role: Role, parts: Any) -> MessageDraft:
    draft = MessageDraft(role)
    if isinstance(parts, str):
        draft.texts.append(parts)
    for part in map(_camel, as_dicts(parts)):
        if call := as_dict(part.get("functionCall")):
            draft.calls.append(Call(as_str(call.get("name")), arguments(call.get("args")), as_str(call.get("id"))))
        elif result := as_dict(part.get("functionResponse")):
            content = _read_parts("tool", result.get("parts"))
            content.texts.insert(0, jsonish.as_text(result.get("response")))
            draft.add_result(content, result.get("id"), result.get("name"))
        elif part.get("thought"):
            if draft.parts and draft.parts[-1].kind == "reasoning":
                draft.parts[-1].text += as_str(part.get("text"))
            else:
                draft.parts.append(Part("reasoning", as_str(part.get("text"))))
        elif isinstance(part.get("text"), str):
            draft.texts.append(part["text"])
        elif data := _camel(part.get("inlineData") or part.get("fileData")):
            draft.parts.append(attachment("image" if "image/" in as_str(data.get("mimeType")) else "file", data))
        elif part.keys() & {"executableCode", "codeExecutionResult", "toolCall", "toolResponse"}:
            part.pop("thoughtSignature", None)
            draft.parts.append(Part("provider_tool", jsonish.dumps(part)))
    return draft


def _read_system(system: Any) -> list[Message]:
    return _read_parts("system", as_dict(system).get("parts", system)).messages() if system else []


def _read_tools(tools: Any) -> list[Tool]:
    found = []
    for entry in map(_camel, as_dicts(tools)):
        for one in map(_camel, as_dicts(entry.pop("functionDeclarations", None))):
            schema = one.get("parametersJsonSchema") or _json_schema(one.get("parameters")) or None
            found.append(tool(one.get("name"), one.get("description"), schema))
        found += [Tool(name) for name in entry]
    return found


def _json_schema(declared: Any) -> Json:
    """Gemini's own schemas have upper-case types, `nullable`, and counts written as strings."""
    schema = _camel(declared)
    if kind := schema.pop("type", None):
        name = _TYPES.get(as_count(kind) or 0) or as_str(kind).lower()
        if name in _TYPES.values():
            schema["type"] = [name, "null"] if schema.pop("nullable", False) else name
    for key, value in schema.items():
        if key == "properties":
            schema[key] = {name: _json_schema(one) for name, one in as_dict(value).items()}
        elif key == "items":
            schema[key] = _json_schema(value)
        elif key == "anyOf":
            schema[key] = [_json_schema(one) for one in as_dicts(value)]
        elif re.fullmatch("(min|max)(Items|Length|Properties)", key):
            schema[key] = as_count(value)
    return schema


def read_request(fields: Fields, path: str) -> Request:
    model = as_str(fields.get("model"))
    if "request" in fields:  # the Code Assist API wraps the request and its response
        fields = Fields(jsonish.dumps(fields.get("request")).encode(), {})
    system = fields.read("systemInstruction" if "systemInstruction" in fields else "system_instruction", _read_system)
    history = flag_text_beside_results(join_assistant_items(fields.history("contents", read_message)))
    in_path = re.search(r"/(?:models|tunedModels|endpoints)/([^/]+):\w+$", path)
    return Request(system + history, fields.read("tools", _read_tools), in_path[1] if in_path else model or None)


def read_response(events: list[Json]) -> Response:
    response = Response()
    parts: list[Json] = []
    notes: list[Part] = []
    for event in events:
        event = as_dict(event.get("response")) or event
        response.model = as_str(event.get("modelVersion")) or response.model
        response.error = error_text(event) or response.error
        response.usage = _read_usage(as_dict(event.get("usageMetadata"))) or response.usage
        if blocked := as_dict(event.get("promptFeedback")).get("blockReason"):
            notes.append(Part("refusal", f"the prompt was blocked: {blocked}"))
            response.finished = True
        for candidate in [one for one in as_dicts(event.get("candidates")) if not as_count(one.get("index"))][:1]:
            parts += as_dicts(as_dict(candidate.get("content")).get("parts"))
            response.finished |= bool(candidate.get("finishReason"))
            if (reason := as_str(candidate.get("finishReason"))) in _BLOCKED:
                notes.append(Part("refusal", f"the answer was blocked: {reason}"))
            if queries := as_dict(candidate.get("groundingMetadata")).get("webSearchQueries"):
                notes.append(Part("provider_tool", jsonish.dumps({"googleSearch": queries})))
    response.message = _read_parts("assistant", _with_whole_calls(parts)).message()
    response.message.parts += tuple(notes)
    return response


def _with_whole_calls(parts: list[Json]) -> list[Json]:
    """Vertex can stream a call's arguments, as values at JSON paths in the parts after its name."""
    joined: list[Json] = []
    call: Json = {}
    for part in parts:
        piece = as_dict(part.get("functionCall"))
        if piece.get("name"):
            call = {"args": {}, **piece}
            joined.append({"functionCall": call})
        elif not (piece and call):
            joined.append(part)
        for one in as_dicts(piece.get("partialArgs")) if call else ():
            steps = re.findall(r"\.([^.\[]+)|\['(.*?)']|\[(\d+)]", as_str(one.get("jsonPath")))
            value = next((one[key] for key in ("stringValue", "numberValue", "boolValue") if key in one), None)
            if value is not None or "nullValue" in one:
                call["args"] = _put(
                    call["args"], [int(at) if at else name or quoted for name, quoted, at in steps], value
                )
    return joined


def _put(into: Any, path: list[str | int], value: Any) -> Any:
    if not path:
        return into + value if isinstance(into, str) and isinstance(value, str) else value
    step, *rest = path
    if isinstance(step, str):
        return {**as_dict(into), step: _put(as_dict(into).get(step), rest, value)}
    items = into if isinstance(into, list) else []
    return [*items[:step], _put(items[step] if step < len(items) else None, rest, value), *items[step + 1 :]]


def _read_usage(usage: Json) -> Usage | None:
    prompt = add_counts(usage.get("promptTokenCount"), usage.get("toolUsePromptTokenCount"))
    # Protobuf leaves out a count of zero.
    output = add_counts(usage.get("candidatesTokenCount") or 0, usage.get("thoughtsTokenCount"))
    if prompt is None and not output:
        return None
    return Usage(prompt, output, as_count(usage.get("cachedContentTokenCount")) or 0)


def has_shape(fields: Fields, event: Json) -> bool:
    return "contents" in fields and "candidates" in event


DIALECT = Dialect("gemini", "gemini", r":(?:streamG|g)enerateContent$", has_shape, read_request, read_response)
