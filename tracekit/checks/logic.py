"""Combining verdicts, in three-valued logic: `unknown` stands unless the others decide without it."""

from collections.abc import Callable, Iterable

from tracekit.core.transcript import Transcript
from tracekit.core.verdicts import Outcome, Verdict

Test = Callable[[Transcript], Outcome]


def every(outcomes: Iterable[Outcome]) -> Outcome:
    return _decide(outcomes, "fail", "pass")


def some(outcomes: Iterable[Outcome]) -> Outcome:
    return _decide(outcomes, "pass", "fail")


def negated(outcome: Outcome) -> Outcome:
    if outcome.verdict == "pass":
        return Outcome("fail", f"expected this not to hold: {outcome.reason}", outcome.evidence)
    return (
        Outcome("pass", f"as wanted, this doesn't hold: {outcome.reason}", outcome.evidence)
        if outcome.verdict == "fail"
        else outcome
    )


def _decide(outcomes: Iterable[Outcome], decisive: Verdict, otherwise: Verdict) -> Outcome:
    """Stops at the first decisive outcome, so that a judge further on isn't paid for."""
    seen = []
    for outcome in outcomes:
        if outcome.verdict == decisive:
            return outcome
        seen.append(outcome)
    for verdict in ("error", "unknown"):
        if undecided := [outcome for outcome in seen if outcome.verdict == verdict]:
            return undecided[0]
    evidence = tuple(dict.fromkeys(position for outcome in seen for position in outcome.evidence))
    reasons = [outcome.reason for outcome in seen]
    if otherwise == "fail":
        return Outcome("fail", "none of these holds: " + "; ".join(reasons), evidence)
    return Outcome("pass", "; ".join(reasons[:3]) + "; …" * (len(reasons) > 3), evidence)
