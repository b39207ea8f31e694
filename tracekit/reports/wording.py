"""Phrases that several commands and formats share, so that a pass rate reads the same everywhere."""

from tracekit.core.text import percent, plural
from tracekit.grading.grading import Grading
from tracekit.reports.results import pass_interval


def fraction(grading: Grading) -> str:
    """Write the passes over the graded runs, as in "2/3"."""
    return f"{grading.passed:,}/{grading.total:,}"


def interval(grading: Grading, places: int = 0) -> str:
    """Write the 95% interval of the pass rate, as a range of percentages."""
    low, high = pass_interval(grading)
    return f"{percent(low, places).removesuffix('%')}–{percent(high, places)}"


def undecided(grading: Grading) -> str:
    """Count the runs that neither passed nor failed, as in "2 unknown, 1 error". Returns "" if there are none."""
    counts = []
    if grading.unknown:
        counts.append(f"{grading.unknown:,} unknown")
    if grading.errors:
        counts.append(plural(grading.errors, "error"))
    return ", ".join(counts)
