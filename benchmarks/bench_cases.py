"""Grading a table of cases, beside grading the same runs under one plain grader."""

import json
from itertools import cycle

from benchmarks.growth.projects import response_body
from benchmarks.harness import TRACEKIT, medians, ratio, run
from tests.support import traffic
from tests.support.chat import run as chat_run
from tests.support.chat import said, user
from tracekit.core.keys import digest
from tracekit.grading.stimulus import InputFiles
from tracekit.project.project import Project
from tracekit.store.records import Opening
from tracekit.store.writer import Writer

CASES = 10_000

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


def write_table(folder, first_answer):
    answers = [first_answer, *map(answer_of, range(1, CASES))]
    rows = [f"{number},Question {number},{answer},topic {number % 12}\n" for number, answer in enumerate(answers)]
    (folder / "graders/cases.csv").write_text("id,question,answer,topic\n" + "".join(rows))


def make_project(folder, check):
    for name, grader in (("graders", WITH_CASES), ("plain", PLAIN)):
        (folder / name).mkdir(parents=True)
        (folder / name / "quiz.yaml").write_text(grader.replace("CHECK", check))
    write_table(folder, answer_of(0))


def import_runs(folder):
    runs = [chat_run(user(f"Question {n}"), said(reply_to(n)), scenario=f"q-{n}") for n in range(CASES)]
    (folder / "runs.jsonl").write_text("\n".join(map(json.dumps, runs)))
    run([*TRACEKIT, "import", "runs.jsonl"], folder, [0])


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
    first_answers = cycle(["1", answer_of(0)])
    mentions = cycle(["is", "answer"])

    def grade_cases():
        write_table(folder, next(first_answers))
        ran = run([*TRACEKIT, "grade"], folder, [1])
        assert "1 flip since" in ran.stdout and f"{CASES:,} runs: " in ran.stdout, ran.stdout
        return ran.seconds

    def grade_plainly():
        (folder / "plain/quiz.yaml").write_text(PLAIN.replace("CHECK", check).replace("answer", next(mentions)))
        return run([*TRACEKIT, "grade", "--graders", "plain"], folder, [0]).seconds

    for graders in ("graders", "plain"):
        run([*TRACEKIT, "grade", "--graders", graders], folder)
    return grade_cases, grade_plainly


def measure(scratch):
    for how, add_runs, check in (
        ("imported", import_runs, "reply_mentions_all"),
        ("recorded with a stimulus", record_runs, "reply_mentions_all"),
        ("each with its own pattern", import_runs, "reply_matches"),
    ):
        folder = scratch / f"{add_runs.__name__}-{check}"
        make_project(folder, check)
        add_runs(folder)
        what = f"re-grade of {CASES:,} cases, {how}, against the same runs under one plain grader"
        yield ratio(what, *medians(*timers(folder, check), times=8), 2)
