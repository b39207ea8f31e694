"""The result of `timing` as JSON. Scripts are written against these keys, so keys are only ever added."""

from tracekit.core.jsonish import Json
from tracekit.reports.timing.figures import RecordingTime, RunPhases, ScenarioTime, Timing


def timing_json(timing: Timing) -> Json:
    return {
        "scenarios": [_scenario_time(scenario) for scenario in timing.scenarios],
        "recordings": [_recording_time(recording) for recording in timing.recordings],
        "phases": [phase for trial in timing.phases for phase in _phases(trial)],
    }


def _scenario_time(scenario: ScenarioTime) -> Json:
    use = scenario.headroom.tightest
    drift = scenario.drift
    return {
        "name": scenario.name,
        "budget_s": use.budget,
        "slowest_s": use.seconds,
        "used": use.share,
        "status": scenario.headroom.status,
        "runs": len(scenario.runs),
        "slowest_run": None if use.seconds is None else use.run.id,
        "wall_s": scenario.wall_s,
        "summed_s": scenario.summed_s,
        "drift": {"before_s": drift.before, "now_s": drift.now} if drift else None,
    }


def _recording_time(recording: RecordingTime) -> Json:
    return {
        "name": recording.name,
        "runs": recording.runs,
        "wall_s": recording.wall_s,
        "summed_s": recording.summed_s,
        "critical_path": [run.id for run in recording.critical_path],
    }


def _phases(trial: RunPhases) -> list[Json]:
    return [
        {
            "run": trial.run.id,
            "scenario": trial.run.scenario,
            "trial": trial.run.trial,
            "name": name,
            "seconds": _rounded(spent.seconds),
            "model_s": _rounded(spent.model),
            "first_token_s": _rounded(spent.first_token),
            "generating_s": _rounded(spent.generating),
            "tool_s": _rounded(spent.tool),
            "idle_s": _rounded(spent.idle),
        }
        for name, spent in trial.phases.items()
    ]


def _rounded(seconds: float | None) -> float | None:
    """Round to the millisecond."""
    return None if seconds is None else round(seconds, 3)
