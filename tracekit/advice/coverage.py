"""Which runs each check was applied to, and the graders that apply to none."""

from collections import Counter
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from tracekit.advice.findings import Finding, finding_at
from tracekit.checks.compiler import Check
from tracekit.core.grouping import grouped
from tracekit.core.run import Run
from tracekit.core.text import clip, plural
from tracekit.core.verdicts import Verdict
from tracekit.grading.evaluator import applicable
from tracekit.grading.flips import NamedCheck, name_checks
from tracekit.grading.graders import Grader
from tracekit.grading.grading import Grading
from tracekit.grading.results import CheckResult, RunResult


class CheckRuns(NamedTuple):
    """A check, with its verdict on each selected run that it applies to."""

    grader: Grader
    check: Check
    name: str
    verdicts: list[tuple[Run, Verdict]]


def applied_checks(grading: Grading) -> Iterator[tuple[RunResult, NamedCheck, CheckResult]]:
    """Yield each check that applied to a selected run. They come in the store's order, so each shard is read once."""
    matching = cache(grading.graders.matching)
    named_checks_of = cache(name_checks)
    for result in grading.selected:
        graders = matching(result.run.scenario)
        check_results = result.checks
        applied = named_checks_of(graders)
        if len(check_results) != len(applied):
            applied = named_checks_of(tuple(grader for grader in graders if not grader.when))
        if len(check_results) != len(applied):
            applied = named_checks_of(applicable(graders, grading.catalog.transcript(result.run), {}))
        # The two differ in length only if a `when` in Python gives another answer each time.
        for named, check_result in zip(applied, check_results, strict=False):
            yield result, named, check_result


def runs_by_check(grading: Grading) -> list[CheckRuns]:
    """List the checks of the graders that match a selected run, in the order in which they are written."""
    found: dict[Check, CheckRuns] = {}
    scenarios = dict.fromkeys(result.run.scenario for result in grading.selected)
    for graders in dict.fromkeys(map(grading.graders.matching, scenarios)):
        for named in name_checks(graders):
            found.setdefault(named.check, CheckRuns(named.grader, named.check, named.name, []))
    names: dict[Check, str] = {}
    for result, named, check_result in applied_checks(grading):
        found[named.check].verdicts.append((result.run, check_result.verdict))
        names.setdefault(named.check, named.name)
    checks = [found[check] for grader in grading.graders.all for check in grader.checks if check in found]
    return [runs._replace(name=names.get(runs.check, runs.name)) for runs in checks]


def graders_that_never_apply(grading: Grading, checks: list[CheckRuns]) -> Iterator[Finding]:
    """Find each `when` or `given` that holds on no stored run, and each `scenario` that matches none."""
    undecided = []
    for grader, own_checks in grouped(checks, lambda runs: runs.grader).items():
        is_ever_decided = any(verdict in ("pass", "fail") for runs in own_checks for _, verdict in runs.verdicts)
        if (grader.when or grader.given) and not is_ever_decided:
            undecided.append(grader)
    in_use = {runs.grader for runs in checks}
    # One with a stimulus is only waiting to be run. With no checks at all, there is an exit status of its own.
    unused = [one for one in grading.idle_graders if checks and one.checks and one not in in_use and not one.stimulus]

    stored_runs = _stored_runs([*undecided, *unused], grading)
    for grader in undecided:
        yield from _unmet_conditions(grader, stored_runs[grader], grading)
    for grader in unused:
        if not stored_runs[grader]:
            yield finding_at(grader, grader.line, "never-applies", "`scenario` matches no run")


def _stored_runs(graders: list[Grader], grading: Grading) -> dict[Grader, list[Run]]:
    """Find all the runs whose scenario each grader matches, since a filter may leave out those that it applies to."""
    if not graders:
        return {}
    runs_by_grader: dict[Grader, list[Run]] = {grader: [] for grader in graders}
    matching = cache(grading.graders.matching)
    for run in grading.catalog.runs:
        for grader in matching(run.scenario):
            if grader in runs_by_grader:
                runs_by_grader[grader].append(run)
    return runs_by_grader


def _unmet_conditions(grader: Grader, runs: list[Run], grading: Grading) -> Iterator[Finding]:
    conditions = grader.conditions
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
