"""Reading the output of `cursor-agent --output-format stream-json` as a log."""

from tracekit.core import jsonish
from tracekit.core.gaps import EVERYTHING, unknown_content
from tracekit.core.jsonish import Json, add_counts, as_dict, as_str
from tracekit.core.transcript import Call, Message, Usage
from tracekit.importers import fields
from tracekit.importers.endings import NEVER_ENDED, failed_turn
from tracekit.importers.formats import omissions
from tracekit.importers.formats.cursor.transcript import add_blocks, read_prompt
from tracekit.importers.formats.streamed import StreamedLog
from tracekit.providers.drafts import MessageDraft
from tracekit.transcripts.logs import Log

# Reconnections, and the approval of a call that has events of its own.
_HARMLESS_EVENTS = ("connection", "retry", "interaction_query")
# News of work that an earlier call left running in the background.
_HARMLESS_SYSTEM_EVENTS = ("task_notification", "background_shell_timeout")
_CALL_SUFFIX = "ToolCall"
# A result has one of these keys, which holds its details.
_OK_BY_OUTCOME = {
    "success": True,
    "error": False,
    "failure": False,
    "rejected": False,
    "permissionDenied": False,
    "timeout": False,
    "spawnError": False,
    "fileNotFound": False,
}


def is_own_event(event: Json) -> bool:
    """Tell whether an event is one that Claude Code, whose stream is much the same, never writes."""
    if "session_id" not in event:
        return False
    kind = event.get("type")
    if kind == "system":
        return event.get("apiKeySource") in ("login", "env", "flag") and "tools" not in event
    return (kind == "tool_call" and "tool_call" in event) or (kind == "thinking" and "subtype" in event)


def read_stream(events: list[Json]) -> Log:
    reader = _StreamReader()
    for event in events:
        reader.add_event(event)
    reader.end_response()
    times = [fields.as_timestamp(event.get("timestamp_ms")) for event in events]
    reader.log.started_at, _ = fields.start_and_duration(times)
    return reader.log


class _StreamReader(StreamedLog):
    """A reader of one session's events."""

    def __init__(self) -> None:
        super().__init__()
        self._calls: dict[str, Call] = {}  # those that have no result yet, by id
        self._streamed_text = ""  # the pieces that came since the last whole message
        self._model_call_id = ""  # of the latest tool call
        # Parallel calls can finish before the next of them starts, so results wait for the end of their response.
        self._results: list[Message] = []

    def add_event(self, event: Json) -> None:
        kind = event.get("type")
        content = as_dict(event.get("message")).get("content")
        if kind == "system" and event.get("subtype") == "init":
            self.log.model = self.log.model or as_str(event.get("model")) or None
            self.log.folder = self.log.folder or as_str(event.get("cwd")) or None
            self.log.incomplete = NEVER_ENDED
        elif kind == "user":
            self.log.incomplete = NEVER_ENDED
            for message in read_prompt(content):
                self.add(message)
        elif kind == "assistant":
            self._add_words(event)
        elif kind == "thinking":
            if as_str(event.get("text")):
                self._end_answered_response()
                self.response.add_fragment("reasoning", event["text"])
        elif kind == "tool_call":
            self._add_call_event(event)
        elif kind == "result":
            self._add_totals(event)
        elif kind == "system" and event.get("subtype") in _HARMLESS_SYSTEM_EVENTS:
            pass
        elif kind not in _HARMLESS_EVENTS:
            self.log.add_gap(
                unknown_content("event", fields.join_known("/", as_str(kind), as_str(event.get("subtype"))), EVERYTHING)
            )

    def end_response(self) -> None:
        super().end_response()
        self.log.messages += self._results
        self._results = []

    def _end_answered_response(self) -> None:
        if self._results:
            self.end_response()

    def _add_words(self, event: Json) -> None:
        words = MessageDraft("assistant")
        add_blocks(words, as_dict(event.get("message")).get("content"))
        message = words.message()
        # With --stream-partial-output, the pieces of a text are followed by the whole of it.
        if "timestamp_ms" in event and "model_call_id" not in event:
            self._streamed_text += message.text
        else:
            is_repeat = bool(self._streamed_text) and self._streamed_text.strip() == message.text.strip()
            self._streamed_text = ""
            if is_repeat and not (message.calls or message.gaps):
                return
        self._end_answered_response()
        self.response.extend(words)

    def _add_call_event(self, event: Json) -> None:
        call_id = as_str(event.get("call_id"))
        name, body = _tool_and_body(as_dict(event.get("tool_call")))
        subtype = event.get("subtype")
        if subtype not in ("started", "completed"):
            self.log.add_gap(unknown_content("event", f"tool_call/{subtype}"))
            return
        self._streamed_text = ""
        if call_id not in self._calls:
            model_call_id = as_str(event.get("model_call_id"))
            if not model_call_id or model_call_id != self._model_call_id:
                self._end_answered_response()
            self._model_call_id = model_call_id
            self._start_call(name, body, call_id)
        if subtype == "completed" and self._calls.pop(call_id, None):
            self._results.append(_read_result(body.get("result"), call_id))

    def _start_call(self, name: str, body: Json, call_id: str) -> None:
        arguments = body.get("args")
        if name == "function":
            name = as_str(body.get("name"))
            arguments = body.get("arguments")
        elif name == "mcpToolCall":
            name = as_str(as_dict(arguments).get("toolName"))
            arguments = as_dict(arguments).get("args")
        elif name == "taskToolCall":
            self.log.add_gap(omissions.unseen_sub_agent(as_str(as_dict(arguments).get("description")) or name))
        call = omissions.add_call(self.response, name, arguments, call_id)
        if call:
            self._calls[call_id] = call

    def _add_totals(self, event: Json) -> None:
        log = self.log
        self.end_response()
        log.usage = fields.total_usage([log.usage, _read_usage(as_dict(event.get("usage")))])
        duration_ms = fields.as_amount(event.get("duration_ms"))
        if duration_ms:
            log.seconds = (log.seconds or 0) + duration_ms / 1000
        if event.get("subtype") == "success" and not event.get("is_error"):
            log.incomplete = None
        else:
            log.incomplete = failed_turn(as_str(event.get("result") or event.get("subtype")))


def _tool_and_body(tool_call: Json) -> tuple[str, Json]:
    """Find the key that names the tool, such as `readToolCall`, among the call's other fields."""
    for key, body in tool_call.items():
        if key == "function" or key.endswith(_CALL_SUFFIX):
            return key, as_dict(body)
    return "", {}


def _read_result(outcome: object, call_id: str) -> Message:
    result = Message("tool", jsonish.as_text(outcome), call_id=call_id)
    for key, details in as_dict(outcome).items():
        if key in _OK_BY_OUTCOME:
            result.text = jsonish.as_text(details)
            result.ok = _OK_BY_OUTCOME[key] and not as_dict(details).get("isError")
            exit_code = fields.as_exit_code(as_dict(details).get("exitCode"))
            if exit_code is not None:
                result.exit_code = exit_code
                result.ok = result.ok and exit_code == 0
    return result


def _read_usage(usage: Json) -> Usage | None:
    cache_read = usage.get("cacheReadTokens")
    cache_write = usage.get("cacheWriteTokens")
    input_tokens = add_counts(usage.get("inputTokens"), cache_read, cache_write)
    return fields.make_usage(input_tokens, usage.get("outputTokens"), cache_read=cache_read, cache_write=cache_write)
