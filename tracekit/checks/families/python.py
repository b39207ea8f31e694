"""Python checks are plain functions of a transcript, from files beside a grader or from installed packages."""

import ast
import posixpath
import sys
import traceback
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from copy import deepcopy
from types import AsyncGeneratorType, CoroutineType, GeneratorType
from typing import Any

from tracekit.checks.kind import WRONG_ANSWER, Context, Evidence, Kind, check, last_response
from tracekit.checks.memo import once_per_run
from tracekit.checks.shapes import JSON, TEXT
from tracekit.checks.user_code import UserFunction, user_traceback
from tracekit.checks.user_copies import private_copy
from tracekit.checks.values import InvalidValue, MissingEvidence
from tracekit.core.text import clip
from tracekit.core.transcript import PLACEHOLDER, Transcript
from tracekit.core.verdicts import WORST_FIRST, Difference, Outcome


def _bind_function(target: str, context: Context) -> tuple[tuple[str, UserFunction], str]:
    file, _, name = target.rpartition(":")
    if not file:
        raise InvalidValue(f"expected file.py:function, not {target!r}")
    path = posixpath.normpath(posixpath.join(context.folder, file))
    return (name, context.code.function(path, name)), f"{path} {context.code.digest}"


@check(TEXT, reads="anything", mode=WRONG_ANSWER, bind=_bind_function)
def python(run: Transcript, named: tuple[str, UserFunction]) -> Outcome:
    """A function in a file beside the grader passes."""
    name, function = named
    return _call_user_function(run, function, f"{name} failed")


def packaged_kind(_name: str, function: Callable[[Transcript, Any], Any]) -> Kind:
    """Make a kind from a package's entry point, which is a function of a transcript and the check's argument."""

    def call_packaged(run: Transcript, argument: Any) -> Outcome:
        with redirect_stdout(sys.stderr):
            return _call_user_function(run, lambda transcript: function(transcript, deepcopy(argument)), "failed")

    call_packaged.__doc__ = function.__doc__
    return Kind(call_packaged, JSON, reads="anything", mode=WRONG_ANSWER)


def _call_user_function(run: Transcript, function: UserFunction, problem: str) -> Outcome:
    """Call a function and tidy its outcome. `problem` is for the cause of a failure that names no mode."""
    try:
        outcome = _as_outcome(function(private_copy(run)))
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
    return Outcome(
        outcome.verdict, reason, evidence, from_absence=not outcome.evidence, mode=mode, difference=difference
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


def _as_outcome(returned: Any) -> Outcome:
    """Convert what a user's function returned: a bool, a verdict, either of them with a reason, or an Outcome."""
    verdict = returned
    reason = ""
    evidence: Evidence = ()
    mode = None
    if isinstance(returned, Outcome):
        verdict = returned.verdict
        reason = returned.reason
        evidence = tuple(map(int, returned.evidence))
        mode = str(returned.mode) if returned.mode else None
    elif isinstance(returned, tuple) and len(returned) == 2:
        verdict, reason = returned
    if isinstance(verdict, bool):
        return Outcome("pass" if verdict else "fail", str(reason) or f"it returned {verdict}", evidence, mode=mode)
    for known in WORST_FIRST:
        if isinstance(verdict, str) and verdict == known:
            return Outcome(known, str(reason) or f"it returned {verdict!r}", evidence, mode=mode)
    expected = "a bool, a verdict such as 'pass', or either with a reason"
    return Outcome("error", f"a Python check must return {expected}, not {_describe(returned)}")


def _describe(returned: Any) -> str:
    """Describe something that is no verdict, with the likely cause."""
    if returned is None:
        return "None; is a `return` missing?"
    if isinstance(returned, CoroutineType):
        returned.close()  # or else Python warns that it was never awaited
        return "a coroutine; write it without `async`, and call `asyncio.run` inside"
    if isinstance(returned, GeneratorType | AsyncGeneratorType):
        return "a generator; use `return` in place of `yield`, or `all(…)` around the expression"
    return clip(repr(returned))
