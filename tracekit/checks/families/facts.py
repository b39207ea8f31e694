"""The check on a run's facts, which hold what its traffic can't show."""

from typing import Any, NamedTuple

from tracekit.checks import references
from tracekit.checks.kind import WRONG_SIDE_EFFECT, check, from_evidence
from tracekit.checks.matchers import MATCHER, Matcher
from tracekit.checks.shapes import Shape, mapping_of
from tracekit.checks.text.second_reading import with_second_reading
from tracekit.checks.values import MissingEvidence, written
from tracekit.core import jsonish
from tracekit.core.text import clip
from tracekit.core.transcript import Transcript
from tracekit.core.verdicts import Outcome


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


@check(mapping_of(Shape({}, _read_expected)), reads="facts", mode=WRONG_SIDE_EFFECT)
@with_second_reading
def fact(run: Transcript, expected_by_path: dict[str, _ExpectedValue]) -> Outcome:
    """Each fact, named by a dotted path, matches its value."""
    if isinstance(run.whole, ControlTranscript):
        raise MissingEvidence("the facts of a control run are unknown")
    undecided = None
    for path, expected in expected_by_path.items():
        try:
            actual = references.fact(run, path)
        except MissingEvidence as missing:
            undecided = missing  # a later fact may still fail the check
            continue
        if not expected.matches(actual):
            expected_text = clip(written(expected.source), 200)
            actual_text = clip(jsonish.dumps(actual), 200)
            return from_evidence("fail", f"expected the fact {path} to be {expected_text}; got {actual_text}")
    if undecided:
        raise undecided
    reasons = [f"{path} is {clip(written(expected.source))}" for path, expected in expected_by_path.items()]
    return from_evidence("pass", ", ".join(reasons))
