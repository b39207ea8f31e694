"""The outline of a transcript: its display structure, from which the terminal, the browser and the HTML report draw.

The outline decides what is shown where. It knows nothing of drawing.
"""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from tracekit.core.gaps import Gap
from tracekit.core.grouping import grouped
from tracekit.core.jsonish import as_dict, as_str
from tracekit.core.text import clip, plural
from tracekit.core.transcript import Call, Conversation, Detail, Message, Part, Step, Transcript
from tracekit.transcripts.captions import describe_conversation, describe_gaps, name_conversation, unusual_stop

# "side" is a sub-agent, a stage or a side request. "role" is a conversation named under [roles], which checks ignore.
ConversationKind = Literal["main", "side", "role"]

_PLAIN_CONVERSATION = describe_conversation(Conversation(main=True))
# A sub-agent that is deeper than this is shown by itself, since there would be no room left for its text.
_MAX_NESTING = 5
_MAX_NAME_LENGTH = 40


class Entry(Struct, frozen=True, gc=False):
    """One message, with its place in the outline."""

    position: int  # in `Transcript.messages`
    message: Message
    conversation_kind: ConversationKind
    is_under_call: bool  # it is a tool's result, which is shown under its call and not by itself
    remark: str | None  # what a text protocol made of this response
    warnings: list[str]  # its gaps and those of its results, after its stop reason if that isn't a plain finish
    reply: str | None  # what it answers the user, where that isn't its text; "" if its text is no answer at all
    # By a call's position among the message's calls, the sub-agents that it began. They go between it and its result.
    sub_agents: "dict[int, list[ConversationOutline]]"
    messages: list[Message]  # all of the run's

    def result_parts(self, call: Call) -> tuple[Part, ...]:
        """Return the images and other parts that came with the result of one of its calls."""
        return () if call.result_message is None else self.messages[call.result_message].parts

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
    label: str  # a few words for it, to go beside each of its messages
    description: str  # how it was read
    entries: list[Entry]
    name: str  # of a sub-agent: its type, and what its parent called its task
    depth: int  # how many calls it is nested under; 0 unless it is in some entry's `sub_agents`

    @property
    def title(self) -> str:
        if self.depth:
            return f"Sub-agent {self.name}"
        return f"Conversation {self.position + 1}"

    @property
    def summary(self) -> str:
        """Its size, to go beside a sub-agent's title."""
        responses = [entry for entry in self.entries if entry.message.role == "assistant" and not entry.message.seeded]
        calls = sum(len(entry.message.calls) for entry in responses)
        warnings = sum(len(entry.warnings) for entry in self.entries)
        words = [plural(len(responses), "round"), plural(calls, "call")]
        if warnings:
            words.append(plural(warnings, "warning"))
        return " · ".join([*words, f"conversation {self.position + 1}"])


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
            ConversationOutline(
                position=position,
                kind=_kind(conversation),
                role=conversation.role,
                label=name_conversation(conversation, position),
                description=describe_conversation(conversation),
                entries=[],
                name=_name(conversation, detail),
                depth=_depth(conversation, detail),
            )
            for position, conversation in enumerate(detail.conversations)
        ]
        # By the position of each result that is a message, the position of its call.
        call_positions = {
            call.result_message: position
            for position, message in enumerate(detail.messages)
            for call in message.calls
            if call.result_message is not None
        }
        warnings = _warnings(transcript, call_positions)
        replies = _replies(transcript)
        remarks = _protocol_remarks(transcript)
        sub_agents = _sub_agents(conversations, detail)

        entries = []
        for position, message in enumerate(detail.messages):
            conversation = conversations[message.conversation]
            entry = Entry(
                position=position,
                message=message,
                conversation_kind=conversation.kind,
                is_under_call=position in call_positions,
                remark=remarks.get(position),
                warnings=warnings.get(position, []),
                reply=replies.get(position),
                sub_agents=sub_agents.get(position, {}),
                messages=detail.messages,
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
    def unnested_entries(self) -> list[Entry]:
        """The top-level entries, without those of the sub-agents that are shown under their calls."""
        return [entry for entry in self.top_level_entries if not self.conversations[entry.conversation].depth]

    @property
    def entries_as_nested(self) -> list[Entry]:
        """The top-level entries, each followed by those of its sub-agents, however they overlapped in time."""
        return list(_with_sub_agents(self.unnested_entries))

    @property
    def main_entries(self) -> list[Entry]:
        """The top-level entries of all the conversations that answer the user. After a handoff there are several."""
        return [entry for entry in self.top_level_entries if entry.conversation_kind == "main"]

    @property
    def other_conversations(self) -> list[ConversationOutline]:
        """The conversations that neither answer the user nor are shown under a call."""
        return [one for one in self.conversations if one.kind != "main" and not one.depth]

    @property
    def names_speakers(self) -> bool:
        """Whether there is anything to say of its unnested conversations. Most runs have one, the main one."""
        return [one.description for one in self.conversations if not one.depth] != [_PLAIN_CONVERSATION]

    @property
    def has_main_conversation(self) -> bool:
        return any(conversation.kind == "main" for conversation in self.conversations)

    @property
    def broken_steps(self) -> list[Step]:
        """The exchanges that failed or were cut short."""
        return [step for step in self.unanswered_steps if step.ended != "whole"]


def _with_sub_agents(entries: list[Entry]) -> Iterator[Entry]:
    for entry in entries:
        yield entry
        for _, sub_agents in sorted(entry.sub_agents.items()):
            for sub_agent in sub_agents:
                yield from _with_sub_agents(sub_agent.entries)


def _kind(conversation: Conversation) -> ConversationKind:
    if conversation.main:
        return "main"
    return "role" if conversation.role else "side"


def _name(conversation: Conversation, detail: Detail) -> str:
    """Name a sub-agent. Several may be of one type, so its task is named too where its call has a short text for it."""
    agent = clip(conversation.agent or "", _MAX_NAME_LENGTH)
    if conversation.begun_by is None:
        return agent
    message_position, call_number = conversation.begun_by
    call = detail.messages[message_position].calls[call_number]
    task = clip(as_str(as_dict(call.args).get("description")), _MAX_NAME_LENGTH)
    if not task:
        return agent
    # With no type asked for, the agent has only its tool's name.
    return f"“{task}”" if conversation.agent == call.name else f"{agent} “{task}”"


def _depth(conversation: Conversation, detail: Detail) -> int:
    """Count the calls that a conversation is nested under. Returns 0 if there are too many, or they form a loop."""
    for depth in range(_MAX_NESTING + 1):
        if conversation.begun_by is None or _kind(conversation) != "side":
            return depth
        message_position, _ = conversation.begun_by
        conversation = detail.conversations[detail.messages[message_position].conversation]
    return 0


def _sub_agents(
    conversations: list[ConversationOutline], detail: Detail
) -> dict[int, dict[int, list[ConversationOutline]]]:
    """Index the nested conversations by the position of a message, and then by that of a call within it."""
    sub_agents: dict[int, dict[int, list[ConversationOutline]]] = {}
    for outline, conversation in zip(conversations, detail.conversations, strict=True):
        if outline.depth and conversation.begun_by:
            message_position, call_number = conversation.begun_by
            sub_agents.setdefault(message_position, {}).setdefault(call_number, []).append(outline)
    return sub_agents


def _warnings(transcript: Transcript, call_positions: dict[int, int]) -> dict[int, list[str]]:
    """Word the unusual stop reasons and the gaps, by the position of the message at which they are shown."""

    last_messages = _last_messages(transcript.detail.steps) if transcript.gaps else {}

    def shown_at(gap: Gap) -> int | None:
        position = last_messages.get(gap.seq) if gap.message is None else gap.message
        return None if position is None else call_positions.get(position, position)

    warnings: dict[int, list[str]] = {}
    for step in transcript.detail.steps:
        stop = unusual_stop(step)
        if stop and step.response is not None:
            warnings[step.response] = [stop]
    for position, gaps in grouped(transcript.gaps, shown_at).items():
        if position is not None:
            lines = [f"gap: {gap}" for gap in describe_gaps(gaps, with_places=False)]
            warnings.setdefault(position, []).extend(lines)
    return warnings


def _last_messages(steps: list[Step]) -> dict[int | None, int]:
    """Find the last message that had appeared by the end of each step. A gap with no message is shown after it."""
    last_messages: dict[int | None, int] = {}
    last = None
    for step in steps:
        if step.response is not None:
            last = step.response
        elif step.prompt:
            last = step.prompt[-1][1] - 1
        if last is not None:
            last_messages[step.seq] = last
    return last_messages


def _replies(transcript: Transcript) -> dict[int, str]:
    """Find the responses whose answer to the user isn't their text, and give that answer by their position.

    Nobody takes a remark before a call for the reply if an answer follows it, so those are left out.
    """
    replies = {}
    answer_follows = False
    for model_round in reversed(transcript.rounds):
        if not model_round.main:
            continue
        answer = model_round.answer.strip()
        is_remark = not answer and answer_follows and bool(model_round.calls)
        if answer != model_round.text.strip() and not is_remark:
            replies[model_round.message] = answer
        answer_follows = answer_follows or bool(answer)
    return replies


def _protocol_remarks(transcript: Transcript) -> dict[int, str]:
    """Say what a text protocol made of each response that was malformed or final, by the response's position."""
    remarks = {}
    for model_round in transcript.rounds:
        if model_round.malformed:
            remarks[model_round.message] = f"malformed: {model_round.malformed}"
        elif model_round.status:
            remarks[model_round.message] = f"final status: {model_round.status}"
    return remarks
