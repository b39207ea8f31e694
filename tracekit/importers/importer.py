"""What an importer's module provides."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct

from tracekit.core.exchange import Exchange
from tracekit.core.jsonish import Json
from tracekit.importers.files.inputs import Input
from tracekit.importers.files.limits import BadRecord
from tracekit.transcripts.logs import Log

_BYTES_PER_RUN, _BYTES_PER_HEADER = 512, 160


class Traffic(Struct):
    """What a wire format holds: one run if it has a scenario, and otherwise one for each conversation."""

    exchanges: list[Exchange]
    facts: Json = {}
    started_at: float | None = None
    ended_at: float | None = None
    stimulus: dict[str, str] | None = None


class Found(Struct):
    """One run in a file."""

    record: bytes | Traffic  # all that the file says of it; as bytes, JSON that `Importer.read` takes
    scenario: str | None = None
    trial: int | None = None
    # The source's own name for a run that may yet grow. Without one, the record itself is the name.
    key: str | None = None
    # What a later version of the run will still have. Another run with the same key won't.
    parts: Sequence[bytes] = ()
    problem: str | None = None  # why it is incomplete

    @property
    def size(self) -> int:
        """Roughly the bytes of memory that it takes, with what repeats counted once."""
        if isinstance(self.record, bytes):
            return _BYTES_PER_RUN + len(self.record)
        exchanges = self.record.exchanges
        pieces = {piece for one in exchanges for piece in (*one.request_pieces, one.response_body)}
        headers = [value for one in exchanges for _, value in (*one.request_headers, *one.response_headers)]
        overhead = _BYTES_PER_RUN * (1 + len(exchanges)) + _BYTES_PER_HEADER * len(headers)
        return overhead + sum(map(len, (*pieces, *headers)))


def _has_no_records(record: bytes) -> Log:
    raise BadRecord("a wire format is stored as exchanges")


class Importer(NamedTuple):
    recognises: Callable[[Input], bool]  # by `Input.head` or `Input.glimpse`
    split: Callable[[Input], Iterator[Found]]  # what is wrong goes to `Input.bad`
    read: Callable[[bytes], Log] = _has_no_records
