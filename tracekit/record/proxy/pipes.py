"""Raw connections that can be joined, so that each gets the other's bytes as they are."""

import asyncio
from collections.abc import Callable


class Connection(asyncio.Protocol):
    """One raw connection. What it receives waits in `buffer` until it is joined to another, or handed over."""

    def __init__(self) -> None:
        self.transport: asyncio.Transport
        self.buffer = b""
        self.closed = asyncio.Event()
        self.tap: Callable[[bytes], None] | None = None  # called with the bytes that were passed to the peer
        self.hung_up_first = False
        self._changed = asyncio.Event()
        self._peer: Connection | None = None
        self._former_protocol: asyncio.BaseProtocol | None = None

    @classmethod
    def taking_over(cls, transport: asyncio.Transport | None) -> "Connection":
        """Take a transport from its protocol. That is still told when it closes, so that it can clean up."""
        connection = cls()
        if transport is None:
            connection.connection_lost(None)
        else:
            connection.transport = transport
            connection._former_protocol = transport.get_protocol()
            transport.set_protocol(connection)
        return connection

    async def read_until(self, separator: bytes, limit: int) -> bytes:
        """Wait until the buffer has `separator` in it, and return the whole buffer without emptying it."""
        while separator not in self.buffer:
            if self.closed.is_set() or len(self.buffer) > limit:
                raise ConnectionError("the connection ended early")
            self._changed.clear()
            self.transport.resume_reading()
            await self._changed.wait()
        return self.buffer

    def hand_over(self, protocol: asyncio.Protocol) -> None:
        """Give the transport to another protocol, along with what has been received."""
        if not self.closed.is_set():
            self.transport.set_protocol(protocol)
            protocol.connection_made(self.transport)
            self.transport.resume_reading()
            if self.buffer:
                protocol.data_received(self.buffer)

    def join(self, other: "Connection") -> None:
        """From now on, pass each connection's bytes to the other."""
        self._peer = other
        other._peer = self
        for connection in (self, other):
            received = connection.buffer
            connection.buffer = b""
            if connection.is_open:
                connection.transport.resume_reading()
            if received:
                connection.data_received(received)
        if not (self.is_open and other.is_open):
            self.close()
            other.close()

    @property
    def is_open(self) -> bool:
        return not (self.closed.is_set() or self.transport.is_closing())

    def close(self) -> None:
        """Close the connection once what was written has been sent."""
        if self.is_open:
            self.transport.close()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = transport  # type: ignore[assignment]

    def data_received(self, data: bytes) -> None:
        if self._peer is None:
            self.buffer += data
            self._changed.set()
            # While TLS is being set up, its transport isn't known yet.
            transport = getattr(self, "transport", None)
            if transport:
                transport.pause_reading()
        elif self._peer.is_open:
            self._peer.transport.write(data)
            if self.tap:
                self.tap(data)

    def pause_writing(self) -> None:
        if self._peer and self._peer.is_open:
            self._peer.transport.pause_reading()

    def resume_writing(self) -> None:
        if self._peer and self._peer.is_open:
            self._peer.transport.resume_reading()

    def connection_lost(self, exc: Exception | None) -> None:
        self.hung_up_first = not (self._peer and self._peer.closed.is_set())
        self.closed.set()
        self._changed.set()
        if self._peer:
            self._peer.close()
        if self._former_protocol:
            self._former_protocol.connection_lost(exc)
