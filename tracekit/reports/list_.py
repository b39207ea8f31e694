"""The `list` command's table, with a row for each run."""

from tracekit.core.run import Run
from tracekit.core.terminal import Screen, Span, verdict_span
from tracekit.core.text import duration, plural
from tracekit.grading.results import RunResult


def print_runs(screen: Screen, results: list[RunResult]) -> None:
    head = ("run", "verdict", "scenario", "trial", "model", "rounds", "calls", "time", "recording", "")
    screen.table(head, [_row(result) for result in results], right=(3, 5, 6, 7))


def _row(result: RunResult) -> list[Span]:
    run = result.run
    return [
        (run.short_id, "dim"),
        verdict_span(result.verdict),
        run.scenario,
        str(run.trial),
        run.model or "",
        str(run.model_calls),
        str(run.tool_calls),
        duration(run.seconds),
        run.recording,
        (_caveats(run), "unknown"),
    ]


def _caveats(run: Run) -> str:
    caveats = []
    if run.incomplete:
        caveats.append("incomplete")
    if run.gaps:
        caveats.append(plural(run.gaps, "gap"))
    return ", ".join(caveats)
