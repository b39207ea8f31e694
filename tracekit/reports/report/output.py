"""A report as text, for the terminal or for Markdown."""

from collections import Counter

from tracekit.core.grouping import grouped
from tracekit.core.terminal import Screen, Span, print_some, sign_span, verdict_span
from tracekit.core.text import clip, duration, moment, percent, plural, some_of
from tracekit.core.transcript import Transcript
from tracekit.grading.gap_summary import print_gaps
from tracekit.grading.grading import Grading
from tracekit.grading.output import print_gates, print_warnings, run_spans, totals
from tracekit.grading.results import RunResult
from tracekit.reports.report.figures import Report, Scenario, TrendPoint
from tracekit.reports.report.wording import header_fields, posts, shown_reliability, worst_first
from tracekit.reports.wording import fraction, interval, undecided
from tracekit.transcripts.captions import bracketed, call_origin, call_outcome, describe_gaps

_BAR_WIDTH = 12
_GROUPS_PER_TABLE = 4
_MAX_GROUPS = 16
_MAX_TREND_POINTS = 12
_MAX_WHYS = 10
# Recorded text is clipped to these widths.
_SHORT_CLIP = 160
_LONG_CLIP = 200
_RATE_COLUMNS = ("passed", "rate", "95% interval", "", "")


def print_report(screen: Screen, report: Report, max_rows: int = 40) -> None:
    """Print a report, with at most `max_rows` rows in a table."""
    if report.grading.total:
        _print_header(screen, report)
        _print_reliability(screen, report)
        if report.categories:
            screen.section(("Categories", "bold"))
            _print_rates(screen, "category", report.categories, max_rows)
        if report.by:
            screen.section((f"By {report.by}", "bold"))
            _print_rates(screen, "group", report.groups, max_rows)
        _print_scenarios(screen, report, max_rows)
        print_gates(screen, report.grading)
        _print_failure_modes(screen, report)
        _print_trend(screen, report.trend)
        if report.in_detail:
            for scenario in worst_first(report.scenarios)[:max_rows]:
                _print_trials(screen, scenario, max_rows)
    print_gaps(screen, report.gaps)
    print_warnings(screen, report.grading)
    screen.section(*totals(report.grading))


# Rates


def _print_header(screen: Screen, report: Report) -> None:
    grading = report.grading
    headline = f"{percent(grading.pass_rate, 1)}: {grading.passed:,} of {plural(grading.total, 'run')} passed"
    screen.section((headline, "bold"))
    undecided_note = f" · {undecided(grading)}" if undecided(grading) else ""
    screen.line(f"95% interval {interval(grading, 1)}", (undecided_note, "unknown"))
    screen.line()
    fields = header_fields(report)
    label_width = max(map(len, fields)) + len(": ")
    for label, value in fields.items():
        screen.line((f"{label}:".ljust(label_width), "dim"), value, indent=2)


def _print_reliability(screen: Screen, report: Report) -> None:
    entries = shown_reliability(report)
    if len(entries) < 2:
        return
    rows: list[list[Span]] = [
        ["pass^k: all k trials pass", *(f"{entry.all_pass:.3f}" for entry in entries)],
        ["pass@k: at least one does", *(f"{entry.any_passes:.3f}" for entry in entries)],
    ]
    if entries[-1].scenarios < entries[0].scenarios:
        rows.append([("scenarios with k trials", "dim"), *((f"{entry.scenarios:,}", "dim") for entry in entries)])
    head = ["", *(f"k={entry.k}" for entry in entries)]
    screen.section(("Reliability", "bold"))
    screen.table(head, rows, right=range(1, len(head)), indent=2)


def _print_rates(screen: Screen, noun: str, groups: dict[str, Grading], max_rows: int) -> None:
    def row(name: str) -> list[Span]:
        return [name, *_rate_cells(groups[name])]

    print_some(screen, (noun, *_RATE_COLUMNS), list(groups), row, most=max_rows, right=(1, 2, 3))


def _print_trend(screen: Screen, points: list[TrendPoint]) -> None:
    def row(point: TrendPoint) -> list[Span]:
        return [point.recording, (moment(point.date), "dim"), f"{point.scenarios:,}", *_rate_cells(point.grading)]

    if len(points) < 2:
        return
    title = "Trend"
    if len(points) > _MAX_TREND_POINTS:
        title += f", the last {_MAX_TREND_POINTS} of {len(points):,}"
    screen.section((title, "bold"))
    head = ("recording", "date", "scenarios", *_RATE_COLUMNS)
    print_some(screen, head, points[-_MAX_TREND_POINTS:], row, most=_MAX_TREND_POINTS, right=(2, 3, 4, 5))


def _rate_cells(grading: Grading) -> list[Span]:
    """Return the cells that go under `_RATE_COLUMNS`."""
    return [
        fraction(grading),
        percent(grading.pass_rate),
        (interval(grading), "dim"),
        _bar(grading),
        (undecided(grading), "unknown"),
    ]


def _bar(grading: Grading) -> Span:
    """Draw a pass rate. The bar is full only if every run passed."""
    if grading.pass_rate == 1:
        return "█" * _BAR_WIDTH, "pass"
    filled = min(round(grading.pass_rate * _BAR_WIDTH), _BAR_WIDTH - 1)
    return ("█" * filled).ljust(_BAR_WIDTH, "░"), "unknown" if grading.passed else "fail"


# Scenarios


def _print_scenarios(screen: Screen, report: Report, max_rows: int) -> None:
    scenarios = worst_first(report.scenarios)
    imperfect = [scenario for scenario in scenarios if scenario.grading.pass_rate < 1]
    flaky = [scenario for scenario in scenarios if scenario.flaky]
    summary = f"{len(imperfect):,} did not pass every run" if imperfect else "every run passed"
    if flaky:
        summary += f", {len(flaky):,} flaky"
    screen.section((f"{plural(len(scenarios), 'scenario')}: {summary}", "bold"))

    listed = scenarios if len(scenarios) <= max_rows else imperfect
    print_some(screen, ("scenario", "passed", "interval", ""), listed, _scenario_row, most=max_rows, right=(1, 2))
    if not report.in_detail:  # a detailed report gives these beside the trials
        _print_whys(screen, imperfect)


def _scenario_row(scenario: Scenario) -> list[Span]:
    grading = scenario.grading
    # The remarks share one column, so that a narrow terminal has room left for the names.
    remarks = []
    if scenario.known_gap:
        remarks.append("known gap")
    if scenario.flaky:
        remarks.append("flaky")
    if undecided(grading):
        remarks.append(undecided(grading))
    failures = Counter(name for trial in scenario.trials for name in trial.failed_checks)
    failed_checks = ", ".join(f"{name} ×{runs}" if runs > 1 else name for name, runs in failures.most_common())
    if failed_checks:
        remarks.append(f"fails {failed_checks}")
    return [scenario.name, fraction(grading), (interval(grading), "dim"), (" · ".join(remarks), "note")]


def _print_whys(screen: Screen, scenarios: list[Scenario]) -> None:
    """Print the scenarios' `why` and `known_gap`, once for all the scenarios that have the same."""
    explained = [scenario for scenario in scenarios if scenario.why or scenario.known_gap]
    by_notes = grouped(explained, lambda scenario: (scenario.why, scenario.known_gap))
    for (why, known_gap), alike in list(by_notes.items())[:_MAX_WHYS]:
        screen.section((some_of([scenario.name for scenario in alike]), "note"))
        _print_notes(screen, {"why": why, "known gap": known_gap})


def _print_notes(screen: Screen, notes: dict[str, str | None]) -> None:
    for label, text in notes.items():
        if text:
            screen.line((f"{label}: ", "dim"), text, indent=2)


# Failure modes


def _print_failure_modes(screen: Screen, report: Report) -> None:
    if not report.modes:
        return
    screen.section(("Failure modes", "bold"))
    group_names = list(report.groups)[-_MAX_GROUPS:]
    for start in range(0, len(group_names), _GROUPS_PER_TABLE):
        if start > 0:
            screen.line()
        _print_mode_table(screen, report, group_names[start : start + _GROUPS_PER_TABLE])
    screen.rest(len(report.groups) - len(group_names))
    for mode in report.modes:
        _print_examples(screen, report, mode)


def _print_mode_table(screen: Screen, report: Report, group_names: list[str]) -> None:
    """Print a table with a row for each failure mode, and a column for each of these groups."""
    groups = [report.groups[name] for name in group_names]

    def row(title: str, counts: list[int]) -> list[Span]:
        return [title, *(_count_cell(runs, group) for runs, group in zip(counts, groups, strict=True))]

    counts_by_mode = {}
    for mode, by_group in report.modes.items():
        counts_by_mode[mode] = [by_group[name].runs if name in by_group else 0 for name in group_names]
    counts_by_mode["all failures"] = [group.failed for group in groups]
    rows = [row(mode, counts) for mode, counts in counts_by_mode.items()]
    if any(group.unknown for group in groups):
        rows.append(row("unknown", [group.unknown for group in groups]))
    if any(group.errors for group in groups):
        rows.append(row("error", [group.errors for group in groups]))
    head = ["mode", *group_names] if report.by else ["mode", "runs"]
    screen.table(head, rows, right=range(1, len(head)), indent=2)


def _count_cell(runs: int, group: Grading) -> Span:
    if not runs:
        return "0", "dim"
    return f"{runs:,} ({percent(runs / group.total, 1)})"


def _print_examples(screen: Screen, report: Report, mode: str) -> None:
    screen.section(sign_span("fail"), " ", (mode, "bold"), (", for example", "dim"))
    for group_name, result in report.examples(mode):
        check = next(check for check in result.checks if check.verdict == "fail" and check.mode == mode)
        group_note = f"  {group_name}" if report.by else ""
        reason = f"  {check.name}: {clip(check.outcome.reason, _SHORT_CLIP)}"
        screen.line(*run_spans(result.run), (group_note, "note"), reason, indent=2)


# Trials


def _print_trials(screen: Screen, scenario: Scenario, max_trials: int) -> None:
    screen.section((f"{scenario.name}: {fraction(scenario.grading)}", "bold"))
    _print_notes(screen, {"category": scenario.category, "why": scenario.why, "known gap": scenario.known_gap})
    for trial in scenario.trials[:max_trials]:
        _print_trial(screen, trial, scenario.grading.catalog.transcript(trial.run))
    screen.rest(len(scenario.trials) - max_trials)


def _print_trial(screen: Screen, trial: RunResult, transcript: Transcript) -> None:
    screen.line(verdict_span(trial.verdict), "  ", *run_spans(trial.run), f"  {duration(trial.run.seconds)}", indent=2)
    for check in trial.checks:
        if check.verdict != "pass":
            screen.line(sign_span(check.verdict), f" {check.name}: {clip(check.outcome.reason, _LONG_CLIP)}", indent=4)
    for gap in describe_gaps(transcript.gaps, with_places=False):
        screen.line((f"gap: {clip(gap, _LONG_CLIP)}", "unknown"), indent=4)
    for call in transcript.calls:
        marks = bracketed(call_origin(call)) + bracketed(call_outcome(call))
        screen.line((f"→ {marks}", "note"), f"{call.name}({clip(call.arguments, _SHORT_CLIP)})", indent=4)
    for room, text in posts(transcript.facts):
        label = f"posted in {room}: " if room else "posted: "
        screen.line((label, "dim"), clip(text, _LONG_CLIP), indent=4)
    reply = clip(transcript.reply.strip(), _LONG_CLIP)
    screen.line(("reply: ", "dim"), reply or ("nothing was said", "dim"), indent=4)
