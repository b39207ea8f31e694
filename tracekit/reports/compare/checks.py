"""The checks behind a change: those whose failures moved, and the contracts that were broken."""

from collections import Counter, defaultdict
from typing import NamedTuple

from tracekit.core.grouping import grouped
from tracekit.core.run import Run
from tracekit.grading.grading import Grading
from tracekit.grading.results import RunResult, scenario_of
from tracekit.reports.compare.pairing import Stratum
from tracekit.reports.compare.significance import Models, Tally, certain_difference

_CheckKey = tuple[str, str]  # a check's name and place


class CheckMove(NamedTuple):
    """A check that fails more or less often in B. The tallies cover the scenarios in which it moved that way."""

    name: str
    place: str
    models: Models
    scenarios: list[str]
    a: Tally
    b: Tally


class BrokenContract(NamedTuple):
    """A `contract` check that fails in B, in a scenario in which it never failed in A."""

    name: str
    place: str
    runs: list[Run]  # those of B that fail it
    is_new: bool  # False where A has no verdict on it, and so might have broken it too


class _Move(NamedTuple):
    """One check's move in one scenario."""

    scenario: str
    a: Tally
    b: Tally


def moved_checks(strata: list[Stratum]) -> list[CheckMove]:
    """Find the checks whose share of failures differs between the sides, with the most new failures first."""
    # Rises and falls are kept apart, so that one scenario's can't cancel another's.
    moves: dict[tuple[_CheckKey, Models, bool], list[_Move]] = defaultdict(list)
    for subject, a, b in strata:
        if not a.failed and not b.failed:
            continue
        tallies_a = _check_tallies(a)
        tallies_b = _check_tallies(b)
        for check in tallies_a | tallies_b:
            in_a = tallies_a.get(check, Tally(passed=a.total, failed=0, runs=a.total))
            in_b = tallies_b.get(check, Tally(passed=b.total, failed=0, runs=b.total))
            difference = certain_difference(in_a, in_b)
            if difference:
                moves[check, subject.models, difference < 0].append(_Move(subject.scenario, in_a, in_b))

    checks = [
        CheckMove(
            name=name,
            place=place,
            models=models,
            scenarios=[move.scenario for move in alike],
            a=_total([move.a for move in alike]),
            b=_total([move.b for move in alike]),
        )
        for ((name, place), models, _), alike in moves.items()
    ]
    return sorted(checks, key=lambda check: certain_difference(check.a, check.b) * check.b.runs)


def _check_tallies(side: Grading) -> dict[_CheckKey, Tally]:
    """Tally the checks that don't always pass. A check counts as passed on a run to which it doesn't apply."""
    not_passed: Counter[_CheckKey] = Counter()
    failed: Counter[_CheckKey] = Counter()
    for result in side.covered:
        if result.verdict == "pass":  # reading a run's checks is slow
            continue
        for check in result.checks:
            if check.verdict != "pass":
                not_passed[check.name, check.place] += 1
            if check.verdict == "fail":
                failed[check.name, check.place] += 1
    return {check: Tally(side.total - count, failed[check], side.total) for check, count in not_passed.items()}


def _total(tallies: list[Tally]) -> Tally:
    return Tally(
        passed=sum(tally.passed for tally in tallies),
        failed=sum(tally.failed for tally in tallies),
        runs=sum(tally.runs for tally in tallies),
    )


def broken_contracts(strata: list[Stratum], all_of_a: Grading, all_of_b: Grading) -> list[BrokenContract]:
    """Find the contracts that B breaks and A didn't, in paired runs and then in those that are left out."""
    contracts = []
    for _, a, b in strata:
        for check, runs in _contract_failures(b.covered).items():
            verdicts = _verdicts_of(check, a.covered)
            if "fail" not in verdicts:
                # If its grader's `when` never held in A, it was not broken there either.
                never_applied = not verdicts and not a.unknown and not a.errors
                contracts.append(BrokenContract(*check, runs=runs, is_new="pass" in verdicts or never_applied))

    paired = {result.run.id for stratum in strata for result in stratum.b.covered}
    left_out = [result for result in all_of_b.graded if result.run.id not in paired]
    scenarios_a = grouped(all_of_a.graded, scenario_of)
    for (scenario, _), results in grouped(left_out, lambda result: (result.run.scenario, result.run.model)).items():
        for check, runs in _contract_failures(results).items():
            if "fail" not in _verdicts_of(check, scenarios_a.get(scenario, [])):
                contracts.append(BrokenContract(*check, runs=runs, is_new=False))
    return sorted(contracts, key=lambda contract: not contract.is_new)


def _contract_failures(results: list[RunResult]) -> dict[_CheckKey, list[Run]]:
    failures = defaultdict(list)
    for result in results:
        if result.ci_verdict != "fail":
            continue
        for check in result.checks:
            if check.breaks_contract:
                failures[check.name, check.place].append(result.run)
    return failures


def _verdicts_of(wanted: _CheckKey, results: list[RunResult]) -> set[str]:
    return {check.verdict for result in results for check in result.checks if (check.name, check.place) == wanted}
