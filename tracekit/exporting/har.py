"""Recorded runs as an HTTP Archive, with a page for each run."""

import base64
from collections.abc import Iterator
from datetime import UTC, datetime
from http.client import responses
from urllib.parse import parse_qsl

import msgspec

from tracekit.core.exchange import Exchange, Headers, header
from tracekit.core.jsonish import Json
from tracekit.core.run import Run
from tracekit.core.transcript import Transcript
from tracekit.core.version import __version__
from tracekit.importers.formats.har import EXTRAS, EntryExtras, PageExtras
from tracekit.index.catalog import Catalog
from tracekit.providers.endpoints import upstream_url

_encode = msgspec.json.encode


def har_document(catalog: Catalog, runs: list[Run]) -> Iterator[bytes]:
    yield b'{"log":{"version":"1.2","creator":%s,"pages":[' % _encode({"name": "tracekit", "version": __version__})
    yield from _listed(map(_page, catalog.transcripts(runs)))
    yield b'],"entries":['
    yield from _listed(
        _entry(run.run, one) for run in catalog.transcripts(runs, "Exporting") for one in catalog.exchanges(run)
    )
    yield b"]}}\n"


def _listed(items: Iterator[Json]) -> Iterator[bytes]:
    return (b"," * bool(position) + b"\n" + _encode(item) for position, item in enumerate(items))


def _time(moment: float) -> str:
    return datetime.fromtimestamp(round(moment, 3), UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _page(transcript: Transcript) -> Json:
    run = transcript.run
    return {
        "id": run.id,
        "title": run.title,
        "startedDateTime": _time(run.time),
        "pageTimings": {},
        EXTRAS: PageExtras(
            run.scenario, run.trial, transcript.facts, run.incomplete, run.started_at, run.seconds, run.stimulus
        ),
    }


def _entry(run: Run, exchange: Exchange) -> Json:
    url = upstream_url(exchange.provider, exchange.upstream or f"http://{exchange.provider}.invalid", exchange.path)
    waiting = min(exchange.chunks[0][0] if exchange.chunks else exchange.ms, exchange.ms)
    sent, received = exchange.request_body, exchange.response_body
    request: Json = {"method": exchange.method, "url": url, "queryString": _pairs(parse_qsl(url.partition("?")[2]))}
    if sent:
        # The specification has an encoding for responses alone.
        request["postData"] = _content(sent, exchange.request_headers, "_encoding")
    response = {
        "status": exchange.status or 0,
        "statusText": responses.get(exchange.status or 0, ""),
        "content": {"size": len(received)} | _content(received, exchange.response_headers, "encoding"),
        "redirectURL": header(exchange.response_headers, "location"),
    }
    return {
        "pageref": run.id,
        "startedDateTime": _time(exchange.started_at),
        "time": exchange.ms,
        "request": request | _message(exchange.request_headers, sent),
        "response": response | _message(exchange.response_headers, received),
        "cache": {},
        "timings": {"send": 0, "wait": waiting, "receive": exchange.ms - waiting},
        EXTRAS: EntryExtras(*(getattr(exchange, name) for name in EntryExtras.__struct_fields__)),
    }


def _message(headers: Headers, body: bytes) -> Json:
    kept = [pair for pair in headers if pair[0] != "content-encoding"]  # bodies are stored decoded
    return {"httpVersion": "HTTP/1.1", "cookies": [], "headers": _pairs(kept), "headersSize": -1, "bodySize": len(body)}


def _pairs(pairs: Headers) -> list[Json]:
    return [{"name": name, "value": value} for name, value in pairs]


def _content(body: bytes, headers: Headers, encoding_key: str) -> Json:
    kind = {"mimeType": header(headers, "content-type")}
    try:
        return kind | {"text": body.decode()}
    except UnicodeDecodeError:
        return kind | {"text": base64.b64encode(body).decode(), encoding_key: "base64"}
