"""A report as JSON. Scripts are written against these keys, so keys are only ever added."""

from tracekit.core.jsonish import Json
from tracekit.grading.causes import Cause
from tracekit.grading.grading import Grading
from tracekit.grading.results import RunResult
from tracekit.reports.formats.json import gate_json, summary_json, utc_date
from tracekit.reports.report.figures import Report, Scenario, TrendPoint
from tracekit.reports.results import mean_score, pass_interval
from tracekit.reports.score_statistics import MeanScore


def report_json(report: Report) -> Json:
    return {
        "header": report.header._asdict() | {"date": utc_date(report.header.date)},
        "summary": summary_json(report.grading) | rate_json(report.grading),
        "pass_hat_k": {str(entry.k): entry.all_pass for entry in report.reliability},
        "pass_at_k": {str(entry.k): entry.any_passes for entry in report.reliability},
        "categories": [{"name": name, **rate_json(category)} for name, category in report.categories.items()],
        "scenarios": [_scenario(scenario) for scenario in report.scenarios],
        "gates": [gate_json(gate) for gate in report.grading.gates],
        "groups": [{"name": name, **rate_json(group)} for name, group in report.groups.items()],
        "failure_modes": _failure_modes(report),
        "causes": [_cause(cause) for cause in report.causes],
        "checks": [check._asdict() for check in report.checks],
        "grid": [
            {"scenario": scenario, "model": model, **rate_json(cell)}
            for scenario, by_model in report.grid.items()
            for model, cell in by_model.items()
        ],
        "trend": [_trend_point(point) for point in report.trend],
    }


def rate_json(grading: Grading) -> Json:
    low, high = pass_interval(grading)
    return {
        "passed": grading.passed,
        "failed": grading.failed,
        "unknown": grading.unknown,
        "errors": grading.errors,
        "runs": grading.total,
        "low": low,
        "high": high,
        **_mean_score(mean_score(grading)),
    }


def _mean_score(mean: MeanScore | None) -> Json:
    return {
        "mean_score": mean.mean if mean else None,
        "score_low": mean.low if mean else None,
        "score_high": mean.high if mean else None,
        "scored": mean.runs if mean else 0,
    }


def _scenario(scenario: Scenario) -> Json:
    return {
        "name": scenario.name,
        **rate_json(scenario.grading),
        "category": scenario.category,
        "why": scenario.why,
        "known_gap": scenario.known_gap,
        "flaky": scenario.flaky,
        "trials": [_trial(trial) for trial in scenario.trials],
    }


def _trial(result: RunResult) -> Json:
    return {
        "run": result.run.id,
        "trial": result.run.trial,
        "verdict": result.verdict,
        "failure_mode": result.failure_mode,
        "score": result.score,
        # Listing a run's checks is slow, and a run that passes has no failed ones.
        "failed_checks": [] if result.verdict == "pass" else result.failed_checks,
    }


def _failure_modes(report: Report) -> list[Json]:
    rows = []
    for mode, by_group in report.modes.items():
        for group, count in by_group.items():
            examples = [result.run.id for result in count.examples]
            rows.append({"mode": mode, "group": group, "runs": count.runs, "examples": examples})
    return rows


def _cause(cause: Cause) -> Json:
    examples = [run.id for run in cause.examples]
    return {"cause": cause.label, "check": cause.check, "runs": cause.runs, "examples": examples}


def _trend_point(point: TrendPoint) -> Json:
    return {
        "recording": point.recording,
        "date": utc_date(point.date),
        "scenarios": point.scenarios,
        **rate_json(point.grading),
    }
