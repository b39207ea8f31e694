"""GitHub's Markdown, sized for a comment on a pull request."""

from typing import BinaryIO

from tracekit.core.terminal import Span, print_some, verdict_span
from tracekit.grading import output
from tracekit.grading.grading import Grading
from tracekit.grading.results import RunResult
from tracekit.reports.comparison import Comparison
from tracekit.reports.formats.markdown.page import MarkdownPage
from tracekit.reports.report import Report
from tracekit.reports.terminal.compare_text import print_comparison
from tracekit.reports.terminal.report_text import print_report
from tracekit.reports.terminal.timing_text import print_timing
from tracekit.reports.timing import Timing

_MAX_ROWS = 30


def grade(grading: Grading, stream: BinaryIO) -> None:
    page = MarkdownPage()
    has_earlier = grading.evaluator.baseline is not None
    page.section((output.flips_title(grading) if has_earlier else "Verdicts", "bold"))
    head = ("before", "after", "scenario", "trial", "run", "cause", "reason")
    print_some(page, head, grading.worst_flips_first, lambda one: _flip(grading, one), _MAX_ROWS)
    page.section(*output.totals(grading))
    output.print_warnings(page, grading)
    output.print_gates(page, grading)
    output.print_changed_checks(page, grading)
    if grading.summary.passed < grading.summary.runs:
        with page.folded("Checks that don't pass"):
            output.print_failures(page, grading)
    stream.write(page.finished())


def _flip(grading: Grading, flip: RunResult) -> list[Span]:
    run, mark = flip
    blamed = {change.name for change in mark.deciding_changes}
    unmet = [one for one in grading.results.checks(run) if one.mark.verdict != "pass" and one.mark.name in blamed]
    return [
        verdict_span(mark.before),
        verdict_span(mark.verdict),
        run.scenario + " (older)" * (run.id in grading.older),
        str(run.trial),
        run.short_id,
        mark.why_flipped,
        "; ".join(one.outcome.reason for one in unmet),
    ]


def report(found: Report, stream: BinaryIO) -> None:
    print_report(page := MarkdownPage(), found, _MAX_ROWS)
    stream.write(page.finished())


def compare(found: Comparison, stream: BinaryIO) -> None:
    print_comparison(page := MarkdownPage(), found, _MAX_ROWS)
    stream.write(page.finished())


def timing(found: Timing, stream: BinaryIO) -> None:
    print_timing(page := MarkdownPage(), found, _MAX_ROWS)
    stream.write(page.finished())
