"""Agreement: runs that fail a check in the same way, which suggests that the check is wrong rather than they."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from tracekit.checks.compiler import Check
from tracekit.checks.kind import HALLUCINATED_TOOL, PERMISSION_VIOLATION
from tracekit.core.grouping import grouped
from tracekit.core.run import Run
from tracekit.grading.flips import name_checks
from tracekit.grading.grading import Grading
from tracekit.grading.results import CheckResult

MIN_AGREEING_RUNS = 3
# Reasons are slow to read, so in a large store only the likeliest failures are compared.
_MAX_RUNS_COMPARED = 500
# The kinds that forbid something, although their failure mode doesn't say so.
_ALSO_PROHIBITIONS = (
    "not",
    "reply_not_matches",
    "reply_mentions_none",
    "tool_result_not_matches",
    "prompt_not_contains",
    "max_overlap",
    "waits_for",
    "after_last",
    "last_call",
    "call_count",
    "args_grounded",
    "no_repeat_calls",
)
# What a model didn't write is the same in every run, so runs that share it are no witnesses.
_NOT_THE_MODELS_WORK = (
    "prompt_contains",
    "prompt_occurrences",
    "prompt_max_tokens",
    "user_matches",
    "tool_result_matches",
)


def is_consensus(agreeing: int, passing: int) -> bool:
    """Say whether so many runs that fail alike outweigh their scenario's passing runs."""
    return agreeing >= MIN_AGREEING_RUNS and agreeing > passing


def caution_about(check: Check) -> str:
    """Say why runs that agree on failing a check are no reason to weaken it. Returns "" if they may be."""
    if check.contract:
        return "it is a contract, and models can agree on doing wrong"
    if _forbids(check):
        return "it is a prohibition, and models can agree on doing wrong"
    if check.kind in _NOT_THE_MODELS_WORK:
        return "it checks what the models were given, so their agreement shows nothing"
    return ""


def _forbids(check: Check) -> bool:
    if check.source.get("mode") in (PERMISSION_VIOLATION, HALLUCINATED_TOOL) or check.kind in _ALSO_PROHIBITIONS:
        return True
    if check.definition:
        return check.definition.mode in (PERMISSION_VIOLATION, HALLUCINATED_TOOL)
    # Beside a prohibition, the other options say when the forbidden thing is allowed.
    return check.kind == "any" and any(map(_forbids, check.children))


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

    upheld = _upheld_places(grading)
    likely = [name for name, runs in failures.items() if name in failing and is_consensus(len(runs), passes[name])]
    for scenario in sorted(likely, key=lambda name: passes[name] - len(failures[name])):
        for group in grading.result_cache.check_groups(failures[scenario]):
            check = group.check
            is_agreed = group.cause and is_consensus(group.size, passes[scenario])
            # That a check passes on other cases says nothing for this one's cells.
            is_upheld = check.place in upheld and not grading.graders.case_place(scenario)
            if is_agreed and not is_upheld and _may_yield(check, scenario, grading):
                yield _Candidate(scenario, check.name, group.runs, passes[scenario])


def _upheld_places(grading: Grading) -> set[str]:
    """Return the places of the checks that pass as often as they fail, over all the scenarios that share them."""
    upheld = set()
    for place, groups in grouped(grading.check_groups, lambda group: group.check.place).items():
        passes = sum(group.size for group in groups if group.check.verdict == "pass")
        failures = sum(group.size for group in groups if group.cause)
        if failures <= passes:
            upheld.add(place)
    return upheld


def _may_yield(result: CheckResult, scenario: str, grading: Grading) -> bool:
    """Say whether a consensus could lead `fix` to edit a check."""
    named = name_checks(grading.graders.matching(scenario))
    checks = [one.check for one in named if (one.grader.path, one.check.line) == (result.path, result.line)]
    return not result.known_gap and any(not caution_about(check) and "anything" not in check.reads for check in checks)
