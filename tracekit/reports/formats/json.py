"""The results of `grade`, `report`, `compare` and `timing`. Scripts are written against these keys, which only grow."""

from __future__ import annotations

from typing import TYPE_CHECKING, BinaryIO

import msgspec

from tracekit.core.jsonish import Json
from tracekit.grading.grading import Grading
from tracekit.reports.documents import date_json, gates_json, grading_json

if TYPE_CHECKING:  # `grade` has no use for these, and start-up is most of a re-grade
    from tracekit.reports.comparison import Comparison
    from tracekit.reports.rates import Rate
    from tracekit.reports.report import Report, Scenario
    from tracekit.reports.timing import ScenarioTime, Timing
    from tracekit.reports.timing.phases import Spent


def _write(document: Json, stream: BinaryIO) -> None:
    stream.writelines([msgspec.json.encode(document), b"\n"])


def _rate(rate: Rate) -> Json:
    low, high = rate.interval
    return {**rate._asdict(), "runs": rate.runs, "low": low, "high": high}


def grade(grading: Grading, stream: BinaryIO) -> None:
    stream.writelines(grading_json(grading))
    stream.write(b"\n")


def report(found: Report, stream: BinaryIO) -> None:
    document = {
        "header": {**found.header._asdict(), "date": date_json(found.header.date)},
        "summary": msgspec.structs.asdict(found.grading.summary) | _rate(found.rate),
        "pass_hat_k": {str(one.k): one.all_pass for one in found.reliability},
        "pass_at_k": {str(one.k): one.any_passes for one in found.reliability},
        "categories": [{"name": name, **_rate(rate)} for name, rate in found.categories.items()],
        "scenarios": list(map(_scenario, found.scenarios)),
        "gates": gates_json(found.grading),
        "groups": [{"name": name, **_rate(rate)} for name, rate in found.groups.items()],
        "failure_modes": [
            {"mode": mode, "group": group, "runs": cell.runs, "examples": [one.run.id for one in cell.examples]}
            for mode, cells in found.modes.items()
            for group, cell in cells.items()
        ],
        "trend": [
            {"recording": one.recording, "date": date_json(one.date), "scenarios": one.scenarios, **_rate(one.rate)}
            for one in found.trend
        ],
    }
    _write(document, stream)


def _scenario(scenario: Scenario) -> Json:
    return {
        "name": scenario.name,
        **_rate(scenario.rate),
        **{name: getattr(scenario, name) for name in ("category", "why", "known_gap", "flaky")},
        "trials": [
            {
                "run": run.id,
                "trial": run.trial,
                "verdict": mark.verdict,
                "failure_mode": mark.failure_mode,
                "failed_checks": mark.failed_checks,
            }
            for run, mark in scenario.trials
        ],
    }


def compare(found: Comparison, stream: BinaryIO) -> None:
    sides = {
        key: {
            "name": found.names[side],
            **_rate(found.rates[side]),
            "per_run": {figure: means[side] for figure, means in found.per_run.items()},
            "only": (found.only_a, found.only_b)[side],
        }
        for side, key in enumerate("ab")
    }
    document = {
        "overall": found.overall._asdict(),
        **sides,
        "scenarios": [{**one._asdict(), "a": _rate(one.a), "b": _rate(one.b)} for one in found.scenarios],
        "failure_modes": [{"mode": mode, "a": a, "b": b} for mode, (a, b) in found.modes.items()],
    }
    _write(document, stream)


def timing(found: Timing, stream: BinaryIO) -> None:
    document = {
        "scenarios": list(map(_scenario_time, found.scenarios)),
        "recordings": [
            {**one._asdict(), "critical_path": [run.id for run in one.critical_path]} for one in found.recordings
        ],
        "phases": [
            {"run": run.id, "scenario": run.scenario, "trial": run.trial, "name": name, **_spent(spent)}
            for run, phases in found.phases
            for name, spent in phases.items()
        ],
    }
    _write(document, stream)


def _scenario_time(scenario: ScenarioTime) -> Json:
    use, drift = scenario.headroom.tightest, scenario.drift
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


def _spent(spent: Spent) -> Json:
    parts = {f"{name}_s": None if value is None else round(value, 3) for name, value in vars(spent).items()}
    return {"seconds": round(spent.seconds, 3), **parts}
