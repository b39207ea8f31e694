"""Sending stored responses to a client as they once came: statuses, streams, errors and cuts."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, suppress

from aiohttp import WSMsgType, web

from tracekit.core import jsonish
from tracekit.core.exchange import WEBSOCKET, Exchange, Headers, header
from tracekit.core.wire.codings import TooLarge, Undecodable, decode_chunks
from tracekit.providers.decoding import decode
from tracekit.record.capture import Capture
from tracekit.record.launch import Target
from tracekit.record.proxy.relay import Relay
from tracekit.record.proxy.responses import VerbatimResponse, cut_connection, end_to_end, error_response
from tracekit.record.proxy.websocket import is_websocket
from tracekit.record.recorder import Recorder, capturing
from tracekit.replay.deck import Deck, Miss
from tracekit.store.redaction.spans import PLACEHOLDER

# SDKs retry 408, 409, 429 and 5xx, and a miss would only miss again.
_MISS_STATUS = 400
_UPGRADE_REQUIRED = 426


class Player:
    def __init__(self, deck: Deck, relay: Relay | None, recorder: Recorder | None, limit: int, *, paced: bool) -> None:
        self._deck, self._relay, self._recorder, self._limit, self._paced = deck, relay, recorder, limit, paced

    async def answer(self, request: web.BaseRequest, target: Target) -> web.StreamResponse:
        headers = end_to_end(request.headers)
        if is_websocket(request):
            return await self._converse(request, target, headers)
        body = decoded = await request.content.read()
        with suppress(TooLarge, Undecodable):
            decoded = b"".join(decode_chunks([body], header(headers, "content-encoding"), self._limit))
        found = self._deck.take(target, request.method, headers, decoded)
        if found is None:
            assert self._relay is not None
            return await self._relay.answer(request, target, body)
        async with self._keeping(target, request.method, headers, body) as capture:
            if isinstance(found, Exchange):
                return await self._play(request, found, capture)
            _note_miss(found, capture)
        # The diff is left out, since clients that see a field's name in an error try again without that field.
        response = error_response(target.provider, _MISS_STATUS, f"tracekit replay: {found.title}")
        response.headers["x-should-retry"] = "false"
        return response

    async def _play(self, request: web.BaseRequest, stored: Exchange, capture: Capture) -> web.StreamResponse:
        kept = [
            (name, value)
            for name, value in stored.response_headers
            if value != PLACEHOLDER and name != "content-encoding"
        ]
        response = VerbatimResponse(status=stored.status or 200, headers=kept)
        is_cut = _was_cut(stored)
        if not is_cut and len(stored.chunks) <= 1 and request.method != "HEAD":
            response.content_length = len(stored.response_body)
        exchange = capture.exchange
        exchange.status, exchange.response_headers, exchange.error = stored.status, kept, stored.error
        with suppress(ConnectionError):
            async for chunk in self._chunks(stored):
                capture.received(chunk)
                await response.prepare(request)
                await response.write(chunk)
            exchange.transfer = "cut" if is_cut else "whole" if stored.transfer == "left" else stored.transfer
            if stored.status is not None:
                await response.prepare(request)
        if is_cut:
            cut_connection(request)
        return response

    async def _chunks(self, stored: Exchange) -> AsyncIterator[bytes]:
        began = time.monotonic()
        for ms, chunk in _timed_chunks(stored) if self._paced else [(0, stored.response_body)]:
            if (wait := began + ms / 1000 - time.monotonic()) > 0:
                await asyncio.sleep(wait)
            if chunk:
                yield chunk

    async def _converse(self, request: web.BaseRequest, target: Target, headers: Headers) -> web.StreamResponse:
        if not self._deck.has_turns(target):
            # A client that is refused falls back to HTTP, as it did when this was recorded.
            self._deck.skip(target, request.method, headers)
            return error_response(target.provider, _UPGRADE_REQUIRED, "tracekit replay: no WebSocket was recorded")
        socket = web.WebSocketResponse(max_msg_size=self._limit)
        await socket.prepare(request)
        async for message in socket:
            if message.type not in (WSMsgType.TEXT, WSMsgType.BINARY):
                break
            body = message.data.encode() if message.type == WSMsgType.TEXT else message.data
            # The upstream knows nothing of the turns that were replayed, so this one can't go live.
            found = self._deck.take(target, WEBSOCKET, headers, body, may_go_live=False)
            assert found is not None
            async with self._keeping(target, WEBSOCKET, headers, body) as capture:
                if isinstance(found, Miss):
                    _note_miss(found, capture)
                    error = {"type": "invalid_request_error", "message": f"tracekit replay: {found.title}"}
                    await socket.send_str(jsonish.dumps({"type": "error", "status": _MISS_STATUS, "error": error}))
                    continue
                capture.exchange.status, capture.exchange.transfer = found.status, found.transfer
                pending = b""
                async for chunk in self._chunks(found):
                    capture.received(chunk)
                    *events, pending = (pending + chunk).split(b"\n")
                    for event in filter(None, events):
                        await socket.send_str(event.decode(errors="replace"))
                if pending:
                    await socket.send_str(pending.decode(errors="replace"))
                if _was_cut(found):
                    cut_connection(request)
        return socket

    @asynccontextmanager
    async def _keeping(self, target: Target, method: str, headers: Headers, body: bytes) -> AsyncIterator[Capture]:
        if self._recorder is None:
            yield Capture(target, method, headers, 0)
            return
        async with capturing(self._recorder, target, method, headers) as capture:
            capture.sent(body)
            yield capture


def _note_miss(miss: Miss, capture: Capture) -> None:
    exchange = capture.exchange
    exchange.status, exchange.transfer, exchange.error = _MISS_STATUS, "unanswered", miss.title


def _was_cut(stored: Exchange) -> bool:
    """A response that its client left early has no end to give, unless the client left at its last event."""
    return stored.transfer == "cut" or (stored.transfer == "left" and decode(stored).ended == "cut")


def _timed_chunks(stored: Exchange) -> Iterator[tuple[int, bytes]]:
    at = 0
    for ms, size in stored.chunks[:-1]:
        yield ms, stored.response_body[at : at + size]
        at += size
    yield stored.chunks[-1][0] if stored.chunks else stored.ms, stored.response_body[at:]
