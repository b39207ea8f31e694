"""Python checks: plain functions over a transcript, from files beside a grader or from packages."""

import posixpath
import sys
import traceback
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from typing import Any

from tracekit.checks.kind import WRONG_ANSWER, Context, Kind
from tracekit.checks.shapes import JSON, TEXT
from tracekit.checks.user_code import user_traceback
from tracekit.checks.values import Invalid, Missing
from tracekit.core.text import clip
from tracekit.core.transcript import Transcript
from tracekit.core.verdicts import WORST_FIRST, Outcome

ENTRY_POINTS = "tracekit.checks"


def run_function(run: Transcript, function: Callable[[Transcript], Any]) -> Outcome:
    # Lists of its own, so that a check which sorts or pops them can't change another's verdict.
    own = run.narrowed(list(run.rounds))
    try:
        with redirect_stdout(sys.stderr):
            outcome = _as_outcome(function(own))
    except AssertionError as failure:
        outcome = Outcome(
            "fail", str(failure) or traceback.extract_tb(failure.__traceback__)[-1].line or "assert failed"
        )
    except Missing:
        raise
    except (Exception, SystemExit) as error:
        return Outcome("error", user_traceback(error))
    # Only the evidence that it gives shows that a verdict rests on something seen.
    evidence = outcome.evidence or tuple(one.message for one in run.rounds[-1:])
    return Outcome(outcome.verdict, outcome.reason, evidence, not outcome.evidence)


def _as_outcome(result: Any) -> Outcome:
    verdict, reason, evidence = result, "", tuple[int, ...]()
    if isinstance(result, Outcome):
        verdict, reason, evidence = result.verdict, result.reason, tuple(map(int, result.evidence))
    elif isinstance(result, tuple) and len(result) == 2:
        verdict, reason = result
    if isinstance(verdict, bool):
        return Outcome("pass" if verdict else "fail", str(reason) or f"it returned {verdict}", evidence)
    for known in WORST_FIRST:
        if isinstance(verdict, str) and verdict == known:
            return Outcome(known, str(reason) or f"it returned {verdict!r}", evidence)
    wanted = "a bool, a verdict such as 'pass', or either with a reason"
    return Outcome("error", f"a Python check must return {wanted}, not {clip(repr(result))}")


def _bind(target: str, context: Context) -> tuple[Any, str]:
    file, _, name = target.rpartition(":")
    if not file:
        raise Invalid(f"expected file.py:function, not {target!r}")
    return context.code.function(posixpath.normpath(posixpath.join(context.folder, file)), name), context.code.digest


KINDS = {
    "python": Kind(
        "python",
        run_function,
        TEXT,
        WRONG_ANSWER,
        "anything",
        "A function in a file beside the grader passes.",
        _bind,
    )
}


def packaged_kinds() -> dict[str, Callable[[], Kind]]:
    """Checks that installed packages offer, as functions of a transcript and the check's argument."""
    from importlib.metadata import EntryPoint, entry_points

    def load(entry: EntryPoint) -> Kind:
        try:
            function = entry.load()
        except Exception as error:
            raise Invalid(f"the check {entry.name!r} doesn't load from {entry.value}: {error}") from None

        def run(transcript: Transcript, argument: Any) -> Outcome:
            return run_function(transcript, lambda own: function(own, argument))

        return Kind(entry.name, run, JSON, WRONG_ANSWER, "anything", function.__doc__ or "")

    return {entry.name: partial(load, entry) for entry in entry_points(group=ENTRY_POINTS)}
