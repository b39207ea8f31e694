"""The two replies of each scenario that changed, as text."""

from tracekit.core.scores import labelled_score
from tracekit.core.terminal import Screen, Span, verdict_span
from tracekit.core.text import clip, shared_length
from tracekit.grading.reasons_output import brief_reason
from tracekit.grading.results import RunResult
from tracekit.reports.compare.cases import ChangedCase, read_replies
from tracekit.reports.compare.figures import Comparison

_MAX_CASES = 10
_MAX_CHECKS = 2
_REPLY_CHARS = 240
_QUESTION_CHARS = 160
_CHARS_BEFORE_DIFFERENCE = 40


def print_changed_cases(screen: Screen, comparison: Comparison) -> None:
    cases = comparison.cases[:_MAX_CASES]
    if not cases:
        return
    dialogues = read_replies(cases, comparison.a.catalog)
    screen.section(("Replies where it changed", "bold"))
    for case in cases:
        a = dialogues[case.a.run.id]
        b = dialogues[case.b.run.id]
        question = f"  {clip(b.question, _QUESTION_CHARS)}" if b.question and b.question == a.question else ""
        screen.line((case_title(case, comparison), "note"), (question, "dim"), indent=2)
        start = start_of_excerpts(a.reply, b.reply, length=_REPLY_CHARS, context=_CHARS_BEFORE_DIFFERENCE)
        _print_side(screen, "A", case.a, _excerpt(a.reply, start), comparison)
        is_same = b.reply and b.reply == a.reply
        _print_side(screen, "B", case.b, ("the same reply", "dim") if is_same else _excerpt(b.reply, start), comparison)
    screen.rest(len(comparison.cases) - len(cases))


def case_title(case: ChangedCase, comparison: Comparison) -> str:
    scenario, models = case.stratum.subject
    return f"{scenario} ({models.b})" if models.b and len(comparison.changes.models) > 1 else scenario


def start_of_excerpts(a: str, b: str, *, length: int, context: int) -> int:
    """Return the offset from which to quote `length` characters of two replies, so that their first difference shows.

    If the start has to be skipped, `context` characters are kept before the difference.
    """
    shared = shared_length(a, b)
    is_hidden = a != b and shared > length - context
    return shared - context if is_hidden else 0


def _excerpt(reply: str, start: int) -> Span:
    if not reply:
        return "nothing was said", "dim"
    return clip(f"…{reply[start:]}" if start else reply, _REPLY_CHARS)


def _print_side(screen: Screen, letter: str, result: RunResult, reply: Span, comparison: Comparison) -> None:
    score = f"  {labelled_score(result.score)}" if comparison.uses_scores else ""
    run_id = (f"  {result.run.short_id}", "dim")
    screen.line((f"{letter} ", "dim"), verdict_span(result.verdict), score, run_id, "  ", reply, indent=4)
    for check in [check for check in result.checks if check.verdict != "pass"][:_MAX_CHECKS]:
        screen.line((f"{check.name}: {brief_reason(check.outcome.reason)}", "dim"), indent=8)
