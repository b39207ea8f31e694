"""A line for each trial, as it ends."""

from tracekit.model.text import duration
from tracekit.proxy.command import Finished
from tracekit.reports.terminal.screen import Screen


class TrialPrinter:
    def __init__(self, screen: Screen, total: int) -> None:
        self._screen, self._total, self._done = screen, total, 0

    def __call__(self, trial: Finished) -> None:
        self._done += 1
        self._screen.line(
            (f"[{self._done:>{len(str(self._total))}}/{self._total}] ", "dim"),
            trial.title,
            (f" {duration(trial.seconds)}", "dim"),
            (f"  {trial.problem}" if trial.problem else "", "unknown"),
        )
