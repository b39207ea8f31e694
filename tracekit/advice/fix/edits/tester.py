"""Compiling and trying the versions of one check, which the search makes many of."""

from collections.abc import Sequence
from typing import Any

from tracekit.advice.proofs.edits import without_doubts
from tracekit.checks.compiler import Check, compile_check
from tracekit.checks.kind import Context
from tracekit.checks.readings import under_each_reading
from tracekit.checks.scopes import scoped
from tracekit.checks.values import InvalidValue, canonical
from tracekit.core.transcript import Transcript
from tracekit.core.verdicts import Outcome, Verdict


class CheckTester:
    """Tries checks of one grader as they are written, with no search for slips. That is left to the proof."""

    def __init__(self, context: Context, reply_from: Sequence[str]) -> None:
        self._context = context
        self._reply_from = reply_from
        self._compiled: dict[str, Check | None] = {}

    def compile(self, source: Any) -> Check | None:
        """Returns None if the check wouldn't load."""
        key = canonical(source)
        if key not in self._compiled:
            try:
                self._compiled[key] = compile_check(source, None, self._context)
            except InvalidValue:
                self._compiled[key] = None
        return self._compiled[key]

    def passes(self, source: Any, run: Transcript) -> bool:
        """Try a check on a run that `as_read` gave, or on a scope of one."""
        check = self.compile(source)
        return check is not None and check.test(run).verdict == "pass"

    def verdicts(self, source: Any, runs: list[Transcript]) -> list[Verdict]:
        """Try a check on stored runs, under each of their readings."""
        check = self.compile(source)
        if check is None:
            return ["error"] * len(runs)
        test = under_each_reading(check.test, self._reply_from)
        return [test(run).verdict for run in runs]

    def as_read(self, run: Transcript) -> Transcript:
        """Return a stored run as the grader reads it, to make edits from."""
        return without_doubts(run, self._reply_from) if self._reply_from else run

    def scopes(self, check: Check, run: Transcript) -> list[Transcript]:
        """List the parts of a run that a check looks at: one, unless it has `each`."""
        scopes = []

        def note(scope: Transcript) -> Outcome:
            scopes.append(scope)
            return Outcome("pass")

        scoped(note, check.scope, check.reads)(run)
        return scopes
