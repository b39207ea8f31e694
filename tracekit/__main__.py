"""The way in, for `tracekit` and for `python -m tracekit`."""

import os
import sys


def main() -> None:
    # A stream that was closed, as by `<&-`, reads as empty and swallows what is written.
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, stream := open(os.devnull, mode))  # noqa: SIM115
            os.set_inheritable(stream.fileno(), True)
    try:
        from tracekit import cli

        cli.main()
    except KeyboardInterrupt:  # before typer is there to catch it
        sys.exit(130)


if __name__ == "__main__":
    main()
