"""The runner for one fuzz case, which turns a hang into a failure."""

import signal
from random import Random

# This is CPU time, so that a busy machine is not taken for a hang.
_HANG_SECONDS = 10


class Hang(BaseException):
    """The error for a case that runs too long. It is not an Exception, so that no parser catches it by mistake."""


def _interrupt(*_):
    raise Hang


def run_case(target, seed):
    previous_handler = signal.signal(signal.SIGPROF, _interrupt)
    signal.setitimer(signal.ITIMER_PROF, _HANG_SECONDS)
    try:
        target(Random(seed))
    except (Exception, Hang) as error:
        error.add_note(f"Again with: run_case({target.__name__}, {seed!r})")
        raise
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, previous_handler)
