"""Turning what a user's function returned into an outcome."""

import sys
from numbers import Number
from types import AsyncGeneratorType, CoroutineType, GeneratorType
from typing import Any

from msgspec.structs import replace

from tracekit.checks.kind import Evidence
from tracekit.core.scores import ROUNDING_ERROR
from tracekit.core.text import clip
from tracekit.core.verdicts import WORST_FIRST, Outcome, Verdict


def as_outcome(returned: Any, minimum: float | None) -> Outcome:
    """Convert what a user's function returned: a bool, a verdict, a score, one of them with a reason, or an Outcome."""
    verdict = returned
    score = None
    reason = ""
    evidence: Evidence = ()
    mode = None
    if isinstance(returned, Outcome):
        verdict = returned.verdict
        score = returned.score
        reason = returned.reason
        evidence = tuple(map(int, returned.evidence))
        mode = str(returned.mode) if returned.mode else None
        if any(abs(position) > sys.maxsize for position in evidence):
            return Outcome("error", f"`evidence` takes positions in `run.messages`, not {clip(repr(evidence))}")
    elif isinstance(returned, tuple) and len(returned) == 2:
        verdict, reason = returned
        # In `True, 0.2` the score would be taken for the reason, and never held to `min`.
        if minimum is not None and _is_number(reason):
            advice = "return the score alone, or `Outcome(verdict, score=…)`"
            return Outcome("error", f"the second item of {clip(repr(returned))} is a reason, not a score; {advice}")
    verdict = _as_builtin(verdict)
    score = _as_builtin(score)
    if reason is None:
        reason = ""
    if score is None and _is_number(verdict):
        score = verdict
        verdict = None

    default_reason = f"it returned {verdict!r}"
    if isinstance(verdict, bool):
        verdict = "pass" if verdict else "fail"
    if score is not None and (verdict is None or verdict in ("pass", "fail")):
        return _scored(Outcome(verdict, str(reason), evidence, mode=mode), score, minimum)
    for known in WORST_FIRST:
        if isinstance(verdict, str) and verdict == known:
            return Outcome(known, str(reason) or default_reason, evidence, mode=mode)
    expected = "a bool, a verdict such as 'pass', a score from 0 to 1, or one of those with a reason"
    return Outcome("error", f"a Python check must return {expected}, not {_describe(returned)}")


def _as_builtin(value: Any) -> Any:
    """Convert a scalar of NumPy, or of a library like it, to Python's own bool or number."""
    if getattr(value, "ndim", None) != 0:
        return value
    builtin = value.item()
    # In single precision 0.7 is 0.69999999, and a vector's similarity to itself may be 1.0000001.
    is_single_precision = isinstance(builtin, float) and getattr(value, "itemsize", 8) < 8
    return round(builtin, 6) if is_single_precision else builtin


def _is_number(value: Any) -> bool:
    return isinstance(value, Number) and not isinstance(value, bool | complex)


def _scored(outcome: Outcome, score: Any, minimum: float | None) -> Outcome:
    """Add a score to an outcome, and hold it to `min`. Without a `min`, a verdict that the function gave stands."""
    if not (isinstance(score, bool) or _is_number(score)) or not -ROUNDING_ERROR < float(score) < 1 + ROUNDING_ERROR:
        return Outcome("error", f"a score must be a number from 0 to 1, not {clip(repr(score))}")
    score = min(max(0.0, float(score)), 1.0)
    has_verdict = bool(outcome.verdict)
    if minimum is None and not has_verdict:
        minimum = 1

    if minimum is not None and score < minimum - ROUNDING_ERROR:
        verdict: Verdict = "fail"
        # Rounding must not make the two look equal.
        shown = f"{score:.4g}" if float(f"{score:.4g}") < minimum else repr(score)
        summary = f"score {shown} < {minimum}"
    elif minimum is None or outcome.verdict == "fail":
        verdict = outcome.verdict
        summary = f"score {score:.4g}"
    else:
        verdict = "pass"
        summary = f"score {score:.4g} ≥ {minimum}"
    reason = f"{summary}: {outcome.reason}" if outcome.reason else summary
    return replace(outcome, verdict=verdict, reason=reason, score=score)


def _describe(returned: Any) -> str:
    """Describe something that is no verdict, with the likely cause."""
    if returned is None:
        return "None; is a `return` missing?"
    if isinstance(returned, CoroutineType):
        returned.close()  # or else Python warns that it was never awaited
        return "a coroutine; write it without `async`, and call `asyncio.run` inside"
    if isinstance(returned, GeneratorType | AsyncGeneratorType):
        return "a generator; use `return` in place of `yield`, or `all(…)` around the expression"
    return clip(repr(returned))
