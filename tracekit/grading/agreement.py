"""Agreement: runs that fail a check in the same way, which suggests that the check is wrong rather than they."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from tracekit.checks.compiler import Check
from tracekit.checks.kind import HALLUCINATED_TOOL, PERMISSION_VIOLATION
from tracekit.checks.references import CASE, is_reference
from tracekit.core.grouping import grouped
from tracekit.core.run import Run
from tracekit.grading.grading import Grading
from tracekit.grading.results import CheckResult, scenario_of

MIN_AGREEING_RUNS = 3
# In a large store only the likeliest failures are compared.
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
# The kinds for which `fix` has edits. They are listed here too, since a grading has no time to import those.
EDITABLE_KINDS = frozenset(
    {
        "calls_match",
        "calls_in_order",
        "calls_tool",
        "tool_args",
        "calls_tool_any",
        "does_not_call",
        "does_not_call_with",
        "only_tools",
        "only_edits",
        "call_count",
        "reply_matches",
        "tool_result_matches",
        "user_matches",
        "reply_not_matches",
        "tool_result_not_matches",
        "reply_mentions_any",
        "reply_mentions_all",
        "prompt_contains",
        "reply_mentions_none",
        "prompt_not_contains",
        "reply_equals",
        "fact",
        "final_status",
        "max_rounds",
        "max_tool_calls",
        "max_tokens",
        "max_reply_chars",
        "min_reply_chars",
        "prompt_max_tokens",
        "max_cost",
        "max_seconds",
        "max_overlap",
    }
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
    # The scenario's runs, whichever checks they fail.
    failing: int
    passing: int


def scenarios_with_consensus(grading: Grading) -> list[str]:
    """Return some scenarios whose runs agree on a failure that a covered run has too, the best supported first.

    Older runs have a say, and so do those that --verdict or the like leaves out. The search ends once it has the best
    one and another.
    """
    support: Counter[str] = Counter()
    for candidate in _candidates(grading):
        if len(candidate.runs) - candidate.passing <= support[candidate.scenario]:
            continue
        covered = {result.run.id for result in grading.covered_by_scenario[candidate.scenario]}
        reasons = {run.id: grading.result_cache.reason_checksum(run, candidate.check) for run in candidate.runs}
        counts = Counter(reasons.values())
        agreeing = max((counts[reason] for run_id, reason in reasons.items() if run_id in covered), default=0)
        if is_consensus(agreeing, candidate.passing):
            support[candidate.scenario] = max(support[candidate.scenario], agreeing - candidate.passing)
        if len(support) > 1 and max(support.values()) >= candidate.failing - candidate.passing:
            break
    return [scenario for scenario, _ in support.most_common()]


def _candidates(grading: Grading) -> Iterator[_Candidate]:
    """Yield the failures that may be agreed on, from the verdicts alone. The scenarios that fail most come first."""

    def fails_now(scenario: str) -> bool:
        return any(result.ci_verdict == "fail" for result in grading.covered_by_scenario.get(scenario, ()))

    trials = grading.selected
    trials_by_scenario = grading.selected_by_scenario
    if len(grading.scope.runs) > len(trials):
        failing = set(filter(fails_now, grading.covered_by_scenario))
        trials = grading.results_of([run for run in grading.scope.runs if run.scenario in failing])
        trials_by_scenario = grouped(trials, scenario_of)
    passes = Counter([result.run.scenario for result in trials if result.verdict == "pass"])
    failures = Counter([result.run.scenario for result in trials if result.verdict == "fail"])

    upheld = _upheld_places(grading)
    examined = 0
    for scenario, _ in (failures - passes).most_common():
        if not is_consensus(failures[scenario], passes[scenario]) or not fails_now(scenario):
            continue
        runs = [result.run for result in trials_by_scenario[scenario] if result.verdict == "fail"]
        for group in grading.result_cache.check_groups(runs):
            if not group.cause or not is_consensus(group.size, passes[scenario]):
                continue
            check = group.check
            # That a check passes on other cases says nothing for this one's cells.
            is_upheld = check.place in upheld and not grading.graders.case_place(scenario)
            if not is_upheld and _may_yield(check, scenario, grading):
                yield _Candidate(scenario, check.name, group.runs, failing=len(runs), passing=passes[scenario])
        examined += len(runs)
        if examined >= _MAX_RUNS_COMPARED:
            return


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
    graders = [grader for grader in grading.graders.matching(scenario) if grader.path == result.path]
    checks = [check for grader in graders for check in grader.checks if check.line == result.line]
    return not result.known_gap and any(_is_editable(check) and not caution_about(check) for check in checks)


def _is_editable(check: Check) -> bool:
    """Say whether `fix` has edits for some part of a check, or for a cell that it reads."""
    if "anything" in check.reads or check.kind == "not":
        return False
    if check.children:
        return any(map(_is_editable, check.children))
    has_edits = check.kind in EDITABLE_KINDS and not is_reference(check.argument)
    return has_edits or CASE in repr(check.argument)
