"""Time budgets, drift, critical paths and phases as text, for the terminal or for Markdown."""

from collections import Counter
from math import inf

from tracekit.core.grouping import grouped
from tracekit.core.run import Run
from tracekit.core.terminal import Screen, Span, print_some
from tracekit.core.text import duration, percent, plural, some_of
from tracekit.grading.output import left_out_note, print_warnings
from tracekit.reports.timing.figures import RecordingTime, RunPhases, ScenarioTime, Timing
from tracekit.reports.timing.headroom import ENOUGH_RUNS, OVER_ABOVE, Headroom
from tracekit.reports.timing.phases import TimeSpent

_NO_BUDGET = "no budget"
# The totals list the statuses in this order.
_STATUS_STYLES = {"ok": "pass", "warn": "unknown", "over": "fail", "unknown": "unknown", _NO_BUDGET: "dim"}
# For each field of `TimeSpent`: the title and the style of its column.
_PHASE_COLUMNS = {
    "model": ("model", ""),
    "first_token": ("to first token", "dim"),
    "generating": ("generating", "dim"),
    "tool": ("tools", ""),
    "idle": ("idle", ""),
}
_MAX_TRIAL_COLUMNS = 4
_MAX_RECORDINGS = 3
_MAX_PATH_RUNS = 8
_MAX_WITHOUT_BUDGET = 10


def print_timing(screen: Screen, timing: Timing, max_rows: int = 40) -> None:
    """Print a timing, with at most `max_rows` rows in a table."""
    if timing.scenarios:
        _print_budgets(screen, timing.scenarios, max_rows)
        _print_drift(screen, timing.scenarios, max_rows)
        longest_first = sorted(timing.recordings, key=lambda recording: -(recording.summed_s or 0))
        for recording in longest_first[:_MAX_RECORDINGS]:
            _print_critical_path(screen, recording)
        screen.rest(len(timing.recordings) - _MAX_RECORDINGS)
        _print_phases(screen, timing, max_rows)
    print_warnings(screen, timing.grading)
    screen.section(*_totals(timing))


def _totals(timing: Timing) -> list[Span]:
    spans: list[Span] = [(plural(len(timing.scenarios), "scenario"), "bold")]
    counts = Counter(map(_status, timing.scenarios))
    separator = ": "
    for status, style in _STATUS_STYLES.items():
        if counts[status]:
            words = "with no budget" if status == _NO_BUDGET else status
            spans += [separator, (f"{counts[status]:,} {words}", style)]
            separator = ", "
    left_out = left_out_note(timing.grading)
    if left_out:
        spans.append((f" · {left_out}", "dim"))
    if timing.scenarios and not timing.recordings:
        spans.append((" · no run shows how long it took", "dim"))
    return spans


def _seconds(seconds: float | None) -> str:
    """Write a time in seconds however long it is, since budgets are written in seconds."""
    if seconds is None:
        return ""
    places = 2 if seconds < 10 else 1
    return f"{seconds:,.{places}f}s"


def _wall_and_summed(wall_s: float | None, summed_s: float | None) -> str:
    wall = "wall time not known" if wall_s is None else f"{duration(wall_s)} wall time"
    return f"{wall}, {duration(summed_s)} summed"


# Budgets and drift


def _status(scenario: ScenarioTime) -> str:
    headroom = scenario.headroom
    if headroom.status == "ok" and headroom.tightest.budget is None:
        return _NO_BUDGET
    return headroom.status or "unknown"


def _print_budgets(screen: Screen, scenarios: list[ScenarioTime], max_rows: int) -> None:
    screen.section(("The slowest run against its budget", "bold"))
    with_budget = sum(_status(scenario) != _NO_BUDGET for scenario in scenarios)
    max_rows = min(max_rows, with_budget + _MAX_WITHOUT_BUDGET)
    head = ("scenario", "runs", "slowest", "budget", "used", "status", "run", "")
    print_some(screen, head, sorted(scenarios, key=_urgency), _budget_row, most=max_rows, right=(1, 2, 3, 4))


def _urgency(scenario: ScenarioTime) -> tuple[bool, float, float]:
    """Sort `over` first, then by the share of the budget used (or else by unmeasured runs), and then by time."""
    headroom = scenario.headroom
    use = headroom.tightest
    return headroom.status != "over", -(use.share or headroom.unmeasured), -(use.seconds or 0)


def _budget_row(scenario: ScenarioTime) -> list[Span]:
    use = scenario.headroom.tightest
    status = _status(scenario)
    return [
        scenario.name,
        f"{len(scenario.runs):,}",
        _seconds(use.seconds),
        "" if use.budget is None else f"{use.budget:,g}s",
        _share_used(use.share),
        (status, _STATUS_STYLES[status]),
        ("" if use.seconds is None else use.run.short_id, "dim"),
        (", ".join(_budget_notes(scenario.headroom)), "note"),
    ]


def _share_used(share: float | None) -> str:
    if share is None:
        return ""
    return "∞" if share == inf else percent(share)


def _budget_notes(headroom: Headroom) -> list[str]:
    notes = []
    if headroom.tightest.scope:
        notes.append(headroom.tightest.scope)
    if headroom.status == "over" and not headroom.fails:
        notes.append("known gap")
    if headroom.status == "warn" and (headroom.tightest.share or 0) > OVER_ABOVE:
        notes.append(f"fewer than {ENOUGH_RUNS} runs")
    if headroom.unmeasured:
        notes.append(f"{headroom.unmeasured:,} not measured")
    return notes


def _print_drift(screen: Screen, scenarios: list[ScenarioTime], max_rows: int) -> None:
    drifts = {scenario.name: scenario.drift for scenario in scenarios if scenario.drift}

    def row(name: str) -> list[Span]:
        before, now = drifts[name]
        ratio = f"{now / before:.1f}×" if before else ""
        return [name, _seconds(before), _seconds(now), (ratio, "unknown" if now > before else "pass")]

    if drifts:
        screen.section(("Drifted from earlier recordings", "bold"))
        most_slowed_first = sorted(drifts, key=lambda name: drifts[name].before - drifts[name].now)
        head = ("scenario", "median before", "median now", "")
        print_some(screen, head, most_slowed_first, row, most=max_rows, right=(1, 2, 3))


# Critical paths


def _print_critical_path(screen: Screen, recording: RecordingTime) -> None:
    path = recording.critical_path
    path_started_at = path[0].started_at

    def row(run: Run) -> list[Span]:
        began = ""
        if run.started_at is not None and path_started_at is not None:
            began = _seconds(run.started_at - path_started_at)
        return [run.title, (began, "dim"), _seconds(run.seconds), (run.short_id, "dim")]

    length = f"{plural(len(path), 'run')}, {duration(sum(run.seconds or 0 for run in path))}"
    screen.section((f"Critical path of {recording.name}: {length}", "bold"))
    times = _wall_and_summed(recording.wall_s, recording.summed_s)
    screen.line((f"Of {plural(recording.runs, 'run')}: {times}", "dim"))

    slowest_first = sorted(path, key=lambda run: -(run.seconds or 0))
    shown_ids = {run.id for run in slowest_first[:_MAX_PATH_RUNS]}
    shown = [run for run in path if run.id in shown_ids]
    print_some(screen, ("", "began", "took", "run"), shown, row, most=_MAX_PATH_RUNS, right=(1, 2))
    if len(path) > _MAX_PATH_RUNS:
        screen.line((f"and {plural(len(path) - _MAX_PATH_RUNS, 'quicker run')}", "dim"), indent=2)


# Phases


def _print_phases(screen: Screen, timing: Timing, max_rows: int) -> None:
    timed_trials = grouped((trial for trial in timing.phases if trial.phases), lambda trial: trial.run.scenario)
    timed_scenarios = [scenario for scenario in timing.scenarios if scenario.name in timed_trials]
    for scenario in timed_scenarios[:max_rows]:
        trials = sorted(timed_trials[scenario.name], key=lambda trial: trial.run.trial)
        screen.section((f"Where the time went in {scenario.name}", "bold"))
        if len(trials) > 1:
            times = _wall_and_summed(scenario.wall_s, scenario.summed_s)
            screen.line((f"{plural(len(trials), 'trial')}: {times}", "dim"))
        _print_phase_table(screen, trials, max_rows)
    screen.rest(len(timed_scenarios) - max_rows)

    untimed = list(dict.fromkeys(trial.run.scenario for trial in timing.phases if not trial.phases))
    if untimed:
        screen.section((f"No phases for runs whose model calls weren't timed: {some_of(untimed)}", "dim"))


def _print_phase_table(screen: Screen, trials: list[RunPhases], max_rows: int) -> None:
    """Print a row for each phase and one for the total. If the trials are few, each has a column."""
    trials_with_column = trials if 1 < len(trials) <= _MAX_TRIAL_COLUMNS else []

    def row(phase: str | None) -> list[Span]:
        cells: list[Span] = [phase or ("total", "bold")]
        for trial in trials_with_column:
            times = _times_in(phase, trial)
            cells.append(_seconds(sum(spent.seconds for spent in times)) if times else "–")
        cells.append((_mean(trials, phase, "seconds"), "bold"))
        for field, (_, style) in _PHASE_COLUMNS.items():
            cells.append((_mean(trials, phase, field), style))
        return cells

    head = [""]
    head += [f"trial {trial.run.trial}" for trial in trials_with_column]
    head.append("mean" if len(trials) > 1 else "time")
    head += [title for title, _ in _PHASE_COLUMNS.values()]

    # The trial that went through the most phases knows their order best.
    most_phases_first = sorted(trials, key=lambda trial: -len(trial.phases))
    phases = list(dict.fromkeys(phase for trial in most_phases_first for phase in trial.phases))
    phases_and_total = [*phases[:max_rows], None]
    print_some(screen, head, phases_and_total, row, most=len(phases_and_total), right=range(1, len(head)))
    screen.rest(len(phases) - max_rows)


def _times_in(phase: str | None, trial: RunPhases) -> list[TimeSpent]:
    """Return a trial's time in one phase, if it went through it, or in every phase if `phase` is None."""
    return [spent for name, spent in trial.phases.items() if phase is None or name == phase]


def _mean(trials: list[RunPhases], phase: str | None, field: str) -> str:
    """Write the mean over the trials of one field of `TimeSpent`. Returns "" if no trial has it."""
    values = [getattr(spent, field) for trial in trials for spent in _times_in(phase, trial)]
    known = [value for value in values if value is not None]
    return _seconds(sum(known) / len(trials)) if known else ""
