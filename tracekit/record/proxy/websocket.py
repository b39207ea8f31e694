"""Passing a WebSocket through once its upstream has accepted it, and storing its messages as exchanges.

A `response.create` and the events that answer it are one exchange. Any other messages are *unpaired*: an exchange is
then what the client sends, and what the server sends next.
"""

import asyncio
import re
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import aiohttp
import msgspec
from aiohttp import web

from tracekit.core.exchange import WEBSOCKET, Headers, Transfer
from tracekit.providers.dialects.openai_responses import CLOSING_EVENTS, OPENING_MESSAGE
from tracekit.record.capture import Capture
from tracekit.record.launch import Target
from tracekit.record.proxy.pipes import Connection
from tracekit.record.proxy.responses import VerbatimResponse, cut_connection, end_to_end
from tracekit.record.proxy.websocket_frames import HEAD_BYTES, Message, MessageReader
from tracekit.record.recorder import OpenLane, Recorder, wait_despite_cancellation

UPGRADE = [("Connection", "Upgrade"), ("Upgrade", "websocket")]


def is_websocket(request: web.BaseRequest) -> bool:
    return request.headers.get("Upgrade", "").lower() == "websocket"


async def pass_frames(
    request: web.BaseRequest, upstream: aiohttp.ClientResponse, socket_recorder: "SocketRecorder"
) -> web.StreamResponse:
    """Pass frames both ways until one side hangs up.

    They pass as bytes, so pings, close codes, compression and messages of any size are left to the two sides.
    """
    response = VerbatimResponse(status=101, reason=upstream.reason, headers=[*end_to_end(upstream.headers), *UPGRADE])
    await response.prepare(request)
    upstream_protocol = None if upstream.connection is None else upstream.connection.protocol
    if upstream_protocol is None:
        cut_connection(request)
        return response

    client_side = Connection.taking_over(request.transport)
    upstream_side = Connection.taking_over(upstream_protocol.transport)
    client_parser: Any = _BufferingParser(client_side)
    upstream_parser: Any = _BufferingParser(upstream_side)
    request.protocol.set_parser(client_parser)
    upstream_protocol.set_parser(upstream_parser, upstream_parser)
    client_side.tap = socket_recorder.from_client
    upstream_side.tap = socket_recorder.from_upstream
    try:
        client_side.join(upstream_side)
        await upstream_side.closed.wait()
    finally:
        client_side.tap = None
        upstream_side.tap = None
        cut_connection(request)
        await wait_despite_cancellation(socket_recorder.end("cut" if upstream_side.hung_up_first else "left"))
    return response


class _BufferingParser:
    """A stand-in for aiohttp's frame parser, which is given the bytes that came along with a handshake."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def feed_data(self, data: bytes) -> tuple[bool, bytes]:
        self._connection.buffer += data
        return False, b""

    def feed_eof(self) -> None:
        pass

    def is_eof(self) -> bool:
        return True


class _Envelope(msgspec.Struct):
    """The fields of a message that say which exchange it belongs to."""

    type: str = ""
    stream_id: str | None = None  # tells apart the responses that share a socket


_decode_envelope = msgspec.json.Decoder(_Envelope).decode


def _read_envelope(message: Message) -> _Envelope:
    with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
        return _decode_envelope(message.data)
    # Of a message past a limit, there is only the start to go by.
    match = re.search(rb'"type":\s*"((?:response\.|error)[\w.]*)"', message.data[:HEAD_BYTES])
    return _Envelope(match[1].decode() if match else "")


class _OpenExchange(NamedTuple):
    """An exchange that has begun, and the lane that it will be stored in."""

    lane: OpenLane
    capture: Capture


class SocketRecorder:
    """Sorts the messages of one WebSocket into exchanges. `from_client` and `from_upstream` take its raw bytes."""

    def __init__(self, recorder: Recorder, target: Target, request_headers: Headers, response_headers: Headers) -> None:
        self._recorder = recorder
        self._target = target
        self._request_headers = request_headers
        self._response_headers = response_headers
        self._awaiting_response: dict[str | None, deque[_OpenExchange]] = {}  # by stream id
        self._unpaired: _OpenExchange | None = None
        self._saving: set[asyncio.Future[None]] = set()
        self.from_client = self._new_tap(self._on_client_message)
        self.from_upstream = self._new_tap(self._on_upstream_message)

    def end(self, transfer: Transfer) -> "asyncio.Future[object]":
        """Store what is still open. `transfer` says who hung up on the responses that were unfinished."""
        for unfinished in self._awaiting_response.values():
            for exchange in unfinished:
                exchange.capture.exchange.error = "the upstream closed the WebSocket" if transfer == "cut" else ""
                self._store(exchange, transfer)
        self._end_unpaired()
        return asyncio.ensure_future(asyncio.gather(*self._saving))

    def _new_tap(self, on_message: Callable[[Message], None]) -> Callable[[bytes], None]:
        reader = MessageReader(self._recorder.body_limit)
        is_broken = False

        def tap(data: bytes) -> None:
            nonlocal is_broken
            # After a fault the frames can't be told apart any more, so that direction is only relayed.
            if is_broken:
                return
            is_broken = True  # unless the block gets to its end
            with self._recorder.reporting_faults():
                for message in reader.feed(data):
                    on_message(message)
                is_broken = False

        return tap

    def _on_client_message(self, message: Message) -> None:
        envelope = _read_envelope(message)
        if envelope.type == OPENING_MESSAGE:
            self._end_unpaired()
            awaiting = self._awaiting_response.setdefault(envelope.stream_id, deque())
            exchange = self._begin()
            awaiting.append(exchange)
        else:
            if self._unpaired and self._unpaired.capture.was_answered:
                self._end_unpaired()
            if self._unpaired:
                self._unpaired.capture.sent(b"\n")
            exchange = self._current_unpaired()
        exchange.capture.sent(message.data, message.size)

    def _on_upstream_message(self, message: Message) -> None:
        envelope = _read_envelope(message)
        awaiting = self._awaiting_response.setdefault(envelope.stream_id, deque())
        if not awaiting and self._unpaired and envelope.type == "response.created":
            # The server begins a response of its own accord after a `response.steer`.
            awaiting.append(self._unpaired)
            self._unpaired = None
        exchange = awaiting[0] if awaiting else self._current_unpaired()
        exchange.capture.received(message.data + b"\n", message.size + 1)
        if awaiting and envelope.type in CLOSING_EVENTS:
            self._store(awaiting.popleft(), "whole")

    def _begin(self) -> _OpenExchange:
        capture = Capture(self._target, WEBSOCKET, self._request_headers, self._recorder.body_limit)
        capture.exchange.status = 101
        capture.exchange.response_headers = self._response_headers
        return _OpenExchange(self._recorder.begin_exchange(self._target, capture), capture)

    def _current_unpaired(self) -> _OpenExchange:
        if self._unpaired is None:
            self._unpaired = self._begin()
        return self._unpaired

    def _end_unpaired(self) -> None:
        if self._unpaired:
            self._store(self._unpaired, "whole")
            self._unpaired = None

    def _store(self, exchange: _OpenExchange, transfer: Transfer) -> None:
        exchange.capture.exchange.transfer = transfer
        saving = self._recorder.end_exchange(exchange.lane, exchange.capture)
        if saving:
            self._saving.add(saving)
            saving.add_done_callback(self._saving.discard)
