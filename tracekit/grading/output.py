"""A grading, for the terminal: what changed, then what fails, then the totals."""

from collections import Counter

from tracekit.core.run import Run
from tracekit.core.terminal import Screen, Span, sign_span, verdict_span
from tracekit.core.text import plural
from tracekit.core.verdicts import WORST_FIRST
from tracekit.grading.evaluation import CheckMark
from tracekit.grading.notices import left_out, warnings
from tracekit.grading.totals import Grading, Marked

_MAX_FLIPS, _MAX_GROUPS, _MAX_EXAMPLES = 20, 10, 3


def print_grading(screen: Screen, grading: Grading) -> None:
    _print_changes(screen, grading)
    print_failures(screen, grading)
    print_gates(screen, grading)
    print_warnings(screen, grading)
    screen.section(*totals(grading))


def print_summary(screen: Screen, grading: Grading, *, only_warnings: bool) -> None:
    """For standard error, when the result itself goes to a file or a program."""
    if not only_warnings:
        _print_changes(screen, grading)
        print_gates(screen, grading)
    print_warnings(screen, grading)
    if not only_warnings:
        screen.section(*totals(grading))


def flips_title(grading: Grading) -> str:
    since = f"against {grading.against}" if grading.against else "since the graders' last edit"
    return f"{plural(len(grading.flips), 'flip') if grading.flips else 'No flips'} {since}"


def run_spans(run: Run) -> list[Span]:
    return [f"{run.title} ", (run.short_id, "dim")]


def _print_changes(screen: Screen, grading: Grading) -> None:
    if grading.results.marker.earlier is None:
        return
    flips = grading.worst_flips_first
    screen.section((flips_title(grading), "bold"))
    for run, mark in flips[:_MAX_FLIPS]:
        older = [(" (older)", "dim")] * (run.id in grading.older)
        move = [verdict_span(mark.before), " → ", verdict_span(mark.verdict)]
        screen.line(*move, "  ", *run_spans(run), *older, "  ", (mark.why_flipped, "note"), indent=2)
        for check, outcome in grading.results.checks(run):
            if check.verdict != "pass" and any(change.name == check.name for change in mark.causes):
                screen.line((outcome.reason, "dim"), indent=6)
    screen.rest(len(flips) - _MAX_FLIPS)
    print_check_counts(screen, grading)


def print_check_counts(screen: Screen, grading: Grading) -> None:
    tallies: dict[tuple[str, str, str], Counter[str]] = {}
    for mark, runs in Counter([one.mark for one in grading.selected]).items():
        for change in mark.changes:
            tally = tallies.setdefault((change.name, change.how, change.place), Counter())
            tally.update(runs=runs, before=runs * (change.before == "pass"), after=runs * (change.after == "pass"))
    rows: list[list[Span]] = []
    for (name, how, place), tally in list(tallies.items())[:_MAX_FLIPS]:
        counts = [f"{tally['before']:,}"] * (how != "added") + [f"{tally['after']:,}"] * (how != "removed")
        rows.append([(name, "note"), how, f"{' → '.join(counts)} of {tally['runs']:,} pass", (place, "dim")])
    if rows:
        screen.section(("Checks that changed", "bold"))
        screen.table((), rows, indent=2)
    if len(tallies) > len(rows):
        screen.line((f"and {len(tallies) - len(rows):,} more", "dim"), indent=2)


def print_failures(screen: Screen, grading: Grading, max_groups: int = _MAX_GROUPS) -> None:
    """Grouped by check, since one wrong assertion usually fails many runs."""
    sizes = Counter[CheckMark]()
    for mark, count in grading.counts.items():
        sizes.update({check: count for check in mark.checks if check.verdict != "pass"})
    groups = sorted(sizes, key=lambda check: (check.severity, -sizes[check]))
    examples = _examples(grading, {check: _how_many_shown(sizes[check]) for check in groups[:max_groups]})
    for check, runs in examples.items():
        gap: list[Span] = [(f"  known gap: {check.known_gap}", "note")] if check.known_gap else []
        verb = {"fail": "fails", "error": "broke on", "unknown": "is unknown on"}[check.verdict]
        place = (f"  {check.place}", "dim")
        screen.section(
            sign_span(check.verdict),
            " ",
            (check.name, "bold"),
            f" {verb} {plural(sizes[check], 'run')}",
            place,
            *gap,
        )
        for run in runs:
            reason = next(one.outcome.reason for one in grading.results.checks(run) if one.mark == check)
            screen.line(*run_spans(run), "  ", reason.replace("\n", "\n    "), indent=2)
        if sizes[check] > len(runs):
            screen.line((f"and {sizes[check] - len(runs):,} more", "dim"), indent=2)
    if len(groups) > max_groups:
        rest = plural(len(groups) - max_groups, "more check")
        screen.section((f"{rest} didn't pass; `tracekit browse` or --format json shows them all", "dim"))
    unexplained = [one for one in grading.covered if one.run.incomplete and _only_incomplete(one)]
    if unexplained:
        screen.section(
            sign_span("unknown"),
            f" {plural(len(unexplained), 'run')} passed every check, but can't be trusted",
        )
        for run, _ in unexplained[:_MAX_EXAMPLES]:
            screen.line(*run_spans(run), f"  incomplete: {run.incomplete}", indent=2)


def _how_many_shown(runs: int) -> int:
    """A line that says "and 1 more" would save nothing."""
    return runs if runs <= _MAX_EXAMPLES + 1 else _MAX_EXAMPLES


def _only_incomplete(one: Marked) -> bool:
    return bool(one.mark.checks) and all(check.verdict == "pass" for check in one.mark.checks)


def _examples(grading: Grading, wanted: dict[CheckMark, int]) -> dict[CheckMark, list[Run]]:
    found: dict[CheckMark, list[Run]] = {check: [] for check in wanted}
    relevant = {mark: [check for check in mark.checks if check in wanted] for mark in grading.counts}
    lacking = sum(wanted.values())
    for run, mark in grading.covered:
        if not lacking:
            break
        for check in relevant[mark]:
            if len(found[check]) < wanted[check]:
                found[check].append(run)
                lacking -= 1
    return found


def print_gates(screen: Screen, grading: Grading) -> None:
    if not (gates := grading.gates):
        return
    held = sum(gate.verdict == "pass" for gate in gates)
    screen.section((f"pass_if holds for {held:,} of {plural(len(gates), 'scenario')}", "bold"))
    notable = [gate for gate in gates if gate.verdict != "pass" or gate.passed < len(gate.runs)]
    notable.sort(key=lambda gate: WORST_FIRST.index(gate.verdict))
    for gate in notable[:_MAX_FLIPS]:
        rule = (f"  {gate.rule} in {gate.recording}", "dim")
        screen.line(sign_span(gate.verdict), f" {gate.scenario}  {gate.reason}", rule, indent=2)
    screen.rest(len(notable) - _MAX_FLIPS)


def print_warnings(screen: Screen, grading: Grading) -> None:
    for position, warning in enumerate(warnings(grading)):
        (screen.line if position else screen.section)(("warning: ", "unknown"), warning)


def totals(grading: Grading) -> list[Span]:
    summary = grading.summary
    excuses = [f"{grading.on_known_gaps:,} on known gaps"] * bool(grading.on_known_gaps)
    excuses += [f"{len(grading.outvoted):,} within pass_if"] * bool(grading.outvoted)
    spans: list[Span] = [(f"{plural(summary.runs, 'run')}: ", "bold"), (f"{summary.passed:,} passed", "pass")]
    for count, word, style in (
        (summary.failed, "failed" + f" ({', '.join(excuses)})" * bool(excuses), "fail"),
        (summary.unknown, "unknown", "unknown"),
        (summary.errors, "error" if summary.errors == 1 else "errors", "error"),
    ):
        spans += [", ", (f"{count:,} {word}", style)] * bool(count)
    if summary.ungraded:
        spans.append((f" · {summary.ungraded:,} ungraded", "dim"))
    if note := left_out(summary.older, summary.stale):
        spans.append((f" · {note}", "dim"))
    return spans
