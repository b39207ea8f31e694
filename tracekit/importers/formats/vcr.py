"""The importer for the cassettes of vcrpy, Ruby's VCR and go-vcr, as YAML or JSON."""

import base64
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from tracekit.core.exchange import Exchange, Headers, header
from tracekit.core.jsonish import Json, as_dict, as_str
from tracekit.importers import fields
from tracekit.importers.files.inputs import InputFile
from tracekit.importers.files.limits import BadRecord
from tracekit.importers.importer import FoundRun, Importer
from tracekit.importers.traffic import ExchangeCollector, as_bytes, captured_exchange, decode_body

_INTERACTION_KEYS = ("interactions", "http_interactions")
_INTERACTION_KEY_IN_YAML = re.compile(rb"^(?:http_)?interactions:", re.MULTILINE)
# Some projects keep JSON parsed, to be read in reviews, and vcrpy's first httpx stubs wrote `content`.
_BODY_KEYS = ("parsed_body", "body", "content")


def _is_json(source: InputFile) -> bool:
    return source.head.lstrip().startswith((b"{", b"["))


def recognises(source: InputFile) -> bool:
    if _is_json(source):
        return any(key in record for record in source.preview_without_chats for key in _INTERACTION_KEYS)
    return bool(_INTERACTION_KEY_IN_YAML.search(source.head))


def split(source: InputFile) -> Iterator[FoundRun]:
    collector = ExchangeCollector(source)
    with source.catching_bad_records():
        for line, interaction in _interactions(source):
            with source.catching_bad_records(line):
                request = as_dict(as_dict(interaction).get("request"))
                url = as_str(request.get("uri") or request.get("url"))
                if not url or not request.get("method"):
                    raise BadRecord("an interaction needs a `request` with a `method` and a `uri`")
                collector.add(url, _read_interaction(interaction))
    yield from collector.finish()


def _interactions(source: InputFile) -> Iterator[tuple[int, Any]]:
    """Yield each interaction with its line."""
    if not _is_json(source):
        # Imported late: detecting most formats loads this module, and they don't need PyYAML.
        from tracekit.importers.files.yaml_items import items_under

        yield from items_under(source.blocks, _INTERACTION_KEYS)
        return
    for path, value in source.members(*_INTERACTION_KEYS):
        if path in _INTERACTION_KEYS:
            interaction = source.parse_object(value)
            if interaction is not None:
                yield value.line, interaction


def _read_interaction(interaction: Json) -> Exchange:
    request = as_dict(interaction.get("request"))
    response = as_dict(interaction.get("response"))
    request_headers = _read_headers(request)
    response_headers = _read_headers(response)
    date = as_str(interaction.get("recorded_at")) or header(response_headers, "date")
    return captured_exchange(
        method=request.get("method"),
        status=as_dict(response.get("status")).get("code") or response.get("status_code") or response.get("code"),
        started_at=_read_date(date) or 0,
        request_headers=request_headers,
        request_pieces=[_read_body(request, request_headers)],
        response_headers=response_headers,
        response_body=_read_body(response, response_headers),
    )


def _read_date(text: str) -> float | None:
    """Read an HTTP date, or any form of time that `fields.as_timestamp` knows."""
    from email.utils import parsedate_to_datetime

    with suppress(ValueError, OverflowError):
        text = parsedate_to_datetime(text).isoformat()
    return fields.as_timestamp(text)


def _read_headers(message: Json) -> Headers:
    headers = []
    for name, values in as_dict(message.get("headers")).items():
        if not isinstance(values, list):
            values = [values]
        for value in values:
            headers.append((name, as_bytes(value).decode(errors="replace")))
    return headers


def _read_body(message: Json, headers: Headers) -> bytes:
    bodies = [message[key] for key in _BODY_KEYS if message.get(key) is not None]
    body = bodies[0] if bodies else None
    if "parsed_body" not in message and isinstance(body, dict):
        body = _unwrap_body(body)
    return decode_body(as_bytes(body), headers)


def _unwrap_body(body: Json) -> Any:
    """Take a body out of `{string: …}` or `{base64_string: …}`. Any other object is itself the body."""
    encoded = body.get("base64_string")
    if not encoded:
        return body.get("string", body or None)
    try:
        return base64.b64decode(as_bytes(encoded))
    except ValueError:
        raise BadRecord("a body's `base64_string` is not base64") from None


IMPORTER = Importer(recognises, split)
