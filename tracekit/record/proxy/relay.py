"""The relay passes a request to its upstream, and the response back, with nothing changed and nothing decoded."""

from collections.abc import AsyncIterator

import aiohttp
from aiohttp import web
from yarl import URL

from tracekit.core.exchange import Headers
from tracekit.record.capture import Capture
from tracekit.record.launch import Target
from tracekit.record.proxy import signing
from tracekit.record.proxy.outbound import CONNECT_SECONDS, MAX_HEAD_BYTES, outbound_proxy, tls_context
from tracekit.record.proxy.responses import VerbatimResponse, cut_connection, end_to_end, error_response
from tracekit.record.proxy.server import Handler
from tracekit.record.proxy.websocket import UPGRADE, SocketRecorder, is_websocket, pass_frames
from tracekit.record.recorder import Recorder, capturing

# A request up to this size is sent in one write; a larger one flows through as it comes.
_BUFFERED_BYTES = 1 << 20
_UPSTREAM_FAULTS = (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError)


class Relay(Handler):
    """The handler that sends each request upstream, and records the exchange."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder

    def open(self) -> None:
        # Every default that would change a run is turned off: timeouts, limits, decompression and cookies.
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=CONNECT_SECONDS),
            auto_decompress=False,
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
            max_line_size=MAX_HEAD_BYTES,
            max_field_size=MAX_HEAD_BYTES,
        )

    async def close(self) -> None:
        await self._session.close()

    async def answer(self, request: web.BaseRequest, target: Target, body: bytes | None = None) -> web.StreamResponse:
        """Relay a request. A caller that has already read its body gives that as `body`."""
        headers = end_to_end(request.headers)
        if is_websocket(request):
            return await self._upgrade(request, target, headers)
        async with capturing(self._recorder, target, request.method, headers) as capture:
            data: bytes | AsyncIterator[bytes] | None = None
            is_signed = request.headers.get("Authorization", "").startswith(signing.SCHEME)
            # Signing a request again takes its whole body.
            buffer_limit = self._recorder.body_limit if is_signed and not target.host else _BUFFERED_BYTES
            if body is None and request.content_length and request.content_length < buffer_limit:
                body = await request.content.read()
            if body is not None:
                capture.sent(body)
                data = body
            elif request.body_exists:
                data = _streamed_body(request, capture)
            if is_signed:
                headers = self._keep_signature_valid(request, target, headers, body or b"")
            # A client that asks for a fresh connection each time may be working around its server.
            if not request.keep_alive:
                headers = [*headers, ("Connection", "close")]
            try:
                upstream = await self._send(request, target, headers, data or None)
            except (*_UPSTREAM_FAULTS, ValueError) as error:
                return self._unreachable(target, capture, error)
            return await _pass_back(request, upstream, capture)

    async def _send(
        self, request: web.BaseRequest, target: Target, headers: Headers, data: bytes | AsyncIterator[bytes] | None
    ) -> aiohttp.ClientResponse:
        url = URL(target.url, encoded=True)
        # Of a repeated header, aiohttp keeps only the values whose names are spelled alike.
        spellings: dict[str, str] = {}
        return await self._session.request(
            request.method,
            url.with_user(None) if url.user and "Authorization" in request.headers else url,
            headers=[(spellings.setdefault(name.lower(), name), value) for name, value in headers],
            data=data,
            allow_redirects=False,
            proxy=outbound_proxy(url.scheme, url.host or "", url.port),
            ssl=tls_context() if url.scheme == "https" else True,
        )

    def _keep_signature_valid(self, request: web.BaseRequest, target: Target, headers: Headers, body: bytes) -> Headers:
        """Return the headers with which the upstream will accept a request that is signed for AWS."""
        if target.host:
            # An intercepted request was signed for the real host.
            return [("Host", target.host), *headers]
        url = URL(target.url, encoded=True)
        signed_headers = signing.sign_again(
            signing.SignedRequest(request.method, headers, body),
            signed_for=signing.Destination(request.host, request.raw_path),
            going_to=signing.Destination(url.host_port_subcomponent or "", url.raw_path_qs),
        )
        if signed_headers:
            return signed_headers
        self._recorder.warn(signing.CANNOT_SIGN)
        return headers

    async def _upgrade(self, request: web.BaseRequest, target: Target, headers: Headers) -> web.StreamResponse:
        """Relay a WebSocket. Its handshake is stored as an exchange only if it fails; otherwise its messages are."""
        self._recorder.secrets.learn(headers, target.path)
        try:
            upstream = await self._send(request, target, [*headers, *UPGRADE], data=None)
        except (*_UPSTREAM_FAULTS, ValueError) as error:
            async with capturing(self._recorder, target, request.method, headers) as capture:
                return self._unreachable(target, capture, error)
        if upstream.status != 101:
            async with capturing(self._recorder, target, request.method, headers) as capture:
                return await _pass_back(request, upstream, capture)
        try:
            socket_recorder = SocketRecorder(self._recorder, target, headers, end_to_end(upstream.headers))
            return await pass_frames(request, upstream, socket_recorder)
        finally:
            upstream.close()

    def _unreachable(self, target: Target, capture: Capture, error: Exception) -> web.Response:
        """Make the 502 for an upstream that can't be reached, warn of it, and capture it."""
        secrets = self._recorder.secrets
        # Some of aiohttp's errors print the whole URL.
        cause = str(error) if isinstance(error, OSError | aiohttp.ServerDisconnectedError) else type(error).__name__
        message = secrets.text(f"tracekit could not reach {target.provider} at {secrets.url(target.upstream)}: {cause}")
        self._recorder.warn(message)
        response = error_response(target.provider, 502, message)
        exchange = capture.exchange
        exchange.status = response.status
        exchange.response_headers = list(response.headers.items())
        exchange.transfer = "unanswered"
        exchange.error = message
        assert isinstance(response.body, bytes)
        capture.received(response.body)
        return response


async def _streamed_body(request: web.BaseRequest, capture: Capture) -> AsyncIterator[bytes]:
    async for chunk in request.content.iter_any():
        capture.sent(chunk)
        yield chunk


async def _pass_back(
    request: web.BaseRequest, upstream: aiohttp.ClientResponse, capture: Capture
) -> web.StreamResponse:
    """Send the upstream's response to the client, each chunk as it comes."""
    body = upstream.content
    exchange = capture.exchange
    exchange.status = upstream.status
    exchange.response_headers = end_to_end(upstream.headers)
    response = VerbatimResponse(status=upstream.status, reason=upstream.reason, headers=exchange.response_headers)
    # Headers that came along with the first chunk leave with it, in one write.
    response._send_headers_immediately = not body.total_bytes
    try:
        await response.prepare(request)
        while True:
            try:
                chunk = await body.readany()
            except _UPSTREAM_FAULTS:
                exchange.transfer = "cut"
                exchange.error = "the upstream broke off its response"
                # aiohttp raises at once, though it may still hold bytes that came before the cut.
                chunk = body._read_nowait(-1)
                if chunk:
                    capture.received(chunk)
                    await response.write(chunk)
                cut_connection(request)
                return response
            if chunk:
                capture.received(chunk)
            if body.at_eof():
                exchange.transfer = "whole"
                await response.write_eof(chunk)
                return response
            await response.write(chunk)
    except ConnectionError:
        return response
    finally:
        # This drops the connection unless the body was read to its end, which stops the upstream.
        upstream.release()
