"""Grouping runs by how they fared on each check, from the columns alone, without wording any reason."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cached_property
from itertools import compress, groupby
from operator import indexOf
from typing import NamedTuple

from tracekit.core.run import Run
from tracekit.core.verdicts import cause_of
from tracekit.grading.packing import PackedCheck, PackedShard
from tracekit.grading.results import CheckResult
from tracekit.index.catalog import Stretch


class CheckGroup:
    """The runs on which one check has one verdict, with one cause if it fails."""

    def __init__(self, check: CheckResult) -> None:
        self.check = check  # on the first of the runs
        self.cause = check.cause
        self.size = 0
        # Some runs, with the example in the check's column that each has, and the examples that are of this group.
        self._parts: list[tuple[list[Run], Sequence[int], set[int]]] = []

    @cached_property
    def runs(self) -> list[Run]:
        """They are listed only on demand, since most groups of a large grading are just counted."""
        found: list[Run] = []
        for runs, examples, own_examples in self._parts:
            found += compress(runs, [example in own_examples for example in examples])
        return found

    def add(self, runs: list[Run], examples: Sequence[int], example: int, count: int) -> None:
        """Take in the `count` of these runs that have this example."""
        self.size += count
        if not self._parts or self._parts[-1][1] is not examples:
            self._parts.append((runs, examples, set()))
        self._parts[-1][2].add(example)


class _Block(NamedTuple):
    """Some consecutive runs of a shard that have the same checks, with their rows in those checks' columns."""

    shard: PackedShard
    checks: list[tuple[PackedCheck, str]]
    runs: list[Run]
    rows: list[int]


def group_checks(
    stretches: list[Stretch], shards: dict[int, PackedShard], result_of: Callable[[Run, PackedCheck, str], CheckResult]
) -> list[CheckGroup]:
    """Group the checks of some graded runs. `result_of` takes a run, one of its checks, and that column's key."""
    groups: dict[Hashable, CheckGroup] = {}
    # The order in which the groups are first met: by run, and then by check.
    first_met: dict[CheckGroup, tuple[int, int, int]] = {}
    for block_number, (shard, checks, runs, rows) in enumerate(_blocks(stretches, shards)):
        is_from_the_top = rows == list(range(len(rows)))
        for check_number, (check, column_key) in enumerate(checks):
            column = shard.columns[column_key]
            is_whole_column = is_from_the_top and len(rows) == len(column.example_of_row)
            examples, counts = column.examples_of(None if is_whole_column else rows)
            for example, count in counts.items():
                outcome = column.examples[example]
                assert outcome is not None
                cause = cause_of(outcome, check.name)
                key = (check, outcome.verdict, outcome.mode or check.mode, cause)
                group = groups.get(key)
                if group is None:
                    first = indexOf(examples, example)
                    group = CheckGroup(result_of(runs[first], check, column_key))
                    groups[key] = group
                    first_met[group] = (block_number, first, check_number)
                group.add(runs, examples, example, count)
    return sorted(groups.values(), key=first_met.__getitem__)


def _blocks(stretches: list[Stretch], shards: dict[int, PackedShard]) -> Iterator[_Block]:
    for number, positions, runs in stretches:
        shard = shards[number]
        rows = [shard.row_of_run[position] for position in positions]
        start = 0
        for _, alike in groupby([shard.checks_of_run[position] for position in positions]):
            stop = start + len(list(alike))
            yield _Block(shard, shard.checks_of(positions[start]), runs[start:stop], rows[start:stop])
            start = stop
