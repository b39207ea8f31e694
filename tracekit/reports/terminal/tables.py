"""Rates and tables, worded alike in reports, comparisons and timings."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from tracekit.reports.terminal.screen import Screen, Span

_Item = TypeVar("_Item")


def print_some(
    screen: Screen,
    head: Sequence[str],
    items: Sequence[_Item],
    row: Callable[[_Item], Sequence[Span]],
    most: int,
    right: Iterable[int] = (),
) -> None:
    """A table of the first items, without the columns that are empty, and a count of the rest."""
    if not (rows := [row(item) for item in items[:most]]):
        return
    kept = [at for at in range(len(head)) if any(_text(cells[at]) for cells in rows)]
    right = [kept.index(at) for at in right if at in kept]
    screen.table([head[at] for at in kept], [[cells[at] for at in kept] for cells in rows], right, indent=2)
    screen.rest(len(items) - most)


def _text(cell: Span) -> str:
    return cell if isinstance(cell, str) else cell[0]
