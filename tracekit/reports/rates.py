"""Counting verdicts. `unknown` and `error` are kept apart from failures, and count in a rate's denominator."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from tracekit.grading.results import RunResult
from tracekit.reports.statistics import Count, wilson


class Rate(NamedTuple):
    passed: int
    failed: int
    unknown: int
    errors: int

    @property
    def runs(self) -> int:
        return sum(self)

    @property
    def share(self) -> float:
        return self.passed / self.runs if self.runs else 0.0

    @property
    def tally(self) -> Count:
        return self.passed, self.runs

    @property
    def interval(self) -> tuple[float, float]:
        return wilson(self.passed, self.runs)


def rate_of(runs: Iterable[RunResult], *, excusing_gaps: bool = False) -> Rate:
    verdicts = Counter([one.mark.ci_verdict if excusing_gaps else one.mark.verdict for one in runs])
    return Rate(verdicts["pass"], verdicts["fail"], verdicts["unknown"], verdicts["error"])
