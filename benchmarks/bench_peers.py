"""Re-grading beside other tools, on the same runs and checks, once their verdicts are seen to agree with ours."""

import json
from functools import partial
from statistics import median
from types import ModuleType
from typing import NamedTuple

from benchmarks import airline
from benchmarks.bench_regrade import regrade_seconds
from benchmarks.harness import TRACEKIT, medians, run, tracekit_seconds
from benchmarks.peers import agentevals, call, inspect_score, promptfoo, scout
from benchmarks.tables import Row, attempt

RUNS = 2_000
COLUMNS = ("job", "peer", "its time", "tracekit's time", "times as fast")


class Peer(NamedTuple):
    name: str
    module: ModuleType
    checks: int = 5  # how many of the five it can express


PEERS = [
    Peer("promptfoo", promptfoo),
    Peer("`inspect score`", inspect_score),
    Peer("Inspect Scout", scout),
    Peer("agentevals", agentevals, checks=3),
]


def our_verdicts(project):
    """Return whether each check passes each run, with the fixed pattern."""
    (project / "graders/airline.yaml").write_text(airline.five_checks(airline.FIXED))
    graded = json.loads(run([*TRACEKIT, "grade", "--format", "json"], project).stdout)
    return {
        f"{one['scenario']}.{one['trial']}": {check["name"]: check["verdict"] == "pass" for check in one["checks"]}
        for one in graded["runs"]
    }


def confirm_verdicts(peer, verdicts, expected):
    assert verdicts.keys() == expected.keys(), f"{peer.name} graded other runs"
    for label, found in verdicts.items():
        assert len(found) == peer.checks, (peer.name, label, found)
        assert found.items() <= expected[label].items(), (peer.name, label, found, expected[label])


def regrade_row(peer, project, source, expected):
    version = peer.module.install()
    folder = project.with_name(peer.module.__name__.rpartition(".")[2])
    folder.mkdir()
    # A peer is too slow to repeat, so ours is timed on both sides of it, against a drift in the machine's speed.
    before = [regrade_seconds(project) for _ in range(3)]
    theirs, verdicts = peer.module.regrade(folder, source)
    after = [regrade_seconds(project) for _ in range(3)]
    confirm_verdicts(peer, verdicts, expected)

    name = f"{peer.name} {version}"
    if peer.checks < 5:
        name += f", with {peer.checks} of the 5 checks"
    return row(f"Re-grading {RUNS:,} runs", name, theirs, median(before + after))


def help_row(folder):
    version = inspect_score.install()
    inspect_help = [inspect_score.programs() / "inspect", "--help"]
    ours, theirs = medians(partial(tracekit_seconds, folder, "--help"), lambda: call(inspect_help, folder).seconds)
    return row("Printing `--help`", f"`inspect` {version}", theirs, ours)


def row(job, peer, theirs, ours):
    return Row(COLUMNS, (job, peer, f"{theirs:.1f} s", f"{ours:.2f} s", f"{theirs / ours:.0f}"))


def measure(scratch):
    project = scratch / "project"
    source = airline.make_project(project, RUNS)
    expected = our_verdicts(project)
    assert len(expected) == RUNS
    for peer in PEERS:
        yield attempt(peer.name, regrade_row, peer, project, source, expected)
    yield help_row(scratch)
