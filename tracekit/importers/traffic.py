"""What the wire formats share: making a captured request into the exchange that the proxy would have stored."""

import re
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import urlsplit

from tracekit.core import jsonish
from tracekit.core.exchange import Exchange, Headers, header
from tracekit.core.jsonish import as_count, as_str
from tracekit.core.keys import digest
from tracekit.core.wire.codings import TooLarge, Undecodable, decode_chunks
from tracekit.core.wire.events import nests_too_deep
from tracekit.importers.files.inputs import Input
from tracekit.importers.files.limits import EXPANDS_TOO_FAR, MAX_RECORD_BYTES, TOO_DEEP, BadRecord, expands_too_far
from tracekit.importers.importer import Found, Traffic
from tracekit.providers import hosts
from tracekit.providers.decoding import decode
from tracekit.providers.dialects import DIALECTS
from tracekit.providers.endpoints import resolve_upstreams
from tracekit.store.pieces import cut

_PUBLIC = resolve_upstreams({}, {})
_MAGIC_CODINGS = {b"\x1f\x8b": "gzip", b"\x28\xb5": "zstd"}
_OPENAI_PATH = re.compile(r"(.*?)(/(?:chat/completions|responses)(?:[/?].*)?)")


def decoded_body(body: bytes, headers: Headers) -> bytes:
    """Some recorders undo the compression and keep the header, and others drop the header alone."""
    named, evident = header(headers, "content-encoding"), _MAGIC_CODINGS.get(body[:2])
    if evident or (named and not body.lstrip().startswith((b"{", b"[", b"data:", b"event:"))):
        try:
            packed, body = len(body), b"".join(decode_chunks([body], evident or named, MAX_RECORD_BYTES)) or body
            if expands_too_far(packed, len(body)):
                raise TooLarge
        except TooLarge:
            raise BadRecord(f"a body: {EXPANDS_TOO_FAR}") from None
        except Undecodable as error:
            # Bytes that can't be read can't be searched for secrets either.
            if evident:
                raise BadRecord(f"a body is {error}") from None
    if nests_too_deep(body):
        raise BadRecord(f"a body: {TOO_DEEP}")
    return body


def as_bytes(value: Any) -> bytes:
    return value if isinstance(value, bytes) else jsonish.as_text(value).encode()


class Gatherer:
    """Holds a file's exchanges. Each request repeats the history, so each piece of one is held once."""

    def __init__(self, source: Input) -> None:
        self._source = source
        self._pieces: dict[bytes, bytes] = {}
        self._memo: dict[Any, Any] = {}
        self._captured: list[tuple[str, Exchange]] = []
        self._bases: dict[str, tuple[str, str]] = {}  # by origin: the provider, and the path of its base URL

    def shrink(self, exchange: Exchange) -> Exchange:
        exchange.request_pieces = [self._pieces.setdefault(piece, piece) for piece in cut(exchange.request_body)]
        return exchange

    def add(self, url: str, exchange: Exchange) -> None:
        """Its provider, upstream and path are filled in from `url`."""
        try:
            parts = urlsplit(url)
            site = hosts.Site.of(parts)
        except ValueError:
            raise BadRecord("a request's URL is not valid") from None
        exchange.path, origin = parts.path + "?" * bool(parts.query) + parts.query, str(site)
        if hosts.is_opened(site, _PUBLIC):
            exchange.provider, exchange.upstream, exchange.path, _ = hosts.route(site, exchange.path, _PUBLIC)
        elif origin not in self._bases and (dialect := decode(exchange, self._memo).dialect):
            provider, found = DIALECTS[dialect].provider, _OPENAI_PATH.fullmatch(exchange.path)
            if "/openai/deployments/" in exchange.path:
                provider = "azure"
            self._bases[origin] = provider, found[1] if found and provider == "openai" else ""
        self._captured.append((origin, self.shrink(exchange)))

    def finish(self) -> Iterator[Found]:
        """All that went to a provider, or to a host that answered a model call."""
        kept = []
        for origin, exchange in self._captured:
            if not exchange.provider and origin in self._bases:
                exchange.provider, base = self._bases[origin]
                exchange.upstream = origin
                if exchange.provider == "openai" and exchange.path.startswith(f"{base}/"):
                    exchange.upstream, exchange.path = origin + base, "/v1" + exchange.path.removeprefix(base)
            if exchange.provider and exchange.method != "OPTIONS":
                kept.append(exchange)
            else:
                self._source.left_out["requests that are not to a model's API"] += 1
        if all(exchange.started_at for exchange in kept):
            kept.sort(key=lambda exchange: exchange.started_at)
        if kept:
            parts = fingerprints(kept)
            problem = "some of its file's requests could not be read" if self._source.bad_records else None
            yield Found(Traffic(kept), key=parts[0].decode(), parts=parts, problem=problem)


def fingerprints(exchanges: Iterable[Exchange]) -> list[bytes]:
    return [digest(str(one.started_at), one.path, one.request_body, one.response_body).encode() for one in exchanges]


def captured(method: Any, status: Any, error: str = "", **rest: Any) -> Exchange:
    """An exchange whose provider and path `Gatherer` has yet to fill in."""
    code = as_count(status)
    exchange = Exchange(provider="", path="", method=as_str(method).upper().lstrip(":"), **rest)
    if not code:
        exchange.transfer, exchange.error = "unanswered", error or "no response was captured"
    elif code < 1000:
        exchange.status = code
    return exchange
