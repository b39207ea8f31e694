"""Redacting a response, where a secret may be split across the deltas of a stream."""

import base64
import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate

from tracekit.core.wire import eventstream
from tracekit.store.redaction.secrets import Secrets
from tracekit.store.redaction.spans import PLACEHOLDER

# The fields that carry a stream's deltas in any dialect, and the index that tells parallel ones apart.
_FRAGMENT = re.compile(
    rb'"(content|text|delta|arguments|partial_json|thinking|reasoning|reasoning_content|response|input'
    rb'|refusal|token|transcript|completion|generation|outputText)":\s*"([^"\\]*+(?:\\.[^"\\]*+)*+)"'
)
_INDEX = re.compile(rb'"(?:index|output_index|contentBlockIndex|thought)":\s*(\d+|true)')
_SEVERAL_AT_ONCE = re.compile(rb'ndex":\s*[1-9]|"thought":')
# Log probabilities spell the text out again, token by token and byte by byte, among their alternatives.
_SPELLED_OUT = re.compile(rb'("token":\s*")[^"\\]*+(?:\\.[^"\\]*+)*+|("bytes":\s*\[)[\d,\s]+')
_BETWEEN_FRAMES = b"\n\x00"

_Fragments = list[re.Match[bytes]]


def redact_response(body: bytes, secrets: Secrets) -> bytes:
    if not eventstream.is_eventstream(body):
        redacted = secrets.redact(_redact_deltas(body, secrets))
        if b"ogprobs" in body and redacted != body:
            return _SPELLED_OUT.sub(lambda found: found[1] or found[2], redacted)
        return redacted
    # Frames carry lengths and checksums, so their payloads are redacted and then framed again.
    frames = list(eventstream.frames(body))
    payloads = [frame.wrapped or frame.payload for frame in frames]
    joined = _BETWEEN_FRAMES.join(payloads)
    redacted = secrets.redact(_redact_deltas(joined, secrets))
    if redacted == joined:
        whole = sum(16 + len(frame.raw_headers) + len(frame.payload) for frame in frames)
        return body[:whole] + secrets.redact(body[whole:])
    rebuilt = []
    for frame, payload in zip(frames, redacted.split(_BETWEEN_FRAMES), strict=False):
        if frame.wrapped:
            payload = b'{"bytes":"%s"}' % base64.b64encode(payload)
        rebuilt.append(frame._replace(payload=payload).encode())
    return b"".join(rebuilt)


def _redact_deltas(body: bytes, secrets: Secrets) -> bytes:
    """Put the placeholder in the delta where a secret begins, and take the rest out of those that follow."""
    edits: dict[int, tuple[int, bytes]] = {}
    for fragments in _channels(body):
        spans = secrets.find(b"".join([fragment[2] for fragment in fragments]))
        ends = list(accumulate(len(fragment[2]) for fragment in fragments)) if spans else []
        for start, stop in spans:
            replacement, first = PLACEHOLDER.encode(), bisect_right(ends, start)
            # Found in a narrower channel already. Here the next block would look like more of the key.
            if start + fragments[first].end(2) - ends[first] in edits:
                continue
            while start < stop:
                position = bisect_right(ends, start)
                shift, end = fragments[position].end(2) - ends[position], min(stop, ends[position])
                edits.setdefault(start + shift, (end + shift, replacement))
                start, replacement = end, b""
    kept, at = [], 0
    for start, (end, replacement) in sorted(edits.items()):
        kept += [body[at:start], replacement]
        at = max(at, end)
    return b"".join([*kept, body[at:]])


def _channels(body: bytes) -> Iterator[_Fragments]:
    """The runs of deltas that a client would join: by field, and where calls interleave, by index too."""
    by_field: dict[bytes, _Fragments] = {}
    for fragment in _FRAGMENT.finditer(body):
        by_field.setdefault(fragment[1], []).append(fragment)
    if b"delta" in by_field and b'"response.' in body:
        # In the Responses API the other fields repeat whole texts.
        by_field = {b"delta": by_field[b"delta"]}
    channels = [fragments for fragments in by_field.values() if len(fragments) > 1]
    if channels and _SEVERAL_AT_ONCE.search(body):
        for fragments in channels:
            by_index: dict[tuple[bytes, ...], _Fragments] = {}
            for fragment in fragments:
                line_start = max(body.rfind(b"\n", 0, fragment.start()), fragment.start() - 1000, 0)
                line_end = body.find(b"\n", fragment.end(), fragment.end() + 1000)
                indexes = _INDEX.findall(body, line_start, max(line_end, fragment.end()))
                by_index.setdefault(tuple(indexes), []).append(fragment)
            yield from by_index.values()
    yield from channels
