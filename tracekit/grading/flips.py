"""Which checks changed between two versions of the graders."""

from collections.abc import Callable, Hashable

from tracekit.core.verdicts import Verdict
from tracekit.grading.evaluation import Applied, Change


def _content(one: Applied) -> Hashable:
    """What its verdict depends on, its grader's conditions included."""
    return one.check.content, *(condition.content for condition in (*one.grader.when, *one.grader.given))


# Pairing by content before kind is what keeps an inserted check from being blamed on its neighbours.
_PAIR_BY: tuple[Callable[[Applied], Hashable], ...] = (
    lambda one: one.check.name,
    _content,
    lambda one: one.check.content,
    lambda one: one.check.kind,
)


def pair(before: list[Applied], after: list[Applied]) -> dict[int, int]:
    """The position of each check of `after` that `before` had too, and its position there."""
    paired: dict[int, int] = {}
    for key in _PAIR_BY:
        taken = set(paired.values())
        waiting: dict[Hashable, list[int]] = {}
        for position, one in enumerate(before):
            if position not in taken and key(one) is not None:
                waiting.setdefault(key(one), []).append(position)
        for position, one in enumerate(after):
            if position not in paired and (same := waiting.get(key(one))):
                paired[position] = same.pop(0)
    return paired


def changes(
    before: list[Applied], earlier_verdicts: list[Verdict], after: list[Applied], verdicts: list[Verdict]
) -> tuple[Change, ...]:
    paired, found = pair(before, after), []
    for position, one in enumerate(after):
        if (was := paired.get(position)) is None:
            found.append(Change(one.name, "added", _place(one), None, verdicts[position]))
        elif _content(one) != _content(before[was]):
            found.append(Change(one.name, "edited", _place(one), earlier_verdicts[was], verdicts[position]))
    for position, one in enumerate(before):
        if position not in paired.values():
            found.append(Change(one.name, "removed", one.grader.path, earlier_verdicts[position], None))
    return tuple(found)


def _place(one: Applied) -> str:
    return f"{one.grader.path}:{one.check.line}"
