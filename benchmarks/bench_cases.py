"""Grading a table of cases, beside grading the same runs under one plain grader."""

import json
import shutil
from functools import partial

from benchmarks.growth.projects import response_body
from benchmarks.harness import TRACEKIT, medians, run, tracekit_seconds
from benchmarks.tables import ratio
from tests.support import traffic
from tests.support.chat import run as chat_run
from tests.support.chat import said, user
from tracekit.core.keys import digest
from tracekit.grading.stimulus import InputFiles
from tracekit.project.project import Project
from tracekit.store.records import Opening
from tracekit.store.writer import Writer

CASES = 10_000
EDITS = 8
GRADE_PLAINLY = ["grade", "--graders", "plain", "--store", "plain_traces"]

WITH_CASES = """
cases: cases.csv
scenario: q-{{id}}
category: "{{topic}}"
function: agent.py:answer
arguments: {question: "{{question}}"}
checks:
  - CHECK: {$case: answer}
"""
PLAIN = """
scenario: q-*
checks:
  - CHECK: answer
"""


def answer_of(number):
    """Every case has an answer of its own: a number, an amount, an id or some words."""
    words = "".join(chr(ord("a") + int(digit)) for digit in str(number))
    return [str(number * 7), f"{number}.5", f"order A{number}", f"Lake {words.title()}"][number % 4]


def reply_to(number):
    """One reply in ten has another case's answer."""
    return f"The answer is {answer_of(number + 4 if number % 10 == 9 else number)}."


def write_table(folder, wrong_cells):
    """Write the table, with a wrong answer in that many of its first rows."""
    answers = ["wrong"] * wrong_cells + [answer_of(number) for number in range(wrong_cells, CASES)]
    rows = [f"{number},Question {number},{answer},topic {number % 12}\n" for number, answer in enumerate(answers)]
    (folder / "graders/cases.csv").write_text("id,question,answer,topic\n" + "".join(rows))


def make_project(folder, check):
    for name, grader in (("graders", WITH_CASES), ("plain", PLAIN)):
        (folder / name).mkdir(parents=True)
        (folder / name / "quiz.yaml").write_text(grader.replace("CHECK", check))
    write_table(folder, wrong_cells=EDITS)


def import_runs(folder):
    runs = [chat_run(user(f"Question {n}"), said(reply_to(n)), scenario=f"q-{n}") for n in range(CASES)]
    (folder / "runs.jsonl").write_text("\n".join(map(json.dumps, runs)))
    run([*TRACEKIT, "import", "runs.jsonl"], folder, statuses=[0])


def record_runs(folder):
    """Store traffic as `run` would, with the fingerprint that each case's staleness is judged by."""
    project = Project(folder / "traces", folder / "graders")
    files = InputFiles(folder)
    with Writer.staged(project.store, "quiz", project.secrets()) as writer:
        for number, (scenario, stimulus) in enumerate(project.graders().stimuli.items()):
            started_at = 1.7e9 + number
            lane = writer.open_lane(
                Opening(digest(scenario), scenario, 1, started_at, stimulus=stimulus.fingerprint(files))
            )
            request = json.dumps({"model": "gpt-4o", "messages": [user(f"Question {number}")]}).encode()
            response = response_body(said(reply_to(number)))
            writer.add_exchange(
                lane,
                traffic.exchange(
                    "/v1/chat/completions", request, response, number=lane.next_number(), started_at=started_at
                ),
            )
            writer.close_lane(lane)


def timers(folder, check):
    """Return a timer that corrects a cell and grades, and one that edits the plain grader and grades."""
    # A store's cache has only its last grading, so each side needs a store of its own.
    shutil.copytree(folder / "traces", folder / "plain_traces")
    # No edit goes back to an earlier text, whose results would be in the cache.
    wrong_cells = reversed(range(EDITS))
    mentions = ("The answer is"[start:end] for start in (0, 1) for end in (6, 7, 8, 9))

    def grade_cases():
        write_table(folder, next(wrong_cells))
        ran = run([*TRACEKIT, "grade"], folder, statuses=[1])
        assert "1 flip since" in ran.stdout and f"{CASES:,} runs: " in ran.stdout, ran.stdout
        return ran.seconds

    def grade_plainly():
        (folder / "plain/quiz.yaml").write_text(PLAIN.replace("CHECK", check).replace("answer", next(mentions)))
        return run([*TRACEKIT, *GRADE_PLAINLY], folder, statuses=[0]).seconds

    run([*TRACEKIT, "grade"], folder)
    run([*TRACEKIT, *GRADE_PLAINLY], folder)
    return grade_cases, grade_plainly


def measure(scratch):
    for how, add_runs, check in (
        ("imported", import_runs, "reply_mentions_all"),
        ("stored as `run` stores them", record_runs, "reply_mentions_all"),
        ("imported, each with its own pattern", import_runs, "reply_matches"),
    ):
        folder = scratch / f"{add_runs.__name__}-{check}"
        make_project(folder, check)
        add_runs(folder)
        what = f"Re-grading {CASES:,} cases ({how}), against the same runs under one plain grader"
        yield ratio(what, *medians(*timers(folder, check), times=EDITS))
        with_cases = partial(tracekit_seconds, folder, "grade", "--no-cache")
        plainly = partial(tracekit_seconds, folder, *GRADE_PLAINLY, "--no-cache")
        yield ratio("The same, with `--no-cache`", *medians(with_cases, plainly))
