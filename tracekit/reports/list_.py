"""The `list` command's table, with a row for each run."""

from tracekit.core.run import Run
from tracekit.core.terminal import Screen, Span, verdict_span
from tracekit.core.text import duration, plural
from tracekit.grading.results import RunResult
from tracekit.store.tags import Tags


def print_runs(screen: Screen, results: list[RunResult], tags: Tags) -> None:
    head = ("run", "verdict", "scenario", "trial", "model", "rounds", "calls", "time", "recording", "")
    screen.table(head, [_row(result, tags) for result in results], right=(3, 5, 6, 7))


def _row(result: RunResult, tags: Tags) -> list[Span]:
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
        (_remarks(run, tags), "unknown"),
    ]


def _remarks(run: Run, tags: Tags) -> str:
    remarks = [f"#{name}" for name in tags.get(run.id, ())]
    if run.fork:
        remarks.append(run.fork.summary)
    if run.incomplete:
        remarks.append("incomplete")
    if run.gaps:
        remarks.append(plural(run.gaps, "gap"))
    return ", ".join(remarks)
