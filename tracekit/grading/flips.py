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
    def outline(self) -> "CheckOutline":
        check = self.check
        grader = self.grader
        return CheckOutline(
            name=self.name,
            given_name=check.name,
            kind=check.kind,
            content=check.content,
            conditions=tuple(condition.content for condition in (*grader.when, *grader.given)),
            path=grader.path,
            line=check.line,
            contract=check.contract,
            known_gap=grader.known_gap,
        )


class CheckOutline(NamedTuple):
    """What it takes to recognise a check in another version of the graders, as plain data."""

    name: str
    given_name: str | None
    kind: str
    content: str
    conditions: tuple[str, ...]  # the content of its grader's `when` and `given`
    path: str
    line: int | None
    contract: bool
    known_gap: str | None

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}"

    @property
    def definition(self) -> Hashable:
        """All in the graders that its verdict depends on."""
        return self.content, self.conditions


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


def outline_checks(graders: tuple[Grader, ...]) -> list[CheckOutline]:
    return [named.outline for named in name_checks(graders)]


def find_changes(
    before: list[NamedCheck], verdicts_before: list[Verdict], after: list[NamedCheck], verdicts_after: list[Verdict]
) -> list[CheckChange]:
    """Do what `changes_between` does, for two versions of the graders that are both loaded."""
    outlines_before = [named.outline for named in before]
    return changes_between(outlines_before, verdicts_before, [named.outline for named in after], verdicts_after)


def changes_between(
    before: list[CheckOutline], verdicts_before: list[Verdict], after: list[CheckOutline], verdicts_after: list[Verdict]
) -> list[CheckChange]:
    """List the checks that were added, edited, affected or removed, with their verdicts on one run."""
    pairs = pair_checks(before, after)
    changes = []
    for position, check in enumerate(after):
        verdict = verdicts_after[position]
        old_position = pairs.get(position)
        if old_position is None:
            changes.append(CheckChange(check.name, "added", check.place, before=None, after=verdict))
            continue
        old_verdict = verdicts_before[old_position]
        if check.definition != before[old_position].definition:
            changes.append(CheckChange(check.name, "edited", check.place, before=old_verdict, after=verdict))
        elif verdict != old_verdict:
            changes.append(CheckChange(check.name, "affected", check.place, before=old_verdict, after=verdict))

    kept = set(pairs.values())
    for position, check in enumerate(before):
        if position not in kept:
            old_verdict = verdicts_before[position]
            changes.append(CheckChange(check.name, "removed", check.path, before=old_verdict, after=None))
    return changes


# Pairing by content before kind is what keeps an inserted check from being blamed on its neighbours.
_PAIRING_KEYS: tuple[Callable[[CheckOutline], Hashable], ...] = (
    lambda check: check.given_name,
    lambda check: check.definition,
    lambda check: check.content,
    lambda check: check.kind,
)


def pair_checks(before: list[CheckOutline], after: list[CheckOutline]) -> dict[int, int]:
    """Map the position of each check of `after` that `before` had too to its position there."""
    pairs: dict[int, int] = {}
    for key in _PAIRING_KEYS:
        taken = set(pairs.values())
        unpaired: dict[Hashable, list[int]] = {}
        for position, check in enumerate(before):
            if position not in taken and key(check) is not None:
                unpaired.setdefault(key(check), []).append(position)
        for position, check in enumerate(after):
            candidates = unpaired.get(key(check))
            if position not in pairs and candidates:
                pairs[position] = candidates.pop(0)
    return pairs
