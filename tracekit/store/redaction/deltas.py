"""Redacting a response, where a secret may be split across the deltas of a stream.

A *fragment* is the text of one delta. A *channel* is a series of fragments that a client would join into one text.
"""

import base64
import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate

from tracekit.core.grouping import grouped
from tracekit.core.wire import eventstream
from tracekit.store.redaction.edits import Edit, apply_edits
from tracekit.store.redaction.escapes import Unescaped
from tracekit.store.redaction.secrets import Secrets
from tracekit.store.redaction.structure import is_json

# The fields that carry a stream's deltas in any dialect.
_FRAGMENT = re.compile(
    rb'"(content|text|delta|arguments|partial_json|thinking|reasoning|reasoning_content|response|input'
    rb'|refusal|token|transcript|completion|generation|outputText)":\s*"([^"\\]*+(?:\\.[^"\\]*+)*+)"'
)
# Its two groups. They are read for every delta, and a number is quicker to look up than a name.
_FIELD = 1
_TEXT = 2

# The index that tells parallel deltas apart, and how far from a fragment it is looked for.
_INDEX = re.compile(rb'"(?:index|output_index|contentBlockIndex|thought)":\s*(\d+|true)')
_MAX_INDEX_DISTANCE = 1000
_HAS_PARALLEL_DELTAS = re.compile(rb'ndex":\s*[1-9]|"thought":')
_START_OF_EVENT = re.compile(rb"\n(?:data:|[{\x00])")
_START_OF_MESSAGE = re.compile(rb'"message":\s*\{[^{}]*\Z')
_MAX_ROLE_BYTES = 60

# Log probabilities spell the text out again, token by token and byte by byte, among their alternatives.
_LOGPROB_TEXT = re.compile(rb'("token":\s*")[^"\\]*+(?:\\.[^"\\]*+)*+|("bytes":\s*\[)[\d,\s]+')
_PAYLOAD_SEPARATOR = b"\n\x00"

_Channel = list[re.Match[bytes]]


def redact_response(body: bytes, secrets: Secrets) -> bytes:
    """Redact a response body, whether it is streamed or not."""
    if eventstream.is_eventstream(body):
        return _redact_eventstream(body, secrets)
    redacted = _redact_events(body, secrets)
    has_logprobs = b"ogprobs" in body  # with either case of "l"
    if has_logprobs and redacted != body:
        # This keeps each field's name, and empties its value.
        return _LOGPROB_TEXT.sub(lambda match: match[1] or match[2], redacted)
    return redacted


def _redact_eventstream(body: bytes, secrets: Secrets) -> bytes:
    """Redact an AWS event stream. Frames carry lengths and checksums, so their payloads are framed again."""
    frames = list(eventstream.frames(body))
    joined = _PAYLOAD_SEPARATOR.join([frame.wrapped or frame.payload for frame in frames])
    redacted = _redact_events(joined, secrets)
    if redacted == joined:
        # What follows the whole frames, such as a torn one, has not been searched yet.
        frames_end = sum(frame.size for frame in frames)
        return body[:frames_end] + secrets.redact(body[frames_end:])
    rebuilt = []
    for frame, payload in zip(frames, redacted.split(_PAYLOAD_SEPARATOR), strict=False):
        if frame.wrapped:
            payload = b'{"bytes":"%s"}' % base64.b64encode(payload)
        rebuilt.append(frame._replace(payload=payload).encode())
    return b"".join(rebuilt)


def _redact_events(body: bytes, secrets: Secrets) -> bytes:
    """Redact the joined text of each channel, and then the rest of the body."""
    body = apply_edits(body, _edits_of_deltas(body, secrets))
    edits = secrets.edits(body)
    if not edits:
        return body
    # A fragment of a call's arguments isn't JSON on its own, so only its channel can tell what is safe to replace.
    fragments = sorted(
        fragment.span(_TEXT) for channel in _channels(body) if _is_object(channel) for fragment in channel
    )
    return apply_edits(body, [edit for edit in edits if not edit.is_inside_one_of(fragments)])


def _edits_of_deltas(body: bytes, secrets: Secrets) -> list[Edit]:
    """Put the placeholder in the delta where a secret begins, and take the rest out of those that follow."""
    channels = list(_channels(body))
    found = [_secrets_in(channel, secrets) for channel in channels]
    if not any(found):
        return []
    edits: list[Edit] = []
    settled: set[int] = set()  # the starts of the fragments that a narrower channel has dealt with
    for channel, secrets_found in zip(channels, found, strict=True):
        rest = [fragment for fragment in channel if fragment.start() not in settled]
        if len(rest) < len(channel):
            secrets_found = _secrets_in(rest, secrets)
        new_edits = list(_split_by_fragment(secrets_found, rest))
        edits += new_edits
        if new_edits or _is_object(rest):
            settled.update(fragment.start() for fragment in rest)
    return sorted(edits)


def _secrets_in(channel: _Channel, secrets: Secrets) -> list[Edit]:
    """Return the edits of a channel's joined text, which is the content of a JSON string."""
    edits = secrets.edits(b'"%s"' % b"".join([fragment[_TEXT] for fragment in channel]))
    return [Edit(start - 1, end - 1, replacement) for start, end, replacement in edits]


def _is_object(channel: _Channel) -> bool:
    """Tell whether a channel's joined text is a JSON object."""
    text = Unescaped.json_string(b"".join([fragment[_TEXT] for fragment in channel]).decode("latin-1")).text.strip()
    return text.startswith("{") and text.endswith("}") and is_json(text)


def _split_by_fragment(edits: list[Edit], channel: _Channel) -> Iterator[Edit]:
    """Turn edits of a channel's joined text into edits of the body, with one for each fragment that they touch."""
    ends = list(accumulate(len(fragment[_TEXT]) for fragment in channel))
    for start, secret_end, replacement in edits:
        last = None
        while start < secret_end:
            index = bisect_right(ends, start)
            fragment = channel[index]
            end = min(secret_end, ends[index])
            shift = fragment.end(_TEXT) - ends[index]
            # A match may run on from one text into another, as from a thought into the answer. Each shows its loss.
            yield Edit(start + shift, end + shift, "" if last and _continues(last, fragment) else replacement)
            start = end
            last = fragment


def _continues(last: re.Match[bytes], fragment: re.Match[bytes]) -> bool:
    """Tell whether a fragment is surely a later delta of the same text as an earlier one."""
    is_later_event = _START_OF_EVENT.search(last.string, last.end(), fragment.start()) is not None
    return is_later_event and _indexes(last) == _indexes(fragment)


def _channels(body: bytes) -> Iterator[_Channel]:
    """Yield a body's channels, narrowest first: by field and index if calls may interleave, and then by field."""
    by_field: dict[bytes, _Channel] = {}
    for fragment in _FRAGMENT.finditer(body):
        by_field.setdefault(fragment[_FIELD], []).append(fragment)
    if b"delta" in by_field and b'"response.' in body:
        # In the Responses API the other fields repeat whole texts.
        by_field = {b"delta": by_field[b"delta"]}
    elif b"content" in by_field and b'"message"' in body and b'"delta"' in body:
        # Perplexity repeats the whole text so far beside each delta.
        by_field[b"content"] = [fragment for fragment in by_field[b"content"] if not _is_in_message(fragment)]
    channels = [channel for channel in by_field.values() if len(channel) > 1]
    if channels and _HAS_PARALLEL_DELTAS.search(body):
        for channel in channels:
            yield from grouped(channel, _indexes).values()
    yield from channels


def _indexes(fragment: re.Match[bytes]) -> tuple[bytes, ...]:
    """Return the indexes on a fragment's line."""
    body = fragment.string
    start, end = fragment.span()
    earliest = max(start - _MAX_INDEX_DISTANCE, 0)
    line_start = max(body.rfind(b"\n", earliest, start), earliest)
    line_end = max(body.find(b"\n", end, end + _MAX_INDEX_DISTANCE), end)
    return tuple(_INDEX.findall(body, line_start, line_end))


def _is_in_message(fragment: re.Match[bytes]) -> bool:
    start = fragment.start()
    return _START_OF_MESSAGE.search(fragment.string, max(start - _MAX_ROLE_BYTES, 0), start) is not None
