"""The bytes of one exchange, gathered while they are relayed."""

import time

from tracekit.core import jsonish
from tracekit.core.exchange import Exchange, Headers, header
from tracekit.core.wire.codings import TooLarge, Undecodable, decode_chunks
from tracekit.core.wire.events import nests_too_deep
from tracekit.record.launch import Target


class _Body:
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
    def __init__(self, target: Target, method: str, headers: Headers, limit: int) -> None:
        self.exchange = Exchange(
            started_at=time.time(),
            provider=target.provider,
            upstream=target.upstream,
            method=method,
            path=target.path,
            request_headers=headers,
            transfer="left",
        )
        self._began, self._limit = time.monotonic(), limit
        self._request, self._response = _Body(limit), _Body(limit)
        self._arrivals: list[int] = []

    @property
    def is_heavy(self) -> bool:
        """Whether storing it could hold up other streams."""
        size, exchange = self._request.size + self._response.size, self.exchange
        if not 1 << 12 < size <= 1 << 20:
            return size > 1 << 20
        return bool(header(exchange.request_headers + exchange.response_headers, "content-encoding"))

    @property
    def was_answered(self) -> bool:
        return self._response.size > 0

    def sent(self, chunk: bytes, size: int | None = None) -> None:
        """`size` is for a chunk that is only the start of something past the limit."""
        self._request.add(chunk, size)

    def received(self, chunk: bytes, size: int | None = None) -> None:
        self._response.add(chunk, size)
        if self._response.chunks:
            self._arrivals.append(self._elapsed_ms())

    def stop(self) -> None:
        self.exchange.ms = self._elapsed_ms()

    def finish(self) -> Exchange:
        """The exchange with its bodies content-decoded. One past a limit is left out."""
        exchange = self.exchange
        exchange.request_pieces = [self._whole("request", self._request, exchange.request_headers)[0]]
        exchange.response_body, sizes = self._whole("response", self._response, exchange.response_headers)
        exchange.chunks = list(zip(self._arrivals, sizes, strict=False))
        return exchange

    def _whole(self, name: str, body: _Body, headers: Headers) -> tuple[bytes, list[int]]:
        try:
            chunks = body.decoded(headers)
            sizes, whole = [len(chunk) for chunk in chunks], b"".join(chunks)
            if not nests_too_deep(whole):
                return whole, sizes
            problem = f"nests more than {jsonish.MAX_NESTING} deep"
        except TooLarge:
            problem = f"is over the limit of {self._limit / 2**20:g} MB"
        except Undecodable as error:
            # Bytes that can't be read can't be searched for secrets either.
            problem = f"can't be decompressed ({error})"
        finally:
            body.chunks = []
        self.exchange.too_large, self.exchange.error = True, f"its {name} {problem}, and was left out"
        return b"", []

    def _elapsed_ms(self) -> int:
        return round((time.monotonic() - self._began) * 1000)
