"""This module finds what a client sent back after a response."""

from collections.abc import Container, Iterator

from tracekit.core.transcript import Message


def positions_after(reply_position: int, messages: list[Message], reply_positions: Container[int]) -> Iterator[int]:
    """Yield the positions of the messages between a reply and the next one in its conversation."""
    conversation = messages[reply_position].conversation
    for position in range(reply_position + 1, len(messages)):
        if messages[position].conversation != conversation:
            continue
        if position in reply_positions:
            return
        yield position
