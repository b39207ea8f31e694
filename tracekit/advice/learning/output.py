"""The text output of `init --from-passing`."""

from tracekit.advice.learning.graders import Learning, SkipReason
from tracekit.core.grouping import grouped
from tracekit.core.terminal import Screen
from tracekit.core.text import plural, some_of

_REASONS: dict[SkipReason, str] = {
    "has a grader": "already has a grader",
    "no passing run": "no passing run is known",
    "no whole passing run": "every passing run is incomplete or has a gap",
    "nothing separates": "nothing separates the passing runs from the failing ones",
    "nothing shared": "the passing runs share no call or value, and no failing run is known",
    "unwritable": "what the passing runs share can't be written in a grader",
}


def print_learning(screen: Screen, learning: Learning) -> None:
    """Say what was skipped and why, and what the written graders let through."""
    for reason, scenarios in grouped(learning.skipped, learning.skipped.__getitem__).items():
        screen.line(f"Skipped {some_of(scenarios)}: {_REASONS[reason]}.")
    if learning.left_out:
        runs = [run.title_and_id for run in learning.left_out]
        screen.line(f"Left out {some_of(runs)}: a run that is incomplete or has a gap may hide what it did.")

    missed = [run.title_and_id for grader in learning.graders.values() for run in grader.missed]
    if missed:
        screen.line(("No learnt check fails ", "unknown"), f"{some_of(missed)}, which ought to fail.")
    silent = [scenario for scenario, grader in learning.graders.items() if grader.passes_silence]
    if silent:
        screen.line(("A silent agent would pass ", "unknown"), f"{some_of(silent)}, since a passing run has no reply.")

    if learning.graders:
        screen.line(f"{plural(len(learning.graders), 'grader')} learnt. Review each, then run `tracekit grade`.")
    elif learning.skipped:
        screen.line("Nothing was written.")
