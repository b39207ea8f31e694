"""The exchange: the unit of traffic that is relayed, stored and replayed."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Literal, overload
from urllib.parse import unquote

from msgspec import Struct

from tracekit.core.text import shared_length

Headers = list[tuple[str, str]]

# How the bytes stopped: at their end, cut by the upstream, when the client left, or before any came.
Transfer = Literal["whole", "cut", "left", "unanswered"]

WEBSOCKET = "WS"

# A response header of a replayed exchange, which is stored but never sent to a client. Its value is percent-encoded.
REPLAYED_MODEL_HEADER = "x-tracekit-replayed-model"


def header(headers: Headers, name: str) -> str:
    """Return the first value of a header, or "". `name` is in lower case."""
    for key, value in headers:
        if key.lower() == name:
            return value
    return ""


class Pieces(Sequence[bytes]):
    """A stored request's pieces. The start that it shares with the request before it is not copied.

    Indexing and `len` take constant time. A slice is a list, and costs only its own length. So the requests of a long
    run take linear time to go through as `pieces[shared_start(last_pieces, pieces):]`.
    """

    __slots__ = ("_head", "_own", "_shared", "_trunk")

    def __init__(
        self, own: list[bytes], trunk: list[bytes] | None = None, shared: int = 0, head: tuple[bytes, ...] = ()
    ) -> None:
        """Stand for `head + trunk[:shared] + own`. Many requests have one trunk, which is only ever appended to."""
        self._head = head
        self._trunk = [] if trunk is None else trunk
        self._shared = shared
        self._own = own

    def continued(self, shared: int, own: list[bytes]) -> "Pieces":
        """Return the request that has the first `shared` of these pieces, and then `own`."""
        if shared < len(self._head):
            return Pieces(own, head=self._head[:shared])
        shared = min(shared, len(self)) - len(self._head)
        trunk = self._trunk
        if shared > self._shared:
            added = self._own[: shared - self._shared]
            already_there = trunk[self._shared : shared]
            if already_there == added[: len(already_there)]:
                trunk += added[len(already_there) :]
            else:  # the history was rewound, and the trunk goes on another way
                trunk = trunk[: self._shared] + added
        return Pieces(own, trunk, shared, self._head)

    def after(self, head: Sequence[bytes]) -> "Pieces":
        """Return the request that has a few other pieces before these."""
        return Pieces(self._own, self._trunk, self._shared, (*head, *self._head))

    def __len__(self) -> int:
        return len(self._head) + self._shared + len(self._own)

    def __iter__(self) -> Iterator[bytes]:
        return chain(self._head, islice(self._trunk, self._shared), self._own)

    @overload
    def __getitem__(self, index: int) -> bytes: ...

    @overload
    def __getitem__(self, index: slice) -> list[bytes]: ...

    def __getitem__(self, index: int | slice) -> bytes | list[bytes]:
        trunk_start = len(self._head)
        own_start = trunk_start + self._shared
        if not isinstance(index, slice):
            position = range(len(self))[index]
            if position < trunk_start:
                return self._head[position]
            return self._trunk[position - trunk_start] if position < own_start else self._own[position - own_start]
        start, stop, step = index.indices(len(self))
        if step != 1:
            return list(self)[index]
        from_trunk = self._trunk[max(start - trunk_start, 0) : max(min(stop, own_start) - trunk_start, 0)]
        from_own = self._own[max(start - own_start, 0) : max(stop - own_start, 0)]
        return [*self._head[start:stop], *from_trunk, *from_own]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Pieces | list) and len(self) == len(other) == shared_start(self, other)

    def __repr__(self) -> str:
        return f"Pieces({list(self)!r})"


def shared_start(first: Sequence[bytes], second: Sequence[bytes], skipped: int = 0) -> int:
    """Count the leading pieces that two requests share. The first `skipped` count as shared, whatever they are.

    For stored requests of one conversation, this doesn't go through the history that they have in common.
    """
    count = skipped
    if isinstance(first, Pieces) and isinstance(second, Pieces):
        has_same_head = len(first._head) == len(second._head) and first._head[skipped:] == second._head[skipped:]
        if has_same_head and first._trunk is second._trunk:
            count = max(count, len(first._head) + min(first._shared, second._shared))
    stop = min(len(first), len(second))
    return count + shared_length(list(first[count:stop]), list(second[count:stop]))


class Exchange(Struct, kw_only=True):
    """One request and its response, over HTTP or on a WebSocket, as bytes with timings.

    Bodies are content-decoded. Once it is stored, secrets in them and in the headers are placeholders.
    """

    number: int = 0  # from 1 within its lane, in the order in which requests arrived
    started_at: float
    provider: str
    upstream: str = ""  # the base URL that it was sent to
    method: str  # WEBSOCKET for an exchange on one
    path: str  # as the client wrote it after the provider's name, query included
    request_headers: Headers = []
    # In pieces that the exchanges of a conversation share, since each request repeats the history.
    # A stored exchange has `Pieces`, and `shared_start` tells quickly how many two requests have in common.
    request_pieces: Sequence[bytes] = ()
    status: int | None = None
    response_headers: Headers = []
    response_body: bytes = b""
    chunks: list[tuple[int, int]] = []  # for each: ms since the start, and its size in the decoded body
    ms: int = 0
    transfer: Transfer = "whole"
    error: str = ""
    too_large: bool = False  # a body was past a limit, and was left out

    @property
    def request_body(self) -> bytes:
        return b"".join(self.request_pieces)


def replayed_model(exchange: Exchange) -> str | None:
    """Return the model that was asked when a replayed response was first recorded, or None for a live exchange.

    That is the model which answered, whichever one the replayed request names.
    """
    return unquote(header(exchange.response_headers, REPLAYED_MODEL_HEADER)) or None
