"""What a reader must be told beside a grading's totals, in any format."""

from collections import Counter

from tracekit.core.text import plural
from tracekit.grading.totals import Grading


def warnings(grading: Grading) -> list[str]:
    found = []
    for run, mark in grading.broken_pins:
        pin = grading.pins[run.id]
        note = f" ({pin.note})" if pin.note else ""
        name = f"{run.title} {run.short_id}"
        found.append(f"{name} is pinned as {pin.verdict}{note}, but is now {mark.verdict or 'ungraded'}")
    for grader, near in grading.idle_graders if grading.catalog.runs else ():
        hint = f"; the nearest is {near!r}" if near else ""
        found.append(f"{grader.place}: scenario {', '.join(map(repr, grader.scenario))} matches no run{hint}")
    for what, runs in Counter(grading.stale.values()).items():
        found.append(f"{plural(runs, 'run')} stale: {what}; `tracekit run --stale` records it again")
    if not grading.selected:
        found.append(grading.selection.why_none(grading.catalog))
    elif not grading.graders.all:
        found.append("there are no graders; `tracekit init` writes one for each recorded scenario")
    return found


def left_out(older: int, stale: int) -> str:
    counts = [f"{count:,} {word}" for count, word in ((older, "older"), (stale, "stale")) if count]
    return f"{' and '.join(counts)} left out (--all takes them in)" if counts else ""
