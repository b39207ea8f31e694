"""The importer for OpenTelemetry spans, as OTLP JSON, a flat list or Jaeger's JSON. A run is one trace.

This module groups a file's spans into traces. `spans` reads one span, `messages` reads the messages on it, and `calls`
turns the spans of a trace into model calls and tool calls.
"""

import re
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from tracekit.core import jsonish
from tracekit.core.jsonish import Json, as_dicts
from tracekit.importers.files.inputs import InputFile
from tracekit.importers.formats.otel.calls import read_trace
from tracekit.importers.formats.otel.spans import is_span, read_span, read_trace_id
from tracekit.importers.importer import FoundRun, Importer, json_list
from tracekit.transcripts.logs import Log

# The keys that hold spans at the top of an export, and then all the keys that spans may be nested under.
_TOP_LEVEL_KEYS = ("resourceSpans", "resource_spans", "batches", "spans")
_CONTAINER_KEYS = (
    *_TOP_LEVEL_KEYS,
    "scopeSpans",
    "scope_spans",
    "instrumentationLibrarySpans",
    "trace",
    "traces",
    "result",
    "data",
)
_SPAN_ID_KEY = re.compile(rb'"span(?:Id|ID|_id)"')


def _find_spans(value: Any) -> Iterator[Json]:
    for item in as_dicts(value):
        if is_span(item):
            yield item
        for key in _CONTAINER_KEYS:
            yield from _find_spans(item.get(key))


def _has_top_level_key(records: list[Json]) -> bool:
    return any(key in record for record in records for key in _TOP_LEVEL_KEYS)


def recognises(source: InputFile) -> bool:
    records = source.preview_without_chats
    if _has_top_level_key(records) or any(_find_spans(records)):
        return True
    # A long export inside an envelope is cut short in the preview, where it is None.
    is_cut_short = any(key in record and record[key] is None for record in records for key in _CONTAINER_KEYS)
    return is_cut_short and bool(_SPAN_ID_KEY.search(source.head))


class _CollectedTrace(Struct):
    """The spans of one trace that a file has given so far."""

    spans: dict[str, bytes] = {}  # by id, since a collector that retries writes a span twice
    is_relevant: bool = False  # whether it has a model call, a tool call or an agent
    start: float = float("inf")

    def add(self, record: Json) -> None:
        span = read_span(record)
        self.spans[span.id] = jsonish.dumps(record).encode()
        if span.is_model_call or span.is_tool or span.is_agent:
            self.is_relevant = True
        if span.start:
            self.start = min(self.start, span.start)


def _span_containers(source: InputFile) -> Iterator[Json]:
    """Yield the objects of a file that may hold spans. A single large export is read item by item."""
    if source.is_one_document and _has_top_level_key(source.preview):
        for path, value in source.members(*_TOP_LEVEL_KEYS):
            container = source.parse_object(value) if path in _TOP_LEVEL_KEYS else None
            if container:
                yield container
    else:
        for _, container in source.objects():
            yield container


def split(source: InputFile) -> Iterator[FoundRun]:
    """Yield a run for each trace. A trace's spans may be anywhere in the file, so all are held until its end."""
    traces: dict[str, _CollectedTrace] = {}
    for container in _span_containers(source):
        records = list(_find_spans(container))
        if not records:
            source.left_out["records with no spans"] += 1
        for record in records:
            traces.setdefault(read_trace_id(record), _CollectedTrace()).add(record)
    problem = "some of its file's spans could not be read" if source.bad_records else None
    for trace_id in sorted(traces, key=lambda trace_id: traces[trace_id].start):
        trace = traces[trace_id]
        if not trace.is_relevant:
            source.left_out["traces with no model call or tool call"] += 1
            continue
        spans = [trace.spans[span_id] for span_id in sorted(trace.spans)]
        stable_items = [span_id.encode() for span_id in trace.spans]
        yield FoundRun(json_list(spans), key=trace_id, stable_items=stable_items, problem=problem)


def read(record: bytes) -> Log:
    return read_trace([read_span(span) for span in as_dicts(jsonish.loads(record))])


IMPORTER = Importer(recognises, split, read)
