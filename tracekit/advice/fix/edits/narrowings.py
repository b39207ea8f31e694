"""The edits that make a check stricter, for a run that passes it and ought to fail."""

from collections.abc import Iterator
from typing import Any

from tracekit.advice.fix.edits import bounds, pattern_parts
from tracekit.advice.fix.edits.calls import args_key, as_mapping
from tracekit.advice.fix.edits.candidate import Candidate, in_form_of, shown, value_at, without
from tracekit.advice.fix.edits.tester import CheckTester
from tracekit.advice.fix.edits.values import can_be_expected, is_prose, literal
from tracekit.checks import references
from tracekit.checks.calls import CALL
from tracekit.checks.matchers import Keys, is_operator
from tracekit.checks.slips.corrections import with_value
from tracekit.checks.values import written
from tracekit.core.jsonish import one_or_many
from tracekit.core.transcript import Transcript

_LISTS_OF_CHOICES = ("any", "calls_tool_any", "reply_mentions_any", "only_tools", "final_status")
_PATTERNS = ("reply_matches", "tool_result_matches", "user_matches")
_LISTS_OF_CALLS = ("calls_tool", "tool_args", "calls_tool_any", "calls_in_order")


def narrowings(
    source: dict[str, Any], wrong: Transcript, right: Transcript | None, tester: CheckTester
) -> Iterator[Candidate]:
    """Yield stricter versions of a check. `wrong` ought to fail, and `right` is a run of its scenario that is good."""
    check = tester.compile(source)
    if check is None or check.kind == "not":
        return
    kind = check.kind
    argument = source[kind]
    edits = list(_without_a_choice(kind, argument))
    if check.children:
        children = one_or_many(argument)
        for position, child in enumerate(children):
            for edit in narrowings(child, wrong, right, tester):
                edits.append(edit._replace(value=in_form_of(argument, with_value(children, (position,), edit.value))))
    elif kind in bounds.BOUNDS:
        edits += bounds.tighter_bounds(kind, argument, lambda other: tester.passes(source | {kind: other}, wrong))
    elif kind in _LISTS_OF_CALLS:
        edits += _with_an_argument(argument, right)
    elif kind == "calls_match":
        edits += _stricter_match(argument, right)
    for edit in edits:
        yield edit._replace(value=source | {kind: edit.value})


def _without_a_choice(kind: str, argument: Any) -> Iterator[Candidate]:
    if kind in _PATTERNS and isinstance(argument, str):
        for choice, rest in pattern_parts.choices(argument):
            yield Candidate(rest, (f'no longer accept "{choice}"',))
    places = [] if kind in ("any", "all") else list(_choices_in(argument, ()))
    if kind in _LISTS_OF_CHOICES and isinstance(argument, list):
        places.append(())
    for keys in places:
        options = value_at(argument, keys)
        if len(options) < 2:
            continue
        for position, option in enumerate(options):
            edited = with_value(argument, keys, without(options, position))
            # A `$one_of` that is left with one option becomes that option.
            if keys and len(options) == 2 and len(value_at(argument, keys[:-1])) == 1:
                edited = with_value(argument, keys[:-1], options[1 - position])
            yield Candidate(edited, (f"no longer accept {shown(option)}",))


def _choices_in(value: Any, keys: Keys) -> Iterator[Keys]:
    """Yield the way to each list under a `$one_of`."""
    if isinstance(value, list):
        for position, item in enumerate(value):
            yield from _choices_in(item, (*keys, position))
    elif isinstance(value, dict):
        for key, item in value.items():
            if key == "$one_of" and isinstance(item, list):
                yield (*keys, key)
            yield from _choices_in(item, (*keys, key))


def _stricter_match(argument: dict[str, Any], right: Transcript | None) -> Iterator[Candidate]:
    if references.is_reference(argument):
        return
    for edit in _with_an_argument(argument["expected"], right):
        yield edit._replace(value=argument | {"expected": edit.value})
    if argument.get("extra") == "allow":
        yield Candidate(without(argument, "extra"), ("forbid the calls that aren't expected",))
    if argument.get("order") != "exact":
        yield Candidate(argument | {"order": "exact"}, ("expect the calls in the order in which they are listed",))


def _with_an_argument(expected: Any, right: Transcript | None) -> Iterator[Candidate]:
    """Have an expected call check one more of the arguments that a good run gave it."""
    if right is None:
        return
    sources = one_or_many(expected)
    for position, source in enumerate(sources):
        if any(key in written(source) for key in references.REFERENCE_KEYS):
            continue
        mapping = as_mapping(source)
        checked = mapping.get(args_key(mapping), {})
        if not isinstance(checked, dict) or is_operator(checked):
            continue
        pattern = CALL.read(source)
        fitting = [call for call in right.calls if pattern.test(call) and isinstance(call.args, dict)]
        if not fitting:
            continue
        call = fitting[-1]
        for key, value in call.args.items():
            if key not in checked and not is_prose(value) and can_be_expected({key: value}):
                stricter = mapping | {args_key(mapping): checked | {key: literal(value)}}
                change = f"{call.name}: also expect {key} {shown(literal(value))}"
                yield Candidate(in_form_of(expected, with_value(sources, (position,), stricter)), (change,))
