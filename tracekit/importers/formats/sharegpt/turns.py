"""Reading the turns of a ShareGPT conversation as messages."""

from typing import Any

from tracekit.core import jsonish
from tracekit.core.gaps import EVERYTHING, unknown_content
from tracekit.core.jsonish import Json, as_str
from tracekit.core.transcript import Message, Part, Role
from tracekit.importers import fields
from tracekit.importers.formats import omissions
from tracekit.importers.formats.sharegpt import markup
from tracekit.providers.dialects import openai_chat
from tracekit.providers.drafts import MessageDraft
from tracekit.transcripts.logs import Log

_ROLES: dict[str, Role] = {
    "system": "system",
    "human": "user",
    "user": "user",
    "gpt": "assistant",
    "assistant": "assistant",
    "chatgpt": "assistant",
    "bing": "assistant",
    "bard": "assistant",
    "model": "assistant",
    "function_call": "assistant",
    "tool_call": "assistant",
    "observation": "tool",
    "tool": "tool",
    "function": "tool",
    "function_response": "tool",
    "tool_response": "tool",
}
_CALLING_SPEAKERS = ("function_call", "tool_call")
_READ_KEYS = {"from", "value", "role", "content", "name", "tool_calls", "tool_call_id", "reasoning_content"}
# Weights for training, and the other renderings of `value` that ShareGPT's own dumps have.
_HARMLESS_KEYS = {"weight", "loss", "train", "training", "text", "markdown", "id", "timestamp"}


def add_turn(log: Log, turn: Json) -> None:
    written_speaker = fields.first_present(turn, "from", "role")
    speaker = as_str(written_speaker).lower().replace("-", "_")
    role = _ROLES.get(speaker)
    value = fields.first_present(turn, "value", "content")
    if role is None:
        log.add_gap(unknown_content("role", written_speaker, EVERYTHING))
        return
    if role == "assistant":
        messages = [_read_response(turn, value, is_call=speaker in _CALLING_SPEAKERS)]
    elif role != "system" and markup.is_tagged_result(as_str(value)):
        messages = markup.read_tagged_results(value)
    elif role == "tool":
        messages = _read_results(turn, value, log.messages[-1] if log.messages else None)
    else:
        messages = [_read_blocks(role, value).message()]
    for key in turn:
        if turn[key] and key not in _READ_KEYS and key not in _HARMLESS_KEYS:
            messages[-1].gaps += (unknown_content("field", key),)
    log.messages += messages


def _read_blocks(role: Role, value: Any) -> MessageDraft:
    if isinstance(value, list):
        return openai_chat.read_content(role, value)
    draft = MessageDraft(role)
    omissions.add_text(draft, value)
    return draft


def _read_response(turn: Json, value: Any, is_call: bool) -> Message:
    draft = MessageDraft("assistant")
    if as_str(turn.get("reasoning_content")):
        draft.add(Part("reasoning", turn["reasoning_content"]))
    if is_call:
        markup.add_function_call_turn(draft, value)
    elif isinstance(value, str):
        markup.add_response_text(draft, value)
    elif value is not None or not turn.get("tool_calls"):
        draft.extend(_read_blocks("assistant", value))
    if turn.get("tool_calls"):
        markup.add_calls(draft, turn["tool_calls"])
    return draft.message()


def _read_results(turn: Json, value: Any, previous: Message | None) -> list[Message]:
    """Read an observation. After parallel calls, it may be a list with an item for each."""
    call_id = as_str(turn.get("tool_call_id"))
    name = as_str(turn.get("name"))
    call_count = len(previous.calls) if previous else 0
    if call_count > 1 and not (call_id or name):
        items = fields.as_list(value)
        if len(items) == call_count:
            return [Message("tool", jsonish.as_text(item)) for item in items]
    return [Message("tool", jsonish.as_text(value), call_id=call_id, name=name)]
