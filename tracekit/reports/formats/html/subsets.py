"""The report's tables of causes and of checks, in which each count links to its runs."""

from typing import NamedTuple

from tracekit.core.grouping import grouped
from tracekit.core.verdicts import Verdict
from tracekit.grading.causes import Cause
from tracekit.grading.check_groups import CheckGroup
from tracekit.reports.report.checks import CheckTally
from tracekit.reports.report.figures import Report

_TITLES: dict[Verdict, str] = {"pass": "Passes", "fail": "Fails", "unknown": "Unknown on", "error": "Error in"}


class Subset(NamedTuple):
    """Some of the report's runs, to which a link narrows the list of scenarios."""

    number: int  # its position in `Tables.subsets`
    title: str
    run_ids: list[str]


class CauseRow(NamedTuple):
    cause: Cause
    subset: Subset


class CheckRow(NamedTuple):
    title: str
    tally: CheckTally
    subsets: dict[Verdict, Subset]  # for each verdict that it gave


class Tables:
    """The first rows of both tables, with all the subsets that they link to."""

    def __init__(self, report: Report, max_rows: int) -> None:
        self.subsets: list[Subset] = []
        groups = report.grading.check_groups

        self.causes: list[CauseRow] = []
        by_cause = grouped(groups, lambda group: (group.cause, group.check.name))
        for cause in report.causes[:max_rows]:
            subset = self._add_subset(cause.label, by_cause[cause.label, cause.check])
            self.causes.append(CauseRow(cause, subset))

        self.checks: list[CheckRow] = []
        by_check = grouped(groups, lambda group: (group.check.name, group.check.place, group.check.known_gap))
        for tally in report.checks[:max_rows]:
            title = report.grading.check_titles.of(tally.name, tally.scenarios)
            by_verdict = grouped(by_check[tally.name, tally.place, tally.known_gap], lambda group: group.check.verdict)
            subsets = {
                verdict: self._add_subset(f"{_TITLES[verdict]} {title}", alike) for verdict, alike in by_verdict.items()
            }
            self.checks.append(CheckRow(title, tally, subsets))

    def _add_subset(self, title: str, groups: list[CheckGroup]) -> Subset:
        subset = Subset(len(self.subsets), title, [run.id for group in groups for run in group.runs])
        self.subsets.append(subset)
        return subset
