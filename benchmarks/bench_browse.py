"""Time `tracekit browse` in a pseudo-terminal: its first screen, opening a run, and a key while it loads."""

import json
import shutil
import time
from functools import partial
from itertools import cycle
from statistics import median

from benchmarks import airline
from benchmarks.harness import TRACEKIT, medians, process_peak_megabytes, run
from benchmarks.tables import figure, memory, ratio
from tests.support import chat
from tests.support.terminal import Terminal

SMALL = 200
LARGE = 100_000

BROWSE = [*TRACEKIT, "browse"]
# The place of the first failed check, in the preview, which is drawn last: after the totals and the list.
FIRST_SCREEN = "airline.yaml:"


def seconds_to_first_screen(folder):
    with Terminal(BROWSE, folder) as terminal:
        return terminal.shows(FIRST_SCREEN, 120)


def peak_megabytes(folder):
    """Return the browser's peak memory, after it has regrouped, re-graded, taken in new runs and opened one."""
    with Terminal(BROWSE, folder, size=(120, 40)) as terminal:
        terminal.shows(FIRST_SCREEN)
        for grouping in ("cause", "check", "recording"):
            terminal.press("b").shows(f"by {grouping}")
        for pattern, percent_passing in ((airline.FIXED, 9), (airline.NARROW, 7.5)) * 2:
            (folder / "graders/airline.yaml").write_text(airline.five_checks(pattern))
            terminal.press("").shows(f"{LARGE * percent_passing / 100:,.0f} of {LARGE:,} pass", 300)
        for number in range(4):
            (folder / "more.jsonl").write_text(json.dumps(chat.run(chat.said(str(time.time())), scenario="more")))
            terminal.press("")
            run([*TRACEKIT, "import", "more.jsonl", "--name", "more"], folder, statuses=[0])
            terminal.shows(f"{number + 1} ungraded")
        terminal.press("\r").shows("Checks ─")
        shutil.rmtree(folder / "traces/more")
        return process_peak_megabytes(terminal.process.pid)


def key_waits(folder):
    """Edit a check. Return the seconds that each key waited during the re-grade, and those of the whole re-grade."""
    waits = []
    with Terminal(BROWSE, folder) as terminal:
        terminal.shows(FIRST_SCREEN)
        airline.edit_pattern(folder)
        terminal.shows("Grading")
        began = time.perf_counter()
        keys = cycle("jk")
        while not waits or b"Re-graded" not in terminal.written:
            assert time.perf_counter() < began + 120, "the re-grade never ended"
            waits.append(terminal.press(next(keys)).shows("▌"))
            time.sleep(0.2)
        return waits, time.perf_counter() - began


def describe_waits(waits):
    return f"median {median(waits) * 1000:.0f} ms, worst {max(waits) * 1000:.0f} ms"


def make_run_projects(folder):
    """Make three projects of one run each: an ordinary run, a long one, and one with a large result."""
    ordinary = airline.runs()[0]
    start = ordinary["messages"][:2]
    rows = [{"id": n, "text": f"row {n} " * 8} for n in range(48_000)]
    assert len(json.dumps(rows)) > 5e6
    rounds = [chat.used("look_up", {"row": n}, rows[n : n + 3]) for n in range(999)]
    runs = [
        ordinary | {"scenario": "ordinary"},
        chat.run(*start, *rounds, scenario="long"),
        chat.run(*start, chat.used("look_up", {}, rows), chat.said("Done."), scenario="large"),
    ]
    for record in runs:
        project = folder / record["scenario"]
        project.mkdir(parents=True)
        (project / "runs.jsonl").write_text(json.dumps(record))
        run([*TRACEKIT, "import", "runs.jsonl"], project, statuses=[0])


def seconds_to_open_run(folder):
    with Terminal(BROWSE, folder, size=(120, 40)) as terminal:
        terminal.shows("No check applies")
        # Only a run's own screen has that heading, and it is drawn with the transcript.
        return terminal.press("\r").shows("Checks ─")


def measure_stores(small, large):
    for folder in (small, large):
        seconds_to_first_screen(folder)
    large_seconds, small_seconds = medians(
        partial(seconds_to_first_screen, large), partial(seconds_to_first_screen, small)
    )
    yield ratio(f"Drawing the first screen of {LARGE:,} runs, against {SMALL:,}", large_seconds, small_seconds)
    yield memory(f"Memory to browse {LARGE:,} runs", peak_megabytes(large))
    waits, seconds = key_waits(large)
    what = f"Answering a key while {LARGE:,} runs are re-graded"
    yield figure(what, f"{describe_waits(waits)}, over {seconds:.1f} s")


def measure_runs(folder):
    make_run_projects(folder)
    timers = [partial(seconds_to_open_run, folder / name) for name in ("ordinary", "long", "large")]
    ordinary, long, large = medians(*timers)
    yield ratio("Opening a run of 2,000 messages, against an ordinary run", long, ordinary)
    yield ratio("Opening a run with a tool result of 5 MB, against an ordinary run", large, ordinary)


def measure(scratch):
    yield from measure_runs(scratch / "runs")
    small = airline.copy_project(scratch / "small", SMALL)
    large = airline.copy_project(scratch / "large", LARGE)
    yield from measure_stores(small, large)
