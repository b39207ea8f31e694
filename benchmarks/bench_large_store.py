"""One run's commands, in a store of 100,000 runs and in one of 200; and a store of many small recordings."""

import json
import sys
from contextlib import closing
from functools import partial

from benchmarks import airline
from benchmarks.harness import TRACEKIT, medians, run, tracekit_seconds
from benchmarks.tables import ratio
from tests.support.chat import said, user
from tests.support.traffic import chat
from tests.support.upstream import Upstream
from tracekit.project.project import Project
from tracekit.store.records import Opening
from tracekit.store.writer import Writer

SMALL = 200
LARGE = 100_000
RECORDINGS = 5_000

AGENT = """
import os, urllib.request
body = b'{"model": "gpt-4o", "messages": [{"role": "user", "content": "Hi"}]}'
urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body)
"""


def show_timer(folder):
    last_run = json.loads(run([*TRACEKIT, "list", "--format", "json"], folder).stdout)[-1]
    return partial(tracekit_seconds, folder, "show", last_run["id"][:10])


def record_timer(folder, upstream):
    options = ["--scenario", "airline-new", "--upstream", f"openai={upstream.url}/v1"]
    return partial(tracekit_seconds, folder, "record", *options, "--", sys.executable, "-c", AGENT)


def make_many_recordings(folder):
    (folder / "graders").mkdir(parents=True)
    (folder / "graders/any.yaml").write_text("{scenario: '*', checks: [replies: true]}")
    (folder / "traces").mkdir()
    # A writer lists its store when it starts, so each recording is made in an empty one and then moved.
    project = Project(folder / "empty")
    secrets = project.secrets()
    for number in range(RECORDINGS):
        name = f"recording-{number}"
        with Writer.staged(project.store, name, secrets) as writer:
            lane = writer.open_lane(Opening(f"{number:016x}", f"scenario-{number % 50}", 1, 1.7e9))
            writer.add_exchange(lane, chat([user(f"Question {number}")], said("Answer"), number=lane.next_number()))
            writer.close_lane(lane)
        (folder / "empty" / name).rename(folder / "traces" / name)
    assert f"{RECORDINGS:,} runs" in run([*TRACEKIT, "grade", "--all"], folder).stdout
    return folder


def measure(scratch):
    large = airline.copy_project(scratch / "large", LARGE)
    small = airline.copy_project(scratch / "small", SMALL)
    stores = f"in a store of {LARGE:,} runs, against one of {SMALL:,}"
    yield ratio(f"Showing a run {stores}", *medians(show_timer(large), show_timer(small), times=7))
    with closing(Upstream()) as upstream:
        seconds = medians(record_timer(large, upstream), record_timer(small, upstream))
    yield ratio(f"Recording one more run {stores}", *seconds)

    many = make_many_recordings(scratch / "many")
    seconds = medians(partial(tracekit_seconds, many, "grade"), partial(tracekit_seconds, small, "grade"))
    what = f"Grading {RECORDINGS:,} recordings of one run again, with no edit, against one recording of {SMALL:,} runs"
    yield ratio(what, *seconds)
