"""Claude Code: the transcripts under ~/.claude/projects, and the output of `--output-format stream-json`."""

import re
from collections.abc import Iterator

from tracekit.core import jsonish
from tracekit.core.jsonish import Json, as_dict, as_dicts, as_str
from tracekit.core.text import clip
from tracekit.core.transcript import Message
from tracekit.importers import fields
from tracekit.importers.files.inputs import Input
from tracekit.importers.importer import Found, Importer
from tracekit.importers.sessions import split_sessions
from tracekit.providers.dialects import anthropic
from tracekit.providers.drafts import flag_text_beside_results
from tracekit.transcripts.logs import Log, Measures

# What the program itself writes in the user's name.
_NOT_TYPED = re.compile(r"\s*(?:<(?:local-command-|bash-|system-reminder|task-notification)|\[Request interrupted)")
# The model that it names for a reply that no model wrote.
_SYNTHETIC = "<synthetic>"


def _is_message(line: Json) -> bool:
    return line.get("type") in ("user", "assistant") and "message" in line


def recognises(source: Input) -> bool:
    return any(
        _is_message(line)
        or ("type" in line and not line.keys().isdisjoint(("sessionId", "leafUuid", "isSnapshotUpdate")))
        or (line.get("type") == "system" and "session_id" in line)
        for line in source.glimpse_without_chats
    )


def split(source: Input) -> Iterator[Found]:
    names: dict[str, str] = {}  # by session id
    latest = ""

    def session_of(line: Json) -> str | None:
        nonlocal latest
        if not _is_message(line):
            return None
        session = as_str(line.get("sessionId") or line.get("session_id"))
        if session not in names:
            # A resumed session takes a new id in the middle, and a sub-agent's own file has its parent's.
            goes_on = latest and (line.get("parentUuid") or line.get("isSidechain") or not session)
            names[session] = latest if goes_on else f"{session} {as_str(line.get('uuid'))}"
        latest = names[session]
        return latest

    return split_sessions(source, session_of)


class _Reader:
    def __init__(self) -> None:
        self.log = Log([])
        self._threads: dict[str, str] = {}  # by the uuid of a line
        self._conversations: dict[str, int] = {}
        self._responses: dict[tuple[int, str], int] = {}  # by conversation and message id: the position
        self._last_times: dict[int, float | None] = {}

    def add(self, line: Json) -> None:
        uuid, body = as_str(line.get("uuid")), as_dict(line.get("message"))
        if uuid and uuid in self._threads:
            return
        thread = as_str(line.get("parent_tool_use_id"))
        if line.get("isSidechain"):
            thread = as_str(line.get("agentId")) or self._threads.get(as_str(line.get("parentUuid"))) or uuid or "side"
        self._threads[uuid] = thread
        if not _is_message(line):
            return
        conversation = self._conversations.setdefault(thread, len(self._conversations))
        self.log.main = self._conversations.get("", 0)
        content, at = body.get("content", line["message"]), fields.moment(line.get("timestamp"))
        if line["type"] == "user":
            self._add_input(line, anthropic.read_content("user", content).messages(), conversation)
        else:
            said = anthropic.read_content("assistant", content).message()
            said.conversation = conversation
            said.seeded = body.get("model") == _SYNTHETIC or bool(line.get("isApiErrorMessage"))
            self._add_response(said, body, at)
            if conversation == self.log.main and (line.get("isApiErrorMessage") or not said.seeded):
                self.log.incomplete = f"its last model call failed ({clip(said.text)})" if said.seeded else None
        self._last_times[conversation] = at

    def _add_input(self, line: Json, messages: list[Message], conversation: int) -> None:
        earlier = self.log.messages
        for message in flag_text_beside_results(messages):
            message.conversation = conversation
            if message.role == "user":
                is_injected = line.get("isMeta") or line.get("isCompactSummary") or _NOT_TYPED.match(message.text)
                message.continues |= bool(is_injected)
                # A slash command that prints its own answer was never put to the model.
                if message.text.startswith("<local-command-std") and earlier and earlier[-1].role == "user":
                    earlier[-1].continues = True
            earlier.append(message)

    def _add_response(self, said: Message, body: Json, at: float | None) -> None:
        """Each block of a response has a line of its own, and the last has the final usage."""
        log, name = self.log, as_str(body.get("id"))
        position = self._responses.setdefault((said.conversation, name or str(len(log.messages))), len(log.messages))
        if position == len(log.messages):
            log.add(said, Measures(model=as_str(body.get("model")) or None))
            log.measures[position].started_at = self._last_times.get(said.conversation)
        else:
            whole = log.messages[position]
            whole.text += said.text if said.text != whole.text else ""
            whole.calls += tuple(call for call in said.calls if call not in whole.calls)
            whole.parts += said.parts
        measures = log.measures[position]
        measures.usage = anthropic.read_usage(body.get("usage")) or measures.usage
        measures.ms = fields.milliseconds(measures.started_at, at)
        if said.conversation == log.main and not said.seeded:
            log.model = log.model or measures.model


def read(record: bytes) -> Log:
    lines, reader = as_dicts(jsonish.loads(record)), _Reader()
    log = reader.log
    for line in lines:
        reader.add(line)
        if version := as_str(line.get("version") or line.get("claude_code_version")):
            log.client = f"claude-code/{version}"
    log.started_at, log.seconds = fields.extent(
        fields.moment(one.get("timestamp")) for one in lines if _is_message(one)
    )
    for result in (line for line in lines if line.get("type") == "result"):
        log.cost, log.usage = fields.amount(result.get("total_cost_usd")), anthropic.read_usage(result.get("usage"))
        if ms := fields.amount(result.get("duration_ms")):
            log.seconds = ms / 1000
        if result.get("is_error") is True:
            log.incomplete = f"it ended with an error ({clip(as_str(result.get('result') or result.get('subtype')))})"
    return log


IMPORTER = Importer(recognises, split, read)
