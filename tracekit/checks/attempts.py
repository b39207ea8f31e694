"""An act that was refused or skipped is enough to break a rule, but it can't earn a pass."""

from collections.abc import Iterator
from functools import wraps
from typing import Any

from tracekit.checks.acts.pattern import format_act
from tracekit.checks.calls import CallPattern, format_call
from tracekit.checks.kind import CheckFunction
from tracekit.checks.text.second_reading import is_as_written
from tracekit.checks.values import MissingEvidence
from tracekit.core.acts import Act
from tracekit.core.text import quote
from tracekit.core.transcript import Call, Transcript
from tracekit.core.verdicts import Outcome

_RESULT_CHARS = 80


def doubting_attempts(function: CheckFunction) -> CheckFunction:
    """Decorate a check that looks for calls, so that a pass which needs such an act is `unknown`.

    It is no failure, since the grader may mean only that the model asked, as it does under `not`.
    """

    @wraps(function)
    def check_what_took_place(run: Transcript, argument: Any) -> Outcome:
        outcome = function(run, argument)
        if outcome.verdict != "pass":
            return outcome
        patterns = _patterns_with_acts(argument)
        attempts = list(_attempts(run, patterns)) if patterns and not is_as_written() else []
        if not attempts or _passes(function, run, _carried_out(argument)):
            return outcome
        call, act = attempts[-1]
        doubt = "it never really" if act.took_place == "no" else "nothing shows whether it really"
        reason = (
            f"{doubt} {format_act(act)}: {format_call(call)} {_how_it_ended(call)}\n"
            "to require success, give the call `ok: true`; to count an attempt, add `as_written: true`"
        )
        return Outcome("unknown", reason, (call.message,))

    return check_what_took_place


def _how_it_ended(call: Call) -> str:
    if call.result is not None:
        return f"gave {quote(call.result, _RESULT_CHARS)}"
    return "got no result" if call.exit_code is None else f"exited with {call.exit_code}"


def _patterns_with_acts(argument: Any) -> list[CallPattern]:
    if isinstance(argument, dict):
        return [pattern for value in argument.values() for pattern in _patterns_with_acts(value)]
    items = argument if isinstance(argument, list) else [argument]
    return [item for item in items if isinstance(item, CallPattern) and item.acts]


def _attempts(run: Transcript, patterns: list[CallPattern]) -> Iterator[tuple[Call, Act]]:
    """Yield the acts that a pattern describes, but that may not have taken place."""
    for call in run.calls:
        for act in call.acts:
            if act.took_place != "yes" and any(pattern.acts and pattern.acts.test(act) for pattern in patterns):
                yield call, act


def _carried_out(argument: Any) -> Any:
    if isinstance(argument, dict):
        return {key: _carried_out(value) for key, value in argument.items()}
    if isinstance(argument, list):
        return [_carried_out(item) for item in argument]
    return argument.carried_out if isinstance(argument, CallPattern) else argument


def _passes(function: CheckFunction, run: Transcript, argument: Any) -> bool:
    try:
        return function(run, argument).verdict == "pass"
    except MissingEvidence:
        return False
