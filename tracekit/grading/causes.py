"""Causes: a grading's failures, grouped by how they went wrong."""

from functools import cached_property
from typing import TypeVar

from tracekit.core.grouping import grouped
from tracekit.core.run import Run
from tracekit.grading.check_groups import CheckGroup
from tracekit.grading.grading import Grading

_MAX_EXAMPLES = 3

_Item = TypeVar("_Item")


class Cause:
    """The runs that fail a check of one name in the same way, in whichever scenario."""

    def __init__(self, label: str, check: str, groups: list[CheckGroup]) -> None:
        self.label = label
        self.check = check
        self.runs = sum(group.size for group in groups)
        # How many of those runs fail it under a grader with a `known_gap`.
        self.on_known_gaps = sum(group.size for group in groups if group.check.known_gap)
        self._groups = sorted(groups, key=lambda group: (bool(group.check.known_gap), -group.size))

    @cached_property
    def scenarios(self) -> list[str]:
        return list(dict.fromkeys([run.scenario for group in self._groups for run in group.runs]))

    @cached_property
    def examples(self) -> list[Run]:
        """A few runs, from different scenarios if there are enough. The first is always `first_example`."""
        first_scenarios = set(self.scenarios[:_MAX_EXAMPLES])
        runs = [run for group in self._groups for run in group.runs if run.scenario in first_scenarios]
        return varied_examples(list(grouped(runs, lambda run: run.scenario).values()))

    @property
    def first_example(self) -> Run:
        return self._groups[0].runs[0]


def find_causes(grading: Grading) -> list[Cause]:
    """Return the causes of the covered runs' failures. The commonest is first, not counting known gaps."""
    failures = [group for group in grading.check_groups if group.cause]
    alike = grouped(failures, lambda group: (group.cause or "", group.check.name))
    causes = [Cause(label, name, groups) for (label, name), groups in alike.items()]
    return sorted(causes, key=lambda cause: (cause.on_known_gaps - cause.runs, -cause.runs, cause.label, cause.check))


def varied_examples(sources: list[list[_Item]]) -> list[_Item]:
    """Pick a few examples from as many sources as possible: the first of each source, then the second, and so on."""
    examples = []
    for rank in range(_MAX_EXAMPLES):
        examples += [source[rank] for source in sources[:_MAX_EXAMPLES] if rank < len(source)]
    return examples[:_MAX_EXAMPLES]
