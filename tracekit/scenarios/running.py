"""Recording the scenarios that have a `script` or a `command`."""

import asyncio
import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from tracekit.core.errors import TracekitError
from tracekit.core.text import did_you_mean
from tracekit.core.verdicts import FINE, INCONCLUSIVE
from tracekit.grading.stimulus import stale_runs
from tracekit.project.project import Project
from tracekit.providers.client import Model
from tracekit.providers.endpoints import resolve_upstreams
from tracekit.record.commands import Finished, check_runnable
from tracekit.record.recording import Recorded, new_recorder, recorded
from tracekit.scenarios.budget import Budget
from tracekit.scenarios.plan import SHARD_FACT, History, Planned, Slice, longest_first
from tracekit.scenarios.trials import Runner


class Ran(NamedTuple):
    recorded: Recorded
    not_started: int
    stopped_by: str | None  # why the spending cap stopped it
    exit_status: int


def plan_run(
    project: Project,
    models: Sequence[str],
    *,
    scenario: str | None = None,
    only_stale: bool = False,
    shard: str | None = None,
) -> list[Planned]:
    """Longest first. Whatever would stop a trial from starting is refused here, before anything is paid for."""
    parsed: list[Model | None] = list(dict.fromkeys(map(Model.parse, models)))
    stimuli = project.graders().stimuli
    if not stimuli:
        raise TracekitError(
            f"no grader in {project.graders_path} has a `script` or a `command` to run; "
            "add one beside its `scenario`, such as `command: python agent.py`"
        )
    chosen = {
        name: one for name, one in stimuli.items() if scenario in (None, name) or fnmatchcase(name, scenario or "")
    }
    if not chosen:
        raise TracekitError(f"no scenario with a stimulus matches {scenario!r}{did_you_mean(scenario or '', stimuli)}")
    history = History(project.catalog, chosen)
    in_slice = history.slice(Slice.parse(shard)) if shard else chosen.keys()
    planned = [
        history.planned(name, one, model)
        for name, one in chosen.items()
        if name in in_slice
        for model in parsed or [None]
    ]
    if only_stale:
        stale = stale_runs(project.catalog.runs, chosen, project.root)
        planned = [one for one in planned if not history.has_current_run(one, stale)]
    for one in planned:
        if missing := [name for name, path in one.stimulus.input_files(project.root).items() if path is None]:
            raise TracekitError(f"{one.scenario} has the input {missing[0]!r}, which matches no file")
    return longest_first(planned)


def run_planned(
    project: Project,
    planned: Sequence[Planned],
    on_finish: Callable[[Finished], None],
    *,
    name: str | None = None,
    repeat: int = 1,
    jobs: int = 1,
    timeout: float | None = None,
    max_cost: float | None = None,
    shard: str | None = None,
    upstreams: Mapping[str, str] | None = None,
) -> Ran:
    for one in planned:
        if one.stimulus.command:
            [program, *_] = one.stimulus.command
            check_runnable([str(project.root / program) if "/" in program else program])
        elif one.model is None:
            raise TracekitError(
                f"{one.scenario} is a script, so it needs --model PROVIDER/MODEL, such as openai/gpt-4o"
            )
        else:
            one.model.upstream(upstreams)
    resolved, budget = resolve_upstreams(upstreams or {}, os.environ), Budget(max_cost, project.settings.prices)
    counts = Counter(one.scenario for one in planned for _ in range(repeat))
    recorder = new_recorder(project, name, None, counts)
    recorder.meter = None if max_cost is None else budget.count
    trials, finished = [(one, recorder.next_trial(one.scenario)) for one in planned for _ in range(repeat)], []

    def finish(trial: Finished) -> None:
        finished.append(trial)
        on_finish(trial)

    facts = {SHARD_FACT: shard} if shard else {}
    signalled = asyncio.run(Runner(recorder, budget, project.root, timeout, facts, finish).run(trials, resolved, jobs))
    made, not_started = recorded(project, recorder, 0), len(trials) - len(finished)
    graded = made.grading.exit_status if made.grading and made.grading.summary.runs else FINE
    is_partial = not_started or not made.runs or any(run.incomplete for run in made.runs)
    return Ran(made, not_started, budget.stopped_by, signalled or graded or (INCONCLUSIVE if is_partial else FINE))
