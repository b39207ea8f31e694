"""Writing recorded runs as an HTTP Archive, with a page for each run and an entry for each exchange."""

import base64
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from http.client import responses
from urllib.parse import parse_qsl

from tracekit.core.exchange import Exchange, Headers, header
from tracekit.core.json_output import encode_json
from tracekit.core.jsonish import Json
from tracekit.core.run import Run
from tracekit.core.transcript import Transcript
from tracekit.core.version import __version__
from tracekit.importers.formats.har import EXTRAS, EntryExtras, PageExtras
from tracekit.importers.workspaces import WorkspaceEntry
from tracekit.index.catalog import Catalog
from tracekit.providers.endpoints import upstream_url


def har_document(catalog: Catalog, runs: list[Run]) -> Iterator[bytes]:
    """Yield the archive's JSON a little at a time, so that it is never all in memory."""
    creator = encode_json({"name": "tracekit", "version": __version__})
    yield b'{"log":{"version":"1.2","creator":%s,"pages":[' % creator
    yield from _array_items(map(_page, catalog.transcripts(runs)))
    yield b'],"entries":['
    yield from _array_items(_entries(catalog, runs))
    yield b"]}}\n"


def _array_items(items: Iterable[Json]) -> Iterator[bytes]:
    """Encode the items of a JSON array, each on a line of its own."""
    separator = b"\n"
    for item in items:
        yield separator + encode_json(item)
        separator = b",\n"


def _page(transcript: Transcript) -> Json:
    run = transcript.run
    incomplete = run.incomplete
    if any(step.number is None for step in transcript.detail.steps if step.seq in run.inherited_steps):
        incomplete = "it was a fork, and the archive lacks the rounds that it inherited"
    return {
        "id": run.id,
        "title": run.label,
        "startedDateTime": _iso_time(run.time),
        "pageTimings": {},
        EXTRAS: PageExtras(
            scenario=run.scenario,
            trial=run.trial,
            facts=transcript.facts,
            incomplete=incomplete,
            started_at=run.started_at,
            seconds=run.seconds,
            stimulus=run.stimulus,
            workspace=WorkspaceEntry.of(transcript.detail.workspace) if transcript.detail.workspace else None,
        ),
    }


def _entries(catalog: Catalog, runs: list[Run]) -> Iterator[Json]:
    for transcript in catalog.transcripts(runs, "Exporting"):
        for exchange in catalog.exchanges(transcript):
            yield _entry(transcript.run, exchange)


def _entry(run: Run, exchange: Exchange) -> Json:
    waiting_ms = exchange.ms
    if exchange.chunks:
        first_chunk_ms, _ = exchange.chunks[0]
        waiting_ms = min(first_chunk_ms, exchange.ms)
    return {
        "pageref": run.id,
        "startedDateTime": _iso_time(exchange.started_at),
        "time": exchange.ms,
        "request": _request(exchange),
        "response": _response(exchange),
        "cache": {},
        "timings": {"send": 0, "wait": waiting_ms, "receive": exchange.ms - waiting_ms},
        EXTRAS: EntryExtras(**{name: getattr(exchange, name) for name in EntryExtras.__struct_fields__}),
    }


def _request(exchange: Exchange) -> Json:
    upstream = exchange.upstream or f"http://{exchange.provider}.invalid"
    url = upstream_url(exchange.provider, upstream, exchange.path)
    query = url.partition("?")[2]
    request: Json = {"method": exchange.method, "url": url, "queryString": _name_value_pairs(parse_qsl(query))}
    body = exchange.request_body
    if body:
        # The specification has `encoding` only for responses, and a custom field begins with an underscore.
        request["postData"] = _content(body, exchange.request_headers, encoding_key="_encoding")
    return request | _message_fields(exchange.request_headers, body)


def _response(exchange: Exchange) -> Json:
    status = exchange.status or 0
    content = _content(exchange.response_body, exchange.response_headers, encoding_key="encoding")
    response = {
        "status": status,
        "statusText": responses.get(status, ""),
        "content": {"size": len(exchange.response_body)} | content,
        "redirectURL": header(exchange.response_headers, "location"),
    }
    return response | _message_fields(exchange.response_headers, exchange.response_body)


def _message_fields(headers: Headers, body: bytes) -> Json:
    """Return the fields that requests and responses both have."""
    # Bodies are stored decoded.
    kept_headers = [(name, value) for name, value in headers if name != "content-encoding"]
    return {
        "httpVersion": "HTTP/1.1",
        "cookies": [],
        "headers": _name_value_pairs(kept_headers),
        "headersSize": -1,
        "bodySize": len(body),
    }


def _content(body: bytes, headers: Headers, *, encoding_key: str) -> Json:
    """Describe a body as text, or in base64 if it isn't UTF-8."""
    mime_type = header(headers, "content-type")
    try:
        return {"mimeType": mime_type, "text": body.decode()}
    except UnicodeDecodeError:
        return {"mimeType": mime_type, "text": base64.b64encode(body).decode(), encoding_key: "base64"}


def _name_value_pairs(pairs: Headers) -> list[Json]:
    return [{"name": name, "value": value} for name, value in pairs]


def _iso_time(timestamp: float) -> str:
    moment = datetime.fromtimestamp(round(timestamp, 3), UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
