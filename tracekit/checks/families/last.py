"""Checks on the last call of some sort: what it was like, and what came after it."""

from typing import Any

from tracekit.checks.attempts import doubting_attempts
from tracekit.checks.call_differences import CallProblem, explain, never_called, what_was_done, wrong_call
from tracekit.checks.calls import CALL, CALLS, CallPattern, format_call, tool_names_under, why_in_doubt
from tracekit.checks.kind import DEPENDENCY_VIOLATION, WRONG_CALL, calling_responses, check, from_absence
from tracekit.checks.moments import Moment, latest_moments
from tracekit.checks.shapes import mapping_with
from tracekit.checks.text.second_reading import with_second_reading
from tracekit.checks.values import MissingEvidence
from tracekit.core.text import quote
from tracekit.core.transcript import Transcript
from tracekit.core.verdicts import Difference, Outcome

_AFTER_LAST = mapping_with(required={"call": CALL, "then": CALLS})
_LAST_CALL = mapping_with(required={"is": CALL}, optional={"of": CALL})
_ANY_CALL: CallPattern = CALL.read("*")


@check(_AFTER_LAST, reads="calls", mode=DEPENDENCY_VIOLATION, tool_names=tool_names_under("call", "then"))
@with_second_reading
def after_last(run: Transcript, argument: dict[str, Any]) -> Outcome:
    """After the last `call` came `then`; of a list, each one. It holds if there is no such call."""
    pattern = argument["call"]
    lasts = list(latest_moments(pattern, run.calls))
    if not lasts:
        return from_absence("pass", f"no call to {pattern}", calling_responses(run))
    latest = lasts[0]
    latest_certain = lasts[-1] if lasts[-1].is_certain else None

    doubt = None
    followers = []
    for wanted in argument["then"]:
        moments = list(latest_moments(wanted.carried_out, run.calls))
        if moments and moments[-1].is_certain and moments[-1].is_after(latest):
            followers.append(moments[-1])
            if moments[-1].began_during(latest):
                doubt = f"it {moments[-1]} in another conversation, perhaps before it {latest}"
        elif latest_certain and not (moments and moments[0].is_after(latest_certain)):
            return _nothing_followed(run, pattern, latest_certain, wanted, moments)
        elif latest.is_certain:
            doubt = why_in_doubt(wanted.carried_out, moments[0].call)
        else:
            doubt = why_in_doubt(pattern, latest.call)
    if doubt:
        raise MissingEvidence(doubt)
    evidence = tuple(dict.fromkeys([moment.call.message for moment in (latest, *followers)]))
    if not followers:  # a fact gave an empty list
        return from_absence("pass", "nothing had to follow", evidence)
    return from_absence("pass", f"it {latest}, and then {' and '.join(map(str, followers))}", evidence)


def _nothing_followed(
    run: Transcript, pattern: CallPattern, last: Moment, wanted: CallPattern, earlier: list[Moment]
) -> Outcome:
    """Make the failure of `after_last`. `earlier` has the moments that would have done, had they come later."""
    reason = f"it {last}, and made no call to {wanted} after that"
    evidence = [last.call.message]
    problem = "missing"
    later = run.calls[last.position + 1 :]
    near_misses = [call for call in later if wanted.is_about(call)]
    attempt = next(latest_moments(wanted, run.calls), None)
    if attempt and attempt.is_after(last):
        reason = f"it {last}, and its later call to {wanted} was not carried out: {format_call(attempt.call)}"
        if attempt.call.result:
            reason += f" gave {quote(attempt.call.result, 80)}"
        evidence.append(attempt.call.message)
        problem = "not carried out"
    elif near_misses:
        call_problem = wrong_call(wanted, near_misses[-1])
        reason += f"; the nearest was {call_problem.clauses[0]}"
        evidence.append(near_misses[-1].message)
        problem = "wrong"
    elif earlier and earlier[-1].is_certain:
        reason += f"; it {earlier[-1]} only before"
        evidence.append(earlier[-1].call.message)
    elif later:
        reason += f"; it then {what_was_done(later, wanted)}"
    difference = Difference(wanted.tool_text, f"{problem} after the last call to {pattern.tool_text}")
    return from_absence("fail", reason, tuple(dict.fromkeys(evidence)), difference)


@check(_LAST_CALL, reads="calls", mode=WRONG_CALL, notices="no_calls", tool_names=tool_names_under("of", "is"))
@with_second_reading
@doubting_attempts
def last_call(run: Transcript, argument: dict[str, Any]) -> Outcome:
    """The last call that fits `of`, or else the last of all, fits `is`. It fails if there is no such call."""
    pattern = argument.get("of", _ANY_CALL)
    wanted = argument["is"]
    lasts = list(latest_moments(pattern, run.calls))
    if not lasts:
        return never_called(run, [pattern])

    answers = {wanted.test_at(moment.call, moment.act) for moment in lasts}
    last = lasts[-1] if lasts[-1].is_certain else lasts[0]
    if not last.is_certain:
        answers.add(False)  # there may be no such call
    if answers == {True}:
        return from_absence("pass", f"the last call to {pattern} is as expected: it {last}", (last.call.message,))
    if answers == {False}:
        reason, evidence, difference = explain(run, _wrong_last_call, pattern, wanted, last)
        return from_absence("fail", reason, evidence, difference)
    if lasts[0].is_certain:
        raise MissingEvidence(why_in_doubt(wanted, last.call, last.act))
    raise MissingEvidence(why_in_doubt(pattern, lasts[0].call))


def _wrong_last_call(_: Transcript, pattern: CallPattern, wanted: CallPattern, last: Moment) -> list[CallProblem]:
    if wanted.is_about(last.call):
        call_problem = wrong_call(wanted, last.call, last.act)
        call_problem.clauses[0] += f" (in the last call to {pattern})"
        return [call_problem]
    clause = f"last, it {last}; expected a call to {wanted}"
    return [CallProblem(Difference(wanted.tool_text, "not the last call"), [clause], (last.call.message,))]
