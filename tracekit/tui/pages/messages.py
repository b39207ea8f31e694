"""A transcript, by turn."""

from collections.abc import Hashable, Iterator
from functools import partial
from itertools import groupby

from tracekit.core.text import clip, plural
from tracekit.core.transcript import Message, Transcript
from tracekit.tui.alignment import own_messages
from tracekit.tui.blocks import Block, Content, fold, headed, note
from tracekit.tui.text import line

_ROLE_STYLES = {"system": "bold dim", "user": "bold cyan", "assistant": "bold magenta", "tool": "bold dim"}
_FOLDS_TO = {"system": 3, "user": 12, "assistant": 40, "tool": 6}
_PART_NAMES = {"raw": "as written", "provider_tool": "provider's tool"}


def transcript_blocks(transcript: Transcript) -> Iterator[Block]:
    messages, conversations = transcript.messages, transcript.detail.conversations
    # What a text protocol made of a response.
    remarks = {
        one.message: f"malformed: {one.malformed}" if one.malformed else f"final status: {one.status}"
        for one in transcript.rounds
        if one.malformed or one.status
    }
    has_main = any(one.main for one in conversations)

    def aside(position: int) -> tuple[int, bool] | None:
        """What sets a message apart from the main conversation, if anything does."""
        message = messages[position]
        is_side = has_main and not conversations[message.conversation].main
        is_seeded = message.seeded and message.role != "system"
        return (message.conversation, is_side) if is_side or is_seeded else None

    def turn_blocks(positions: list[int]) -> Iterator[Block]:
        for apart, group in groupby(positions, aside):
            blocks = partial(_each, transcript, remarks, held := list(group))
            if apart is None:
                yield from blocks()
                continue
            role = conversations[apart[0]].role
            side = f"{role}'s conversation, which checks ignore" if role else "side conversation"
            title = line(
                (side if apart[1] else "seeded history", "italic"), (f"  {plural(len(held), 'message')}", "dim")
            )
            yield fold(("aside", held[0]), title, blocks, gap=True)

    for turn, positions in groupby(own_messages(transcript), lambda position: messages[position].turn):
        yield from headed(f"Turn {turn}", turn_blocks(list(positions)))
    yield from headed("Calls that didn't end well", _mishaps(transcript))


def _each(transcript: Transcript, remarks: dict[int, str], positions: list[int]) -> Iterator[Block]:
    for position in positions:
        yield from message_blocks(transcript.messages[position], position)
        if remark := remarks.get(position):
            yield Content(remark, style="italic yellow").block(("remark", position))


def message_blocks(message: Message, position: int, *, within: Hashable = None, results: bool = True) -> list[Block]:
    """The last item of each block's key says which part of the message it is."""
    pieces: list[tuple[Hashable, Content, int | None]] = []
    for number, part in enumerate(message.parts):
        lead = ((f"{_PART_NAMES.get(part.kind, part.kind)}: ", "magenta"),)
        pieces.append((("part", number), Content(part.text, lead=lead, style="dim italic", folds_to=1), position))
    if message.text.strip():
        lead = ((f"← {message.name} ", "dim"),) if message.name else (("", ""),)
        style = "dim" * (message.role == "system")
        pieces.append(
            ("text", Content(message.text, lead=lead, style=style, folds_to=_FOLDS_TO[message.role]), position)
        )
    count = len(message.calls)
    if count > 1:
        pieces.append(("together", Content(f"{count} calls in one response", style="dim italic"), None))
    for number, call in enumerate(message.calls, 1):
        name = ("→ ", "green"), (f"{number}/{count} " * (count > 1), "dim"), (f"{clip(call.name)} ", "bold")
        cut = ("(cut short) " * call.partial, "yellow")
        pieces.append((("call", number), Content(call.arguments, lead=(*name, cut), folds_to=12, hang=2), position))
        if results and call.result is not None:
            arrow = ("← ", "green"), ("(empty)" * (not call.result.strip()), "dim italic")
            pieces.append(
                (("result", number), Content(call.result, lead=arrow, folds_to=5, hang=2), call.result_message)
            )
    pieces = pieces or [("text", Content("", lead=(("(nothing)", "dim italic"),)), position)]
    pieces[0][1].label = (message.role, _ROLE_STYLES[message.role])
    return [
        content.block((within, position, what), gap=not number, message=shows)
        for number, (what, content, shows) in enumerate(pieces)
    ]


def _mishaps(transcript: Transcript) -> Iterator[Block]:
    for step in transcript.detail.steps:
        if step.ended != "whole":
            ending = f"Request {step.seq} {'failed' if step.ended == 'failed' else 'was cut'}"
            yield note(("mishap", step.seq), line((ending, "red"), f"  {clip(step.error or step.text or '', 400)}"))
