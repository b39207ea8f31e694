"""What a recorder says when it ends."""

import shlex

from tracekit.core.run import UNLABELLED
from tracekit.core.spending import spending
from tracekit.core.terminal import Screen
from tracekit.core.text import duration, plural
from tracekit.grading.output import print_failures, run_spans, totals
from tracekit.record.commands import Finished
from tracekit.record.recording import Recorded

_NOTHING_CAME = (
    "Nothing came through the proxy. Most likely the client sets its own base URL and ignores "
    "OPENAI_BASE_URL, ANTHROPIC_BASE_URL and the like, or a .env file overrides them. Try --intercept."
)


def print_recorded(screen: Screen, recorded: Recorded) -> None:
    runs, grading = recorded.runs, recorded.grading
    if not recorded.was_reached:
        failed_early = f"Nothing came through the proxy: the command exited with {recorded.exit_status} first."
        screen.line((failed_early if recorded.exit_status else _NOTHING_CAME, "unknown"))
    if runs:
        others = recorded.exchanges - sum(run.model_calls for run in runs)
        words = [*spending(runs), *[plural(others, "other exchange")] * (others > 0)]
        screen.line((f"Recorded {plural(len(runs), 'run')}", "bold"), f" as {recorded.name}: {' · '.join(words)}")
    for run in [run for run in runs if run.incomplete][:5]:
        screen.line(*run_spans(run), (f"  incomplete: {run.incomplete}", "unknown"), indent=2)
    if recorded.faults:
        screen.line(
            (
                f"{plural(recorded.faults, 'record')} could not be stored; the runs that lack them are incomplete.",
                "fail",
            )
        )
    is_useless = bool(runs) and not any(run.complete or run.model_calls for run in runs)
    if grading and grading.summary.runs:
        if not is_useless:
            print_failures(screen, grading, max_groups=3)
        screen.section(*totals(grading))
    if is_useless and any(run.scenario != UNLABELLED for run in runs):
        undo = shlex.join(["tracekit", "prune", "--recording", recorded.name])
        screen.line((f"`grade` and `replay` use a scenario's latest recording; `{undo}` deletes this one.", "dim"))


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
