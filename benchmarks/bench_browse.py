"""Time `tracekit browse` in a pseudo-terminal: its first screen, opening a run, and a key while it loads."""

import json
import re
import shutil
import time
from functools import partial
from pathlib import Path

import psutil

from benchmarks import airline
from benchmarks.harness import TRACEKIT, Row, medians, memory, ratio, run
from tests.support import chat
from tests.support.terminal import Terminal

BROWSE = [*TRACEKIT, "browse"]
# The place of the first failed check, in the preview, which is drawn last: after the totals and the list.
FIRST_SCREEN = "airline.yaml:"


def seconds_to_first_screen(folder):
    with Terminal(BROWSE, folder) as terminal:
        return terminal.shows(FIRST_SCREEN, 900)


def peak_megabytes(folder):
    """Return the browser's peak memory, after it has regrouped, re-graded, taken in new runs and opened one."""
    with Terminal(BROWSE, folder, size=(120, 40)) as terminal:
        terminal.shows(FIRST_SCREEN)
        for grouping in ("cause", "check", "recording"):
            terminal.press("b").shows(f"by {grouping}")
        for pattern in (airline.FIXED, airline.NARROW) * 2:
            (folder / "graders/airline.yaml").write_text(airline.five_checks(pattern))
            terminal.press("").shows("fail → pass" if pattern == airline.FIXED else "pass → fail", 300)
        for number in range(4):
            (folder / "more.jsonl").write_text(json.dumps(chat.run(chat.said(str(time.time())), scenario="more")))
            terminal.press("")
            run([*TRACEKIT, "import", "more.jsonl", "--name", "more"], folder, statuses=[0])
            terminal.shows(f"{number + 1} ungraded")
        terminal.press("\r").shows("Checks ─")
        shutil.rmtree(folder / "traces/more")
        return process_peak_megabytes(terminal.process.pid)


def process_peak_megabytes(pid):
    """Return a process's peak memory. Where there is no /proc, its present memory has to do."""
    status = Path(f"/proc/{pid}/status")
    if not status.exists():
        return psutil.Process(pid).memory_info().rss / 2**20
    kilobytes = re.search(r"VmHWM:\s*(\d+)", status.read_text())[1]
    return int(kilobytes) / 1024


def key_waits(folder):
    """Grade every run again. Return the seconds that each key pressed meanwhile waited, and those of the whole."""
    grader = folder / "graders/airline.yaml"
    waits = []
    with Terminal(BROWSE, folder) as terminal:
        terminal.shows(FIRST_SCREEN)
        # The comment makes it an edit whose verdicts aren't cached.
        grader.write_text(f"{airline.five_checks(airline.FIXED)}# {time.time()}\n")
        terminal.shows("Grading")
        began = time.perf_counter()
        while b"Re-graded" not in terminal.written:
            waits.append(terminal.press("k" if len(waits) % 2 else "j").shows("▌"))
            time.sleep(0.2)
    grader.write_text(airline.five_checks(airline.NARROW))
    return sorted(waits), time.perf_counter() - began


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
    yield ratio("browse: first screen, 100,000 runs against 200", large_seconds, small_seconds, 2)
    yield memory("browse: 100,000 runs, memory", peak_megabytes(large), 400)
    waits, seconds = key_waits(large)
    median = waits[len(waits) // 2]
    worst = waits[-1]
    measured = f"median {median * 1000:.0f} ms, worst {worst * 1000:.0f} ms, over {seconds:.1f} s"
    yield Row("browse: a key, while 100,000 runs are re-graded", measured, "worst ≤ 500 ms", worst <= 0.5)


def measure_runs(folder):
    make_run_projects(folder)
    timers = [partial(seconds_to_open_run, folder / name) for name in ("ordinary", "long", "large")]
    ordinary, long, large = medians(*timers)
    yield ratio("browse: opening 2,000 messages, against an ordinary run", long, ordinary, 3)
    yield ratio("browse: opening a 5 MB result, against an ordinary run", large, ordinary, 3)


def measure(scratch):
    yield from measure_runs(scratch / "runs")
    airline.make_project(scratch / "small", 200)
    airline.make_project(scratch / "large", 100_000).unlink()
    yield from measure_stores(scratch / "small", scratch / "large")
