"""Redacting a file again. Every record and piece keeps its place, so ids and references stay as they were."""

from collections.abc import Callable
from functools import partial
from typing import Any

import msgspec
from msgspec.structs import replace

from tracekit.store.frames import MAGIC, FrameEncoder, ending
from tracekit.store.part import LIVE_LEVEL
from tracekit.store.reader import FileRecords
from tracekit.store.records import AnyRecord, Body, Opening, Source, StoredExchange
from tracekit.store.redaction.deltas import redact_response
from tracekit.store.redaction.secrets import Secrets

# Free text, in any record that has it. A recording's name is its folder's too, and stays.
_TEXT_FIELDS = ("command", "scenario", "error", "problem", "values", "facts")
_RECORDS_PER_FRAME = 32

_pack = msgspec.msgpack.Encoder().encode


def scrubbed(stored: FileRecords, secrets: Secrets) -> bytes | None:
    """The file's new content, or None where it has no secret. A torn record can't be searched, so it goes."""
    records = [_record(record, secrets) for record in stored.records]
    if records == stored.records and not (records and stored.condition == "torn"):
        return None
    encoder, starts = FrameEncoder(LIVE_LEVEL), range(0, len(records), _RECORDS_PER_FRAME)
    frames = [encoder.encode(_pack(records[start : start + _RECORDS_PER_FRAME])) for start in starts]
    roster = [(one.id, one.scenario, one.trial) for one in records if isinstance(one, Opening)]
    return b"".join([MAGIC, *frames, ending(_pack(roster))])


def _record(record: AnyRecord, secrets: Secrets) -> AnyRecord:
    changes = {name: _text(getattr(record, name), secrets) for name in _TEXT_FIELDS if hasattr(record, name)}
    if isinstance(record, Source):
        changes["body"] = _body(record.body, secrets.redact)
    elif isinstance(record, StoredExchange):
        head = partial(_head, secrets=secrets)
        changes |= {
            "route": _body(record.route, head),
            "request": _body(record.request, secrets.redact),
            "answer": _body(record.answer, head),
            "response": _body(record.response, partial(redact_response, secrets=secrets)),
        }
    return replace(record, **changes)


def _body(body: Body, redact: Callable[[bytes], bytes]) -> Body:
    return [redact(item) if isinstance(item, bytes) else item for item in body]


def _head(piece: bytes, secrets: Secrets) -> bytes:
    return _pack(_text(msgspec.msgpack.decode(piece), secrets))


def _text(value: Any, secrets: Secrets) -> Any:
    if isinstance(value, list):
        return [_text(item, secrets) for item in value]
    if isinstance(value, bytes):
        return secrets.redact(value)
    return secrets.text(value) if isinstance(value, str) else value
