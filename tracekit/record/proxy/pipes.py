"""Joining two connections, so that each gets the other's bytes as they are."""

import asyncio
from collections.abc import Callable


class End(asyncio.Protocol):
    """One connection. What it receives is held in `held` until it is joined, or handed over."""

    def __init__(self) -> None:
        self.transport: asyncio.Transport
        self.held = b""
        self.closed = asyncio.Event()
        self.tap: Callable[[bytes], None] | None = None  # is shown what was passed on
        self._changed = asyncio.Event()
        self._peer: End | None = None
        self.hung_up_first = False
        self._former: asyncio.BaseProtocol | None = None

    @classmethod
    def taking_over(cls, transport: asyncio.Transport | None) -> "End":
        """The protocol that had the connection is still told when it closes, so that it can clean up."""
        end = cls()
        if transport is None:
            end.connection_lost(None)
        else:
            end.transport, end._former = transport, transport.get_protocol()
            transport.set_protocol(end)
        return end

    async def read_until(self, mark: bytes, limit: int) -> bytes:
        """What is held, once it has `mark` in it. It stays held."""
        while mark not in self.held:
            if self.closed.is_set() or len(self.held) > limit:
                raise ConnectionError("the connection ended early")
            self._changed.clear()
            self.transport.resume_reading()
            await self._changed.wait()
        return self.held

    def hand_over(self, protocol: asyncio.Protocol) -> None:
        if not self.closed.is_set():
            self.transport.set_protocol(protocol)
            protocol.connection_made(self.transport)
            self.transport.resume_reading()
            if self.held:
                protocol.data_received(self.held)

    def join(self, other: "End") -> None:
        self._peer, other._peer = other, self
        for end in (self, other):
            held, end.held = end.held, b""
            if end.is_open:
                end.transport.resume_reading()
            if held:
                end.data_received(held)
        if not (self.is_open and other.is_open):
            self.close()
            other.close()

    @property
    def is_open(self) -> bool:
        return not (self.closed.is_set() or self.transport.is_closing())

    def close(self) -> None:
        """After what was written has been sent."""
        if self.is_open:
            self.transport.close()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = transport  # type: ignore[assignment]

    def data_received(self, data: bytes) -> None:
        if self._peer is None:
            self.held += data
            self._changed.set()
            # While TLS is being set up, its transport isn't known yet.
            if transport := getattr(self, "transport", None):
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
        if self._former:
            self._former.connection_lost(exc)
