"""For a terminal, or a plain file. Each command loads only its own, since start-up is most of a re-grade."""

from __future__ import annotations

from typing import TYPE_CHECKING, BinaryIO

from tracekit.core.terminal import screen_on
from tracekit.grading.grading import Grading

if TYPE_CHECKING:
    from tracekit.reports.comparison import Comparison
    from tracekit.reports.report import Report
    from tracekit.reports.timing import Timing


def grade(grading: Grading, stream: BinaryIO) -> None:
    from tracekit.grading.output import print_grading

    with screen_on(stream) as screen:
        print_grading(screen, grading)


def report(found: Report, stream: BinaryIO) -> None:
    from tracekit.reports.terminal.report_text import print_report

    with screen_on(stream) as screen:
        print_report(screen, found)


def compare(found: Comparison, stream: BinaryIO) -> None:
    from tracekit.reports.terminal.compare_text import print_comparison

    with screen_on(stream) as screen:
        print_comparison(screen, found)


def timing(found: Timing, stream: BinaryIO) -> None:
    from tracekit.reports.terminal.timing_text import print_timing

    with screen_on(stream) as screen:
        print_timing(screen, found)
