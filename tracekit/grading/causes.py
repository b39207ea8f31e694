"""Causes: a grading's failures, grouped by how they went wrong."""

from typing import NamedTuple, TypeVar

from tracekit.core.grouping import grouped
from tracekit.core.run import Run
from tracekit.grading.cache import CheckGroup
from tracekit.grading.grading import Grading

_MAX_EXAMPLES = 3

_Item = TypeVar("_Item")


class Cause(NamedTuple):
    """The runs that fail a check of one name in the same way, in whichever scenario."""

    label: str
    check: str
    runs: int
    on_known_gaps: int  # how many of those runs fail it under a grader with a `known_gap`
    scenarios: list[str]
    examples: list[Run]


def find_causes(grading: Grading) -> list[Cause]:
    """Return the causes of the covered runs' failures. The commonest is first, not counting known gaps."""
    failures = [group for group in grading.check_groups if group.cause]
    alike = grouped(failures, lambda group: (group.cause or "", group.check.name))
    causes = [_cause(label, name, groups) for (label, name), groups in alike.items()]
    return sorted(causes, key=lambda cause: (cause.on_known_gaps - cause.runs, -cause.runs, cause.label, cause.check))


def _cause(label: str, check_name: str, groups: list[CheckGroup]) -> Cause:
    groups = sorted(groups, key=lambda group: (bool(group.check.known_gap), -len(group.runs)))
    runs = [run for group in groups for run in group.runs]
    scenarios = list(dict.fromkeys([run.scenario for run in runs]))
    first_scenarios = set(scenarios[:_MAX_EXAMPLES])
    by_scenario = grouped([run for run in runs if run.scenario in first_scenarios], lambda run: run.scenario)
    return Cause(
        label=label,
        check=check_name,
        runs=len(runs),
        on_known_gaps=sum(len(group.runs) for group in groups if group.check.known_gap),
        scenarios=scenarios,
        examples=varied_examples(list(by_scenario.values())),
    )


def varied_examples(sources: list[list[_Item]]) -> list[_Item]:
    """Pick a few examples from as many sources as possible: the first of each source, then the second, and so on."""
    examples = []
    for rank in range(_MAX_EXAMPLES):
        examples += [source[rank] for source in sources[:_MAX_EXAMPLES] if rank < len(source)]
    return examples[:_MAX_EXAMPLES]
