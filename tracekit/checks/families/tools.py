"""Which tools were called, with what, and to what end."""

from typing import Any

from tracekit.checks.calls import CALLS, TOOLS, CallPattern, Names, names_of, show, tool_names_in
from tracekit.checks.kind import FORBIDDEN, HALLUCINATED, WRONG_CALL, family, looked_at, saw, saw_none
from tracekit.checks.patterns import Pattern
from tracekit.checks.schemas import schema_problem
from tracekit.checks.shapes import PATTERN, TRUE, Shape
from tracekit.checks.values import Missing
from tracekit.core.text import clip, plural, quote
from tracekit.core.transcript import Call, Round, Tool, Transcript
from tracekit.core.verdicts import Outcome

KINDS, check = family("calls")


def _first(run: Transcript, patterns: list[CallPattern]) -> tuple[CallPattern, Call] | None:
    """The first call that fits one of the patterns. Where there is none but one might, that is Missing."""
    undecided = None
    for pattern in patterns:
        tools = pattern.tools
        for call in run.calls:
            if tools[call.name]:
                if fits := pattern.test(call):
                    return pattern, call
                if fits is None:
                    undecided = call
    if undecided:
        lacking = "all the arguments" if undecided.partial else "the result"
        raise Missing(f"the run doesn't show {lacking} of {show(undecided)}")
    return None


def _not_called(run: Transcript, patterns: list[CallPattern]) -> Outcome:
    lead = f"expected a call to {_either(patterns)}; got "
    if near := [(pattern, call) for pattern in patterns for call in run.calls if pattern.tools[call.name]]:
        got = "; ".join([pattern.describe(call) for pattern, call in near[:3]])
        more = f" and {len(near) - 3} more" if len(near) > 3 else ""
        return saw_none(False, lead + got + more, tuple([call.message for _, call in near]))
    return saw_none(False, lead + names_of(run.calls), looked_at(run))


def _either(patterns: list[CallPattern]) -> str:
    return patterns[0].text if len(patterns) == 1 else " or ".join([pattern.text for pattern in patterns])


@check(CALLS, WRONG_CALL, "tool_args", notices="no_calls", tool_names=tool_names_in)
def calls_tool(run: Transcript, patterns: list[CallPattern]) -> Outcome:
    """The call was made; of a list, each one."""
    if len(patterns) == 1:
        return calls_tool_any(run, patterns)
    made, undecided = [], None
    for pattern in patterns:
        try:
            if not (found := _first(run, [pattern])):
                return _not_called(run, [pattern])
            made.append(found[1])
        except Missing as missing:
            undecided = missing
    if undecided:
        raise undecided
    return saw(True, f"called {names_of(made)}", tuple([call.message for call in made]))


@check(CALLS, WRONG_CALL, notices="no_calls", tool_names=tool_names_in)
def calls_tool_any(run: Transcript, patterns: list[CallPattern]) -> Outcome:
    """At least one of the calls was made."""
    if found := _first(run, patterns):
        return saw(True, f"called {found[1].name}", (found[1].message,))
    return _not_called(run, patterns)


@check(CALLS, FORBIDDEN, "does_not_call_with", tool_names=tool_names_in)
def does_not_call(run: Transcript, patterns: list[CallPattern]) -> Outcome:
    """None of the calls was made."""
    if found := _first(run, patterns):
        return saw(False, f"expected no call to {found[0]}; got {show(found[1])}", (found[1].message,))
    return saw_none(True, f"no call to {_either(patterns)}", looked_at(run))


def _offered(run: Transcript, one: Round) -> list[Tool]:
    if (tools := run.offered(one)) is None:
        raise Missing("the run doesn't show which tools were offered")
    return tools


def _read_allowed(value: Any) -> Names | None:
    allowed: Names | None = None if value == "offered" else TOOLS.read(value)
    return allowed


@check(Shape(TOOLS.schema, _read_allowed), HALLUCINATED, tool_names=tool_names_in)
def only_tools(run: Transcript, allowed: Names | None) -> Outcome:
    """Every call is to one of these tools, or with `offered`, to one that its request offered."""
    for one in run.rounds:
        for call in one.calls:
            names = [tool.name for tool in _offered(run, one)] if allowed is None else allowed.globs
            if not (call.name in names if allowed is None else allowed[call.name]):
                among = f"{'offered' if allowed is None else 'allowed'}: {clip(', '.join(names), 200) or 'none'}"
                return saw(False, f"called {call.name}, which is not among the tools {among}", (one.message,))
    return saw_none(True, f"called only {names_of(run.calls)}" if run.calls else "no tool calls", looked_at(run))


@check(TRUE, WRONG_CALL)
def valid_args(run: Transcript, _: bool) -> Outcome:
    """Every call's arguments fit the schema that its request offered."""
    undecided = None
    for one in run.rounds:
        for call in one.calls:
            try:
                if problem := _argument_problem(run, one, call):
                    return saw(False, f"{show(call)}: {problem}", (one.message,))
            except Missing as missing:
                undecided = missing
    if undecided:
        raise undecided
    return saw_none(True, f"{plural(len(run.calls), 'call')} with valid arguments", looked_at(run))


def _argument_problem(run: Transcript, one: Round, call: Call) -> str | None:
    if call.partial:
        raise Missing(f"the arguments of {call.name} were cut off")
    if not isinstance(args := call.args, dict):
        return "its arguments are not a JSON object"
    tool = next((tool for tool in _offered(run, one) if tool.name == call.name), None)
    if tool is None:
        return "no such tool was offered"
    return schema_problem(tool.parameters, args) if tool.parameters else None


def _result_matching(run: Transcript, pattern: Pattern) -> tuple[str, tuple[int, ...]] | None:
    for call in run.calls:
        if call.result is not None and (found := pattern.search(call.result)):
            around = call.result[max(found.start() - 30, 0) :]
            return f"the result of {call.name} matches {pattern}: {quote(around)}", (call.result_message or 0,)
    if unanswered := [call for call in run.calls if call.result is None]:
        raise Missing(f"the run doesn't show the result of {names_of(unanswered)}, and no other matches {pattern}")
    return None


def _no_result_matches(holds: bool, run: Transcript, pattern: Pattern) -> Outcome:
    got = f"the last was {quote(run.calls[-1].result or '')}" if run.calls else "there were no tool calls"
    evidence = tuple([call.result_message or 0 for call in run.calls]) or looked_at(run)
    return saw_none(holds, f"no tool result matches {pattern}; {got}", evidence)


@check(PATTERN, WRONG_CALL, notices="no_calls")
def tool_result_matches(run: Transcript, pattern: Pattern) -> Outcome:
    """Some tool result matches the pattern."""
    found = _result_matching(run, pattern)
    return saw(True, *found) if found else _no_result_matches(False, run, pattern)


@check(PATTERN, WRONG_CALL)
def tool_result_not_matches(run: Transcript, pattern: Pattern) -> Outcome:
    """No tool result matches the pattern."""
    found = _result_matching(run, pattern)
    return saw(False, *found) if found else _no_result_matches(True, run, pattern)
