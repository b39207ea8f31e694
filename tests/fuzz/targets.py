"""The fuzz targets. Each feeds one spoiled input to a parser, which may raise a TracekitError and nothing else."""

import gzip
import io
import json
import tempfile
import zlib
from contextlib import suppress
from copy import deepcopy
from functools import cache
from pathlib import Path

import msgspec
import yaml
import zstandard

from tests.fuzz.mutations import spoil_bytes, spoil_json, spoil_value
from tests.importers import samples
from tests.importers.agent_samples import AGENT_SAMPLES
from tests.support.chat import said, user
from tests.support.environment import ROOT
from tests.support.forging import forged
from tests.support.traffic import chat, exchange
from tracekit.core.errors import TracekitError
from tracekit.core.settings import SecretSettings
from tracekit.core.wire import codings, eventstream
from tracekit.core.wire.events import nests_too_deep
from tracekit.exporting.chat import chat_line
from tracekit.exporting.har import har_document
from tracekit.grading.graders import load_graders
from tracekit.grading.sources import Sources
from tracekit.importers.files.inputs import InputFile
from tracekit.importers.files.limits import BadRecord
from tracekit.importers.formats import IMPORTERS, detect_format
from tracekit.importing.files import import_files
from tracekit.project.project import Project
from tracekit.providers.decoding import decode
from tracekit.record.proxy import websocket_frames
from tracekit.store.frames import Frames
from tracekit.store.pieces import cut
from tracekit.store.redaction.deltas import redact_response
from tracekit.store.redaction.secrets import Secrets
from tracekit.upkeep.verifying import verify


def _project(folder):
    return Project(Path(folder, "traces"), warn=lambda message: None)


def _read_everything(project):
    catalog = project.catalog
    for read in catalog.transcripts(catalog.runs):
        assert "could not read its" not in (read.run.incomplete or ""), read.run.incomplete
        chat_line(read)


@cache
def _seeds():
    """Return the valid inputs: the samples with tracekit's own exports of them, and the bytes of a store's file."""
    with tempfile.TemporaryDirectory() as folder:
        for name, content in samples.SAMPLES.items():
            Path(folder, name).write_bytes(content)
        project = _project(folder)
        import_files(project, [Path(folder, name) for name in ("har", "codex", "inspect")])
        catalog = project.catalog
        [file] = project.store.files()
        exports = [
            b"".join(har_document(catalog, catalog.runs[:1])),
            *map(chat_line, catalog.transcripts(catalog.runs)),
        ]
        agent_logs = map(samples.lines, AGENT_SAMPLES.values())
        return [*samples.SAMPLES.values(), *agent_logs, *exports], project.store.read(file)


def _spoiled_file(random):
    files, _ = _seeds()
    seed = random.choice(files)
    if seed.startswith(b"interactions") and random.random() < 0.7:
        return yaml.safe_dump(spoil_value(deepcopy(samples.CASSETTE), random)).encode()
    if random.random() < 0.1:
        return spoil_bytes(random.choice([gzip.compress, zstandard.compress])(seed), random)
    if random.random() < 0.75:
        return spoil_json(seed, random)
    return spoil_bytes(seed, random)


def importers(random):
    """Read a file without a store, which is twenty times quicker, and now and then as the wrong format."""
    try:
        source = InputFile("input", io.BytesIO(_spoiled_file(random)), lambda error: None)
    except BadRecord:
        return
    detected = detect_format(source) if random.random() < 0.9 else None
    importer = IMPORTERS[detected or random.choice(IMPORTERS.built_in_names)]
    for run in importer.split(source):
        if isinstance(run.record, bytes):
            msgspec.msgpack.encode(importer.read(run.record).details)


def imports(random):
    with tempfile.TemporaryDirectory() as folder, suppress(TracekitError):
        Path(folder, "input").write_bytes(_spoiled_file(random))
        project = _project(folder)
        import_files(project, [Path(folder, "input")], skip_bad=True)
        _read_everything(project)


def store(random):
    """Read a spoiled store. Spoiled bytes fail a checksum, so spoiled records are also framed with valid ones."""
    _, data = _seeds()
    if random.random() < 0.3:
        data = spoil_bytes(data, random)
    else:
        payload = b"".join(Frames(data, "seed"))
        with suppress(OverflowError, UnicodeError):
            is_typed = random.random() < 0.6
            payload = (
                msgspec.msgpack.encode(spoil_value(msgspec.msgpack.decode(payload), random))
                if is_typed
                else spoil_bytes(payload, random)
            )
        data = forged(payload)
    with tempfile.TemporaryDirectory() as folder, suppress(TracekitError):
        project = _project(folder)
        (project.store.make_folder("r") / "w.0.0.trace").write_bytes(data)
        verify(project)
        for read in project.catalog.transcripts(project.catalog.runs):
            chat_line(read)


def _frame(payload):
    headers = b"\x0b:event-type\x07\x00\x11contentBlockDelta"
    return eventstream.Frame(headers, json.dumps(payload).encode()).encode()


_DELTA = {"choices": [{"index": 0, "delta": {"content": "Hi", "tool_calls": [{"function": {"name": "f"}}]}}]}
_BLOCK = {"type": "content_block_delta", "index": 0, "delta": {"text": "Hi"}}
_STREAMS = {
    "/v1/chat/completions": b"data: %s\n\n" % json.dumps(_DELTA).encode() * 2 + b"data: [DONE]\n\n",
    "/v1/messages": b"event: content_block_delta\r\ndata: %s\r\n\r\n" % json.dumps(_BLOCK).encode() * 2,
    "/api/chat": samples.lines([{"message": said("Hi"), "done": done} for done in (False, True)]),
    "/v1beta/models/m:streamGenerateContent": samples.document(
        [{"candidates": [{"content": {"parts": [{"text": "Hi"}]}}]}] * 2
    ),
    "/model/m/converse-stream": _frame({"contentBlockIndex": 0, "delta": {"text": "Hi"}}) * 2,
}


def framings(random):
    path, body = random.choice(list(_STREAMS.items()))
    body = spoil_json(body, random)
    request = spoil_json(chat([user("a" * 130)], said("b")).request_body, random)
    assert b"".join(cut(request)) == request
    if not nests_too_deep(body):
        redact_response(body, Secrets(SecretSettings(["Hi"]), {}))
    error = decode(exchange(path, request, body)).error
    assert "could not decode" not in error or "deep" in error, error
    coding, compress = random.choice(
        [("gzip", gzip.compress), ("deflate", zlib.compress), ("zstd", zstandard.compress)]
    )
    with suppress(codings.Undecodable, codings.TooLarge):
        codings.decode_chunks([spoil_bytes(compress(body), random)], coding, 1 << 20)


def websockets(random):
    deflated = zlib.compress(b"hello" * 9, wbits=-15)
    frames = (
        b"\x01\x02he\x89\x00\x80\x83abcd\r\x0e\x0c"
        + b"\xc1%c%s" % (len(deflated), deflated)
        + b"\x82\x7e\x01\x00"
        + bytes(256)
    )
    data = spoil_bytes(frames, random)
    reader = websocket_frames.MessageReader(200)
    size = random.choice([1, 7, 1000])
    # The recorder reports a message that can't be inflated, and goes on relaying.
    with suppress(zlib.error):
        for start in range(0, len(data), size):
            assert all(len(message.data) <= message.size for message in reader.feed(data[start : start + size]))


_GRADER = b"""
scenario: [a, b-*]
category: {$fact: kind}
pass_if: 2/3
given: [tool_result_matches: 'Total (\\d+)']
checks:
  - {does_not_call_with: {tool: sh, args: {command: {$matches: 'ls\\s'}}}, turn: 3}
  - {reply_mentions_all: [{$result: '(\\d+)'}, 61], name: quotes}
  - {any: [{does_not_call: delete_*}, {not: {user_matches: yes}}], each: turn}
  - calls_match: {expected: [{name: f, arguments: {a: {$one_of: [1, 2]}}}], order: exact}
  - reply_json: {type: object, required: [a]}
  - judge: {rubric: Polite, labels: {good: pass, bad: fail}}
  - max_cost: 0.5
"""


def graders(random):
    seed = random.choice([_GRADER, _GRADER, *(path.read_bytes() for path in sorted(ROOT.glob("graders/*.yaml")))])
    if seed is _GRADER and random.random() < 0.6:
        content = json.dumps(spoil_value(yaml.safe_load(seed), random)).encode()
    else:
        content = spoil_bytes(seed, random)
    with suppress(TracekitError):
        load_graders(Sources({"main.yaml": content}, "graders"))


# Each target, and how many cases the tests give it.
TARGETS = {importers: 1000, imports: 80, store: 80, framings: 400, websockets: 400, graders: 200}
