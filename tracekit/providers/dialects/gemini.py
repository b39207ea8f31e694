"""This dialect reads the `generateContent` calls of the Gemini API and Vertex."""

import re
from typing import Any

from tracekit.core import jsonish
from tracekit.core.gaps import Gap, unknown_content, unreadable
from tracekit.core.jsonish import Json, add_counts, as_count, as_dict, as_dicts, as_str
from tracekit.core.lazy_regex import lazy_regex
from tracekit.core.transcript import Call, Message, Part, Tool, Usage
from tracekit.providers.dialect import Dialect, Request, Response
from tracekit.providers.dialects.blocks import (
    as_response,
    ends_with_prefill,
    gaps_in_other_fields,
    list_blocks,
)
from tracekit.providers.dialects.gemini_content import (
    blocks_of,
    grounding_calls,
    read_blocks,
    read_message,
    with_camel_case_keys,
)
from tracekit.providers.drafts import error_text, flag_text_beside_results, join_assistant_items, make_tool
from tracekit.providers.fields import RequestFields
from tracekit.providers.history import read_history
from tracekit.providers.stop_reasons import gaps_of_stop

__all__ = ["DIALECT", "read_message"]

# Vertex can send an enum's members as numbers.
_SCHEMA_TYPES = {1: "string", 2: "number", 3: "integer", 4: "boolean", 5: "array", 6: "object", 7: "null"}
_FINISH_REASONS = {"1": "STOP", "2": "MAX_TOKENS", "3": "SAFETY", "4": "RECITATION", "5": "OTHER"}
_NO_FINISH_REASON = ("", "0", "FINISH_REASON_UNSPECIFIED")
_FORCING_MODES = ("ANY", "2")

_BLOCKED_REASONS = ("SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "IMAGE_SAFETY")
_TIER_BY_TRAFFIC_TYPE = {"ON_DEMAND_PRIORITY": "priority", "ON_DEMAND_FLEX": "flex"}
# The calls of these have the tool's own name. Others, such as computerUse, bring functions that aren't listed.
_SINGLE_TOOLS = {"googleSearch", "googleMaps", "codeExecution", "urlContext", "fileSearch", "retrieval"}
# An event that has none of these is not a response. The last is the Code Assist API's.
_EVENT_KEYS = {
    "candidates",
    "promptFeedback",
    "usageMetadata",
    "modelVersion",
    "modelStatus",
    "responseId",
    "createTime",
    "error",
    "traceId",
}
# All that a candidate with no content may have.
_CANDIDATE_KEYS = {
    *("index", "finishReason", "finishMessage", "safetyRatings", "tokenCount", "avgLogprobs", "logprobsResult"),
    *("citationMetadata", "groundingMetadata", "groundingAttributions", "urlContextMetadata"),
}
# One step of a JSON path: .name, ['name'] or [0].
_JSON_PATH_STEP = lazy_regex(r"\.([^.\[]+)|\['(.*?)']|\[(\d+)]")


def _read_system(system: Any) -> list[Message]:
    return read_blocks("system", blocks_of(system)).messages() if system else []


def _read_tools(tools: Any) -> list[Tool]:
    offered = []
    for entry in map(with_camel_case_keys, as_dicts(tools)):
        declarations = as_dicts(entry.pop("functionDeclarations", None))
        for function in map(with_camel_case_keys, declarations):
            schema = function.get("parametersJsonSchema") or _as_json_schema(function.get("parameters")) or None
            offered.append(make_tool(function.get("name"), function.get("description"), schema))
        # Each other key is a tool of the provider's own, such as googleSearch.
        offered += [Tool(name) for name, config in entry.items() if config is not None]
    return offered


def _has_unlisted_tools(tools: Any) -> bool:
    entries = map(with_camel_case_keys, as_dicts(tools))
    kinds = {kind for entry in entries for kind, config in entry.items() if config is not None}
    return bool(kinds - _SINGLE_TOOLS - {"functionDeclarations"})


def _as_json_schema(declared: Any) -> Json:
    """Convert Gemini's own kind of schema, which has upper-case types, `nullable`, and counts written as strings."""
    schema = with_camel_case_keys(declared)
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


def _join_contents(messages: list[Message]) -> list[Message]:
    return flag_text_beside_results(join_assistant_items(messages))


def read_request(fields: RequestFields, path: str) -> Request:
    model = as_str(fields.get("model")) or None
    model_in_path = re.search(r"/(?:models|tunedModels|endpoints)/([^/]+):\w+$", path)
    if model_in_path:
        model = model_in_path[1]
    if "request" in fields:  # the Code Assist API wraps the request and its response
        fields = fields.within("request")
    system = fields.read("systemInstruction" if "systemInstruction" in fields else "system_instruction", _read_system)
    history = read_history(fields, "contents", read_message, _join_contents)
    tool_config = with_camel_case_keys(fields.get("toolConfig") or fields.get("tool_config"))
    mode = jsonish.as_text(as_dict(tool_config.get("functionCallingConfig")).get("mode"))
    uses_cache = bool(fields.get("cachedContent") or fields.get("cached_content"))
    return Request(
        messages=history.after(system),
        tools=fields.read("tools", _read_tools),
        model=model,
        has_unlisted_tools=uses_cache or fields.read("tools", _has_unlisted_tools),
        has_stored_prompt=uses_cache,
        forces_call=mode.upper() in _FORCING_MODES,
        ends_with_prefill=ends_with_prefill(history),
    )


def read_response(events: list[Json]) -> Response:
    response = Response()
    candidates = {0: _Candidate()}  # by index
    gaps: list[Gap] = []
    block_reason = ""
    for event in events:
        event = as_dict(event.get("response")) or event
        if event and _EVENT_KEYS.isdisjoint(event):
            gaps.append(unknown_content("event", event.get("type") or next(iter(event))))
        response.model = as_str(event.get("modelVersion")) or response.model
        response.error = error_text(event) or response.error
        response.usage = _read_usage(as_dict(event.get("usageMetadata"))) or response.usage
        block_reason = jsonish.as_text(as_dict(event.get("promptFeedback")).get("blockReason")) or block_reason
        for position, piece in enumerate(list_blocks(event.get("candidates"), gaps)):
            if isinstance(piece, dict):
                if not piece.get("content"):
                    gaps += gaps_in_other_fields(piece, _CANDIDATE_KEYS, "response field")
                index = as_count(piece.get("index"))
                candidates.setdefault(position if index is None else index, _Candidate()).add(piece)
            else:
                gaps.append(unreadable("a candidate"))

    first, *others = [candidates[index] for index in sorted(candidates)]
    response.stop_reason = first.finish_reason or block_reason or None
    response.finished = response.stop_reason is not None
    response.message = first.message(gaps)
    response.alternatives = [other.message([*gaps, *gaps_of_stop(other.finish_reason)]) for other in others]
    if block_reason:
        response.message.parts += (Part("refusal"),)
    return response


class _Candidate:
    """One answer of a response, which a stream sends in pieces."""

    def __init__(self) -> None:
        self.finish_reason = ""
        self._blocks: list[Json | str] = []
        self._gaps: list[Gap] = []
        self._grounding: Json = {}
        self._fetched_urls: list[Json] = []

    def add(self, piece: Json) -> None:
        content = piece.get("content")
        self._blocks += list_blocks(blocks_of(content), self._gaps)
        if "parts" in as_dict(content):
            self._gaps += gaps_in_other_fields(as_dict(content), ("role", "parts"), "message field")
        self._fetched_urls = as_dicts(as_dict(piece.get("urlContextMetadata")).get("urlMetadata")) or self._fetched_urls
        for key, values in as_dict(piece.get("groundingMetadata")).items():
            if isinstance(values, list):
                known = self._grounding.setdefault(key, [])
                known += [value for value in values if value not in known]
        reason = jsonish.as_text(piece.get("finishReason"))
        if reason not in _NO_FINISH_REASON:
            self.finish_reason = _FINISH_REASONS.get(reason, reason)

    def message(self, other_gaps: list[Gap]) -> Message:
        draft = read_blocks("assistant", _join_streamed_calls(self._blocks))
        draft.gaps += self._gaps + other_gaps
        if self._grounding or self._fetched_urls:
            # Newer models have these calls in their content too. The others made them before they answered.
            in_content = {
                item.name: item for item in draft.content if isinstance(item, Call) and item.run_by == "provider"
            }
            calls = grounding_calls(self._grounding, self._fetched_urls)
            draft.content[:0] = [call for call in calls if call.name not in in_content]
            for call in calls:
                if call.name in in_content and in_content[call.name].result is None:
                    in_content[call.name].result = call.result
                    in_content[call.name].ok = call.ok
        if self.finish_reason in _BLOCKED_REASONS:
            draft.add(Part("refusal"))
        return as_response(draft)


def _join_streamed_calls(blocks: list[Json | str]) -> list[Json | str]:
    """Make each call one block. Vertex can stream its arguments, as values at JSON paths in the blocks after it."""
    joined: list[Json | str] = []
    open_call: Json | None = None
    for block in blocks:
        fragment = as_dict(block).get("functionCall")
        if not isinstance(fragment, dict):
            joined.append(block)
            continue
        # A nameless block with arguments of its own is no piece of the call before it.
        if open_call is None or fragment.get("name") or fragment.get("args"):
            open_call = {"args": {}, **fragment}
            joined.append({**as_dict(block), "functionCall": open_call})
        for partial in as_dicts(fragment.get("partialArgs")):
            open_call["args"] = _with_partial_argument(open_call["args"], partial)
    return joined


def _with_partial_argument(args: Any, partial: Json) -> Any:
    """Return a call's arguments with one streamed value added."""
    values = [partial[key] for key in ("stringValue", "numberValue", "boolValue") if key in partial]
    value = values[0] if values else None
    if value is None and "nullValue" not in partial:
        return args
    path: list[str | int] = []
    for name, quoted_name, index in _JSON_PATH_STEP.findall(as_str(partial.get("jsonPath"))):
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
    tier = as_str(usage.get("serviceTier")).lower() or _TIER_BY_TRAFFIC_TYPE.get(as_str(usage.get("trafficType")))
    return Usage(input=input_tokens, output=output_tokens, cache_read=cache_read, service_tier=tier)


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
