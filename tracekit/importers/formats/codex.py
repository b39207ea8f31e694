"""Codex rollouts, from ~/.codex/sessions. Each text is there twice; the `response_item` is what the model saw."""

import re
from collections.abc import Iterator

from tracekit.core import jsonish
from tracekit.core.jsonish import Json, as_dict, as_dicts, as_str
from tracekit.core.text import clip
from tracekit.core.transcript import Message, Usage
from tracekit.importers import fields
from tracekit.importers.files.inputs import Input
from tracekit.importers.importer import Found, Importer
from tracekit.importers.sessions import split_sessions
from tracekit.providers.dialects import openai_responses
from tracekit.providers.drafts import join_assistant_items
from tracekit.transcripts.logs import Log, Measures

_KINDS = ("session_meta", "response_item", "event_msg", "turn_context")
_EARLY_ITEMS = re.compile(r"message|reasoning|\w+_call(?:_output)?")
_INJECTED = re.compile(r"\s*(?:<[a-z_ ]+>|# AGENTS\.md instructions)")
# A fork copies its history at once, and no model answers this quickly.
_COPYING_SECONDS = 0.5


def _unwrapped(line: Json) -> tuple[str, Json]:
    """The first releases wrote the session and its items bare."""
    kind = as_str(line.get("type"))
    if "payload" in line:
        return kind, as_dict(line["payload"])
    if not kind and line.keys() >= {"id", "timestamp"} and line.keys() <= {"id", "timestamp", "instructions", "git"}:
        return "session_meta", line
    return "response_item" if _EARLY_ITEMS.fullmatch(kind) else kind, line


def recognises(source: Input) -> bool:
    wrapped = any("payload" in line and line.get("type") in _KINDS for line in source.glimpse)
    return wrapped or any(_unwrapped(line)[0] == "session_meta" for line in source.glimpse[:1])


def split(source: Input) -> Iterator[Found]:
    name, ancestors, follows_session = None, set[str](), False

    def session_of(line: Json) -> str | None:
        nonlocal name, follows_session
        kind, payload = _unwrapped(line)
        if kind == "session_meta":
            if not (follows_session or as_str(payload.get("id")) in ancestors):
                name = as_str(payload.get("id"))
                ancestors.clear()
            ancestors.add(as_str(payload.get("forked_from_id")))
        elif kind in _KINDS and name is None:
            name = as_str(line.get("timestamp"))
        follows_session = kind == "session_meta"
        return name

    return split_sessions(source, session_of)


def _inherited(lines: list[Json]) -> int:
    """How many of the lines a fork took over from its parent."""
    sessions = [payload for kind, payload in map(_unwrapped, lines) if kind == "session_meta"]
    names = [as_str(session.get("id")) for session in sessions]
    if not (sessions and (sessions[0].get("forked_from_id") or len(set(names)) > 1)):
        return 0
    for position, (_, payload) in enumerate(map(_unwrapped, lines)):
        # These ids are version 7 UUIDs, which begin with their time.
        turn = as_str(payload.get("turn_id"))
        if payload.get("type") == "task_started" and turn[14:15] == "7" and turn >= names[0][:13]:
            return position
    times = [fields.moment(line.get("timestamp")) or 0 for line in lines]
    return next((at for at in range(1, len(times)) if times[at] - times[at - 1] > _COPYING_SECONDS), 0)


class _Reader:
    def __init__(self, typed: set[str]) -> None:
        self.log = Log([])
        self.usages: list[Usage | None] = []
        self._typed = typed
        self._model: str | None = None
        self._total: object = None
        self._last_time: float | None = None

    def add_item(self, item: Json, at: float | None, is_inherited: bool) -> None:
        log = self.log
        for message in openai_responses.read_item(item):
            message.seeded = is_inherited and message.role != "system"
            if message.role == "user":
                message.continues |= message.text not in self._typed and bool(_INJECTED.match(message.text))
            if message.role != "assistant":
                log.add(message)
                continue
            last = log.messages[-1] if log.messages else Message("user")
            if last.role == "assistant" and last.seeded == message.seeded and not (last.text and message.text):
                [log.messages[-1]] = join_assistant_items([last, message])
                log.messages[-1].seeded = message.seeded
            else:
                log.add(message, Measures(model=self._model, started_at=self._last_time))
            measures = log.measures[len(log.messages) - 1]
            measures.ms = fields.milliseconds(measures.started_at, at)
        self._last_time = at

    def add_context(self, context: Json) -> None:
        self._model = as_str(context.get("model")) or self._model
        self.log.model = self.log.model or self._model

    def add_event(self, event: Json, is_inherited: bool) -> None:
        kind, info, log = event.get("type"), as_dict(event.get("info")), self.log
        # The same count is sent again whenever the rate limits are.
        if kind == "token_count" and info and info.get("total_token_usage") != self._total:
            self._total, last = info.get("total_token_usage"), as_dict(info.get("last_token_usage"))
            if not is_inherited:
                self.usages.append(read_usage(last))
                if log.measures and not (measures := log.measures[next(reversed(log.measures))]).usage:
                    measures.usage = self.usages[-1]
        elif kind in ("task_started", "turn_started"):
            log.incomplete = "its last turn never ended"
        elif kind == "turn_aborted":
            log.incomplete = f"its last turn was aborted ({clip(as_str(event.get('reason')))})"
        elif kind in ("task_complete", "turn_complete"):
            log.incomplete = None


def read_usage(counts: Json) -> Usage | None:
    return fields.usage(counts.get("input_tokens"), counts.get("output_tokens"), counts.get("cached_input_tokens"))


def read(record: bytes) -> Log:
    lines = as_dicts(jsonish.loads(record))
    events, inherited = list(map(_unwrapped, lines)), _inherited(lines)
    reader = _Reader({as_str(payload.get("message")) for _, payload in events if payload.get("type") == "user_message"})
    log, times = reader.log, [fields.moment(line.get("timestamp")) for line in lines]
    session = next((payload for kind, payload in events if kind == "session_meta"), {})
    if instructions := as_str(as_dict(session.get("base_instructions")).get("text") or session.get("instructions")):
        log.add(Message("system", instructions))
    for position, (kind, payload) in enumerate(events):
        if kind == "response_item":
            reader.add_item(payload, times[position], position < inherited)
        elif kind == "turn_context" and position >= inherited:
            reader.add_context(payload)
        elif kind == "event_msg":
            reader.add_event(payload, position < inherited)
    log.usage = fields.summed(reader.usages)
    log.started_at, log.seconds = fields.extent(
        at for at, event in zip(times, events, strict=True) if event[0] in _KINDS
    )
    log.client = f"codex/{version}" if (version := as_str(session.get("cli_version"))) else None
    log.git_commit = as_str(as_dict(session.get("git")).get("commit_hash")) or None
    return log


IMPORTER = Importer(recognises, split, read)
