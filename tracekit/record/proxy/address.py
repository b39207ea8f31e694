"""The socket that the proxy listens on."""

import re
import socket

from tracekit.core.errors import TracekitError


class Address:
    """Listens from the moment that it is made, so a command can start while the server is still loading."""

    def __init__(self, listen: str | None = None, advertise: str | None = None) -> None:
        """`advertise` is the host by which clients know this machine, where that isn't the one listened on."""
        if advertise and not re.fullmatch(r"[\w.-]+|\[?[0-9a-fA-F]*:[0-9a-fA-F]*:[0-9a-fA-F:]*]?", advertise):
            raise TracekitError(f"--advertise takes a host, such as host.docker.internal, not {advertise!r}")
        host, _, port = (listen or "127.0.0.1:0").rpartition(":")
        host = host.strip("[]") or "127.0.0.1"
        if not port.isdecimal() or int(port) > 65535:
            raise TracekitError(f"--listen takes HOST:PORT, such as 0.0.0.0:8787, not {listen!r}")
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            self.socket = socket.create_server((host, int(port)), family=family, backlog=4096)
        except OSError as error:
            raise TracekitError(f"can't listen on {listen}: {error.strerror or error}") from None
        self.host = (advertise or "").strip("[]").lower() or {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        self.port: int = self.socket.getsockname()[1]

    def url(self, token: str) -> str:
        return f"http://{self._authority}/{token}"

    def proxy_url(self, token: str) -> str:
        return f"http://tracekit:{token}@{self._authority}"

    @property
    def _authority(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"
