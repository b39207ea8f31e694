"""The run of `tests.importers.samples` in every importer's format, as a list of records that a test can alter."""

import json

from tests.importers import samples
from tests.importers.agent_samples import AGENT_SAMPLES
from tests.importers.samples import ASKED, BODIES, LINE_SAMPLES, REPLY, RESULT, URL, at, otlp

_HAR_ENTRIES = [
    {
        "startedDateTime": at(second),
        "request": {"method": "POST", "url": URL, "postData": {"text": request}},
        "response": {"status": 200, "content": {"text": response}},
    }
    for second, (request, response) in enumerate(BODIES)
]
_INTERACTIONS = [
    {
        "request": {"method": "POST", "uri": URL, "body": request},
        "response": {"status": {"code": 200}, "body": {"string": response}},
    }
    for request, response in BODIES
]


def _with(document, path, **fields):
    """Copy a document, with some fields set in the object at a path."""
    if not path:
        return document | fields
    copy = document.copy()
    copy[path[0]] = _with(document[path[0]], path[1:], **fields)
    return copy


def _blocks(words):
    return [{"type": "text", "text": words}]


def _inspect_sample():
    sample = samples.INSPECT["samples"][0]
    sample = _with(sample, ("events", 1, "output", "choices", 0), stop_reason="stop")
    for position, words in ((0, ASKED), (2, RESULT), (3, REPLY)):
        sample = _with(sample, ("messages", position), content=_blocks(words))
    return samples.INSPECT | {"samples": [sample]}


def _spans():
    reply = {"role": "assistant", "parts": [{"type": "text", "content": REPLY}], "finish_reason": "stop"}
    output_position = 3
    spans = _with(samples.GENAI_SPANS, (0, "attributes", output_position, "value"), stringValue=json.dumps([reply]))
    return otlp(*spans)


# The samples get a stop reason, and content in blocks, wherever their format can have those.
_STOPPED = {"finish_reason": "stop"}
_CHAT = _with(LINE_SAMPLES["chat"], (0, "messages", 3), content=_blocks(REPLY), **_STOPPED)
_CLAUDE_CODE = _with(samples.CLAUDE_CODE, (5, "message"), stop_reason="end_turn")
_CLAUDE_CODE_STREAM = [
    {"type": "system", "subtype": "init", "session_id": "s1", "tools": ["weather"]},
    *({"type": line["type"], "session_id": "s1", "message": line["message"]} for line in samples.CLAUDE_CODE[1:]),
    {"type": "result", "subtype": "success", "session_id": "s1", "result": REPLY, "stop_reason": "end_turn"},
]

LOG_SAMPLES = {
    "chat": _with(_CHAT, (0, "messages", 2), content=_blocks(RESULT)),
    "anthropic": [_with(samples.ANTHROPIC, ("messages", 3), stop_reason="end_turn")],
    "bare-messages": LINE_SAMPLES["bare-messages"],
    "claude-code": _with(_CLAUDE_CODE, (4, "message", "content", 0), content=_blocks(RESULT)),
    "claude-code stream": _CLAUDE_CODE_STREAM,
    "codex": samples.CODEX,
    "codex-exec": samples.CODEX_EXEC,
    "atif": [_with(samples.ATIF, ("steps", 2), extra=_STOPPED)],
    "tau2": [_with(samples.TAU2, ("simulations", 0, "messages", 5), raw_data=_STOPPED)],
    "inspect": [_inspect_sample()],
    "otel": [_spans()],
    "openinference": samples.OPENINFERENCE,
    "har": [{"log": {"version": "1.2", "entries": _HAR_ENTRIES}}],
    "vcr": [{"interactions": _INTERACTIONS}],
    **AGENT_SAMPLES,
}
