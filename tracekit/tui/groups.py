"""Arranging graded runs for the overview: in groups, and within a group by scenario."""

from collections import defaultdict
from collections.abc import Callable
from typing import Literal, NamedTuple

from msgspec import Struct

from tracekit.core.grouping import grouped
from tracekit.grading.grading import Grading
from tracekit.grading.results import RunResult

Grouping = Literal["category", "recording", "model", "failure mode"]

_MODE_OF_VERDICT = {"pass": "passed", "unknown": "unknown", "error": "a check broke", "fail": "other", None: "ungraded"}

# For each way of grouping, the name of a run's group.
GROUP_NAME: dict[Grouping, Callable[[RunResult], str]] = {
    "category": lambda result: result.category or ("no category" if result.verdict else "ungraded"),
    "recording": lambda result: result.run.recording,
    "model": lambda result: result.run.model or "no model",
    "failure mode": lambda result: result.failure_mode or _MODE_OF_VERDICT[result.verdict],
}


class Trials(Struct, eq=False, gc=False):
    """A scenario's runs within one group. It is one row of the overview."""

    scenario: str
    unordered: list[RunResult]
    why_left_out: str = ""  # why the totals don't cover them, if they don't
    is_flip: bool = False  # it is listed among the flips, and not in a group

    @property
    def results(self) -> list[RunResult]:
        """The results by trial. They are sorted on demand, since few of a large store's scenarios are ever shown."""
        return sorted(self.unordered, key=lambda result: result.run.trial)


class Group(NamedTuple):
    """A category, recording, model or failure mode in the overview."""

    name: str
    scenarios: list[Trials]  # only the ones that are shown
    grading: Grading  # of all its current runs, whether or not they are shown


def needs_attention(result: RunResult) -> bool:
    """Whether a run was graded and didn't pass."""
    return result.verdict not in ("pass", None)


def group_scenarios(
    grading: Grading, grouping: Grouping, *, show_everything: bool, kept_scenarios: frozenset[str] = frozenset()
) -> list[Group]:
    """Arrange a grading's runs in groups, in the order in which they are shown.

    Without `show_everything`, only the current scenarios that didn't pass, have a broken pin or are kept are shown.
    """
    current = grouped(grading.covered, GROUP_NAME[grouping])
    left_out = _left_out_trials(grading, grouping) if show_everything else {}
    always_shown = kept_scenarios | {result.run.scenario for result in grading.broken_pins}

    groups = []
    for name in current | left_out:
        results = current.get(name, [])
        shown = [
            Trials(scenario, trials)
            for scenario, trials in grouped(results, lambda result: result.run.scenario).items()
            if show_everything or scenario in always_shown or any(map(needs_attention, trials))
        ]
        shown += left_out.get(name, [])
        if shown:
            group = Group(name, shown, grading.subset(results))
            _ = group.grading.total  # counted now, rather than on the thread that draws it
            groups.append(group)
    return _in_display_order(groups, grouping)


def _in_display_order(groups: list[Group], grouping: Grouping) -> list[Group]:
    def largest_failure_first(group: Group) -> tuple[bool, int]:
        return group.grading.passed == group.grading.total, -len(group.grading.covered)

    if grouping == "recording":
        return groups[::-1]
    if grouping == "failure mode":
        return sorted(groups, key=largest_failure_first)
    return sorted(groups, key=lambda group: (group.grading.total == 0, group.name))


def _left_out_trials(grading: Grading, grouping: Grouping) -> dict[str, list[Trials]]:
    """Gather the stale and older runs, which the totals don't cover, by the name of their group."""
    if not grading.older and not grading.stale:
        return {}
    group_name = GROUP_NAME[grouping]
    rows: dict[tuple[str, str, str], list[RunResult]] = defaultdict(list)
    for result in grading.selected:
        run = result.run
        if run.id in grading.stale:
            rows[group_name(result), run.scenario, f"stale: {run.recording}"].append(result)
        elif run.id in grading.older:
            rows[group_name(result), run.scenario, f"older: {run.recording}"].append(result)

    trials_by_group: dict[str, list[Trials]] = defaultdict(list)
    for (name, scenario, why), results in rows.items():
        trials_by_group[name].append(Trials(scenario, results, why_left_out=why))
    return trials_by_group
