"""A report's table of checks: how each fared over the runs that it applies to."""

from collections import Counter
from typing import NamedTuple

from tracekit.core.grouping import grouped
from tracekit.core.scores import check_score
from tracekit.grading.check_groups import CheckGroup
from tracekit.grading.grading import Grading

_OwnScores = dict[tuple[str, str], float]  # by a run's id and a check's name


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
    mean_score: float | None  # over the runs that it passed or failed


def tally_checks(grading: Grading) -> list[CheckTally]:
    """Count each check's verdicts. The most failures come first, and known gaps after the rest that didn't pass."""

    def rank(tally: CheckTally) -> tuple[bool, bool, int, float]:
        return tally.passed == tally.runs, bool(tally.known_gap), -tally.failed, tally.passed / tally.runs

    by_check = grouped(grading.check_groups, lambda group: (group.check.name, group.check.place, group.check.known_gap))
    own_scores = _own_scores(grading)
    return sorted([_tally(groups, own_scores) for groups in by_check.values()], key=rank)


def _own_scores(grading: Grading) -> _OwnScores:
    scores: _OwnScores = {}
    for result in grading.covered:
        if result.uses_scores:
            for check in result.checks:
                if check.own_score is not None:
                    scores[result.run.id, check.name] = check.own_score
    return scores


def _mean_score(groups: list[CheckGroup], own_scores: _OwnScores) -> float | None:
    total = 0.0
    count = 0
    for group in groups:
        usual = check_score(group.check.verdict, own_score=None)
        if usual is None:
            continue
        count += group.size
        if own_scores:
            total += sum(own_scores.get((run.id, group.check.name), usual) for run in group.runs)
        else:
            total += usual * group.size
    return total / count if count else None


def _tally(groups: list[CheckGroup], own_scores: _OwnScores) -> CheckTally:
    check = groups[0].check
    verdicts: Counter[str] = Counter()
    for group in groups:
        verdicts[group.check.verdict] += group.size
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
        mean_score=_mean_score(groups, own_scores),
    )
