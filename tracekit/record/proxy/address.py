"""The socket that the proxy listens on, and the URLs by which clients reach it."""

import socket
from dataclasses import dataclass

from tracekit.core.errors import TracekitError
from tracekit.core.lazy_regex import lazy_regex

BACKLOG = 4096

_LOOPBACK = "127.0.0.1"
_LOOPBACK_OF_WILDCARD = {"0.0.0.0": _LOOPBACK, "::": "::1"}
_HOST = lazy_regex(r"[\w.-]+|\[?[0-9a-fA-F]*:[0-9a-fA-F]*:[0-9a-fA-F:]*]?")
_MAX_PORT = 65535


def host_and_port(host: str, port: int) -> str:
    """Join a host and a port as a URL does, with an IPv6 address in brackets."""
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


@dataclass(frozen=True)
class Address:
    """A socket that is already listening, so that a command can start while the server is still loading."""

    listener: socket.socket
    host: str  # as clients know it
    port: int

    @classmethod
    def listen(cls, listen: str | None = None, advertise: str | None = None) -> "Address":
        """Listen on HOST:PORT, by default a free port of the loopback address.

        `advertise` is the host by which clients know this machine, where that isn't the one listened on.
        """
        if advertise and not _HOST.fullmatch(advertise):
            raise TracekitError(f"--advertise takes a host, such as host.docker.internal, not {advertise!r}")
        host, _, port = (listen or f"{_LOOPBACK}:0").rpartition(":")
        host = host.strip("[]") or _LOOPBACK
        if not port.isdecimal() or int(port) > _MAX_PORT:
            raise TracekitError(f"--listen takes HOST:PORT, such as 0.0.0.0:8787, not {listen!r}")
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            listener = socket.create_server((host, int(port)), family=family, backlog=BACKLOG)
        except OSError as error:
            raise TracekitError(f"can't listen on {listen}: {error.strerror or error}") from None
        advertised = (advertise or "").strip("[]").lower()
        return cls(listener, advertised or _LOOPBACK_OF_WILDCARD.get(host, host), listener.getsockname()[1])

    def close(self) -> None:
        self.listener.close()

    def url(self, token: str) -> str:
        """Return the start of a launch's base URLs."""
        return f"http://{host_and_port(self.host, self.port)}/{token}"

    def proxy_url(self, token: str) -> str:
        """Return a launch's HTTPS_PROXY."""
        return f"http://tracekit:{token}@{host_and_port(self.host, self.port)}"
