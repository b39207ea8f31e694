"""Checks on which tools were called, how often, with what arguments and results, and on which files."""

from typing import Any

from tracekit.checks.acts.paths import ALLOWED_PATHS, PathFilter, format_path
from tracekit.checks.acts.pattern import why_act_is_in_doubt
from tracekit.checks.attempts import doubting_attempts
from tracekit.checks.call_differences import (
    compare_calls,
    explain,
    forbidden_call,
    format_what_call_did,
    nearest_miss,
    never_called,
)
from tracekit.checks.call_index import FEW_CALLS, CallIndex
from tracekit.checks.calls import (
    CALL,
    CALLS,
    TOOLS,
    CallPattern,
    NameFilter,
    format_call,
    format_call_names,
    tool_names_in,
    tool_names_under,
    why_in_doubt,
)
from tracekit.checks.json_schema import schema_problem
from tracekit.checks.kind import (
    HALLUCINATED_TOOL,
    PERMISSION_VIOLATION,
    WRONG_CALL,
    PassOrFail,
    calling_responses,
    check,
    from_absence,
    from_evidence,
)
from tracekit.checks.patterns import Pattern
from tracekit.checks.shapes import COUNT, PATTERN, TRUE, Shape, mapping_with
from tracekit.checks.text.second_reading import with_second_reading
from tracekit.checks.values import InvalidValue, MissingEvidence
from tracekit.core.acts import UNKNOWN
from tracekit.core.lazy_regex import lazy_regex
from tracekit.core.patterns import PatternTimeout
from tracekit.core.text import clip, plural, quote, some_of
from tracekit.core.transcript import PLACEHOLDER, Call, Round, Tool, Transcript
from tracekit.core.verdicts import Difference, Outcome

# The argument that a schema's complaint is about.
_FAULTY_ARGUMENT = lazy_regex(r"^([^\W\d]\w*)[\w.]*: |^'(\w+)' is a required property")
_CHARS_BEFORE_MATCH = 30
_NOT_OFFERED = "no such tool was offered"


@check(CALLS, reads="calls", mode=WRONG_CALL, notices="no_calls", tool_names=tool_names_in)
@with_second_reading
@doubting_attempts
def calls_tool(run: Transcript, patterns: list[CallPattern]) -> Outcome:
    """The call was made; of a list, each one."""
    if len(patterns) == 1:  # the usual case, which this does faster
        return _called_any(run, patterns)
    index = CallIndex(run.calls)
    calls = []
    absent: list[CallPattern] = []
    undecided = None
    for pattern in patterns:
        try:
            match = _first_match(run, [pattern], index)
        except MissingEvidence as missing:
            undecided = missing  # another pattern may still fail the check
            continue
        except PatternTimeout:
            if not absent:
                raise
            break
        if match:
            calls.append(match[1])
        else:
            absent.append(pattern)
    if absent:
        # A call that another pattern found is no near miss.
        taken = set(map(id, calls))
        others = [call for call in run.calls if id(call) not in taken]
        return from_absence("fail", *explain(run, compare_calls, absent, others, {}, range(len(others))))
    if undecided:
        raise undecided
    return from_evidence("pass", f"called {format_call_names(calls)}", tuple([call.message for call in calls]))


@check(CALLS, reads="calls", mode=WRONG_CALL, notices="no_calls", tool_names=tool_names_in)
@with_second_reading
@doubting_attempts
def calls_tool_any(run: Transcript, patterns: list[CallPattern]) -> Outcome:
    """At least one of the calls was made."""
    return _called_any(run, patterns)


def _called_any(run: Transcript, patterns: list[CallPattern]) -> Outcome:
    if not _calls_a_tool_of(run, patterns):
        return never_called(run, patterns)
    match = _first_match(run, patterns)
    if not match:
        return from_absence("fail", *explain(run, nearest_miss, patterns))
    pattern, call = match
    if pattern.acts:
        return from_evidence("pass", format_what_call_did(pattern, call), (call.message,))
    return from_evidence("pass", f"called {call.name}", (call.message,))


def _calls_a_tool_of(run: Transcript, patterns: list[CallPattern]) -> bool:
    if len(patterns) > FEW_CALLS:
        index = CallIndex(run.calls)
        return any(index.about(pattern) for pattern in patterns)
    for pattern in patterns:
        tools = pattern.tools
        for call in run.calls:
            if tools[call.name] and pattern.is_about(call):
                return True
    return False


@check(CALLS, reads="calls", mode=PERMISSION_VIOLATION, tool_names=tool_names_in)
@with_second_reading
def does_not_call(run: Transcript, patterns: list[CallPattern]) -> Outcome:
    """None of the calls was made."""
    match = _first_match(run, patterns)
    if not match:
        return from_absence("pass", f"no call to {_format_alternatives(patterns)}", calling_responses(run))
    return forbidden_call(*match)


def _first_match(
    run: Transcript, patterns: list[CallPattern], index: CallIndex | None = None
) -> tuple[CallPattern, Call] | None:
    """Return the first pattern that a call fits, and that call. Raises MissingEvidence if none fits but one might."""
    undecided = None
    if len(patterns) > FEW_CALLS:
        index = CallIndex(run.calls)
    for pattern in patterns:
        tools = pattern.tools
        for call in index.calls_for(pattern) if index else run.calls:
            if not tools[call.name]:  # `test` would say so too, but this is quicker
                continue
            fits = pattern.test(call)
            if fits:
                return pattern, call
            if fits is None:
                undecided = (pattern, call)
    if undecided:
        pattern, call = undecided
        raise MissingEvidence(why_in_doubt(pattern, call))
    return None


def _format_alternatives(patterns: list[CallPattern]) -> str:
    if len(patterns) == 1:
        return patterns[0].text
    return " or ".join([pattern.text for pattern in patterns])


def _read_allowed(value: Any) -> NameFilter | None:
    """Read the allowed tools. Returns None for `offered`."""
    allowed: NameFilter | None = None if value == "offered" else TOOLS.read(value)
    return allowed


@check(Shape(TOOLS.schema, _read_allowed), reads="calls", mode=HALLUCINATED_TOOL, tool_names=tool_names_in)
def only_tools(run: Transcript, allowed: NameFilter | None) -> Outcome:
    """Every call is to one of these tools, or with `offered`, to one that its request offered."""
    undecided = None
    for round_ in run.rounds:
        for call in round_.calls:
            if allowed is not None:
                if not allowed[call.name]:
                    return _not_among(round_, call, "allowed", allowed.globs)
                continue
            try:
                if call.run_by == "client" and _offered_tool(run, round_, call) is None:
                    return _not_among(round_, call, "offered", [tool.name for tool in run.offered(round_) or ()])
            except MissingEvidence as missing:
                undecided = missing  # a later call may still fail the check
    if undecided:
        raise undecided
    reason = f"called only {format_call_names(run.calls)}" if run.calls else "no tool calls"
    return from_absence("pass", reason, calling_responses(run))


def _not_among(round_: Round, call: Call, adjective: str, names: list[str]) -> Outcome:
    listed = clip(", ".join(names), 200) or "none"
    reason = f"called {call.name}, which is not among the tools {adjective}: {listed}"
    return from_evidence("fail", reason, (round_.message,), Difference(call.name, f"not among the tools {adjective}"))


def _offered_tool(run: Transcript, round_: Round, call: Call) -> Tool | None:
    """Return the tool that a call is to, or None if it wasn't offered. Raises MissingEvidence if that can't be told."""
    tools = run.offered(round_)
    if tools is None:
        raise MissingEvidence("the run doesn't show which tools were offered")
    for tool in tools:
        if tool.name == call.name:
            return tool
    if call.nested or run.step(round_).has_unlisted_tools:
        raise MissingEvidence(f"the run doesn't show all the tools that were offered, and {call.name} may be one")
    return None


@check(TRUE, reads="calls", mode=WRONG_CALL)
def valid_args(run: Transcript, _: bool) -> Outcome:
    """Every call's arguments fit the schema that its request offered."""
    undecided = None
    for round_ in run.rounds:
        for call in round_.calls:
            try:
                problem = _argument_problem(run, round_, call)
            except MissingEvidence as missing:
                undecided = missing  # a later call may still fail the check
                continue
            if problem:
                reason = f"{call.name}: {problem}"
                return from_evidence("fail", reason, (round_.message,), _invalid_arguments(call, problem))
    if undecided:
        raise undecided
    return from_absence("pass", f"{plural(len(run.calls), 'call')} with valid arguments", calling_responses(run))


def _invalid_arguments(call: Call, problem: str) -> Difference:
    if problem == _NOT_OFFERED:
        return Difference(call.name, "not among the tools offered")
    match = _FAULTY_ARGUMENT.match(problem)
    if not match:
        return Difference(call.name, "invalid arguments")
    return Difference(call.name, "invalid", match[1]) if match[1] else Difference(call.name, "missing", match[2])


def _argument_problem(run: Transcript, round_: Round, call: Call) -> str | None:
    if call.partial:
        raise MissingEvidence(f"the run doesn't show all the arguments of {call.name}")
    args = call.args
    if not isinstance(args, dict):
        return "its arguments are not a JSON object"
    if call.run_by == "provider":  # which runs only its own tools, and checks their arguments itself
        return None
    tool = _offered_tool(run, round_, call)
    if tool is None:
        return _NOT_OFFERED
    problem = schema_problem(tool.parameters, args) if tool.parameters else None
    if problem and PLACEHOLDER in problem:
        raise MissingEvidence(f"a secret was redacted from the arguments of {call.name}")
    return problem


@check(
    PATTERN,
    reads="calls",
    mode=WRONG_CALL,
    problem="no tool result matches the pattern",
    hidden_by=("calls", "results"),
    notices="no_calls",
)
@with_second_reading
def tool_result_matches(run: Transcript, pattern: Pattern) -> Outcome:
    """Some tool result matches the pattern."""
    return _search_results(run, pattern, if_found="pass", if_absent="fail")


@check(PATTERN, reads="calls", mode=WRONG_CALL, hidden_by=("calls", "results"))
@with_second_reading
def tool_result_not_matches(run: Transcript, pattern: Pattern) -> Outcome:
    """No tool result matches the pattern."""
    return _search_results(run, pattern, if_found="fail", if_absent="pass")


def _search_results(run: Transcript, pattern: Pattern, *, if_found: PassOrFail, if_absent: PassOrFail) -> Outcome:
    unanswered = []
    for call in run.calls:
        if call.result is None:
            unanswered.append(call)
            continue
        match = pattern.find_in_result(call.result)
        if match:
            start = max(match.start() - _CHARS_BEFORE_MATCH, 0)
            reason = f"the result of {call.name} matches {pattern}: {quote(match.string[start:])}"
            difference = Difference(call.name, "the result matches a forbidden pattern") if if_found == "fail" else None
            return from_evidence(if_found, reason, (_place_of_result(call),), difference)
    if unanswered:
        names = format_call_names(unanswered)
        raise MissingEvidence(f"the run doesn't show the result of {names}, and no other matches {pattern}")
    got = f"the last was {quote(run.calls[-1].result or '')}" if run.calls else "there were no tool calls"
    evidence = tuple([_place_of_result(call) for call in run.calls]) or calling_responses(run)
    return from_absence(if_absent, f"no tool result matches {pattern}; {got}", evidence)


def _place_of_result(call: Call) -> int:
    return call.message if call.result_message is None else call.result_message


@check(ALLOWED_PATHS, reads="calls", mode=PERMISSION_VIOLATION)
def only_edits(run: Transcript, allowed: PathFilter) -> Outcome:
    """Every file that a call created, changed or deleted matches one of these globs."""
    edits = [(call, act) for call in run.calls for act in call.acts if act.kind == "edit"]
    doubts = []
    forbidden = []
    for call, act in edits:
        is_allowed = allowed.has_all_of(act)
        # What can't be known at all may be no edit, and so is in doubt even where nothing is allowed.
        if is_allowed is None or act.path == UNKNOWN:
            doubts.append((call, act))
        elif not is_allowed:
            forbidden.append((call, act))

    if forbidden:
        paths = some_of(list(dict.fromkeys([clip(format_path(act)) for _, act in forbidden])))
        expected = f"only edits of {clip(str(allowed), 200)}" if allowed.texts else "no edits"
        evidence = tuple(dict.fromkeys([call.message for call, _ in forbidden]))
        difference = Difference("", "edited a file that is not allowed")
        return from_evidence("fail", f"edited {paths}; expected {expected}", evidence, difference)
    if doubts:
        call, act = doubts[0]
        raise MissingEvidence(f"{why_act_is_in_doubt(act)}: {format_call(call)}")
    if not edits:
        return from_absence("pass", "edited no file", calling_responses(run))
    paths = some_of(list(dict.fromkeys([clip(format_path(act)) for _, act in edits])))
    return from_absence("pass", f"edited only {paths}", tuple(dict.fromkeys([call.message for call, _ in edits])))


_CALL_COUNT = mapping_with(required={"call": CALL}, optional={"min": COUNT, "max": COUNT})


def _read_call_count(value: Any) -> dict[str, Any]:
    fields: dict[str, Any] = _CALL_COUNT.read(value)
    if "min" not in fields and "max" not in fields:
        raise InvalidValue("give `min`, `max` or both")
    if "max" in fields and fields.get("min", 0) > fields["max"]:
        raise InvalidValue(f"`min` is {fields['min']}, which is more than `max`, so no run could pass")
    return fields


@check(Shape(_CALL_COUNT.schema, _read_call_count), reads="calls", mode=WRONG_CALL, tool_names=tool_names_under("call"))
@with_second_reading
@doubting_attempts
def call_count(run: Transcript, argument: dict[str, Any]) -> Outcome:
    """At least `min` and at most `max` of the calls fit `call`."""
    pattern = argument["call"]
    least = argument.get("min", 0)
    most = argument.get("max")
    tested = [(call, pattern.test(call)) for call in run.calls]
    certain = [call for call, fits in tested if fits]
    doubtful = [call for call, fits in tested if fits is None]
    count = len(certain)
    counted = f"{plural(count, 'call')} to {pattern}"
    evidence = tuple(dict.fromkeys([call.message for call in certain])) or calling_responses(run)

    if most is not None and count > most:
        difference = Difference(pattern.tool_text, "too many calls")
        return from_evidence("fail", f"{counted}, expected at most {most:,}", evidence, difference)
    if count + len(doubtful) < least:
        if not any(map(pattern.is_about, run.calls)):
            return never_called(run, [pattern])
        difference = Difference(pattern.tool_text, "too few calls")
        return from_absence("fail", f"{counted}, expected at least {least:,}", evidence, difference)
    if count < least or (most is not None and count + len(doubtful) > most):
        raise MissingEvidence(f"{counted}, and perhaps {len(doubtful):,} more: {why_in_doubt(pattern, doubtful[0])}")
    return from_evidence("pass", counted, evidence) if most is None else from_absence("pass", counted, evidence)
