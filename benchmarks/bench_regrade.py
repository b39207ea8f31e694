"""Re-grading after an edit to one check, with its flips shown, beside the plain script."""

import shutil
import sys
from itertools import count, cycle

from benchmarks import airline
from benchmarks.harness import TRACEKIT, medians, memory, peak_megabytes, ratio, run

READS_EVERYTHING = """\
  - prompt_contains: airline agent policy
  - tool_result_not_matches: '^Error: (payment|gift card)'
  - args_grounded: true
  - python: own.py:is_brief
"""
PYTHON_CHECK = "def is_brief(run):\n    return sum(len(message.text) for message in run.messages) < 20_000\n"
EDIT_NUMBERS = count()


def thirty_five_checks():
    """With the usual five, these make forty."""
    tools = ["get_reservation_details", "search_direct_flight", "book_reservation", "cancel_reservation", "calculate"]
    words = ["refund", "baggage", "insurance", "payment", "cabin"]
    lines = []
    for number, (tool, word) in enumerate(zip(tools, words, strict=True)):
        lines += [
            f"calls_tool: {tool}",
            f"does_not_call: {tool}",
            f"reply_mentions_any: [{word}]",
            f"reply_mentions_none: [{word}]",
            f"reply_matches: '{word}|flight'",
            f"max_tool_calls: {12 + number}",
            f"max_rounds: {15 + number}",
        ]
    return "".join(f"  - {line}\n" for line in lines)


def regrader(folder, more_checks=""):
    """A timer that edits the pattern and grades."""
    patterns = cycle([airline.FIXED, airline.NARROW])

    def regrade():
        # A comment makes each pattern new, since the outcomes of an earlier one may be in the cache.
        pattern = f"{next(patterns)}(?#edit {next(EDIT_NUMBERS)})"
        (folder / "graders/airline.yaml").write_text(airline.five_checks(pattern) + more_checks)
        ran = run([*TRACEKIT, "grade"], folder)
        assert " since the graders' last edit" in ran.stdout and "names-the-topic" in ran.stdout, ran.stdout
        return ran.seconds

    return regrade


def plain_timer(source):
    return lambda: run([sys.executable, airline.PLAIN_SCRIPT, source, airline.FIXED]).seconds


def confirm_verdicts(folder, source):
    (folder / "graders/airline.yaml").write_text(airline.five_checks(airline.FIXED))
    passed = int(run([sys.executable, airline.PLAIN_SCRIPT, source, airline.FIXED]).stdout)
    assert f" runs: {passed:,} passed" in run([*TRACEKIT, "grade"], folder).stdout


def measure(scratch):
    small, medium, large = (scratch / name for name in ("small", "medium", "large"))
    source = airline.make_project(small, 2_000)
    yield ratio(
        "re-grade, 2,000 runs, against the plain script", *medians(regrader(small), plain_timer(source), times=11), 1.5
    )
    yield memory("re-grade, 2,000 runs, memory", peak_megabytes([*TRACEKIT, "grade"], small), 150)
    confirm_verdicts(small, source)

    source = airline.make_project(medium, 20_000)
    airline.make_project(large, 200_000).unlink()
    ours, plain, tenfold = medians(regrader(medium), plain_timer(source), regrader(large))
    yield ratio("re-grade, 20,000 runs, against the plain script", ours, plain, 0.3)
    yield memory("re-grade, 20,000 runs, memory", peak_megabytes([*TRACEKIT, "grade"], medium), 200)
    yield ratio("re-grade, time a run at 200,000 against 20,000", tenfold / 0.2, ours / 0.02, 1, "µs")
    yield memory("re-grade, 200,000 runs, memory", peak_megabytes([*TRACEKIT, "grade"], large), 400)
    confirm_verdicts(medium, source)

    larger_suite = shutil.copytree(medium, scratch / "forty", ignore=shutil.ignore_patterns("runs.jsonl"))
    timers = regrader(larger_suite, thirty_five_checks()), regrader(medium)
    timers[0]()  # the added checks are evaluated once
    yield ratio("re-grade, 20,000 runs, 40 checks against 5", *medians(*timers), 1.3)
    yield memory("re-grade, 20,000 runs and 40 checks, memory", peak_megabytes([*TRACEKIT, "grade"], larger_suite), 200)

    def first_grade():
        shutil.rmtree(medium / "traces/.cache")
        return run([*TRACEKIT, "grade"], medium).seconds

    yield ratio("first grade with no cache, 20,000 runs", *medians(first_grade, plain_timer(source), times=3), 3)
    (medium / "graders/own.py").write_text(PYTHON_CHECK)
    timers = regrader(medium, READS_EVERYTHING), plain_timer(source)
    yield ratio("re-grade with checks that read everything, 20,000 runs", *medians(*timers, times=3), 2)
