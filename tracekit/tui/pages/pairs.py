"""Two runs side by side."""

import re
from collections.abc import Hashable, Iterator
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import cast

from rich.text import Text

from tracekit.core import jsonish
from tracekit.core.transcript import Message, Transcript
from tracekit.tui.alignment import align
from tracekit.tui.blocks import Block, headed
from tracekit.tui.browser import Opened
from tracekit.tui.pages.messages import message_blocks
from tracekit.tui.pages.verdicts import verdict_blocks
from tracekit.tui.text import Span, fit, line

# The subjects of pairs whose sides aren't the same.
DIFFERS, CALL_DIFFERS = "differs", "call differs"

_WORD = re.compile(r"\w+")
_MOST_WORDS_COMPARED = 1000


def pair_blocks(left: Opened, right: Opened) -> Iterator[Block]:
    checks = [{one.key: one for one in verdict_blocks(side) if one.key != "passed"} for side in (left, right)]
    keys = checks[0] | checks[1]
    yield from headed("Checks", (_pair(key, checks[0].get(key), checks[1].get(key), False) for key in keys))
    yield from headed("Messages", _messages(left.transcript, right.transcript))


def columns(left: Text, middle: Span, right: Text, width: int) -> Text:
    return line(fit(left, _half(width)), " ", middle, " ", right)


def _half(width: int) -> int:
    return (width - 3) // 2


def _messages(left: Transcript, right: Transcript) -> Iterator[Block]:
    for here, there in align(left, right):
        ours, theirs = _parts(left, here), _parts(right, there)
        for number, what in enumerate(sorted(ours | theirs, key=_order)):
            (a, said), (b, other) = ours.get(what, (None, None)), theirs.get(what, (None, None))
            block = _pair((here, there, what), a, b, said != other)
            block.gap = not number
            if said != other and _order(what)[2] == "call":
                block.subject = CALL_DIFFERS
            yield block


def _parts(transcript: Transcript, position: int | None) -> dict[Hashable, tuple[Block, object]]:
    """Each block of a message by the part that it shows, with what to compare it by."""
    if position is None:
        return {}
    message = transcript.messages[position]
    blocks = {cast(tuple[Hashable, ...], block.key)[-1]: block for block in message_blocks(message, position)}
    return {what: (block, _meaning(message, what, block.text or "")) for what, block in blocks.items()}


def _meaning(message: Message, what: Hashable, text: str) -> object:
    match what:
        case ("call", int(number)):
            return message.calls[number - 1].identity
        case ("result", _):
            return jsonish.loads_or(text, text)
    return message.role, text


def _order(what: Hashable) -> tuple[int, int, str]:
    match what:
        case ("part", int(number)):
            return 0, number, ""
        case (str(kind), int(number)):
            return 2, number, kind
    return 1, 0, str(what)


def _pair(key: Hashable, left: Block | None, right: Block | None, differs: bool) -> Block:
    sign = "│" if not differs else "≠" if left and right else "◂" if left else "▸"

    def draw(width: int, is_open: bool) -> list[Text]:
        ours, theirs = (side.draw(_half(width), is_open) if side else [] for side in (left, right))
        if differs and left and right:
            _mark_changed_words(ours, theirs)
        middle = (sign, "bold yellow" if differs else "bright_black")
        rest = ("┃", "yellow") if differs else middle
        rows = enumerate(zip_longest(ours, theirs, fillvalue=Text()))
        return [columns(a, rest if number else middle, b, width) for number, (a, b) in rows]

    def children() -> Iterator[Block]:
        sides = (side.children() if side and side.children else () for side in (left, right))
        for number, (a, b) in enumerate(zip_longest(*sides)):
            yield _pair((key, number), a, b, differs and (a and a.text) != (b and b.text))

    shown = left or right
    return Block(key, draw, children, text=shown.text if shown else "", subject=DIFFERS if differs else None)


def _mark_changed_words(ours: list[Text], theirs: list[Text]) -> None:
    a, b = ([(one, word) for one in lines for word in _WORD.finditer(one.plain)] for lines in (ours, theirs))
    if max(len(a), len(b)) > _MOST_WORDS_COMPARED:
        return
    matcher = SequenceMatcher(None, [word[0] for _, word in a], [word[0] for _, word in b])
    # Where most words differ, marking them would only be noise.
    for tag, a_start, a_stop, b_start, b_stop in matcher.get_opcodes() if matcher.ratio() >= 0.5 else ():
        for text, word in a[a_start:a_stop] + b[b_start:b_stop] if tag != "equal" else ():
            text.stylize("underline yellow", *word.span())
