"""Serving `HTTPS_PROXY` on the proxy's own port. Providers' traffic is decrypted, and all else is tunnelled unread."""

import asyncio
import base64
import re
import ssl
import tempfile
from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta
from http import HTTPStatus
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import SplitResult, urlsplit

import trustme

from tracekit.providers.hosts import Site, is_intercepted
from tracekit.record.launch import Launch
from tracekit.record.proxy import outbound
from tracekit.record.proxy.address import Address
from tracekit.record.proxy.outbound import END_OF_HEAD, MAX_HEAD_BYTES
from tracekit.record.proxy.pipes import Connection

if TYPE_CHECKING:
    from tracekit.record.proxy.server import Server

_PROXY_REQUEST = re.compile(rb"CONNECT |[A-Z]+ https?://")
_CREDENTIALS = re.compile(r"^proxy-authorization:\s*basic\s+(\S+)", re.I | re.M)
_BUNDLE_NAME = "ca.pem"


class Authority:
    """A certificate authority for one recording. Its key is never written down."""

    def __init__(self, ca: trustme.CA, folder: tempfile.TemporaryDirectory[str]) -> None:
        self._ca = ca
        self._folder = folder
        self._contexts: dict[str, ssl.SSLContext] = {}

    @classmethod
    def create(cls) -> "Authority":
        """Make a new authority, and write the bundle through which clients trust it."""
        ca = trustme.CA(path_length=0, organization_name="tracekit")
        folder = tempfile.TemporaryDirectory(prefix="tracekit-")
        # The bundle replaces a client's roots, which it still needs for the hosts that are only tunnelled.
        roots = [Path(path).read_bytes() for path in outbound.trusted_files()]
        Path(folder.name, _BUNDLE_NAME).write_bytes(b"\n".join([ca.cert_pem.bytes(), *roots]))
        return cls(ca, folder)

    @property
    def variables(self) -> dict[str, str]:
        """The variables that make a process trust it."""
        return dict.fromkeys(outbound.CA_VARIABLES, str(Path(self._folder.name, _BUNDLE_NAME)))

    def context(self, host: str) -> ssl.SSLContext:
        """Return a TLS context for answering as `host`."""
        if host not in self._contexts:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.set_alpn_protocols(["http/1.1"])
            now = datetime.now(UTC)
            # macOS refuses a certificate that is valid for much longer.
            leaf = self._ca.issue_cert(host, not_before=now - timedelta(days=1), not_after=now + timedelta(days=365))
            leaf.configure_cert(context)
            self._contexts[host] = context
        return self._contexts[host]

    def close(self) -> None:
        self._folder.cleanup()


class Interceptor:
    """Reads the first request of each connection, and then hands the connection to the server or tunnels it."""

    def __init__(
        self,
        server: "Server",
        upstreams: Mapping[str, str],
        authority: Authority,
        *,
        address: Address,
        warn: Callable[[str], None],
    ) -> None:
        self._server = server
        self._upstreams = upstreams
        self._authority = authority
        self._address = address
        self._warn = warn
        self._tasks: set[asyncio.Task[None]] = set()

    def protocol(self) -> asyncio.Protocol:
        """Make the protocol for a connection that has been accepted."""
        return _AcceptedConnection(self._on_connected)

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _on_connected(self, client: Connection) -> None:
        task = asyncio.create_task(self._serve(client))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _serve(self, client: Connection) -> None:
        try:
            received = await client.read_until(END_OF_HEAD, MAX_HEAD_BYTES)
            if _PROXY_REQUEST.match(received):
                head, _, client.buffer = received.partition(END_OF_HEAD)
                await self._serve_proxy_request(client, head.decode("latin-1"))
            else:
                client.hand_over(self._server.protocol())
        except (OSError, ValueError, asyncio.CancelledError):
            client.transport.close()

    async def _serve_proxy_request(self, client: Connection, head: str) -> None:
        """Serve a CONNECT, or a request that names its whole URL."""
        method, target, _ = head.split(" ", 2)
        is_connect = method == "CONNECT"
        url = urlsplit(f"https://{target}" if is_connect else target)
        site = Site.of(url)
        if not is_connect:
            client.buffer = _in_origin_form(head, url) + client.buffer

        launch = self._server.launch_with_token(_token_in(head))
        if site.host == self._address.host and site.port == self._address.port:
            # Some clients send even plain HTTP to HTTPS_PROXY, and so their base URLs come this way.
            if is_connect:
                _accept_connect(client)
            client.hand_over(self._server.protocol())
        elif launch is None:
            _refuse(client, 407, "use the HTTPS_PROXY that tracekit gave out, with its password")
        elif not is_intercepted(site, self._upstreams):
            await _tunnel(client, site, is_connect=is_connect)
        elif is_connect:
            _accept_connect(client)
            await self._decrypt(client, launch, site)
        else:
            client.hand_over(self._server.protocol((launch, site)))

    async def _decrypt(self, client: Connection, launch: Launch, site: Site) -> None:
        """Answer the client's TLS handshake as the site, and hand what is inside to the server."""
        decrypted = Connection()
        context = self._authority.context(site.host)
        loop = asyncio.get_running_loop()
        try:
            transport = await loop.start_tls(client.transport, decrypted, context, server_side=True)
        except OSError:
            self._warn(
                f"a client gave up its TLS handshake for {site.host}: it may not trust $SSL_CERT_FILE, "
                "or may need HTTP/2, which tracekit doesn't speak"
            )
            raise
        assert transport is not None
        decrypted.connection_made(transport)
        decrypted.hand_over(self._server.protocol((launch, site)))


class _AcceptedConnection(Connection):
    """A connection that calls back once it has its transport."""

    def __init__(self, on_connected: Callable[[Connection], None]) -> None:
        super().__init__()
        self._on_connected = on_connected

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self._on_connected(self)


async def _tunnel(client: Connection, site: Site, *, is_connect: bool) -> None:
    """Join the client to a site that isn't a provider's."""
    try:
        remote = await outbound.connect(site.scheme, site.host, site.port)
        if site.scheme == "https" and not is_connect:
            remote = await _start_tls(remote, site.host)
    except OSError as error:
        _refuse(client, 502, f"could not reach {site.host}: {error}")
        return
    try:
        if is_connect:
            _accept_connect(client)
        client.join(remote)
        await client.closed.wait()
    finally:
        remote.transport.close()


async def _start_tls(plain: Connection, host: str) -> Connection:
    secured = Connection()
    loop = asyncio.get_running_loop()
    transport = await loop.start_tls(plain.transport, secured, outbound.tls_context(), server_hostname=host)
    assert transport is not None
    secured.connection_made(transport)
    return secured


def _token_in(head: str) -> str:
    """Return the password of a request's Proxy-Authorization, or "" if it has none."""
    credentials = _CREDENTIALS.search(head)
    if not credentials:
        return ""
    try:
        login = base64.b64decode(credentials[1]).decode()
    except ValueError:
        return ""
    return login.rpartition(":")[2]


def _in_origin_form(head: str, url: SplitResult) -> bytes:
    """Rewrite a request that names its whole URL to name only its path, as its host expects.

    The client's next request may be for another host, so this one closes the connection.
    """
    request_line, *headers = head.split("\r\n")
    method, target, version = request_line.split(" ", 2)
    path = target.partition(url.netloc)[2].removeprefix("/")
    headers = [line for line in headers if not line.lower().startswith(("proxy-", "connection:"))]
    is_upgrade = any(line.lower().startswith("upgrade:") for line in headers)
    headers.append("Connection: Upgrade" if is_upgrade else "Connection: close")
    return "\r\n".join([f"{method} /{path} {version}", *headers]).encode("latin-1") + END_OF_HEAD


def _accept_connect(client: Connection) -> None:
    client.transport.write(b"HTTP/1.1 200 Connection established" + END_OF_HEAD)


def _refuse(client: Connection, status: int, message: str) -> None:
    body = f"tracekit: {message}\n".encode()
    lines = [f"HTTP/1.1 {status} {HTTPStatus(status).phrase}", f"Content-Length: {len(body)}", "Connection: close"]
    if status == HTTPStatus.PROXY_AUTHENTICATION_REQUIRED:
        lines.append('Proxy-Authenticate: Basic realm="tracekit"')
    client.transport.write("\r\n".join(lines).encode() + END_OF_HEAD + body)
    client.transport.close()
