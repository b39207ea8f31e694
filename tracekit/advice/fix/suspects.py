"""Saying which checks look wrong although no edit to them is proposed, and why none is."""

from collections import Counter
from collections.abc import Iterator

from tracekit.advice.fix.evidence import CheckOnRun, Evidence, models_of, outweigh
from tracekit.advice.fix.inquiry import Inquiry
from tracekit.advice.fix.proposals import Suspect
from tracekit.core.grouping import grouped
from tracekit.core.run import Run
from tracekit.core.text import clip, plural, some_of
from tracekit.core.verdicts import VERBS
from tracekit.grading.agreement import MIN_AGREEING_RUNS, caution_about

_MAX_REASON_CHARS = 200


def runs_of_models(runs: list[Run]) -> str:
    """Count runs and their models, as in "5 runs of 3 models"."""
    models = models_of(runs)
    if not models:
        return plural(len(runs), "run")
    return f"{plural(len(runs), 'run')} of {models[0] if len(models) == 1 else plural(len(models), 'model')}"


def suspects_of(inquiry: Inquiry, settled: set[str], evidence: Evidence) -> Iterator[Suspect]:
    """Yield a suspect for each scenario that speaks against a check. `settled` has the runs that a fix sets right."""
    misjudged = grouped(inquiry.misjudged, lambda tried: tried.run.scenario)
    for scenario, results in grouped(inquiry.record.tried, lambda tried: tried.run.scenario).items():
        wrongly_failed = [one for one in misjudged.get(scenario, []) if one.check.verdict != "pass"]
        wrongly_failed = [one for one in wrongly_failed if one.run.id not in settled]
        detail: str | None
        if wrongly_failed:
            detail = _about_wrong_failures(wrongly_failed, inquiry)
        elif any(one.run.id in settled for one in results):
            continue
        else:
            detail = _about_failing_runs(results, inquiry, evidence) or _about_a_slip(results, inquiry)
        if detail:
            yield Suspect(scenario, results[0].check.name, inquiry.place, detail)


def _about_wrong_failures(wrongly_failed: list[CheckOnRun], inquiry: Inquiry) -> str:
    first = wrongly_failed[0].check
    ids = some_of([tried.run.short_id for tried in wrongly_failed])
    reason = clip(first.outcome.reason, _MAX_REASON_CHARS)
    obstacle = inquiry.obstacle or "No small edit to the check changes that."
    return f"{ids} ought to pass, but the check {VERBS[first.verdict]}: {reason}. {obstacle}"


def _about_a_slip(results: list[CheckOnRun], inquiry: Inquiry) -> str | None:
    undecided = [tried for tried in results if tried.check.verdict == "unknown"]
    if not undecided or not inquiry.has_slips or not inquiry.obstacle:
        return None
    return f"A likely slip leaves {plural(len(undecided), 'run')} unknown. {inquiry.obstacle}"


def _about_failing_runs(results: list[CheckOnRun], inquiry: Inquiry, evidence: Evidence) -> str | None:
    failing = evidence.failing_witnesses(results)
    if len(failing) < MIN_AGREEING_RUNS:
        return None
    passing = evidence.passing_witnesses(results)
    [(cause, _)] = Counter(tried.check.cause for tried in failing).most_common(1)
    alike = [tried.run for tried in failing if tried.check.cause == cause]
    failed = [tried.run for tried in failing]
    defeats_every_model = not passing and len(models_of(failed)) > 1
    if not outweigh(alike, passing) and not defeats_every_model:
        return None

    passes = "1 passes" if len(passing) == 1 else f"{len(passing) or 'none'} pass"
    counts = f"{runs_of_models(failed)} fail, and {passes}."
    elsewhere = len(inquiry.passing) - len(passing)
    caution = caution_about(inquiry.record.check)
    if inquiry.obstacle:
        return f"{counts} {inquiry.obstacle}"
    if inquiry.record.check.kind == "verifier_passes":
        return f"{counts} If the verifier is wrong, correct it and run `tracekit grade --run-verifiers`."
    same_cause = f'{len(alike)} have the cause "{cause}"' if len(alike) > 1 else "No two have the same cause"
    if caution:
        return f"{counts} {same_cause}. But {caution}."
    if elsewhere >= len(inquiry.failing) - len(passing) and elsewhere:
        return f"{counts} {same_cause}. But other scenarios share the check, and {elsewhere:,} of their runs pass it."
    in_common = _most_shared_change(results[0].run.scenario, inquiry) or f"{same_cause}."
    return f"{counts} No single edit makes enough of them pass. {in_common}"


def _most_shared_change(scenario: str, inquiry: Inquiry) -> str | None:
    for (name, change), runs in inquiry.shared_changes.most_common():
        if name == scenario and runs > 1:
            return f"{runs} need several edits, including this one: {change}"
    return None
