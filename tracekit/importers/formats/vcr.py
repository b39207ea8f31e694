"""Cassettes of vcrpy, Ruby's VCR and go-vcr, as YAML or JSON."""

import base64
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from tracekit.core.exchange import Exchange, Headers, header
from tracekit.core.jsonish import Json, as_dict, as_str
from tracekit.importers import fields
from tracekit.importers.files.inputs import Input
from tracekit.importers.files.limits import BadRecord
from tracekit.importers.importer import Found, Importer
from tracekit.importers.traffic import Gatherer, as_bytes, captured, decoded_body

_LISTS = ("interactions", "http_interactions")
_YAML_LIST = re.compile(rb"^(?:http_)?interactions:", re.M)


def _is_json(source: Input) -> bool:
    return source.head.lstrip().startswith((b"{", b"["))


def recognises(source: Input) -> bool:
    if _is_json(source):
        return any(key in one for one in source.glimpse_without_chats for key in _LISTS)
    return bool(_YAML_LIST.search(source.head))


def split(source: Input) -> Iterator[Found]:
    gatherer = Gatherer(source)
    with source.reading():
        for line, interaction in _interactions(source):
            with source.reading(line):
                request = as_dict(as_dict(interaction).get("request"))
                if not (url := as_str(request.get("uri") or request.get("url"))) or not request.get("method"):
                    raise BadRecord("an interaction needs a `request` with a `method` and a `uri`")
                gatherer.add(url, _read_interaction(interaction))
    yield from gatherer.finish()


def _interactions(source: Input) -> Iterator[tuple[int, Any]]:
    if not _is_json(source):
        from tracekit.importers.files.yaml_items import items_under

        yield from items_under(source.blocks, _LISTS)
        return
    for path, value in source.unfolded(*_LISTS):
        if path in _LISTS and (interaction := source.object(value)) is not None:
            yield value.line, interaction


def _read_interaction(interaction: Json) -> Exchange:
    request, response = as_dict(interaction.get("request")), as_dict(interaction.get("response"))
    asked, answered = _headers(request), _headers(response)
    return captured(
        request.get("method"),
        as_dict(response.get("status")).get("code") or response.get("status_code") or response.get("code"),
        started_at=_date(as_str(interaction.get("recorded_at")) or header(answered, "date")) or 0,
        request_headers=asked,
        request_pieces=[_body(request, asked)],
        response_headers=answered,
        response_body=_body(response, answered),
    )


def _date(text: str) -> float | None:
    from email.utils import parsedate_to_datetime

    with suppress(ValueError, OverflowError):
        text = parsedate_to_datetime(text).isoformat()
    return fields.moment(text)


def _headers(message: Json) -> Headers:
    return [
        (name, as_bytes(value).decode(errors="replace"))
        for name, values in as_dict(message.get("headers")).items()
        for value in (values if isinstance(values, list) else [values])
    ]


def _body(message: Json, headers: Headers) -> bytes:
    # Some projects keep JSON parsed, to be read in reviews, and vcrpy's first httpx stubs wrote `content`.
    body = next((message[key] for key in ("parsed_body", "body", "content") if message.get(key) is not None), None)
    if "parsed_body" not in message and isinstance(body, dict):
        try:
            encoded = body.get("base64_string")
            body = base64.b64decode(as_bytes(encoded)) if encoded else body.get("string", body or None)
        except ValueError:
            raise BadRecord("a body's `base64_string` is not base64") from None
    return decoded_body(as_bytes(body), headers)


IMPORTER = Importer(recognises, split)
