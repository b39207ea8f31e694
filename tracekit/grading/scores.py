"""The scores of a grading: whether they say more than its verdicts, which of them moved, and how that is printed."""

from tracekit.core.scores import score_text
from tracekit.core.terminal import Screen, Span, print_some
from tracekit.core.text import plural
from tracekit.grading.grading import Grading
from tracekit.grading.results import RunResult


def uses_scores(grading: Grading) -> bool:
    """Say whether some check gives a score of its own or has a weight. If none does, text leaves scores out."""
    return any(result.uses_scores for result in grading.covered)


def moved_scores(grading: Grading) -> list[RunResult]:
    """Return the selected runs whose score differs from that under the baseline graders, the greatest fall first."""
    if not grading.has_baseline:
        return []
    scored = [result for result in grading.selected if result.uses_scores or result.used_scores_before]
    moved = [result for result in scored if result.score_moved]
    return sorted(moved, key=lambda result: (result.score or 0) - (result.score_before or 0))


def print_moved_scores(screen: Screen, grading: Grading, max_rows: int) -> None:
    def row(result: RunResult) -> list[Span]:
        title = grading.selected_titles.of(result.run)
        why = ", ".join(f"{change.name} {change.how}" for change in result.changes if change.moves_score)
        return [
            score_text(result.score_before),
            (score_text(result.score), _style_of_move(result)),
            f"{title} (older)" if result.run.id in grading.older else title,
            (result.run.short_id, "dim"),
            (why, "note"),
        ]

    moved = moved_scores(grading)
    if moved:
        screen.section((f"{plural(len(moved), 'score')} moved{_move_of_mean(grading)}", "bold"))
        print_some(screen, ("before", "after", "run", "", "cause"), moved, row, most=max_rows, right=(0, 1))


def _style_of_move(result: RunResult) -> str:
    if result.score is None or result.score_before is None:
        return "unknown"
    return "pass" if result.score > result.score_before else "fail"


def _move_of_mean(grading: Grading) -> str:
    """Word the mean before and after, over the covered runs that have both scores. Returns "" if none has."""
    pairs = [
        (result.score_before, result.score)
        for result in grading.covered
        if result.score_before is not None and result.score is not None
    ]
    if not pairs:
        return ""
    before, after = (score_text(sum(scores) / len(scores)) for scores in zip(*pairs, strict=True))
    return f"; the mean of {plural(len(pairs), 'run')} went from {before} to {after}"


def mean_score_note(grading: Grading) -> str:
    """Word the mean score for the totals. Returns "" if the graders use no scores, or no run has one."""
    if not uses_scores(grading):
        return ""
    scores = [result.score for result in grading.covered if result.score is not None]
    if not scores:
        return ""
    note = f"mean score {score_text(sum(scores) / len(scores))}"
    return note if len(scores) == grading.total else f"{note} over the {len(scores):,} with one"
