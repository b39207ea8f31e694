"""A report, for the terminal or as Markdown."""

from collections import Counter

from tracekit.core.grouping import grouped
from tracekit.core.terminal import Screen, Span, print_some, sign_span, verdict_span
from tracekit.core.text import clip, duration, moment, percent, plural
from tracekit.grading import output
from tracekit.grading.results import RunResult
from tracekit.reports.rates import Rate
from tracekit.reports.report import Point, Report, Scenario
from tracekit.reports.wording import (
    chosen_ks,
    fraction,
    header_fields,
    interval,
    posts,
    some_of,
    undecided,
    worst_first,
)

_BAR_WIDTH, _GROUPS_ACROSS, _MAX_GROUPS, _MAX_POINTS, _MAX_WHYS = 12, 4, 16, 12, 10
_RATE_HEAD, _RATE_RIGHT = ("passed", "rate", "95% interval", "", ""), (1, 2, 3)


def print_report(screen: Screen, report: Report, most: int = 40) -> None:
    """A table has at most `most` rows. With --scenario, each trial is shown in full."""
    if report.runs:
        _print_header(screen, report)
        _print_rates(screen, "Categories", "category", report.categories, most)
        _print_rates(screen, f"By {report.by}", "group", report.groups if report.by else {}, most)
        _print_scenarios(screen, report, most)
        output.print_gates(screen, report.grading)
        _print_modes(screen, report)
        _print_trend(screen, report)
        if report.in_detail:
            for scenario in worst_first(report.scenarios)[:most]:
                _print_trials(screen, report, scenario, most)
    output.print_warnings(screen, report.grading)
    screen.section(*output.totals(report.grading))


def _print_header(screen: Screen, report: Report) -> None:
    rate = report.rate
    screen.section((f"{percent(rate.share, 1)}: {rate.passed:,} of {plural(rate.runs, 'run')} passed", "bold"))
    screen.line(f"95% interval {interval(rate, 1)}", (f" · {undecided(rate)}" * bool(undecided(rate)), "unknown"))
    screen.line()
    fields = header_fields(report)
    for name, value in fields.items():
        screen.line((f"{name}:".ljust(max(map(len, fields)) + 2), "dim"), value, indent=2)
    if len(ks := chosen_ks(report)) > 1:
        rows: list[list[Span]] = [
            ["pass^k: all k trials pass", *(f"{one.all_pass:.3f}" for one in ks)],
            ["pass@k: at least one does", *(f"{one.any_passes:.3f}" for one in ks)],
        ]
        if ks[-1].scenarios < ks[0].scenarios:
            rows.append([("scenarios with k trials", "dim"), *((f"{one.scenarios:,}", "dim") for one in ks)])
        screen.section(("Reliability", "bold"))
        screen.table(["", *(f"k={one.k}" for one in ks)], rows, range(1, len(ks) + 1), indent=2)


def _rate_cells(rate: Rate) -> list[Span]:
    filled = round(rate.share * _BAR_WIDTH)
    filled = min(filled, _BAR_WIDTH - (rate.share < 1))
    drawn = "█" * filled + "░" * (_BAR_WIDTH - filled)
    style = "pass" if rate.share == 1 else "unknown" if rate.passed else "fail"
    return [fraction(rate), percent(rate.share), (interval(rate), "dim"), (drawn, style), (undecided(rate), "unknown")]


def _print_rates(screen: Screen, title: str, noun: str, rates: dict[str, Rate], most: int) -> None:
    if rates:
        screen.section((title, "bold"))
        print_some(
            screen, (noun, *_RATE_HEAD), list(rates), lambda name: [name, *_rate_cells(rates[name])], most, _RATE_RIGHT
        )


def _print_scenarios(screen: Screen, report: Report, most: int) -> None:
    scenarios = worst_first(report.scenarios)
    short = [one for one in scenarios if one.rate.share < 1]
    flaky = sum(one.flaky for one in scenarios)
    outcome = f"{len(short):,} did not pass every run" if short else "every run passed"
    screen.section((f"{plural(len(scenarios), 'scenario')}: {outcome}" + f", {flaky:,} flaky" * bool(flaky), "bold"))

    def row(one: Scenario) -> list[Span]:
        notes = ["known gap" * bool(one.known_gap), "flaky" * one.flaky, undecided(one.rate)]
        unmet = Counter(name for _, mark in one.trials for name in mark.failed_checks)
        failing = ", ".join(name + f" ×{runs}" * (runs > 1) for name, runs in unmet.most_common())
        # In one column, so that a narrow terminal has room left for the names.
        remarks = " · ".join(filter(None, [*notes, failing and f"fails {failing}"]))
        return [one.name, fraction(one.rate), (interval(one.rate), "dim"), (remarks, "note")]

    head = ("scenario", "passed", "interval", "")
    print_some(screen, head, scenarios if len(scenarios) <= most else short, row, most, (1, 2))
    # With --scenario these are given beside the trials.
    explained = [one for one in short if (one.why or one.known_gap) and not report.in_detail]
    for (why, gap), alike in list(grouped(explained, lambda one: (one.why, one.known_gap)).items())[:_MAX_WHYS]:
        screen.section((some_of([one.name for one in alike]), "note"))
        _print_notes(screen, {"why": why, "known gap": gap})


def _print_notes(screen: Screen, notes: dict[str, str | None]) -> None:
    for name, text in notes.items():
        if text:
            screen.line((f"{name}: ", "dim"), text, indent=2)


def _print_modes(screen: Screen, report: Report) -> None:
    if not report.modes:
        return
    screen.section(("Failure modes", "bold"))
    names = list(report.groups)[-_MAX_GROUPS:]
    for start in range(0, len(names), _GROUPS_ACROSS):
        groups = {name: report.groups[name] for name in names[start : start + _GROUPS_ACROSS]}
        counts = {
            mode: [cells[name].runs if name in cells else 0 for name in groups] for mode, cells in report.modes.items()
        }
        counts["all failures"] = [rate.failed for rate in groups.values()]
        apart = {"unknown": [one.unknown for one in groups.values()], "error": [one.errors for one in groups.values()]}
        rows = [
            [mode, *(_share(runs, rate) for runs, rate in zip(cells, groups.values(), strict=True))]
            for mode, cells in [*counts.items(), *(one for one in apart.items() if any(one[1]))]
        ]
        if start:
            screen.line()
        screen.table(["mode", *(groups if report.by else ["runs"])], rows, range(1, len(groups) + 1), indent=2)
    screen.rest(len(report.groups) - len(names))
    for mode in report.modes:
        screen.section(sign_span("fail"), " ", (mode, "bold"), (", for example", "dim"))
        for group, (run, _) in report.examples(mode):
            checks = report.grading.results.checks(run)
            check, outcome = next(one for one in checks if (one.mark.verdict, one.mark.mode) == ("fail", mode))
            reason = f"  {check.name}: {clip(outcome.reason, 160)}"
            screen.line(*output.run_spans(run), (f"  {group}" * bool(report.by), "note"), reason, indent=2)


def _share(runs: int, rate: Rate) -> Span:
    return (f"{runs:,} ({percent(runs / rate.runs, 1)})", "") if runs else ("0", "dim")


def _print_trend(screen: Screen, report: Report) -> None:
    def row(point: Point) -> list[Span]:
        return [point.recording, (moment(point.date), "dim"), f"{point.scenarios:,}", *_rate_cells(point.rate)]

    if len(points := report.trend) > 1:
        screen.section(("Trend" + f", the last {_MAX_POINTS} of {len(points):,}" * (len(points) > _MAX_POINTS), "bold"))
        head = ("recording", "date", "scenarios", *_RATE_HEAD)
        print_some(screen, head, points[-_MAX_POINTS:], row, _MAX_POINTS, (2, 3, 4, 5))


def _print_trials(screen: Screen, report: Report, scenario: Scenario, most: int) -> None:
    screen.section((f"{scenario.name}: {fraction(scenario.rate)}", "bold"))
    _print_notes(screen, {"category": scenario.category, "why": scenario.why, "known gap": scenario.known_gap})
    for trial in scenario.trials[:most]:
        _print_trial(screen, report, trial)
    screen.rest(len(scenario.trials) - most)


def _print_trial(screen: Screen, report: Report, trial: RunResult) -> None:
    (run, mark), results = trial, report.grading.results
    transcript = results.catalog.transcript(run)
    screen.line(verdict_span(mark.verdict), "  ", *output.run_spans(run), f"  {duration(run.seconds)}", indent=2)
    for check, outcome in results.checks(run):
        if check.verdict != "pass":
            screen.line(sign_span(check.verdict), f" {check.name}: {clip(outcome.reason, 200)}", indent=4)
    for call in transcript.calls:
        screen.line(("→ ", "note"), f"{call.name}({clip(call.arguments, 160)})", indent=4)
    for room, text in posts(transcript.facts):
        screen.line((f"posted{f' in {room}' * bool(room)}: ", "dim"), clip(text, 200), indent=4)
    screen.line(("reply: ", "dim"), clip(transcript.reply.strip(), 200) or ("nothing was said", "dim"), indent=4)
