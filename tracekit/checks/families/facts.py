"""What the wire can't show."""

from typing import Any

from tracekit.checks import references
from tracekit.checks.kind import SIDE_EFFECT, family, saw
from tracekit.checks.matchers import MATCHER, Matcher
from tracekit.checks.shapes import Shape, mapping
from tracekit.checks.values import Missing, written
from tracekit.core import jsonish
from tracekit.core.text import clip
from tracekit.core.transcript import Transcript
from tracekit.core.verdicts import Outcome

KINDS, check = family("facts")


class Imagined(Transcript):
    """A run as it might have been. Its facts still say what was asked, but not how it would have ended."""

    __slots__ = ()


@check(mapping(Shape({}, lambda value: (value, MATCHER.read(value)))), SIDE_EFFECT)
def fact(run: Transcript, wanted: dict[str, tuple[Any, Matcher]]) -> Outcome:
    """Each fact, named by a dotted path, matches its value."""
    if isinstance(run.whole, Imagined):
        raise Missing("nothing says what the facts of this run would be")
    undecided = None
    for path, (source, matches) in wanted.items():
        try:
            actual = references.fact(run, path)
        except Missing as missing:
            undecided = missing
            continue
        if not matches(actual):
            expected = clip(written(source), 200)
            return saw(False, f"expected the fact {path} to be {expected}; got {clip(jsonish.dumps(actual), 200)}")
    if undecided:
        raise undecided
    return saw(True, ", ".join(f"{path} is {clip(written(source))}" for path, (source, _) in wanted.items()))
