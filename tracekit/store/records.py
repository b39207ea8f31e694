"""What a trace file holds. These are kept for ever: add fields with defaults, and never change one."""

from typing import Literal

from msgspec import Struct

from tracekit.core.exchange import Transfer

# New pieces as bytes, and earlier ones by their number in the file. In a request, -k at the start
# stands for the first k pieces of the lane's last request.
Body = list[int | bytes]


class Record(Struct, omit_defaults=True, tag_field="t"):
    pass


class Header(Record, tag="header"):
    """The first record of every file."""

    recording: str
    created_at: float
    tracekit: str
    kind: Literal["live", "staged"] = "live"  # a staged file is published only once it is closed
    command: list[str] | None = None
    git_commit: str | None = None
    git_dirty: bool | None = None


class Opening(Record, tag="open"):
    """Declares a lane. Later records of the file name it by its position among the file's lanes."""

    id: str
    scenario: str | None = None  # None for unlabelled traffic
    trial: int = 1
    started_at: float | None = None
    home: int = 0  # the part that it began in
    stimulus: dict[str, str] | None = None
    command: list[str] | None = None  # where it isn't the header's
    start: int = 1  # the TRACEKIT_TRIAL of the process that made it


class Reservation(Record, tag="reserve"):
    """Claims a scenario's trial numbers up to `trial`, so that recorders at work together don't clash."""

    scenario: str
    trial: int


class StoredExchange(Record, tag="x"):
    lane: int
    number: int
    at: int  # ms since the lane started
    route: Body  # provider, upstream, method, path and request headers
    request: Body
    answer: Body  # status and response headers
    response: Body
    gaps: list[int] = []  # ms before each chunk, then before the end
    sizes: list[int] = []  # of each chunk but the last
    transfer: Transfer = "whole"
    error: str = ""
    too_large: bool = False


class Source(Record, tag="source"):
    """An imported run's own record. A later one for the same lane replaces it."""

    lane: int
    format: str
    body: Body


class Facts(Record, tag="facts"):
    lane: int
    values: bytes  # a JSON object
    after: int = 0  # how many of the lane's exchanges had begun


class Closing(Record, tag="close"):
    """The lane's runs are over, unless more exchanges than it counts follow."""

    lane: int
    exchanges: int
    ended_at: float | None = None  # set where the lane is one start of a command
    exit_status: int | None = None
    problem: str | None = None  # why its runs are incomplete
    # Of an import that may grow: a digest of all that it was, and four bytes for each of its parts.
    content: str = ""
    marks: bytes = b""


class Label(Record, tag="label"):
    """Names a run or adds facts to it, after the event."""

    run: str
    recording: str | None = None
    scenario: str | None = None
    trial: int | None = None
    facts: bytes | None = None
    # The digests of the run's bytes after and before a scrub. The judge's answers stay under the earlier.
    scrubbed: tuple[str, str] | None = None


# For each lane with records in a file: its id, scenario and trial.
Roster = list[tuple[str, str | None, int]]

AnyRecord = Header | Opening | Reservation | StoredExchange | Source | Facts | Closing | Label
