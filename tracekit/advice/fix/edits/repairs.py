"""The edits to a check that let a run pass it."""

from collections.abc import Callable, Iterator
from typing import Any

from tracekit.advice.fix.edits import acts, bounds, calls, texts, values
from tracekit.advice.fix.edits.candidate import Candidate, Failure, Style, in_form_of, replaced
from tracekit.advice.fix.edits.tester import CheckTester
from tracekit.checks.references import is_reference
from tracekit.checks.values import InvalidValue, MissingEvidence
from tracekit.core.jsonish import one_or_many
from tracekit.core.patterns import PatternTimeout
from tracekit.core.transcript import Transcript
from tracekit.grading.agreement import caution_about

EditMaker = Callable[[Failure], Iterator[Candidate]]

_EDIT_MAKERS: dict[str, EditMaker] = {
    "calls_match": calls.calls_match_edits,
    "calls_in_order": calls.calls_in_order_edits,
    "calls_tool": calls.calls_tool_edits,
    "tool_args": calls.calls_tool_edits,
    "calls_tool_any": calls.calls_tool_any_edits,
    "does_not_call": calls.forbidden_call_edits,
    "does_not_call_with": calls.forbidden_call_edits,
    "only_tools": calls.only_tools_edits,
    "only_edits": acts.only_edits_edits,
    "call_count": acts.call_count_edits,
    "reply_matches": texts.pattern_edits,
    "tool_result_matches": texts.pattern_edits,
    "user_matches": texts.pattern_edits,
    "reply_not_matches": texts.forbidden_pattern_edits,
    "tool_result_not_matches": texts.forbidden_pattern_edits,
    "reply_mentions_any": texts.any_mention_edits,
    "reply_mentions_all": texts.every_mention_edits,
    "prompt_contains": texts.every_mention_edits,
    "reply_mentions_none": texts.forbidden_mention_edits,
    "prompt_not_contains": texts.forbidden_mention_edits,
    "reply_equals": values.reply_edits,
    "fact": values.fact_edits,
    "final_status": values.status_edits,
    **dict.fromkeys(bounds.BOUNDS, bounds.bound_edits),
}
# The checks for which a second right answer can be more than another choice of one value.
_WITH_WHOLE_ANSWERS = ("calls_match", "calls_in_order", "calls_tool", "tool_args", "fact")
_MAX_STEPS = 6


def repairs(start: Candidate, run: Transcript, tester: CheckTester) -> Iterator[Candidate]:
    """Yield the ways to go on from a version of a check until a run passes it, the most natural first."""
    for step in _steps(start.value, run, tester):
        candidate = start.then(step)
        for _ in range(_MAX_STEPS):
            if tester.passes(candidate.value, run):
                yield candidate
                break
            # A run may fail in several places, each of which is then edited in the same style, if it can be.
            further = list(_steps(candidate.value, run, tester))
            if not further:
                break
            candidate = candidate.then(min(further, key=lambda later: abs(later.style - step.style)))


def _steps(
    source: dict[str, Any], run: Transcript, tester: CheckTester, is_option: bool = False
) -> Iterator[Candidate]:
    """Yield the edits to the first place in a check at which a run fails. `is_option` says that it is under `any`."""
    check = tester.compile(source)
    if check is None or check.kind == "not":
        return
    argument = source[check.kind]
    failed_scopes = [scope for scope in tester.scopes(check, run) if not tester.passes({check.kind: argument}, scope)]
    if not failed_scopes:
        return

    if check.children:
        edits = _combiner_steps(check.kind, argument, failed_scopes[0], tester)
    else:
        edits = _leaf_steps(check.kind, argument, failed_scopes[0], tester)
    second_answers = []
    for edit in edits:
        if not edit.is_guess:
            edit = edit._replace(caution=caution_about(check) or edit.caution)
        yield edit._replace(value=source | {check.kind: edit.value})
        if edit.style is Style.CORRECT and check.kind in _WITH_WHOLE_ANSWERS and not is_option:
            second_answers.append(_as_second_answer(edit, _with_either(source, check.kind, edit.value)))
    yield from second_answers


def _leaf_steps(kind: str, argument: Any, scope: Transcript, tester: CheckTester) -> Iterator[Candidate]:
    if kind not in _EDIT_MAKERS or is_reference(argument):
        return
    failure = Failure(kind, argument, scope, passes_with=lambda other: tester.passes({kind: other}, scope))
    try:
        yield from _EDIT_MAKERS[kind](failure)
    except (MissingEvidence, InvalidValue, PatternTimeout):
        return  # the check has no verdict on this run, whatever its values are


def _combiner_steps(kind: str, argument: Any, scope: Transcript, tester: CheckTester) -> Iterator[Candidate]:
    children = one_or_many(argument)
    for position, child in enumerate(children):
        if tester.passes(child, scope):
            continue
        for edit in _steps(child, scope, tester, is_option=kind == "any"):
            yield edit._replace(value=in_form_of(argument, replaced(children, position, edit.value)))
            if kind == "any" and edit.style is Style.CORRECT and edit.bound is None:
                yield _as_second_answer(edit, [*children, edit.value])
        if kind == "all":
            return


def _with_either(source: dict[str, Any], kind: str, other: Any) -> dict[str, Any]:
    """Put a check under `any`, beside one with another argument. Its name and its scope stay outside."""
    options = [{kind: source[kind]}, {kind: other}]
    return dict(("any", options) if key == kind else (key, value) for key, value in source.items())


def _as_second_answer(edit: Candidate, value: Any) -> Candidate:
    change = f"accept a second answer ({'; '.join(edit.changes)})"
    return edit._replace(value=value, changes=(change,), style=Style.ACCEPT)
