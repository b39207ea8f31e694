"""Grouping runs by how they fared on each check, from the columns alone, without wording any reason."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from functools import cached_property, partial
from itertools import compress, groupby
from typing import NamedTuple

from tracekit.core.run import Run
from tracekit.core.verdicts import cause_of
from tracekit.grading.columns import signature
from tracekit.grading.packing import PackedCheck, PackedShard
from tracekit.grading.results import CheckResult
from tracekit.index.catalog import Stretch


class CheckGroup:
    """The runs on which one check has one verdict, with one cause if it fails."""

    def __init__(self, cause: str | None, read_check: Callable[[], CheckResult]) -> None:
        self.cause = cause
        self.size = 0
        self._read_check = read_check
        # Some runs, with their symbols in the check's column, and those of the symbols that are of this group.
        self._parts: list[tuple[list[Run], str, set[str]]] = []

    @cached_property
    def check(self) -> CheckResult:
        """The check's result on the first of the runs."""
        return self._read_check()

    @cached_property
    def runs(self) -> list[Run]:
        """They are listed only on demand, since most groups of a large grading are just counted."""
        found: list[Run] = []
        for runs, symbols, own_symbols in self._parts:
            found += compress(runs, map(own_symbols.__contains__, symbols))
        return found

    def add(self, runs: list[Run], symbols: str, symbol: str) -> None:
        """Take in those of these runs that have this symbol."""
        self.size += symbols.count(symbol)
        if not self._parts or self._parts[-1][0] is not runs:
            self._parts.append((runs, symbols, set()))
        self._parts[-1][2].add(symbol)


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
    by_signature: defaultdict[PackedCheck, dict[Hashable, CheckGroup]] = defaultdict(dict)  # a quicker way to them
    # The order in which the groups are first met: by run, and then by check.
    first_met: dict[CheckGroup, tuple[int, int, int]] = {}
    for block_number, (shard, checks, runs, rows) in enumerate(_blocks(stretches, shards)):
        is_from_the_top = rows == list(range(len(rows)))
        for check_number, (check, column_key) in enumerate(checks):
            column = shard.columns[column_key]
            is_whole_column = is_from_the_top and len(rows) == len(column.symbols)
            symbols, distinct_symbols = column.symbols_of(None if is_whole_column else rows)
            groups_of_check = by_signature[check]
            for symbol in distinct_symbols:
                outcome = column.examples[ord(symbol)]
                group = groups_of_check.get(signature(outcome))
                if group is None:
                    assert outcome is not None
                    first = symbols.index(symbol)
                    cause = cause_of(outcome, check.name)
                    new_group = CheckGroup(cause, partial(result_of, runs[first], check, column_key))
                    group = groups.setdefault((check, outcome.verdict, outcome.mode or check.mode, cause), new_group)
                    groups_of_check[signature(outcome)] = group
                    first_met.setdefault(group, (block_number, first, check_number))
                group.add(runs, symbols, symbol)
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
