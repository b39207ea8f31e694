"""This module has the helpers that dialects and importers share to build provider-neutral messages."""

from collections.abc import Iterable, Mapping
from itertools import groupby
from typing import Any, Literal

from msgspec.structs import replace

from tracekit.core import jsonish
from tracekit.core.gaps import Gap, unknown_content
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
_USUAL_ORDER = ("part", "text", "call")


def read_role(name: Any, roles: Mapping[str, Role] = ROLES) -> tuple[Role, tuple[Gap, ...]]:
    """Read a message's role. One that isn't listed is shown as the user's, and is a gap."""
    role = roles.get(as_str(name))
    if role:
        return role, ()
    if name:
        return "user", (unknown_content("role", name),)
    return "user", (Gap("unknown-content", "a message has no role"),)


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


def is_reference(part: Part) -> bool:
    return part.kind == "other" and part.text.startswith(reference("").text)


def attachment(kind: PartKind, block: Json) -> Part:
    """Make the part that describes an image or file. Its bytes stay in the stored exchange."""
    return Part(kind, jsonish.dumps(_without_data(block)))


def _without_data(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_data(item) for key, item in value.items() if key != "cache_control"}
    return shortened(value) if isinstance(value, str) else value


def shortened(text: str) -> str:
    """Return a string of an attachment as a transcript keeps it."""
    if len(text) > _MAX_ATTACHMENT_STRING:
        return f"{text[:_DATA_PREVIEW_LENGTH]}… ({len(text):,} characters)"
    return text


class MessageDraft:
    """The content of one wire message, gathered in order.

    A wire message can carry tool results, and each of them becomes a message of its own.
    """

    def __init__(self, role: Role) -> None:
        self.role = role
        self.content: list[str | Call | Part] = []
        self.gaps: list[Gap] = []
        self.results: list[Message] = []

    def add(self, *content: str | Call | Part) -> None:
        self.content += content

    def extend(self, other: "MessageDraft") -> None:
        """Add the content and the gaps of another draft."""
        self.content += other.content
        self.gaps += other.gaps

    def add_fragment(self, kind: PartKind, text: str) -> None:
        """Add a streamed piece of a part, such as reasoning, which grows the part before it if that is of its kind."""
        last = self.content[-1] if self.content else None
        if isinstance(last, Part) and last.kind == kind:
            self.content[-1] = Part(kind, last.text + text)
        else:
            self.content.append(Part(kind, text))

    def add_unknown(self, noun: str, name: object, block: Json) -> None:
        """Add something of a type that isn't known. It is shown as a part, and is a gap."""
        self.content.append(attachment("other", block))
        self.gaps.append(unknown_content(noun, name))

    def add_result(self, content: "MessageDraft", call_id: Any, name: Any = "", ok: bool | None = None) -> None:
        result = content.message()
        result.call_id = as_str(call_id)
        result.name = as_str(name)
        result.ok = ok
        self.results.append(result)

    def message(self) -> Message:
        """Return the message itself, without its tool results."""
        # A model's blocks can split a sentence, for example around a citation. A prompt's are separate texts.
        separator = "" if self.role == "assistant" else "\n"
        message = Message(self.role, separator.join([item for item in self.content if isinstance(item, str)]))
        message.calls = tuple([item for item in self.content if isinstance(item, Call)])
        message.parts = tuple([item for item in self.content if isinstance(item, Part)])
        message.gaps = tuple(dict.fromkeys(self.gaps))
        if self.role == "assistant" and (message.calls or message.parts):
            message.order = _order_of(self.content)
        return message

    def messages(self) -> list[Message]:
        """Return the tool results and then the message itself, which is left out if it held only results."""
        if self.results and not self.content and not self.gaps:
            return self.results
        return [*self.results, self.message()]


def _order_of(content: list[str | Call | Part]) -> tuple[int | Literal["call", "part"], ...]:
    """Work out `Message.order`, which is empty if the content is in the usual order."""
    order: list[int | Literal["call", "part"]] = []
    for item in content:
        if not isinstance(item, str):
            order.append("call" if isinstance(item, Call) else "part")
        elif order and isinstance(order[-1], int):
            order[-1] += len(item)
        elif item:
            order.append(len(item))
    ranks = [_USUAL_ORDER.index("text" if isinstance(item, int) else item) for item in order]
    return () if ranks == sorted(ranks) else tuple(order)


def join_assistant_items(messages: Iterable[Message]) -> list[Message]:
    """Merge consecutive assistant messages, for dialects that send a response's reasoning, text and calls apart."""
    joined: list[Message] = []
    for is_assistant, group in groupby(messages, lambda message: message.role == "assistant"):
        neighbours = list(group)
        if is_assistant and len(neighbours) > 1:
            joined.append(_merged(neighbours))
        else:
            joined += neighbours
    return joined


def _merged(messages: list[Message]) -> Message:
    draft = MessageDraft("assistant")
    for message in messages:
        draft.add(*message.in_order())
        draft.gaps += message.gaps
    merged = draft.message()
    if any(message.reply is not None for message in messages):
        merged.reply = "".join(message.text if message.reply is None else message.reply for message in messages)
    return merged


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
