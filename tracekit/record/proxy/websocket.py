"""Passing a WebSocket through, once its upstream has accepted it."""

from typing import Any

import aiohttp
from aiohttp import web

from tracekit.record.proxy.pipes import End
from tracekit.record.proxy.responses import VerbatimResponse, cut_connection, end_to_end
from tracekit.record.proxy.turns import Turns
from tracekit.record.recorder import to_the_end

UPGRADE = [("Connection", "Upgrade"), ("Upgrade", "websocket")]


def is_websocket(request: web.BaseRequest) -> bool:
    return request.headers.get("Upgrade", "").lower() == "websocket"


async def pass_frames(request: web.BaseRequest, upstream: aiohttp.ClientResponse, turns: Turns) -> web.StreamResponse:
    """Frames pass as bytes, so pings, close codes, compression and messages of any size are the two ends' own."""
    response = VerbatimResponse(status=101, reason=upstream.reason, headers=[*end_to_end(upstream.headers), *UPGRADE])
    await response.prepare(request)
    if upstream.connection is None or (protocol := upstream.connection.protocol) is None:
        cut_connection(request)
        return response
    near, far = End.taking_over(request.transport), End.taking_over(protocol.transport)
    parsers: list[Any] = [_Early(near), _Early(far)]
    request.protocol.set_parser(parsers[0])
    protocol.set_parser(parsers[1], parsers[1])
    near.tap, far.tap = turns.from_client, turns.from_upstream
    try:
        near.join(far)
        await far.closed.wait()
    finally:
        near.tap = far.tap = None
        cut_connection(request)
        await to_the_end(turns.end("cut" if far.hung_up_first else "left"))
    return response


class _Early:
    """Stands in for aiohttp's frame parser, to be given the bytes that came along with a handshake."""

    def __init__(self, end: End) -> None:
        self._end = end

    def feed_data(self, data: bytes) -> tuple[bool, bytes]:
        self._end.held += data
        return False, b""

    def feed_eof(self) -> None:
        pass

    def is_eof(self) -> bool:
        return True
