"""tracekit's own messages during a run. If they can't be written, as to a full disk or a closed pipe, they are lost.

That must never fail a request, stop the trials or change the exit status.
"""

import os
import sys
from collections.abc import Callable
from contextlib import suppress

_STDERR = 2


def never_failing(warn: Callable[[str], None]) -> Callable[[str], None]:
    """Wrap a function that gives warnings."""

    def warn_if_possible(message: str) -> None:
        # ValueError is what a stream raises once it has been closed.
        with suppress(OSError, ValueError):
            warn(message)

    return warn_if_possible


def make_stderr_never_fail() -> None:
    """Have this process drop what it can't write to standard error. This is for commands, not for a user's program."""
    # The stream is changed in place, since printers already refer to it. Its buffer is passed by, since Python exits
    # with 120 if that can't be flushed. The descriptor stays as it is, since the user's command inherits it.
    if sys.__stderr__:
        sys.__stderr__.buffer.write = _write_or_drop  # type: ignore[method-assign]


def _write_or_drop(data: bytes) -> int:
    rest = memoryview(data)
    with suppress(OSError):
        while rest:
            rest = rest[os.write(_STDERR, rest) :]
    return len(data)
