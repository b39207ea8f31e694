"""Which runs each check was applied to, and the graders that apply to none."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from tracekit.advice.findings import Finding, finding_at
from tracekit.checks.compiler import Check
from tracekit.core.grouping import grouped
from tracekit.core.run import Run
from tracekit.core.text import clip, plural
from tracekit.core.verdicts import Verdict
from tracekit.grading.evaluator import applicable
from tracekit.grading.flips import name_checks
from tracekit.grading.graders import Grader
from tracekit.grading.grading import Grading


class CheckRuns(NamedTuple):
    """A check, with its verdict on each selected run that it applies to."""

    grader: Grader
    check: Check
    name: str
    verdicts: list[tuple[Run, Verdict]]


def runs_by_check(grading: Grading) -> list[CheckRuns]:
    """List the checks of the graders that match a selected run, in the order in which they are written."""
    found: dict[Check, CheckRuns] = {}
    names: dict[Check, str] = {}
    for scenario, results in grouped(grading.selected, lambda result: result.run.scenario).items():
        matching = grading.graders.matching(scenario)
        every_check = name_checks(matching)
        unconditional = name_checks(tuple(grader for grader in matching if not grader.when))
        for named in every_check:
            found.setdefault(named.check, CheckRuns(named.grader, named.check, named.name, []))
        for result in results:
            check_results = result.checks
            if len(check_results) == len(every_check):
                named_checks = every_check
            elif len(check_results) == len(unconditional):
                named_checks = unconditional
            else:
                named_checks = name_checks(applicable(matching, grading.catalog.transcript(result.run), {}))
            # The two differ in length only if a `when` in Python gives another answer each time.
            for named, check_result in zip(named_checks, check_results, strict=False):
                found[named.check].verdicts.append((result.run, check_result.verdict))
                names.setdefault(named.check, named.name)
    checks = [found[check] for grader in grading.graders.all for check in grader.checks if check in found]
    return [runs._replace(name=names.get(runs.check, runs.name)) for runs in checks]


def graders_that_never_apply(grading: Grading, checks: list[CheckRuns]) -> Iterator[Finding]:
    """Find each `when` or `given` that holds on no stored run, and each `scenario` that matches none."""
    for grader, own_checks in grouped(checks, lambda runs: runs.grader).items():
        is_ever_decided = any(verdict in ("pass", "fail") for runs in own_checks for _, verdict in runs.verdicts)
        if (grader.when or grader.given) and not is_ever_decided:
            yield from _unmet_conditions(grader, grading)

    if not checks:
        return  # there is nothing to audit, which has an exit status of its own
    in_use = {runs.grader for runs in checks}
    for grader in grading.idle_graders:
        # One with a stimulus is only waiting to be run.
        if grader.checks and grader not in in_use and not grader.stimulus and not _stored_runs(grader, grading):
            yield finding_at(grader, grader.line, "never-applies", "`scenario` matches no run")


def _stored_runs(grader: Grader, grading: Grading) -> list[Run]:
    """Return all the runs whose scenario a grader matches, since a filter may leave out those that it applies to."""
    runs = grading.catalog.runs
    scenarios = {name for name in {run.scenario for run in runs} if grader in grading.graders.matching(name)}
    return [run for run in runs if run.scenario in scenarios]


def _unmet_conditions(grader: Grader, grading: Grading) -> Iterator[Finding]:
    runs = _stored_runs(grader, grading)
    conditions = [*grader.when, *grader.given]
    passes = Counter[Check]()
    reasons: dict[Check, str] = {}
    for transcript in grading.catalog.transcripts(runs):
        outcomes = {condition: condition.test(transcript) for condition in conditions}
        unmet = [condition for condition in conditions if outcomes[condition].verdict != "pass"]
        if not unmet:
            return
        passes.update(condition for condition in conditions if condition not in unmet)
        for condition in unmet:
            reasons.setdefault(condition, outcomes[condition].reason)

    rarest = min(conditions, key=lambda condition: passes[condition])
    if rarest.asks_judge:
        return  # the judge may not have been asked yet
    key = "when" if rarest in grader.when else "given"
    problem = f"`{key}` holds on none of {plural(len(runs), 'run')}, so its checks decide nothing"
    yield finding_at(grader, rarest.line, "never-applies", f"{problem}; on one, {clip(reasons[rarest], 160)}")
