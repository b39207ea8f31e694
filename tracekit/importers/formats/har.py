"""The importer for HTTP Archives (HAR), from browsers, proxies, Polly.JS and `export --to har`."""

import base64
from collections.abc import Iterator

import msgspec
from msgspec import Struct

from tracekit.core import jsonish
from tracekit.core.exchange import Exchange, Headers, Transfer
from tracekit.core.jsonish import Json, as_dict, as_dicts, as_str
from tracekit.importers import fields
from tracekit.importers.fields import Count, Seconds, Trial
from tracekit.importers.files.inputs import InputFile
from tracekit.importers.files.limits import BadRecord
from tracekit.importers.importer import FoundRun, Importer, Traffic
from tracekit.importers.traffic import (
    REQUESTS_LOST,
    ExchangeCollector,
    as_bytes,
    captured_exchange,
    decode_body,
    fingerprints,
)
from tracekit.importers.workspaces import WorkspaceEntry

# The key under which tracekit's own exports keep what HAR has no field for.
EXTRAS = "_tracekit"

_PAGES = "log.pages"
_ENTRIES = "log.entries"
_HEX_GZIP_CHUNKS = '["1f8b'


class PageExtras(Struct, omit_defaults=True):
    """The details of a run that HAR has no field for. An export writes each run as a page."""

    scenario: str
    trial: Trial
    facts: Json = {}
    incomplete: str | None = None
    started_at: Seconds | None = None
    seconds: Seconds | None = None
    stimulus: dict[str, str] | None = None
    workspace: WorkspaceEntry | None = None


class EntryExtras(Struct, omit_defaults=True):
    """The fields of an Exchange that HAR has no field for, under the same names."""

    provider: str
    upstream: str
    path: str
    chunks: list[tuple[Count, Count]] = []
    transfer: Transfer = "whole"
    error: str = ""
    too_large: bool = False


def recognises(source: InputFile) -> bool:
    # A long log is cut short in the preview, where it is None.
    logs = [record["log"] for record in source.preview_without_chats if "log" in record]
    return any(log is None or "entries" in as_dict(log) for log in logs)


def split(source: InputFile) -> Iterator[FoundRun]:
    """Yield a run for each page that tracekit exported, and then the traffic of all other entries."""
    collector = ExchangeCollector(source)
    pages: dict[str, PageExtras] = {}  # by page id
    exported: dict[str, list[Exchange]] = {}  # by page id
    for path, value in source.members(_PAGES, _ENTRIES):
        if path not in (_PAGES, _ENTRIES):
            continue
        with source.catching_bad_records(value.line):
            item = value.parse_object()
            if path == _PAGES:
                if EXTRAS in item:
                    pages[as_str(item.get("id"))] = fields.convert(item[EXTRAS], PageExtras, key=EXTRAS)
            elif EXTRAS in item:
                exchange = _read_exported_entry(item)
                collector.share_pieces(exchange)
                exported.setdefault(as_str(item.get("pageref")), []).append(exchange)
            else:
                collector.add(as_str(as_dict(item.get("request")).get("url")), _read_entry(item))
    for page_id in pages | exported:
        run = _exported_run(page_id, pages.get(page_id), exported.get(page_id, []))
        if source.bad_records:
            run.problem = REQUESTS_LOST
        yield run
    yield from collector.finish()


def _exported_run(page_id: str, page: PageExtras | None, exchanges: list[Exchange]) -> FoundRun:
    stable_items = fingerprints(exchanges)
    if page is None:
        return FoundRun(Traffic(exchanges), key=page_id, stable_items=stable_items)
    traffic = Traffic(exchanges, facts=page.facts, started_at=page.started_at, stimulus=page.stimulus)
    traffic.workspace = page.workspace.result() if page.workspace else None
    if page.started_at and page.seconds:
        traffic.ended_at = page.started_at + page.seconds
    return FoundRun(
        traffic,
        scenario=page.scenario,
        trial=page.trial,
        key=page_id,
        stable_items=stable_items,
        problem=page.incomplete,
    )


def _read_exported_entry(entry: Json) -> Exchange:
    exchange = _read_entry(entry)
    extras = fields.convert(entry[EXTRAS], EntryExtras, key=EXTRAS)
    return msgspec.structs.replace(exchange, **msgspec.structs.asdict(extras))


def _read_entry(entry: Json) -> Exchange:
    request = as_dict(entry.get("request"))
    response = as_dict(entry.get("response"))
    if not (as_str(request.get("url")) and as_str(request.get("method"))):
        raise BadRecord("an entry needs a `request` with a `method` and a `url`")
    request_headers = _read_headers(request)
    response_headers = _read_headers(response)
    response_body = _read_body(as_dict(response.get("content")), response_headers)
    total_ms = round(fields.as_amount(entry.get("time")) or 0)
    receiving_ms = round(fields.as_amount(as_dict(entry.get("timings")).get("receive")) or 0)
    first_byte_ms = max(total_ms - receiving_ms, 0)
    return captured_exchange(
        method=request.get("method"),
        status=response.get("status"),
        error=as_str(response.get("_error")),
        started_at=fields.as_timestamp(entry.get("startedDateTime")) or 0,
        request_headers=request_headers,
        request_pieces=[_read_body(as_dict(request.get("postData")), request_headers)],
        response_headers=response_headers,
        response_body=response_body,
        chunks=[(first_byte_ms, len(response_body))] if response_body else [],
        ms=total_ms,
    )


def _read_headers(message: Json) -> Headers:
    """Read the headers of a request or a response, without HTTP/2's pseudo-headers."""
    headers = []
    for header in as_dicts(message.get("headers")):
        name = as_str(header.get("name"))
        if not name.startswith(":"):
            headers.append((name, jsonish.as_text(header.get("value"))))
    return headers


def _read_body(content: Json, headers: Headers) -> bytes:
    text = content.get("text")
    try:
        if "base64" in (content.get("encoding"), content.get("_encoding")):
            body = b"".join(base64.b64decode(chunk + "==") for chunk in _encoded_chunks(text))
        elif content.get("_isBinary") or as_str(text).startswith(_HEX_GZIP_CHUNKS):
            body = bytes.fromhex("".join(_encoded_chunks(text)))
        else:
            body = as_bytes(text)
    except (TypeError, ValueError):
        raise BadRecord("a body is not in the encoding that it names") from None
    return decode_body(body, headers)


def _encoded_chunks(text: object) -> list[str]:
    """Split a binary body into its chunks. Polly.JS keeps a JSON list of them, in hex before its version 6."""
    return fields.as_list(text) or [as_str(text)]


IMPORTER = Importer(recognises, split)
