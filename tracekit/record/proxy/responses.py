"""Helpers for answering a client exactly, where aiohttp would add or tidy something."""

from aiohttp import web
from multidict import CIMultiDictProxy

from tracekit.core import jsonish
from tracekit.core.exchange import Headers
from tracekit.providers.endpoints import error_body

_HOP_BY_HOP = frozenset({
    "connection", "keep-alive", "proxy-authorization", "proxy-connection", "te", "trailer",
    "transfer-encoding", "upgrade", "host", "expect", "x-tracekit-scenario", "x-tracekit-trial",
})  # fmt: skip


class VerbatimResponse(web.StreamResponse):
    """A response with only the headers that it was given, where aiohttp would add a date, a server and a type."""

    async def _prepare_headers(self) -> None:
        absent = [name for name in ("Content-Type", "Date", "Server") if name not in self.headers]
        await super()._prepare_headers()
        for name in absent:
            self.headers.popall(name, None)


def error_response(provider: str, status: int, message: str) -> web.Response:
    """Make an error in the provider's own format, so that its SDK shows the message."""
    body = jsonish.dumps(error_body(provider, status, message)).encode()
    return web.Response(status=status, body=body, content_type="application/json")


def end_to_end(headers: CIMultiDictProxy[str]) -> Headers:
    """Return the headers that a proxy passes on, without those that are about one connection or for tracekit."""
    return [(str(name), value) for name, value in headers.items() if name.lower() not in _HOP_BY_HOP]


def cut_connection(request: web.BaseRequest) -> None:
    """Hang up after what was written, but without the body's end, so that the client sees a cut."""
    if request.transport:
        request.transport.close()
