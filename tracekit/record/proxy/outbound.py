"""The user's own way out: their proxy, and the certificate authorities that they trust."""

import asyncio
import base64
import os
import ssl
from contextlib import suppress
from functools import cache, lru_cache
from urllib.parse import SplitResult, unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

from tracekit.record.proxy.pipes import End

CONNECT_SECONDS = 60
MAX_HEAD_BYTES = 1 << 17
# Each client reads one of these, and whichever it would have read must work through tracekit too.
CA_VARIABLES = (
    "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "AWS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS",
    "CODEX_CA_CERTIFICATE", "GIT_SSL_CAINFO", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", "HTTPLIB2_CA_CERTS", "DENO_CERT",
)  # fmt: skip


@lru_cache(maxsize=1024)
def outbound_proxy(scheme: str, host: str, port: int | None = None) -> str | None:
    proxies = getproxies()
    proxy = proxies.get(scheme) or proxies.get("all")
    if not proxy or proxy_bypass(f"{host}:{port}" if port and ":" not in host else host):
        return None
    if "://" in proxy and not proxy.lower().startswith("http"):
        raise ConnectionError(f"only HTTP proxies are supported, not {proxy.partition(':')[0]}")
    return proxy if "://" in proxy else f"http://{proxy}"


def trusted_files() -> list[str]:
    """The bundles that the user's variables name, and the system's."""
    named = [os.environ.get(name) for name in CA_VARIABLES]
    if not os.environ.get("SSL_CERT_FILE"):
        import certifi

        # Some builds of Python know of no system bundle, and the SDKs then still work, through certifi.
        named.append(ssl.get_default_verify_paths().cafile or certifi.where())
    return list(dict.fromkeys(os.path.realpath(path) for path in named if path and os.path.isfile(path)))


@cache
def trust() -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.set_alpn_protocols(["http/1.1"])
    if folder := ssl.get_default_verify_paths().capath:
        context.load_verify_locations(capath=folder)
    for path in trusted_files():
        # A broken file that is meant for some other program must not stop every request.
        with suppress(OSError):
            context.load_verify_locations(path)
    return context


async def connect(scheme: str, host: str, port: int) -> End:
    """A bare connection to the host, through the user's proxy for that scheme if they have one."""
    loop = asyncio.get_running_loop()
    async with asyncio.timeout(CONNECT_SECONDS):
        if not (address := outbound_proxy(scheme, host, port)):
            return (await loop.create_connection(End, host, port))[1]
        proxy = urlsplit(address)
        tls = trust() if proxy.scheme == "https" else None
        _, end = await loop.create_connection(End, proxy.hostname or "", proxy.port or (443 if tls else 80), ssl=tls)
        try:
            await _ask_for_tunnel(end, proxy, f"[{host}]:{port}" if ":" in host else f"{host}:{port}")
        except BaseException:
            end.transport.close()
            raise
        return end


async def _ask_for_tunnel(end: End, proxy: SplitResult, authority: str) -> None:
    lines = [f"CONNECT {authority} HTTP/1.1", f"Host: {authority}"]
    if proxy.username:
        login = f"{unquote(proxy.username)}:{unquote(proxy.password or '')}"
        lines.append(f"Proxy-Authorization: Basic {base64.b64encode(login.encode()).decode()}")
    end.transport.write("\r\n".join([*lines, "", ""]).encode())
    head, _, end.held = (await end.read_until(b"\r\n\r\n", MAX_HEAD_BYTES)).partition(b"\r\n\r\n")
    if not (status := head.partition(b" ")[2][:3].decode("latin-1")).startswith("2"):
        raise ConnectionError(f"the outbound proxy answered {status}")
