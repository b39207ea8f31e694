"""What `run` adds to a function on a table of cases, over calling it in a loop."""

import os
import shutil
import sys
from contextlib import closing

from benchmarks.harness import TRACEKIT, medians, run
from benchmarks.tables import figure
from tests.support.upstream import Says, Upstream

CASES = 1000

AGENT = """
from openai import OpenAI

client = OpenAI()

def answer(question):
    response = client.chat.completions.create(model="gpt-4o", messages=[{"role": "user", "content": question}])
    return response.choices[0].message.content
"""
LOOP = """
import csv
from agent import answer

with open("graders/cases.csv") as table:
    for row in csv.DictReader(table):
        assert row["answer"] in answer(row["question"])
"""
GRADER = """
cases: cases.csv
scenario: sum-{{id}}
function: agent.py:answer
arguments: {question: "{{question}}"}
checks:
  - reply_mentions_all: [{$case: answer}]
"""


def measure(scratch):
    (scratch / "graders").mkdir()
    rows = [f"{number},What is {number} + 1?,{number + 1}\n" for number in range(CASES)]
    (scratch / "graders/cases.csv").write_text("id,question,answer\n" + "".join(rows))
    (scratch / "graders/sums.yaml").write_text(GRADER)
    (scratch / "agent.py").write_text(AGENT)
    (scratch / "loop.py").write_text(LOOP)

    with closing(Upstream()) as upstream:
        upstream.model = _add_one
        env = os.environ | {"OPENAI_BASE_URL": f"{upstream.url}/v1"}

        def time_loop():
            return run([sys.executable, "loop.py"], scratch, statuses=[0], env=env).seconds

        def time_run():
            """Time the whole command: starting it, recording every case, and grading them."""
            shutil.rmtree(scratch / "traces", ignore_errors=True)
            return run([*TRACEKIT, "run"], scratch, statuses=[0], env=env).seconds

        loop_seconds, run_seconds = medians(time_loop, time_run, times=3)

    added_ms = (run_seconds - loop_seconds) / CASES * 1000
    yield figure(
        f"Time that `run` adds to each of {CASES:,} cases, over calling their function in a loop",
        f"{added_ms:.1f} ms ({run_seconds:.1f} s against {loop_seconds:.1f} s in all)",
    )


def _add_one(request):
    number = int(request["messages"][0]["content"].split()[2])
    return Says(f"It is {number + 1}.")
