"""Phrases that several commands and formats share, so that a pass rate reads the same everywhere."""

from tracekit.core.scores import labelled_score, score_text
from tracekit.core.text import percent, plural
from tracekit.grading.grading import Grading
from tracekit.reports.results import mean_score, pass_interval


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


def mean_and_interval(grading: Grading) -> tuple[str, str]:
    """Write the mean score and its 95% interval. The interval also counts the runs that have no score, if any do."""
    mean = mean_score(grading)
    if mean is None:
        return score_text(None), ""
    span = f"{mean.low:.2f}–{mean.high:.2f}"
    unscored = grading.total - mean.runs
    return score_text(mean.mean), f"{span} ({unscored:,} with no score)" if unscored else span


def labelled_mean(grading: Grading) -> str:
    mean = mean_score(grading)
    return labelled_score(mean.mean if mean else None)
