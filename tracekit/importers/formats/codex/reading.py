"""The reading of a stored rollout into a Log.

A rollout holds each text twice. The `response_item` is the copy that the model saw, so that one is read.
"""

import re

from msgspec import Struct
from msgspec.structs import replace

from tracekit.core import jsonish
from tracekit.core.gaps import EVERYTHING, Gap, unknown_content
from tracekit.core.jsonish import Json, as_dict, as_dicts, as_str
from tracekit.core.text import clip
from tracekit.core.transcript import Call, Message, Usage
from tracekit.importers import fields
from tracekit.importers.endings import NEVER_ENDED, ends_in_mid_turn, failed_turn
from tracekit.importers.formats.codex import calls
from tracekit.importers.formats.codex.lines import MAIN_KINDS, Line, count_inherited, gap_of, read_line
from tracekit.importers.formats.codex.usage import UsageCounter
from tracekit.providers.code_mode import SCRIPT_TOOLS
from tracekit.providers.dialects.openai_content import read_content
from tracekit.providers.dialects.openai_items import read_item
from tracekit.providers.drafts import error_text, join_assistant_items
from tracekit.transcripts.logs import CallDetails, Log

# Text that Codex itself writes in the user's name.
_HARNESS_TEXT = re.compile(
    r"\s*(?:<(?:environment_context|user_instructions|user_shell_command|user_action|turn_aborted|skill|hook_prompt"
    r"|subagent_notification|goal_context|codex_internal_context|recommended_plugins|image_resize_notice)[ >]"
    r"|# AGENTS\.md instructions|Another language model started to solve this problem|Warning: apply_patch was"
    r"|Warning: The maximum number of unified exec processes)"
)
_ANY_TAG = re.compile(r"\s*<[a-z_ ]+>")
# No model wrote these, so they make no round.
_BOOKKEEPING_ITEMS = (
    "compaction",
    "compaction_summary",
    "compaction_trigger",
    "context_compaction",
    "configuration_update",
)
# The events and items which show that another agent worked for this one.
_DELEGATIONS = ("entered_review_mode", "EnteredReviewMode")


class _Script(Struct):
    """A call of code mode, with the calls that the events say it made."""

    call_id: str
    position: int
    reported: list[Call] = []


class _LogBuilder:
    """A builder that turns the lines of one session into a Log."""

    def __init__(self, typed_texts: set[str]) -> None:
        """`typed_texts` are the messages that the user is known to have typed."""
        self.log = Log([])
        self._typed_texts = typed_texts
        self._usages: list[Usage] = []
        self._usage_counter = UsageCounter()
        self._model: str | None = None
        self._last_time: float | None = None
        self._tools: dict[str, str] = {}  # by call id
        self._call_events: dict[str, Call] = {}  # by call id
        self._scripts: list[_Script] = []
        self._has_turn_events = False
        self._is_in_turn = False
        self._failure: str | None = None  # why it has stopped, until the model answers again

    def add_inherited(self, line: Line) -> None:
        """Add a line that a fork copied from its parent, which is only prompt."""
        gap = gap_of(line)
        if gap:
            self.log.add_gap(replace(gap, hides=("prompt",)))
        elif line.kind == "response_item":
            self._add_item(line, is_inherited=True)
        elif line.kind == "event_msg" and line.payload.get("type") == "token_count":
            self._usage_counter.from_event(line.payload)

    def add(self, line: Line) -> None:
        gap = gap_of(line)
        if gap:
            self.log.add_gap(gap)
        elif line.kind == "response_item":
            self._add_item(line, is_inherited=False)
        elif line.kind == "event_msg":
            self._add_event(line.payload)
        elif line.kind == "turn_context":
            self._model = as_str(line.payload.get("model")) or self._model
        elif line.kind == "token_usage_record":
            self._add_usage(self._usage_counter.from_record(line.payload))
        elif line.kind == "compacted":
            self._add_harness_text(line.payload.get("message"))
        elif line.kind == "inter_agent_communication":
            self._add_harness_text(line.payload.get("content"))

    def _add_harness_text(self, content: object) -> None:
        if content:
            self.log.add(Message("user", read_content("user", content).message().text, continues=True))

    def _add_item(self, line: Line, *, is_inherited: bool) -> None:
        item = line.payload
        if item.get("type") == "agent_message":  # from another agent
            self._add_harness_text([block for block in as_dicts(item.get("content")) if "text" in block])
            return
        for message in [] if item.get("type") in _BOOKKEEPING_ITEMS else read_item(item):
            if not is_inherited and _has_unknown_author(message, item):
                self.log.add_gap(replace(message.gaps[-1], hides=EVERYTHING))
                continue
            message.seeded = is_inherited and message.role != "system"
            if message.role == "assistant":
                self._add_response(message, line.timestamp)
                continue
            if message.role == "user":
                message.continues = message.continues or self._is_from_harness(message, item)
            elif message.role == "tool":
                calls.set_outcome_from_text(message, self._tools.get(message.call_id, ""))
            self.log.add(message)
        self._last_time = line.timestamp

    def _is_from_harness(self, message: Message, item: Json) -> bool:
        texts = [message.text, *(as_str(block.get("text")) for block in as_dicts(item.get("content")))]
        if self._typed_texts.intersection(filter(None, texts)):
            return False
        # Where the events say what was typed, any other tagged text is Codex's.
        return bool(_HARNESS_TEXT.match(message.text) or (self._typed_texts and _ANY_TAG.match(message.text)))

    def _add_response(self, message: Message, timestamp: float | None) -> None:
        log = self.log
        if log.messages and _is_same_response(log.messages[-1], message):
            [joined] = join_assistant_items([log.messages[-1], message])
            joined.seeded = message.seeded
            log.messages[-1] = joined
        else:
            log.add(message, CallDetails(model=self._model, started_at=self._last_time))
        position = len(log.messages) - 1
        details = log.details[position]
        details.ms = fields.elapsed_ms(details.started_at, timestamp)
        self._tools |= {call.id: call.name for call in message.calls if not call.nested}
        if message.seeded:
            return
        self._failure = None
        log.model = self._model or log.model
        for call in message.calls:
            if call.name in SCRIPT_TOOLS and not call.nested:
                self._scripts.append(_Script(call.id, position))
            elif call.name.endswith(("spawn_agent", "spawn_agents_on_csv")):
                log.add_gap(calls.MISSING_SUB_AGENT)

    def _add_event(self, event: Json) -> None:
        kind = event.get("type")
        if kind == "token_count":
            self._add_usage(self._usage_counter.from_event(event))
        elif kind in ("task_started", "turn_started"):
            self._has_turn_events = True
            self._is_in_turn = True
            self._failure = None
        elif kind in ("task_complete", "turn_complete"):
            self._has_turn_events = True
            self._is_in_turn = False
            if event.get("error"):
                self._failure = failed_turn(error_text(event))
        elif kind == "turn_aborted":
            self._is_in_turn = False
            self._failure = f"its last turn was aborted ({clip(as_str(event.get('reason')))})"
        elif kind == "error" and (self._is_in_turn or not self._has_turn_events):
            self._failure = failed_turn(as_str(event.get("message")))
        elif kind == "model_reroute":
            self._model = as_str(event.get("to_model")) or self._model
        elif kind in _DELEGATIONS or as_dict(event.get("item")).get("type") in _DELEGATIONS:
            self.log.add_gap(calls.MISSING_SUB_AGENT)
        else:
            self._add_call_event(event)

    def _add_call_event(self, event: Json) -> None:
        call = calls.read_call_event(event)
        if call is None or (call.id and call.id in self._call_events):
            return
        self._call_events[call.id] = call
        if call.id not in self._tools and self._scripts:
            self._scripts[-1].reported.append(call)

    def _add_usage(self, usage: Usage | None) -> None:
        if usage is None:
            return
        self._usages.append(usage)
        if self.log.details:
            latest = next(reversed(self.log.details.values()))
            latest.usage = latest.usage or usage

    def finish(self) -> None:
        log = self.log
        log.model = log.model or self._model
        log.usage = fields.total_usage(self._usages)
        has_ended = not self._is_in_turn if self._has_turn_events else not ends_in_mid_turn(log.messages)
        log.incomplete = self._failure or (None if has_ended else NEVER_ENDED)
        self._apply_call_events()

    def _apply_call_events(self) -> None:
        """Give the calls what the events say. An event may come before its call's item, or long after its output."""
        log = self.log
        for message in log.messages:
            event = self._call_events.get(message.call_id) if message.role == "tool" else None
            if event and event.ok is not None:
                message.ok = event.ok
                message.exit_code = message.exit_code if event.exit_code is None else event.exit_code
        nested_ids: set[str] = set()
        for script in self._scripts:
            reported = [call for call in script.reported if call.id not in self._tools]
            nested_ids.update(call.id for call in reported)
            if reported:
                _replace_nested_calls(log.messages[script.position], script.call_id, reported)
        for call in self._call_events.values():
            if call.id not in self._tools and call.id not in nested_ids:
                log.gaps.append(Gap("missing", f"an event reports a call of {clip(call.name)} that no response has"))


def _has_unknown_author(message: Message, item: Json) -> bool:
    """Tell whether an item's type or role is unknown, so that the model may have written it or been sent it."""
    if not message.gaps:
        return False
    return message.gaps[-1] in (unknown_content("item", item.get("type")), unknown_content("role", item.get("role")))


def _replace_nested_calls(message: Message, script_id: str, reported: list[Call]) -> None:
    """Put the calls that a script made in the place of those that it spells out, which follow its own."""
    start = next(position for position, call in enumerate(message.calls) if call.id == script_id) + 1
    stop = start
    while stop < len(message.calls) and message.calls[stop].nested:
        stop += 1
    nested = calls.merge_nested_calls(list(message.calls[start:stop]), reported)
    message.calls = (*message.calls[:start], *nested, *message.calls[stop:])


def _is_same_response(previous: Message, message: Message) -> bool:
    """Tell whether an assistant item goes on with the previous message. A second text begins a new response."""
    return previous.role == "assistant" and previous.seeded == message.seeded and not (previous.text and message.text)


def _typed_texts(lines: list[Line]) -> set[str]:
    texts = set()
    for line in lines:
        item = as_dict(line.payload.get("item"))
        if line.payload.get("type") == "user_message":
            texts.add(as_str(line.payload.get("message")))
        elif item.get("type") == "UserMessage":
            texts.update(as_str(block.get("text")) for block in as_dicts(item.get("content")))
    return texts


def read(record: bytes) -> Log:
    lines = [read_line(line) for line in as_dicts(jsonish.loads(record))]
    sessions = [line.payload for line in lines if line.kind == "session_meta"]
    session = sessions[0] if sessions else {}
    inherited_lines = count_inherited(lines, sessions)

    builder = _LogBuilder(_typed_texts(lines))
    log = builder.log
    instructions = as_str(as_dict(session.get("base_instructions")).get("text") or session.get("instructions"))
    if instructions:
        log.add(Message("system", instructions))
    if session.get("history_base"):
        log.add_gap(Gap("missing", "the history that it was forked from is in another rollout", ("prompt",)))
    for line in lines[:inherited_lines]:
        builder.add_inherited(line)
    for line in lines[inherited_lines:]:
        builder.add(line)
    builder.finish()

    timestamps = [line.timestamp for line in lines if line.kind in MAIN_KINDS]
    log.started_at, log.seconds = fields.start_and_duration(timestamps)
    version = as_str(session.get("cli_version"))
    log.client = f"codex/{version}" if version else None
    log.folder = as_str(session.get("cwd")) or None
    log.git_commit = as_str(as_dict(session.get("git")).get("commit_hash")) or None
    return log
