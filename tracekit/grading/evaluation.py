"""Applying graders to one run."""

from collections import Counter
from typing import NamedTuple

from msgspec import Struct

from tracekit.checks import logic, references
from tracekit.checks.compiler import Check
from tracekit.checks.kind import MODES
from tracekit.checks.patterns import RanAway
from tracekit.checks.values import Missing, written
from tracekit.core.transcript import Transcript
from tracekit.core.verdicts import WORST_FIRST, Outcome, Verdict, worst
from tracekit.grading.graders import Grader


class Applied(NamedTuple):
    """A check that applies to a run, under the name that it has there."""

    name: str
    check: Check
    grader: Grader


class CheckMark(Struct, frozen=True, array_like=True):
    name: str
    verdict: Verdict
    path: str
    line: int
    mode: str
    known_gap: str | None = None
    contract: bool = False

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}"

    @property
    def severity(self) -> tuple[bool, bool, int]:
        """Sorts the worst first, and known gaps after the other failures."""
        return self.verdict == "pass", bool(self.known_gap), WORST_FIRST.index(self.verdict)


class Change(Struct, frozen=True, array_like=True):
    """A check that isn't what it was in the earlier graders. A side that doesn't have it is None."""

    name: str
    how: str  # edited, added or removed
    place: str
    before: Verdict | None
    after: Verdict | None


class Mark(Struct, frozen=True, eq=False, array_like=True):
    """All that grading says of a run but the reasons. Runs that fared alike share one."""

    verdict: Verdict | None  # None where no check applies
    gate: Verdict | None = None  # the verdict without the failures that are known gaps
    failure_mode: str | None = None
    category: str | None = None
    checks: tuple[CheckMark, ...] = ()
    before: Verdict | None = None  # under the earlier graders
    changes: tuple[Change, ...] = ()

    @property
    def flipped(self) -> bool:
        return bool(self.verdict and self.before and self.verdict != self.before)

    @property
    def causes(self) -> list[Change]:
        """The changes that could move the verdict. A check that isn't there is as good as one that passes."""
        return [change for change in self.changes if (change.before or "pass") != (change.after or "pass")]

    @property
    def why_flipped(self) -> str:
        return ", ".join(f"{change.name} {change.how}" for change in self.causes)

    @property
    def fails_only_on_gaps(self) -> bool:
        return self.verdict == "fail" != self.gate

    @property
    def failed_checks(self) -> list[str]:
        return [check.name for check in self.checks if check.verdict == "fail"]


def chosen(graders: tuple[Grader, ...], run: Transcript, memo: dict[str, Outcome]) -> tuple[Grader, ...]:
    """Those whose `when` doesn't fail. Where it can't tell, their checks are `unknown`, not skipped."""
    return tuple([one for one in graders if not one.when or _all_of(one.when, run, memo).verdict != "fail"])


def evaluate(graders: tuple[Grader, ...], run: Transcript, memo: dict[str, Outcome]) -> list[Outcome]:
    """The outcomes of the chosen graders' checks. `memo` lets two versions share the checks that they both have."""
    outcomes = []
    for grader in graders:
        if (grader.when or grader.given) and (instead := _unmet_condition(grader, run, memo)):
            outcomes += [instead] * len(grader.checks)
            continue
        for check in grader.checks:
            if (outcome := memo.get(check.content)) is None:
                outcome = memo[check.content] = check.test(run)
            outcomes.append(outcome)
    return outcomes


def _all_of(checks: list[Check], run: Transcript, memo: dict[str, Outcome]) -> Outcome:
    return logic.every(memo.get(one.content) or memo.setdefault(one.content, one.test(run)) for one in checks)


def _unmet_condition(grader: Grader, run: Transcript, memo: dict[str, Outcome]) -> Outcome | None:
    for checks, lead in (
        (grader.when, "can't tell whether `when` holds"),
        (grader.given, "the question was never put"),
    ):
        outcome = _all_of(checks, run, memo)
        if outcome.verdict == "error":
            return outcome
        if outcome.verdict != "pass":
            return Outcome("unknown", f"{lead}: {outcome.reason}", outcome.evidence)
    return None


def applied(graders: tuple[Grader, ...]) -> list[Applied]:
    given = {check.name for grader in graders for check in grader.checks}
    seen, named = Counter[str](), list[Applied]()
    for grader in graders:
        for check in grader.checks:
            name = check.name or check.kind
            # A name that the user gave is never taken by a default one.
            seen[name] += 1 + (check.name is None and name in given and not seen[name])
            is_first = seen[name] == 1 or (check.name and name not in [one.name for one in named])
            named.append(Applied(name if is_first else f"{name}#{seen[name]}", check, grader))
    return named


def category_of(graders: tuple[Grader, ...], run: Transcript) -> str | None:
    for grader in graders:
        if grader.category is not None:
            try:
                return written(references.resolve(grader.category, run))
            except (Missing, RanAway):
                continue
    return None


def run_verdict(verdicts: list[Verdict], is_complete: bool) -> Verdict | None:
    return worst(verdicts if is_complete else [*verdicts, "unknown"]) if verdicts else None


def mark_of(
    checks: list[Applied], outcomes: list[Outcome], is_complete: bool, category: str | None, mode_order: list[str]
) -> Mark:
    verdicts = [outcome.verdict for outcome in outcomes]
    marks = tuple(
        CheckMark(
            name,
            one.verdict,
            grader.path,
            check.line or grader.line,
            one.mode or check.mode,
            grader.known_gap,
            check.contract,
        )
        for (name, check, grader), one in zip(checks, outcomes, strict=True)
    )
    modes = [one.mode for one in marks if one.verdict == "fail"]
    mode = next((mode for mode in (*mode_order, *MODES, *modes) if mode in modes), None)
    gated: list[Verdict] = ["pass" if one.verdict == "fail" and one.known_gap else one.verdict for one in marks]
    return Mark(run_verdict(verdicts, is_complete), run_verdict(gated, is_complete), mode, category, marks)
