"""The responder sends stored responses to a client as they once came: statuses, streams, errors and cuts."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, suppress
from urllib.parse import quote

from aiohttp import WSMsgType, web
from msgspec.structs import replace

from tracekit.core import jsonish
from tracekit.core.exchange import REPLAYED_MODEL_HEADER, WEBSOCKET, Exchange, Headers, header, replayed_model
from tracekit.core.transcript import PLACEHOLDER
from tracekit.core.wire.codings import TooLarge, Undecodable, decode_chunks
from tracekit.providers.decoding import DecodedExchange, decode
from tracekit.record.capture import Capture
from tracekit.record.launch import Target
from tracekit.record.proxy.relay import Relay
from tracekit.record.proxy.responses import VerbatimResponse, cut_connection, end_to_end, error_response
from tracekit.record.proxy.server import Handler
from tracekit.record.proxy.websocket import is_websocket
from tracekit.record.recorder import Recorder, capturing
from tracekit.replay.differences import ERROR_PREFIX
from tracekit.replay.history import without_later_messages
from tracekit.replay.lookup import Miss, ResponseLookup

# SDKs retry 408, 409, 429 and 5xx, and a miss would only miss again.
_MISS_STATUS = 400
_UPGRADE_REQUIRED = 426


class StoredSender:
    """The part of a handler that sends stored responses, and with a recorder stores them again."""

    def __init__(self, recorder: Recorder | None, *, body_limit: int, paced: bool) -> None:
        self._recorder = recorder
        self._body_limit = body_limit
        self._paced = paced

    def _decompress(self, body: bytes, headers: Headers) -> bytes:
        """Undo a body's content encoding. One that can't be undone is compared as it is."""
        try:
            return b"".join(decode_chunks([body], header(headers, "content-encoding"), self._body_limit))
        except (TooLarge, Undecodable):
            return body

    async def _send_response(self, request: web.BaseRequest, stored: Exchange, capture: Capture) -> web.StreamResponse:
        headers = [
            (name, value)
            for name, value in stored.response_headers
            if value != PLACEHOLDER and name not in ("content-encoding", REPLAYED_MODEL_HEADER)
        ]
        response = VerbatimResponse(status=stored.status or 200, headers=headers)
        is_cut = _was_cut(stored)
        if not is_cut and len(stored.chunks) <= 1 and request.method != "HEAD":
            response.content_length = len(stored.response_body)

        exchange = capture.exchange
        exchange.status = stored.status
        exchange.response_headers = headers + self._credit(stored)
        exchange.error = stored.error
        with suppress(ConnectionError):
            async for chunk in self._chunks(stored):
                capture.received(chunk)
                await response.prepare(request)
                await response.write(chunk)
            if is_cut:
                exchange.transfer = "cut"
            elif stored.transfer == "left":
                exchange.transfer = "whole"
            else:
                exchange.transfer = stored.transfer
            if stored.status is not None:
                await response.prepare(request)
        if is_cut:
            cut_connection(request)
        return response

    async def _send_events(self, socket: web.WebSocketResponse, stored: Exchange, capture: Capture) -> None:
        """Send each line of a stored response as one message."""
        capture.exchange.status = stored.status
        capture.exchange.transfer = stored.transfer
        capture.exchange.response_headers = self._credit(stored)
        unfinished = b""
        async for chunk in self._chunks(stored):
            capture.received(chunk)
            *events, unfinished = (unfinished + chunk).split(b"\n")
            for event in events:
                if event:
                    await socket.send_str(event.decode(errors="replace"))
        if unfinished:
            await socket.send_str(unfinished.decode(errors="replace"))

    def _credit(self, stored: Exchange) -> Headers:
        """Return the header that says, in a kept replay, which model gave a stored response."""
        if self._recorder is None:
            return []
        model = replayed_model(stored)
        if model is None:
            decoded = _decode_without_history(stored)
            model = decoded.request.model if decoded.request else None
        return [(REPLAYED_MODEL_HEADER, quote(model, safe="/:@", errors="replace"))] if model else []

    async def _chunks(self, stored: Exchange) -> AsyncIterator[bytes]:
        """Yield a response's body all at once, or chunk by chunk at the recorded pace."""
        if not self._paced:
            if stored.response_body:
                yield stored.response_body
            return
        began = time.monotonic()
        for ms, chunk in _timed_chunks(stored):
            delay = began + ms / 1000 - time.monotonic()
            if delay > 0:
                await asyncio.sleep(delay)
            if chunk:
                yield chunk

    @asynccontextmanager
    async def _capturing(self, target: Target, method: str, headers: Headers, body: bytes) -> AsyncIterator[Capture]:
        """Capture a replayed exchange. Without a recorder, the capture keeps nothing."""
        if self._recorder is None:
            yield Capture(target, method, headers, limit=0)
            return
        async with capturing(self._recorder, target, method, headers) as capture:
            capture.sent(body)
            yield capture


class Responder(StoredSender, Handler):
    """The handler that answers from stored exchanges.

    With a recorder, it stores what it replays, and has a relay for the requests that go live.
    """

    def __init__(self, lookup: ResponseLookup, recorder: Recorder | None, *, body_limit: int, paced: bool) -> None:
        super().__init__(recorder, body_limit=body_limit, paced=paced)
        self._lookup = lookup
        self._relay = Relay(recorder) if recorder else None

    def open(self) -> None:
        if self._relay:
            self._relay.open()

    async def close(self) -> None:
        if self._relay:
            await self._relay.close()

    async def answer(self, request: web.BaseRequest, target: Target) -> web.StreamResponse:
        headers = end_to_end(request.headers)
        if is_websocket(request):
            return await self._answer_websocket(request, target, headers)
        body = await request.content.read()
        match = self._lookup.take(target, request.method, headers, self._decompress(body, headers))
        if match is None:
            assert self._relay is not None
            return await self._relay.answer(request, target, body)
        async with self._capturing(target, request.method, headers, body) as capture:
            if isinstance(match, Exchange):
                await self._lookup.wait_for_turn(target, match)
                return await self._send_response(request, match, capture)
            _capture_miss(match, capture)
        # The diff is left out, since clients that see a field's name in an error try again without that field.
        response = error_response(target.provider, _MISS_STATUS, ERROR_PREFIX + match.title)
        response.headers["x-should-retry"] = "false"
        return response

    async def _answer_websocket(self, request: web.BaseRequest, target: Target, headers: Headers) -> web.StreamResponse:
        if not self._lookup.used_websocket(target):
            # A client that is refused falls back to HTTP, as it did when this was recorded.
            self._lookup.skip(target, request.method, headers)
            return error_response(target.provider, _UPGRADE_REQUIRED, f"{ERROR_PREFIX}no WebSocket was recorded")
        socket = web.WebSocketResponse(max_msg_size=self._body_limit)
        await socket.prepare(request)
        async for message in socket:
            if message.type not in (WSMsgType.TEXT, WSMsgType.BINARY):
                break
            body = message.data.encode() if message.type == WSMsgType.TEXT else message.data
            # The upstream knows nothing of the exchanges that were replayed, so this one can't go live.
            match = self._lookup.take(target, WEBSOCKET, headers, body, may_go_live=False)
            assert match is not None
            async with self._capturing(target, WEBSOCKET, headers, body) as capture:
                if isinstance(match, Miss):
                    _capture_miss(match, capture)
                    await socket.send_str(_miss_event(match))
                else:
                    await self._send_events(socket, match, capture)
                    if _was_cut(match):
                        cut_connection(request)
        return socket


def _capture_miss(miss: Miss, capture: Capture) -> None:
    capture.exchange.status = _MISS_STATUS
    capture.exchange.transfer = "unanswered"
    capture.exchange.error = miss.title


def _miss_event(miss: Miss) -> str:
    error = {"type": "invalid_request_error", "message": ERROR_PREFIX + miss.title}
    return jsonish.dumps({"type": "error", "status": _MISS_STATUS, "error": error})


def _was_cut(stored: Exchange) -> bool:
    """Say whether a response lacks its end. One that its client left does, unless that was at its last event."""
    return stored.transfer == "cut" or (stored.transfer == "left" and _decode_without_history(stored).ended == "cut")


def _decode_without_history(stored: Exchange) -> DecodedExchange:
    """Decode an exchange with only the first of its messages, which is enough to tell its model and its ending."""
    return decode(replace(stored, request_pieces=without_later_messages(stored.request_pieces)))


def _timed_chunks(stored: Exchange) -> Iterator[tuple[int, bytes]]:
    """Yield each chunk of a response with the millisecond at which it came. The last has all that remains."""
    position = 0
    for ms, size in stored.chunks[:-1]:
        yield ms, stored.response_body[position : position + size]
        position += size
    last_ms = stored.chunks[-1][0] if stored.chunks else stored.ms
    yield last_ms, stored.response_body[position:]
