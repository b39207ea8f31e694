"""The Span type, and the code that reads one from OTLP JSON, a flat list or Jaeger's JSON."""

import base64
import re
from contextlib import suppress
from typing import Any

from msgspec import Struct

from tracekit.core import jsonish
from tracekit.core.jsonish import Json, as_count, as_dict, as_dicts, as_str
from tracekit.importers import fields

Events = list[tuple[str, Json]]  # the name and the attributes of each

# The paths at which different exporters write each field.
_TRACE_ID = ("traceId", "trace_id", "traceID", "context.trace_id")
_SPAN_ID = ("spanId", "span_id", "spanID", "context.span_id")
_PARENT_ID = (
    "parentSpanId",
    "parent_span_id",
    "parent_id",
    "parentId",
    "parentSpanContext.spanId",
    "references.0.spanID",
)
_START_TIME = ("startTimeUnixNano", "start_time_unix_nano", "start_time", "startTime")
_END_TIME = ("endTimeUnixNano", "end_time_unix_nano", "end_time", "endTime")

_KIND_ATTRIBUTES = ("openinference.span.kind", "gen_ai.operation.name", "llm.request.type", "traceloop.span.kind")
_MODEL_CALL_KINDS = ("chat", "text_completion", "generate_content", "completion", "llm")
# Spans of these kinds hold no model's answer and no tool call, though the spans inside them may.
_HARMLESS_KINDS = {
    *("chain", "retriever", "reranker", "embedding", "guardrail", "evaluator", "prompt", "unknown"),  # OpenInference
    *("embeddings", "retrieval", "create_agent", "invoke_workflow"),  # the GenAI conventions
    *("workflow", "task", "rerank"),  # OpenLLMetry
    *("tool", "execute_tool"),  # those that only sum up others
}
# OpenTelemetry's own kinds, which a table of spans may have in the same column.
_GENERAL_KIND = re.compile(r"(?:span_?kind[_.])?(?:internal|client|server|producer|consumer|unspecified)")
_OUTPUT_ATTRIBUTES = ("gen_ai.output.messages", "gen_ai.completion", "llm.output_messages")
_DROPPED_COUNTS = ("droppedAttributesCount", "dropped_attributes_count", "droppedEventsCount", "dropped_events_count")
_HEX_ID = re.compile(r"(?:0x)?([0-9a-f]{16}|[0-9a-f]{32})", re.IGNORECASE)
_VALUE_WRAPPER = re.compile(r"(?:string|int|double|bool|bytes|array|kvlist)(?:Value|_value)")
_OK_STATUS_CODES = ("1", "OK", "STATUS_CODE_OK")
_ERROR_STATUS_CODE = "2"


class Span(Struct):
    """One span, in the same shape whichever exporter wrote it."""

    id: str
    parent_id: str
    name: str
    start: float | None
    end: float | None
    attributes: Json
    events: Events
    error: str  # "" unless it failed
    is_marked_ok: bool  # most instrumentations leave the status of a success unset
    has_dropped_content: bool  # the SDK dropped attributes or events at its limit

    def get(self, *names: str) -> Any:
        """Return the first of these attributes that the span has, or None."""
        return first_attribute(self.attributes, *names)

    @property
    def kind(self) -> str:
        for name in _KIND_ATTRIBUTES:
            kind = as_str(self.get(name)).lower()
            if kind and not _GENERAL_KIND.fullmatch(kind):
                return kind
        return ""

    @property
    def is_tool(self) -> bool:
        if self.kind:
            # Google's Agent Development Kit adds a span that sums up parallel calls.
            return self.kind in ("tool", "execute_tool") and "(merged" not in self.name
        return bool(self.get("gen_ai.tool.name", "ai.toolCall.name"))

    @property
    def is_model_call(self) -> bool:
        if self.kind:
            return self.kind in _MODEL_CALL_KINDS
        if self.is_tool:
            return False
        has_output = any(name.startswith(_OUTPUT_ATTRIBUTES) for name in self.attributes)
        return has_output or bool(self.get("gen_ai.request.model", "llm.model_name"))

    @property
    def is_agent(self) -> bool:
        return self.kind in ("agent", "invoke_agent")

    @property
    def is_of_unknown_kind(self) -> bool:
        kind = self.kind
        return bool(kind) and kind not in _HARMLESS_KINDS and kind not in _MODEL_CALL_KINDS and not self.is_agent


def first_attribute(attributes: Json, *names: str) -> Any:
    """Return the value of the first of these dotted names that is present and not null, or None."""
    for name in names:
        try:
            value = jsonish.lookup(attributes, name)
        except LookupError:
            continue
        if value is not None:
            return value
    return None


def is_span(record: Json) -> bool:
    return bool(_read_field(record, _SPAN_ID)) and ("name" in record or "operationName" in record)


def read_trace_id(record: Json) -> str:
    return _read_id(record, _TRACE_ID)


def read_span(record: Json) -> Span:
    start = fields.as_timestamp(_read_field(record, _START_TIME))
    events = as_dicts(record.get("events") or record.get("span_events"))
    attributes = _read_span_attributes(record)
    return Span(
        id=_read_id(record, _SPAN_ID),
        parent_id=_read_id(record, _PARENT_ID),
        name=as_str(record.get("name") or record.get("operationName")),
        start=start,
        end=_read_end(record, start),
        attributes=attributes,
        events=[_read_event(event) for event in events],
        error=_read_error(record) or as_str(attributes.get("error.type")),
        is_marked_ok=_read_status_code(record) in _OK_STATUS_CODES,
        has_dropped_content=any(as_count(record.get(key)) for key in _DROPPED_COUNTS),
    )


def _read_field(record: Json, paths: tuple[str, ...]) -> Any:
    """Return the first value at these paths that is not empty, or None."""
    for path in paths:
        with suppress(LookupError):
            value = jsonish.lookup(record, path)
            if value:
                return value
    return None


def _read_id(record: Json, paths: tuple[str, ...]) -> str:
    """Read an id as hex, whether it was written in hex or in base64. Any other id stays as it is."""
    written = jsonish.as_text(_read_field(record, paths))
    match = _HEX_ID.fullmatch(written)
    if match:
        return match[1].lower()
    if written.endswith("="):
        with suppress(ValueError):
            return base64.b64decode(written, validate=True).hex()
    return written


def _read_end(record: Json, start: float | None) -> float | None:
    # Jaeger has a duration in microseconds instead.
    if start and "operationName" in record:
        microseconds = fields.as_amount(record.get("duration"))
        if microseconds:
            return start + microseconds / 1e6
    return fields.as_timestamp(_read_field(record, _END_TIME))


def _read_status_code(record: Json) -> str:
    status = as_dict(record.get("status"))
    return jsonish.as_text(status.get("code") or status.get("status_code") or record.get("status_code")).upper()


def _read_error(record: Json) -> str:
    status = as_dict(record.get("status"))
    code = _read_status_code(record)
    if code == _ERROR_STATUS_CODE or code.endswith("ERROR"):
        return as_str(status.get("message") or status.get("description")) or "error"
    return ""


def _read_event(event: Json) -> tuple[str, Json]:
    return as_str(event.get("name") or event.get("event_name")), _read_attributes(event.get("attributes"))


def _read_span_attributes(record: Json) -> Json:
    attributes = {}
    # A table of spans has a column for the kind, and one for each attribute.
    if "span_kind" in record:
        attributes["openinference.span.kind"] = record["span_kind"]
    for key, value in record.items():
        if key.startswith("attributes."):
            attributes[key.removeprefix("attributes.")] = value
    # Jaeger calls attributes tags.
    return attributes | _read_attributes(record.get("attributes") or record.get("tags"))


def _read_attributes(written: Any) -> Json:
    """Read attributes that are written as an object, or as a list of keys and values."""
    if isinstance(written, dict):
        return written
    return {as_str(pair.get("key")): _unwrap_value(pair.get("value")) for pair in as_dicts(written)}


def _unwrap_value(value: Any) -> Any:
    """Take a value out of the object that names its type in OTLP, such as `{"intValue": 1}`."""
    if not isinstance(value, dict) or len(value) != 1:
        return value
    [(wrapper, content)] = value.items()
    if not _VALUE_WRAPPER.fullmatch(wrapper):
        return value
    if wrapper.startswith("array"):
        return [_unwrap_value(item) for item in fields.as_list(as_dict(content).get("values"))]
    if wrapper.startswith("kvlist"):
        return _read_attributes(as_dict(content).get("values"))
    return content
