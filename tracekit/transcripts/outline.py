"""The outline of a transcript: its display structure, from which the terminal, the browser and the HTML report draw.

The outline decides what is shown where. It knows nothing of drawing.
"""

from typing import Literal

from msgspec import Struct

from tracekit.core.transcript import Conversation, Message, Step, Transcript

# "side" is a sub-agent or a side request. "role" is a conversation named under [roles], which checks ignore.
ConversationKind = Literal["main", "side", "role"]


class Entry(Struct, frozen=True, gc=False):
    """One message, with its place in the outline."""

    position: int  # in `Transcript.messages`
    message: Message
    conversation_kind: ConversationKind
    is_under_call: bool  # it is a tool's result, which is shown under its call and not by itself
    remark: str | None  # what a text protocol made of this response

    @property
    def turn(self) -> int:
        return self.message.turn

    @property
    def conversation(self) -> int:
        """The position of its conversation in `Detail.conversations`."""
        return self.message.conversation

    @property
    def is_seeded_history(self) -> bool:
        """Whether it is a few-shot example or injected history. A system prompt is neither."""
        return self.message.seeded and self.message.role != "system"


class ConversationOutline(Struct, frozen=True):
    """One conversation, with those of its entries that are shown by themselves."""

    position: int  # in `Detail.conversations`
    kind: ConversationKind
    role: str | None  # its name under [roles]
    entries: list[Entry]


class Outline(Struct, frozen=True):
    """The display structure of a whole run."""

    entries: list[Entry]  # one for each message, so a message's position is also that of its entry
    conversations: list[ConversationOutline]  # in the order of `Detail.conversations`
    # The exchanges that gave no whole answer: they failed, were cut short, or brought no message.
    unanswered_steps: list[Step]

    @classmethod
    def of(cls, transcript: Transcript) -> "Outline":
        detail = transcript.detail
        conversations = [
            ConversationOutline(position=position, kind=_kind(conversation), role=conversation.role, entries=[])
            for position, conversation in enumerate(detail.conversations)
        ]
        result_positions = {call.result_message for message in detail.messages for call in message.calls}
        remarks = _protocol_remarks(transcript)

        entries = []
        for position, message in enumerate(detail.messages):
            conversation = conversations[message.conversation]
            entry = Entry(
                position=position,
                message=message,
                conversation_kind=conversation.kind,
                is_under_call=position in result_positions,
                remark=remarks.get(position),
            )
            entries.append(entry)
            if not entry.is_under_call:
                conversation.entries.append(entry)

        unanswered_steps = [step for step in detail.steps if step.response is None or step.ended != "whole"]
        return cls(entries=entries, conversations=conversations, unanswered_steps=unanswered_steps)

    @property
    def top_level_entries(self) -> list[Entry]:
        """The entries that are shown by themselves, of all conversations, in the order in which they appeared."""
        return [entry for entry in self.entries if not entry.is_under_call]

    @property
    def conversations_main_first(self) -> list[ConversationOutline]:
        return sorted(self.conversations, key=lambda conversation: conversation.kind != "main")

    @property
    def has_main_conversation(self) -> bool:
        return any(conversation.kind == "main" for conversation in self.conversations)

    @property
    def broken_steps(self) -> list[Step]:
        """The exchanges that failed or were cut short."""
        return [step for step in self.unanswered_steps if step.ended != "whole"]


def _kind(conversation: Conversation) -> ConversationKind:
    if conversation.main:
        return "main"
    return "role" if conversation.role else "side"


def _protocol_remarks(transcript: Transcript) -> dict[int, str]:
    """Say what a text protocol made of each response that was malformed or final, by the response's position."""
    remarks = {}
    for model_round in transcript.rounds:
        if model_round.malformed:
            remarks[model_round.message] = f"malformed: {model_round.malformed}"
        elif model_round.status:
            remarks[model_round.message] = f"final status: {model_round.status}"
    return remarks
