"""Tables with a column for each group of --by, which stay readable however many and long the groups' names are."""

from collections.abc import Iterator
from typing import NamedTuple

from tracekit.core.terminal import Screen, Span

_WIDTH_IN_A_PIPE = 80
_INDENT = 2
_COLUMN_GAP = 2
# A very long title of a row doesn't get to push every column into a table of its own.
_MAX_ROOM_FOR_TITLES = 40


class Column(NamedTuple):
    """One group's cells, under its name or its number."""

    name: str
    head: str
    cells: list[Span]

    @property
    def width(self) -> int:
        texts = [cell if isinstance(cell, str) else cell[0] for cell in self.cells]
        return _COLUMN_GAP + max(map(len, [self.head, *texts]))


def print_columns(screen: Screen, noun: str, titles: list[str], cells_by_group: dict[str, list[Span]]) -> None:
    """Print a row for each title, in as many tables as it takes. Names that don't fit are numbered, with a key."""
    title_width = min(max(map(len, [noun, *titles])), _MAX_ROOM_FOR_TITLES)
    room = (screen.width or _WIDTH_IN_A_PIPE) - _INDENT - title_width
    named = [Column(name, name, cells) for name, cells in cells_by_group.items()]
    numbered = [column._replace(head=f"({number})") for number, column in enumerate(named, 1)]
    tables = min(list(_split(named, room)), list(_split(numbered, room)), key=len)

    for position, columns in enumerate(tables):
        if position > 0:
            screen.line()
        for column in columns:
            if column.head != column.name:
                screen.line((f"{column.head} ", "dim"), column.name, indent=_INDENT)
        head = [noun, *(column.head for column in columns)]
        rows = zip(titles, *(column.cells for column in columns), strict=True)
        screen.table(head, rows, right=range(1, len(head)), indent=_INDENT)


def _split(columns: list[Column], room: int) -> Iterator[list[Column]]:
    """Deal columns, in order, into tables that fit."""
    table: list[Column] = []
    used = 0
    for column in columns:
        if table and used + column.width > room:
            yield table
            table = []
            used = 0
        table.append(column)
        used += column.width
    yield table
