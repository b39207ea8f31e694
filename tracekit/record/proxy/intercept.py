"""Serving `HTTPS_PROXY` on the proxy's own port: providers' hosts are opened, and all else is tunnelled unread."""

import asyncio
import base64
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from http import HTTPStatus
from typing import Protocol
from urllib.parse import SplitResult, urlsplit

from tracekit.providers.hosts import Site, is_opened
from tracekit.record.launch import Start
from tracekit.record.proxy import outbound
from tracekit.record.proxy.address import Address
from tracekit.record.proxy.authority import Authority
from tracekit.record.proxy.pipes import End

_FOR_A_PROXY = re.compile(rb"CONNECT |[A-Z]+ https?://")
_CREDENTIALS = re.compile(r"^proxy-authorization:\s*basic\s+(\S+)", re.I | re.M)


class Door(Protocol):
    """What the interceptor needs of the server."""

    def start_of(self, token: str) -> Start | None: ...

    def protocol(self, opened: tuple[Start, Site] | None = None) -> asyncio.Protocol: ...


class Interceptor:
    def __init__(
        self,
        door: Door,
        upstreams: Mapping[str, str],
        authority: Authority,
        address: Address,
        warn: Callable[[str], None],
    ) -> None:
        self._door, self._upstreams, self._authority, self._warn = door, upstreams, authority, warn
        self._own = Site("http", address.host, address.port)
        self._tasks: set[asyncio.Task[None]] = set()

    def protocol(self) -> asyncio.Protocol:
        """For each connection that is accepted."""
        return _Accepted(self._begin)

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _begin(self, client: End) -> None:
        self._tasks.add(task := asyncio.create_task(self._serve(client)))
        task.add_done_callback(self._tasks.discard)

    async def _serve(self, client: End) -> None:
        try:
            received = await client.read_until(b"\r\n\r\n", outbound.MAX_HEAD_BYTES)
            if _FOR_A_PROXY.match(received):
                head, _, client.held = received.partition(b"\r\n\r\n")
                await self._proxy(client, head.decode("latin-1"))
            else:
                client.hand_over(self._door.protocol())
        except (OSError, ValueError, asyncio.CancelledError):
            client.transport.close()

    async def _proxy(self, client: End, head: str) -> None:
        method, target, _ = head.split(" ", 2)
        is_tunnel = method == "CONNECT"
        url = urlsplit(f"https://{target}" if is_tunnel else target)
        site = Site.of(url)
        if not is_tunnel:
            client.held = _for_the_origin(head, url) + client.held
        start = self._door.start_of(_token(head))
        # Some clients send even plain HTTP to HTTPS_PROXY, and so their base URLs come this way.
        is_own = site[1:] == self._own[1:]
        if start is None and not is_own:
            _refuse(client, 407, "use the HTTPS_PROXY that tracekit gave out, with its password")
        elif start is None or is_own:
            _accept(client, is_tunnel)
            client.hand_over(self._door.protocol())
        elif not is_opened(site, self._upstreams):
            await self._tunnel(client, site, is_tunnel)
        elif is_tunnel:
            _accept(client, is_tunnel)
            await self._open(client, start, site)
        else:
            client.hand_over(self._door.protocol((start, site)))

    async def _open(self, client: End, start: Start, site: Site) -> None:
        inner, context = End(), self._authority.context(site.host)
        try:
            transport = await asyncio.get_running_loop().start_tls(client.transport, inner, context, server_side=True)
        except OSError:
            self._warn(
                f"a client gave up its TLS handshake for {site.host}: it may not trust $SSL_CERT_FILE, "
                "or may need HTTP/2, which tracekit doesn't speak"
            )
            raise
        assert transport is not None
        inner.connection_made(transport)
        inner.hand_over(self._door.protocol((start, site)))

    async def _tunnel(self, client: End, site: Site, is_tunnel: bool) -> None:
        try:
            far = await outbound.connect(*site)
            if site.scheme == "https" and not is_tunnel:
                far = await _secured(far, site.host)
        except OSError as error:
            _refuse(client, 502, f"could not reach {site.host}: {error}")
            return
        try:
            _accept(client, is_tunnel)
            client.join(far)
            await client.closed.wait()
        finally:
            far.transport.close()


class _Accepted(End):
    def __init__(self, begin: Callable[[End], None]) -> None:
        super().__init__()
        self._begin = begin

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self._begin(self)


async def _secured(bare: End, host: str) -> End:
    end = End()
    transport = await asyncio.get_running_loop().start_tls(bare.transport, end, outbound.trust(), server_hostname=host)
    assert transport is not None
    end.connection_made(transport)
    return end


def _token(head: str) -> str:
    with suppress(ValueError):
        if found := _CREDENTIALS.search(head):
            return base64.b64decode(found[1]).decode().rpartition(":")[2]
    return ""


def _for_the_origin(head: str, url: SplitResult) -> bytes:
    """A request that names its whole URL, as its host takes it. The next may be for another host, so it closes."""
    first, *lines = head.split("\r\n")
    method, target, version = first.split(" ", 2)
    path = target.partition(url.netloc)[2]
    kept = [line for line in lines if not line.lower().startswith(("proxy-", "connection:"))]
    kept.append("Connection: " + ("Upgrade" if any(line.lower().startswith("upgrade:") for line in kept) else "close"))
    return "\r\n".join([f"{method} /{path.removeprefix('/')} {version}", *kept, "", ""]).encode("latin-1")


def _accept(client: End, is_tunnel: bool) -> None:
    if is_tunnel:
        client.transport.write(b"HTTP/1.1 200 Connection established\r\n\r\n")


def _refuse(client: End, status: int, message: str) -> None:
    body = f"tracekit: {message}\n".encode()
    lines = [f"HTTP/1.1 {status} {HTTPStatus(status).phrase}", f"Content-Length: {len(body)}", "Connection: close"]
    lines += ['Proxy-Authenticate: Basic realm="tracekit"'] * (status == 407)
    client.transport.write("\r\n".join([*lines, "", ""]).encode() + body)
    client.transport.close()
