"""Edits to an expected value: a call's arguments or result, a fact or a status."""

from collections.abc import Iterator
from typing import Any

from tracekit.advice.fix.edits import texts
from tracekit.advice.fix.edits.candidate import Candidate, Failure, Style, shown, value_at, without
from tracekit.checks import references
from tracekit.checks.comparisons import COMPARISONS, as_number
from tracekit.checks.families.reply import without_code_fence
from tracekit.checks.matchers import ABSENT, Keys, is_negated, is_operator
from tracekit.checks.mismatches import Mismatch, mismatches
from tracekit.checks.slips.corrections import with_value
from tracekit.checks.value_differences import format_keys
from tracekit.checks.values import plain, plain_scalar, whole_as_int, written
from tracekit.core import jsonish
from tracekit.core.transcript import PLACEHOLDER, Transcript

ACCEPTS_ANOTHER_OUTCOME = "it accepts another outcome, and the runs may all have gone wrong in the same way"
WEAKENS_PROHIBITION = "it weakens a prohibition, and models can agree on doing wrong"
_DROPS_A_FLAG = "a flag may be a safeguard, and models can agree on leaving it out"
_MOVES_A_LIMIT = "it moves a limit, and models can agree on going past one"
_DIFFERENT_VALUES = "the runs don't agree on a value"

# Text of this many words is a model's own wording, which no other run repeats.
_WORDS_OF_PROSE = 4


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
        if is_negated(expected):
            return None
        if not expected.keys().isdisjoint(COMPARISONS):
            return _widened_range(whole, mismatch, place)
        edit = _edit_operator(expected, value)
        if edit:
            changes = tuple(f"{place}: {change}" for change in edit.changes)
            return edit._replace(value=with_value(whole, keys, edit.value), changes=changes)
    if style is Style.ACCEPT:
        change = f"accept {place} {shown(value)} as well as {shown(expected)}"
        return Candidate(with_value(whole, keys, {"$one_of": [expected, value]}), (change,), style)
    return Candidate(with_value(whole, keys, value), (f"expect {place} {shown(value)}, not {shown(expected)}",))


def _widened_range(whole: Any, mismatch: Mismatch, place: str) -> Candidate | None:
    """Move each bound that a number is past to that number. `$near` keeps its tolerance, and gets another value."""
    keys, expected, actual = mismatch
    number = as_number(actual)
    if number is None:
        return None
    widened = {}
    for operator, operand in expected.items():
        if operator not in COMPARISONS or not mismatches({operator: operand}, number):
            widened[operator] = operand
        elif operator == "$near":
            widened[operator] = [literal(number), operand[1]]
        else:
            widened["$gte" if operator.startswith("$gt") else "$lte"] = literal(number)
    change = f"expect {place} {shown(widened)}, not {shown(expected)}"
    caution = "" if "$near" in expected else _MOVES_A_LIMIT
    return Candidate(with_value(whole, keys, widened), (change,), caution=caution)


def _without_place(whole: Any, mismatch: Mismatch, style: Style, name: str) -> Candidate | None:
    """Remove the innermost key that leads to a mismatch. A list's item can't go alone, since its length counts."""
    keys = mismatch.keys
    while keys and isinstance(keys[-1], int):
        keys = keys[:-1]
    if not keys:
        return None
    try:
        parent = value_at(whole, keys[:-1])
    except KeyError:  # it went with an earlier mismatch
        return Candidate(whole, (), style)
    caution = ""
    if is_negated(mismatch.expected):
        caution = WEAKENS_PROHIBITION
    elif is_operator(mismatch.expected) and not mismatch.expected.keys().isdisjoint(COMPARISONS):
        caution = _MOVES_A_LIMIT
    elif isinstance(plain(mismatch.expected), bool):
        caution = _DROPS_A_FLAG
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
    if len(expected) > 1:
        return None
    [(operator, operand)] = expected.items()
    edit = None
    if operator == "$one_of":
        edit = Candidate([*operand, value], (f"also accept {shown(value)}",), Style.ACCEPT)
    elif operator == "$exactly":
        edit = Candidate(value, (f"expect exactly {shown(value)}, not {shown(operand)}",))
    elif operator == "$matches" and not isinstance(value, dict | list):
        edit = next(texts.widened_patterns(written(operand), written(value)), None)
    elif operator == "$contains" and not isinstance(operand, dict | list):
        text = " ".join(map(written, jsonish.one_or_many(value)))
        edit = next((edit for edit in texts.other_terms(operand, text) if edit.style is Style.CORRECT), None)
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
                found = mismatches(references.resolve(expected, failure.run), actual)
                is_data = all(_is_data(one.expected) and _is_data(one.actual) for one in found)
                caution = edit.caution or ("" if is_data else ACCEPTS_ANOTHER_OUTCOME)
                yield edit._replace(value=failure.argument | {path: edit.value}, caution=caution)
        return


def _is_data(fact: Any) -> bool:
    """Say whether a fact is an amount, a date or an id. A flag, a word, a score or a list may say how the run ended."""
    fact = plain(fact)
    if isinstance(fact, str):
        return any(map(str.isdigit, fact))
    return isinstance(fact, int | float) and fact > 1


def status_edits(failure: Failure) -> Iterator[Candidate]:
    statuses = [round_.status for round_ in failure.run.rounds if round_.main and round_.status]
    if not statuses:
        return
    status = statuses[-1]
    change = f"expect the status {shown(status)}, not {shown(failure.argument)}"
    yield Candidate(status, (change,), caution=ACCEPTS_ANOTHER_OUTCOME)
    accepted = [*jsonish.one_or_many(failure.argument), status]
    yield Candidate(accepted, (f"also accept the status {shown(status)}",), Style.ACCEPT, ACCEPTS_ANOTHER_OUTCOME)


def reply_edits(failure: Failure) -> Iterator[Candidate]:
    """Edit the value of `reply_equals`, so that it expects a run's reply, or accepts that too."""
    reply = failure.run.reply.strip()
    expected = failure.argument
    if not reply or not can_be_expected(reply):
        return
    if isinstance(expected, dict | list):
        actual = jsonish.loads_or(without_code_fence(reply), reply)
        edits = [edit_value(expected, actual, style, failure.run, name="reply") for style in Style]
        yield from filter(None, edits)
        return
    value = reply if as_number(reply) is None else plain_scalar(reply)
    yield Candidate(value, (f"expect the reply {shown(value)}, not {shown(expected)}",))
    yield Candidate({"$one_of": [expected, value]}, (f"also accept the reply {shown(value)}",), Style.ACCEPT)
