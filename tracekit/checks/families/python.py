"""Python checks are plain functions of a transcript, from files beside a grader or from installed packages."""

import ast
import posixpath
import sys
import traceback
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from copy import deepcopy
from functools import partial
from typing import Any, NamedTuple

from msgspec.structs import replace

from tracekit.checks.kind import WRONG_ANSWER, Context, Kind, check, last_response
from tracekit.checks.memo import once_per_run
from tracekit.checks.references import is_reference
from tracekit.checks.shapes import JSON, TEXT, Shape, read_values, wrong_value
from tracekit.checks.user_python.loading import UserFunction, user_traceback
from tracekit.checks.user_python.outcomes import as_outcome
from tracekit.checks.values import InvalidValue, MissingEvidence, plain
from tracekit.core.acts import describe_acts, noting_doubts
from tracekit.core.jsonish import is_number
from tracekit.core.text import clip
from tracekit.core.transcript import PLACEHOLDER, Transcript
from tracekit.core.verdicts import Difference, Outcome


def _read_min(value: Any) -> float:
    number: float = plain(value)
    if not is_number(number) or not 0 <= number <= 1:
        raise wrong_value(value, "`min` to be a score from 0 to 1")
    return number


def _read_with(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise wrong_value(value, "`with` to be a mapping of the function's parameters, such as {k: 3}")
    return read_values(JSON, value)


_MIN = Shape({"type": "number", "minimum": 0, "maximum": 1}, _read_min)
# The keys that may stand beside `python`.
PYTHON_KEYS = {"min": _MIN, "with": Shape({"type": "object"}, _read_with)}


class _BoundFunction(NamedTuple):
    """A user's function, with what the grader says beside it."""

    name: str
    function: UserFunction
    values: dict[str, Any]  # of `with`
    minimum: float | None


def _bind_function(argument: dict[str, Any], context: Context) -> tuple[_BoundFunction, str]:
    target = argument["value"]
    file, _, name = target.rpartition(":")
    if not file:
        raise InvalidValue(f"expected file.py:function, not {target!r}")
    path = posixpath.normpath(posixpath.join(context.folder, file))
    values = argument.get("with", {})
    function = context.code.function(path, name, keywords=values)
    return _BoundFunction(name, function, values, argument.get("min")), f"{path} {context.code.digest}"


def deferred_dependencies(written: dict[str, Any], context: Context) -> str:
    """Do what `_bind_function` can before there is a run, for an argument that holds a reference."""
    if not is_reference(written["value"]):
        # A misspelt function or parameter is refused now, at its line.
        values = written.get("with", {})
        _bind_function({"value": TEXT.read(written["value"]), "with": {} if is_reference(values) else values}, context)
    # Each run may name its own function, which may be any of this folder's.
    return f"{context.folder} {context.code.digest}"


@check(TEXT, reads="anything", mode=WRONG_ANSWER, bind=_bind_function, own_keys=PYTHON_KEYS)
def python(run: Transcript, bound: _BoundFunction) -> Outcome:
    """A function in a file beside the grader passes, or gives a score of at least `min`."""
    function = partial(bound.function, **deepcopy(bound.values)) if bound.values else bound.function
    return _call_user_function(run, function, f"{bound.name} failed", bound.minimum)


def packaged_kind(_name: str, function: Callable[[Transcript, Any], Any]) -> Kind:
    """Make a kind from a package's entry point, which is a function of a transcript and the check's argument."""

    def call_packaged(run: Transcript, argument: dict[str, Any]) -> Outcome:
        value = deepcopy(argument["value"])
        with redirect_stdout(sys.stderr):
            return _call_user_function(run, lambda copy: function(copy, value), "failed", argument.get("min"))

    call_packaged.__doc__ = function.__doc__
    return Kind(call_packaged, JSON, reads="anything", mode=WRONG_ANSWER, own_keys={"min": _MIN})


def _call_user_function(run: Transcript, function: UserFunction, problem: str, minimum: float | None) -> Outcome:
    """Call a function on a copy of the run. `problem` is for the cause of a failure that names no mode."""
    from tracekit.checks.user_python.copies import WatchedCopy, private_copy  # every grading loads this module

    has_only_a_reply = not run.whole.rounds and run.run.complete and run.declared_reply is not None
    if not has_only_a_reply or PLACEHOLDER in run.reply:
        return _outcome_unless_in_doubt(run, partial(function, private_copy(run)), problem, minimum)
    # Such a run has a gap that hides all but its reply and facts, which is no reason to doubt a verdict on those.
    watched = WatchedCopy(run)
    outcome = _tidy_outcome(run, partial(function, watched), problem, minimum)
    return replace(outcome, from_absence=outcome.from_absence and watched.was_read_beyond_reply)


def _outcome_unless_in_doubt(run: Transcript, call: Callable[[], Any], problem: str, minimum: float | None) -> Outcome:
    """Return a function's outcome, unless it cites nothing and read commands or paths that are in doubt."""
    with noting_doubts() as doubts:
        outcome = _tidy_outcome(run, call, problem, minimum)
    if doubts and outcome.from_absence and outcome.verdict in ("pass", "fail"):
        doubt = doubts[0]
        what = "a command" if doubt.kind == "run" else "a path"
        why = "may be in the working folder, which isn't known" if doubt.is_known else "can't be known"
        [text] = describe_acts([doubt], doubt.kind)
        raise MissingEvidence(f"it read {what} that {why} ({clip(text)}); apart from that, {outcome.reason}")
    return outcome


def _tidy_outcome(run: Transcript, call: Callable[[], Any], problem: str, minimum: float | None) -> Outcome:
    try:
        outcome = as_outcome(call(), minimum)
    except AssertionError as failure:
        return _failed_assertion(failure, problem)
    except (MissingEvidence, KeyboardInterrupt):
        raise
    except BaseException as error:  # such as SystemExit, or what `pytest.fail` raises
        outcome = Outcome("error", user_traceback(error))
    reason = _encodable(outcome.reason)
    mode = _encodable(outcome.mode) if outcome.mode and outcome.verdict == "fail" else None
    if outcome.verdict == "error":
        return Outcome("error", reason, outcome.evidence)
    if outcome.verdict == "pass" and _may_rest_on_redaction(outcome, run):
        raise MissingEvidence("it passed, but a secret was redacted from what it may have read")
    # Only cited evidence shows that the verdict rests on something that is in the run.
    evidence = outcome.evidence or last_response(run)
    difference = Difference("", mode or problem) if outcome.verdict == "fail" else None
    return replace(
        outcome, reason=reason, evidence=evidence, from_absence=not outcome.evidence, mode=mode, difference=difference
    )


def _may_rest_on_redaction(outcome: Outcome, run: Transcript) -> bool:
    """Say whether a secret was redacted from the facts, or from a message that an outcome cites."""
    cited = [gap for gap in run.gaps if gap.kind == "redacted" and gap.message in outcome.evidence]
    return bool(cited) or _has_redacted_fact(run.whole)


@once_per_run
def _has_redacted_fact(run: Transcript) -> bool:
    return PLACEHOLDER in repr(run.facts)


def _failed_assertion(failure: AssertionError, problem: str) -> Outcome:
    """Make the outcome of a failed `assert`. Its message may hold a run's values, so the cause is its condition."""
    line = traceback.extract_tb(failure.__traceback__)[-1].line or ""
    with suppress(SyntaxError):  # the statement takes several lines
        for statement in ast.parse(line).body:
            if isinstance(statement, ast.Assert):
                problem = f"`assert {clip(ast.unparse(statement.test), 80)}` failed"
    reason = _encodable(str(failure) or line or "assert failed")
    return Outcome("fail", reason, from_absence=True, difference=Difference("", _encodable(problem)))


def _encodable(text: str) -> str:
    """Replace any lone surrogate, which couldn't be cached or printed."""
    return text.encode(errors="replace").decode()
