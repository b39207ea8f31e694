"""Redacting a stored file again. Every record and piece keeps its place, so ids and references stay as they were."""

from collections.abc import Callable
from functools import partial
from typing import Any

import msgspec
from msgspec.structs import replace

from tracekit.store.frames import FIRST_LINES, FrameEncoder, encode_ending
from tracekit.store.reader import FileRecords
from tracekit.store.records import AnyRecord, Body, Changes, Header, Label, Opening, Source, StoredExchange
from tracekit.store.redaction.deltas import redact_response
from tracekit.store.redaction.secrets import Secrets
from tracekit.store.redaction.workspaces import redact_diff, redact_verification, redact_workspace
from tracekit.store.segment import LIVE_LEVEL

# The fields of free text, in any record that has them. A recording's name is its folder's too, so it stays.
_TEXT_FIELDS = ("command", "scenario", "repeated_as", "error", "problem", "values", "facts")
_RECORDS_PER_FRAME = 32

_pack = msgspec.msgpack.Encoder().encode


def scrub_file(stored: FileRecords, secrets: Secrets) -> bytes | None:
    """Return a file's new content, or None if it holds no secret. A torn record can't be searched, so it is dropped."""
    # What a scrub hides is lost for good, and nobody is waiting for it.
    secrets = secrets.refusing_timeouts()
    records = [_redact_record(record, secrets) for record in stored.records]
    drops_torn_record = bool(records) and stored.condition == "torn"
    if records == stored.records and not drops_torn_record:
        return None
    return _encode_file(records)


def _encode_file(records: list[AnyRecord]) -> bytes:
    encoder = FrameEncoder(LIVE_LEVEL)
    header = records[0]
    blocks = [FIRST_LINES[header.format if isinstance(header, Header) else 1]]
    for start in range(0, len(records), _RECORDS_PER_FRAME):
        blocks.append(encoder.encode(_pack(records[start : start + _RECORDS_PER_FRAME])))
    roster = [(record.id, record.scenario, record.trial) for record in records if isinstance(record, Opening)]
    blocks.append(encode_ending(_pack(roster)))
    return b"".join(blocks)


def _redact_record(record: AnyRecord, secrets: Secrets) -> AnyRecord:
    changes = {
        name: _redact_value(getattr(record, name), secrets, secrets.text)
        for name in _TEXT_FIELDS
        if hasattr(record, name)
    }
    if isinstance(record, Source):
        changes["body"] = _redact_body(record.body, secrets.redact)
    elif isinstance(record, StoredExchange):
        redact_head = partial(_redact_head, secrets=secrets)
        changes["route"] = _redact_body(record.route, redact_head)
        changes["request"] = _redact_body(record.request, secrets.redact)
        changes["answer"] = _redact_body(record.answer, redact_head)
        changes["response"] = _redact_body(record.response, partial(redact_response, secrets=secrets))
    elif isinstance(record, Opening) and record.workspace:
        changes["workspace"] = redact_workspace(record.workspace, secrets)
    elif isinstance(record, Changes):
        changes["diff"] = redact_diff(record.diff, secrets)
    if isinstance(record, Changes | Label) and record.verification:
        changes["verification"] = redact_verification(record.verification, secrets)
    return replace(record, **changes)


def _redact_body(body: Body, redact: Callable[[bytes], bytes]) -> Body:
    return [redact(item) if isinstance(item, bytes) else item for item in body]


def _redact_head(piece: bytes, secrets: Secrets) -> bytes:
    """Redact an exchange's `route` or `answer`, which is MessagePack."""
    return _pack(_redact_value(msgspec.msgpack.decode(piece), secrets, secrets.head_text))


def _redact_value(value: Any, secrets: Secrets, redact_text: Callable[[str], str]) -> Any:
    """Redact text or bytes, also inside lists. Any other value is returned as it is."""
    if isinstance(value, list):
        return [_redact_value(item, secrets, redact_text) for item in value]
    if isinstance(value, bytes):
        return secrets.redact(value)
    if isinstance(value, str):
        return redact_text(value)
    return value
