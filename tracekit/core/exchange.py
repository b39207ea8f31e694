"""The exchange: the unit of traffic that is relayed, stored and replayed."""

from collections.abc import Sequence
from typing import Literal
from urllib.parse import unquote

from msgspec import Struct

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
