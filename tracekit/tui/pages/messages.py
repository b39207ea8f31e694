"""A transcript's messages as blocks, turn by turn."""

from collections.abc import Hashable, Iterator
from functools import partial
from itertools import groupby
from typing import Literal, NamedTuple

from tracekit.core.text import clip, plural
from tracekit.core.transcript import Message, Step, Transcript
from tracekit.transcripts.outline import Entry, Outline
from tracekit.tui.blocks import Block, FoldableText, fold, headed, note
from tracekit.tui.text import Span, line

_ROLE_STYLES = {"system": "bold dim", "user": "bold cyan", "assistant": "bold magenta", "tool": "bold dim"}
_FOLDED_LINES = {"system": 3, "user": 12, "assistant": 40, "tool": 6}
_PART_NAMES = {"raw": "as written", "provider_tool": "provider's tool"}
_MAX_ERROR_LENGTH = 400


class Slot(NamedTuple):
    """Which of a message's blocks this is. Two runs are compared slot by slot."""

    kind: Literal["part", "text", "call count", "call", "result"]
    number: int = 0  # the position of its part or call in the message


class _Element(NamedTuple):
    """One block of a message, before it has its key and its label."""

    slot: Slot
    text: FoldableText
    message: int | None  # the position of the message that it shows


class _Aside(NamedTuple):
    """Messages that are folded away from the main conversation."""

    conversation: int
    title: str


def transcript_blocks(transcript: Transcript) -> Iterator[Block]:
    outline = Outline.of(transcript)
    for turn, entries in groupby(outline.top_level_entries, lambda entry: entry.turn):
        yield from headed(f"Turn {turn}", _turn_blocks(outline, list(entries)))
    yield from headed("Calls that didn't end well", map(_broken_step_block, outline.broken_steps))


def _turn_blocks(outline: Outline, turn_entries: list[Entry]) -> Iterator[Block]:
    for aside, group in groupby(turn_entries, partial(_aside_of, outline)):
        entries = list(group)
        if aside is None:
            yield from _entry_blocks(entries)
        else:
            title = line((aside.title, "italic"), (f"  {plural(len(entries), 'message')}", "dim"))
            yield fold(("aside", entries[0].position), title, partial(_entry_blocks, entries), gap=True)


def _aside_of(outline: Outline, entry: Entry) -> _Aside | None:
    """Say what sets a message apart from the main conversation, if anything does."""
    if entry.conversation_kind != "main" and outline.has_main_conversation:
        role = outline.conversations[entry.conversation].role
        title = f"{role}'s conversation, which checks ignore" if role else "side conversation"
        return _Aside(entry.conversation, title)
    if entry.is_seeded_history:
        return _Aside(entry.conversation, "seeded history")
    return None


def _entry_blocks(entries: list[Entry]) -> Iterator[Block]:
    for entry in entries:
        yield from message_blocks(entry.message, entry.position).values()
        if entry.remark:
            yield FoldableText(entry.remark, style="italic yellow").block(("remark", entry.position))


def _broken_step_block(step: Step) -> Block:
    ending = "failed" if step.ended == "failed" else "was cut"
    detail = clip(step.error or step.text or "", _MAX_ERROR_LENGTH)
    return note(("broken step", step.seq), line((f"Request {step.seq} {ending}", "red"), f"  {detail}"))


def message_blocks(
    message: Message, position: int, *, key_prefix: Hashable = None, with_results: bool = True
) -> dict[Slot, Block]:
    """Make a message's blocks, in the order in which they are shown.

    `key_prefix` keeps their keys apart on a page that shows the same message more than once.
    """
    elements = [*_content_elements(message, position), *_call_elements(message, position, with_results)]
    if not elements:
        elements.append(_Element(Slot("text"), FoldableText("", prefix=[("(nothing)", "dim italic")]), position))
    first = elements[0]
    first.text.label = (message.role, _ROLE_STYLES[message.role])

    blocks = {}
    for element in elements:
        key = (key_prefix, position, element.slot)
        blocks[element.slot] = element.text.block(key, gap=element is first, message=element.message)
    return blocks


def _content_elements(message: Message, position: int) -> Iterator[_Element]:
    for number, part in enumerate(message.parts):
        name = _PART_NAMES.get(part.kind, part.kind)
        text = FoldableText(part.text, prefix=[(f"{name}: ", "magenta")], style="dim italic", folded_lines=1)
        yield _Element(Slot("part", number), text, position)
    if message.text.strip():
        text = FoldableText(
            message.text,
            prefix=[(f"← {message.name} ", "dim")] if message.name else [],
            style="dim" if message.role == "system" else "",
            folded_lines=_FOLDED_LINES[message.role],
        )
        yield _Element(Slot("text"), text, position)


def _call_elements(message: Message, position: int, with_results: bool) -> Iterator[_Element]:
    count = len(message.calls)
    if count > 1:
        yield _Element(Slot("call count"), FoldableText(f"{count} calls in one response", style="dim italic"), None)
    for number, call in enumerate(message.calls):
        prefix: list[Span] = [("→ ", "green")]
        if count > 1:
            prefix.append((f"{number + 1}/{count} ", "dim"))
        prefix.append((f"{clip(call.name)} ", "bold"))
        if call.partial:
            prefix.append(("(cut short) ", "yellow"))
        arguments = FoldableText(call.arguments, prefix=prefix, folded_lines=12, hanging_indent=2)
        yield _Element(Slot("call", number), arguments, position)
        if with_results and call.result is not None:
            yield _Element(Slot("result", number), _result_text(call.result), call.result_message)


def _result_text(result: str) -> FoldableText:
    prefix: list[Span] = [("← ", "green")]
    if not result.strip():
        prefix.append(("(empty)", "dim italic"))
    return FoldableText(result, prefix=prefix, folded_lines=5, hanging_indent=2)
