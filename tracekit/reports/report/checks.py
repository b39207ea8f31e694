"""A report's table of checks: how each fared over the runs that it applies to."""

from collections import Counter
from typing import NamedTuple

from tracekit.core.grouping import grouped
from tracekit.grading.cache import CheckGroup
from tracekit.grading.grading import Grading


class CheckTally(NamedTuple):
    """One check's verdicts, counted. The fields are the keys of `checks` in the JSON report."""

    name: str
    place: str
    scenarios: list[str]
    known_gap: str | None
    runs: int
    passed: int
    failed: int
    unknown: int
    errors: int


def tally_checks(grading: Grading) -> list[CheckTally]:
    """Count each check's verdicts. The most failures come first, and known gaps after the rest that didn't pass."""

    def rank(tally: CheckTally) -> tuple[bool, bool, int, float]:
        return tally.passed == tally.runs, bool(tally.known_gap), -tally.failed, tally.passed / tally.runs

    by_check = grouped(grading.check_groups, lambda group: (group.check.name, group.check.place, group.check.known_gap))
    return sorted(map(_tally, by_check.values()), key=rank)


def _tally(groups: list[CheckGroup]) -> CheckTally:
    check = groups[0].check
    verdicts: Counter[str] = Counter()
    for group in groups:
        verdicts[group.check.verdict] += len(group.runs)
    return CheckTally(
        name=check.name,
        place=check.place,
        scenarios=sorted({run.scenario for group in groups for run in group.runs}),
        known_gap=check.known_gap,
        runs=verdicts.total(),
        passed=verdicts["pass"],
        failed=verdicts["fail"],
        unknown=verdicts["unknown"],
        errors=verdicts["error"],
    )
