"""This dialect reads the Gemini API and Vertex, whose requests may be in camelCase or snake_case.

The wire calls every block of a message's content a "part". Here they are blocks, as in the other dialects.
"""

import re
from typing import Any

from tracekit.core import jsonish
from tracekit.core.jsonish import Json, add_counts, as_count, as_dict, as_dicts, as_str
from tracekit.core.transcript import Call, Message, Part, Role, Tool, Usage
from tracekit.providers.dialect import Dialect, Request, RequestFields, Response
from tracekit.providers.drafts import (
    MessageDraft,
    arguments_text,
    attachment,
    error_text,
    first_choice,
    flag_text_beside_results,
    join_assistant_items,
    make_tool,
)

# Vertex can send the types of a schema as numbers.
_SCHEMA_TYPES = {1: "string", 2: "number", 3: "integer", 4: "boolean", 5: "array", 6: "object", 7: "null"}
_BLOCKED_REASONS = ("SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "IMAGE_SAFETY")
_PROVIDER_TOOL_KEYS = {"executableCode", "codeExecutionResult", "toolCall", "toolResponse"}
# One step of a JSON path: .name, ['name'] or [0].
_JSON_PATH_STEP = r"\.([^.\[]+)|\['(.*?)']|\[(\d+)]"


def _with_camel_case_keys(value: Any) -> Json:
    """Copy an object, with its top-level keys in camelCase."""
    return {re.sub("_(.)", lambda match: match[1].upper(), key): item for key, item in as_dict(value).items()}


def read_message(item: Any) -> list[Message]:
    """Read one wire message, as its tool results and then itself. It may also be a bare string or bare blocks."""
    role: Role = "assistant" if as_dict(item).get("role") in ("model", "assistant") else "user"
    return _read_blocks(role, as_dict(item).get("parts", item)).messages()


def _read_blocks(role: Role, blocks: Any) -> MessageDraft:
    draft = MessageDraft(role)
    if isinstance(blocks, str):
        draft.add(blocks)
    for block in map(_with_camel_case_keys, as_dicts(blocks)):
        call = as_dict(block.get("functionCall"))
        result = as_dict(block.get("functionResponse"))
        if call:
            draft.add(Call(as_str(call.get("name")), arguments_text(call.get("args")), as_str(call.get("id"))))
        elif result:
            content = _read_blocks("tool", result.get("parts"))
            content.content.insert(0, jsonish.as_text(result.get("response")))
            draft.add_result(content, result.get("id"), result.get("name"))
        elif block.get("thought"):
            draft.add_fragment("reasoning", as_str(block.get("text")))
        elif isinstance(block.get("text"), str):
            draft.add(block["text"])
        else:
            _add_other_block(draft, block)
    return draft


def _add_other_block(draft: MessageDraft, block: Json) -> None:
    """Add an image, a file or the use of a provider's tool. Any other block is skipped."""
    data = _with_camel_case_keys(block.get("inlineData") or block.get("fileData"))
    if data:
        is_image = "image/" in as_str(data.get("mimeType"))
        draft.add(attachment("image" if is_image else "file", data))
    elif block.keys() & _PROVIDER_TOOL_KEYS:
        block.pop("thoughtSignature", None)
        draft.add(Part("provider_tool", jsonish.dumps(block)))


def _read_system(system: Any) -> list[Message]:
    return _read_blocks("system", as_dict(system).get("parts", system)).messages() if system else []


def _read_tools(tools: Any) -> list[Tool]:
    offered = []
    for entry in map(_with_camel_case_keys, as_dicts(tools)):
        declarations = as_dicts(entry.pop("functionDeclarations", None))
        for function in map(_with_camel_case_keys, declarations):
            schema = function.get("parametersJsonSchema") or _as_json_schema(function.get("parameters")) or None
            offered.append(make_tool(function.get("name"), function.get("description"), schema))
        # Each other key is a tool of the provider's own, such as googleSearch.
        offered += [Tool(name) for name in entry]
    return offered


def _as_json_schema(declared: Any) -> Json:
    """Convert Gemini's own kind of schema, which has upper-case types, `nullable`, and counts written as strings."""
    schema = _with_camel_case_keys(declared)
    declared_type = schema.pop("type", None)
    type_name = _SCHEMA_TYPES.get(as_count(declared_type) or 0) or as_str(declared_type).lower()
    if type_name in _SCHEMA_TYPES.values():
        is_nullable = schema.pop("nullable", False)
        schema["type"] = [type_name, "null"] if is_nullable else type_name
    for key, value in schema.items():
        if key == "properties":
            schema[key] = {name: _as_json_schema(subschema) for name, subschema in as_dict(value).items()}
        elif key == "items":
            schema[key] = _as_json_schema(value)
        elif key == "anyOf":
            schema[key] = [_as_json_schema(subschema) for subschema in as_dicts(value)]
        elif re.fullmatch("(min|max)(Items|Length|Properties)", key):
            schema[key] = as_count(value)
    return schema


def read_request(fields: RequestFields, path: str) -> Request:
    model = as_str(fields.get("model")) or None
    model_in_path = re.search(r"/(?:models|tunedModels|endpoints)/([^/]+):\w+$", path)
    if model_in_path:
        model = model_in_path[1]
    if "request" in fields:  # the Code Assist API wraps the request and its response
        fields = RequestFields(jsonish.dumps(fields.get("request")).encode(), memo={})
    system = fields.read("systemInstruction" if "systemInstruction" in fields else "system_instruction", _read_system)
    history = flag_text_beside_results(join_assistant_items(fields.read_each("contents", read_message)))
    return Request(messages=system + history, tools=fields.read("tools", _read_tools), model=model)


def read_response(events: list[Json]) -> Response:
    response = Response()
    blocks: list[Json] = []
    extra_parts: list[Part] = []
    for event in events:
        event = as_dict(event.get("response")) or event
        response.model = as_str(event.get("modelVersion")) or response.model
        response.error = error_text(event) or response.error
        response.usage = _read_usage(as_dict(event.get("usageMetadata"))) or response.usage
        block_reason = as_dict(event.get("promptFeedback")).get("blockReason")
        if block_reason:
            extra_parts.append(Part("refusal", f"the prompt was blocked: {block_reason}"))
            response.finished = True
        candidate = first_choice(event.get("candidates"))
        if candidate:
            blocks += as_dicts(as_dict(candidate.get("content")).get("parts"))
            extra_parts += _parts_beside_content(candidate)
            if candidate.get("finishReason"):
                response.finished = True
    response.message = _read_blocks("assistant", _join_streamed_calls(blocks)).message()
    response.message.parts += tuple(extra_parts)
    return response


def _parts_beside_content(candidate: Json) -> list[Part]:
    """Read a blocked answer and the provider's web searches, which a candidate reports outside its content."""
    parts = []
    finish_reason = as_str(candidate.get("finishReason"))
    if finish_reason in _BLOCKED_REASONS:
        parts.append(Part("refusal", f"the answer was blocked: {finish_reason}"))
    queries = as_dict(candidate.get("groundingMetadata")).get("webSearchQueries")
    if queries:
        parts.append(Part("provider_tool", jsonish.dumps({"googleSearch": queries})))
    return parts


def _join_streamed_calls(blocks: list[Json]) -> list[Json]:
    """Make each call one block. Vertex can stream its arguments, as values at JSON paths in the blocks after it."""
    joined: list[Json] = []
    latest_call: Json = {}
    for block in blocks:
        fragment = as_dict(block.get("functionCall"))
        if fragment.get("name"):
            latest_call = {"args": {}, **fragment}
            joined.append({"functionCall": latest_call})
        if fragment and latest_call:
            for partial in as_dicts(fragment.get("partialArgs")):
                latest_call["args"] = _with_partial_argument(latest_call["args"], partial)
        else:
            joined.append(block)
    return joined


def _with_partial_argument(args: Any, partial: Json) -> Any:
    """Return a call's arguments with one streamed value added."""
    values = [partial[key] for key in ("stringValue", "numberValue", "boolValue") if key in partial]
    value = values[0] if values else None
    if value is None and "nullValue" not in partial:
        return args
    path: list[str | int] = []
    for name, quoted_name, index in re.findall(_JSON_PATH_STEP, as_str(partial.get("jsonPath"))):
        path.append(int(index) if index else name or quoted_name)
    return _with_value_at(args, path, value)


def _with_value_at(target: Any, path: list[str | int], value: Any) -> Any:
    """Return a copy of `target` with `value` at `path`. A string is appended to a string that is already there."""
    if not path:
        return target + value if isinstance(target, str) and isinstance(value, str) else value
    step, *rest = path
    if isinstance(step, str):
        members = as_dict(target)
        return {**members, step: _with_value_at(members.get(step), rest, value)}
    items = target if isinstance(target, list) else []
    current = items[step] if step < len(items) else None
    return [*items[:step], _with_value_at(current, rest, value), *items[step + 1 :]]


def _read_usage(usage: Json) -> Usage | None:
    input_tokens = add_counts(usage.get("promptTokenCount"), usage.get("toolUsePromptTokenCount"))
    # Protobuf leaves out a count of zero.
    output_tokens = add_counts(usage.get("candidatesTokenCount") or 0, usage.get("thoughtsTokenCount"))
    if input_tokens is None and not output_tokens:
        return None
    cache_read = as_count(usage.get("cachedContentTokenCount")) or 0
    return Usage(input=input_tokens, output=output_tokens, cache_read=cache_read)


def has_shape(fields: RequestFields, event: Json) -> bool:
    return "contents" in fields and "candidates" in event


DIALECT = Dialect(
    name="gemini",
    provider="gemini",
    path_pattern=r":(?:streamG|g)enerateContent$",
    has_shape=has_shape,
    read_request=read_request,
    read_response=read_response,
)
