"""The search for an altered run on which a check fails, while its grader still applies."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from tracekit.advice.proofs.candidates import Alteration, Candidates
from tracekit.advice.proofs.edits import RunEditor
from tracekit.advice.proofs.toolbox import Toolbox
from tracekit.checks.compiler import Check
from tracekit.checks.scopes import scoped
from tracekit.checks.values import InvalidValue, MissingEvidence, written
from tracekit.core.patterns import PatternTimeout
from tracekit.core.transcript import Transcript
from tracekit.core.verdicts import Verdict

# Combined checks multiply the alterations, so a search gives up after this many.
_MAX_ALTERATIONS = 600
_OPPOSITE: dict[Verdict, Verdict] = {"pass": "fail", "fail": "pass"}


class Proof(NamedTuple):
    """Whether a check can fail. It is None if that could be neither shown nor ruled out."""

    can_fail: bool | None
    reason: str = ""  # why it can't


class _Goal(NamedTuple):
    """A verdict that a check should get, within the checks around it."""

    check: Check
    verdict: Verdict
    scope: dict[str, Any]  # that of the checks around it
    as_written: bool = False

    def verdict_on(self, run: Transcript) -> Verdict:
        return scoped(self.check.test, self.scope, self.check.reads)(run).verdict

    @property
    def inner_scope(self) -> dict[str, Any]:
        """The scope to alter. One turn is enough to fail a check that must hold in each."""
        scope = self.scope | self.check.scope
        if scope.pop("each", None) == "turn":
            scope.setdefault("turn", -1)
        return scope

    def children(self) -> list["_Goal"]:
        verdict = _OPPOSITE[self.verdict] if self.check.kind == "not" else self.verdict
        as_written = self.as_written or self.check.as_written
        return [_Goal(child, verdict, self.inner_scope, as_written) for child in self.check.children]

    @property
    def needs_every_child(self) -> bool:
        return (self.check.kind == "all") == (self.verdict == "pass")


def prove(check: Check, conditions: list[Check], run: Transcript, toolbox: Toolbox) -> Proof:
    """Look for an alteration of a run that fails a check, and passes its grader's `when` and `given`."""
    search = _Search(toolbox)
    goals = [_Goal(check, "fail", {}), *(_Goal(condition, "pass", {}) for condition in conditions)]
    if next(search.meeting_all(goals, run), None):
        return Proof(can_fail=True)
    # An `unknown` that would be a pass or a failure on another run proves nothing.
    if not search.is_exhaustive or check.test(run).verdict != "pass":
        return Proof(can_fail=None)
    return Proof(can_fail=False, reason=search.reason)


class _Search:
    """One search. It keeps what is needed to tell what finding nothing means."""

    def __init__(self, toolbox: Toolbox) -> None:
        self._toolbox = toolbox
        self._tried = 0
        self._obstacle: str | None = None
        self._conflict: str | None = None
        self._change: str | None = None
        self.is_exhaustive = True

    @property
    def reason(self) -> str:
        return self._obstacle or self._conflict or f"it still passes with {self._change}"

    def meeting_all(self, goals: list[_Goal], run: Transcript, met: tuple[_Goal, ...] = ()) -> Iterator[Transcript]:
        """Yield the alterations that meet all the goals, meeting one at a time without undoing those before it."""
        if not goals:
            yield run
            return
        goal, *rest = goals
        for altered in self._meeting(goal, run):
            undone = [earlier for earlier in met if earlier.verdict_on(altered) != earlier.verdict]
            if undone:
                self._note_conflict(undone[0].check, goal.check)
            else:
                yield from self.meeting_all(rest, altered, (*met, goal))

    def _meeting(self, goal: _Goal, run: Transcript) -> Iterator[Transcript]:
        if goal.verdict_on(run) == goal.verdict:
            yield run
            return
        if goal.verdict == "pass" and "each" in goal.check.scope:
            self.is_exhaustive = False
        for altered in self._alterations(goal, run):
            verdict = goal.verdict_on(altered)
            if verdict == goal.verdict:
                yield altered
            elif verdict not in _OPPOSITE or goal.check.children:
                self.is_exhaustive = False

    def _alterations(self, goal: _Goal, run: Transcript) -> Iterator[Transcript]:
        children = goal.children()
        if not children:
            yield from (alteration.run for alteration in self._leaf_alterations(goal, run))
        elif goal.needs_every_child:
            yield from self.meeting_all(children, run)
        else:
            for child in children:
                yield from self._meeting(child, run)

    def _leaf_alterations(self, goal: _Goal, run: Transcript) -> Iterator[Alteration]:
        editor = RunEditor(run, goal.inner_scope)
        if not editor.rounds:
            self.is_exhaustive = False
            return
        candidates = Candidates(goal.check, editor, self._toolbox, as_written=goal.as_written or goal.check.as_written)
        changes = []
        try:
            for alteration in candidates:
                self._tried += 1
                if self._tried > _MAX_ALTERATIONS:
                    self.is_exhaustive = False
                    return
                changes.append(alteration.change)
                yield alteration
        except (MissingEvidence, InvalidValue, PatternTimeout, OverflowError):
            self.is_exhaustive = False
            return
        self.is_exhaustive = self.is_exhaustive and candidates.is_exhaustive
        self._obstacle = self._obstacle or candidates.obstacle
        if changes and not self._change:
            self._change = _most_telling(goal.check, changes)

    def _note_conflict(self, first: Check, second: Check) -> None:
        """Note that meeting one goal undid another. Unless both are about the same thing, a cleverer run might not."""
        arguments = [leaf.argument for leaf in (*first.leaves(), *second.leaves())]
        are_limits = all(type(argument) is int for argument in arguments)
        are_alike = are_limits or len({written(argument).strip("[]") for argument in arguments}) == 1
        if are_alike and first.reads == second.reads and _scopes(first) == _scopes(second):
            kinds = " and ".join(check.leaves()[0].kind for check in (first, second))
            self._conflict = f"{kinds} ask about the same thing, so one always settles the other"
        else:
            self.is_exhaustive = False


def _scopes(check: Check) -> list[dict[str, Any]]:
    """Return the scopes that are given anywhere in a check."""
    own = [check.scope] if check.scope else []
    return own + [scope for child in check.children for scope in _scopes(child)]


def _most_telling(leaf: Check, changes: list[str]) -> str:
    """Choose the change to cite: for a check that looks for something, its absence; for any other, what was put in."""
    wants_presence = leaf.kind == "min_reply_chars" or (bool(leaf.notices) and leaf.kind != "calls_match")
    for change in changes:
        is_removal = change.startswith(("no ", "its calls dropped"))
        if is_removal == wants_presence:
            return change
    return changes[0]
