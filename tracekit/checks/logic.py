"""Outcomes are combined in three-valued logic: `unknown` stands unless the others decide without it."""

from collections.abc import Callable, Iterable

from msgspec.structs import replace

from tracekit.checks.value_differences import join_clauses
from tracekit.core.transcript import Transcript
from tracekit.core.verdicts import Difference, Outcome, Verdict

Test = Callable[[Transcript], Outcome]

_PASSING_REASONS_SHOWN = 3


def every(outcomes: Iterable[Outcome]) -> Outcome:
    """Combine outcomes of which all must pass."""
    return _combine(outcomes, decisive="fail")


def every_with_lowest_score(outcomes: Iterable[Outcome]) -> Outcome:
    """Do as `every` does, for one check in several scopes. If it gives scores, the lowest is that of the whole."""
    seen = []
    for outcome in outcomes:
        seen.append(outcome)
        if outcome.verdict == "fail" and outcome.score is None:  # nothing can be lower
            break
    failures = [outcome for outcome in seen if outcome.verdict == "fail"]
    if failures:
        return min(failures, key=lambda failure: failure.score or 0)
    combined = every(seen)
    if combined.verdict == "pass":
        combined.score = min((outcome.score for outcome in seen if outcome.score is not None), default=None)
    return combined


def some(outcomes: Iterable[Outcome]) -> Outcome:
    """Combine outcomes of which one must pass."""
    return _combine(outcomes, decisive="pass")


def negated(outcome: Outcome, kind: str) -> Outcome:
    """Swap a pass and a failure of a check of this kind. `unknown` and `error` stay as they are."""
    if outcome.verdict == "pass":
        difference = Difference("", f"`{kind}` holds, but must not")
        return Outcome("fail", f"expected this not to hold: {outcome.reason}", outcome.evidence, difference=difference)
    if outcome.verdict == "fail":
        return Outcome("pass", f"as wanted, this doesn't hold: {outcome.reason}", outcome.evidence)
    return outcome


def _combine(outcomes: Iterable[Outcome], decisive: Verdict) -> Outcome:
    """Return the first decisive outcome, else the first error, else the first unknown, else a summary of them all.

    It stops reading at a decisive outcome, so that a judge further on isn't paid for.
    """
    seen = []
    for outcome in outcomes:
        if outcome.verdict == decisive:
            # The score of one part is not that of the whole.
            return outcome if outcome.score is None else replace(outcome, score=None)
        seen.append(outcome)
    for verdict in ("error", "unknown"):
        for outcome in seen:
            if outcome.verdict == verdict:
                return outcome
    evidence = tuple(dict.fromkeys(position for outcome in seen for position in outcome.evidence))
    reasons = [outcome.reason for outcome in seen]
    if decisive == "pass":
        return _none_holds(seen, evidence)
    if len(reasons) > _PASSING_REASONS_SHOWN:
        reasons = [*reasons[:_PASSING_REASONS_SHOWN], "…"]
    return Outcome("pass", "; ".join(reasons), evidence)


def _none_holds(failures: list[Outcome], evidence: tuple[int, ...]) -> Outcome:
    """Sum up alternatives that all failed. One that is wrong only in some field came nearest, and is the cause."""
    near = [failure for failure in failures if failure.difference and failure.difference.field]
    far = [failure for failure in failures if not (failure.difference and failure.difference.field)]
    ordered = near + far
    difference = ordered[0].difference
    if not near and any(failure.difference != difference for failure in far):
        difference = Difference("", "none of the alternatives holds")
    reason = "none of these holds: " + join_clauses([failure.reason for failure in ordered], "more alternative")
    return Outcome("fail", reason, evidence, difference=difference)
