"""The results of grading one run.

There are four levels of result: an `Outcome` is what a check concludes, a `CheckResult` says which check that was, a
`RunResult` gathers a run's checks, and a `Grading` gathers runs.
"""

from collections.abc import Callable
from operator import attrgetter
from typing import Literal

from msgspec import Struct

from tracekit.core.run import Run
from tracekit.core.scores import check_score, is_same_score
from tracekit.core.verdicts import WORST_FIRST, Outcome, Verdict


class CheckResult(Struct, frozen=True, eq=False, gc=False):
    """One check's result on one run."""

    name: str
    verdict: Verdict
    path: str  # of its grader file
    line: int
    mode: str  # the failure mode that it gives the run if it fails
    known_gap: str | None
    contract: bool
    own_score: float | None  # the number that a user's function gave
    cause: str | None  # a label that is the same for runs that failed in the same way; None unless it failed
    # The reasons of a large store don't fit in memory, so each is read when it is wanted.
    read_outcome: Callable[[], Outcome]

    @property
    def outcome(self) -> Outcome:
        return self.read_outcome()

    @property
    def score(self) -> float | None:
        """Its own score, or else 1 for a pass and 0 for a failure. None if it is `unknown` or in error."""
        return check_score(self.verdict, self.own_score)

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}"

    @property
    def is_known_failure(self) -> bool:
        """Whether it fails under a grader that has a `known_gap`, which sets no exit status."""
        return self.verdict == "fail" and bool(self.known_gap)

    @property
    def breaks_contract(self) -> bool:
        """Whether it is a failure that no gate outvotes."""
        return self.contract and self.verdict == "fail" and not self.known_gap

    @property
    def severity(self) -> tuple[bool, bool, int]:
        """A sort key that puts the worst first, and known gaps after the other failures."""
        return self.verdict == "pass", bool(self.known_gap), WORST_FIRST.index(self.verdict)


class CheckChange(Struct, frozen=True, array_like=True):
    """A check that differs between the baseline graders and today's. A side that doesn't have it has no verdict."""

    name: str
    # An affected check is as it was, but the settings, a file that it reads or the run's labels are not.
    how: Literal["edited", "added", "removed", "affected"]
    place: str
    before: Verdict | None
    after: Verdict | None
    moves_score: bool = False  # its score or its weight differs
    is_cell: bool = False  # the edit is in a table of cases, and `place` is the row


class RunResult(Struct, frozen=True, eq=False, gc=False):
    """One run's result: its verdict, its checks, and how it differs from that under the baseline graders."""

    run: Run
    read_checks: Callable[[Run], list[CheckResult]]
    verdict: Verdict | None  # None where no check applies
    ci_verdict: Verdict | None  # the verdict with failures on known gaps taken as passes; it sets the exit status
    failure_mode: str | None
    category: str | None
    before: Verdict | None  # the verdict under the baseline graders
    changes: tuple[CheckChange, ...]
    score: float | None  # the weighted mean of its checks' scores; None if one is missing
    score_before: float | None  # under the baseline graders
    uses_scores: bool  # a check has a score of its own or a weight; otherwise the score only counts passes
    used_scores_before: bool

    @property
    def checks(self) -> list[CheckResult]:
        """The results of the checks that apply, in the graders' order."""
        return self.read_checks(self.run)

    @property
    def failed_checks(self) -> list[str]:
        return [check.name for check in self.checks if check.verdict == "fail"]

    @property
    def fails_only_on_known_gaps(self) -> bool:
        return self.verdict == "fail" and self.ci_verdict != "fail"

    @property
    def flipped(self) -> bool:
        return self.verdict is not None and self.before is not None and self.verdict != self.before

    @property
    def score_moved(self) -> bool:
        if self.verdict is None or self.before is None:
            return False
        return (self.uses_scores or self.used_scores_before) and not is_same_score(self.score_before, self.score)

    @property
    def deciding_changes(self) -> list[CheckChange]:
        """The changes that could move the verdict. A check that isn't there is as good as one that passes."""
        return [change for change in self.changes if (change.before or "pass") != (change.after or "pass")]

    @property
    def why_flipped(self) -> str:
        changes = self.deciding_changes
        text = ", ".join(f"{change.name} {change.how}" for change in changes) or "affected"
        if not changes or changes[-1].how == "affected":
            text += " by settings, data or labels"
        rows = dict.fromkeys(change.place for change in changes if change.is_cell)
        if rows:
            text += f" at {', '.join(rows)}"
        return text


# It is called for every run of a large store, where a function of ours would take twice as long.
scenario_of: Callable[[RunResult], str] = attrgetter("run.scenario")
