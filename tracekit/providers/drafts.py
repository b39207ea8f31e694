"""Putting neutral messages together, from the blocks that dialects and importers read."""

from collections.abc import Iterable
from typing import Any

import msgspec

from tracekit.core import jsonish
from tracekit.core.jsonish import Json, as_dict, as_str
from tracekit.core.transcript import Call, Message, Part, PartKind, Role, Tool

ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
    "tool": "tool",
    "function": "tool",
}


def arguments(value: Any) -> str:
    return jsonish.as_text(value) or "{}"


def tool(name: Any, description: Any, parameters: Any) -> Tool:
    return Tool(as_str(name), as_str(description), jsonish.as_text(parameters))


def error_text(event: Json) -> str:
    """What an error event or body says, or ""."""
    error = event.get("error")
    return as_str(as_dict(error).get("message")) or (jsonish.as_text(error) if error else "")


def reference(item_id: str) -> Part:
    """Stands for part of an earlier response, which the server has kept."""
    return Part("other", f"item_reference {item_id}")


def attachment(kind: PartKind, block: Json) -> Part:
    """Names an image or file. Its bytes stay in the stored exchange."""

    def without_data(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: without_data(item) for key, item in value.items() if key != "cache_control"}
        return f"{value[:48]}… ({len(value):,} characters)" if len(as_str(value)) > 300 else value

    return Part(kind, jsonish.dumps(without_data(block)))


class MessageDraft:
    """Gathers the blocks of one wire message, which becomes its tool results and then itself."""

    def __init__(self, role: Role) -> None:
        self.role = role
        self.texts: list[str] = []
        self.calls: list[Call] = []
        self.parts: list[Part] = []
        self.results: list[Message] = []

    def add_result(self, content: "MessageDraft", call_id: Any, name: Any = "") -> None:
        result = content.message()
        result.call_id, result.name = as_str(call_id), as_str(name)
        self.results.append(result)

    def message(self) -> Message:
        # A model's blocks split its sentences, around citations for one; a prompt's are separate texts.
        text = ("" if self.role == "assistant" else "\n").join(self.texts)
        return Message(self.role, text, calls=tuple(self.calls), parts=tuple(self.parts))

    def messages(self) -> list[Message]:
        only_results = self.results and not (self.texts or self.calls or self.parts)
        return self.results if only_results else [*self.results, self.message()]


def join_assistant_items(messages: Iterable[Message]) -> list[Message]:
    """One message for each response, where a dialect sends its reasoning, text and calls back apart."""
    joined: list[Message] = []
    for message in messages:
        if joined and message.role == joined[-1].role == "assistant":
            last = joined.pop()
            message = Message(
                "assistant",
                last.text + message.text,
                calls=last.calls + message.calls,
                parts=last.parts + message.parts,
            )
        joined.append(message)
    return joined


def flag_text_beside_results(messages: list[Message]) -> list[Message]:
    """Where results travel in user messages, the text that goes with them begins no turn."""
    marked, after_result = [], False
    for message in messages:
        after_result = message.role == "tool" or (after_result and message.role != "assistant")
        carried = after_result and message.role == "user"
        marked.append(msgspec.structs.replace(message, continues=True) if carried else message)
    return marked
