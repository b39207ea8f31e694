"""The `browse` command, which opens the terminal browser."""

import gc
import os
import sys
import threading
import time
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from tracekit.cli import completion, console
from tracekit.core.verdicts import CRASHED, FINE

if TYPE_CHECKING:
    from tracekit.project.project import Project
    from tracekit.project.selection import Selection

# A key waits for a collection to end, so the browser has more and shorter ones than other commands.
_OBJECTS_BETWEEN_COLLECTIONS = 10_000


def browse(
    project: "Project",
    selection: "Selection",
    run: Annotated[
        str | None,
        Argument(
            metavar="[RUN]", help="Open this run, by any unique prefix of its id.", autocompletion=completion.RUNS
        ),
    ] = None,
) -> None:
    """Explore runs in the terminal: from a failure to its cause, and to the fix.

    \b
    Examples:
      tracekit browse --recording latest
      tracekit browse 3fa8
    """

    if not (sys.stdin.isatty() and sys.stdout.isatty()) or os.environ.get("TERM") == "dumb":
        console.fail("browse needs a terminal; `tracekit list` and `tracekit show RUN` print the same runs")

    first_run = None if run is None else project.catalog.find(run).run
    console.progress.clear()

    from tracekit.core.workers import background_pool, collector_paused

    # Importing makes no garbage, and looking for some is a tenth of the wait for the first screen.
    with collector_paused():
        from tracekit.tui.app import BrowseApp

    # While a thread grades, each key waits this long for the interpreter many times over. The default is 5 ms.
    sys.setswitchinterval(0.001)
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    project.pool = background_pool
    app = BrowseApp(project, selection, first_run)
    threading.Thread(target=_exit_when_terminal_closes, daemon=True).start()
    app.run()
    # Textual prints a crash itself, and then gives 1.
    sys.exit(CRASHED if app.return_code else FINE)


def _exit_when_terminal_closes() -> None:
    """End the process once its terminal is gone. With no hang-up signal, Textual would spin on dead input for ever."""
    while os.isatty(0):
        time.sleep(1)
    os._exit(1)
