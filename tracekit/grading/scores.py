"""The scores of a grading: whether they say more than its verdicts, and which of them moved."""

from tracekit.grading.grading import Grading
from tracekit.grading.results import RunResult


def uses_scores(grading: Grading) -> bool:
    """Say whether some check gives a score of its own or has a weight. If none does, text leaves scores out."""
    return any(result.uses_scores for result in grading.covered)


def moved_scores(grading: Grading) -> list[RunResult]:
    """Return the selected runs whose score differs from that under the baseline graders, the greatest fall first."""
    if not grading.has_baseline:
        return []
    moved = [result for result in grading.selected if result.uses_scores and result.score_moved]
    return sorted(moved, key=lambda result: (result.score or 0) - (result.score_before or 0))
