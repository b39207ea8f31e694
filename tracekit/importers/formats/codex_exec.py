"""The output of `codex exec --json`, which has no prompt, model or times."""

from collections.abc import Iterator

from tracekit.core import jsonish
from tracekit.core.jsonish import Json, as_dict, as_dicts, as_str
from tracekit.core.text import clip
from tracekit.core.transcript import Call, Message, Part
from tracekit.importers import fields
from tracekit.importers.files.inputs import Input
from tracekit.importers.formats.codex import read_usage
from tracekit.importers.importer import Found, Importer
from tracekit.importers.sessions import split_sessions
from tracekit.providers.dialects.openai_chat import read_content
from tracekit.providers.drafts import arguments, error_text, join_assistant_items
from tracekit.transcripts.logs import Log

_OPENINGS = ("thread.started", "session.created")
_EVENTS = (*_OPENINGS, "turn.started", "item.started", "item.updated", "item.completed")
_CALLS = ("command_execution", "file_change", "web_search", "_tool_call")
_NOT_ARGUMENTS = ("id", "type", "item_type", "status", "aggregated_output", "exit_code", "result", "error")


def recognises(source: Input) -> bool:
    return any(event.get("type") in _EVENTS for event in source.glimpse)


def split(source: Input) -> Iterator[Found]:
    name = None

    def session_of(event: Json) -> str | None:
        nonlocal name
        if event.get("type") in _OPENINGS or (name is None and event.get("type") in _EVENTS):
            name = as_str(event.get("thread_id") or event.get("session_id"))
        return name

    return split_sessions(source, session_of)


def _read_item(item: Json) -> list[Message]:
    kind, name = as_str(item.get("type") or item.get("item_type")), jsonish.as_text(item.get("id"))
    if kind in ("agent_message", "assistant_message"):
        return [Message("assistant", as_str(item.get("text")))]
    if kind == "reasoning":
        return [Message("assistant", parts=(Part("reasoning", as_str(item.get("text"))),))]
    if not kind.endswith(_CALLS):
        return []
    if kind == "mcp_tool_call":
        call = Call(as_str(item.get("tool")) or kind, arguments(item.get("arguments")), name)
        result = error_text(item) or read_content("tool", as_dict(item.get("result")).get("content")).message().text
    else:
        call = Call(kind, arguments({key: item[key] for key in item if key not in _NOT_ARGUMENTS}), name)
        result = as_str(item.get("aggregated_output", item.get("status")))
    answers = [] if item.get("status") == "in_progress" else [Message("tool", result, call_id=name)]
    return [Message("assistant", calls=(call,)), *answers]


def read(record: bytes) -> Log:
    log, usages = Log([]), []
    turns: list[dict[str, Json]] = [{}]
    for position, event in enumerate(as_dicts(jsonish.loads(record))):
        kind, item = as_str(event.get("type")), as_dict(event.get("item"))
        if kind == "turn.started":
            turns += [{}] * bool(turns[-1])
            log.incomplete = "its last turn never ended"
        elif kind == "turn.completed":
            usages.append(read_usage(as_dict(event.get("usage"))))
            log.incomplete = None
        elif kind == "turn.failed":
            log.incomplete = f"its last turn failed ({clip(error_text(event))})"
        elif kind.startswith("item."):
            # An item comes when it starts, changes and completes. It keeps its first place and its last state.
            turns[-1][jsonish.as_text(item.get("id", position))] = item
    for turn in turns:
        log.messages += [Message("user")] * bool(log.messages)
        for message in (message for item in turn.values() for message in _read_item(item)):
            is_new_text = message.text and log.messages and log.messages[-1].text
            log.messages[-1:] = (list if is_new_text else join_assistant_items)([*log.messages[-1:], message])
    log.usage = fields.summed(usages)
    return log


IMPORTER = Importer(recognises, split, read)
