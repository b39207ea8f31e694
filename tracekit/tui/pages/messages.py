"""A transcript's messages as blocks, turn by turn."""

from collections.abc import Hashable, Iterator
from functools import partial
from itertools import count, groupby
from typing import Literal, NamedTuple

from tracekit.core.text import clip, plural
from tracekit.core.transcript import Call, Message, Part, Step, Transcript
from tracekit.transcripts import captions
from tracekit.transcripts.captions import bracketed
from tracekit.transcripts.display.messages import describe_text, is_withheld_reasoning
from tracekit.transcripts.display.results import reminders_in
from tracekit.transcripts.outline import Entry, Outline
from tracekit.tui.blocks import Block, FoldableText, fold, headed, note
from tracekit.tui.pages import content
from tracekit.tui.pages.sub_agents import sub_agent_block
from tracekit.tui.text import Span, line

_ROLE_STYLES = {"system": "bold dim", "user": "bold cyan", "assistant": "bold magenta", "tool": "bold dim"}
_MAX_ERROR_LENGTH = 400


class Slot(NamedTuple):
    """Which of a message's blocks this is. Two runs are compared slot by slot."""

    kind: Literal[
        "part", "text", "harness", "call count", "call", "result", "with result", "remark", "warning", "reply"
    ]
    number: int = 0  # its position among the message's blocks of that kind
    extra: int = 0  # of an image or a reminder that came with a result: its position among those


class _Element(NamedTuple):
    """One block of a message, before it has its key and its label."""

    slot: Slot
    text: FoldableText
    message: int | None  # the position of the message that it shows


def transcript_blocks(transcript: Transcript, *, raw: bool = False) -> Iterator[Block]:
    yield from headed("Gaps", gap_blocks(transcript))
    yield from headed("Doubt", _reading_blocks(transcript))
    page = _Turns(transcript, raw)
    for turn, entries in groupby(page.outline.unnested_entries, lambda entry: entry.turn):
        yield from headed(f"Turn {turn}", page.turn_blocks(list(entries)))
    yield from headed("Reply", reply_blocks(transcript))
    yield from headed("Failed or interrupted model calls", map(_broken_step_block, page.outline.broken_steps))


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
        text = FoldableText(reply.text, prefix=prefix, margin=0, folded_lines=content.FOLDED_LINES["assistant"])
        yield text.block("reply")


class _Turns:
    """A maker of the blocks of a run's turns, in order. It remembers who spoke last, to say where that changes."""

    def __init__(self, transcript: Transcript, raw: bool) -> None:
        self._raw = raw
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
            for slot, block in entry_blocks(entry, is_numbered=self._is_numbered, raw=self._raw).items():
                yield block
                if slot.kind == "call":
                    for sub_agent in entry.sub_agents.get(slot.number, []):
                        yield sub_agent_block(sub_agent, partial(self._entry_blocks, sub_agent.entries))


def _broken_step_block(step: Step) -> Block:
    ending = "failed" if step.ended == "failed" else "was cut"
    detail = clip(step.error or step.text or "", _MAX_ERROR_LENGTH)
    return note(("broken step", step.seq), line((f"Request {step.seq} {ending}", "red"), f"  {detail}"))


def entry_blocks(entry: Entry, *, is_numbered: bool = False, raw: bool = False) -> dict[Slot, Block]:
    """Make a message's blocks, and then those of what the outline says about it."""
    elements = _message_elements(entry.message, entry.position, entry, raw)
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
    """Make a message's blocks as a request has it, in raw text. The client's results are messages of their own.

    `key_prefix` keeps their keys apart on a page that shows the same message more than once.
    """
    return _blocks(_message_elements(message, position, entry=None, raw=True), position, key_prefix)


def _blocks(elements: list[_Element], position: int, key_prefix: Hashable) -> dict[Slot, Block]:
    blocks = {}
    for element in elements:
        key = (key_prefix, position, element.slot)
        blocks[element.slot] = element.text.block(key, gap=element is elements[0], message=element.message)
    return blocks


def _message_elements(message: Message, position: int, entry: Entry | None, raw: bool) -> list[_Element]:
    """List a message's text, calls and parts in the order in which they came. The first has its role as a label."""
    elements: list[_Element] = []
    numbers = {"call": count(), "part": count(), "text": count(), "harness": count()}
    for item in message.in_order():
        if isinstance(item, Call):
            elements += _call_elements(message, next(numbers["call"]), position, entry, raw)
        elif isinstance(item, Part):
            if raw or not is_withheld_reasoning(item):
                text = content.part_text(item, raw=raw)
                elements.append(_Element(Slot("part", next(numbers["part"])), text, position))
        elif item.strip():
            for body in describe_text(item, message, whole=raw):
                kind: Literal["harness", "text"] = "harness" if body.kind == "harness" else "text"
                text = content.message_text(body, message, raw=raw)
                elements.append(_Element(Slot(kind, next(numbers[kind])), text, position))
    if not elements:
        nothing = FoldableText("", prefix=[content.outcome_span(message), ("(nothing)", "dim italic")])
        elements.append(_Element(Slot("text"), nothing, position))
    elements[0].text.label = (message.role, _ROLE_STYLES[message.role])
    return elements


def _call_elements(message: Message, number: int, position: int, entry: Entry | None, raw: bool) -> Iterator[_Element]:
    """Yield one of a message's calls, and its result. The first of several calls comes after their count."""
    call = message.calls[number]
    total = len(message.calls)
    if total > 1 and number == 0:
        heading = FoldableText(f"{total} calls in one response", style="dim italic")
        yield _Element(Slot("call count"), heading, None)
    text = content.call_text(call, number=f"{number + 1}/{total} " if total > 1 else "", raw=raw)
    yield _Element(Slot("call", number), text, position)

    # A request has the client's results as messages of their own.
    if entry is None and call.result_message is not None:
        return
    if call.result is None:
        return
    result_position = position if call.result_message is None else call.result_message
    yield _Element(Slot("result", number), content.result_text(call, raw=raw), result_position)

    extras = [content.part_text(part, raw=raw, indent=2) for part in (entry.result_parts(call) if entry else ())]
    extras += [content.harness_text(body, indent=2) for body in reminders_in(call)]
    for extra_number, extra in enumerate(extras):
        yield _Element(Slot("with result", number, extra_number), extra, result_position)
