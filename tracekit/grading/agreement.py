"""Agreement: runs that fail a check in the same way, which suggests that the check is wrong rather than they."""

from collections import Counter
from typing import NamedTuple

from tracekit.checks.kind import PERMISSION_VIOLATION
from tracekit.core.grouping import grouped
from tracekit.core.run import Run
from tracekit.grading.grading import Grading
from tracekit.grading.results import CheckResult

MIN_AGREEING_RUNS = 3
# Reasons are slow to read, so in a large store only the likeliest failures are compared.
_MAX_RUNS_COMPARED = 300


def is_consensus(agreeing: int, passing: int) -> bool:
    """Say whether so many runs that fail alike outweigh their scenario's passing runs."""
    return agreeing >= MIN_AGREEING_RUNS and agreeing > passing


def yields_to_consensus(check: CheckResult) -> bool:
    """Say whether agreement on this failure tells against the check. Models can agree on doing what is forbidden."""
    return not (check.contract or check.known_gap or check.mode == PERMISSION_VIOLATION)


class _Candidate(NamedTuple):
    """The runs of one scenario that fail one check with one cause, and are enough if their reasons are equal too."""

    scenario: str
    check: str
    runs: list[Run]
    passing: int


def scenarios_with_consensus(grading: Grading) -> list[str]:
    """Return scenarios whose runs agree on a failure that a covered run has too, the best supported first.

    Older runs have a say, and so do those that --verdict or the like leaves out.
    """
    candidates = []
    compared = 0
    for candidate in _candidates(grading):
        if compared >= _MAX_RUNS_COMPARED:
            break
        candidates.append(candidate)
        compared += len(candidate.runs)

    wanted = [(run, candidate.check) for candidate in candidates for run in candidate.runs]
    wanted.sort(key=lambda pair: grading.catalog.places[pair[0].id])  # so that each shard is read once
    reasons = {(run.id, name): grading.result_cache.check(run, name).outcome.reason for run, name in wanted}

    covered = {result.run.id for result in grading.covered}
    support: Counter[str] = Counter()
    for scenario, name, runs, passing in candidates:
        counts = Counter(reasons[run.id, name] for run in runs)
        agreeing = max((counts[reasons[run.id, name]] for run in runs if run.id in covered), default=0)
        if is_consensus(agreeing, passing):
            support[scenario] = max(support[scenario], agreeing - passing)
    return [scenario for scenario, _ in support.most_common()]


def _candidates(grading: Grading) -> list[_Candidate]:
    """List the failures that may be agreed on, from the verdicts alone. Those that most outnumber the passes lead."""
    failing = {result.run.scenario for result in grading.covered if result.ci_verdict == "fail"}
    trials = grading.results_of([run for run in grading.scope.runs if run.scenario in failing])
    passes = Counter([result.run.scenario for result in trials if result.verdict == "pass"])
    failures = [result.run for result in trials if result.verdict == "fail"]

    candidates = []
    for group in grading.result_cache.check_groups(failures):
        if group.cause and yields_to_consensus(group.check):
            for scenario, runs in grouped(group.runs, lambda run: run.scenario).items():
                if is_consensus(len(runs), passes[scenario]):
                    candidates.append(_Candidate(scenario, group.check.name, runs, passes[scenario]))
    return sorted(candidates, key=lambda candidate: candidate.passing - len(candidate.runs))
