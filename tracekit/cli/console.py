"""Where commands write: results to standard output or a file, and progress and messages to standard error."""

import atexit
import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NoReturn, TextIO, TypeGuard

from tracekit.core.errors import TracekitError
from tracekit.core.terminal import Screen
from tracekit.core.verdicts import MISTAKE

# Work that is over by then needs no bar.
_QUIET_SECONDS = 0.25
_REDRAW_SECONDS = 0.1
_BAR_WIDTH = 30
_CLEAR_LINE = "\r\x1b[K"


class _ProgressBar:
    """A progress bar on standard error. Rich's takes longer to load than most of what it would measure."""

    def __init__(self) -> None:
        self._next_draw = time.monotonic() + _QUIET_SECONDS
        self._is_shown = sys.stderr.isatty()
        self._is_drawn = False

    def __call__(self, task: str, done: int, total: int) -> None:
        if done >= total:
            self.clear()
        elif self._is_shown and time.monotonic() >= self._next_draw:
            filled = _BAR_WIDTH * done // total
            bar = "█" * filled + "░" * (_BAR_WIDTH - filled)
            sys.stderr.write(f"{_CLEAR_LINE}{task} {bar} {done / total:.0%}")
            sys.stderr.flush()
            self._next_draw = time.monotonic() + _REDRAW_SECONDS
            self._is_drawn = True

    @contextmanager
    def hidden(self, is_hidden: bool) -> Iterator[None]:
        """Hide the bar within the block, where it would be drawn over a result on the same terminal."""
        was_shown = self._is_shown
        self._is_shown = was_shown and not is_hidden
        try:
            yield
        finally:
            self._is_shown = was_shown

    def clear(self) -> None:
        if self._is_drawn:
            sys.stderr.write(_CLEAR_LINE)
            sys.stderr.flush()
            self._is_drawn = False


progress = _ProgressBar()


def out() -> Screen:
    progress.clear()
    return Screen(sys.stdout)


def err() -> Screen:
    progress.clear()
    # Where both streams go to one place, they should come in order.
    sys.stdout.flush()
    return Screen(sys.stderr)


def clear_terminal() -> None:
    if sys.stdout.isatty():
        sys.stdout.write("\x1b[H\x1b[2J")


def warn(message: str) -> None:
    err().line(("warning: ", "unknown"), message)


def without_secrets(message: str) -> str:
    """Redact a message, which may quote a line of input, or an argument, that holds a key."""
    from tracekit.core.settings import SecretSettings
    from tracekit.store.redaction.secrets import Secrets

    return Secrets(SecretSettings()).text(message)


def print_error(message: str) -> None:
    err().line(("error: ", "fail"), without_secrets(message))


def exit_on_broken_pipe() -> NoReturn:
    """Exit quietly, since the reader has all that it wanted. Python would complain again on flushing at exit."""
    _discard_output(sys.stdout)
    sys.exit(128 + signal.SIGPIPE)


def _discard_output(stream: TextIO) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _flush_or_discard(stream: TextIO) -> None:
    """Flush a stream. If it is full or broken, keep every later flush from failing too, such as Python's at exit."""
    try:
        stream.flush()
    except OSError:
        _discard_output(stream)


class QuickExit(SystemExit):
    """An exit that skips freeing every object and module, which takes a twentieth of a large re-grade.

    Files that are still open aren't flushed, so it is not for a process that has run the user's Python.
    """

    def __init__(self, status: int) -> None:
        super().__init__(status)
        self.status = status


def exit_quickly(status: int) -> NoReturn:
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)


def fail(message: str) -> NoReturn:
    _flush_or_discard(sys.stdout)
    with suppress(OSError):
        print_error(message)
    _flush_or_discard(sys.stderr)
    sys.exit(MISTAKE)


def is_a_file(output: Path | None) -> TypeGuard[Path]:
    return output is not None and str(output) != "-"


@contextmanager
def destination(output: Path | None, format: str) -> Iterator[BinaryIO]:
    """Open standard output, or else a file, which is written only once the block has ended without an error."""
    if not is_a_file(output):
        progress.clear()
        sys.stdout.flush()
        with progress.hidden(sys.stdout.isatty()):
            yield sys.stdout.buffer
        return
    import shutil
    import tempfile

    # Copied rather than renamed, so that the file keeps its owner, its mode and its links.
    with tempfile.TemporaryFile() as draft:
        yield draft
        draft.seek(0)
        try:
            output.parent.mkdir(parents=True, exist_ok=True)
            with output.open("wb") as file:
                shutil.copyfileobj(draft, file)
        except BrokenPipeError:
            raise
        except OSError as error:
            cause = f"{error.filename} is not a folder" if isinstance(error, FileExistsError) else error.strerror
            raise TracekitError(f"can't write {output}: {cause}") from None
    err().line((f"Wrote {output} as {format}", "dim"))


def print_json(value: object) -> None:
    from tracekit.core.json_output import encode_json

    with destination(None, "json") as stream:
        stream.write(encode_json(value) + b"\n")
