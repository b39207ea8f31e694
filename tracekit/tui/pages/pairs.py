"""Two runs side by side: each block of the page pairs a block of the left run with one of the right."""

import re
from collections.abc import Hashable, Iterable, Iterator
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import NamedTuple

from rich.text import Text

from tracekit.core import jsonish
from tracekit.core.transcript import Message, Transcript
from tracekit.grading.grading import Grading
from tracekit.grading.results import RunResult
from tracekit.replay.masks import Masks
from tracekit.transcripts.captions import call_origin, call_outcome
from tracekit.transcripts.outline import Entry, Outline
from tracekit.tui.alignment import align
from tracekit.tui.blocks import Block, headed
from tracekit.tui.masking import RunMask
from tracekit.tui.pages.forks import ForkPoint
from tracekit.tui.pages.messages import Slot, entry_blocks, gap_blocks, reply_blocks
from tracekit.tui.pages.verdicts import PASSED_CHECKS_KEY, verdict_blocks
from tracekit.tui.text import Span, fit, line

# The subjects of the pairs whose sides aren't the same.
DIFFERS = "differs"
CALL_DIFFERS = "call differs"
# The key of the first pair that a fork didn't inherit.
FORK_POINT_KEY = "fork_point"

_DIVIDER_WIDTH = 3
_WORD = re.compile(r"\w+")
_MAX_WORDS_COMPARED = 1000
# Where most words differ, underlining them would only be noise.
_MIN_SIMILARITY_TO_UNDERLINE = 0.5


class _Side(NamedTuple):
    """One side of a pair. Both fields are None where that run has nothing there."""

    block: Block | None = None
    meaning: object = None  # what it is compared by


class _Word(NamedTuple):
    """A word in a drawn line."""

    line: Text
    match: re.Match[str]


def check_pairs(left: RunResult, right: RunResult, grading: Grading) -> Iterator[Block]:
    """Pair the two runs' checks that didn't pass, and their notes such as pins and flips."""
    left_blocks = _verdict_blocks_by_key(left, grading)
    right_blocks = _verdict_blocks_by_key(right, grading)
    keys = left_blocks | right_blocks
    return headed("Checks", [pair(key, left_blocks.get(key), right_blocks.get(key), differs=False) for key in keys])


def message_pairs(left: Transcript, right: Transcript, masks: Masks, *, raw: bool = False) -> Iterator[Block]:
    yield from gap_pairs(left, right)
    yield from headed("Messages", _aligned_messages(left, right, masks, raw))
    yield from headed("Reply", _pairs_by_key(reply_blocks(left), reply_blocks(right)))


def gap_pairs(left: Transcript, right: Transcript) -> Iterator[Block]:
    return headed("Gaps", _pairs_by_key(gap_blocks(left), gap_blocks(right)))


def columns(left: Text, divider: Span, right: Text, width: int) -> Text:
    return line(fit(left, column_width(width)), " ", divider, " ", right)


def column_width(width: int) -> int:
    return (width - _DIVIDER_WIDTH) // 2


def _verdict_blocks_by_key(result: RunResult, grading: Grading) -> dict[Hashable, Block]:
    return {block.key: block for block in verdict_blocks(result, grading) if block.key != PASSED_CHECKS_KEY}


def _pairs_by_key(left: Iterable[Block], right: Iterable[Block]) -> Iterator[Block]:
    left_blocks = {block.key: block for block in left}
    right_blocks = {block.key: block for block in right}
    for key in left_blocks | right_blocks:
        left_block = left_blocks.get(key)
        right_block = right_blocks.get(key)
        yield pair(key, left_block, right_block, differs=_text_of(left_block) != _text_of(right_block))


def _aligned_messages(left: Transcript, right: Transcript, masks: Masks, raw: bool) -> Iterator[Block]:
    left_entries = Outline.of(left).entries
    right_entries = Outline.of(right).entries
    left_mask = RunMask(masks, left)
    right_mask = RunMask(masks, right)
    fork_point = ForkPoint.of(left, right)
    pinned = (fork_point.left, fork_point.right) if fork_point else (None, None)
    for left_position, right_position in align(left, right, pinned=pinned):
        left_sides = _sides_by_slot(left_entries, left_position, left_mask, raw)
        right_sides = _sides_by_slot(right_entries, right_position, right_mask, raw)
        for number, (left_slot, right_slot) in enumerate(_paired_slots(list(left_sides), list(right_sides))):
            left_side = left_sides[left_slot] if left_slot else _Side()
            right_side = right_sides[right_slot] if right_slot else _Side()
            differs = left_side.meaning != right_side.meaning
            key = (left_position, right_position, left_slot, right_slot)
            block = pair(key, left_side.block, right_side.block, differs=differs)
            block.gap = number == 0
            slot = left_slot or right_slot
            if differs and slot and slot.kind == "call":
                block.subject = CALL_DIFFERS
            if fork_point and fork_point.is_reached(left_position, right_position):
                block.key = FORK_POINT_KEY
                block.heading = line((f"They diverge at round {fork_point.round}", "bold cyan"))
                fork_point = None
            yield block


def _sides_by_slot(entries: list[Entry], position: int | None, mask: RunMask, raw: bool) -> dict[Slot, _Side]:
    if position is None:
        return {}
    entry = entries[position]
    blocks = entry_blocks(entry, raw=raw)
    return {slot: _Side(block, _meaning(entry.message, slot, block.text or "", mask)) for slot, block in blocks.items()}


def _paired_slots(left: list[Slot], right: list[Slot]) -> Iterator[tuple[Slot | None, Slot | None]]:
    """Pair the equal slots of two messages, as far as that leaves each message in its own order."""
    matcher = SequenceMatcher(None, left, right, autojunk=False)
    for tag, left_start, left_stop, right_start, right_stop in matcher.get_opcodes():
        if tag == "equal":
            yield from ((slot, slot) for slot in left[left_start:left_stop])
        else:
            yield from ((slot, None) for slot in left[left_start:left_stop])
            yield from ((None, slot) for slot in right[right_start:right_stop])


def _meaning(message: Message, slot: Slot, text: str, mask: RunMask) -> object:
    """Return what a block is compared by. Masked values, and the layout of JSON, make no difference."""
    if slot.kind == "call":
        call = message.calls[slot.number]
        return mask.call(call), call_origin(call)
    masked = mask.value(text)
    if slot.kind == "result":
        return jsonish.loads_or(masked, masked), call_outcome(message.calls[slot.number])
    return message.role, masked


def pair(key: Hashable, left: Block | None, right: Block | None, *, differs: bool) -> Block:
    """Set two blocks side by side, as one."""
    first_divider, later_divider = _dividers(left, right, differs)

    def draw(width: int, is_open: bool) -> list[Text]:
        left_lines = left.draw(column_width(width), is_open) if left else []
        right_lines = right.draw(column_width(width), is_open) if right else []
        if differs and left and right:
            _underline_changed_words(left_lines, right_lines)
        lines: list[Text] = []
        for left_line, right_line in zip_longest(left_lines, right_lines, fillvalue=Text()):
            divider = later_divider if lines else first_divider
            lines.append(columns(left_line, divider, right_line, width=width))
        return lines

    def children() -> Iterator[Block]:
        left_children = left.children() if left and left.children else ()
        right_children = right.children() if right and right.children else ()
        for number, (left_child, right_child) in enumerate(zip_longest(left_children, right_children)):
            child_differs = differs and _text_of(left_child) != _text_of(right_child)
            yield pair((key, number), left_child, right_child, differs=child_differs)

    shown = left or right
    return Block(key, draw, children=children, text=shown.text if shown else "", subject=DIFFERS if differs else None)


def _text_of(block: Block | None) -> str | None:
    return block.text if block else None


def _dividers(left: Block | None, right: Block | None, differs: bool) -> tuple[Span, Span]:
    """Return what stands between the columns on a pair's first line, and on its later lines."""
    if not differs:
        return ("│", "bright_black"), ("│", "bright_black")
    if left and right:
        sign = "≠"
    elif left:
        sign = "◂"
    else:
        sign = "▸"
    return (sign, "bold yellow"), ("┃", "yellow")


def _underline_changed_words(left_lines: list[Text], right_lines: list[Text]) -> None:
    left = _words(left_lines)
    right = _words(right_lines)
    if max(len(left), len(right)) > _MAX_WORDS_COMPARED:
        return
    matcher = SequenceMatcher(None, [word.match[0] for word in left], [word.match[0] for word in right])
    if matcher.ratio() < _MIN_SIMILARITY_TO_UNDERLINE:
        return
    for tag, left_start, left_stop, right_start, right_stop in matcher.get_opcodes():
        if tag != "equal":
            for word in left[left_start:left_stop] + right[right_start:right_stop]:
                word.line.stylize("underline yellow", word.match.start(), word.match.end())


def _words(lines: list[Text]) -> list[_Word]:
    return [_Word(text, match) for text in lines for match in _WORD.finditer(text.plain)]
