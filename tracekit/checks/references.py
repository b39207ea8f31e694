"""References are values in a grader that each run supplies for itself: `{$fact: path}` and `{$result: pattern}`.

In a grader with `cases`, so is whatever the cells of the run's row fill.
"""

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from tracekit.checks.memo import once_per_run
from tracekit.checks.patterns import Pattern
from tracekit.checks.values import AmbiguousScalar, InvalidValue, MissingEvidence, RunData
from tracekit.core import jsonish
from tracekit.core.lazy_regex import lazy_regex
from tracekit.core.transcript import PLACEHOLDER, Transcript

CASE = "$case"
REFERENCE_KEYS = ("$fact", "$result", CASE)

_FACTS_LISTED = 8
_NUMBER = lazy_regex(r"-?[0-9]+(\.[0-9]+)?")


class Misreading(NamedTuple):
    """What a cell that is taken for one plain text likely stands for."""

    meant: Any  # what to put in the cell's place, such as a pattern, a glob or several mentions
    advice: str
    is_likely: bool = True  # if not, it is told of only where it decides a verdict
    spellings: Sequence[str] = ()  # if there are any, it matters only on a run that has one of them


class CaseReference(str):
    """The argument of `$case`, once its grader has been joined with a table."""

    value_for: Callable[[str], Any]  # takes a scenario; raises MissingEvidence or InvalidValue
    read_as: str | None = None  # the `as` beside it
    misreadings: Mapping[str, Misreading] = {}  # by scenario


def is_reference(value: Any) -> bool:
    if not isinstance(value, dict) or isinstance(value, RunData):
        return False
    return not value.keys().isdisjoint(REFERENCE_KEYS)


def validate_reference(reference: dict[str, Any]) -> None:
    """Raise InvalidValue if a reference is malformed."""
    keys = [key for key in reference if key in REFERENCE_KEYS]
    key = keys[0]
    argument = reference[key]
    if key == CASE and not isinstance(argument, CaseReference):
        raise InvalidValue("$case stands for a cell, so the grader needs a table, as in `cases: cases.csv`")
    if len(reference) > 1 or not isinstance(argument, str) or not argument:
        takes = "a path" if key == "$fact" else "a pattern"
        raise InvalidValue(f"{key} must be the only key in its mapping, and takes {takes}")
    if key == "$result":
        Pattern(argument)  # raises InvalidValue if it doesn't compile


def fact(transcript: Transcript, path: str) -> Any:
    """Return the run's fact at a dotted path. Raises MissingEvidence if there is none."""
    try:
        return jsonish.lookup(transcript.facts, path)
    except LookupError:
        known = ", ".join(list(transcript.facts)[:_FACTS_LISTED]) or "none"
        raise MissingEvidence(f"the run has no fact {path!r} (its facts: {known})") from None


def resolve(value: Any, transcript: Transcript) -> Any:
    """Return `value` with each reference replaced by its value in this run. Raises MissingEvidence if one has none."""
    if isinstance(value, list):
        return [resolve(item, transcript) for item in value]
    if not isinstance(value, dict):
        return value
    if CASE in value:
        return value[CASE].value_for(transcript.run.scenario)
    if "$fact" in value:
        return _as_run_data(fact(transcript, value["$fact"]))
    if "$result" in value:
        text = _from_latest_result(transcript.whole, value["$result"])
        if text is None:
            raise MissingEvidence(f"no tool result matches {Pattern(value['$result'])}")
        return _as_run_data(text)
    return {key: resolve(item, transcript) for key, item in value.items()}


def resolve_cells(value: Any, scenario: str) -> Any:
    """Return `value` with a row's cells in it, and its other references as they are. Raises as `value_for` does."""
    if isinstance(value, dict) and CASE in value:
        return value[CASE].value_for(scenario)
    if not isinstance(value, dict | list):
        return value
    filled = copy.copy(value)  # which keeps its lines
    for key in value if isinstance(value, dict) else range(len(value)):
        filled[key] = resolve_cells(value[key], scenario)
    return filled


def _as_run_data(value: Any) -> Any:
    if isinstance(value, dict):
        return RunData({key: _as_run_data(item) for key, item in value.items()})
    if isinstance(value, list):
        return [_as_run_data(item) for item in value]
    # One placeholder would equal any other.
    if isinstance(value, str) and PLACEHOLDER in value:
        raise MissingEvidence("a secret was redacted from the value that it refers to")
    return value


@once_per_run
def _from_latest_result(run: Transcript, source: str) -> str | None:
    """Return the pattern's first group, or else its whole match, from the latest tool result that has it."""
    pattern = Pattern(source)
    for call in reversed(run.calls):
        match = pattern.find_in_result(call.result or "")
        if not match:
            continue
        text = match[1] if match.re.groups else match[0]
        if text:
            return AmbiguousScalar(text) if _NUMBER.fullmatch(text) else text
    return None
