"""What `run` prints: its plan for --dry-run, and what it did when it ends."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from tracekit.core.jsonish import Json
from tracekit.core.terminal import Screen, Span
from tracekit.core.text import dollars, duration, plural
from tracekit.grading.output import run_spans
from tracekit.record.launcher import RecordingSummary
from tracekit.record.output import print_recording
from tracekit.scenarios.plan import PlannedScenario, wall_seconds

if TYPE_CHECKING:
    from tracekit.scenarios.running import TrialsSummary


def why_nothing_to_run(*, only_stale: bool, verdicts: Sequence[str]) -> str:
    reasons = []
    if only_stale:
        reasons.append("every scenario has a current run (edits to the agent count only in the files under `inputs`)")
    if verdicts:
        reasons.append(f"no scenario's latest recording has a run whose verdict is {' or '.join(verdicts)}")
    return ", and ".join(reasons) or "this slice is empty"


def print_plan(screen: Screen, plan: Sequence[PlannedScenario], repeat: int, jobs: int) -> None:
    rows = [_plan_row(planned, repeat) for planned in plan]
    screen.table(("scenario", "model", "trials", "time", "cost"), rows, right=(2, 3, 4))

    times = [planned.seconds for planned in plan]
    costs = [planned.cost for planned in plan]
    known_cost = sum(cost for cost in costs if cost is not None) * repeat
    time = _estimate("time", duration(wall_seconds(plan, repeat, jobs)), terms=times)
    cost = _estimate("cost", dollars(known_cost), terms=costs)
    screen.section((f"{plural(len(plan) * repeat, 'trial')}: ", "bold"), f"{time}, {cost}")


def plan_json(plan: Sequence[PlannedScenario], repeat: int, jobs: int) -> Json:
    """Describe a plan for scripts. A total is null unless all of its terms are known."""
    scenarios = [
        {
            "name": planned.scenario,
            "model": str(planned.model) if planned.model else None,
            "trials": repeat,
            "seconds": None if planned.seconds is None else planned.seconds * repeat,
            "cost": None if planned.cost is None else planned.cost * repeat,
        }
        for planned in plan
    ]
    seconds = None
    if all(planned.seconds is not None for planned in plan):
        seconds = wall_seconds(plan, repeat, jobs)
    cost = None
    if all(planned.cost is not None for planned in plan):
        cost = sum(planned.cost or 0 for planned in plan) * repeat
    return {"scenarios": scenarios, "seconds": seconds, "cost": cost}


def _plan_row(planned: PlannedScenario, repeat: int) -> list[Span]:
    time: Span = ("never run", "dim") if planned.seconds is None else duration(planned.seconds * repeat)
    cost: Span = ("unknown", "dim") if planned.cost is None else dollars(planned.cost * repeat)
    return [planned.scenario, str(planned.model or ""), str(repeat), time, cost]


def _estimate(quantity: str, total: str, *, terms: list[float | None]) -> str:
    """Word a total according to how many of its terms are known."""
    if all(term is None for term in terms):
        return f"{quantity} unknown"
    if None in terms:
        return f"at least {total}"
    return f"about {total}"


def print_trials(screen: Screen, summary: "TrialsSummary") -> None:
    print_recording(screen, summary.recording)
    _print_first_traceback(screen, summary.recording)
    cap_cut_a_trial = summary.cap_reason and any(run.incomplete for run in summary.recording.runs)
    if summary.not_started or cap_cut_a_trial:
        reason = summary.cap_reason or "it was interrupted"
        screen.line((f"Stopped with {plural(summary.not_started, 'trial')} not started: {reason}", "unknown"))


def _print_first_traceback(screen: Screen, recording: RecordingSummary) -> None:
    """Print one traceback of a function, since many trials tend to fail alike. The others are in their runs."""
    incomplete = recording.catalog.transcripts([run for run in recording.runs if run.incomplete])
    raised = [transcript for transcript in incomplete if isinstance(transcript.facts.get("traceback"), str)]
    if not raised:
        return
    screen.section(*run_spans(raised[0].run))
    for line in raised[0].facts["traceback"].splitlines():
        screen.line(line, indent=2)
    if len(raised) > 1:
        screen.line((f"{plural(len(raised), 'run')} have a traceback; `tracekit show RUN` prints each.", "dim"))
