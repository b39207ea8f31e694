"""A comparison as JSON. Scripts are written against these keys, so keys are only ever added."""

from tracekit.core.jsonish import Json
from tracekit.reports.compare.figures import Comparison, ScenarioChange
from tracekit.reports.formats.json import rate_json


def comparison_json(comparison: Comparison) -> Json:
    return {
        "overall": comparison.overall._asdict(),
        "a": {
            "name": comparison.name_a,
            **rate_json(comparison.a),
            "per_run": {field: mean for field, (mean, _) in comparison.per_run.items()},
            "only": comparison.only_in_a,
        },
        "b": {
            "name": comparison.name_b,
            **rate_json(comparison.b),
            "per_run": {field: mean for field, (_, mean) in comparison.per_run.items()},
            "only": comparison.only_in_b,
        },
        "scenarios": [_scenario_change(scenario, comparison) for scenario in comparison.scenarios],
        "failure_modes": [{"mode": mode, "a": a, "b": b} for mode, (a, b) in comparison.modes.items()],
    }


def _scenario_change(scenario: ScenarioChange, comparison: Comparison) -> Json:
    a, b = comparison.by_scenario[scenario.name]
    return {
        "name": scenario.name,
        "a": rate_json(a),
        "b": rate_json(b),
        "p": scenario.p,
        "change": scenario.change,
        "too_few": scenario.too_few,
        "trials_needed": scenario.trials_needed,
    }
