"""How the calls that a run made differ from those that were expected, and which difference is the cause.

The coarsest difference comes first, and is the cause: a call that is missing or failed, then a wrong argument, then a
call that was not expected. Nothing here decides a verdict.
"""

import re
from collections.abc import Callable, Collection, Sequence
from typing import Concatenate, ParamSpec

from msgspec import Struct

from tracekit.checks.acts.pattern import format_act
from tracekit.checks.call_index import CallIndex
from tracekit.checks.calls import ARGUMENT_CHARS, CallPattern, format_call, format_call_names
from tracekit.checks.kind import Evidence, calling_responses, from_absence, from_evidence
from tracekit.checks.matchers import ResultText
from tracekit.checks.mismatches import Mismatch, align_rest, argument_mismatches, distance, mismatches, pair_nearest
from tracekit.checks.pairing import Pairing, may_fit, pair_in_any_order
from tracekit.checks.value_differences import (
    describe,
    format_value,
    from_match,
    join_clauses,
    main_difference,
    value_differences,
)
from tracekit.core.acts import Act
from tracekit.core.lazy_regex import lazy_regex
from tracekit.core.patterns import PatternTimeout
from tracekit.core.text import clip, plural, quote
from tracekit.core.transcript import Call, Transcript
from tracekit.core.verdicts import Difference, Outcome

_P = ParamSpec("_P")

# How a tool's result begins when it reports an error. Most runs don't say outright whether a call succeeded.
_ERROR_RESULT = lazy_regex(
    r"""\W{0,4} (?: Traceback\ \(
        | (?: (?:\w+_)?(?i:error|exception) | \w+(?:Error|Exception) ) \b
          (?! [./-]\w | ["']\s*:\s*(?:null|None|[Ff]alse|0\b|""|''|\[]|\{}) )  # a file's name, or an empty field
    )""",
    re.VERBOSE,
)


class CallProblem(Struct, gc=False):
    """What is wrong with one call, expected or made."""

    difference: Difference  # the one that sums it up
    clauses: list[str]  # one for each of its differences; the first names the tool
    evidence: Evidence = ()


def explain(
    run: Transcript, find: Callable[Concatenate[Transcript, _P], list[CallProblem]], *args: _P.args, **kwargs: _P.kwargs
) -> tuple[str, Evidence, Difference]:
    """Return the reason, the evidence and the difference of a failure, from what a function finds in the run."""
    try:
        call_problems = find(run, *args, **kwargs)
    except PatternTimeout as timeout:  # on a value that the verdict didn't need, so the verdict stands
        call_problems = [CallProblem(Difference("", "wrong calls"), [f"the calls are not as expected, and {timeout}"])]
    first = call_problems[0]
    if len(call_problems) == 1 and len(first.clauses) == 1:
        return first.clauses[0], first.evidence or calling_responses(run), first.difference
    reason = join_clauses([clause for call_problem in call_problems for clause in call_problem.clauses])
    evidence = tuple(dict.fromkeys([position for call_problem in call_problems for position in call_problem.evidence]))
    return reason, evidence or calling_responses(run), first.difference


def compare_calls(
    run: Transcript,
    expected: list[CallPattern],
    calls: list[Call],
    matched: Pairing,
    may_be_extra: Collection[int],
    only: CallPattern | None = None,
    left_out: Sequence[Call] = (),
) -> list[CallProblem]:
    """List what is wrong with the calls that aren't matched, the coarsest first.

    `may_be_extra` has the positions of the calls that needn't be expected. `left_out` has the calls that `only` hid.
    """
    hidden = list(left_out)
    unmatched = [number for number in range(len(expected)) if number not in matched]
    # An expected call that was made, and left out, is a better account than some other call that is near it.
    index = CallIndex(hidden)
    fitting = pair_in_any_order([expected[number] for number in unmatched], index, may_fit(index))
    attempts = {unmatched[number]: position for number, position in fitting.items()}
    alignment = align_rest(expected, calls, matched, without=attempts)
    spare = sorted(set(range(len(hidden))) - set(attempts.values()))
    nearest = pair_nearest([expected[number] for number in alignment.missing], [hidden[place] for place in spare])
    attempts |= {alignment.missing[number]: spare[place] for number, place in nearest.items()}

    call_problems = []
    all_calls = CallIndex(run.calls)
    for number in sorted({*alignment.missing, *attempts}):
        pattern = expected[number]
        if only and number in attempts:
            call_problems.append(_left_out_call(pattern, hidden[attempts[number]], only))
        else:
            call_problems.append(_missing_call(pattern, len(all_calls.about(pattern))))
    call_problems += [wrong_call(expected[number], calls[position]) for number, position in alignment.near.items()]
    extra = [calls[position] for position in alignment.extra if position not in may_be_extra]
    if extra:
        made = {calls[position].identity: calls[position] for position in matched.values()}
        wanted = {calls[position].name for position in (*matched.values(), *alignment.near.values())}
        call_problems += [_extra_call(call, made, wanted) for call in extra]
    return call_problems


def nearest_miss(run: Transcript, patterns: list[CallPattern]) -> list[CallProblem]:
    """Account for none of some alternatives having been called, by the call that came nearest."""
    if len(patterns) == 1:
        pairs = [(patterns[0], call) for call in run.calls if patterns[0].is_about(call)]
    else:
        nearest = pair_nearest(patterns, run.calls)
        pairs = [(patterns[number], run.calls[position]) for number, position in nearest.items()]
    if len(pairs) == 1:
        return [wrong_call(*pairs[0])]
    nearest_pair = pairs[0]
    least = None
    for pair in pairs:
        how_far = distance(argument_mismatches(*pair))
        if least is None or how_far < least:
            nearest_pair = pair
            least = how_far
        if how_far == (1, 1) and pair[0].looks_at_arguments_only:  # none can be nearer
            break
    call_problem = wrong_call(*nearest_pair)
    if len(patterns) == 1:
        call_problem.clauses[0] += f" (in the nearest of {len(pairs):,} calls)"
    call_problem.evidence = tuple(dict.fromkeys([*call_problem.evidence, *[call.message for _, call in pairs]]))
    return [call_problem]


def never_called(run: Transcript, patterns: list[CallPattern]) -> Outcome:
    """Make the failure of a run that called no tool of some alternatives."""
    if len(patterns) == 1:
        tools = patterns[0].tool_text
        wanted = f"{tools}: missing call{patterns[0].conditions_text}"
    else:
        tools = clip(" or ".join(dict.fromkeys([pattern.tool_text for pattern in patterns])), 100)
        # An alternative may itself name several tools.
        separator = "; or " if any(" or " in pattern.text for pattern in patterns) else " or "
        wanted = f"{clip(separator.join(map(str, patterns)), 400)}: missing call"
    reason = f"{wanted}; the run {what_was_done(run.calls, patterns[0])}"
    return from_absence("fail", reason, calling_responses(run), Difference(tools, "missing call"))


def what_was_done(calls: list[Call], pattern: CallPattern) -> str:
    """Sum up some calls in the terms that a pattern uses, such as "called search" or "ran ls, git"."""
    if not calls:
        return "made no tool calls"
    if pattern.acts:
        return pattern.acts.sum_up([act for call in calls for act in call.acts])
    return f"called {format_call_names(calls)}"


def format_what_call_did(pattern: CallPattern, call: Call) -> str:
    """Say what a call did in the terms that a pattern uses, such as "ran `pytest -q`"."""
    act = pattern.main_act(call)
    return format_act(act) if act else f"called {format_call(call)}"


def _missing_call(pattern: CallPattern, other_calls: int) -> CallProblem:
    clause = f"{pattern.tool_text}: missing call"
    if pattern.args and pattern.looks_at_arguments_only:
        clause += f" with {format_value(pattern.args, ARGUMENT_CHARS)}"
    else:
        clause += pattern.conditions_text
    if other_calls:
        clause += f" (the run made {plural(other_calls, 'other call')} to it)"
    return CallProblem(Difference(pattern.tool_text, "missing call"), [clause])


def wrong_call(pattern: CallPattern, call: Call, act: Act | None = None) -> CallProblem:
    """Say how a call differs from a pattern for its tool. A wrong argument comes before what came of it.

    `act` is the one that the pattern's `ok` and `exit_code` are about, unless it describes one itself.
    """
    found = argument_mismatches(pattern, call)
    if not found:
        return _wrong_ending(pattern, call, act)
    differences = value_differences(call.name, "", pattern.args, call.args, found)
    clauses = list(map(describe, differences))
    clauses[0] = f"{call.name}: {clauses[0]}"
    if len(found) == 1:
        difference = differences[0]
    elif _is_another_call(pattern, found):
        difference = Difference(call.name, "several wrong arguments")
    elif any(mismatch.keys[:1] != found[0].keys[:1] for mismatch in found):
        # Of two wrong arguments, the first that the grader names stands for both.
        difference = Difference(call.name, "wrong", str(found[0].keys[0]))
    else:
        difference = main_difference(differences, "", found)
    return CallProblem(difference, clauses, (call.message,))


def _is_another_call(pattern: CallPattern, found: list[Mismatch]) -> bool:
    """Say whether so many arguments differ that no one of them is to blame: more than two, or two and most."""
    differing, _ = distance(found)
    return differing > 2 or (differing == 2 and differing > len(pattern.args or ()) / 2)


def _wrong_ending(pattern: CallPattern, call: Call, act: Act | None) -> CallProblem:
    """Say how a call's result, success or exit code differs from a pattern's."""
    act = pattern.main_act(call) or act
    # Agents name their tools differently, so a cause names the program.
    name = act.words[0] if act and act.kind == "run" and act.is_known else call.name
    source = pattern.source
    unmet = pattern.unmet_aspects(call, act)
    evidence = (call.message,)
    if "the exit code" in unmet:
        difference = Difference(name, "wrong", "exit code", str(call.exit_code), format_value(source["exit_code"]))
        return CallProblem(difference, [f"{name}: {describe(difference)}"], evidence)
    if "the success or failure" in unmet and call.ok:
        clause = f"{name}: succeeded, but was expected to fail"
        return CallProblem(Difference(name, "succeeded, but should have failed"), [clause], evidence)
    if has_failed(call):
        clause = f"{name}: {_how_it_failed(call)}"
        if "the result" in unmet:
            clause += f", expected {format_value(source['result'])}"
        return CallProblem(Difference(name, "the tool gave an error"), [clause], evidence)
    result = ResultText(call.result or "")
    found = mismatches(source["result"], result) if "the result" in unmet else []
    if not found:
        return _missing_call(pattern, 0)
    differences = value_differences(name, "result", source["result"], result, found)
    clauses = list(map(describe, differences))
    clauses[0] = f"{name}: {clauses[0]}"
    return CallProblem(main_difference(differences, "result", found), clauses, evidence)


def _left_out_call(pattern: CallPattern, call: Call, only: CallPattern) -> CallProblem:
    """Account for an expected call by one to its tool that `only` leaves out."""
    name = call.name
    found = argument_mismatches(pattern, call)
    if not only.is_about(call):
        why = f"is no call to {only.acts}" if only.tools[name] else "is to another tool"
        difference = Difference(name, "call left out by `only`")
    elif has_failed(call) and not argument_mismatches(only, call):
        why = _how_it_failed(call)
        difference = Difference(name, "the tool gave an error")
    else:
        call_problem = wrong_call(only, call)
        why = f"doesn't fit: {call_problem.clauses[0].removeprefix(f'{name}: ')}"
        difference = call_problem.difference
    if _is_another_call(pattern, found):
        missing = _missing_call(pattern, 0)
        clause = f"{missing.clauses[0]} (`only` leaves out another call to it, which {why})"
        return CallProblem(missing.difference, [clause], (call.message,))
    clauses = [f"{name}: the call was made but {why}, so `only` leaves it out"]
    clauses += map(describe, value_differences(name, "", pattern.args, call.args, found))
    return CallProblem(difference, clauses, (call.message,))


def _extra_call(call: Call, matched_calls: dict[tuple[str, bytes], Call], wanted_tools: set[str]) -> CallProblem:
    twin = matched_calls.get(call.identity)
    problem = "repeated call" if twin else "unexpected call"
    clause = f"{call.name}: {problem}{_with_arguments(call)}"
    if has_failed(call):
        clause += f", which {_how_it_failed(call)}"
        was_done_already = twin is not None and twin.message < call.message and not has_failed(twin)
        if call.name in wanted_tools and not was_done_already:  # it was a try at an expected call
            problem = "the tool gave an error"
    elif twin and has_failed(twin):
        clause += f", as the other try {_how_it_failed(twin)}"
        problem = "the tool gave an error"
    return CallProblem(Difference(call.name, problem), [clause], (call.message,))


def forbidden_call(pattern: CallPattern, call: Call) -> Outcome:
    """Make the failure for a call that fits a forbidden pattern. It shows the arguments that the pattern looks at."""
    difference = Difference(call.name, "forbidden call")
    if pattern.text == call.name:  # the usual case, for which the arguments needn't be parsed
        reason = f"{call.name}: forbidden call with {clip(call.arguments, ARGUMENT_CHARS)}"
        return from_evidence("fail", reason, (call.message,), difference)
    expected = pattern.text
    act = pattern.main_act(call)
    if pattern.acts and act:
        deed = pattern.acts.as_met_by(act)
        difference = Difference(deed, "forbidden call")
        clause = f"{call.name} {format_act(act)}"
        expected = deed + pattern.conditions_text
    else:
        clause = f"{call.name}: forbidden call{_with_arguments(call, pattern)}"
    if "result" in pattern.source and call.result is not None:
        clause += f" giving {quote(from_match(call.result, pattern.source['result']), 80)}"
    if call.exit_code is not None and not pattern.source.keys().isdisjoint(("ok", "exit_code")):
        clause += f", which exited with {call.exit_code}"
    return from_evidence("fail", f"{clause}; expected no call to {expected}", (call.message,), difference)


def out_of_order(pattern: CallPattern, previous: CallPattern, call: Call, previous_call: Call) -> CallProblem:
    """Describe a call that was made, but not after the one that was expected before it."""
    if pattern.acts or previous.acts:
        clause = f"{format_what_call_did(pattern, call)} too early; expected after the call to {previous}"
        difference = Difference(pattern.tool_text, f"came before the call to {previous.tool_text}")
        return CallProblem(difference, [clause], (call.message, previous_call.message))
    clause = f"{call.name}: called too early{pattern.conditions_text}; expected after {previous}"
    difference = Difference(call.name, f"called before {previous_call.name}")
    if call.name == previous_call.name:
        difference = Difference(call.name, "calls in the wrong order")
    return CallProblem(difference, [clause], (call.message, previous_call.message))


def _with_arguments(call: Call, pattern: CallPattern | None = None) -> str:
    """Write a call's arguments. If they must be cut, what a pattern looks at is kept."""
    args = call.args
    if not isinstance(args, dict):
        return f" with {clip(call.arguments, ARGUMENT_CHARS)}"
    looked_at = pattern.args if pattern else None
    return f" with {format_value(from_match(args, looked_at), ARGUMENT_CHARS, looked_at or ())}" if args else ""


def has_failed(call: Call) -> bool:
    """Say whether a call seems to have ended in an error. This is for explanations, and never for a verdict."""
    if call.ok is not None:
        return not call.ok
    return bool(call.exit_code or _ERROR_RESULT.match(call.result or ""))


def _how_it_failed(call: Call) -> str:
    text = f"exited with {call.exit_code}" if call.exit_code else "failed"
    return f"{text}, giving {quote(call.result)}" if call.result else text
