"""The interface of an importer, and the types in which it hands over the runs that it finds."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct

from tracekit.core.exchange import Exchange
from tracekit.core.jsonish import Json
from tracekit.core.workspace import WorkspaceResult
from tracekit.importers.files.inputs import InputFile
from tracekit.importers.files.limits import BadRecord
from tracekit.transcripts.logs import Log

# Rough costs in memory, beyond the content itself.
_BYTES_PER_OBJECT = 512
_BYTES_PER_HEADER = 160


class Traffic(Struct):
    """The HTTP exchanges that a wire format, such as HAR, holds.

    They are one run if they have a scenario, and otherwise one run for each conversation.
    """

    exchanges: list[Exchange]
    facts: Json = {}
    started_at: float | None = None
    ended_at: float | None = None
    stimulus: dict[str, str] | None = None
    workspace: WorkspaceResult | None = None


class FoundRun(Struct):
    """One run that an importer found in a file."""

    # Everything that the file says about the run. As bytes, it is the JSON that `Importer.read` takes.
    record: bytes | Traffic
    scenario: str | None = None
    trial: int | None = None
    # The source's own id for a run that may still grow. With "", the first stable item identifies the run, and with
    # None, the record itself does.
    key: str | None = None
    # The lines, steps or spans that a later version of this run will still have, and that another run
    # with the same key won't.
    stable_items: Sequence[bytes] = ()
    problem: str | None = None  # why the run is incomplete
    # Such items of the other files that were joined to it. They make it grow, but don't say which run it is.
    joined_items: Sequence[bytes] = ()
    # Those files as runs of their own, which is how the store may have them already.
    joined_runs: "Sequence[FoundRun]" = ()

    @property
    def size(self) -> int:
        """Estimate the bytes of memory that the run takes. Pieces that repeat are counted once."""
        if isinstance(self.record, bytes):
            return _BYTES_PER_OBJECT + len(self.record)
        size = _BYTES_PER_OBJECT
        pieces: set[bytes] = set()
        for exchange in self.record.exchanges:
            size += _BYTES_PER_OBJECT
            pieces.update(exchange.request_pieces)
            pieces.add(exchange.response_body)
            for _name, value in (*exchange.request_headers, *exchange.response_headers):
                size += _BYTES_PER_HEADER + len(value)
        return size + sum(map(len, pieces))


def json_list(items: Iterable[bytes]) -> bytes:
    """Join JSON values into a list, with one on each line."""
    return b"[%s]" % b",\n".join(items)


def _refuse_record(record: bytes) -> Log:
    raise BadRecord("a wire format is stored as exchanges")


class Importer(NamedTuple):
    """The functions that read one file format."""

    # Tells whether a file is in this format, from `InputFile.head` or `InputFile.preview`.
    recognises: Callable[[InputFile], bool]
    # Yields the runs in a file, and reports what is wrong with it to `InputFile.report_bad`.
    split: Callable[[InputFile], Iterator[FoundRun]]
    # Reads one stored record. A wire format needs no such function.
    read: Callable[[bytes], Log] = _refuse_record
    # The format under which its records are stored, if that is not its own.
    stored_as: str | None = None
    # Tells whether a file may be part of a run in another file. It is then imported last, if no run has joined it.
    may_be_part: Callable[[InputFile], bool] | None = None
