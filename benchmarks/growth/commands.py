"""The ways in which each command is used, and what one use costs."""

import json
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable
from contextlib import closing
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

import psutil
from aiohttp import web

from benchmarks.bench_browse import BROWSE
from benchmarks.growth.projects import (
    ACCOUNT,
    DATE,
    LAST_QUESTION,
    RUN_IN_WORKSPACE,
    add_runs_in_workspace,
    fresh_copy,
    response_body,
)
from benchmarks.harness import TRACEKIT, process_peak_megabytes
from tests.support.chat import said
from tests.support.terminal import Terminal
from tests.support.upstream import Upstream

_METER = [sys.executable, "-S", str(Path(__file__).with_name("meter.py"))]
_CLIENT = shlex.join([sys.executable, "-S", str(Path(__file__).with_name("client.py"))])
_UPSTREAM = "--upstream openai={upstream}/v1"
_ON_ANOTHER_DAY = rf"'\d+-\d\d-\d\d' -- {_CLIENT} {DATE} 2027-01-01"
_QUERY = "select name, count(*) from tool_calls group by 1 union all select verdict, count(*) from verdicts group by 1"


class Cost(NamedTuple):
    """What some work took."""

    cpu_seconds: float
    megabytes: float
    traffic_bytes: int = 0


class Use(NamedTuple):
    """One way to use a command."""

    title: str
    # These follow the title. {run} is a run's id, {runs} and {rounds} are the size, and {upstream} is a model's URL.
    arguments: str = ""
    prepare: Callable | None = None  # is given the project's folder and its size
    passes_traffic: bool = False
    statuses: tuple[int, ...] = (0, 1, 3)

    @property
    def command(self):
        return self.title.split()[0]


def _without(name):
    return lambda folder, size: shutil.rmtree(folder / name)


def _write_scripts(folder, size):
    """Give each scenario a script, with a turn for each round."""
    turns = [f"Where is ID-{turn}? " + "Please look. " * 40 for turn in range(size.rounds)]
    for grader in (folder / "graders").iterdir():
        grader.write_text(f"{grader.read_text()}script: {json.dumps({'turns': turns})}\n")


def _write_cases(folder, size):
    """Put one grader and a table in place of the graders. One row in three has a wrong cell."""
    for grader in (folder / "graders").iterdir():
        grader.unlink()
    rows = [f"{number},{'shipped' if number % 3 else 'shiped'}\n" for number in range(size.scenarios)]
    (folder / "graders/cases.csv").write_text("id,status\n" + "".join(rows))
    grader = "cases: cases.csv\nscenario: task-{{id}}\nchecks: [reply_mentions_all: [{$case: status}]]"
    (folder / "graders/tasks.yaml").write_text(grader)


REPLAY_WITH_MASKS = Use("replay --mask-pattern", _ON_ANOTHER_DAY, passes_traffic=True, statuses=(0,))
REPLAY_GOING_LIVE = Use(
    "replay --on-miss record",
    f"{_UPSTREAM} --mask-pattern {_ON_ANOTHER_DAY} '{LAST_QUESTION}' Another",
    passes_traffic=True,
    statuses=(0,),
)
REPLAY_MISSING = Use("replay (with misses)", f"-- {_CLIENT} shipped sent", passes_traffic=True, statuses=(1,))

# What is in brackets is no part of the command.
USES = [
    Use("record", f"{_UPSTREAM} -- {_CLIENT}", passes_traffic=True, statuses=(0,)),
    REPLAY_WITH_MASKS,
    REPLAY_GOING_LIVE,
    REPLAY_MISSING,
    Use("run", f"{_UPSTREAM} --model openai/gpt-4o --repeat {{runs}}", _write_scripts, passes_traffic=True),
    Use("fork", f"{{run}} --round {{rounds}} {_UPSTREAM}", passes_traffic=True),
    Use("import", "runs.jsonl", statuses=(0,)),
    Use("label", "{run} --fact reviewed=true", statuses=(0,)),
    Use("tag", "reviewed --recording after --note seen", statuses=(0,)),
    Use("grade"),
    Use("grade (with no index)", prepare=_without("traces/.cache")),
    Use("grade --run-verifiers", "--recording coding", add_runs_in_workspace),
    Use("checkout", f"{RUN_IN_WORKSPACE} rebuilt", add_runs_in_workspace, statuses=(0,)),
    Use("pin", "{run} pass", statuses=(0,)),
    Use("audit"),
    Use("fix"),
    Use("grade (with cases)", prepare=_write_cases),
    Use("fix (with cases)", prepare=_write_cases),
    Use("init", prepare=_without("graders"), statuses=(0,)),
    Use("list"),
    Use("show", "{run}"),
    Use("show --requests", "{run}"),
    Use("show --raw", "{run}", passes_traffic=True),
    Use("sql", shlex.quote(_QUERY), statuses=(0,)),
    Use("browse"),
    Use("report"),
    Use("report --format html"),
    Use("compare", "before after"),
    Use("compare --format html", "before after --by category"),
    Use("timing --by turn"),
    Use("export --to chat", statuses=(0,)),
    Use("export --to atif", statuses=(0,)),
    Use("export --to har", passes_traffic=True, statuses=(0,)),
    Use("copy", "--recording after --to other", statuses=(0,)),
    Use("verify", statuses=(0,)),
    Use("prune", "--recording before --yes", statuses=(0,)),
    Use("scrub", f"--secret {ACCOUNT}", statuses=(0,)),
    Use("skill", statuses=(0,)),
]


def cost(use, sample):
    folder = fresh_copy(sample)
    if use.prepare:
        use.prepare(folder, sample.size)
    if use.command == "browse":
        return _cost_of_browsing(folder)

    with closing(_Model(folder, use)) as model:
        line = f"{use.title.partition(' (')[0]} {use.arguments}"
        arguments = shlex.split(
            line.format(run=sample.run_id, runs=sample.size.runs, rounds=sample.size.rounds, upstream=model.url)
        )
        done = subprocess.run(
            [*_METER, "cost", *TRACEKIT, *arguments],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        )
    if done.returncode not in use.statuses:
        raise RuntimeError(f"{arguments} exited with {done.returncode}:\n{done.stderr[-3000:]}")
    cpu_seconds, megabytes = map(float, (folder / "cost").read_text().split())
    if _CLIENT in use.arguments:
        cpu_seconds -= float((folder / "client-seconds").read_text())
    return Cost(cpu_seconds, megabytes, model.request_bytes if use.command == "run" else sample.request_bytes)


def _cost_of_browsing(folder):
    """Measure the first screen, and opening a run."""
    with Terminal(BROWSE, folder, size=(120, 40)) as terminal:
        # The place of the first failed check is drawn last, and only a run's own screen has that heading.
        terminal.shows(".yaml:", 120)
        terminal.press("\r").shows("Checks ─", 120)
        times = psutil.Process(terminal.process.pid).cpu_times()
        cpu_seconds = times.user + times.system + times.children_user + times.children_system
        return Cost(cpu_seconds, process_peak_megabytes(terminal.process.pid))


class _Model(Upstream):
    """An upstream that gives `record` the answers of `runs.jsonl` in turn, and any other command a plain reply."""

    def __init__(self, folder, use):
        super().__init__()
        self.request_bytes = 0
        self.handler = self._answer
        answers = [said("It has shipped.")]
        if use.command == "record":
            runs = map(json.loads, (folder / "runs.jsonl").read_text().splitlines())
            answers = [message for run in runs for message in run["messages"] if message["role"] == "assistant"]
        self._answers = cycle(answers)

    async def _answer(self, request, body):
        self.received.clear()
        self.request_bytes += len(body)
        return web.Response(body=response_body(next(self._answers)), content_type="application/json")
