"""A response body as a list of JSON events, however it is framed.

The framing is told from the bytes, because gateways and cassettes lose or misstate the content type.
"""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from tracekit.core import jsonish
from tracekit.core.jsonish import Json
from tracekit.core.wire import eventstream

_SSE_START = re.compile(rb"(?:data|event|id|retry)?:")
_BETWEEN_VALUES = re.compile(r"[\s,\[\]]*")


class Events(NamedTuple):
    items: list[Json]
    streamed: bool
    saw_done: bool = False  # the `[DONE]` line that closes an OpenAI stream


def read_events(body: bytes) -> Events:
    """Whatever is whole in `body`; a torn last event and lines that aren't JSON objects are left out."""
    if eventstream.is_eventstream(body):
        return Events([_frame_event(frame) for frame in eventstream.frames(body)], True)
    body = body.removeprefix(b"\xef\xbb\xbf").lstrip()
    if _SSE_START.match(body):
        return _server_sent(body)
    if body[:1] not in (b"{", b"["):
        return Events([], False)
    whole = jsonish.loads_or(body)
    if isinstance(whole, dict):
        return Events([whole], False)
    values = whole if isinstance(whole, list) else _successive_values(body.decode(errors="replace"))
    items = [value for value in values if isinstance(value, dict)]
    return Events(items, bool(items))


def nests_too_deep(body: bytes) -> bool:
    """Whether a JSON body, or any event of a stream, is past the nesting limit."""
    if len(body) <= jsonish.MAX_NESTING:
        return False
    start = body[:64].removeprefix(b"\xef\xbb\xbf").lstrip()
    if start.startswith((b"{", b"[")):
        return jsonish.too_deep(body)
    if _SSE_START.match(start):
        return any(jsonish.too_deep(line) for line in body.split(b"\n") if len(line) > 2 * jsonish.MAX_NESTING)
    return any(jsonish.too_deep(frame.wrapped or frame.payload) for frame in eventstream.frames(body))


def _frame_event(frame: eventstream.Frame) -> Json:
    headers = frame.headers
    if headers.get(":message-type", "event") != "event":
        kind = headers.get(":exception-type") or headers.get(":error-code")
        detail = headers.get(":error-message") or frame.payload.decode(errors="replace")
        return {"error": {"message": f"{kind}: {detail}"}}
    inner = jsonish.loads_or(frame.wrapped or b"")
    if isinstance(inner, dict):
        return inner
    return {headers.get(":event-type", ""): jsonish.loads_or(frame.payload, {})}


def _server_sent(body: bytes) -> Events:
    items: list[Json] = []
    bare: list[bytes] = []
    saw_done, name, data = False, b"", b""
    for line in body.splitlines():
        field, _, value = line.partition(b":")
        if not line:
            name = data = b""
        elif field == b"event":
            name = value.strip()
        elif field == b"data" and value.strip() == b"[DONE]":
            saw_done = True
        elif field == b"data":
            # Some servers leave out the blank line, so an event counts as soon as its data is whole.
            data += value + b"\n"
            event = jsonish.loads_or(data) if value.rstrip().endswith(b"}") else None
            if name == b"error" and not (isinstance(event, dict) and "error" in event):
                event = {"error": event or value.decode(errors="replace").strip() or "error"}
            if isinstance(event, dict):
                items.append(event)
                data = b""
        elif field.lstrip().startswith(b"{") or bare:
            bare.append(line)
    # Gemini ends a stream that fails with a plain JSON error, outside of any event.
    if isinstance(ending := jsonish.loads_or(b"".join(bare)) if bare else None, dict):
        items.append(ending)
    return Events(items, True, saw_done)


def _successive_values(text: str) -> Iterator[object]:
    """Newline-delimited JSON, or the items of an array that was cut."""
    decoder, at = json.JSONDecoder(strict=False), 0
    while gap := _BETWEEN_VALUES.match(text, at):
        try:
            _, at = decoder.raw_decode(text, gap.end())
        except (ValueError, RecursionError):
            return
        yield jsonish.loads_or(text[gap.end() : at])
