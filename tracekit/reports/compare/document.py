"""A comparison as JSON. Scripts are written against these keys, so keys are only ever added."""

from tracekit.core.jsonish import Json
from tracekit.grading.results import RunResult
from tracekit.reports.compare.cases import read_replies
from tracekit.reports.compare.checks import BrokenContract, CheckMove
from tracekit.reports.compare.figures import Comparison
from tracekit.reports.compare.groups import Group
from tracekit.reports.compare.pairing import Stratum
from tracekit.reports.compare.significance import ScenarioChange
from tracekit.reports.report.document import rate_json


def comparison_json(comparison: Comparison) -> Json:
    pairing = comparison.pairing
    changes = comparison.changes
    return {
        "regression": comparison.is_regression,
        "doubts": comparison.doubts,
        "judged_by": comparison.a.judge,
        "overall": changes.overall._asdict(),
        "score": comparison.score._asdict() if comparison.score else None,
        "a": {
            "name": comparison.name_a,
            **rate_json(comparison.a),
            "per_run": {field: mean for field, (mean, _) in comparison.per_run.items()},
            "only": pairing.only_in_a,
            "unpaired": [{"scenario": name, "model": model} for name, model in pairing.unpaired_in_a],
        },
        "b": {
            "name": comparison.name_b,
            **rate_json(comparison.b),
            "per_run": {field: mean for field, (_, mean) in comparison.per_run.items()},
            "only": pairing.only_in_b,
            "unpaired": [{"scenario": name, "model": model} for name, model in pairing.unpaired_in_b],
        },
        "sharp_falls": {
            "scenarios": sorted({subject.scenario for subject in changes.sharp_falls.subjects}),
            "p": changes.sharp_falls.p,
            "change": changes.sharp_falls.change,
        },
        "models": [{"models": models._asdict(), **change._asdict()} for models, change in changes.models.items()],
        "scenarios": [_scenario_change(stratum, changes.scenarios[stratum.subject]) for stratum in pairing.strata],
        "groups": [_group(group) for group in comparison.groups],
        "changed": _changed_cases(comparison),
        "checks": [_check_move(move) for move in comparison.checks],
        "contracts": [_broken_contract(contract) for contract in comparison.contracts],
        "failure_modes": [{"mode": mode, "a": a, "b": b} for mode, (a, b) in comparison.modes.items()],
    }


def _group(group: Group) -> Json:
    return {
        "name": group.name,
        "a": rate_json(group.a),
        "b": rate_json(group.b),
        **group.rate._asdict(),
        "score": group.score._asdict() if group.score else None,
    }


def _changed_cases(comparison: Comparison) -> list[Json]:
    dialogues = read_replies(comparison.cases, comparison.a.catalog)

    def side(result: RunResult) -> Json:
        return {
            "run": result.run.id,
            "trial": result.run.trial,
            "verdict": result.verdict,
            "score": result.score,
            "reply": dialogues[result.run.id].reply,
            "failed_checks": result.failed_checks,
        }

    return [
        {
            "scenario": case.stratum.subject.scenario,
            "models": case.stratum.subject.models._asdict(),
            "a": side(case.a),
            "b": side(case.b),
        }
        for case in comparison.cases
    ]


def _check_move(move: CheckMove) -> Json:
    return {
        "name": move.name,
        "place": move.place,
        "models": move.models._asdict(),
        "scenarios": move.scenarios,
        "a": {"failed": move.a.failed, "runs": move.a.runs},
        "b": {"failed": move.b.failed, "runs": move.b.runs},
    }


def _broken_contract(contract: BrokenContract) -> Json:
    return {
        "name": contract.name,
        "place": contract.place,
        "scenario": contract.runs[0].scenario,
        "model": contract.runs[0].model,
        "runs": [run.id for run in contract.runs],
        "new": contract.is_new,
    }


def _scenario_change(stratum: Stratum, scenario: ScenarioChange) -> Json:
    return {
        "name": stratum.subject.scenario,
        "models": stratum.subject.models._asdict(),
        "a": rate_json(stratum.a),
        "b": rate_json(stratum.b),
        "p": scenario.p,
        "change": scenario.change,
        "too_few": scenario.too_few,
        "trials_needed": scenario.trials_needed,
    }
