"""A report as text, for the terminal or for Markdown."""

from collections import Counter

from tracekit.core.grouping import grouped
from tracekit.core.scores import labelled_score, score_text
from tracekit.core.terminal import Screen, Span, print_some, sign_span, verdict_span
from tracekit.core.text import clip, duration, moment, percent, plural, some_of
from tracekit.core.transcript import Transcript
from tracekit.grading.causes_output import print_causes
from tracekit.grading.gap_summary import print_gaps
from tracekit.grading.grading import Grading
from tracekit.grading.output import print_gates, print_warnings, run_spans, totals
from tracekit.grading.reasons_output import brief_reason, print_reason
from tracekit.grading.results import RunResult
from tracekit.grading.titles import RunTitles
from tracekit.reports.report.checks import CheckTally
from tracekit.reports.report.columns import print_columns
from tracekit.reports.report.figures import Report, Scenario, TrendPoint
from tracekit.reports.report.wording import header_fields, posts, shown_reliability, worst_first
from tracekit.reports.wording import fraction, interval, mean_and_interval, undecided
from tracekit.transcripts.captions import bracketed, call_origin, call_outcome, describe_gaps

_BAR_WIDTH = 12
_MAX_GROUPS = 60
_MAX_GRID_ROWS = 60
_MAX_CHECKS = 20
_MAX_TREND_POINTS = 12
_MAX_WHYS = 10
# Recorded text is clipped to these widths.
_SHORT_CLIP = 160
_LONG_CLIP = 200
_RATE_COLUMNS = ("passed", "rate", "95% interval", "", "score", "95% interval", "")


def print_report(screen: Screen, report: Report, max_rows: int = 40) -> None:
    """Print a report, with at most `max_rows` rows in a table."""
    if report.grading.total:
        _print_header(screen, report)
        _print_reliability(screen, report)
        if report.categories:
            screen.section(("Categories", "bold"))
            _print_rates(screen, report, "category", report.categories, max_rows)
        if report.by and not (report.by == "category" and report.categories):
            screen.section((f"By {report.by}", "bold"))
            _print_rates(screen, report, "group", report.groups, max_rows)
        _print_scenarios(screen, report, max_rows)
        _print_grid(screen, report)
        print_gates(screen, report.grading)
        _print_checks(screen, report)
        print_causes(screen, report.grading, report.causes, with_reasons=True)
        _print_failure_modes(screen, report)
        _print_trend(screen, report)
        if report.in_detail:
            for scenario in worst_first(report.scenarios)[:max_rows]:
                _print_trials(screen, scenario, report.grading.titles, max_rows)
    print_gaps(screen, report.gaps, report.grading.titles)
    print_warnings(screen, report.grading)
    screen.section(*totals(report.grading))


# Rates


def _print_header(screen: Screen, report: Report) -> None:
    grading = report.grading
    headline = f"{percent(grading.pass_rate, 1)}: {grading.passed:,} of {plural(grading.total, 'run')} passed"
    screen.section((headline, "bold"))
    undecided_note = f" · {undecided(grading)}" if undecided(grading) else ""
    screen.line(f"95% interval {interval(grading, 1)}", (undecided_note, "unknown"))
    if report.uses_scores:
        mean, span = mean_and_interval(grading)
        screen.line(f"Mean score {mean}, 95% interval {span}" if span else "No run has a score")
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


def _print_rates(screen: Screen, report: Report, noun: str, groups: dict[str, Grading], max_rows: int) -> None:
    def row(name: str) -> list[Span]:
        return [name, *_rate_cells(groups[name], report)]

    print_some(screen, (noun, *_RATE_COLUMNS), list(groups), row, most=max_rows, right=(1, 2, 3, 5))


def _print_trend(screen: Screen, report: Report) -> None:
    points = report.trend

    def row(point: TrendPoint) -> list[Span]:
        date = (moment(point.date), "dim")
        return [point.recording, date, f"{point.scenarios:,}", *_rate_cells(point.grading, report)]

    if len(points) < 2:
        return
    title = "Trend"
    if len(points) > _MAX_TREND_POINTS:
        title += f", the last {_MAX_TREND_POINTS} of {len(points):,}"
    screen.section((title, "bold"))
    head = ("recording", "date", "scenarios", *_RATE_COLUMNS)
    print_some(screen, head, points[-_MAX_TREND_POINTS:], row, most=_MAX_TREND_POINTS, right=(2, 3, 4, 5, 7))


def _rate_cells(grading: Grading, report: Report) -> list[Span]:
    """Return the cells that go under `_RATE_COLUMNS`."""
    return [
        fraction(grading),
        percent(grading.pass_rate),
        (interval(grading), "dim"),
        "" if report.uses_scores else _bar(grading),  # there is no room for both
        *_score_cells(grading, report),
        (undecided(grading), "unknown"),
    ]


def _score_cells(grading: Grading, report: Report) -> list[Span]:
    """Return a mean score and its interval. If the graders use no scores they are empty, and so are left out."""
    mean, span = mean_and_interval(grading) if report.uses_scores else ("", "")
    return [mean, (span, "dim")]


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
    head = ("scenario", "passed", "interval", "score", "")
    print_some(screen, head, listed, lambda scenario: _scenario_row(scenario, report), most=max_rows, right=(1, 2, 3))
    if not report.in_detail:  # a detailed report gives these beside the trials
        _print_whys(screen, imperfect)


def _scenario_row(scenario: Scenario, report: Report) -> list[Span]:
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
    score, _ = _score_cells(grading, report)
    return [scenario.name, fraction(grading), (interval(grading), "dim"), score, (" · ".join(remarks), "note")]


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


def _print_grid(screen: Screen, report: Report) -> None:
    """Print each scenario's passes with each model. A long list leaves out the scenarios that always passed."""
    if not report.grid or len(report.groups) < 2:
        return
    scenarios = worst_first(report.scenarios)
    if len(scenarios) > _MAX_GRID_ROWS:
        scenarios = [scenario for scenario in scenarios if scenario.grading.pass_rate < 1]
    names = [scenario.name for scenario in scenarios[:_MAX_GRID_ROWS]]
    if not names:
        return
    screen.section(("Passes by scenario and model", "bold"))
    models = _shown_groups(report)
    cells = {model: [_grid_cell(report.grid[name].get(model)) for name in names] for model in models}
    print_columns(screen, "scenario", names, cells)
    screen.rest(len(report.scenarios) - len(names))
    if any(undecided(cell) for name in names for cell in report.grid[name].values()):
        screen.line(("? marks runs that are unknown or in error", "dim"), indent=2)
    _print_groups_left_out(screen, report)


def _grid_cell(grading: Grading | None) -> Span:
    if grading is None:
        return "–", "dim"
    text = f"?{fraction(grading)}" if undecided(grading) else fraction(grading)
    if grading.failed:
        return text, "fail"
    return text, "unknown" if undecided(grading) else "pass"


def _shown_groups(report: Report) -> list[str]:
    """Name the groups that get a column: all of them, or of very many, those with the most failures."""
    worst = set(sorted(report.groups, key=lambda name: -report.groups[name].failed)[:_MAX_GROUPS])
    return [name for name in report.groups if name in worst]


def _print_groups_left_out(screen: Screen, report: Report) -> None:
    if len(report.groups) > _MAX_GROUPS:
        rest = plural(len(report.groups) - _MAX_GROUPS, "more group")
        screen.line((f"and {rest}, with no more failures than these; --format json lists them all", "dim"), indent=2)


# Checks


def _print_checks(screen: Screen, report: Report) -> None:
    def row(check: CheckTally) -> list[Span]:
        return [
            report.grading.check_titles.of(check.name, check.scenarios),
            f"{check.runs:,}",
            f"{check.passed:,}",
            (f"{check.failed:,}", "fail" if check.failed else "dim"),
            (f"{check.unknown:,}", "unknown" if check.unknown else "dim"),
            (f"{check.errors:,}" if check.errors else "", "error"),
            score_text(check.mean_score) if report.uses_scores else "",
            ("known gap" if check.known_gap else "", "note"),
        ]

    imperfect = [check for check in report.checks if check.passed < check.runs]
    summary = f"{len(imperfect):,} did not always pass" if imperfect else "all passed"
    screen.section((f"{plural(len(report.checks), 'check')}: {summary}", "bold"))
    listed = report.checks if len(report.checks) <= _MAX_CHECKS else imperfect
    head = ("check", "runs", "passed", "failed", "unknown", "errors", "score", "")
    print_some(screen, head, listed, row, most=_MAX_CHECKS, right=range(1, 7))


# Failure modes


def _print_failure_modes(screen: Screen, report: Report) -> None:
    if not report.modes:
        return
    screen.section(("Failure modes", "bold"))
    _print_mode_table(screen, report)
    _print_groups_left_out(screen, report)
    for mode in report.modes:
        _print_examples(screen, report, mode)


def _print_mode_table(screen: Screen, report: Report) -> None:
    """Print a table with a row for each failure mode, and a column for each group."""
    groups = {name: report.groups[name] for name in _shown_groups(report)}
    rows = [(mode, {name: count.runs for name, count in by_group.items()}) for mode, by_group in report.modes.items()]
    rows.append(("all failures", {name: group.failed for name, group in groups.items()}))
    if any(group.unknown for group in groups.values()):
        rows.append(("unknown", {name: group.unknown for name, group in groups.items()}))
    if any(group.errors for group in groups.values()):
        rows.append(("error", {name: group.errors for name, group in groups.items()}))

    cells = {}
    for name, group in groups.items():
        cells[name if report.by else "runs"] = [_count_cell(counts.get(name, 0), group) for _, counts in rows]
    print_columns(screen, "mode", [title for title, _ in rows], cells)


def _count_cell(runs: int, group: Grading) -> Span:
    if not runs:
        return "0", "dim"
    return f"{runs:,} ({percent(runs / group.total, 1)})"


def _print_examples(screen: Screen, report: Report, mode: str) -> None:
    screen.section(sign_span("fail"), " ", (mode, "bold"), (", for example", "dim"))
    for group_name, result in report.examples(mode):
        check = next(check for check in result.checks if check.verdict == "fail" and check.mode == mode)
        titles = report.grading.titles
        is_in_title = group_name in titles.distinction(result.run).split(", ")
        group_note = f"  {group_name}" if report.by and not is_in_title else ""
        reason = f"{check.name}: {brief_reason(check.outcome.reason)}"
        print_reason(screen, [*run_spans(result.run, titles), (group_note, "note")], reason, indent=2)


# Trials


def _print_trials(screen: Screen, scenario: Scenario, titles: RunTitles, max_trials: int) -> None:
    screen.section((f"{scenario.name}: {fraction(scenario.grading)}", "bold"))
    _print_notes(screen, {"category": scenario.category, "why": scenario.why, "known gap": scenario.known_gap})
    for trial in scenario.trials[:max_trials]:
        _print_trial(screen, trial, titles, scenario.grading.catalog.transcript(trial.run))
    screen.rest(len(scenario.trials) - max_trials)


def _print_trial(screen: Screen, trial: RunResult, titles: RunTitles, transcript: Transcript) -> None:
    run = trial.run
    score = f"  {labelled_score(trial.score)}" if trial.uses_scores else ""
    screen.line(
        verdict_span(trial.verdict), "  ", *run_spans(run, titles), score, f"  {duration(run.seconds)}", indent=2
    )
    for check in trial.checks:
        if check.verdict != "pass":
            screen.line(sign_span(check.verdict), f" {check.name}: {brief_reason(check.outcome.reason)}", indent=4)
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
