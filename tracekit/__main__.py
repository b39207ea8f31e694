"""The entry point, for `tracekit` and for `python -m tracekit`."""

import gc
import os
import sys
from typing import NoReturn

_INTERRUPTED = 130
_CRASHED = 70  # as in core/verdicts.py, which a crash may keep from loading


def main() -> None:
    # Loading modules and decoding runs make a great many objects and few cycles.
    gc.set_threshold(100_000, 20, 100)
    _replace_closed_streams()
    try:
        from tracekit import cli

        cli.main()
    except KeyboardInterrupt:  # before typer is there to catch it
        sys.exit(_INTERRUPTED)
    except SystemExit:
        raise
    except BaseException:
        _crash()


def _replace_closed_streams() -> None:
    """Make a stream that was closed, as by `<&-`, read as empty and swallow what is written."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            stream = open(os.devnull, mode)  # noqa: SIM115
            os.set_inheritable(stream.fileno(), True)
            setattr(sys, name, stream)


def _crash() -> NoReturn:
    """Report the exception that is being handled. Python would exit with 1, which says that a check failed."""
    import traceback

    report = traceback.format_exc()
    try:
        from tracekit.cli.console import without_secrets

        report = without_secrets(report)
    finally:
        # This much must work even if the crash is that tracekit's own modules don't load.
        print(f"{report}tracekit crashed. This is a bug in tracekit, not a verdict on your runs.", file=sys.stderr)
        sys.exit(_CRASHED)


if __name__ == "__main__":
    main()
