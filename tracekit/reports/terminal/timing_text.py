"""Time budgets and phases, for the terminal or as Markdown."""

from collections import Counter
from math import inf

from tracekit.core.grouping import grouped
from tracekit.core.run import Run
from tracekit.core.terminal import Screen, Span, print_some
from tracekit.core.text import duration, percent, plural
from tracekit.grading import output
from tracekit.grading import output as notices
from tracekit.reports.timing import RecordingTime, RunPhases, ScenarioTime, Timing
from tracekit.reports.timing.headroom import ENOUGH_RUNS, OVER_ABOVE
from tracekit.reports.timing.phases import Spent
from tracekit.reports.wording import some_of

_STYLES = {"ok": "pass", "warn": "unknown", "over": "fail", "unknown": "unknown", "no budget": "dim"}
_PARTS = {
    "model": "model",
    "first_token": "to first token",
    "generating": "generating",
    "tool": "tools",
    "idle": "idle",
}
_TRIALS_ACROSS, _MAX_RECORDINGS, _MAX_PATH, _MAX_UNBUDGETED = 4, 3, 8, 10


def print_timing(screen: Screen, timing: Timing, most: int = 40) -> None:
    if timing.scenarios:
        _print_budgets(screen, timing, most)
        _print_drift(screen, timing, most)
        for recording in sorted(timing.recordings, key=lambda one: -(one.summed_s or 0))[:_MAX_RECORDINGS]:
            _print_critical_path(screen, recording)
        screen.rest(len(timing.recordings) - _MAX_RECORDINGS)
        _print_phases(screen, timing, most)
    output.print_warnings(screen, timing.grading)
    statuses = Counter(map(_status, timing.scenarios))
    spans: list[Span] = [(plural(len(timing.scenarios), "scenario"), "bold")]
    for position, status in enumerate(status for status in _STYLES if statuses[status]):
        word = "with no budget" if status == "no budget" else status
        spans += [", " if position else ": ", (f"{statuses[status]:,} {word}", _STYLES[status])]
    notes = [notices.left_out_note(timing.grading)]
    notes += ["no run shows how long it took"] * bool(timing.scenarios and not timing.recordings)
    screen.section(*spans, *((f" · {note}", "dim") for note in notes if note))


def _seconds(seconds: float | None) -> str:
    """Not in minutes, since budgets are written in seconds."""
    return "" if seconds is None else f"{seconds:,.{2 if seconds < 10 else 1}f}s"


def _status(scenario: ScenarioTime) -> str:
    status = scenario.headroom.status or "unknown"
    return "no budget" if status == "ok" and scenario.headroom.tightest.budget is None else status


def _print_budgets(screen: Screen, timing: Timing, most: int) -> None:
    def row(one: ScenarioTime) -> list[Span]:
        use, status, share = one.headroom.tightest, _status(one), one.headroom.tightest.share or 0
        notes = [
            use.part,
            "known gap" * (status == "over" and not one.headroom.fails),
            f"fewer than {ENOUGH_RUNS} runs" * (status == "warn" and share > OVER_ABOVE),
            f"{one.headroom.unmeasured:,} not measured" * bool(one.headroom.unmeasured),
        ]
        return [
            one.name,
            f"{len(one.runs):,}",
            _seconds(use.seconds),
            "" if use.budget is None else f"{use.budget:,g}s",
            "" if use.share is None else "∞" if share == inf else percent(share),
            (status, _STYLES[status]),
            (use.run.short_id * (use.seconds is not None), "dim"),
            (", ".join(filter(None, notes)), "note"),
        ]

    def urgency(one: ScenarioTime) -> tuple[bool, float, float]:
        use = one.headroom.tightest
        return one.headroom.status != "over", -(use.share or one.headroom.unmeasured), -(use.seconds or 0)

    screen.section(("The slowest run against its budget", "bold"))
    head = ("scenario", "runs", "slowest", "budget", "used", "status", "run", "")
    budgeted = sum(_status(one) != "no budget" for one in timing.scenarios)
    most = min(most, budgeted + _MAX_UNBUDGETED)
    print_some(screen, head, sorted(timing.scenarios, key=urgency), row, most, (1, 2, 3, 4))


def _print_drift(screen: Screen, timing: Timing, most: int) -> None:
    drifted = {one.name: one.drift for one in timing.scenarios if one.drift}

    def row(name: str) -> list[Span]:
        before, now = drifted[name]
        ratio = f"{now / before:.1f}×" if before else ""
        return [name, _seconds(before), _seconds(now), (ratio, "unknown" if now > before else "pass")]

    if drifted:
        screen.section(("Drifted from earlier recordings", "bold"))
        names = sorted(drifted, key=lambda name: drifted[name].before - drifted[name].now)
        print_some(screen, ("scenario", "median before", "median now", ""), names, row, most, (1, 2, 3))


def _times(wall: float | None, summed: float | None) -> str:
    on_the_clock = "wall time not known" if wall is None else f"{duration(wall)} wall time"
    return f"{on_the_clock}, {duration(summed)} summed"


def _print_critical_path(screen: Screen, recording: RecordingTime) -> None:
    def row(run: Run) -> list[Span]:
        began = _seconds(run.started_at - start) if run.started_at is not None and start is not None else ""
        return [run.title, (began, "dim"), _seconds(run.seconds), (run.short_id, "dim")]

    path, start = recording.critical_path, recording.critical_path[0].started_at
    length = f"{plural(len(path), 'run')}, {duration(sum(run.seconds or 0 for run in path))}"
    screen.section((f"Critical path of {recording.name}: {length}", "bold"))
    screen.line((f"Of {plural(recording.runs, 'run')}: {_times(recording.wall_s, recording.summed_s)}", "dim"))
    slowest = {run.id for run in sorted(path, key=lambda run: -(run.seconds or 0))[:_MAX_PATH]}
    print_some(screen, ("", "began", "took", "run"), [run for run in path if run.id in slowest], row, _MAX_PATH, (1, 2))
    if len(path) > _MAX_PATH:
        screen.line((f"and {plural(len(path) - _MAX_PATH, 'quicker run')}", "dim"), indent=2)


def _print_phases(screen: Screen, timing: Timing, most: int) -> None:
    timed = grouped((one for one in timing.phases if one.phases), lambda one: one.run.scenario)
    for scenario in [one for one in timing.scenarios if one.name in timed][:most]:
        trials = sorted(timed[scenario.name], key=lambda one: one.run.trial)
        screen.section((f"Where the time went in {scenario.name}", "bold"))
        if len(trials) > 1:
            screen.line((f"{plural(len(trials), 'trial')}: {_times(scenario.wall_s, scenario.summed_s)}", "dim"))
        _print_phase_table(screen, trials, most)
    screen.rest(len(timed) - most)
    if untimed := list(dict.fromkeys(one.run.scenario for one in timing.phases if not one.phases)):
        screen.section((f"No phases for runs whose model calls weren't timed: {some_of(untimed)}", "dim"))


def _print_phase_table(screen: Screen, trials: list[RunPhases], most: int) -> None:
    across = trials if 1 < len(trials) <= _TRIALS_ACROSS else []

    def row(name: str | None) -> list[Span]:
        def within(trial: RunPhases) -> list[Spent]:
            return [spent for phase, spent in trial.phases.items() if name in (phase, None)]

        def mean(part: str) -> str:
            known = [value for one in trials for spent in within(one) if (value := getattr(spent, part)) is not None]
            return _seconds(sum(known) / len(trials)) if known else ""

        each = [_seconds(sum(spent.seconds for spent in within(one))) if within(one) else "–" for one in across]
        parts: list[Span] = [(mean(part), "dim" * (part in ("first_token", "generating"))) for part in _PARTS]
        return [name or ("total", "bold"), *each, (mean("seconds"), "bold"), *parts]

    # The trial that went through the most phases knows their order best.
    names = list(dict.fromkeys(name for one in sorted(trials, key=lambda one: -len(one.phases)) for name in one.phases))
    head = ["", *(f"trial {one.run.trial}" for one in across), "mean" if trials[1:] else "time", *_PARTS.values()]
    print_some(screen, head, [*names[:most], None], row, most + 1, range(1, len(head)))
    screen.rest(len(names) - most)
