"""Projects of a given size, whose runs are stored as traffic, with the history repeated in every request."""

import json
import shutil
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from random import Random
from typing import NamedTuple

from benchmarks.growth.client import exchanges
from benchmarks.harness import TRACEKIT, run
from tests.support import chat, traffic
from tracekit.core.exchange import Pieces
from tracekit.core.keys import digest
from tracekit.core.text import shared_length
from tracekit.core.workspace import Diff, FileChange, Verification, Workspace, WorkspaceResult
from tracekit.project.project import Project
from tracekit.project.workspaces import original_at
from tracekit.store.pieces import cut
from tracekit.store.records import FORMAT_WITH_WORKSPACES, Opening
from tracekit.store.writer import Writer
from tracekit.workspaces.verifiers import verifier_key

DATE = "2026-03-01"
LAST_QUESTION = "One last question"
# Every run has this, for `scrub` to take out.
ACCOUNT = "account-of-the-benchmark"
RECORDINGS = ("before", "after")
RUN_IN_WORKSPACE = digest("coding", 0)

_TOOL = chat.offered("look_up", properties={"order_id": {"type": "string"}}, required=["order_id"])
_WORDS = [Random(number).randbytes(3).hex() for number in range(3000)]
_CHECKS = """checks:
  - reply_matches: shipped
  - calls_tool: look_up
  - does_not_call: delete_order
  - tool_args: {tool: look_up, args: {order_id: ID-0, detail: full}}
  - max_seconds: 100000
"""


class Size(NamedTuple):
    """The size of each of a project's two recordings."""

    rounds: int = 4  # of each run
    runs: int = 1  # of each scenario
    scenarios: int = 1
    has_sub_agents: bool = False  # every round but the last makes a call, which a new sub-agent answers


@dataclass(frozen=True)
class Sample:
    """A project that is indexed and not yet graded. Its `runs.jsonl` has the runs of one recording."""

    folder: Path
    size: Size
    run_id: str  # of a run that fails
    request_bytes: int  # of one recording


@cache
def sample(scratch, size):
    folder = scratch / "-".join(map(str, size))
    folder.mkdir()
    runs = [_run(size, scenario, trial + 1) for scenario in range(size.scenarios) for trial in range(size.runs)]
    (folder / "runs.jsonl").write_text("".join(json.dumps(one) + "\n" for one in runs))
    for day, recording in enumerate(RECORDINGS):
        request_bytes = _store(Project(folder / "traces"), recording, runs, started_at=1.7e9 + day * 86_400)
    listed = run([*TRACEKIT, "list", "--recording", RECORDINGS[-1], "--format", "json"], folder, statuses=[0])

    (folder / "graders").mkdir()
    for scenario in range(size.scenarios):
        (folder / f"graders/task-{scenario}.yaml").write_text(f"scenario: task-{scenario}\n{_CHECKS}")
    return Sample(folder, size, run_id=json.loads(listed.stdout)[0]["id"], request_bytes=request_bytes)


def fresh_copy(sample):
    """Return a copy of a project, for one command to use and change."""
    folder = sample.folder.with_name("copy")
    shutil.rmtree(folder, ignore_errors=True)
    return shutil.copytree(sample.folder, folder)


def workspace_result(size, workspace=None):
    """Return what a run left in its workspace: a file for each round, and an edit of every other line of a long one."""
    before = [f"value_{number} = {number}\n" for number in range(size.rounds * 20)]
    after = [line if number % 2 else f"new_{line}" for number, line in enumerate(before)]
    files = [FileChange(b"src/file_%d.py" % number, "added", after=b"pass\n") for number in range(size.rounds)]
    files.append(FileChange(b"src/long.py", "changed", before="".join(before).encode(), after="".join(after).encode()))
    verification = Verification("true", verifier_key("true"), at=0, exit_status=0)
    return WorkspaceResult(workspace or Workspace("/copy", "workspace", ""), Diff(files), [verification])


def add_runs_in_workspace(folder, size):
    """Add a workspace with a file for each round, and runs that changed it. The first is `RUN_IN_WORKSPACE`."""
    (folder / "workspace").mkdir()
    for number in range(size.rounds):
        (folder / f"workspace/{number}.txt").write_text(_words(Random(number), 100))
    (folder / "graders/verifier.yaml").write_text(
        "scenario: '*'\nverifier: test -d src\nchecks: {verifier_passes: true}"
    )
    project = Project(folder / "traces")
    result = workspace_result(
        size, Workspace("/copy", "workspace", original_at(project, folder / "workspace").digest())
    )
    with Writer.staged(project.store, "coding", project.secrets(), format=FORMAT_WITH_WORKSPACES) as writer:
        for number in range(size.runs * size.scenarios):
            lane = writer.open_lane(Opening(digest("coding", number), "coding", number + 1, workspace=result.workspace))
            writer.add_changes(lane, result.diff, result.verifications[0])
            writer.close_lane(lane)
    run([*TRACEKIT, "list"], folder, statuses=[0])


def response_body(message):
    choice = {"message": message, "finish_reason": "tool_calls" if message.get("tool_calls") else "stop"}
    usage = {"prompt_tokens": 100, "completion_tokens": 10}
    return json.dumps({"object": "chat.completion", "model": "gpt-4o", "choices": [choice], "usage": usage}).encode()


def _run(size, scenario, trial):
    """Make a run in which each turn has a call and a reply. One run in three fails its grader.

    With sub-agents, the run is one turn that has all the calls.
    """
    random = Random(f"{scenario} {trial}")
    passes = (scenario + trial) % 3 != 1
    messages = [chat.system(f"It is {DATE}. You look up orders for {ACCOUNT}. " + "Be brief and exact. " * 50)]
    expected = []
    calls = size.rounds - 1 if size.has_sub_agents else size.rounds // 2
    for number in range(calls):
        is_last = number == calls - 1
        arguments = {"order_id": f"ID-{number}", "detail": "full" if passes else "brief"}
        expected.append({"name": "look_up", "arguments": arguments})
        call = chat.asks(("look_up", arguments))
        call["tool_calls"][0]["id"] = f"call_{number}"
        if number == 0 or not size.has_sub_agents:
            question = LAST_QUESTION if is_last else "A question"
            messages.append(chat.user(f"{question}: where is ID-{number}? {_words(random, 10)}"))
        messages += [call, chat.result(f"found {_words(random, 100)}", f"call_{number}")]
        if is_last or not size.has_sub_agents:
            messages.append(chat.said(json.dumps({"status": "shipped", "note": _words(random, 30)})))
    facts = {"reward": int(passes), "expected": expected}
    fields = {"trial": trial, "model": "gpt-4o", "tools": [_TOOL], "facts": facts}
    if size.has_sub_agents:
        fields["sub_agent"] = "You search the warehouse's records. " + "Be brief and exact. " * 5
    return chat.run(*messages, scenario=f"task-{scenario}", **fields)


def _words(random, count):
    return " ".join(random.choices(_WORDS, k=count))


def _exchanges_in_pieces(run):
    """Yield a run's exchanges, with each request cut as the store would cut it, which takes long for a long run."""
    start = None
    pieces = Pieces([])
    for request, answer in exchanges(run):
        start = start or cut(b"".join(request))[: 1 - len(request)]
        new_pieces = start + request[1:]
        shared = shared_length(list(pieces), new_pieces)
        pieces = pieces.continued(shared, new_pieces[shared:])
        yield pieces, answer


def _store(project, recording, runs, started_at):
    """Store runs as a recorder would, and return the size of all their requests."""
    request_bytes = 0
    with Writer.staged(project.store, recording, project.secrets()) as writer:
        for one in runs:
            lane_id = digest(recording, one["scenario"], one["trial"])
            lane = writer.open_lane(Opening(lane_id, one["scenario"], one["trial"], started_at))
            for request, answer in _exchanges_in_pieces(one):
                started_at += 0.02
                exchange = traffic.exchange(
                    "/v1/chat/completions",
                    b"",
                    response_body(answer),
                    number=lane.next_number(),
                    started_at=started_at,
                )
                exchange.request_pieces = request
                writer.add_exchange(lane, exchange)
                request_bytes += sum(map(len, request))
            writer.add_facts(lane, one["facts"])
            writer.close_lane(lane)
    return request_bytes
