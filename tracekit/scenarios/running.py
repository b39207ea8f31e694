"""Recording the trials of a plan, all through one proxy."""

import asyncio
import os
import sys
import time
from collections import Counter
from collections.abc import Callable, Coroutine, Mapping, Sequence
from contextlib import AsyncExitStack, aclosing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import httpx

from tracekit.core.errors import TracekitError
from tracekit.core.jsonish import Json
from tracekit.core.verdicts import FINE, INCONCLUSIVE
from tracekit.grading.stimulus import Fingerprint, InputFiles
from tracekit.project.project import Project
from tracekit.providers.client import CallFailed, Model, complete, new_http_client
from tracekit.providers.endpoints import endpoint
from tracekit.record.commands import STDERR_FD, check_runnable, is_in_workspace
from tracekit.record.launch import Ending, Launch
from tracekit.record.launcher import FinishedTrial, Launcher, RecordingSummary
from tracekit.record.work_tree import WorkTreeWatch
from tracekit.scenarios import script
from tracekit.scenarios.functions.pool import WorkerPool
from tracekit.scenarios.functions.targets import UncallableFunction
from tracekit.scenarios.plan import SHARD_FACT, PlannedScenario
from tracekit.scenarios.spending_cap import SpendingCap


class TrialsSummary(NamedTuple):
    """What `run` did."""

    recording: RecordingSummary
    not_started: int
    cap_reason: str | None  # why the spending cap stopped it, if it did
    exit_status: int


class _Trial(NamedTuple):
    """One trial of a planned scenario."""

    planned: PlannedScenario
    number: int
    # Of a function, whose workers go on with the code that they imported, whatever is edited while they run.
    fingerprint: Fingerprint | None


def run_plan(
    project: Project,
    plan: Sequence[PlannedScenario],
    *,
    on_finish: Callable[[FinishedTrial], None],
    name: str | None,
    repeat: int,
    jobs: int,
    timeout: float | None,
    max_cost: float | None,
    shard: str | None,
    upstreams: Mapping[str, str],
    python: str | None = None,
) -> TrialsSummary:
    """Record `repeat` trials of each planned scenario. What would stop one from starting is refused before any does."""
    for planned in plan:
        _check_startable(planned, project.root, upstreams)
    plan_with_repeats = [planned for planned in plan for _ in range(repeat)]
    trial_counts = Counter(planned.scenario for planned in plan_with_repeats)
    launcher = Launcher.for_recording(
        project,
        name=name,
        upstreams=upstreams,
        trial_counts=trial_counts,
        has_workspaces=any(planned.setup for planned in plan),
    )
    recorder = launcher.recorder
    files = InputFiles(project.root)
    trials = []
    for planned in plan_with_repeats:
        fingerprint = planned.stimulus.fingerprint(files) if planned.stimulus.function else None
        trials.append(_Trial(planned, recorder.next_trial(planned.scenario), fingerprint))

    python = python or _default_python()
    cap = SpendingCap(recorder, max_cost, project.settings.prices)
    runner = _TrialRunner(
        launcher=launcher,
        cap=cap,
        workers=WorkerPool(launcher, root=project.root, python=python, jobs=jobs, timeout=timeout),
        root=project.root,
        timeout=timeout,
        facts={SHARD_FACT: shard} if shard else {},
        on_finish=on_finish,
    )
    in_place = sum(1 for planned in plan_with_repeats if planned.stimulus.command and not planned.setup)
    if repeat > 1 and in_place:
        remedy = "a `workspace` in the grader"
        runner.watch = WorkTreeWatch(
            project.root, project.store.root, trials=in_place, remedy=remedy, warn=project.warn
        )
    try:
        launcher.serve(partial(runner.run_all, trials, jobs), handler=cap)
    except UncallableFunction:
        recorder.discard()  # it holds only the trials' reservations
        raise

    return summarise_trials(launcher, cap, not_started=len(trials) - runner.finished_count)


def summarise_trials(launcher: Launcher, cap: SpendingCap, not_started: int) -> TrialsSummary:
    """Read back and grade the trials of a launcher that has finished serving."""
    recording = launcher.read_back()
    exit_status = launcher.commands.stop_status or _exit_status(recording, not_started)
    return TrialsSummary(recording, not_started, cap_reason=cap.stop_reason, exit_status=exit_status)


def _default_python() -> str:
    """Prefer the active virtual environment, since tracekit, if installed as a tool, lacks the agent's packages."""
    environment = os.environ.get("VIRTUAL_ENV")
    is_active = environment and os.path.isdir(environment)
    return f"{environment}/bin/python" if is_active else sys.executable


def _check_startable(planned: PlannedScenario, root: Path, upstreams: Mapping[str, str]) -> None:
    if planned.stimulus.command:
        program = planned.stimulus.command[0]
        if not (planned.setup and is_in_workspace(program, planned.setup.original.folder)):
            check_runnable([str(root / program) if "/" in program else program])
    elif planned.stimulus.function:
        return  # it takes a worker to check one
    elif planned.model is None:
        raise TracekitError(
            f"{planned.scenario} is a script, so it needs --model PROVIDER/MODEL, such as openai/gpt-4o"
        )
    else:
        planned.model.upstream(upstreams)  # raises if the model can't be reached


def _exit_status(recording: RecordingSummary, not_started: int) -> int:
    """Exit as `grade` would on the new runs, but never with 0 if a trial is incomplete or wasn't started."""
    grading = recording.grading
    if grading and grading.total and grading.exit_status != FINE:
        return grading.exit_status
    if not_started or not recording.runs or any(run.incomplete for run in recording.runs):
        return INCONCLUSIVE
    return FINE


@dataclass(kw_only=True)
class _TrialRunner:
    """Runs each trial as one launch, by starting its command, calling its function or playing its script."""

    launcher: Launcher
    cap: SpendingCap
    workers: WorkerPool
    root: Path
    timeout: float | None
    facts: Json  # added to every run
    on_finish: Callable[[FinishedTrial], None]
    watch: WorkTreeWatch | None = None  # over the commands that have no workspace
    finished_count: int = 0

    async def run_all(self, trials: Sequence[_Trial], jobs: int) -> None:
        async with new_http_client(trust_env=False) as http, aclosing(self.workers):
            await self.workers.check(trial.planned for trial in trials)

            async def run_unless_capped(trial: _Trial) -> int:
                if not self.cap.stop_reason:
                    await self._run(trial, http)
                return 0  # the verdicts set the exit status, and not the commands

            await self.launcher.commands.run_each(trials, run_unless_capped, jobs=jobs)

    async def _run(self, trial: _Trial, http: httpx.AsyncClient) -> None:
        planned = trial.planned
        began = time.monotonic()
        launch = Launch(
            scenario=planned.scenario,
            trial=trial.number,
            stimulus=trial.fingerprint or planned.stimulus.fingerprint(InputFiles(self.root)),
            command=planned.stimulus.command,
            ending=Ending(problem="it could not be run"),  # this stands if the block raises
        )
        async with AsyncExitStack() as stack:
            worker = None
            if planned.stimulus.function:
                worker = await stack.enter_async_context(self.workers.lending(planned))
                launch.token = worker.token
            await stack.enter_async_context(self.launcher.admitting(launch, planned.setup, timeout=self.timeout))
            if self.facts:
                self.launcher.recorder.add_facts(launch, self.facts)
            if worker:
                launch.ending = await self.workers.call(worker, launch, planned)
            elif launch.command:
                launch.ending = await self._run_command(launch, planned)
            else:
                launch.ending = await self._play_script(launch, planned, http)
            if launch in self.cap.refused_launches:
                launch.ending = Ending(launch.ending.status, self.cap.stop_reason)

        self.finished_count += 1
        title = f"{planned.scenario} #{trial.number} {planned.model or ''}".strip()
        self.on_finish(FinishedTrial(title, time.monotonic() - began, launch.ending.failure, launch.verification))
        if self.watch and launch.command and not launch.workspace:
            await self.watch.after_trial()

    async def _run_command(self, launch: Launch, planned: PlannedScenario) -> Ending:
        variables = {"TRACEKIT_SCENARIO": planned.scenario}
        if planned.model:
            variables["TRACEKIT_MODEL"] = planned.model.name
        return await self.launcher.run_command(
            launch, timeout=self.timeout, variables=variables, stdout=STDERR_FD, folder=self.root
        )

    async def _play_script(self, launch: Launch, planned: PlannedScenario, http: httpx.AsyncClient) -> Ending:
        source = planned.stimulus.script
        model = planned.model
        assert source is not None and model is not None
        recorder = self.launcher.recorder
        stopped = self.launcher.commands.stopped

        values = script.draw_values(source)
        # They are written even when there are none, so that a trial which gets no further is still a run.
        recorder.add_facts(launch, values)
        base_url = proxy_url_for(model, launch, self.launcher)

        async def play() -> Ending:
            reached_the_end = await script.play(source, values, partial(complete, http, base_url, model))
            if not reached_the_end:
                recorder.add_facts(launch, {"stalled": True})
            return Ending()

        return await play_until_stopped(play(), stopped, self.timeout)


def proxy_url_for(model: Model, launch: Launch, launcher: Launcher) -> str:
    """Return the base URL through which tracekit's own calls to a model are recorded as part of a launch."""
    base_url_variable = endpoint(model.provider).variables[0]
    return launcher.proxy.variables(launch)[base_url_variable]


async def play_until_stopped(
    play: Coroutine[None, None, Ending], stopped: asyncio.Event, timeout: float | None
) -> Ending:
    """Await a trial whose model calls are tracekit's own, until it ends, fails, times out or is interrupted."""
    playing = asyncio.create_task(play)
    awaiting_signal = asyncio.create_task(stopped.wait())
    await asyncio.wait([playing, awaiting_signal], timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
    awaiting_signal.cancel()

    if not playing.done():
        playing.cancel()
        await asyncio.wait([playing])
        if stopped.is_set():
            return Ending(problem="it was interrupted")
        return Ending(problem=f"it timed out after {timeout:g} s")
    try:
        return playing.result()
    except CallFailed as failure:
        return Ending(problem=f"a model call failed ({failure})")
