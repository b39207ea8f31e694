"""Redacting a response, where a secret may be split across the deltas of a stream.

A *fragment* is the text of one delta. A *channel* is a series of fragments that a client would join into one text.
"""

import base64
import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate

from tracekit.core.transcript import PLACEHOLDER
from tracekit.core.wire import eventstream
from tracekit.store.redaction.secrets import Secrets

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

# Log probabilities spell the text out again, token by token and byte by byte, among their alternatives.
_LOGPROB_TEXT = re.compile(rb'("token":\s*")[^"\\]*+(?:\\.[^"\\]*+)*+|("bytes":\s*\[)[\d,\s]+')
_PAYLOAD_SEPARATOR = b"\n\x00"

_Channel = list[re.Match[bytes]]
# Changes to a body. For each start, they give the end of the bytes to replace, and the replacement.
_Edits = dict[int, tuple[int, bytes]]


def redact_response(body: bytes, secrets: Secrets) -> bytes:
    """Redact a response body, whether it is streamed or not."""
    if eventstream.is_eventstream(body):
        return _redact_eventstream(body, secrets)
    redacted = secrets.redact(_redact_deltas(body, secrets))
    has_logprobs = b"ogprobs" in body  # with either case of "l"
    if has_logprobs and redacted != body:
        # This keeps each field's name, and empties its value.
        return _LOGPROB_TEXT.sub(lambda match: match[1] or match[2], redacted)
    return redacted


def _redact_eventstream(body: bytes, secrets: Secrets) -> bytes:
    """Redact an AWS event stream. Frames carry lengths and checksums, so their payloads are framed again."""
    frames = list(eventstream.frames(body))
    joined = _PAYLOAD_SEPARATOR.join([frame.wrapped or frame.payload for frame in frames])
    redacted = secrets.redact(_redact_deltas(joined, secrets))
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


def _redact_deltas(body: bytes, secrets: Secrets) -> bytes:
    """Put the placeholder in the delta where a secret begins, and take the rest out of those that follow."""
    edits: _Edits = {}
    for channel in _channels(body):
        _add_edits(edits, channel, secrets)
    kept = []
    position = 0
    for start, (end, replacement) in sorted(edits.items()):
        kept += [body[position:start], replacement]
        position = max(position, end)
    kept.append(body[position:])
    return b"".join(kept)


def _add_edits(edits: _Edits, channel: _Channel, secrets: Secrets) -> None:
    """Find the secrets in a channel's joined text, and add an edit for each fragment that holds some of one."""
    texts = [fragment[_TEXT] for fragment in channel]
    spans = secrets.find(b"".join(texts))
    if not spans:
        return
    # Where each fragment ends in the joined text, and what to add to a position in it to get that in the body.
    ends = list(accumulate(map(len, texts)))
    shifts = [fragment.end(_TEXT) - end for fragment, end in zip(channel, ends, strict=True)]
    for start, secret_end in spans:
        # It was found in a narrower channel already. Here the next block would look like more of the key.
        if start + shifts[bisect_right(ends, start)] in edits:
            continue
        replacement = PLACEHOLDER.encode()
        while start < secret_end:
            index = bisect_right(ends, start)
            end = min(secret_end, ends[index])
            edits.setdefault(start + shifts[index], (end + shifts[index], replacement))
            start = end
            replacement = b""


def _channels(body: bytes) -> Iterator[_Channel]:
    """Yield a body's channels, narrowest first: by field and index if calls may interleave, and then by field."""
    by_field: dict[bytes, _Channel] = {}
    for fragment in _FRAGMENT.finditer(body):
        by_field.setdefault(fragment[_FIELD], []).append(fragment)
    if b"delta" in by_field and b'"response.' in body:
        # In the Responses API the other fields repeat whole texts.
        by_field = {b"delta": by_field[b"delta"]}
    channels = [channel for channel in by_field.values() if len(channel) > 1]
    if channels and _HAS_PARALLEL_DELTAS.search(body):
        for channel in channels:
            yield from _split_by_index(channel, body)
    yield from channels


def _split_by_index(channel: _Channel, body: bytes) -> list[_Channel]:
    """Group a channel's fragments by the indexes on their lines."""
    by_index: dict[tuple[bytes, ...], _Channel] = {}
    for fragment in channel:
        start, end = fragment.span()
        line_start = max(body.rfind(b"\n", 0, start), start - _MAX_INDEX_DISTANCE, 0)
        line_end = max(body.find(b"\n", end, end + _MAX_INDEX_DISTANCE), end)
        indexes = _INDEX.findall(body, line_start, line_end)
        by_index.setdefault(tuple(indexes), []).append(fragment)
    return list(by_index.values())
