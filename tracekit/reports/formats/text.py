"""For a terminal, or a plain file. Each command loads only its own, since start-up is most of a re-grade."""

from collections.abc import Callable
from importlib import import_module
from typing import BinaryIO

from tracekit.reports.terminal.screen import screen_on


def _printing(module: str, function: str) -> Callable[[object, BinaryIO], None]:
    def write(result: object, stream: BinaryIO) -> None:
        with screen_on(stream) as screen:
            getattr(import_module(f"tracekit.reports.terminal.{module}"), function)(screen, result)

    return write


grade = _printing("grade_text", "print_grading")
report = _printing("report_text", "print_report")
compare = _printing("compare_text", "print_comparison")
timing = _printing("timing_text", "print_timing")
