"""Edits to an expected value: a call's arguments or result, a fact or a status."""

from collections.abc import Iterator
from typing import Any

from tracekit.advice.fix.edits import phrases, texts
from tracekit.advice.fix.edits.candidate import Candidate, Failure, Style, as_list, at, shown, without
from tracekit.checks import references
from tracekit.checks.matchers import ABSENT, Keys, is_negated, is_operator
from tracekit.checks.mismatches import Mismatch, mismatches
from tracekit.checks.slips.corrections import with_value
from tracekit.checks.value_differences import format_keys
from tracekit.checks.values import plain_scalar, whole_as_int, written
from tracekit.core import jsonish
from tracekit.core.transcript import PLACEHOLDER, Transcript

AGREES_ON_FAILING = "runs can agree on failing"
WEAKENS_PROHIBITION = "it weakens a prohibition, and models can agree on doing wrong"
_DIFFERENT_VALUES = "the runs don't agree on a value"

# Text of this many words is a model's own wording, which no other run repeats.
_WORDS_OF_PROSE = 4
# A fact with one of these values says how a run ended, and not what it found.
_OUTCOMES = (0, 1, None)


def is_prose(value: Any) -> bool:
    return isinstance(value, str) and len(value.split()) >= _WORDS_OF_PROSE


def can_be_expected(value: Any) -> bool:
    """Say whether a run's value can be written in a grader. In one, a key that begins with `$` is an operator."""
    text = jsonish.dumps(value)
    return PLACEHOLDER not in text and not _has_operator_key(value)


def _has_operator_key(value: Any) -> bool:
    if isinstance(value, dict):
        return any(key.startswith("$") or _has_operator_key(item) for key, item in value.items())
    return isinstance(value, list) and any(map(_has_operator_key, value))


def literal(value: Any) -> Any:
    """Convert a run's value to what a grader file that spells it is read as."""
    if isinstance(value, dict):
        return {key: literal(item) for key, item in value.items()}
    if isinstance(value, list):
        return [literal(item) for item in value]
    return str(value) if isinstance(value, str) else plain_scalar(written(whole_as_int(value)))


def edit_value(expected: Any, actual: Any, style: Style, run: Transcript, name: str = "") -> Candidate | None:
    """Edit a matcher so that a value fits it. Returns None if this style has no such edit. `name` is its path."""
    found = mismatches(references.resolve(expected, run), actual)
    # Two choices of two values each would also let through the two pairs that no run had.
    if style is Style.ACCEPT and len(found) > 1:
        return None
    edited = Candidate(expected, (), style)
    for mismatch in found:
        if _comes_from_the_run(expected, mismatch.keys):
            return None
        step = _edit_place(edited.value, mismatch, style, name)
        if step is None:
            return None
        edited = edited.then(step)
    return edited


def _comes_from_the_run(expected: Any, keys: Keys) -> bool:
    """Say whether a place is filled by a `$fact` or a `$result`, so that the grader doesn't have its value."""
    for key in keys:
        if references.is_reference(expected):
            return True
        expected = expected[key]
    return any(key in written(expected) for key in references.REFERENCE_KEYS)


def _edit_place(whole: Any, mismatch: Mismatch, style: Style, name: str) -> Candidate | None:
    keys, expected, actual = mismatch
    if style is Style.LOOSEN or (actual is ABSENT and style is Style.CORRECT):
        return _without_place(whole, mismatch, style, name)
    if actual is ABSENT or not can_be_expected(actual):
        return None

    place = format_keys(name, keys)
    value = literal(_with_keys_of(expected, actual))
    if is_operator(expected):
        edit = _edit_operator(expected, value)
        if edit is None:
            return None
        changes = tuple(f"{place}: {change}" for change in edit.changes)
        return edit._replace(value=with_value(whole, keys, edit.value), changes=changes)
    if style is Style.ACCEPT:
        change = f"accept {place} {shown(value)} as well as {shown(expected)}"
        return Candidate(with_value(whole, keys, {"$one_of": [expected, value]}), (change,), style)
    return Candidate(with_value(whole, keys, value), (f"expect {place} {shown(value)}, not {shown(expected)}",))


def _without_place(whole: Any, mismatch: Mismatch, style: Style, name: str) -> Candidate | None:
    """Remove the innermost key that leads to a mismatch. A list's item can't go alone, since its length counts."""
    keys = mismatch.keys
    while keys and isinstance(keys[-1], int):
        keys = keys[:-1]
    if not keys:
        return None
    try:
        parent = at(whole, keys[:-1])
    except KeyError:  # it went with an earlier mismatch
        return Candidate(whole, (), style)
    caution = ""
    if is_negated(mismatch.expected):
        caution = WEAKENS_PROHIBITION
    elif mismatch.actual is not ABSENT and not (is_prose(mismatch.expected) and is_prose(mismatch.actual)):
        caution = _DIFFERENT_VALUES
    value = with_value(whole, keys[:-1], without(parent, keys[-1]))
    return Candidate(value, (f"stop checking {format_keys(name, keys)}",), style, caution)


def _with_keys_of(expected: Any, actual: Any) -> Any:
    """In a list of objects, keep only the keys that the expected ones have."""
    if not (isinstance(expected, list) and isinstance(actual, list) and expected):
        return actual
    if not all(isinstance(item, dict) and not is_operator(item) for item in [*expected, *actual]):
        return actual
    keys = dict.fromkeys(key for item in expected for key in item)
    return [{key: item[key] for key in keys if key in item} for item in actual]


def _edit_operator(expected: dict[str, Any], value: Any) -> Candidate | None:
    if len(expected) > 1 or is_negated(expected):
        return None
    [(operator, operand)] = expected.items()
    edit = None
    if operator == "$one_of":
        edit = Candidate([*operand, value], (f"also accept {shown(value)}",), Style.ACCEPT)
    elif operator == "$matches" and not isinstance(value, dict | list):
        edit = next(texts.widened_patterns(written(operand), written(value)), None)
    elif operator == "$contains" and not isinstance(operand, dict | list):
        text = " ".join(map(written, as_list(value)))
        for phrase in phrases.near(written(operand), text)[:1]:
            change = f"look for {shown(phrase.value)}, not {shown(operand)}"
            edit = Candidate(phrase.value, (change,))
    return edit._replace(value={operator: edit.value}) if edit else None


def fact_edits(failure: Failure) -> Iterator[Candidate]:
    """Edit the first fact that doesn't fit."""
    for path, expected in failure.argument.items():
        if failure.passes_with({path: expected}):
            continue
        actual = references.fact(failure.run, path)
        for style in Style:
            edit = edit_value(expected, actual, style, failure.run, name=path)
            if edit:
                is_outcome = isinstance(actual, str) or actual in _OUTCOMES
                caution = edit.caution or (AGREES_ON_FAILING if is_outcome else "")
                yield edit._replace(value=failure.argument | {path: edit.value}, caution=caution)
        return


def status_edits(failure: Failure) -> Iterator[Candidate]:
    statuses = [round_.status for round_ in failure.run.rounds if round_.main and round_.status]
    for status in statuses[-1:]:
        change = f"expect the status {shown(status)}, not {shown(failure.argument)}"
        yield Candidate(status, (change,), caution=AGREES_ON_FAILING)
        accepted = [*as_list(failure.argument), status]
        yield Candidate(accepted, (f"also accept the status {shown(status)}",), Style.ACCEPT, AGREES_ON_FAILING)
