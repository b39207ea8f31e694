"""The messages on a WebSocket, as exchanges.

A `response.create` and the events that answer it are one. Of any other messages, one is what the client
says and what the server says next.
"""

import asyncio
import re
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import msgspec

from tracekit.core.exchange import WEBSOCKET, Headers, Transfer
from tracekit.providers.dialects.openai_responses import CLOSING_EVENTS, OPENING_MESSAGE
from tracekit.record.capture import Capture
from tracekit.record.launch import Target
from tracekit.record.proxy.websocket_frames import Message, MessageReader
from tracekit.record.recorder import OpenLane, Recorder


class _Envelope(msgspec.Struct):
    type: str = ""
    stream_id: str | None = None  # tells apart the responses that share a socket


class _Turn(NamedTuple):
    lane: OpenLane
    capture: Capture


_read_envelope = msgspec.json.Decoder(_Envelope).decode


class Turns:
    def __init__(self, recorder: Recorder, target: Target, request_headers: Headers, response_headers: Headers) -> None:
        self._recorder, self._target = recorder, target
        self._request_headers, self._response_headers = request_headers, response_headers
        self._waiting: dict[str | None, deque[_Turn]] = {}
        self._other: _Turn | None = None
        self._saving: set[asyncio.Future[None]] = set()
        self.from_client, self.from_upstream = self._tap(self._sent), self._tap(self._received)

    def end(self, transfer: Transfer) -> "asyncio.Future[object]":
        """Store what is still open. `transfer` says who hung up on the responses that were unfinished."""
        for turn in (turn for waiting in self._waiting.values() for turn in waiting):
            turn.capture.exchange.error = "the upstream closed the WebSocket" if transfer == "cut" else ""
            self._store(turn, transfer)
        self._end_other()
        return asyncio.ensure_future(asyncio.gather(*self._saving))

    def _tap(self, take: Callable[[Message], None]) -> Callable[[bytes], None]:
        reader: MessageReader | None = MessageReader(self._recorder.body_limit)

        def tap(data: bytes) -> None:
            nonlocal reader
            # After a fault the frames can't be told apart any more, so that direction is only relayed.
            current, reader = reader, None
            with self._recorder.reporting():
                for message in current.feed(data) if current else ():
                    take(message)
                reader = current

        return tap

    def _sent(self, message: Message) -> None:
        envelope = _envelope(message)
        if envelope.type == OPENING_MESSAGE:
            self._end_other()
            self._waiting.setdefault(envelope.stream_id, deque()).append(turn := self._begin())
        else:
            if self._other and self._other.capture.was_answered:
                self._end_other()
            if self._other:
                self._other.capture.sent(b"\n")
            turn = self._other = self._other or self._begin()
        turn.capture.sent(message.data, message.size)

    def _received(self, message: Message) -> None:
        envelope = _envelope(message)
        waiting = self._waiting.setdefault(envelope.stream_id, deque())
        if not waiting and self._other and envelope.type == "response.created":
            # The server begins a response of its own accord after a `response.steer`.
            waiting.append(self._other)
            self._other = None
        if waiting:
            turn = waiting[0]
        else:
            turn = self._other = self._other or self._begin()
        turn.capture.received(message.data + b"\n", message.size + 1)
        if waiting and envelope.type in CLOSING_EVENTS:
            self._store(waiting.popleft(), "whole")

    def _begin(self) -> _Turn:
        capture = Capture(self._target, WEBSOCKET, self._request_headers, self._recorder.body_limit)
        capture.exchange.status, capture.exchange.response_headers = 101, self._response_headers
        return _Turn(self._recorder.begin_exchange(self._target.start, self._target.label, capture), capture)

    def _end_other(self) -> None:
        if self._other:
            self._store(self._other, "whole")
            self._other = None

    def _store(self, turn: _Turn, transfer: Transfer) -> None:
        turn.capture.exchange.transfer = transfer
        if saving := self._recorder.end_exchange(*turn):
            self._saving.add(saving)
            saving.add_done_callback(self._saving.discard)


def _envelope(message: Message) -> _Envelope:
    with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
        return _read_envelope(message.data)
    # Of a message past a limit, there is only the start to go by.
    found = re.search(rb'"type":\s*"((?:response\.|error)[\w.]*)"', message.data[:1024])
    return _Envelope(found[1].decode() if found else "")
