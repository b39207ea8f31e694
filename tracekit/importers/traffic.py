"""Code that the wire formats share, to turn a captured request into the exchange that the proxy would have stored."""

import re
from collections.abc import Iterable, Iterator
from http import HTTPStatus
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from tracekit.core import jsonish
from tracekit.core.exchange import Exchange, Headers, header
from tracekit.core.jsonish import as_count, as_str
from tracekit.core.keys import digest
from tracekit.core.wire.codings import TooLarge, Undecodable, decode_chunks
from tracekit.core.wire.events import nests_too_deep
from tracekit.importers.files.inputs import InputFile
from tracekit.importers.files.limits import EXPANDS_TOO_FAR, MAX_RECORD_BYTES, TOO_DEEP, BadRecord, expands_too_far
from tracekit.importers.importer import FoundRun, Traffic
from tracekit.providers import hosts
from tracekit.providers.decoding import decode
from tracekit.providers.dialects import DIALECTS
from tracekit.providers.endpoints import resolve_upstreams
from tracekit.store.pieces import cut

REQUESTS_LOST = "some of its file's requests could not be read"
BODIES_MISSING = "the capture lacks the body of a model call"

_PUBLIC_UPSTREAMS = resolve_upstreams({}, {})
_CODINGS_BY_MAGIC = {b"\x1f\x8b": "gzip", b"\x28\xb5": "zstd"}
_PLAIN_BODY_STARTS = (b"{", b"[", b"data:", b"event:")
_OPENAI_PATH = re.compile(r"(.*?)(/(?:chat/completions|responses)(?:[/?].*)?)")
_MODEL_SOCKET_PATH = re.compile(r"/responses|/realtime|BidiGenerateContent")
_MAX_STATUS = 999


def decode_body(body: bytes, headers: Headers) -> bytes:
    """Decompress a captured body, if it needs that. Raises BadRecord.

    The header can't be trusted: some recorders decompress the body and keep the header, and others drop the header
    alone.
    """
    detected_coding = _CODINGS_BY_MAGIC.get(body[:2])
    declared_coding = header(headers, "content-encoding")
    if detected_coding or (declared_coding and not body.lstrip().startswith(_PLAIN_BODY_STARTS)):
        try:
            body = _decompress(body, detected_coding or declared_coding)
        except TooLarge:
            raise BadRecord(f"a body: {EXPANDS_TOO_FAR}") from None
        except Undecodable as error:
            # Bytes that can't be read can't be searched for secrets either.
            if detected_coding:
                raise BadRecord(f"a body is {error}") from None
    if nests_too_deep(body):
        raise BadRecord(f"a body: {TOO_DEEP}")
    return body


def _decompress(body: bytes, coding: str) -> bytes:
    unpacked = b"".join(decode_chunks([body], coding, MAX_RECORD_BYTES)) or body
    if expands_too_far(len(body), len(unpacked)):
        raise TooLarge
    return unpacked


def as_bytes(value: Any) -> bytes:
    """Return bytes as they are, text as UTF-8, None as b"", and anything else as JSON."""
    return value if isinstance(value, bytes) else jsonish.as_text(value).encode()


def captured_exchange(*, method: Any, status: Any, error: str = "", **other_fields: Any) -> Exchange:
    """Make an exchange without a provider or a path. `ExchangeCollector.add` fills those in."""
    exchange = Exchange(provider="", path="", method=as_str(method).upper().lstrip(":"), **other_fields)
    status_code = as_count(status)
    if not status_code:
        exchange.transfer = "unanswered"
        exchange.error = error or "no response was captured"
    elif status_code <= _MAX_STATUS:
        exchange.status = status_code
    return exchange


def fingerprints(exchanges: Iterable[Exchange]) -> list[bytes]:
    """Return a digest of each exchange, by which a later import of the same traffic knows it."""
    return [
        digest(str(exchange.started_at), exchange.path, exchange.request_body, exchange.response_body).encode()
        for exchange in exchanges
    ]


class _Gateway(NamedTuple):
    """A host that belongs to no known provider, but answered a model call."""

    provider: str  # whose API it speaks
    base_path: str  # the path of its base URL


class ExchangeCollector:
    """The exchanges of one file, held until its end shows which of them went to a model's API."""

    def __init__(self, source: InputFile) -> None:
        self._source = source
        self._pieces: dict[bytes, bytes] = {}
        self._decoding_memo: dict[Any, Any] = {}
        self._captured: list[tuple[str, Exchange]] = []  # each with its origin
        self._gateways: dict[str, _Gateway] = {}  # by origin
        self._undecoded_origins: set[str] = set()  # those that answered a model call in an API that has no dialect

    def share_pieces(self, exchange: Exchange) -> None:
        """Cut a request into pieces that are held only once, since each request repeats the history."""
        exchange.request_pieces = [self._pieces.setdefault(piece, piece) for piece in cut(exchange.request_body)]

    def add(self, url: str, exchange: Exchange) -> None:
        """Add an exchange, and fill in its provider, upstream and path from `url`. Raises BadRecord."""
        try:
            split_url = urlsplit(url)
            site = hosts.Site.of(split_url)
        except ValueError:
            raise BadRecord("a request's URL is not valid") from None
        origin = str(site)
        exchange.path = f"{split_url.path}?{split_url.query}" if split_url.query else split_url.path
        if hosts.is_intercepted(site, _PUBLIC_UPSTREAMS):
            exchange.provider, exchange.upstream, exchange.path, _ = hosts.route(site, exchange.path, _PUBLIC_UPSTREAMS)
        elif origin not in self._gateways:
            decoded = decode(exchange, self._decoding_memo)
            if decoded.dialect:
                self._gateways[origin] = _gateway_for(decoded.dialect, exchange.path)
            elif decoded.gaps:
                self._undecoded_origins.add(origin)
        self.share_pieces(exchange)
        self._captured.append((origin, exchange))

    def finish(self) -> Iterator[FoundRun]:
        """Yield the traffic that went to a provider, or to a host that answered a model call, if there was any."""
        kept = []
        for origin, exchange in self._captured:
            if not exchange.provider and origin in self._gateways:
                _route_to_gateway(exchange, origin, self._gateways[origin])
            elif not exchange.provider and origin in self._undecoded_origins:
                exchange.provider = "openai"  # whose API most gateways copy
                exchange.upstream = origin
            if exchange.provider and exchange.method != "OPTIONS":
                kept.append(exchange)
            else:
                self._source.left_out["requests that are not to a model's API"] += 1
        if not kept:
            return
        if all(exchange.started_at for exchange in kept):
            kept.sort(key=lambda exchange: exchange.started_at)
        stable_items = fingerprints(kept)
        problem = None
        if self._source.bad_records:
            problem = REQUESTS_LOST
        elif any(_is_model_call_without_body(exchange) for exchange in kept):
            problem = BODIES_MISSING
        yield FoundRun(Traffic(kept), key=stable_items[0].decode(), stable_items=stable_items, problem=problem)


def _is_model_call_without_body(exchange: Exchange) -> bool:
    """Tell whether a model answered, and the capture left out what was said.

    Browsers drop bodies to save space, and the frames of a WebSocket are not read.
    """
    if exchange.status == HTTPStatus.SWITCHING_PROTOCOLS:
        return bool(_MODEL_SOCKET_PATH.search(exchange.path))
    has_both_bodies = exchange.response_body and any(exchange.request_pieces)
    if has_both_bodies or exchange.method != "POST" or exchange.status != HTTPStatus.OK:
        return False
    return decode(exchange).dialect is not None


def _gateway_for(dialect: str, path: str) -> _Gateway:
    """Describe a host from the dialect and the path of one model call that it answered."""
    provider = "azure" if "/openai/deployments/" in path else DIALECTS[dialect].provider
    match = _OPENAI_PATH.fullmatch(path)
    return _Gateway(provider, base_path=match[1] if match and provider == "openai" else "")


def _route_to_gateway(exchange: Exchange, origin: str, gateway: _Gateway) -> None:
    exchange.provider = gateway.provider
    exchange.upstream = origin
    if gateway.provider == "openai" and exchange.path.startswith(f"{gateway.base_path}/"):
        exchange.upstream = origin + gateway.base_path
        exchange.path = "/v1" + exchange.path.removeprefix(gateway.base_path)
