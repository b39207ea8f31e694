"""A transcript's messages as blocks, turn by turn."""

from collections.abc import Hashable, Iterator
from functools import partial
from itertools import count, groupby
from typing import Literal, NamedTuple

from tracekit.core.text import clip, plural
from tracekit.core.transcript import Call, Message, Part, Step, Transcript
from tracekit.transcripts import captions
from tracekit.transcripts.captions import bracketed
from tracekit.transcripts.outline import Entry, Outline
from tracekit.tui.blocks import Block, FoldableText, fold, headed, note
from tracekit.tui.pages.sub_agents import sub_agent_block
from tracekit.tui.text import Span, line

_ROLE_STYLES = {"system": "bold dim", "user": "bold cyan", "assistant": "bold magenta", "tool": "bold dim"}
_FOLDED_LINES = {"system": 3, "user": 12, "assistant": 40, "tool": 6}
_PART_NAMES = {"raw": "as written", "provider_tool": "provider's tool"}
_MAX_ERROR_LENGTH = 400


class Slot(NamedTuple):
    """Which of a message's blocks this is. Two runs are compared slot by slot."""

    kind: Literal["part", "text", "call count", "call", "result", "remark", "warning", "reply"]
    number: int = 0  # its position among the message's blocks of that kind


class _Element(NamedTuple):
    """One block of a message, before it has its key and its label."""

    slot: Slot
    text: FoldableText
    message: int | None  # the position of the message that it shows


def transcript_blocks(transcript: Transcript) -> Iterator[Block]:
    yield from headed("Gaps", gap_blocks(transcript))
    yield from headed("Doubt", _reading_blocks(transcript))
    page = _Turns(transcript)
    for turn, entries in groupby(page.outline.unnested_entries, lambda entry: entry.turn):
        yield from headed(f"Turn {turn}", page.turn_blocks(list(entries)))
    yield from headed("Reply", reply_blocks(transcript))
    yield from headed("Calls that didn't end well", map(_broken_step_block, page.outline.broken_steps))


def gap_blocks(transcript: Transcript) -> Iterator[Block]:
    for gap in captions.describe_gaps(transcript.gaps, with_places=False):
        yield note(("gap", gap), line((f"? {gap}", "yellow")))


def _reading_blocks(transcript: Transcript) -> Iterator[Block]:
    readings = transcript.caveats.readings
    if readings:
        yield note("doubt", line((f"{captions.DOUBT} {captions.HOW_TO_SETTLE}", "yellow")))
    for number, reading in enumerate(readings):
        # The setting is the block's text, so that it is what is copied.
        prefix: list[Span] = [(f"? {reading.claim}:  ", "yellow")]
        setting = FoldableText(reading.setting, prefix=prefix, style="cyan", margin=0, hanging_indent=2)
        yield setting.block(("reading", number))


def reply_blocks(transcript: Transcript) -> Iterator[Block]:
    """Show the reply, unless it is simply the last text."""
    reply = captions.unexpected_reply(transcript)
    if reply:
        # A source that is a message names it by a number, which the page may not show.
        prefix: list[Span] = [(bracketed(reply.source), "dim italic")] if reply.message is None else []
        text = FoldableText(reply.text, prefix=prefix, margin=0, folded_lines=_FOLDED_LINES["assistant"])
        yield text.block("reply")


class _Turns:
    """A maker of the blocks of a run's turns, in order. It remembers who spoke last, to say where that changes."""

    def __init__(self, transcript: Transcript) -> None:
        self.outline = Outline.of(transcript)
        self._speaker: int | None = None
        # A conversation's note may name a message by its number.
        conversations = zip(transcript.detail.conversations, self.outline.conversations, strict=True)
        self._is_numbered = any(conversation.note and not outline.depth for conversation, outline in conversations)

    def turn_blocks(self, turn_entries: list[Entry]) -> Iterator[Block]:
        for (position, aside), group in groupby(turn_entries, lambda entry: (entry.conversation, self._aside(entry))):
            entries = list(group)
            conversation = self.outline.conversations[position]
            heading = line((conversation.title, "italic"), (f"  {conversation.description}", "dim"))
            if aside != "conversation" and self.outline.names_speakers and position != self._speaker:
                self._speaker = position
                yield note(("speaker", entries[0].position), heading, gap=True)
            if aside is None:
                yield from self._entry_blocks(entries)
                continue
            size = plural(len(entries), "message")
            if aside == "conversation":
                title = line(heading, (f" · {size}", "dim"))
            else:
                title = line(("seeded history", "italic"), (f"  {size}", "dim"))
            children = partial(self._entry_blocks, entries)
            yield fold(("aside", entries[0].position), title, children, gap=True, wraps=True)

    def _aside(self, entry: Entry) -> Literal["conversation", "seeded"] | None:
        """Say why a message is folded away from the main conversation, if it is."""
        if entry.conversation_kind != "main" and self.outline.has_main_conversation:
            return "conversation"
        return "seeded" if entry.is_seeded_history else None

    def _entry_blocks(self, entries: list[Entry]) -> Iterator[Block]:
        for entry in entries:
            for slot, block in entry_blocks(entry, is_numbered=self._is_numbered).items():
                yield block
                if slot.kind == "call":
                    for sub_agent in entry.sub_agents.get(slot.number, []):
                        yield sub_agent_block(sub_agent, partial(self._entry_blocks, sub_agent.entries))


def _broken_step_block(step: Step) -> Block:
    ending = "failed" if step.ended == "failed" else "was cut"
    detail = clip(step.error or step.text or "", _MAX_ERROR_LENGTH)
    return note(("broken step", step.seq), line((f"Request {step.seq} {ending}", "red"), f"  {detail}"))


def entry_blocks(entry: Entry, *, is_numbered: bool = False) -> dict[Slot, Block]:
    """Make a message's blocks, and then those of what the outline says about it."""
    elements = _message_elements(entry.message, entry.position, with_results=True)
    if is_numbered:
        first = elements[0].text
        first.prefix = [(f"[{entry.position}] ", "dim"), *first.prefix]
    if entry.remark:
        elements.append(_Element(Slot("remark"), FoldableText(entry.remark, style="italic yellow"), None))
    for number, warning in enumerate(entry.warnings):
        elements.append(_Element(Slot("warning", number), FoldableText(warning, style="yellow"), entry.position))
    if entry.reply is not None:
        answer = FoldableText(captions.describe_answer(entry.reply), style="italic cyan", folded_lines=2)
        elements.append(_Element(Slot("reply"), answer, entry.position))
    return _blocks(elements, entry.position, key_prefix=None)


def request_message_blocks(message: Message, position: int, *, key_prefix: Hashable) -> dict[Slot, Block]:
    """Make the blocks of a message as a request has it, where the client's results are messages of their own.

    `key_prefix` keeps their keys apart on a page that shows the same message more than once.
    """
    return _blocks(_message_elements(message, position, with_results=False), position, key_prefix)


def _blocks(elements: list[_Element], position: int, key_prefix: Hashable) -> dict[Slot, Block]:
    blocks = {}
    for element in elements:
        key = (key_prefix, position, element.slot)
        blocks[element.slot] = element.text.block(key, gap=element is elements[0], message=element.message)
    return blocks


def _message_elements(message: Message, position: int, *, with_results: bool) -> list[_Element]:
    """List a message's text, calls and parts in the order in which they came. The first has its role as a label."""
    elements: list[_Element] = []
    numbers = {"call": count(), "part": count(), "text": count()}
    for item in message.in_order():
        if isinstance(item, Call):
            elements += _call_elements(message, next(numbers["call"]), position, with_results)
        elif isinstance(item, Part):
            elements.append(_Element(Slot("part", next(numbers["part"])), _part_text(item), position))
        elif item.strip():
            elements.append(_Element(Slot("text", next(numbers["text"])), _said_text(item, message), position))
    if not elements:
        nothing = FoldableText("", prefix=[_outcome_span(message), ("(nothing)", "dim italic")])
        elements.append(_Element(Slot("text"), nothing, position))
    elements[0].text.label = (message.role, _ROLE_STYLES[message.role])
    return elements


def _part_text(part: Part) -> FoldableText:
    name = _PART_NAMES.get(part.kind, part.kind)
    return FoldableText(part.text, prefix=[(f"{name}: ", "magenta")], style="dim italic", folded_lines=1)


def _said_text(text: str, message: Message) -> FoldableText:
    return FoldableText(
        text,
        prefix=[(f"← {message.name} " if message.name else "", "dim"), _outcome_span(message)],
        style="dim" if message.role == "system" else "",
        folded_lines=_FOLDED_LINES[message.role],
    )


def _call_elements(message: Message, number: int, position: int, with_results: bool) -> Iterator[_Element]:
    """Yield one of a message's calls, and its result. The first of several calls comes after their count."""
    call = message.calls[number]
    total = len(message.calls)
    prefix: list[Span] = [("→ ", "green")]
    if total > 1:
        prefix.append((f"{number + 1}/{total} ", "dim"))
        if number == 0:
            heading = FoldableText(f"{total} calls in one response", style="dim italic")
            yield _Element(Slot("call count"), heading, None)
    prefix.append((f"{clip(call.name)} ", "bold"))
    prefix.append((bracketed(captions.call_origin(call)), "yellow"))
    arguments = FoldableText(call.arguments, prefix=prefix, folded_lines=12, hanging_indent=2)
    yield _Element(Slot("call", number), arguments, position)

    if call.result is None and not captions.call_outcome(call):
        return
    if call.result_message is None:
        yield _Element(Slot("result", number), _result_text(call), position)
    elif with_results:
        yield _Element(Slot("result", number), _result_text(call), call.result_message)


def _result_text(call: Call) -> FoldableText:
    prefix: list[Span] = [("← ", "green"), _outcome_span(call)]
    if call.result is not None and not call.result.strip():
        prefix.append(("(empty)", "dim italic"))
    return FoldableText(call.result or "", prefix=prefix, folded_lines=5, hanging_indent=2)


def _outcome_span(answered: Call | Message) -> Span:
    return bracketed(captions.call_outcome(answered)), "red" if answered.ok is False else "dim"
