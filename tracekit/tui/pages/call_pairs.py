"""Two runs side by side, by their calls alone: a line for each call, which unfolds to the call and its result."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from rich.text import Text

from tracekit.core import jsonish
from tracekit.core.jsonish import as_str
from tracekit.core.transcript import Call, Transcript
from tracekit.replay.masks import Masks
from tracekit.transcripts.display.calls import describe_call
from tracekit.transcripts.outline import Entry, Outline
from tracekit.tui.alignment import CallKey, align_calls
from tracekit.tui.blocks import Block, headed, note
from tracekit.tui.differing_arguments import DifferingArgument, differing_arguments
from tracekit.tui.masking import RunMask
from tracekit.tui.pages.messages import Slot, entry_blocks
from tracekit.tui.pages.outline import call_line
from tracekit.tui.pages.pairs import CALL_DIFFERS, gap_pairs, pair
from tracekit.tui.pages.sub_agents import beside_bar
from tracekit.tui.text import line, wrap

_MAX_ARGUMENTS_SHOWN = 6


class _PlacedCall(NamedTuple):
    """A call, with its place in its run's outline."""

    entry: Entry
    number: int  # among the entry's calls
    depth: int  # of its conversation
    key: CallKey

    @property
    def call(self) -> Call:
        return self.entry.message.calls[self.number]

    @property
    def masked_arguments(self) -> object:
        return jsonish.loads_or(self.key[1])

    @property
    def meaning(self) -> object:
        """What it is compared by: what it asked for, and how it ended."""
        return self.key, self.call.ok, self.call.exit_code


def call_pairs(left: Transcript, right: Transcript, masks: Masks, *, raw: bool = False) -> Iterator[Block]:
    yield from gap_pairs(left, right)
    blocks = list(_aligned_calls(_calls_of(left, masks), _calls_of(right, masks), raw))
    yield from headed("Calls", blocks or [note("none", line(("Neither run made a call.", "dim")))])


def _calls_of(transcript: Transcript, masks: Masks) -> list[_PlacedCall]:
    """List the calls that the agent's model made, each followed by those of the sub-agents that it began."""
    outline = Outline.of(transcript)
    mask = RunMask(masks, transcript)
    responses = {model_round.message for model_round in transcript.rounds}

    def calls_in(entries: list[Entry], depth: int) -> Iterator[_PlacedCall]:
        for entry in entries:
            if entry.position not in responses:
                continue
            for number, call in enumerate(entry.message.calls):
                yield _PlacedCall(entry, number, depth, mask.call(call))
                for sub_agent in entry.sub_agents.get(number, []):
                    yield from calls_in(sub_agent.entries, depth + 1)

    return list(calls_in(outline.unnested_entries, depth=0))


def _aligned_calls(left: list[_PlacedCall], right: list[_PlacedCall], raw: bool) -> Iterator[Block]:
    for left_number, right_number in align_calls([one.key for one in left], [one.key for one in right]):
        left_call = None if left_number is None else left[left_number]
        right_call = None if right_number is None else right[right_number]
        differs = left_call is None or right_call is None or left_call.meaning != right_call.meaning
        rival_of_left = right_call if differs else None
        rival_of_right = left_call if differs else None
        block = pair(
            ("call", left_number, right_number),
            _call_block(left_call, rival_of_left, raw=raw) if left_call else None,
            _call_block(right_call, rival_of_right, raw=raw) if right_call else None,
            differs=differs,
        )
        if differs:
            block.subject = CALL_DIFFERS
        yield block


def _call_block(placed: _PlacedCall, rival: _PlacedCall | None, *, raw: bool) -> Block:
    """Make a call's block. `rival` is the call that stands beside it, if that is another."""
    bars = line(("┆ " * placed.depth, "blue"))  # dotted, unlike the divider between the runs

    def draw(width: int, is_open: bool) -> list[Text]:
        width -= bars.cell_len
        lines = _lines_beside(placed, rival, width) if rival else [call_line(placed.call, width)]
        return [bars + text for text in lines]

    def children() -> list[Block]:
        slots = (Slot("call", placed.number), Slot("result", placed.number))
        blocks = entry_blocks(placed.entry, raw=raw)
        return [beside_bar(replace(blocks[slot], gap=False)) for slot in slots if slot in blocks]

    return Block(placed.number, draw, children=children, text=placed.call.arguments)


def _lines_beside(placed: _PlacedCall, rival: _PlacedCall, width: int) -> list[Text]:
    """Draw a call so that how it differs from another shows: in its headline, and in the arguments below that."""
    if placed.call.name != rival.call.name or placed.key == rival.key:
        return [call_line(placed.call, width)]
    view = describe_call(placed.call)
    lines = wrap(line(*view.headline), width)
    rival_subject = describe_call(rival.call).subject
    differences = [
        difference
        for difference in differing_arguments(placed.masked_arguments, rival.masked_arguments)
        if not _is_in_headlines(difference, view.subject, rival_subject)
    ]
    for difference in differences[:_MAX_ARGUMENTS_SHOWN]:
        lines += wrap(line((f"  {difference.label}: ", "dim"), difference.excerpt), width)
    if len(differences) > _MAX_ARGUMENTS_SHOWN:
        lines.append(line((f"  ▸ {len(differences) - _MAX_ARGUMENTS_SHOWN:,} more", "dim italic")))
    return lines


def _is_in_headlines(difference: DifferingArgument, subject: str, rival_subject: str) -> bool:
    """Whether an argument is the command or the path that each headline gives. A path may be relative there."""
    if not subject or not rival_subject or subject == rival_subject:
        return False
    return as_str(difference.own).endswith(subject) and as_str(difference.other).endswith(rival_subject)
