"""The importer for the output of `codex exec --json`, which has no prompt, model or times."""

from collections.abc import Iterator

from tracekit.core import jsonish
from tracekit.core.jsonish import Json, as_dict, as_dicts, as_str
from tracekit.core.text import clip
from tracekit.core.transcript import Call, Message, Part
from tracekit.importers import fields
from tracekit.importers.files.inputs import InputFile
from tracekit.importers.formats.codex import read_usage
from tracekit.importers.importer import FoundRun, Importer
from tracekit.importers.sessions import split_sessions
from tracekit.providers.dialects.openai_chat import read_content
from tracekit.providers.drafts import arguments_text, error_text, join_assistant_items
from tracekit.transcripts.logs import Log

_OPENING_EVENTS = ("thread.started", "session.created")
_EVENTS = (*_OPENING_EVENTS, "turn.started", "item.started", "item.updated", "item.completed")
_CALL_ITEM_SUFFIXES = ("command_execution", "file_change", "web_search", "_tool_call")
# The other keys of a call's item are its arguments.
_NOT_ARGUMENTS = ("id", "type", "item_type", "status", "aggregated_output", "exit_code", "result", "error")


def recognises(source: InputFile) -> bool:
    return any(event.get("type") in _EVENTS for event in source.preview)


def split(source: InputFile) -> Iterator[FoundRun]:
    thread_id = None

    def session_of(event: Json) -> str | None:
        nonlocal thread_id
        kind = event.get("type")
        if kind in _OPENING_EVENTS or (thread_id is None and kind in _EVENTS):
            thread_id = as_str(event.get("thread_id") or event.get("session_id"))
        return thread_id

    return split_sessions(source, session_of)


def read(record: bytes) -> Log:
    log = Log([])
    usages = []
    turns: list[dict[str, Json]] = [{}]  # the items of each turn, by id
    for position, event in enumerate(as_dicts(jsonish.loads(record))):
        kind = as_str(event.get("type"))
        if kind == "turn.started":
            if turns[-1]:
                turns.append({})
            log.incomplete = "its last turn never ended"
        elif kind == "turn.completed":
            usages.append(read_usage(as_dict(event.get("usage"))))
            log.incomplete = None
        elif kind == "turn.failed":
            log.incomplete = f"its last turn failed ({clip(error_text(event))})"
        elif kind.startswith("item."):
            # An item comes when it starts, changes and completes. It keeps its first place and its last state.
            item = as_dict(event.get("item"))
            turns[-1][jsonish.as_text(item.get("id", position))] = item
    for items in turns:
        _add_turn(log.messages, list(items.values()))
    log.usage = fields.total_usage(usages)
    return log


def _add_turn(messages: list[Message], items: list[Json]) -> None:
    if messages:
        messages.append(Message("user"))  # stands for the prompt, which the file doesn't have
    for item in items:
        for message in _read_item(item):
            # A second text begins a new response. Other items go on with the last one.
            if message.text and messages and messages[-1].text:
                messages.append(message)
            else:
                messages[-1:] = join_assistant_items([*messages[-1:], message])


def _read_item(item: Json) -> list[Message]:
    kind = as_str(item.get("type") or item.get("item_type"))
    if kind in ("agent_message", "assistant_message"):
        return [Message("assistant", as_str(item.get("text")))]
    if kind == "reasoning":
        return [Message("assistant", parts=(Part("reasoning", as_str(item.get("text"))),))]
    if kind.endswith(_CALL_ITEM_SUFFIXES):
        return _read_call_item(item, kind)
    return []


def _read_call_item(item: Json, kind: str) -> list[Message]:
    """Read an item as a call and, unless it is still in progress, its result."""
    call_id = jsonish.as_text(item.get("id"))
    if kind == "mcp_tool_call":
        call = Call(as_str(item.get("tool")) or kind, arguments_text(item.get("arguments")), call_id)
        result = error_text(item) or read_content("tool", as_dict(item.get("result")).get("content")).message().text
    else:
        call_arguments = {key: value for key, value in item.items() if key not in _NOT_ARGUMENTS}
        call = Call(kind, arguments_text(call_arguments), call_id)
        result = as_str(item.get("aggregated_output", item.get("status")))
    messages = [Message("assistant", calls=(call,))]
    if item.get("status") != "in_progress":
        messages.append(Message("tool", result, call_id=call_id))
    return messages


IMPORTER = Importer(recognises, split, read)
