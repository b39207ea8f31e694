"""Results go to standard output; progress and tracekit's own messages go to standard error."""

import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NoReturn, TypeGuard

from tracekit.core.errors import TracekitError
from tracekit.core.terminal import Screen
from tracekit.core.verdicts import MISTAKE

# Work that is over by then needs no bar.
_QUIET_SECONDS, _REDRAW_SECONDS, _BAR_WIDTH = 0.25, 0.1, 30


class _ProgressBar:
    """Drawn by hand, since Rich's takes longer to load than most of what it would measure."""

    def __init__(self) -> None:
        self._next_draw = time.monotonic() + _QUIET_SECONDS
        self._is_drawn, self._is_shown = False, sys.stderr.isatty()

    def __call__(self, task: str, done: int, total: int) -> None:
        if done >= total:
            self.clear()
        elif self._is_shown and (now := time.monotonic()) >= self._next_draw:
            filled = _BAR_WIDTH * done // total
            sys.stderr.write(f"\r\x1b[K{task} {'█' * filled}{'░' * (_BAR_WIDTH - filled)} {done / total:.0%}")
            sys.stderr.flush()
            self._next_draw, self._is_drawn = now + _REDRAW_SECONDS, True

    @contextmanager
    def hidden(self, is_hidden: bool) -> Iterator[None]:
        """It would be drawn over a result that goes to the same terminal."""
        was_shown, self._is_shown = self._is_shown, self._is_shown and not is_hidden
        try:
            yield
        finally:
            self._is_shown = was_shown

    def clear(self) -> None:
        if self._is_drawn:
            sys.stderr.write("\r\x1b[K")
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


def complain(message: str) -> None:
    from tracekit.core.settings import SecretSettings
    from tracekit.store.redaction.secrets import Secrets

    # A message may quote a line of input, or an argument, that holds a key.
    err().line(("error: ", "fail"), Secrets(SecretSettings()).text(message))


def leave_broken_pipe() -> NoReturn:
    """The reader has all that it wanted. Python would complain again on flushing at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    sys.exit(128 + signal.SIGPIPE)


def fail(message: str) -> NoReturn:
    complain(message)
    sys.exit(MISTAKE)


def is_a_file(output: Path | None) -> TypeGuard[Path]:
    return output is not None and str(output) != "-"


@contextmanager
def destination(output: Path | None, format: str) -> Iterator[BinaryIO]:
    """Standard output, or else a file, which is touched only once the block has ended well and is then named."""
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
    import msgspec

    with destination(None, "json") as stream:
        stream.write(msgspec.json.encode(value, enc_hook=str) + b"\n")
