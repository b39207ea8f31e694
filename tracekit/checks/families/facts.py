"""The check on a run's facts, which hold what its traffic can't show."""

from typing import Any, NamedTuple

from tracekit.checks import references
from tracekit.checks.kind import WRONG_SIDE_EFFECT, check, from_evidence
from tracekit.checks.matchers import MATCHER, Matcher, is_negated
from tracekit.checks.mismatches import mismatches
from tracekit.checks.shapes import Shape, mapping_of
from tracekit.checks.text.second_reading import with_second_reading
from tracekit.checks.value_differences import describe, format_value, join_clauses, main_difference, value_differences
from tracekit.checks.values import MissingEvidence, written
from tracekit.core.patterns import PatternTimeout
from tracekit.core.text import clip
from tracekit.core.transcript import PLACEHOLDER, Transcript
from tracekit.core.verdicts import Difference, Outcome


class ControlTranscript(Transcript):
    """A control run: a real run that `audit` has altered.

    Its facts still say what was asked, but not how the altered run would have ended.
    """

    __slots__ = ()


class _ExpectedValue(NamedTuple):
    """The value that a fact should have."""

    source: Any  # as written
    matches: Matcher


def _read_expected(value: Any) -> _ExpectedValue:
    return _ExpectedValue(value, MATCHER.read(value))


@check(mapping_of(Shape({}, _read_expected), example="{reward: 1}"), reads="facts", mode=WRONG_SIDE_EFFECT)
@with_second_reading
def fact(run: Transcript, expected_by_path: dict[str, _ExpectedValue]) -> Outcome:
    """Each fact, named by a dotted path, matches its value."""
    if isinstance(run.whole, ControlTranscript):
        raise MissingEvidence("the facts of a control run are unknown")
    undecided = None
    failures = []
    for path, expected in expected_by_path.items():
        try:
            actual = references.fact(run, path)
            fits = expected.matches(actual)
            # Only what was found in the rest of a redacted value is certain.
            if PLACEHOLDER in repr(actual) and (not fits or is_negated(expected.source)):
                raise MissingEvidence(f"a secret was redacted from the fact {path}")
            if not fits:
                failures.append(_differences(path, expected.source, actual))
        except MissingEvidence as missing:
            undecided = missing  # another fact may still fail the check
        except PatternTimeout:
            if not failures:
                raise
    if failures:
        reason = join_clauses([f"the fact {describe(one)}" for _, differences in failures for one in differences])
        return from_evidence("fail", reason, difference=failures[0][0])
    if undecided:
        raise undecided
    reasons = [f"{path} is {clip(written(expected.source))}" for path, expected in expected_by_path.items()]
    return from_evidence("pass", ", ".join(reasons))


def _differences(path: str, expected: Any, actual: Any) -> tuple[Difference, list[Difference]]:
    """Return the difference that sums up a wrong fact, and all that it has."""
    try:
        found = mismatches(expected, actual)
        differences = value_differences("fact", path, expected, actual, found)
    except PatternTimeout:  # in a part that the verdict didn't need
        difference = Difference("fact", "wrong", path, format_value(actual), format_value(expected))
        return difference, [difference]
    return main_difference(differences, path, found), differences
