"""Naming a run's checks, and finding which of them changed between two versions of the graders."""

from collections import Counter
from collections.abc import Callable, Hashable
from typing import NamedTuple

from tracekit.checks.compiler import Check
from tracekit.core.verdicts import Verdict
from tracekit.grading.graders import Grader
from tracekit.grading.results import CheckChange


class NamedCheck(NamedTuple):
    """A check that applies to a run, under the name that it has there."""

    name: str
    check: Check
    grader: Grader

    @property
    def place(self) -> str:
        return f"{self.grader.path}:{self.check.line}"

    @property
    def content(self) -> Hashable:
        """All that its verdict depends on, its grader's conditions included."""
        conditions = (*self.grader.when, *self.grader.given)
        return self.check.content, *(condition.content for condition in conditions)


def name_checks(graders: tuple[Grader, ...]) -> list[NamedCheck]:
    """Give each check its own name, else that of its kind. A name that repeats is numbered, as in `calls_tool#2`."""
    given_names = {check.name for grader in graders for check in grader.checks}
    uses = Counter[str]()
    taken: set[str] = set()
    named = []
    for grader in graders:
        for check in grader.checks:
            name = check.name or check.kind
            # A name that the user gave is never taken by a default one, which then counts from 2.
            if check.name is None and name in given_names and not uses[name]:
                uses[name] = 1
            uses[name] += 1
            keeps_given_name = check.name is not None and name not in taken
            if uses[name] > 1 and not keeps_given_name:
                name = f"{name}#{uses[name]}"
            taken.add(name)
            named.append(NamedCheck(name, check, grader))
    return named


def find_changes(
    before: list[NamedCheck], verdicts_before: list[Verdict], after: list[NamedCheck], verdicts_after: list[Verdict]
) -> list[CheckChange]:
    """List the checks that were added, edited or removed, with their verdicts on one run."""
    pairs = _pair(before, after)
    changes = []
    for position, named in enumerate(after):
        verdict = verdicts_after[position]
        old_position = pairs.get(position)
        if old_position is None:
            changes.append(CheckChange(named.name, "added", named.place, before=None, after=verdict))
        elif named.content != before[old_position].content:
            old_verdict = verdicts_before[old_position]
            changes.append(CheckChange(named.name, "edited", named.place, before=old_verdict, after=verdict))

    kept = set(pairs.values())
    for position, named in enumerate(before):
        if position not in kept:
            old_verdict = verdicts_before[position]
            changes.append(CheckChange(named.name, "removed", named.grader.path, before=old_verdict, after=None))
    return changes


# Pairing by content before kind is what keeps an inserted check from being blamed on its neighbours.
_PAIRING_KEYS: tuple[Callable[[NamedCheck], Hashable], ...] = (
    lambda named: named.check.name,
    lambda named: named.content,
    lambda named: named.check.content,
    lambda named: named.check.kind,
)


def _pair(before: list[NamedCheck], after: list[NamedCheck]) -> dict[int, int]:
    """Map the position of each check of `after` that `before` had too to its position there."""
    pairs: dict[int, int] = {}
    for key in _PAIRING_KEYS:
        taken = set(pairs.values())
        unpaired: dict[Hashable, list[int]] = {}
        for position, named in enumerate(before):
            if position not in taken and key(named) is not None:
                unpaired.setdefault(key(named), []).append(position)
        for position, named in enumerate(after):
            candidates = unpaired.get(key(named))
            if position not in pairs and candidates:
                pairs[position] = candidates.pop(0)
    return pairs
