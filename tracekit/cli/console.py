"""Results go to standard output; progress and tracekit's own messages go to standard error."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NoReturn

from tracekit.model.verdicts import MISTAKE
from tracekit.reports.terminal.screen import Screen

# Work that is over by then needs no bar.
_QUIET_SECONDS, _REDRAW_SECONDS, _BAR_WIDTH = 0.25, 0.1, 30


class _ProgressBar:
    """Drawn by hand, since Rich's takes longer to load than most of what it would measure."""

    def __init__(self) -> None:
        self._next_draw = time.monotonic() + _QUIET_SECONDS
        self._is_drawn, self._is_terminal = False, sys.stderr.isatty()

    def __call__(self, task: str, done: int, total: int) -> None:
        if done >= total:
            self.clear()
        elif self._is_terminal and (now := time.monotonic()) >= self._next_draw:
            filled = _BAR_WIDTH * done // total
            sys.stderr.write(f"\r\x1b[K{task} {'█' * filled}{'░' * (_BAR_WIDTH - filled)} {done / total:.0%}")
            sys.stderr.flush()
            self._next_draw, self._is_drawn = now + _REDRAW_SECONDS, True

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
    err().line(("tracekit: ", "unknown"), message)


def complain(message: str) -> None:
    from tracekit.model.settings import SecretSettings
    from tracekit.store.redaction.secrets import Secrets

    # A message may quote a line of input, or an argument, that holds a key.
    err().line(("error: ", "fail"), Secrets(SecretSettings()).text(message))


def fail(message: str) -> NoReturn:
    complain(message)
    sys.exit(MISTAKE)


@contextmanager
def destination(output: Path | None) -> Iterator[BinaryIO]:
    progress.clear()
    if output is None or str(output) == "-":
        sys.stdout.flush()
        yield sys.stdout.buffer
    else:
        output.parent.mkdir(parents=True, exist_ok=True)
        with output.open("wb") as file:
            yield file


def print_json(value: object) -> None:
    import msgspec

    with destination(None) as stream:
        stream.write(msgspec.json.encode(value, enc_hook=str) + b"\n")
