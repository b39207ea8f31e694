"""The importer for the output of `codex exec --json`, which has no prompt, model or times."""

from collections.abc import Iterator

from tracekit.core import jsonish
from tracekit.core.gaps import NAMELESS_CALL, Gap, unknown_content
from tracekit.core.jsonish import Json, as_dict, as_dicts, as_str
from tracekit.core.transcript import Call, Message, Part, Usage
from tracekit.importers import fields
from tracekit.importers.endings import NEVER_ENDED, failed_turn
from tracekit.importers.files.inputs import InputFile
from tracekit.importers.formats.codex.calls import MISSING_SUB_AGENT, outcome_of
from tracekit.importers.formats.codex.usage import read_usage
from tracekit.importers.importer import FoundRun, Importer
from tracekit.importers.sessions import split_sessions
from tracekit.providers.dialects.openai_chat import read_content
from tracekit.providers.drafts import arguments_text, error_text, join_assistant_items
from tracekit.transcripts.logs import Log

_OPENING_EVENTS = ("thread.started", "session.created")
_EVENTS = (*_OPENING_EVENTS, "turn.started", "item.started", "item.updated", "item.completed")
_HARMLESS_EVENTS = (*_OPENING_EVENTS, "item.plan.delta", "request_user_input")
_CALL_ITEMS = ("command_execution", "file_change", "web_search", "mcp_tool_call", "collab_tool_call")
# The list of steps that the agent keeps for itself, and a warning of Codex's own.
_HARMLESS_ITEMS = ("todo_list", "error")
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
    turn_usages: list[Json] = []
    turns: list[dict[str, Json]] = [{}]  # the items of each turn, by id
    for position, event in enumerate(as_dicts(jsonish.loads(record))):
        kind = as_str(event.get("type"))
        if kind == "turn.started":
            if turns[-1]:
                turns.append({})
            log.incomplete = NEVER_ENDED
        elif kind == "turn.completed":
            turn_usages.append(as_dict(event.get("usage")))
            log.incomplete = None
        elif kind == "turn.failed":
            log.incomplete = failed_turn(error_text(event))
        elif kind == "error":
            log.incomplete = failed_turn(as_str(event.get("message")))
        elif kind == "thread.started":
            log.incomplete = NEVER_ENDED
        elif kind in ("item.started", "item.updated", "item.completed"):
            # An item comes when it starts, changes and completes. It keeps its first place and its last state.
            item = as_dict(event.get("item"))
            turns[-1][jsonish.as_text(item.get("id", position))] = item
        elif kind not in _HARMLESS_EVENTS:
            log.add_gap(unknown_content("event", kind))
    for items in turns:
        _add_turn(log, list(items.values()))
    log.usage = _total_usage(turn_usages)
    return log


def _total_usage(turn_usages: list[Json]) -> Usage | None:
    """Add up the turns' tokens. The releases that count reasoning tokens give the thread's running total instead."""
    usages: list[Usage] = []
    for counts in turn_usages:
        usage = read_usage(counts)
        if usage is None:
            continue
        if usages and "reasoning_output_tokens" in counts and _exceeds(usage, usages[-1]):
            usages.pop()
        usages.append(usage)
    return fields.total_usage(usages)


def _exceeds(usage: Usage, earlier: Usage) -> bool:
    return (usage.input or 0) > (earlier.input or 0) and (usage.output or 0) > (earlier.output or 0)


def _add_turn(log: Log, items: list[Json]) -> None:
    messages = log.messages
    if messages:
        messages.append(Message("user"))  # stands for the prompt, which the file doesn't have
    for item in items:
        for message in _read_item(item, log):
            # A second text begins a new response. Other items go on with the last one.
            if message.text and messages and messages[-1].text:
                messages.append(message)
            else:
                messages[-1:] = join_assistant_items([*messages[-1:], message])
        if item.get("type") == "collab_tool_call" and item.get("receiver_thread_ids"):
            log.add_gap(MISSING_SUB_AGENT)


def _read_item(item: Json, log: Log) -> list[Message]:
    """Read an item as messages. One that isn't understood becomes a gap in the log."""
    kind = as_str(item.get("type") or item.get("item_type"))
    if kind in ("agent_message", "assistant_message", "plan"):
        text = item.get("text")
        if isinstance(text, str):
            return [Message("assistant", text, reply="" if item.get("phase") == "commentary" else None)]
        return [Message("assistant", gaps=(Gap("unreadable", f"an item of the type {kind!r} has no text"),))]
    if kind == "reasoning":
        return [Message("assistant", parts=(Part("reasoning", as_str(item.get("text"))),))]
    if kind in _CALL_ITEMS:
        return _read_call_item(item, kind)
    if kind not in _HARMLESS_ITEMS:
        log.add_gap(unknown_content("item", kind))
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
    if kind == "mcp_tool_call" and not as_str(item.get("tool")):
        messages[0].gaps = (NAMELESS_CALL,)
    if item.get("status") != "in_progress":
        ok, exit_code = outcome_of(item)
        messages.append(Message("tool", result, call_id=call_id, ok=ok, exit_code=exit_code))
    return messages


IMPORTER = Importer(recognises, split, read)
