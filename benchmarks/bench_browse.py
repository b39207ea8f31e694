"""`tracekit browse` in a pseudo-terminal: the wait for its first screen, for a run, and for a key while it loads."""

import json
import shutil
import time
from functools import partial

import psutil

from benchmarks import airline
from benchmarks.harness import TRACEKIT, Row, medians, memory, ratio, run
from tests.support import chat
from tests.support.terminal import Terminal

BROWSE = [*TRACEKIT, "browse"]
# The place of the first failed check, in the preview, which is drawn last: after the totals and the list.
FIRST_SCREEN = "airline.yaml:"


def first_screen(folder):
    with Terminal(BROWSE, folder) as terminal:
        return terminal.shows(FIRST_SCREEN, 900)


def megabytes(folder):
    """The most that it has held by the time that it has regrouped, re-graded, taken in new runs and opened one."""
    with Terminal(BROWSE, folder, size=(120, 40)) as terminal:
        terminal.shows(FIRST_SCREEN)
        terminal.press("b").shows("by recording")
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
        try:
            with open(f"/proc/{terminal.process.pid}/status") as status:
                return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1024
        except FileNotFoundError:
            return psutil.Process(terminal.process.pid).memory_info().rss / 2**20


def key_waits(folder):
    """How long a key takes to be answered while every run is graded again, and how long that takes."""
    grader, waits = folder / "graders/airline.yaml", []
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


def large_runs(folder):
    ordinary = airline.runs()[0]
    start, rows = ordinary["messages"][:2], [{"id": n, "text": f"row {n} " * 8} for n in range(48_000)]
    assert len(json.dumps(rows)) > 5e6
    rounds = [chat.used("look_up", {"row": n}, rows[n : n + 3]) for n in range(999)]
    runs = [
        ordinary | {"scenario": "ordinary"},
        chat.run(*start, *rounds, scenario="long"),
        chat.run(*start, chat.used("look_up", {}, rows), chat.said("Done."), scenario="large"),
    ]
    for one in runs:
        (project := folder / one["scenario"]).mkdir(parents=True)
        (project / "runs.jsonl").write_text(json.dumps(one))
        run([*TRACEKIT, "import", "runs.jsonl"], project, statuses=[0])


def opening(folder):
    with Terminal(BROWSE, folder, size=(120, 40)) as terminal:
        terminal.shows("No check applies")
        # Only a run's own screen has that heading, and it is drawn with the transcript.
        return terminal.press("\r").shows("Checks ─")


def measure_stores(small, large):
    for folder in (small, large):
        first_screen(folder)
    ours, theirs = medians(partial(first_screen, large), partial(first_screen, small))
    yield ratio("browse: first screen, 100,000 runs against 200", ours, theirs, 2)
    yield memory("browse: 100,000 runs, memory", megabytes(large), 400)
    waits, seconds = key_waits(large)
    measured = f"median {waits[len(waits) // 2] * 1000:.0f} ms, worst {waits[-1] * 1000:.0f} ms, over {seconds:.1f} s"
    yield Row("browse: a key, while 100,000 runs are re-graded", measured, "worst ≤ 500 ms", waits[-1] <= 0.5)


def measure_runs(folder):
    large_runs(folder)
    ordinary, long, large = medians(*(partial(opening, folder / name) for name in ("ordinary", "long", "large")))
    yield ratio("browse: opening 2,000 messages, against an ordinary run", long, ordinary, 3)
    yield ratio("browse: opening a 5 MB result, against an ordinary run", large, ordinary, 3)


def measure(scratch):
    yield from measure_runs(scratch / "runs")
    airline.make_project(scratch / "small", 200)
    airline.make_project(scratch / "large", 100_000).unlink()
    yield from measure_stores(scratch / "small", scratch / "large")
