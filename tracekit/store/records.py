"""The records that a trace file holds. Files are kept for ever: add fields with defaults, and never change one."""

from typing import Annotated, Final, Literal

from msgspec import Meta, Struct, field

from tracekit.core.exchange import Transfer
from tracekit.core.run import Fork
from tracekit.core.workspace import Diff, Verification, Workspace

# A file is in format 2 only if it may hold a workspace, which a reader of format 1 would neither keep nor scrub,
# or a fork, which it would count as a whole run.
FORMAT_WITH_WORKSPACES: Final = 2
FORMAT_WITH_FORKS: Final = 2

# No list in a record is longer than this, so that none can be large before it is weighed (see `limits`).
MAX_ITEMS = 2_000_000
_BOUNDED = Meta(max_length=MAX_ITEMS)

# A body as it is stored: new pieces as bytes, and earlier ones by their number in the file.
# In a request, -k at the start stands for the first k pieces of the lane's last request.
Body = Annotated[list[int | bytes], _BOUNDED]


class Record(Struct, omit_defaults=True, tag_field="t"):
    """The base of all records. A `lane` field is a position among the openings in the same file."""


class Header(Record, tag="header"):
    """The first record of every file, which says what wrote it."""

    recording: str
    created_at: float
    tracekit: str  # its version
    kind: Literal["live", "staged"] = "live"  # a staged file is published only once it is closed
    command: Annotated[list[str], _BOUNDED] | None = None
    git_commit: str | None = None
    git_dirty: bool | None = None
    # Set if a recorder's clock was behind the store. Its runs count as no earlier than this.
    not_before: float = 0
    format: Literal[1, 2] = 1  # as the file's first line gives it


class Opening(Record, tag="open"):
    """The declaration of a lane, which comes before its other records in each file."""

    id: str
    scenario: str | None = None  # None for unlabelled traffic
    trial: int = 1
    started_at: float | None = None
    home: int = 0  # the segment that it began in
    stimulus: Annotated[dict[str, str], _BOUNDED] | None = None
    command: Annotated[list[str], _BOUNDED] | None = None  # set if it differs from the header's
    launch_trial: int = field(name="start", default=1)  # the TRACEKIT_TRIAL of the launch that made it
    replays: str | None = None  # the id of the run that it is a replay of
    idle_seconds: float | None = None  # for unlabelled traffic: after how much quiet each of its runs is over
    workspace: Workspace | None = None
    fork: Fork | None = None


class Reservation(Record, tag="reserve"):
    """A hold on a scenario's trial numbers up to `trial`, so that recorders at work together don't clash."""

    scenario: str
    trial: int


class StoredExchange(Record, tag="x"):
    """A request and its response, with their bodies in pieces."""

    lane: int
    number: int
    started_ms: int = field(name="at")  # since the lane started
    route: Body  # provider, upstream, method, path and request headers
    request: Body
    answer: Body  # status and response headers
    response: Body
    gaps: Annotated[list[int], _BOUNDED] = []  # ms before each chunk, then before the end
    sizes: Annotated[list[int], _BOUNDED] = []  # of each chunk but the last
    transfer: Transfer = "whole"
    error: str = ""
    too_large: bool = False

    @property
    def shared_pieces(self) -> int:
        """How many pieces the request takes from the start of the lane's last one."""
        first = self.request[0] if self.request else None
        return -first if isinstance(first, int) and first < 0 else 0


class Source(Record, tag="source"):
    """An imported run, as its file had it, or what a fork inherits. A later one for the same lane replaces it."""

    lane: int
    format: str
    body: Body


class Facts(Record, tag="facts"):
    """Facts that were posted about a lane's run."""

    lane: int
    values: bytes  # a JSON object
    after: int = 0  # how many of the lane's exchanges had begun


class Changes(Record, tag="changes"):
    """What a lane's command left in its workspace, and what the verifier then made of it."""

    lane: int
    diff: Diff
    verification: Verification | None = None


class Closing(Record, tag="close"):
    """The end of a lane. Its runs are over, unless more exchanges follow than this counts."""

    lane: int
    exchanges: int
    ended_at: float | None = None  # set if the lane is one launch of a command
    exit_status: int | None = None
    problem: str | None = None  # why its runs are incomplete
    # These two identify the version of an imported run that may grow: a digest of all of it,
    # and four bytes for each of its lines, steps, spans or exchanges.
    content: str = ""
    checksums: bytes = field(default=b"", name="marks")


class Label(Record, tag="label"):
    """A name or facts that were given to a run after it was stored."""

    run: str
    recording: str | None = None
    scenario: str | None = None
    trial: int | None = None
    facts: bytes | None = None
    # The digests of the run's bytes after and before a scrub. The judge's answers stay under the earlier.
    scrubbed: tuple[str, str] | None = None
    # The recording of a later import that had the run too, the scenario that it had there, and the import's time.
    repeated_in: str | None = None
    repeated_as: str | None = None
    repeated_at: float = 0
    verification: Verification | None = None  # from a verifier that was run later


# The id, scenario and trial of each lane that has records in a file.
Roster = Annotated[list[tuple[str, str | None, int]], _BOUNDED]

AnyRecord = Header | Opening | Reservation | StoredExchange | Source | Facts | Changes | Closing | Label
