"""OpenTelemetry spans, as OTLP JSON or as a flat list. A run is one trace."""

import base64
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from msgspec import Struct

from tracekit.core import jsonish
from tracekit.core.jsonish import Json, as_dict, as_dicts, as_str
from tracekit.importers import fields
from tracekit.importers.files.inputs import Input
from tracekit.importers.formats.otel.calls import Span, is_relevant, read_trace
from tracekit.importers.importer import Found, Importer
from tracekit.transcripts.logs import Log

_OUTERMOST = ("resourceSpans", "resource_spans", "batches", "spans")
_NESTED = (*_OUTERMOST, "scopeSpans", "scope_spans", "instrumentationLibrarySpans", "trace", "traces", "result", "data")
_TRACE_IDS = ("traceId", "trace_id", "traceID", "context.trace_id")
_SPAN_IDS = ("spanId", "span_id", "spanID", "context.span_id")
_PARENT_IDS = (
    "parentSpanId",
    "parent_span_id",
    "parent_id",
    "parentId",
    "parentSpanContext.spanId",
    "references.0.spanID",
)
_A_SPAN = re.compile(rb'"span(?:Id|ID|_id)"')
_HEX = re.compile(r"(?:0x)?([0-9a-f]{16}|[0-9a-f]{32})", re.I)
_WRAPPERS = re.compile(r"(?:string|int|double|bool|bytes|array|kvlist)(?:Value|_value)")


def _field(span: Json, names: tuple[str, ...]) -> Any:
    for name in names:
        with suppress(LookupError):
            if value := jsonish.lookup(span, name):
                return value
    return None


def _id(span: Json, names: tuple[str, ...]) -> str:
    """In hex, whether it was written so or in base64."""
    written = jsonish.as_text(_field(span, names))
    if found := _HEX.fullmatch(written):
        return found[1].lower()
    with suppress(ValueError):
        if written.endswith("="):
            return base64.b64decode(written, validate=True).hex()
    return written


def _spans_in(value: Any) -> Iterator[Json]:
    for item in as_dicts(value):
        if _field(item, _SPAN_IDS) and ("name" in item or "operationName" in item):
            yield item
        for key in _NESTED:
            yield from _spans_in(item.get(key))


def recognises(source: Input) -> bool:
    others = source.glimpse_without_chats
    if any(key in one for one in others for key in _OUTERMOST) or any(_spans_in(others)):
        return True
    # A long export inside an envelope is cut short in the glimpse.
    return any(one.get(key, ...) is None for one in others for key in _NESTED) and bool(_A_SPAN.search(source.head))


class _Trace(Struct):
    spans: dict[str, bytes] = {}  # a collector that retries writes a span twice
    is_relevant: bool = False
    start: float = float("inf")


def _exports(source: Input) -> Iterator[Json]:
    if source.is_one_document and any(key in one for one in source.glimpse for key in _OUTERMOST):
        values = (value for path, value in source.unfolded(*_OUTERMOST) if path in _OUTERMOST)
        return filter(None, map(source.object, values))
    return (export for _, export in source.objects())


def split(source: Input) -> Iterator[Found]:
    """A trace's spans may be anywhere in the file, so all are held until its end."""
    traces: dict[str, _Trace] = {}
    for export in _exports(source):
        if not (spans := list(_spans_in(export))):
            source.left_out["records with no spans"] += 1
        for written in spans:
            span, trace = _read_span(written), traces.setdefault(_id(written, _TRACE_IDS), _Trace())
            trace.spans[span.id] = jsonish.dumps(written).encode()
            trace.is_relevant |= is_relevant(span)
            trace.start = min(trace.start, span.start or trace.start)
    problem = "some of its file's spans could not be read" if source.bad_records else None
    for name, trace in sorted(traces.items(), key=lambda pair: pair[1].start):
        if trace.is_relevant:
            record = b"[%s]" % b",\n".join(trace.spans[key] for key in sorted(trace.spans))
            yield Found(record, key=name, parts=list(map(str.encode, trace.spans)), problem=problem)
        else:
            source.left_out["traces with no model call or tool call"] += 1


def _plain(value: Any) -> Any:
    """OTLP wraps each value in an object that names its type."""
    if not (isinstance(value, dict) and len(value) == 1 and _WRAPPERS.fullmatch(kind := next(iter(value)))):
        return value
    if kind.startswith("array"):
        return list(map(_plain, fields.listed(as_dict(value[kind]).get("values"))))
    return _attributes(as_dict(value[kind]).get("values")) if kind.startswith("kvlist") else value[kind]


def _attributes(written: Any) -> Json:
    if isinstance(written, dict):
        return written
    return {as_str(one.get("key")): _plain(one.get("value")) for one in as_dicts(written)}


def _read_span(span: Json) -> Span:
    status, events = as_dict(span.get("status")), as_dicts(span.get("events") or span.get("span_events"))
    code = jsonish.as_text(status.get("code") or status.get("status_code") or span.get("status_code")).upper()
    # A table of spans has a column for each attribute.
    columns = {key.removeprefix("attributes."): span[key] for key in span if key.startswith("attributes.")}
    kind = {"openinference.span.kind": span["span_kind"]} if "span_kind" in span else {}
    failed = code == "2" or code.endswith("ERROR")
    start = fields.moment(_field(span, ("startTimeUnixNano", "start_time_unix_nano", "start_time", "startTime")))
    end = fields.moment(_field(span, ("endTimeUnixNano", "end_time_unix_nano", "end_time", "endTime")))
    # Jaeger has a duration in microseconds, and calls attributes tags.
    lasted = fields.amount(span.get("duration")) if "operationName" in span else None
    return Span(
        _id(span, _SPAN_IDS),
        _id(span, _PARENT_IDS),
        as_str(span.get("name") or span.get("operationName")),
        start,
        start + lasted / 1e6 if start and lasted else end,
        kind | columns | _attributes(span.get("attributes") or span.get("tags")),
        [(as_str(one.get("name") or one.get("event_name")), _attributes(one.get("attributes"))) for one in events],
        as_str(status.get("message") or status.get("description")) or "error" if failed else "",
    )


def read(record: bytes) -> Log:
    return read_trace([_read_span(span) for span in as_dicts(jsonish.loads(record))])


IMPORTER = Importer(recognises, split, read)
