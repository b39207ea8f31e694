"""This module has the helpers that dialects and importers share to build provider-neutral messages."""

from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from tracekit.core import jsonish
from tracekit.core.jsonish import Json, as_count, as_dict, as_dicts, as_str
from tracekit.core.transcript import Call, Message, Part, PartKind, Role, Tool

ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
    "tool": "tool",
    "function": "tool",
}

# A longer string in an attachment is taken for its data, and only its start is kept.
_MAX_ATTACHMENT_STRING = 300
_DATA_PREVIEW_LENGTH = 48


def arguments_text(value: Any) -> str:
    """Return a call's arguments as JSON text. Missing or empty arguments become `{}`."""
    return jsonish.as_text(value) or "{}"


def make_tool(name: Any, description: Any, parameters: Any) -> Tool:
    """Make a `Tool` from wire values of any type."""
    return Tool(as_str(name), as_str(description), jsonish.as_text(parameters))


def error_text(event: Json) -> str:
    """Return the message of an error event or body, or "" if it has no error."""
    error = event.get("error")
    if not error:
        return ""
    return as_str(as_dict(error).get("message")) or jsonish.as_text(error)


def first_choice(choices: Any) -> Json | None:
    """Return the answer with index 0, or with no index, among the alternatives in one event."""
    for choice in as_dicts(choices):
        if not as_count(choice.get("index")):
            return choice
    return None


def reference(item_id: str) -> Part:
    """Make the part that stands for an item of an earlier response, which the server has kept."""
    return Part("other", f"item_reference {item_id}")


def attachment(kind: PartKind, block: Json) -> Part:
    """Make the part that describes an image or file. Its bytes stay in the stored exchange."""
    return Part(kind, jsonish.dumps(_without_data(block)))


def _without_data(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_data(item) for key, item in value.items() if key != "cache_control"}
    if isinstance(value, str) and len(value) > _MAX_ATTACHMENT_STRING:
        return f"{value[:_DATA_PREVIEW_LENGTH]}… ({len(value):,} characters)"
    return value


class MessageDraft:
    """The content blocks of one wire message, gathered by type.

    A wire message can carry tool results, and each of them becomes a message of its own.
    """

    def __init__(self, role: Role) -> None:
        self.role = role
        self.texts: list[str] = []
        self.calls: list[Call] = []
        self.parts: list[Part] = []
        self.results: list[Message] = []

    def add_result(self, content: "MessageDraft", call_id: Any, name: Any = "") -> None:
        result = content.message()
        result.call_id = as_str(call_id)
        result.name = as_str(name)
        self.results.append(result)

    def message(self) -> Message:
        """Return the message itself, without its tool results."""
        # A model's blocks can split a sentence, for example around a citation. A prompt's are separate texts.
        separator = "" if self.role == "assistant" else "\n"
        return Message(self.role, separator.join(self.texts), calls=tuple(self.calls), parts=tuple(self.parts))

    def messages(self) -> list[Message]:
        """Return the tool results and then the message itself, which is left out if it held only results."""
        has_own_content = self.texts or self.calls or self.parts
        if self.results and not has_own_content:
            return self.results
        return [*self.results, self.message()]


def join_assistant_items(messages: Iterable[Message]) -> list[Message]:
    """Merge consecutive assistant messages, for dialects that send a response's reasoning, text and calls apart."""
    joined: list[Message] = []
    for message in messages:
        if joined and message.role == "assistant" and joined[-1].role == "assistant":
            previous = joined[-1]
            joined[-1] = Message(
                "assistant",
                previous.text + message.text,
                calls=previous.calls + message.calls,
                parts=previous.parts + message.parts,
            )
        else:
            joined.append(message)
    return joined


def flag_text_beside_results(messages: list[Message]) -> list[Message]:
    """Set `continues` on the user text that follows a tool result, so that it doesn't begin a turn.

    This is for dialects whose tool results travel in user messages.
    """
    flagged = []
    follows_result = False
    for message in messages:
        if message.role == "tool":
            follows_result = True
        elif message.role == "assistant":
            follows_result = False
        elif message.role == "user" and follows_result:
            message = replace(message, continues=True)
        flagged.append(message)
    return flagged
