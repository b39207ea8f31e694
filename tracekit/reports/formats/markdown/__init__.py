"""The Markdown format, in GitHub's dialect and sized for a comment on a pull request."""

from typing import BinaryIO

from tracekit.core.terminal import Span, print_some, verdict_span
from tracekit.grading import against_output, output
from tracekit.grading.causes_output import print_shared_causes
from tracekit.grading.grading import Grading
from tracekit.grading.results import RunResult
from tracekit.grading.scores import print_moved_scores
from tracekit.reports.compare.figures import Comparison
from tracekit.reports.compare.output import print_comparison
from tracekit.reports.formats.markdown.page import MarkdownPage
from tracekit.reports.report.figures import Report
from tracekit.reports.report.output import print_report
from tracekit.reports.timing.figures import Timing
from tracekit.reports.timing.output import print_timing

_MAX_ROWS = 30


def grade(grading: Grading, stream: BinaryIO) -> None:
    page = MarkdownPage()
    against_output.print_agent_changes(page, grading)
    title = output.flips_title(grading) if grading.has_baseline else "Verdicts"
    page.section((title, "bold"))
    _print_flips(page, grading)
    page.section(*output.totals(grading))
    output.print_warnings(page, grading)
    against_output.print_regressions(page, grading)
    against_output.print_rule_changes(page, grading)
    output.print_gates(page, grading)
    print_moved_scores(page, grading, _MAX_ROWS)
    output.print_changed_checks(page, grading)
    print_shared_causes(page, grading)
    if grading.passed < grading.total:
        with page.folded("Checks that don't pass"):
            output.print_failures(page, grading)
    stream.write(page.encoded())


def _print_flips(page: MarkdownPage, grading: Grading) -> None:
    def row(flip: RunResult) -> list[Span]:
        run = flip.run
        distinction = grading.selected_titles.distinction(run)
        return [
            verdict_span(flip.before),
            verdict_span(flip.verdict),
            f"{run.scenario} (older)" if run.id in grading.older else run.scenario,
            f"{run.trial} ({distinction})" if distinction else str(run.trial),
            run.short_id,
            flip.why_flipped,
            "; ".join(check.outcome.reason for check in output.blamed_checks(flip)),
        ]

    head = ("before", "after", "scenario", "trial", "run", "cause", "reason")
    print_some(page, head, grading.worst_flips_first, row, most=_MAX_ROWS)


def report(report: Report, stream: BinaryIO) -> None:
    page = MarkdownPage()
    print_report(page, report, _MAX_ROWS)
    stream.write(page.encoded())


def compare(comparison: Comparison, stream: BinaryIO) -> None:
    page = MarkdownPage()
    print_comparison(page, comparison, _MAX_ROWS)
    stream.write(page.encoded())


def timing(timing: Timing, stream: BinaryIO) -> None:
    page = MarkdownPage()
    print_timing(page, timing, _MAX_ROWS)
    stream.write(page.encoded())
