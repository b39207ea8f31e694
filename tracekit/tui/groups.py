"""Graded runs, arranged in groups of scenarios."""

from collections import defaultdict
from collections.abc import Callable
from typing import Literal, NamedTuple

from msgspec import Struct

from tracekit.grading.grading import Grading
from tracekit.grading.results import RunResult

Grouping = Literal["category", "recording", "model", "failure mode"]

_NO_MODE = {"pass": "passed", "unknown": "unknown", "error": "a check broke", "fail": "other", None: "ungraded"}
GROUP_OF: dict[Grouping, Callable[[RunResult], str]] = {
    "category": lambda one: one.mark.category or ("no category" if one.mark.verdict else "ungraded"),
    "recording": lambda one: one.run.recording,
    "model": lambda one: one.run.model or "no model",
    "failure mode": lambda one: one.mark.failure_mode or _NO_MODE[one.mark.verdict],
}


class Trials(Struct, gc=False):
    """A scenario's runs within one group."""

    scenario: str
    unordered: list[RunResult]
    left_out: str = ""  # why the totals don't cover them
    is_a_flip: bool = False  # it is listed among the flips, and not in a group
    passed: int = 0  # this and `graded` count only what the totals cover
    graded: int = 0

    @property
    def runs(self) -> list[RunResult]:
        """By trial. Of a large store's scenarios, few are ever looked at."""
        return sorted(self.unordered, key=lambda one: one.run.trial)


class Group(NamedTuple):
    name: str
    scenarios: list[Trials]  # those that are shown
    passed: int  # this and `graded` count the hidden ones too
    graded: int
    runs: int


def needs_a_look(mark: RunResult) -> bool:
    return mark.verdict not in ("pass", None)


def groups(grading: Grading, by: Grouping, *, everything: bool, kept: frozenset[str] = frozenset()) -> list[Group]:
    """Without `everything`, only the current scenarios that didn't pass, have a broken pin, or are in `kept`."""
    group_of, current = GROUP_OF[by], defaultdict[str, dict[str, Trials]](dict)
    for one in grading.covered:
        scenarios, scenario = current[group_of(one)], one.run.scenario
        if (trials := scenarios.get(scenario)) is None:
            trials = scenarios[scenario] = Trials(scenario, [])
        trials.unordered.append(one)
        if verdict := one.mark.verdict:
            trials.graded += 1
            trials.passed += verdict == "pass"
    left_out = _left_out(grading, group_of) if everything else {}
    wanted, found = kept.union(one.run.scenario for one in grading.broken_pins), []
    for name in dict.fromkeys([*current, *left_out]):
        counted = current[name].values()
        shown = [one for one in counted if everything or one.passed < one.graded or one.scenario in wanted]
        if shown := shown + left_out.get(name, []):
            passed, graded = sum([one.passed for one in counted]), sum([one.graded for one in counted])
            found.append(Group(name, shown, passed, graded, sum([len(one.unordered) for one in counted])))
    if by == "recording":
        return found[::-1]
    if by == "failure mode":
        return sorted(found, key=lambda group: (group.passed == group.graded, -group.runs))
    return sorted(found, key=lambda group: (not group.graded, group.name))


def _left_out(grading: Grading, group_of: Callable[[RunResult], str]) -> dict[str, list[Trials]]:
    runs = defaultdict[tuple[str, str, str], list[RunResult]](list)
    for one in grading.selected if grading.older or grading.stale else ():
        if why := "stale" if one.run.id in grading.stale else "older" if one.run.id in grading.older else "":
            runs[group_of(one), one.run.scenario, f"{why}: {one.run.recording}"].append(one)
    found = defaultdict[str, list[Trials]](list)
    for (name, scenario, why), trials in runs.items():
        found[name].append(Trials(scenario, trials, why))
    return found
