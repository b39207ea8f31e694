"""Passing over the messages that a request repeats, so that only the rest of it has to be parsed."""

import re
from collections.abc import Iterable

from tracekit.store.pieces import cut

# How the piece of each message but the first begins. A body without any such pieces is still valid.
_LATER_MESSAGE = re.compile(rb"\s*,\s*\{")


def is_later_message(piece: bytes) -> bool:
    return _LATER_MESSAGE.match(piece) is not None


def without_later_messages(pieces: Iterable[bytes]) -> list[bytes]:
    """Return the pieces of a request that has only the first of its messages."""
    return [piece for piece in pieces if not _LATER_MESSAGE.match(piece)]


def cut_after(last_pieces: list[bytes], body: bytes) -> list[bytes]:
    """Cut a body into pieces, without parsing or copying the messages that it begins with as the last body did."""
    shared = []
    end = 0
    for piece in last_pieces:
        if not body.startswith(piece, end):
            break
        shared.append(piece)
        end += len(piece)
    # Only a message is sure to end where it did before. A number, for one, may go on.
    while shared and not _LATER_MESSAGE.match(shared[-1]):
        end -= len(shared.pop())
    if not shared:
        return cut(body)

    # The rest is cut in a short body that leads up to it in the same way.
    start = [*without_later_messages(shared), shared[-1]]
    pieces = cut(b"".join([*start, memoryview(body)[end:]]))
    if pieces[: len(start)] != start:
        return cut(body)
    return shared + pieces[len(start) :]
