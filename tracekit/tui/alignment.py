"""Lining things up: the messages of two runs, or a request with the one before it."""

from collections.abc import Hashable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import Literal, NamedTuple

from tracekit.core.transcript import Message, Transcript

# Positions in each run's `messages`; None on the side that has nothing there.
Pair = tuple[int | None, int | None]


class Stretch(NamedTuple):
    how: Literal["same", "new", "dropped"]
    positions: list[int]


def own_messages(transcript: Transcript) -> list[int]:
    """All but the results, which go with their calls."""
    results = {call.result_message for message in transcript.messages for call in message.calls}
    return [position for position in range(len(transcript.messages)) if position not in results]


def align(left: Transcript, right: Transcript) -> list[Pair]:
    """Equal messages are paired first, and between those, messages of the same kind."""
    ours, theirs = own_messages(left), own_messages(right)
    a, b = [left.messages[at] for at in ours], [right.messages[at] for at in theirs]
    pairs: list[Pair] = []
    for _, here, there in _spans(list(map(_content, a)), list(map(_content, b))):
        for is_same, inner, other in _spans(list(map(_kind, a[here])), list(map(_kind, b[there]))):
            first, second = ours[here][inner], theirs[there][other]
            if is_same or [one.role for one in a[here][inner]][:1] == [one.role for one in b[there][other]][:1]:
                pairs += zip_longest(first, second)
            else:
                pairs += [*((at, None) for at in first), *((None, at) for at in second)]
    return pairs


def request_changes(before: list[int], after: list[int]) -> Iterator[Stretch]:
    """How one request's messages, as positions, became the next one's."""
    for is_same, old, new in _spans(before, after):
        if before[old] and not is_same:
            yield Stretch("dropped", before[old])
        if after[new]:
            yield Stretch("same" if is_same else "new", after[new])


def _content(message: Message) -> Hashable:
    return message.role, message.text, *(call.identity for call in message.calls)


def _kind(message: Message) -> Hashable:
    return message.role, *(call.name for call in message.calls)


def _spans(a: Sequence[Hashable], b: Sequence[Hashable]) -> Iterator[tuple[bool, slice, slice]]:
    # A shared start is paired as it stands: the matcher would rather have the longest match, wherever it is.
    start = next((at for at, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))
    if start:
        yield True, slice(start), slice(start)
    # Without its heuristic the matcher is cubic at worst, which only a long and repetitive run would notice.
    matcher = SequenceMatcher(None, a[start:], b[start:], autojunk=len(b) - start > 500)
    for tag, a_start, a_stop, b_start, b_stop in matcher.get_opcodes():
        yield tag == "equal", slice(start + a_start, start + a_stop), slice(start + b_start, start + b_stop)
