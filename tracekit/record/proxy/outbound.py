"""Outbound connections, made through the user's own proxy and with the certificate authorities that they trust."""

import asyncio
import base64
import os
import ssl
from contextlib import suppress
from functools import cache, lru_cache
from urllib.parse import SplitResult, unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

from tracekit.record.proxy.address import host_and_port
from tracekit.record.proxy.pipes import Connection

CONNECT_SECONDS = 60
MAX_HEAD_BYTES = 1 << 17
END_OF_HEAD = b"\r\n\r\n"
# Each client reads one of these, and whichever it would have read must work through tracekit too.
CA_VARIABLES = (
    "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "AWS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS",
    "CODEX_CA_CERTIFICATE", "GIT_SSL_CAINFO", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", "HTTPLIB2_CA_CERTS", "DENO_CERT",
)  # fmt: skip


@lru_cache(maxsize=1024)
def outbound_proxy(scheme: str, host: str, port: int | None = None) -> str | None:
    """Return the URL of the user's proxy for a host, or None if it is reached directly."""
    proxies = getproxies()
    proxy = proxies.get(scheme) or proxies.get("all")
    if not proxy or proxy_bypass(f"{host}:{port}" if port and ":" not in host else host):
        return None
    if "://" in proxy and not proxy.lower().startswith("http"):
        raise ConnectionError(f"only HTTP proxies are supported, not {proxy.partition(':')[0]}")
    return proxy if "://" in proxy else f"http://{proxy}"


def trusted_files() -> list[str]:
    """List the certificate bundles that the user's variables name, and the system's."""
    paths = [os.environ.get(name) for name in CA_VARIABLES]
    if not os.environ.get("SSL_CERT_FILE"):
        import certifi

        # Some builds of Python know of no system bundle, and the SDKs then still work, through certifi.
        paths.append(ssl.get_default_verify_paths().cafile or certifi.where())
    return list(dict.fromkeys(os.path.realpath(path) for path in paths if path and os.path.isfile(path)))


@cache
def tls_context() -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.set_alpn_protocols(["http/1.1"])
    folder = ssl.get_default_verify_paths().capath
    if folder:
        context.load_verify_locations(capath=folder)
    for path in trusted_files():
        # A broken file that is meant for some other program must not stop every request.
        with suppress(OSError):
            context.load_verify_locations(path)
    return context


async def connect(scheme: str, host: str, port: int) -> Connection:
    """Open a connection to the host without TLS, through the user's proxy for that scheme if they have one."""
    loop = asyncio.get_running_loop()
    async with asyncio.timeout(CONNECT_SECONDS):
        proxy_url = outbound_proxy(scheme, host, port)
        if not proxy_url:
            _, connection = await loop.create_connection(Connection, host, port)
            return connection
        proxy = urlsplit(proxy_url)
        tls = tls_context() if proxy.scheme == "https" else None
        proxy_port = proxy.port or (443 if tls else 80)
        _, connection = await loop.create_connection(Connection, proxy.hostname or "", proxy_port, ssl=tls)
        try:
            await _ask_for_tunnel(connection, proxy, host_and_port(host, port))
        except BaseException:
            connection.transport.close()
            raise
        return connection


async def _ask_for_tunnel(connection: Connection, proxy: SplitResult, destination: str) -> None:
    lines = [f"CONNECT {destination} HTTP/1.1", f"Host: {destination}"]
    if proxy.username:
        login = f"{unquote(proxy.username)}:{unquote(proxy.password or '')}"
        lines.append(f"Proxy-Authorization: Basic {base64.b64encode(login.encode()).decode()}")
    connection.transport.write("\r\n".join(lines).encode() + END_OF_HEAD)

    received = await connection.read_until(END_OF_HEAD, MAX_HEAD_BYTES)
    head, _, connection.buffer = received.partition(END_OF_HEAD)
    _, _, after_version = head.partition(b" ")
    status = after_version[:3].decode("latin-1")
    if not status.startswith("2"):
        raise ConnectionError(f"the outbound proxy answered {status}")
