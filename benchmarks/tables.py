"""The rows that the benchmarks yield, and printing them as Markdown tables."""

import traceback
from typing import NamedTuple


class Row(NamedTuple):
    """One line of a table. Rows that follow each other and have the same columns share a table."""

    columns: tuple[str, ...]
    cells: tuple[str, ...]


class Failure(NamedTuple):
    """Stands in place of rows that could not be measured."""

    what: str
    traceback: str

    @classmethod
    def current(cls, what):
        """Describe the exception that is being handled."""
        return cls(what, traceback.format_exc())


def attempt(what, measure_row, *arguments):
    """Return a row or its failure, so that a part can go on to its next row."""
    try:
        return measure_row(*arguments)
    except Exception:
        return Failure.current(what)


def figure(what, measured):
    return Row(("what", "measured"), (what, measured))


def ratio(what, ours, theirs, unit="s"):
    return figure(what, f"{ours / theirs:.2f}x ({ours:.3g} {unit} against {theirs:.3g} {unit})")


def memory(what, megabytes):
    return figure(what, f"{megabytes:.0f} MB")


class Page:
    """Prints rows, with a heading before each new topic and a header before each new table."""

    def __init__(self):
        self._topic = None
        self._columns = None

    def print_row(self, topic, row):
        if topic != self._topic:
            if self._topic is not None:
                print()
            print(f"## {topic}")
            self._topic = topic
            self._columns = None
        if row.columns != self._columns:
            print()
            print(_line(row.columns))
            print("|---" * len(row.columns) + "|")
            self._columns = row.columns
        print(_line(row.cells), flush=True)


def _line(cells):
    return f"| {' | '.join(cells)} |"
