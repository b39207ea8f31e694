"""The figures of `timing`, which every format draws from."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple

from msgspec.structs import replace

from tracekit.core.errors import TracekitError
from tracekit.core.grouping import grouped
from tracekit.core.run import Run
from tracekit.core.verdicts import FAILED, FINE, INCONCLUSIVE
from tracekit.grading.evaluator import applicable
from tracekit.grading.grading import Grading
from tracekit.project.project import Project
from tracekit.project.selection import EVERYTHING, Selection
from tracekit.reports.clock import critical_path, summed_seconds, wall_seconds
from tracekit.reports.results import grade_or_warn
from tracekit.reports.timing.headroom import Headroom, measure_headrooms
from tracekit.reports.timing.phases import TimeSpent, time_spent

# A scenario has drifted if its median moved by this factor and by this many seconds, from that of so many recordings.
_DRIFT_RATIO = 1.5
_DRIFT_SECONDS = 0.25
_RECORDINGS_BACK = 5


class Drift(NamedTuple):
    """A large move in a scenario's median duration, in seconds."""

    before: float
    now: float


class ScenarioTime(NamedTuple):
    """How long one scenario's runs took, against its budget and against earlier recordings."""

    name: str
    runs: list[Run]
    headroom: Headroom
    drift: Drift | None
    wall_s: float | None
    summed_s: float | None


class RecordingTime(NamedTuple):
    """How long one recording's timed runs took together."""

    name: str
    runs: int
    wall_s: float | None
    summed_s: float | None
    critical_path: list[Run]


class RunPhases(NamedTuple):
    """The time that one run spent in each phase. A run whose model calls weren't timed has no phases."""

    run: Run
    phases: dict[str, TimeSpent]


@dataclass(frozen=True, kw_only=True)
class Timing:
    """Everything that `timing` says about the runs that a grading covers, whether or not they are graded."""

    grading: Grading
    scenarios: list[ScenarioTime]
    recordings: list[RecordingTime]
    phases: list[RunPhases]  # empty unless they were asked for, or there is just one scenario

    @property
    def exit_status(self) -> int:
        if any(scenario.headroom.fails for scenario in self.scenarios):
            return FAILED
        has_unmeasured_runs = any(scenario.headroom.unmeasured for scenario in self.scenarios)
        if has_unmeasured_runs or not self.recordings or self.grading.idle_graders or self.grading.catalog.is_damaged:
            return INCONCLUSIVE
        return FINE


def make_timing(
    project: Project,
    selection: Selection = EVERYTHING,
    prefixes: Sequence[str] = (),
    *,
    by: str | None = None,
    every_run: bool = False,
) -> Timing:
    """Compute the timing of a selection. `by` is turn or phase.

    With `prefixes`, it covers only the runs whose ids begin with those, whether or not they are current.
    """
    grading = grade_or_warn(project, replace(selection, ids=tuple(prefixes), every_run=every_run))
    runs = [result.run for result in grading.covered]
    scenarios = _scenario_times(runs, grading)
    if by == "phase" and runs:
        _require_phases(scenarios, grading)
    wants_phases = bool(by or prefixes) or len(scenarios) == 1
    return Timing(
        grading=grading,
        scenarios=scenarios,
        recordings=_recording_times(runs),
        phases=[_run_phases(run, grading, by) for run in runs] if wants_phases else [],
    )


def _timed(runs: list[Run]) -> list[Run]:
    return [run for run in runs if run.seconds is not None]


def _scenario_times(runs: list[Run], grading: Grading) -> list[ScenarioTime]:
    history = grouped(_timed(grading.catalog.runs), lambda run: run.scenario)
    headrooms = measure_headrooms(runs, grading.graders, grading.catalog)
    return [
        ScenarioTime(
            name=name,
            runs=trials,
            headroom=headrooms[name],
            drift=_drift(trials, history.get(name, [])),
            wall_s=wall_seconds(trials),
            summed_s=summed_seconds(trials),
        )
        for name, trials in grouped(runs, lambda run: run.scenario).items()
    ]


def _recording_times(runs: list[Run]) -> list[RecordingTime]:
    return [
        RecordingTime(
            name=name,
            runs=len(members),
            wall_s=wall_seconds(members),
            summed_s=summed_seconds(members),
            critical_path=critical_path(members),
        )
        for name, members in grouped(_timed(runs), lambda run: run.recording).items()
    ]


def _drift(trials: list[Run], history: list[Run]) -> Drift | None:
    """Compare the newest recording of a scenario with the few before it that have the same model."""
    newest = max(trials, key=lambda run: run.time)
    now = [
        run.seconds
        for run in trials
        if run.recording == newest.recording and run.model == newest.model and run.seconds is not None
    ]
    before = _earlier_durations(newest, history)
    if not now or not before:
        return None
    drift = Drift(before=median(before), now=median(now))
    # One slow trial is not drift: all of them have to lie on the same side.
    all_trials_moved = min(now) > drift.before or max(now) < drift.before
    shorter, longer = sorted(drift)
    is_large = longer >= _DRIFT_RATIO * shorter and longer - shorter >= _DRIFT_SECONDS
    return drift if all_trials_moved and is_large else None


def _earlier_durations(newest: Run, history: list[Run]) -> list[float]:
    """Return the durations in the last few recordings that came before a run's, and have its model."""
    earlier = [
        run
        for run in history
        if run.recording != newest.recording and run.model == newest.model and run.time <= newest.time
    ]
    earlier.sort(key=lambda run: run.time)
    recordings = list(grouped(earlier, lambda run: run.recording).values())
    return [run.seconds or 0.0 for runs in recordings[-_RECORDINGS_BACK:] for run in runs]


def _require_phases(scenarios: list[ScenarioTime], grading: Grading) -> None:
    graders = (grader for scenario in scenarios for grader in grading.graders.matching(scenario.name))
    if not any(grader.phases for grader in graders):
        raise TracekitError("--by phase: no grader of these runs has `phases`; add them, or use --by turn")


def _run_phases(run: Run, grading: Grading, by: str | None) -> RunPhases:
    """Split a run's time by the phases of the first grader that applies and has some, or else by turn."""
    transcript = grading.catalog.transcript(run)
    phases = {}
    if by != "turn":
        with_phases = tuple(grader for grader in grading.graders.matching(run.scenario) if grader.phases)
        graders = applicable(with_phases, transcript, {})
        if graders:
            phases = graders[0].phases
    return RunPhases(run, time_spent(transcript, phases))
