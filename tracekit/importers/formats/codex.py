"""The importer for Codex rollouts, from ~/.codex/sessions.

A rollout holds each text twice. The `response_item` is the copy that the model saw, so that one is read.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tracekit.core import jsonish
from tracekit.core.jsonish import Json, as_dict, as_dicts, as_str
from tracekit.core.text import clip
from tracekit.core.transcript import Message, Usage
from tracekit.importers import fields
from tracekit.importers.files.inputs import InputFile
from tracekit.importers.importer import FoundRun, Importer
from tracekit.importers.sessions import split_sessions
from tracekit.providers.dialects import openai_responses
from tracekit.providers.drafts import join_assistant_items
from tracekit.transcripts.logs import CallDetails, Log

_LINE_KINDS = ("session_meta", "response_item", "event_msg", "turn_context")
# The first releases wrote the session and its items bare, with no `payload` around them.
_BARE_ITEM_TYPE = re.compile(r"message|reasoning|\w+_call(?:_output)?")
_BARE_SESSION_KEYS = {"id", "timestamp", "instructions", "git"}
# Text that Codex itself writes in the user's name.
_INJECTED_TEXT = re.compile(r"\s*(?:<[a-z_ ]+>|# AGENTS\.md instructions)")
# A fork copies its history at once, and no model answers this quickly.
_COPYING_SECONDS = 0.5
# A version 7 UUID begins with its time, so such ids sort by time.
_UUID_TIME = slice(0, 13)
_UUID_VERSION = slice(14, 15)


class _Line(NamedTuple):
    """One line of a rollout, in the same shape for every release."""

    kind: str
    payload: Json
    timestamp: float | None


def _unwrap(line: Json) -> tuple[str, Json]:
    """Return the kind and the payload of a line, even of one that an early release wrote bare."""
    kind = as_str(line.get("type"))
    if "payload" in line:
        return kind, as_dict(line["payload"])
    if not kind and "id" in line and "timestamp" in line and line.keys() <= _BARE_SESSION_KEYS:
        return "session_meta", line
    if _BARE_ITEM_TYPE.fullmatch(kind):
        return "response_item", line
    return kind, line


def recognises(source: InputFile) -> bool:
    if not source.preview:
        return False
    first_kind, _ = _unwrap(source.preview[0])
    if first_kind == "session_meta":
        return True
    return any("payload" in line and line.get("type") in _LINE_KINDS for line in source.preview)


def split(source: InputFile) -> Iterator[FoundRun]:
    return split_sessions(source, _SessionTracker().session_of)


class _SessionTracker:
    """The state that tells which session each line of a file belongs to.

    A fork copies the `session_meta` lines of its ancestors, and those begin no new session.
    """

    def __init__(self) -> None:
        self._session_id: str | None = None
        self._ancestor_ids: set[str] = set()
        self._follows_session_meta = False

    def session_of(self, line: Json) -> str | None:
        kind, payload = _unwrap(line)
        if kind == "session_meta":
            session_id = as_str(payload.get("id"))
            is_copied = self._follows_session_meta or session_id in self._ancestor_ids
            if not is_copied:
                self._session_id = session_id
                self._ancestor_ids.clear()
            self._ancestor_ids.add(as_str(payload.get("forked_from_id")))
        elif kind in _LINE_KINDS and self._session_id is None:
            self._session_id = as_str(line.get("timestamp"))
        self._follows_session_meta = kind == "session_meta"
        return self._session_id


def _count_inherited(lines: list[_Line], sessions: list[Json]) -> int:
    """Count the lines at the start that a fork copied from its parent. `sessions` are the `session_meta` payloads."""
    if not sessions:
        return 0
    session_ids = [as_str(session.get("id")) for session in sessions]
    is_fork = sessions[0].get("forked_from_id") or len(set(session_ids)) > 1
    if not is_fork:
        return 0
    # The fork's own lines begin with the first turn that started after the fork did.
    forked_at = session_ids[0][_UUID_TIME]
    for position, line in enumerate(lines):
        turn_id = as_str(line.payload.get("turn_id"))
        if line.payload.get("type") == "task_started" and turn_id[_UUID_VERSION] == "7" and turn_id >= forked_at:
            return position
    # Without such ids, they begin after the first pause.
    times = [line.timestamp or 0 for line in lines]
    for position in range(1, len(times)):
        if times[position] - times[position - 1] > _COPYING_SECONDS:
            return position
    return 0


class _LogBuilder:
    """A builder that turns the lines of one session into a Log."""

    def __init__(self, typed_texts: set[str]) -> None:
        """`typed_texts` are the messages that the user is known to have typed."""
        self.log = Log([])
        self.usages: list[Usage | None] = []
        self._typed_texts = typed_texts
        self._model: str | None = None
        self._total_tokens: object = None
        self._last_time: float | None = None

    def add_item(self, item: Json, timestamp: float | None, is_inherited: bool) -> None:
        for message in openai_responses.read_item(item):
            message.seeded = is_inherited and message.role != "system"
            if message.role == "user" and message.text not in self._typed_texts and _INJECTED_TEXT.match(message.text):
                message.continues = True
            if message.role == "assistant":
                self._add_response(message, timestamp)
            else:
                self.log.add(message)
        self._last_time = timestamp

    def _add_response(self, message: Message, timestamp: float | None) -> None:
        log = self.log
        if log.messages and _is_same_response(log.messages[-1], message):
            [joined] = join_assistant_items([log.messages[-1], message])
            joined.seeded = message.seeded
            log.messages[-1] = joined
        else:
            log.add(message, CallDetails(model=self._model, started_at=self._last_time))
        details = log.details[len(log.messages) - 1]
        details.ms = fields.elapsed_ms(details.started_at, timestamp)

    def add_turn_context(self, context: Json) -> None:
        self._model = as_str(context.get("model")) or self._model
        self.log.model = self.log.model or self._model

    def add_event(self, event: Json, is_inherited: bool) -> None:
        kind = event.get("type")
        if kind == "token_count":
            self._add_token_count(as_dict(event.get("info")), is_inherited)
        elif kind in ("task_started", "turn_started"):
            self.log.incomplete = "its last turn never ended"
        elif kind == "turn_aborted":
            self.log.incomplete = f"its last turn was aborted ({clip(as_str(event.get('reason')))})"
        elif kind in ("task_complete", "turn_complete"):
            self.log.incomplete = None

    def _add_token_count(self, info: Json, is_inherited: bool) -> None:
        # The same count is sent again whenever the rate limits are.
        if not info or info.get("total_token_usage") == self._total_tokens:
            return
        self._total_tokens = info.get("total_token_usage")
        if is_inherited:
            return
        usage = read_usage(as_dict(info.get("last_token_usage")))
        self.usages.append(usage)
        if self.log.details:
            latest = next(reversed(self.log.details.values()))
            latest.usage = latest.usage or usage


def _is_same_response(previous: Message, message: Message) -> bool:
    """Tell whether an assistant item goes on with the previous message. A second text begins a new response."""
    return previous.role == "assistant" and previous.seeded == message.seeded and not (previous.text and message.text)


def read_usage(counts: Json) -> Usage | None:
    return fields.make_usage(
        input=counts.get("input_tokens"),
        output=counts.get("output_tokens"),
        cache_read=counts.get("cached_input_tokens"),
    )


def _read_line(line: Json) -> _Line:
    kind, payload = _unwrap(line)
    return _Line(kind, payload, fields.as_timestamp(line.get("timestamp")))


def read(record: bytes) -> Log:
    lines = [_read_line(line) for line in as_dicts(jsonish.loads(record))]
    sessions = [line.payload for line in lines if line.kind == "session_meta"]
    session = sessions[0] if sessions else {}
    inherited_lines = _count_inherited(lines, sessions)
    typed_texts = {as_str(line.payload.get("message")) for line in lines if line.payload.get("type") == "user_message"}

    builder = _LogBuilder(typed_texts)
    log = builder.log
    instructions = as_str(as_dict(session.get("base_instructions")).get("text") or session.get("instructions"))
    if instructions:
        log.add(Message("system", instructions))
    for position, line in enumerate(lines):
        is_inherited = position < inherited_lines
        if line.kind == "response_item":
            builder.add_item(line.payload, line.timestamp, is_inherited)
        elif line.kind == "turn_context" and not is_inherited:
            builder.add_turn_context(line.payload)
        elif line.kind == "event_msg":
            builder.add_event(line.payload, is_inherited)

    log.usage = fields.total_usage(builder.usages)
    timestamps = [line.timestamp for line in lines if line.kind in _LINE_KINDS]
    log.started_at, log.seconds = fields.start_and_duration(timestamps)
    version = as_str(session.get("cli_version"))
    log.client = f"codex/{version}" if version else None
    log.git_commit = as_str(as_dict(session.get("git")).get("commit_hash")) or None
    return log


IMPORTER = Importer(recognises, split, read)
