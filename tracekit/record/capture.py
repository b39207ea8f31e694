"""A capture gathers the bytes of one exchange while they are relayed."""

import time

from tracekit.core import jsonish
from tracekit.core.exchange import Exchange, Headers, header
from tracekit.core.wire.codings import TooLarge, Undecodable, decode_chunks
from tracekit.core.wire.events import nests_too_deep
from tracekit.record.launch import Target

# An exchange that is larger than this takes long enough to store that other streams would wait for it.
_HEAVY_BYTES = 1 << 20
_HEAVY_COMPRESSED_BYTES = 1 << 12


class _Body:
    """The chunks of a request or a response. Past the limit they are dropped, and only their size is counted."""

    def __init__(self, limit: int) -> None:
        self.chunks: list[bytes] = []
        self.size = 0
        self._limit = limit

    def add(self, chunk: bytes, size: int | None) -> None:
        self.size += size or len(chunk)
        if self.size <= self._limit:
            self.chunks.append(chunk)
        else:
            self.chunks.clear()

    def decoded(self, headers: Headers) -> list[bytes]:
        if self.size > self._limit:
            raise TooLarge
        coding = header(headers, "content-encoding")
        return decode_chunks(self.chunks, coding, self._limit) if coding else self.chunks


class Capture:
    """An exchange in progress, with its bodies so far and the time at which each chunk of the response came."""

    def __init__(self, target: Target, method: str, headers: Headers, limit: int) -> None:
        self.exchange = Exchange(
            started_at=0,  # the recorder sets it, by its own clock
            provider=target.provider,
            upstream=target.upstream,
            method=method,
            path=target.path,
            request_headers=headers,
            transfer="left",
        )
        self._began = time.monotonic()
        self._limit = limit
        self._request = _Body(limit)
        self._response = _Body(limit)
        self._arrivals: list[int] = []

    @property
    def is_heavy(self) -> bool:
        """Whether storing it could hold up other streams."""
        size = self._request.size + self._response.size
        if size <= _HEAVY_COMPRESSED_BYTES:
            return False
        if size > _HEAVY_BYTES:
            return True
        return bool(header(self.exchange.request_headers + self.exchange.response_headers, "content-encoding"))

    @property
    def was_answered(self) -> bool:
        return self._response.size > 0

    def sent(self, chunk: bytes, size: int | None = None) -> None:
        """Add a chunk of the request. `size` is the full size of a message of which the chunk is only the start."""
        self._request.add(chunk, size)

    def received(self, chunk: bytes, size: int | None = None) -> None:
        """Add a chunk of the response. `size` is as for `sent`."""
        self._response.add(chunk, size)
        if self._response.chunks:
            self._arrivals.append(self._elapsed_ms())

    def stop(self) -> None:
        self.exchange.ms = self._elapsed_ms()

    def finish(self) -> Exchange:
        """Return the exchange with its bodies decompressed. A body that is past a limit is left out."""
        exchange = self.exchange
        request_body, _ = self._join("request", self._request, exchange.request_headers)
        exchange.request_pieces = [request_body]
        exchange.response_body, sizes = self._join("response", self._response, exchange.response_headers)
        exchange.chunks = list(zip(self._arrivals, sizes, strict=False))
        return exchange

    def _join(self, name: str, body: _Body, headers: Headers) -> tuple[bytes, list[int]]:
        """Return a whole body and the sizes of its chunks, or note in the exchange why it is left out."""
        try:
            chunks = body.decoded(headers)
            whole = b"".join(chunks)
            if not nests_too_deep(whole):
                return whole, [len(chunk) for chunk in chunks]
            problem = f"nests more than {jsonish.MAX_NESTING} deep"
        except TooLarge:
            problem = f"is over the limit of {self._limit / 2**20:g} MB"
        except Undecodable as error:
            # Bytes that can't be read can't be searched for secrets either.
            problem = f"can't be decompressed ({error})"
        finally:
            body.chunks = []
        self.exchange.too_large = True
        self.exchange.error = f"its {name} {problem}, and was left out"
        return b"", []

    def _elapsed_ms(self) -> int:
        return round((time.monotonic() - self._began) * 1000)
