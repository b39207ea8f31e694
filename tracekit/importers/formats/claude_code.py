"""The importer for Claude Code's transcripts (under ~/.claude/projects) and its `--output-format stream-json`."""

import re
from collections.abc import Iterator

from tracekit.core import jsonish
from tracekit.core.jsonish import Json, as_dict, as_dicts, as_str
from tracekit.core.text import clip
from tracekit.core.transcript import Message
from tracekit.importers import fields
from tracekit.importers.files.inputs import InputFile
from tracekit.importers.importer import FoundRun, Importer
from tracekit.importers.sessions import split_sessions
from tracekit.providers.dialects import anthropic
from tracekit.providers.drafts import flag_text_beside_results
from tracekit.transcripts.logs import CallDetails, Log

# Text that Claude Code itself writes in the user's name.
_INJECTED_TEXT = re.compile(r"\s*(?:<(?:local-command-|bash-|system-reminder|task-notification)|\[Request interrupted)")
# The model that it names for a reply that no model wrote.
_SYNTHETIC_MODEL = "<synthetic>"
_TRANSCRIPT_KEYS = ("sessionId", "leafUuid", "isSnapshotUpdate")
_MAIN_THREAD = ""


def _is_message(line: Json) -> bool:
    return line.get("type") in ("user", "assistant") and "message" in line


def recognises(source: InputFile) -> bool:
    return any(
        _is_message(line)
        or ("type" in line and any(key in line for key in _TRANSCRIPT_KEYS))
        or (line.get("type") == "system" and "session_id" in line)
        for line in source.preview_without_chats
    )


def split(source: InputFile) -> Iterator[FoundRun]:
    return split_sessions(source, _SessionTracker().session_of)


class _SessionTracker:
    """The state that tells which run each line of a file belongs to."""

    def __init__(self) -> None:
        self._run_keys: dict[str, str] = {}  # by session id
        self._current_key = ""

    def session_of(self, line: Json) -> str | None:
        if not _is_message(line):
            return None
        session_id = as_str(line.get("sessionId") or line.get("session_id"))
        if session_id not in self._run_keys:
            # A resumed session takes a new id in the middle, and a sub-agent's own file has its parent's id.
            if self._current_key and (line.get("parentUuid") or line.get("isSidechain") or not session_id):
                self._run_keys[session_id] = self._current_key
            else:
                self._run_keys[session_id] = f"{session_id} {as_str(line.get('uuid'))}"
        self._current_key = self._run_keys[session_id]
        return self._current_key


class _LogBuilder:
    """A builder that turns the lines of one session into a Log. Each sub-agent's thread becomes a conversation."""

    def __init__(self) -> None:
        self.log = Log([])
        self._threads: dict[str, str] = {}  # by the uuid of a line
        self._conversations: dict[str, int] = {}  # by thread
        self._response_positions: dict[tuple[int, str], int] = {}  # by conversation and message id
        self._last_times: dict[int, float | None] = {}  # by conversation

    def add_line(self, line: Json) -> None:
        uuid = as_str(line.get("uuid"))
        if uuid and uuid in self._threads:  # the line was written twice
            return
        thread = self._thread_of(line, uuid)
        self._threads[uuid] = thread
        if not _is_message(line):
            return
        conversation = self._conversations.setdefault(thread, len(self._conversations))
        self.log.main = (self._conversations.get(_MAIN_THREAD, 0),)
        body = as_dict(line["message"])
        content = body.get("content", line["message"])
        timestamp = fields.as_timestamp(line.get("timestamp"))
        if line["type"] == "user":
            self._add_input(line, anthropic.read_content("user", content).messages(), conversation)
        else:
            response = anthropic.read_content("assistant", content).message()
            is_api_error = bool(line.get("isApiErrorMessage"))
            response.conversation = conversation
            response.seeded = is_api_error or body.get("model") == _SYNTHETIC_MODEL
            self._add_response(response, body, timestamp)
            if (conversation,) == self.log.main:
                self._note_failure(response, is_api_error)
        self._last_times[conversation] = timestamp

    def _thread_of(self, line: Json, uuid: str) -> str:
        if not line.get("isSidechain"):
            return as_str(line.get("parent_tool_use_id")) or _MAIN_THREAD
        parent_thread = self._threads.get(as_str(line.get("parentUuid")))
        return as_str(line.get("agentId")) or parent_thread or uuid or "side"

    def _note_failure(self, response: Message, is_api_error: bool) -> None:
        """Count the run as incomplete after a failed model call, until the model answers again."""
        if is_api_error:
            self.log.incomplete = f"its last model call failed ({clip(response.text)})"
        elif not response.seeded:
            self.log.incomplete = None

    def _add_input(self, line: Json, messages: list[Message], conversation: int) -> None:
        history = self.log.messages
        for message in flag_text_beside_results(messages):
            message.conversation = conversation
            if message.role == "user":
                if line.get("isMeta") or line.get("isCompactSummary") or _INJECTED_TEXT.match(message.text):
                    message.continues = True
                # A slash command that prints its own answer was never sent to the model.
                if message.text.startswith("<local-command-std") and history and history[-1].role == "user":
                    history[-1].continues = True
            history.append(message)

    def _add_response(self, response: Message, body: Json, timestamp: float | None) -> None:
        """Add one line of a response. Each content block has a line of its own, and the last has the final usage."""
        log = self.log
        next_position = len(log.messages)
        response_id = as_str(body.get("id")) or str(next_position)
        position = self._response_positions.setdefault((response.conversation, response_id), next_position)
        if position == next_position:
            started_at = self._last_times.get(response.conversation)
            log.add(response, CallDetails(model=as_str(body.get("model")) or None, started_at=started_at))
        else:
            _extend_response(log.messages[position], response)
        details = log.details[position]
        details.usage = anthropic.read_usage(body.get("usage")) or details.usage
        details.ms = fields.elapsed_ms(details.started_at, timestamp)
        if (response.conversation,) == log.main and not response.seeded:
            log.model = log.model or details.model


def _extend_response(response: Message, block: Message) -> None:
    """Add a later block to a response, without repeating text or calls that it already has."""
    if block.text != response.text:
        response.text += block.text
    response.calls += tuple(call for call in block.calls if call not in response.calls)
    response.parts += block.parts


def _apply_result(log: Log, result: Json) -> None:
    """Take the totals from the `result` line that ends stream-json output."""
    log.cost = fields.as_amount(result.get("total_cost_usd"))
    log.usage = anthropic.read_usage(result.get("usage"))
    duration_ms = fields.as_amount(result.get("duration_ms"))
    if duration_ms:
        log.seconds = duration_ms / 1000
    if result.get("is_error") is True:
        error = as_str(result.get("result") or result.get("subtype"))
        log.incomplete = f"it ended with an error ({clip(error)})"


def read(record: bytes) -> Log:
    lines = as_dicts(jsonish.loads(record))
    builder = _LogBuilder()
    log = builder.log
    for line in lines:
        builder.add_line(line)
        version = as_str(line.get("version") or line.get("claude_code_version"))
        if version:
            log.client = f"claude-code/{version}"
    timestamps = [fields.as_timestamp(line.get("timestamp")) for line in lines if _is_message(line)]
    log.started_at, log.seconds = fields.start_and_duration(timestamps)
    for line in lines:
        if line.get("type") == "result":
            _apply_result(log, line)
    return log


IMPORTER = Importer(recognises, split, read)
