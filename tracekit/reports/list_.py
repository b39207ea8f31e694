"""The `list` command's table, with a row for each run."""

from tracekit.core.run import Run
from tracekit.core.terminal import Screen, Span, verdict_span
from tracekit.core.text import duration, plural
from tracekit.grading.grading import Grading
from tracekit.grading.results import RunResult


def print_runs(screen: Screen, grading: Grading) -> None:
    head = ("run", "verdict", "scenario", "trial", "model", "rounds", "calls", "time", "recording", "")
    screen.table(head, [_row(result, grading) for result in grading.selected], right=(3, 5, 6, 7))


def _row(result: RunResult, grading: Grading) -> list[Span]:
    run = result.run
    return [
        (run.short_id, "dim"),
        verdict_span(result.verdict),
        run.name,
        str(run.trial),
        run.model or "",
        str(run.model_calls),
        str(run.tool_calls),
        duration(run.seconds),
        run.recording,
        (_remarks(run, grading), "unknown"),
    ]


def _remarks(run: Run, grading: Grading) -> str:
    remarks = [f"#{name}" for name in grading.tags.get(run.id, ())]
    if run.id in grading.stale:
        remarks.append("stale")
    elif run.id in grading.older:
        remarks.append("older")
    if run.fork:
        remarks.append(run.fork.summary)
    if run.incomplete:
        remarks.append("incomplete")
    if run.gaps:
        remarks.append(plural(run.gaps, "gap"))
    return ", ".join(remarks)
