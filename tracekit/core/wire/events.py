"""Reading a response body as a list of JSON events, however it is framed.

The framing is told from the bytes, because gateways and cassettes lose or misstate the content type.
"""

import json
import re
from typing import NamedTuple

from tracekit.core import jsonish
from tracekit.core.jsonish import Json
from tracekit.core.wire import eventstream

_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
_JSON_START = (b"{", b"[")
_SSE_START = re.compile(rb"(?:data|event|id|retry)?:")
# How much of a body is enough to tell its framing.
_START_BYTES = 64
_BETWEEN_VALUES = re.compile(r"[\s,\[\]]*")
_KEEP_ALIVE_WORDS = (b"ping", b"keepalive", b"keep-alive", b"heartbeat")
# A comment has no field name.
_FIELDS_WITHOUT_CONTENT = (b"", b"id", b"retry")


class Events(NamedTuple):
    """The JSON objects in a response body. A response that wasn't streamed has at most one."""

    items: list[Json]
    streamed: bool
    saw_done: bool = False  # the `[DONE]` line that closes an OpenAI stream
    unreadable: int = 0  # how many events aren't JSON objects, apart from a torn last one


def read_events(body: bytes) -> Events:
    """Read the whole events in a body. A torn last event is left out, and others that can't be read are counted."""
    if eventstream.is_eventstream(body):
        return _read_frames(body)
    body = body.removeprefix(_BYTE_ORDER_MARK).lstrip()
    if _SSE_START.match(body):
        return _read_server_sent_events(body)
    if not body.startswith(_JSON_START):
        return Events([], streamed=False)
    document = jsonish.loads_or(body)
    if isinstance(document, dict):
        return Events([document], streamed=False)
    values = document if isinstance(document, list) else _successive_values(body.decode(errors="replace"))
    items = [value for value in values if isinstance(value, dict)]
    return Events(items, streamed=bool(items), unreadable=len(values) - len(items))


def nests_too_deep(body: bytes) -> bool:
    """Tell whether a JSON body, or any event of a stream, is past the nesting limit."""
    if len(body) <= jsonish.MAX_NESTING:
        return False
    start = body[:_START_BYTES].removeprefix(_BYTE_ORDER_MARK).lstrip()
    if start.startswith(_JSON_START):
        return jsonish.too_deep(body)
    if _SSE_START.match(start):
        # Each level takes two brackets, so a shorter line can't be too deep.
        return any(jsonish.too_deep(line) for line in body.split(b"\n") if len(line) > 2 * jsonish.MAX_NESTING)
    return any(jsonish.too_deep(frame.wrapped or frame.payload) for frame in eventstream.frames(body))


def _read_frames(body: bytes) -> Events:
    frames = list(eventstream.frames(body))
    items = [event for event in map(_frame_event, frames) if event is not None]
    unreadable = len(frames) - len(items)
    if not eventstream.is_torn_frame(body[sum(frame.size for frame in frames) :]):
        unreadable += 1
    return Events(items, streamed=True, unreadable=unreadable)


def _frame_event(frame: eventstream.Frame) -> Json | None:
    """Return the event in an AWS frame: an error, the model's own event, or the payload under its event type.

    Returns None if it can't be read.
    """
    headers = frame.headers
    if headers.get(":message-type", "event") != "event":
        kind = headers.get(":exception-type") or headers.get(":error-code")
        detail = headers.get(":error-message") or frame.payload.decode(errors="replace")
        return {"error": {"message": f"{kind}: {detail}"}}
    model_event = jsonish.loads_or(frame.wrapped or b"")
    if isinstance(model_event, dict):
        return model_event
    event_type = headers.get(":event-type", "")
    payload = jsonish.loads_or(frame.payload or b"{}")
    wraps_broken_event = event_type == "chunk" and model_event is None
    if not isinstance(payload, dict) or wraps_broken_event:
        return None
    return {event_type: payload}


def _read_server_sent_events(body: bytes) -> Events:
    items: list[Json] = []
    lines_outside_events: list[bytes] = []
    saw_done = False
    event_name = b""
    data = b""
    unreadable = 0
    lines = body.splitlines()
    for number, line in enumerate(lines, start=1):
        field, _, value = line.partition(b":")
        if not line or line.isspace():
            if data and _is_lost_event(event_name, data):
                unreadable += 1
            event_name = b""
            data = b""
        elif field == b"event":
            event_name = value.strip()
        elif field == b"data" and value.strip() == b"[DONE]":
            if _is_lost_event(event_name, data):
                unreadable += 1
            data = b""
            saw_done = True
        elif field == b"data":
            # Some servers leave out the blank line, so an event counts as soon as its data is whole.
            data += value + b"\n"
            event = jsonish.loads_or(data) if value.rstrip().endswith(b"}") else None
            if event_name == b"error":
                event = _as_error(event, value)
            if isinstance(event, dict):
                items.append(event)
                data = b""
        elif field in _FIELDS_WITHOUT_CONTENT:
            continue
        elif field.lstrip().startswith(b"{") or lines_outside_events:
            lines_outside_events.append(line)
        elif number < len(lines) and _is_lost_event(event_name, line):  # the last line may be torn
            unreadable += 1
    ends_with_torn_line = data.count(b"\n") == 1 and not body.endswith(b"\n")
    if not ends_with_torn_line and _is_lost_event(event_name, data):
        unreadable += 1
    if lines_outside_events:
        # Gemini ends a stream that fails with a plain JSON error, outside of any event.
        error = jsonish.loads_or(b"".join(lines_outside_events))
        if isinstance(error, dict):
            items.append(error)
        else:
            unreadable += 1
    return Events(items, streamed=True, saw_done=saw_done, unreadable=unreadable)


def _is_lost_event(name: bytes, data: bytes) -> bool:
    """Return whether data that wasn't read as an event could have held anything."""
    word = data.strip().strip(b'"').lower()
    return bool(word) and word not in _KEEP_ALIVE_WORDS and name not in _KEEP_ALIVE_WORDS


def _as_error(event: object, text: bytes) -> Json:
    """Return the data of an event named `error` under an "error" key. `text` stands in for data that isn't JSON."""
    if isinstance(event, dict) and "error" in event:
        return event
    return {"error": event or text.decode(errors="replace").strip() or "error"}


def _successive_values(text: str) -> list[object]:
    """Read the values of newline-delimited JSON, or the items of an array that was cut short.

    None stands for one that can't be read, unless that is only because the text ends.
    """
    decoder = json.JSONDecoder(strict=False)
    values: list[object] = []
    position = 0
    while (separator := _BETWEEN_VALUES.match(text, position)) and separator.end() < len(text):
        start = separator.end()
        try:
            _, position = decoder.raw_decode(text, start)
        except (ValueError, RecursionError):
            position = text.find("\n{", start)
            if position >= 0 or text.endswith(("}\n", "]", "]\n")):
                values.append(None)
            if position < 0:
                break
        else:
            values.append(jsonish.loads_or(text[start:position]))
    return values
