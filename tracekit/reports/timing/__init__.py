"""All that `timing` says: budgets, drift, critical paths and phases."""

from statistics import median
from typing import NamedTuple

from tracekit.core.errors import TracekitError
from tracekit.core.grouping import grouped
from tracekit.core.run import Run
from tracekit.core.verdicts import FAILED, FINE, INCONCLUSIVE
from tracekit.grading.evaluator import applicable
from tracekit.grading.grading import Grading
from tracekit.reports.clock import critical_path, summed_seconds, wall_seconds
from tracekit.reports.timing.headroom import Headroom, headroom
from tracekit.reports.timing.phases import Spent, time_spent

_DRIFT_RATIO, _DRIFT_SECONDS, _RECORDINGS_BACK = 1.5, 0.25, 5


class Drift(NamedTuple):
    """Medians, in seconds."""

    before: float
    now: float


class ScenarioTime(NamedTuple):
    name: str
    runs: list[Run]
    headroom: Headroom
    drift: Drift | None
    wall_s: float | None
    summed_s: float | None


class RecordingTime(NamedTuple):
    name: str
    runs: int
    wall_s: float | None
    summed_s: float | None
    critical_path: list[Run]


class RunPhases(NamedTuple):
    run: Run
    phases: dict[str, Spent]


class Timing:
    """Of the runs that a grading covers, graded or not. Phases are worked out with `by`, or with `in_detail`."""

    def __init__(self, grading: Grading, by: str | None = None, *, in_detail: bool = False) -> None:
        self.grading, self._catalog, self._graders = grading, grading.catalog, grading.graders
        runs = [one.run for one in grading.covered]
        history = grouped((run for run in self._catalog.runs if run.seconds is not None), lambda run: run.scenario)
        self.scenarios = [
            ScenarioTime(
                name,
                trials,
                headroom(trials, self._graders.matching(name), self._catalog),
                _drift(trials, history.get(name, [])),
                wall_seconds(trials),
                summed_seconds(trials),
            )
            for name, trials in grouped(runs, lambda run: run.scenario).items()
        ]
        timed = grouped((run for run in runs if run.seconds is not None), lambda run: run.recording)
        self.recordings = [
            RecordingTime(name, len(members), wall_seconds(members), summed_seconds(members), critical_path(members))
            for name, members in timed.items()
        ]
        marked = (grader.phases for one in self.scenarios for grader in self._graders.matching(one.name))
        if by == "phase" and runs and not any(marked):
            raise TracekitError("--by phase: no grader of these runs has `phases`; add them, or use --by turn")
        self.in_detail = bool(by) or in_detail or len(self.scenarios) == 1
        self.phases = [self._phases(run, by) for run in runs] if self.in_detail else []

    @property
    def exit_status(self) -> int:
        if any(one.headroom.fails for one in self.scenarios):
            return FAILED
        in_doubt = any(one.headroom.unmeasured for one in self.scenarios) or self.grading.idle_graders
        return INCONCLUSIVE if in_doubt or self._catalog.is_damaged or not self.recordings else FINE

    def _phases(self, run: Run, by: str | None) -> RunPhases:
        transcript = self._catalog.transcript(run)
        marking = tuple(one for one in self._graders.matching(run.scenario) if one.phases and by != "turn")
        phases = next((one.phases for one in applicable(marking, transcript, {})), {})
        return RunPhases(run, time_spent(transcript, phases))


def _drift(trials: list[Run], history: list[Run]) -> Drift | None:
    """The newest recording against the few before it, with the same model."""
    newest = max(trials, key=lambda run: run.time)
    now = [
        run.seconds
        for run in trials
        if (run.recording, run.model) == (newest.recording, newest.model) and run.seconds is not None
    ]
    earlier = [run for run in history if run.recording != newest.recording and run.model == newest.model]
    earlier = sorted((run for run in earlier if run.time <= newest.time), key=lambda run: run.time)
    recent = list(grouped(earlier, lambda run: run.recording).values())[-_RECORDINGS_BACK:]
    if not (now and recent):
        return None
    drift = Drift(median(run.seconds or 0.0 for runs in recent for run in runs), median(now))
    # One slow trial is no drift: all of them have to lie on the same side.
    is_shared = min(now) > drift.before or max(now) < drift.before
    is_large = max(drift) >= _DRIFT_RATIO * min(drift) and max(drift) - min(drift) >= _DRIFT_SECONDS
    return drift if is_shared and is_large else None
