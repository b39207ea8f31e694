"""One run's commands, in a store of 100,000 runs and in one of 200; and a store of many small recordings."""

import json
import sys
from functools import partial

from benchmarks import airline
from benchmarks.harness import TRACEKIT, Row, medians, ratio, run
from tests.support.chat import said, user
from tests.support.traffic import chat
from tests.support.upstream import Upstream
from tracekit.project.project import Project
from tracekit.store.records import Opening
from tracekit.store.writer import Writer

AGENT = """
import os, urllib.request
body = b'{"model": "gpt-4o", "messages": [{"role": "user", "content": "Hi"}]}'
urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body)
"""


def seconds(folder, *arguments):
    return run([*TRACEKIT, *arguments], folder).seconds


def measure(scratch):
    upstream, shows, records = Upstream(), [], []
    for total in (100_000, 200):
        airline.make_project(folder := scratch / str(total), total).unlink()
        last = json.loads(run([*TRACEKIT, "list", "--format", "json"], folder).stdout)[-1]["id"]
        shows.append(partial(seconds, folder, "show", last[:10]))
        record = ("record", "--scenario", "airline-new", "--upstream", f"openai={upstream.url}/v1")
        records.append(partial(seconds, folder, *record, "--", sys.executable, "-c", AGENT))
    yield ratio("`show`, in a store of 100,000 runs against one of 200", *medians(*shows, times=7), 1.5)
    yield ratio("`record` of one more, likewise", *medians(*records), 1.5)
    upstream.close()

    (scratch / "graders").mkdir()
    (scratch / "graders/any.yaml").write_text("{scenario: '*', checks: [replies: true]}")
    project = Project(scratch / "traces")
    for number in range(5_000):
        with Writer.staged(project.store, f"recording-{number}", project.secrets()) as writer:
            lane = writer.open_lane(Opening(f"{number:016x}", f"scenario-{number % 50}", 1, 1.7e9))
            writer.add_exchange(lane, chat([user(f"Question {number}")], said("Answer"), number=lane.next_number()))
            writer.close_lane(lane)
    seconds(scratch, "grade")
    many, one = medians(partial(seconds, scratch, "grade"), partial(seconds, scratch / "200", "grade"))
    yield Row(
        "re-grade of 5,000 one-run recordings against one of 200 runs",
        f"{many / one:.1f}x ({many:.2f} s against {one:.2f} s)",
    )
