"""The text format, for a terminal or a plain file.

Each function imports only its own command's code, since start-up is most of a re-grade.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, BinaryIO

from tracekit.core.terminal import screen_on
from tracekit.grading.grading import Grading

if TYPE_CHECKING:
    from tracekit.reports.compare.figures import Comparison
    from tracekit.reports.report.figures import Report
    from tracekit.reports.timing.figures import Timing


def grade(grading: Grading, stream: BinaryIO) -> None:
    from tracekit.grading.output import print_grading

    with screen_on(stream) as screen:
        print_grading(screen, grading)


def report(report: Report, stream: BinaryIO) -> None:
    from tracekit.reports.report.output import print_report

    with screen_on(stream) as screen:
        print_report(screen, report)


def compare(comparison: Comparison, stream: BinaryIO) -> None:
    from tracekit.reports.compare.output import print_comparison

    with screen_on(stream) as screen:
        print_comparison(screen, comparison)


def timing(timing: Timing, stream: BinaryIO) -> None:
    from tracekit.reports.timing.output import print_timing

    with screen_on(stream) as screen:
        print_timing(screen, timing)
