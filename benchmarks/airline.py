"""The airline runs: as they are, in larger sets, and as the traffic that made them."""

import json
import re
import shutil
import sys
import tempfile
from functools import cache
from itertools import count, islice
from pathlib import Path
from random import Random

from benchmarks.harness import TRACEKIT, run
from tests.support.environment import SHARED

PLAIN_SCRIPT = SHARED / "plain_grade.py"
# The first check's pattern, before and after an edit that lets more replies pass.
NARROW = "reservation"
FIXED = "[Rr]eservation|[Bb]ooking|[Ff]light"

_EDIT_NUMBERS = count()


def five_checks(pattern):
    return f"""scenario: airline-*
checks:
  - reply_matches: (?-i:{pattern})
    name: names-the-topic
  - calls_tool: get_user_details
  - does_not_call: transfer_to_human_agents
  - tool_args: {{tool: update_reservation_flights, args: {{cabin: economy}}}}
  - max_tool_calls: 10
"""


def edit_pattern(folder, more_checks=""):
    """Change a project's pattern from the narrow one to the fixed one, or back."""
    grader = folder / "graders/airline.yaml"
    pattern = NARROW if FIXED in grader.read_text() else FIXED
    # A word that no reply has makes each pattern new, since the outcomes of an earlier one may be in the cache.
    grader.write_text(five_checks(f"{pattern}|edit{next(_EDIT_NUMBERS)}") + more_checks)


def run_plain_script(source):
    return run([sys.executable, PLAIN_SCRIPT, source, FIXED])


def runs():
    return [json.loads(line) for line in (SHARED / "data/runs/airline.jsonl").read_text().splitlines()]


def _copies():
    """Yield the runs' lines, and then copies of them without end.

    Each copy has its own scenario names, ids and wording, so that deduplication can't flatter the store.
    """
    lines = (SHARED / "data/runs/airline.jsonl").read_text().splitlines()
    # A mark goes at the start of each message, call id and scenario number. The system prompt, which begins with #,
    # gets none, since real runs share it too.
    places = re.compile(r'(?<="content": ")(?=[^"#])|(?<=call_)(?=\w{24})|(?<=airline-)(?=\d)')
    pieces = [places.split(json.dumps(json.loads(line))) for line in lines]
    yield from lines
    for copy in count(1):
        random = Random(copy)
        for first, *rest in pieces:
            yield first + "".join(_mark(piece, copy, random) + piece for piece in rest)


def _mark(piece, copy, random):
    is_scenario_number = piece[:2].isdigit() and piece[2] == '"'
    return f"{copy}x" if is_scenario_number else f"{random.getrandbits(24):06x}-"


def write_runs(path, total):
    with open(path, "w") as file:
        file.writelines(line + "\n" for line in islice(_copies(), total))
    return path


def make_project(folder, total):
    """Make a project with that many runs imported and graded. Return the file of runs that it came from."""
    (folder / "graders").mkdir(parents=True)
    (folder / "graders/airline.yaml").write_text(five_checks(NARROW))
    source = write_runs(folder / "runs.jsonl", total)
    run([*TRACEKIT, "import", source], folder, statuses=[0])
    run([*TRACEKIT, "grade"], folder)
    return source


def copy_project(folder, total):
    """Copy such a project, without its file of runs. Each size is made only once, since a large one takes long."""
    shutil.copytree(_original_project(total).name, folder, dirs_exist_ok=True)
    # The copied files are new to the cache, and no timed command should pay for that.
    run([*TRACEKIT, "grade"], folder)
    return folder


@cache
def _original_project(total):
    """Return a temporary directory, which lasts until the benchmark exits."""
    directory = tempfile.TemporaryDirectory(prefix="tracekit-bench-")
    make_project(Path(directory.name), total).unlink()
    return directory


def exchanges(one):
    """Yield the growing requests of one run, each with its response, as bytes."""
    for position, message in enumerate(one["messages"]):
        if message["role"] == "assistant":
            request = json.dumps({"model": one["model"], "messages": one["messages"][:position]}).encode()
            choice = {
                "index": 0,
                "message": message,
                "finish_reason": "tool_calls" if message.get("tool_calls") else "stop",
            }
            response = {"object": "chat.completion", "model": one["model"], "choices": [choice]}
            yield request, json.dumps(response).encode()
