"""What a recording prints as its trials finish, and when it ends."""

import shlex
from collections.abc import Iterable

from tracekit.core.run import UNLABELLED
from tracekit.core.spending import spending
from tracekit.core.terminal import Screen, Span
from tracekit.core.text import duration, plural
from tracekit.core.workspace import Verification
from tracekit.grading.gap_summary import GapSummary, print_gaps
from tracekit.grading.output import print_failures, run_spans, totals
from tracekit.record.launcher import FinishedTrial, RecordingSummary

_MAX_INCOMPLETE_RUNS = 5
_MAX_FAILURE_GROUPS = 3
_NOTHING_CAME = (
    "Nothing came through the proxy. Most likely the client sets its own base URL and ignores "
    "OPENAI_BASE_URL, ANTHROPIC_BASE_URL and the like, or a .env file overrides them. Try --intercept."
)


def print_recording(screen: Screen, recording: RecordingSummary) -> None:
    _print_what_was_stored(screen, recording)

    runs = recording.runs
    print_gaps(screen, GapSummary.of_runs(runs, recording.catalog))

    is_useless = bool(runs) and not any(run.complete or run.model_calls for run in runs)
    if recording.grading and recording.grading.total:
        if not is_useless:
            print_failures(screen, recording.grading, max_groups=_MAX_FAILURE_GROUPS)
        screen.section(*totals(recording.grading))
    if is_useless and any(run.scenario != UNLABELLED for run in runs):
        undo = shlex.join(["tracekit", "prune", "--recording", recording.name])
        screen.line((f"`grade` and `replay` use a scenario's latest recording; `{undo}` deletes this one.", "dim"))


def _print_what_was_stored(screen: Screen, recording: RecordingSummary) -> None:
    if not recording.was_reached:
        failed_early = f"Nothing came through the proxy: the command exited with {recording.exit_status} first."
        screen.line((failed_early if recording.exit_status else _NOTHING_CAME, "unknown"))

    runs = recording.runs
    if runs:
        figures = list(spending(runs))
        other_exchanges = recording.exchanges - sum(run.model_calls for run in runs)
        if other_exchanges > 0:
            figures.append(plural(other_exchanges, "other exchange"))
        screen.line((f"Recorded {plural(len(runs), 'run')}", "bold"), f" as {recording.name}: {' · '.join(figures)}")

    incomplete = [run for run in runs if run.incomplete]
    for run in incomplete[:_MAX_INCOMPLETE_RUNS]:
        screen.line(*run_spans(run), (f"  incomplete: {run.incomplete}", "unknown"), indent=2)
    if recording.faults:
        lost = plural(recording.faults, "record")
        screen.line((f"{lost} could not be stored; the runs that lack them are incomplete.", "fail"))


class TrialPrinter:
    """Prints a numbered line for each trial that finishes."""

    def __init__(self, screen: Screen, total: int) -> None:
        self._screen = screen
        self._total = total
        self._done = 0

    def __call__(self, trial: FinishedTrial) -> None:
        self._done += 1
        width = len(str(self._total))
        self._screen.line(
            (f"[{self._done:>{width}}/{self._total}] ", "dim"),
            trial.title,
            (f" {duration(trial.seconds)}", "dim"),
            (f"  {trial.failure}" if trial.failure else "", "unknown"),
            *(["  ", verifier_span(trial.verification)] if trial.verification else []),
        )


def print_verifications(screen: Screen, verifications: Iterable[tuple[str, Verification]]) -> None:
    """Print a line for each trial's verifier, with the last words of one that didn't pass."""
    for title, verification in verifications:
        last_line = verification.last_line if verification.verdict != "pass" else ""
        screen.line(f"{title}  ", verifier_span(verification), (f"  {last_line}" if last_line else "", "dim"))


def verifier_span(verification: Verification) -> Span:
    return f"the verifier {verification.summary}", verification.verdict
