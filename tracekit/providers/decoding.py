"""This module decodes one exchange: it finds the dialect, reads both sides, and works out how the exchange ended."""

import re
from functools import lru_cache
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from tracekit.core import jsonish
from tracekit.core.exchange import WEBSOCKET, Exchange
from tracekit.core.gaps import EVERYTHING, MODEL_CALL, Gap
from tracekit.core.jsonish import as_str
from tracekit.core.text import clip
from tracekit.core.transcript import Ended, Message, Tool
from tracekit.core.wire.events import Events, read_events
from tracekit.providers.dialect import Dialect, Request, Response
from tracekit.providers.dialects import DIALECTS, gemini_interactions, openai_responses
from tracekit.providers.drafts import error_text
from tracekit.providers.fields import RequestFields
from tracekit.providers.stop_reasons import gaps_of_ending
from tracekit.providers.undecoded import gaps_of_undecoded

# This stands in for a request that was too large to keep, so that its response can still show the dialect.
_PLACEHOLDER_REQUEST = b'{"messages": [], "input": [], "contents": []}'
_EVENTS_CHECKED_FOR_SHAPE = 3
_MAX_ERROR_LENGTH = 300
_UNREADABLE_EVENT = Gap("unreadable", "an event of a response's stream is not a JSON object", MODEL_CALL)
_UNREAD_FILE = Gap("unknown-content", "a response is audio or a file, with no transcript", ("text",))
_STORED_PROMPT = Gap("missing", "a request uses a prompt or a cache that the provider keeps", ("prompt",))
_UNREADABLE_REQUEST = Gap("unreadable", "a request's body wasn't kept, or is not a JSON object", ("prompt", "results"))


class DecodedExchange(Struct):
    """An exchange, with what was read from it."""

    exchange: Exchange
    ended: Ended
    streamed: bool
    error: str = ""
    dialect: str | None = None
    request: Request | None = None  # None unless it is a model call
    response: Response | None = None
    gaps: tuple[Gap, ...] = ()  # those that belong to no message, such as of a model call that has no dialect


def decode(exchange: Exchange, memo: dict[Any, Any] | None = None) -> DecodedExchange:
    """Decode an exchange. Never raises.

    Give the exchanges of one conversation the same `memo`, so that their shared history is read once.
    """
    events = read_events(exchange.response_body)
    path = exchange.path.partition("?")[0].rstrip("/")
    dialect = None
    request = None
    response = None
    gaps: tuple[Gap, ...] = ()
    try:
        if exchange.method in ("POST", WEBSOCKET):
            fields = _request_fields(exchange, memo)
            if _may_be_model_call(exchange, fields, events):
                dialect = _detect_dialect(path, fields, events)
            if dialect:
                request = Request()  # it is still a model call if the next line raises
                request = _read_request(dialect, fields, path, exchange, events)
                if not request.messages and not isinstance(jsonish.loads_or(exchange.request_body), dict):
                    gaps = (_UNREADABLE_REQUEST,)
                elif request.has_stored_prompt:
                    gaps = (_STORED_PROMPT,)
        elif exchange.method == "GET":
            dialect = _dialect_of_fetch(path)
        if dialect:
            response = dialect.read_response(events.items)
            response.message.gaps += gaps_of_ending(response.stop_reason, response.message)
            if _is_only_a_file(response.message):
                response.message.gaps += (_UNREAD_FILE,)
            if events.unreadable:
                response.message.gaps += (_UNREADABLE_EVENT,)
            if request:
                request = _with_hosted_tools(request, response)
        else:
            gaps = gaps_of_undecoded(exchange, path, events)
    except Exception as error:  # a decoder's fault must cost one call, not the whole store
        response = Response(error=f"tracekit could not decode it: {type(error).__name__}: {error}")
        gaps = (Gap("unreadable", f"an exchange could not be decoded ({type(error).__name__})", EVERYTHING),)
    ended, problem = _ending(exchange, events, response)
    return DecodedExchange(
        exchange,
        ended=ended,
        streamed=events.streamed or exchange.method == WEBSOCKET,
        error=problem,
        dialect=dialect.name if dialect else None,
        request=request,
        response=response,
        gaps=gaps,
    )


def _read_request(dialect: Dialect, fields: RequestFields, path: str, exchange: Exchange, events: Events) -> Request:
    if dialect is openai_responses.DIALECT and openai_responses.mentions_tool_list(exchange.response_body):
        return openai_responses.read_request(fields, path, events.items)
    return dialect.read_request(fields, path)


def _is_only_a_file(message: Message) -> bool:
    """Say whether the model answered with speech or a document, whose words can't be checked."""
    return not message.text and not message.calls and any(part.kind == "file" for part in message.parts)


def _with_hosted_tools(request: Request, response: Response) -> Request:
    """Count the tools that the provider ran as offered. Some models have tools that no request lists."""
    names = dict.fromkeys(call.name for call in response.message.calls if call.run_by == "provider")
    if not names:
        return request
    listed = {tool.name for tool in request.tools}
    return replace(request, tools=request.tools + [Tool(name) for name in names if name not in listed])


def _dialect_of_fetch(path: str) -> Dialect | None:
    """Return the dialect in which a GET here fetches a stored response, as a background call's client does."""
    for module in (openai_responses, gemini_interactions):
        if re.search(module.FETCH_PATH, path):
            dialect: Dialect = module.DIALECT
            return dialect
    return None


def _request_fields(exchange: Exchange, memo: dict[Any, Any] | None) -> RequestFields:
    pieces = exchange.request_pieces
    if exchange.too_large and not any(pieces):
        pieces = [_PLACEHOLDER_REQUEST]
    return RequestFields(pieces, {} if memo is None else memo)


def _may_be_model_call(exchange: Exchange, fields: RequestFields, events: Events) -> bool:
    """Rule out the other messages on a WebSocket. One that was too large to keep can't be ruled out."""
    if exchange.method != WEBSOCKET:
        return True
    return openai_responses.is_model_call(fields, events.items) or exchange.too_large


def _detect_dialect(path: str, fields: RequestFields, events: Events) -> Dialect | None:
    """Find the dialect by the exchange's shape, else by its path. A gateway may answer any path in any dialect."""
    by_path = _dialect_of_path(path)
    first_events = events.items[:_EVENTS_CHECKED_FOR_SHAPE]
    for dialect in (by_path, *DIALECTS.values()):
        if dialect and any(dialect.has_shape(fields, event) for event in first_events):
            return dialect
    return by_path


@lru_cache(maxsize=256)
def _dialect_of_path(path: str) -> Dialect | None:
    for dialect in DIALECTS.values():
        if re.search(dialect.path_pattern, path):
            return dialect
    return None


def _ending(exchange: Exchange, events: Events, response: Response | None) -> tuple[Ended, str]:
    """Return how an exchange ended, and what went wrong. `response` is None if it is in no dialect."""
    if exchange.transfer == "unanswered":
        return "failed", exchange.error
    # A redirect fails a model call, but no other request.
    lowest_failing_status = 300 if response else 400
    if exchange.status is not None and exchange.status >= lowest_failing_status:
        return "failed", _status_error(exchange.status, events)
    if response is None:
        return _ending_without_dialect(exchange, events)
    return _ending_of_model_response(exchange, events, response)


def _ending_without_dialect(exchange: Exchange, events: Events) -> tuple[Ended, str]:
    if exchange.too_large:
        return "whole", exchange.error
    if exchange.transfer in ("cut", "left") and not events.saw_done:
        return "cut", exchange.error
    return "whole", ""


def _ending_of_model_response(exchange: Exchange, events: Events, response: Response) -> tuple[Ended, str]:
    if response.error:
        return "failed", clip(response.error, _MAX_ERROR_LENGTH)
    if exchange.too_large:
        return "cut", exchange.error
    if events.saw_done or response.closed:
        return "whole", ""
    client_left_early = exchange.transfer == "left" and not response.finished
    if exchange.transfer == "cut" or client_left_early:
        return "cut", exchange.error
    if response.finished or response.pending:
        return "whole", ""
    if events.streamed or response.promised_more:
        return "cut", "the stream ended before the model did"
    if response.message.text or response.message.calls or response.usage:
        return "whole", ""
    body = jsonish.dumps(events.items[:1]) if events.items else "not JSON"
    return "failed", f"the response holds no answer: {clip(body)}"


def _status_error(status: int, events: Events) -> str:
    """Describe an error status, with the provider's message if the body has one."""
    message = ""
    if events.items:
        body = events.items[0]
        message = error_text(body) or as_str(body.get("message"))
    return clip(f"status {status}: {message}" if message else f"status {status}", _MAX_ERROR_LENGTH)
