"""A pattern is tried on a text as it is written, and as plain text. If that decides a check, it is `unknown`.

Patterns lie deep inside matchers, which can only say yes or no. So a pattern gives its first reading and notes that
the second differs, and then the whole check is evaluated again under the second.
"""

from collections.abc import Callable
from contextvars import ContextVar
from functools import wraps
from typing import Any, TypeVar

from tracekit.checks.values import MissingEvidence
from tracekit.core.transcript import Transcript
from tracekit.core.verdicts import VERBS, Outcome

_CheckFunction = Callable[[Transcript, Any], Outcome]
# Says what a pattern found under only one reading, and how to settle that.
_Explain = Callable[[], str]
_Value = TypeVar("_Value")


# It only ever grows. Another thread's additions cost a needless second evaluation, and nothing more.
_disagreements = 0
# Set while a check is evaluated under the second reading.
_explanations: ContextVar[list[_Explain] | None] = ContextVar("explanations", default=None)
_is_as_written = ContextVar("is_as_written", default=False)


def takes_second_reading(explain: _Explain) -> bool:
    """Note that a pattern's two readings of a text disagree, and say whether the second is now in force."""
    global _disagreements
    if _is_as_written.get():
        return False
    explanations = _explanations.get()
    if explanations is None:
        _disagreements += 1
        return False
    explanations.append(explain)
    return True


def is_as_written() -> bool:
    """Say whether the check that is being evaluated has `as_written: true`."""
    return _is_as_written.get()


def reading_in_force() -> tuple[bool, bool]:
    """Return all that a pattern's answer depends on, besides its text."""
    return _is_as_written.get(), _explanations.get() is None


def with_disagreements_kept(compute: Callable[[], _Value]) -> Callable[[], _Value]:
    """Compute a value now. The function that is returned gives it, and notes again that its readings disagreed."""
    before = _disagreements
    count = len(_explanations.get() or [])
    value = compute()
    has_disagreed = _disagreements != before
    noted = (_explanations.get() or [])[count : count + 1]

    def recall() -> _Value:
        global _disagreements
        if has_disagreed:
            _disagreements += 1
        for explain in noted:
            takes_second_reading(explain)
        return value

    return recall


def with_second_reading(function: _CheckFunction) -> _CheckFunction:
    """Decorate the function of a check whose argument may hold a pattern."""

    @wraps(function)
    def read_both_ways(run: Transcript, argument: Any) -> Outcome:
        before = _disagreements
        try:
            outcome = function(run, argument)
        except MissingEvidence as missing:
            if _disagreements == before:
                raise
            return _agreed_outcome(Outcome("unknown", str(missing)), function, run, argument)
        if _disagreements == before or outcome.verdict == "unknown":
            return outcome
        return _agreed_outcome(outcome, function, run, argument)

    return read_both_ways


def without_second_reading(test: Callable[[Transcript], Outcome]) -> Callable[[Transcript], Outcome]:
    """Wrap the test of a check that has `as_written: true`."""

    def test_as_written(run: Transcript) -> Outcome:
        token = _is_as_written.set(True)
        try:
            return test(run)
        finally:
            _is_as_written.reset(token)

    return test_as_written


def _agreed_outcome(first: Outcome, function: _CheckFunction, run: Transcript, argument: Any) -> Outcome:
    if _explanations.get() is not None:  # a check that another one calls leaves the comparison to that one
        return first
    explanations: list[_Explain] = []
    token = _explanations.set(explanations)
    try:
        second = function(run, argument)
    except MissingEvidence as missing:
        second = Outcome("unknown", str(missing))
    finally:
        _explanations.reset(token)
    if second.verdict == first.verdict or not explanations:
        return first
    lead = f"it {VERBS[first.verdict]} on the text as written, but {VERBS[second.verdict]} on plain text"
    evidence = tuple(dict.fromkeys([*second.evidence, *first.evidence]))
    return Outcome(
        "unknown", f"{lead}: {explanations[0]()}\nto compare the text exactly, add `as_written: true`", evidence
    )
