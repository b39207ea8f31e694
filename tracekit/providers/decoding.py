"""Telling an exchange's dialect, and decoding it."""

import re
from functools import lru_cache
from typing import Any

from msgspec import Struct

from tracekit.core import jsonish
from tracekit.core.exchange import WEBSOCKET, Exchange
from tracekit.core.jsonish import as_str
from tracekit.core.text import clip
from tracekit.core.transcript import Ended
from tracekit.core.wire.events import Events, read_events
from tracekit.providers.dialect import Dialect, Fields, Request, Response
from tracekit.providers.dialects import DIALECTS, openai_responses
from tracekit.providers.drafts import error_text

# Stands in for a request that was too large to keep, so that its response can still tell the dialect.
_ANY_REQUEST = b'{"messages": [], "input": [], "contents": []}'


class Decoded(Struct):
    exchange: Exchange
    ended: Ended
    streamed: bool
    error: str = ""
    dialect: str | None = None
    request: Request | None = None  # None unless it is a model call
    response: Response | None = None


def decode(exchange: Exchange, memo: dict[Any, Any] | None = None) -> Decoded:
    """Never raises. Give the exchanges of one conversation the same `memo`, to read their history once."""
    events = read_events(exchange.response_body)
    path = exchange.path.partition("?")[0].rstrip("/")
    dialect = request = response = None
    try:
        if exchange.method in ("POST", WEBSOCKET):
            body = exchange.request_body or (_ANY_REQUEST if exchange.too_large else b"")
            fields = Fields(body, {} if memo is None else memo)
            is_chatter = exchange.method == WEBSOCKET and not openai_responses.is_turn(fields, events.items)
            if (exchange.too_large or not is_chatter) and (dialect := _tell_dialect(path, fields, events)):
                request = Request()
                request = dialect.read_request(fields, path)
        elif exchange.method == "GET" and re.search(openai_responses.FETCH_PATH, path):
            dialect = openai_responses.DIALECT
        if dialect:
            response = dialect.read_response(events.items)
    except Exception as error:  # a decoder's fault must cost one call, not the whole store
        response = Response(error=f"tracekit could not decode it: {type(error).__name__}: {error}")
    ended, problem = _ending(exchange, events, response)
    streamed = events.streamed or exchange.method == WEBSOCKET
    return Decoded(exchange, ended, streamed, problem, dialect.name if dialect else None, request, response)


def _tell_dialect(path: str, fields: Fields, events: Events) -> Dialect | None:
    """By the shape of the response first, since a gateway may answer any path in any dialect."""
    by_path = _dialect_of_path(path)
    for dialect in (by_path, *DIALECTS.values()):
        if dialect and any(dialect.has_shape(fields, event) for event in events.items[:3]):
            return dialect
    return by_path


@lru_cache(maxsize=256)
def _dialect_of_path(path: str) -> Dialect | None:
    return next((dialect for dialect in DIALECTS.values() if re.search(dialect.path, path)), None)


def _ending(exchange: Exchange, events: Events, response: Response | None) -> tuple[Ended, str]:
    if exchange.transfer == "unanswered":
        return "failed", exchange.error
    if exchange.status is not None and exchange.status >= (300 if response else 400):
        said = [error_text(event) or as_str(event.get("message")) for event in events.items]
        return "failed", clip(
            f"status {exchange.status}: {said[0]}" if any(said[:1]) else f"status {exchange.status}", 300
        )
    if response and response.error:
        return "failed", clip(response.error, 300)
    if exchange.too_large:
        return "cut" if response else "whole", exchange.error
    if events.saw_done or (response and response.closed):
        return "whole", ""
    if exchange.transfer == "cut" or (exchange.transfer == "left" and not (response and response.finished)):
        return "cut", exchange.error
    if response is None or response.finished or response.pending:
        return "whole", ""
    if events.streamed or response.goes_on:
        return "cut", "the stream ended before the model did"
    said_something = response.message.text or response.message.calls or response.usage
    if said_something:
        return "whole", ""
    return (
        "failed",
        f"the response holds no answer: {clip(jsonish.as_text(events.items[:1] or None) or 'not JSON')}",
    )
