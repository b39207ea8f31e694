"""Agreement: runs that fail a check in the same way, which suggests that the check is wrong rather than they."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from tracekit.checks.kind import PERMISSION_VIOLATION
from tracekit.core.grouping import grouped
from tracekit.core.run import Run
from tracekit.grading.grading import Grading
from tracekit.grading.results import CheckResult

MIN_AGREEING_RUNS = 3
# Reasons are slow to read, so in a large store only the likeliest failures are compared.
_MAX_RUNS_COMPARED = 500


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


def _candidates(grading: Grading) -> Iterator[_Candidate]:
    """Yield the failures that may be agreed on, from the verdicts alone. The scenarios that fail most come first."""
    failing = {result.run.scenario for result in grading.covered if result.ci_verdict == "fail"}
    trials = grading.selected
    if len(grading.scope.runs) > len(trials):
        trials = grading.results_of([run for run in grading.scope.runs if run.scenario in failing])
    passes = Counter([result.run.scenario for result in trials if result.verdict == "pass"])
    failures = grouped([result.run for result in trials if result.verdict == "fail"], lambda run: run.scenario)

    likely = [name for name, runs in failures.items() if name in failing and is_consensus(len(runs), passes[name])]
    for scenario in sorted(likely, key=lambda name: passes[name] - len(failures[name])):
        for check, cause, runs in grading.result_cache.check_groups(failures[scenario]):
            if cause and yields_to_consensus(check) and is_consensus(len(runs), passes[scenario]):
                yield _Candidate(scenario, check.name, runs, passes[scenario])
