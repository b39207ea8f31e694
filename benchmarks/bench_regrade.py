"""Re-grading after an edit to one check, with its flips shown, beside the plain script."""

import shutil
from functools import partial

from benchmarks import airline
from benchmarks.harness import TRACEKIT, medians, peak_megabytes, run, tracekit_seconds
from benchmarks.tables import memory, ratio

SMALL = 2_000
MEDIUM = 20_000
LARGE = 200_000
SAMPLES = 20  # an even number, since the edits take turns between two patterns

READS_EVERYTHING = """\
  - prompt_contains: airline agent policy
  - tool_result_not_matches: '^Error: (payment|gift card)'
  - args_grounded: true
  - python: own.py:is_brief
"""
PYTHON_CHECK = "def is_brief(run):\n    return sum(len(message.text) for message in run.messages) < 20_000\n"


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


def regrade_seconds(folder, more_checks=""):
    airline.edit_pattern(folder, more_checks)
    graded = run([*TRACEKIT, "grade"], folder)
    assert " since the graders' last edit" in graded.stdout and "names-the-topic" in graded.stdout, graded.stdout
    return graded.seconds


def regrade_megabytes(folder, more_checks=""):
    airline.edit_pattern(folder, more_checks)
    return peak_megabytes([*TRACEKIT, "grade"], folder)


def first_grade_seconds(folder):
    shutil.rmtree(folder / "traces/.cache")
    return tracekit_seconds(folder, "grade")


def plain_seconds(source):
    return airline.run_plain_script(source).seconds


def confirm_verdicts(folder, source):
    (folder / "graders/airline.yaml").write_text(airline.five_checks(airline.FIXED))
    passed = int(airline.run_plain_script(source).stdout)
    assert f" runs: {passed:,} passed" in run([*TRACEKIT, "grade"], folder).stdout


def measure(scratch):
    small = scratch / "small"
    yield from against_plain_script(small, airline.make_project(small, SMALL), SMALL)
    medium = scratch / "medium"
    source = airline.make_project(medium, MEDIUM)
    yield from against_plain_script(medium, source, MEDIUM)
    yield from forty_checks(medium, scratch / "forty")
    yield from large_suite(medium, scratch / "large")
    yield from without_kept_results(medium, source)


def against_plain_script(folder, source, run_count):
    ours, plain = medians(partial(regrade_seconds, folder), partial(plain_seconds, source), times=SAMPLES)
    yield ratio(f"Re-grading {run_count:,} runs, against the plain script", ours, plain)
    yield memory(f"Memory to re-grade {run_count:,} runs", regrade_megabytes(folder))
    confirm_verdicts(folder, source)


def large_suite(medium, large):
    airline.make_project(large, LARGE).unlink()
    medium_seconds, large_seconds = medians(partial(regrade_seconds, medium), partial(regrade_seconds, large))
    what = f"Time for each run when re-grading {LARGE:,} runs, against {MEDIUM:,}"
    yield ratio(what, large_seconds / LARGE * 1e6, medium_seconds / MEDIUM * 1e6, "µs")
    yield memory(f"Memory to re-grade {LARGE:,} runs", regrade_megabytes(large))


def forty_checks(medium, folder):
    shutil.copytree(medium, folder, ignore=shutil.ignore_patterns("runs.jsonl"))
    more_checks = thirty_five_checks()
    regrade_seconds(folder, more_checks)  # the added checks are evaluated once
    forty, five = medians(
        partial(regrade_seconds, folder, more_checks), partial(regrade_seconds, medium), times=SAMPLES
    )
    yield ratio(f"Re-grading {MEDIUM:,} runs with 40 checks, against 5 checks", forty, five)
    yield memory(f"Memory to re-grade {MEDIUM:,} runs with 40 checks", regrade_megabytes(folder, more_checks))


def without_kept_results(folder, source):
    plain = partial(plain_seconds, source)
    seconds = medians(partial(first_grade_seconds, folder), plain, times=3)
    yield ratio(f"Grading {MEDIUM:,} runs with no cache, against the plain script", *seconds)

    (folder / "graders/own.py").write_text(PYTHON_CHECK)
    seconds = medians(partial(regrade_seconds, folder, READS_EVERYTHING), plain, times=3)
    yield ratio(f"Re-grading {MEDIUM:,} runs with checks that read everything, against the plain script", *seconds)
