"""HTTP Archives, from browsers, proxies, Polly.JS and `export --to har`."""

import base64
from collections.abc import Iterator

import msgspec
from msgspec import Struct

from tracekit.core import jsonish
from tracekit.core.exchange import Exchange, Headers, Transfer
from tracekit.core.jsonish import Json, as_dict, as_dicts, as_str
from tracekit.importers import fields
from tracekit.importers.fields import Count, Moment, Trial, converted
from tracekit.importers.files.inputs import Input
from tracekit.importers.files.limits import BadRecord
from tracekit.importers.importer import Found, Importer, Traffic
from tracekit.importers.traffic import Gatherer, as_bytes, captured, decoded_body, fingerprints

EXTRAS = "_tracekit"


class PageExtras(Struct, omit_defaults=True):
    """An export makes each run a page, with what HAR has no field for."""

    scenario: str
    trial: Trial
    facts: Json = {}
    incomplete: str | None = None
    started_at: Moment | None = None
    seconds: Moment | None = None
    stimulus: dict[str, str] | None = None


class EntryExtras(Struct, omit_defaults=True):
    provider: str
    upstream: str
    path: str
    chunks: list[tuple[Count, Count]] = []
    transfer: Transfer = "whole"
    error: str = ""
    too_large: bool = False


def recognises(source: Input) -> bool:
    # A long log is cut short in the glimpse.
    logs = [one["log"] for one in source.glimpse_without_chats if "log" in one]
    return any(log is None or "entries" in as_dict(log) for log in logs)


def split(source: Input) -> Iterator[Found]:
    gatherer = Gatherer(source)
    pages: dict[str, PageExtras] = {}
    exported: dict[str, list[Exchange]] = {}
    for path, value in source.unfolded("log.pages", "log.entries"):
        if path not in ("log.pages", "log.entries") or (item := source.object(value)) is None:
            continue
        with source.reading(value.line):
            if path == "log.pages":
                if EXTRAS in item:
                    pages[as_str(item.get("id"))] = converted(item[EXTRAS], PageExtras, EXTRAS)
            elif EXTRAS in item:
                exchange, extras = _read_entry(item), converted(item[EXTRAS], EntryExtras, EXTRAS)
                exchange = msgspec.structs.replace(exchange, **msgspec.structs.asdict(extras))
                exported.setdefault(as_str(item.get("pageref")), []).append(gatherer.shrink(exchange))
            else:
                gatherer.add(as_str(as_dict(item.get("request")).get("url")), _read_entry(item))
    for name in pages | exported:
        page, exchanges = pages.get(name), exported.get(name, [])
        found = Found(traffic := Traffic(exchanges), key=name, parts=fingerprints(exchanges))
        if page:
            found.scenario, found.trial, found.problem = page.scenario, page.trial, page.incomplete
            traffic.facts, traffic.stimulus, traffic.started_at = page.facts, page.stimulus, page.started_at
            traffic.ended_at = page.started_at + page.seconds if page.started_at and page.seconds else None
        if source.bad_records:
            found.problem = "some of its file's requests could not be read"
        yield found
    yield from gatherer.finish()


def _read_entry(entry: Json) -> Exchange:
    request, response = as_dict(entry.get("request")), as_dict(entry.get("response"))
    if not (as_str(request.get("url")) and as_str(request.get("method"))):
        raise BadRecord("an entry needs a `request` with a `method` and a `url`")
    asked, answered = _headers(request), _headers(response)
    body, ms = _body(as_dict(response.get("content")), answered), round(fields.amount(entry.get("time")) or 0)
    receiving = round(fields.amount(as_dict(entry.get("timings")).get("receive")) or 0)
    return captured(
        request.get("method"),
        response.get("status"),
        as_str(response.get("_error")),
        started_at=fields.moment(entry.get("startedDateTime")) or 0,
        request_headers=asked,
        request_pieces=[_body(as_dict(request.get("postData")), asked)],
        response_headers=answered,
        response_body=body,
        chunks=[(max(ms - receiving, 0), len(body))] * bool(body),
        ms=ms,
    )


def _headers(message: Json) -> Headers:
    pairs = [(as_str(one.get("name")), jsonish.as_text(one.get("value"))) for one in as_dicts(message.get("headers"))]
    return [(name, value) for name, value in pairs if not name.startswith(":")]


def _body(content: Json, headers: Headers) -> bytes:
    text = content.get("text")
    try:
        # Polly.JS keeps a binary body as a JSON list of its chunks, in hex before version 6.
        if "base64" in (content.get("encoding"), content.get("_encoding")):
            body = b"".join(base64.b64decode(chunk + "==") for chunk in fields.listed(text) or [as_str(text)])
        elif content.get("_isBinary") or as_str(text).startswith('["1f8b'):
            body = bytes.fromhex("".join(fields.listed(text) or [as_str(text)]))
        else:
            body = as_bytes(text)
    except (TypeError, ValueError):
        raise BadRecord("a body is not in the encoding that it names") from None
    return decoded_body(body, headers)


IMPORTER = Importer(recognises, split)
