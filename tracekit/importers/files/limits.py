"""The limits past which a file is refused before it can use up memory or time, and the error for a bad record."""

from tracekit.core.jsonish import MAX_NESTING

MAX_RECORD_BYTES = 128 << 20
# Real transcripts repeat themselves, and compress up to about 150 times.
MAX_EXPANSION = 500
FREE_EXPANSION_BYTES = 8 << 20

TOO_LONG = f"a record is over the limit of {MAX_RECORD_BYTES >> 20} MB"
TOO_DEEP = f"it nests deeper than the limit of {MAX_NESTING} levels"
EXPANDS_TOO_FAR = f"it expands past the limit of {MAX_EXPANSION} times its size; if you trust it, unpack it first"


class BadRecord(Exception):
    """An error in one record of a file. The code that reads the file adds the file's name."""

    def __init__(self, problem: str, line: int | None = None) -> None:
        super().__init__(problem)
        self.line = line


def expands_too_far(packed_size: int, unpacked_size: int) -> bool:
    return unpacked_size > max(FREE_EXPANSION_BYTES, packed_size * MAX_EXPANSION)
