"""Planning a `run`: which scenarios to record, in what order, and what they are likely to cost."""

import math
import re
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from tracekit.core.errors import TracekitError
from tracekit.core.grouping import grouped
from tracekit.core.run import Run
from tracekit.core.text import did_you_mean
from tracekit.grading.cases.warnings import refuse_running_without_cells, stimulus_warnings
from tracekit.grading.graders import Graders
from tracekit.grading.stimulus import InputFiles, Stimulus, stale_runs
from tracekit.index.catalog import Catalog
from tracekit.project.current import newest, without_forks
from tracekit.project.project import Project
from tracekit.project.selection import Selection, glob_matcher
from tracekit.project.workspaces import Setup, setup_from_graders
from tracekit.providers.client import Model

SHARD_FACT = "shard"
# Slices must agree on the durations, so one that has just run mustn't change them for the others.
_SHARD_SETTLING_SECONDS = 6 * 3600
# Estimates come from this many of the latest runs.
_RECENT_RUNS = 10


class PlannedScenario(NamedTuple):
    """A scenario to run against one model, with estimates for one trial. They are None if no stored run gives them."""

    scenario: str
    stimulus: Stimulus
    model: Model | None
    seconds: float | None
    cost: float | None
    setup: Setup | None = None


def plan_run(
    project: Project,
    model_names: Sequence[str],
    *,
    scenario: str | None,
    only_stale: bool,
    shard: str | None,
    verdicts: Sequence[str] = (),
) -> list[PlannedScenario]:
    """Choose what to run, longest first. An input that is missing is refused here, before anything is paid for."""
    models: list[Model | None] = list(dict.fromkeys(map(Model.parse, model_names)))
    graders = project.graders()
    stimuli = _matching_stimuli(project, graders, scenario)
    refuse_running_without_cells(graders.all, stimuli)
    for warning in stimulus_warnings(graders.all):
        project.warn(warning)
    runs = without_forks(Selection(scenario=scenario).match(project.catalog))
    history = _History(project.catalog, grouped(runs, lambda run: run.scenario))

    names = list(stimuli)
    if shard:
        names = history.scenarios_in_slice(names, _Slice.parse(shard))
    plan = [history.estimate(name, stimuli[name], model) for name in names for model in models or [None]]
    if only_stale or verdicts:
        # Each option names scenarios that need another run, so together they name both kinds.
        stale = stale_runs(runs, graders.stimuli, project.root, project.own_paths) if only_stale else {}
        with_verdict = _ids_with_verdicts(project, scenario, verdicts)
        plan = [
            planned
            for planned in plan
            if (only_stale and not history.has_current_run(planned, stale))
            or (verdicts and history.has_latest_run_among(planned, with_verdict))
        ]

    files = InputFiles(project.root)
    for planned in plan:
        unmatched = files.unmatched(planned.stimulus)
        if unmatched:
            raise TracekitError(f"{planned.scenario} has the input {unmatched[0]!r}, which matches no file")
    plan = [planned._replace(setup=setup_from_graders(project, graders, planned.scenario)) for planned in plan]
    return _longest_first(plan)


def wall_seconds(plan: Sequence[PlannedScenario], repeat: int, jobs: int) -> float:
    """Estimate how long the trials with a known duration take, `jobs` at a time."""
    loads = [0.0] * jobs
    for planned in _longest_first(plan):
        for _ in range(repeat):
            loads[loads.index(min(loads))] += planned.seconds or 0
    return max(loads)


def _ids_with_verdicts(project: Project, scenario: str | None, verdicts: Sequence[str]) -> set[str]:
    """Return the ids of the runs that have one of these verdicts under today's graders."""
    selections = [Selection(scenario=scenario, verdict=verdict) for verdict in verdicts]
    if not selections:
        return set()
    evaluator = project.evaluator()
    return {run.id for selection in selections for run in project.select(selection, evaluator)}


def _matching_stimuli(project: Project, graders: Graders, pattern: str | None) -> dict[str, Stimulus]:
    stimuli = {scenario: stimulus for scenario, stimulus in graders.stimuli.items() if stimulus.is_runnable}
    if not stimuli:
        raise TracekitError(
            f"no grader in {project.graders_path} has a `script` or a `command` to run, or a `function`; "
            "add one beside its `scenario`, such as `command: python agent.py`"
        )
    if pattern is None:
        return stimuli
    matches = glob_matcher(pattern)
    matching = {scenario: stimulus for scenario, stimulus in stimuli.items() if matches(scenario)}
    if not matching:
        raise TracekitError(f"no scenario that can be run matches {pattern!r}{did_you_mean(pattern, stimuli)}")
    return matching


def _longest_first(plan: Sequence[PlannedScenario]) -> list[PlannedScenario]:
    """Sort by expected time. A scenario that has never run comes first, since it may be the longest of all."""
    return sorted(plan, key=lambda planned: math.inf if planned.seconds is None else planned.seconds, reverse=True)


class _Slice(NamedTuple):
    """The value of --shard: one of several slices of the scenarios, counted from 1."""

    number: int
    total: int

    @classmethod
    def parse(cls, text: str) -> "_Slice":
        match = re.fullmatch(r"([0-9]{1,4})/([0-9]{1,4})", text)
        if not match or not 1 <= int(match[1]) <= int(match[2]):
            raise TracekitError(f"--shard takes a slice and how many there are, such as 2/5, not {text!r}")
        return cls(int(match[1]), int(match[2]))


@dataclass(frozen=True)
class _History:
    """The stored runs of each scenario, from which its time and cost are estimated."""

    catalog: Catalog
    runs_by_scenario: dict[str, list[Run]]

    def estimate(self, scenario: str, stimulus: Stimulus, model: Model | None) -> PlannedScenario:
        complete = [run for run in self._runs(scenario) if run.complete]
        same_model = _of_model(complete, model)
        # Another model's time is a fair guess, and its cost is not.
        seconds = _recent_mean(run.seconds for run in same_model or complete)
        cost = _recent_mean(run.cost for run in same_model)
        return PlannedScenario(scenario, stimulus, model, seconds=seconds, cost=cost)

    def has_current_run(self, planned: PlannedScenario, stale: dict[str, str]) -> bool:
        """Say whether the model's latest recording of the scenario has a complete run that isn't stale."""
        runs = _of_model(self._runs(planned.scenario), planned.model)
        return any(run.complete and run.id not in stale for run in newest(runs))

    def has_latest_run_among(self, planned: PlannedScenario, ids: set[str]) -> bool:
        """Say whether the model's latest recording of the scenario has one of these runs, even if that is stale.

        For a model that has never run it, the latest of all counts, so that failures can be tried on another model.
        """
        runs = self._runs(planned.scenario)
        return any(run.id in ids for run in newest(_of_model(runs, planned.model) or runs))

    def scenarios_in_slice(self, scenarios: list[str], wanted: _Slice) -> list[str]:
        """Deal the scenarios into slices of about the same expected time, and return those of one slice."""
        known_seconds = {scenario: self._settled_seconds(scenario) for scenario in scenarios}
        typical = fmean([seconds for seconds in known_seconds.values() if seconds] or [1])
        expected = {scenario: seconds or typical for scenario, seconds in known_seconds.items()}

        loads = [0.0] * wanted.total
        slice_numbers = {}
        for scenario in sorted(scenarios, key=lambda name: (-expected[name], name)):
            lightest = loads.index(min(loads))
            loads[lightest] += expected[scenario]
            slice_numbers[scenario] = lightest + 1
        return [scenario for scenario in scenarios if slice_numbers[scenario] == wanted.number]

    def _runs(self, scenario: str) -> list[Run]:
        return self.runs_by_scenario.get(scenario, [])

    def _settled_seconds(self, scenario: str) -> float | None:
        settled = [run for run in self._runs(scenario) if run.complete and not self._is_from_recent_slice(run)]
        return _recent_mean(run.seconds for run in settled)

    def _is_from_recent_slice(self, run: Run) -> bool:
        is_recent = time.time() - run.time < _SHARD_SETTLING_SECONDS
        return is_recent and SHARD_FACT in self.catalog.transcript(run).facts


def _of_model(runs: list[Run], model: Model | None) -> list[Run]:
    """Keep the runs of exactly this model. A selection's `model` is a glob, which a model's name must not be."""
    return [run for run in runs if model is None or run.model == model.name]


def _recent_mean(figures: Iterable[float | None]) -> float | None:
    known = [figure for figure in figures if figure is not None]
    return fmean(known[-_RECENT_RUNS:]) if known else None
