"""Naming a run's checks, and finding which of them changed between two versions of the graders."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from typing import Literal, NamedTuple

from tracekit.checks.compiler import Check
from tracekit.core.scores import check_score, is_same_score, run_score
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
            conditions=tuple(condition.content for condition in grader.conditions),
            path=grader.path,
            line=check.line,
            contract=check.contract,
            known_gap=grader.known_gap,
            weight=check.weight,
        )

    def outline_for(self, scenario: str | None) -> "CheckOutline":
        """Outline the check with the cells that it reads, if it is given a scenario and that is one of its cases."""
        grader = self.grader
        if scenario is None or grader.cases is None:
            return self.outline
        cells = grader.cases.cells_read_by([*grader.when, *grader.given, self.check], scenario)
        return self.outline._replace(cells=cells, row=grader.cases.place(scenario))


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
    weight: float
    # For one case, the columns that it reads, each with a digest of its cell, and the place of their row.
    cells: tuple[tuple[str, str], ...] = ()
    row: str = ""

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}"

    @property
    def definition(self) -> Hashable:
        """All in the graders that its verdict depends on."""
        return self.content, self.conditions

    def is_edit_of(self, earlier: "CheckOutline") -> bool:
        is_rewritten = self.definition != earlier.definition or self.weight != earlier.weight
        return is_rewritten or self.has_other_cells_than(earlier)

    def has_other_cells_than(self, earlier: "CheckOutline") -> bool:
        """Say whether a column that both versions of a check read has another cell now."""
        earlier_cells = dict(earlier.cells)
        return any(earlier_cells.get(column, cell) != cell for column, cell in self.cells)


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


def outline_checks(graders: tuple[Grader, ...], scenario: str | None = None) -> list[CheckOutline]:
    return [named.outline_for(scenario) for named in name_checks(graders)]


class Side(NamedTuple):
    """One run's checks under one version of the graders, with how each fared."""

    checks: Sequence[CheckOutline]
    verdicts: Sequence[Verdict]
    own_scores: Sequence[float | None]

    def score(self, position: int) -> float | None:
        return check_score(self.verdicts[position], self.own_scores[position])

    @property
    def run_score(self) -> float | None:
        scores = map(check_score, self.verdicts, self.own_scores)
        return run_score(zip(scores, [check.weight for check in self.checks], strict=True))

    @property
    def uses_scores(self) -> bool:
        return any(score is not None for score in self.own_scores) or any(check.weight != 1 for check in self.checks)


class CheckComparison:
    """The checks of two versions of the graders, paired up. It serves all the runs that have those checks."""

    def __init__(self, before: Sequence[CheckOutline], after: Sequence[CheckOutline]) -> None:
        self.before = before
        self.after = after
        self._pairs = pair_checks(before, after)
        self._removed = sorted(set(range(len(before))) - set(self._pairs.values()))
        self._edited = {new for new, old in self._pairs.items() if after[new].is_edit_of(before[old])}

    def changes(self, before: Side, after: Side) -> list[CheckChange]:
        """List the checks that were added, edited, affected or removed, with their verdicts on one run."""
        changes = []
        for position, check in enumerate(self.after):
            verdict = after.verdicts[position]
            old_position = self._pairs.get(position)
            if old_position is None:
                changes.append(CheckChange(check.name, "added", check.place, None, verdict, moves_score=True))
                continue
            old_verdict = before.verdicts[old_position]
            is_edited = position in self._edited
            fared_alike = verdict == old_verdict and after.own_scores[position] == before.own_scores[old_position]
            if fared_alike and not is_edited:
                continue

            old_check = self.before[old_position]
            is_reweighted = check.weight != old_check.weight
            moves_score = is_reweighted or not is_same_score(before.score(old_position), after.score(position))
            if check.has_other_cells_than(old_check):
                changes.append(
                    CheckChange(check.name, "edited", check.row, old_verdict, verdict, moves_score, is_cell=True)
                )
            elif is_edited:
                changes.append(CheckChange(check.name, "edited", check.place, old_verdict, verdict, moves_score))
            elif moves_score or verdict != old_verdict:
                # A verifier's own files, such as a hidden test, are part of its check.
                how: Literal["edited", "affected"] = "edited" if check.kind == "verifier_passes" else "affected"
                changes.append(CheckChange(check.name, how, check.place, old_verdict, verdict, moves_score))

        for position in self._removed:
            check = self.before[position]
            old_verdict = before.verdicts[position]
            changes.append(CheckChange(check.name, "removed", check.path, old_verdict, None, moves_score=True))
        return changes


# Pairing by content before kind is what keeps an inserted check from being blamed on its neighbours.
_PAIRING_KEYS: tuple[Callable[[CheckOutline], Hashable], ...] = (
    lambda check: check.given_name,
    lambda check: check.definition,
    lambda check: check.content,
    lambda check: check.kind,
)


def pair_checks(before: Sequence[CheckOutline], after: Sequence[CheckOutline]) -> dict[int, int]:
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
