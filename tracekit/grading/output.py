"""A grading as text: what changed, then what fails and why, then the totals."""

import shlex
from itertools import chain

from msgspec import Struct

from tracekit.core.grouping import grouped
from tracekit.core.run import SHORT_ID, Run
from tracekit.core.terminal import Screen, Span, sign_span, verdict_span
from tracekit.core.text import plural
from tracekit.core.verdicts import WORST_FIRST
from tracekit.grading.against_output import print_agent_changes, print_regressions, print_rule_changes
from tracekit.grading.causes import varied_examples
from tracekit.grading.causes_output import print_fix_hint, print_shared_causes
from tracekit.grading.check_groups import CheckGroup
from tracekit.grading.graders import Grader
from tracekit.grading.grading import Grading
from tracekit.grading.judge_versions import mixed_judge_warnings
from tracekit.grading.objections import broken_pin_messages, first_few
from tracekit.grading.reasons_output import print_reason
from tracekit.grading.results import CheckResult, RunResult
from tracekit.grading.scores import mean_score_note, print_moved_scores
from tracekit.grading.sources import PINS
from tracekit.grading.titles import CheckTitles, RunTitles

_MAX_ROWS = 20
_MAX_GROUPS = 10
_GROUPS_OF_A_LONG_LIST = 5  # where not all can be shown anyway, the causes give the overview
_MAX_EXAMPLES = 3
_MAX_RUNS_OF_CHOSEN_CHECK = 100
_VERBS = {"fail": "fails", "error": "broke on", "unknown": "is unknown on"}


def print_grading(screen: Screen, grading: Grading) -> None:
    _print_changes(screen, grading)
    print_shared_causes(screen, grading)
    is_long_list = len(_failures_by_check(grading)) > _MAX_GROUPS
    print_failures(screen, grading, _GROUPS_OF_A_LONG_LIST if is_long_list else _MAX_GROUPS)
    print_gates(screen, grading)
    print_regressions(screen, grading)
    print_fix_hint(screen, grading)
    print_warnings(screen, grading)
    screen.section(*totals(grading))


def print_summary(screen: Screen, grading: Grading) -> None:
    """Print all but the failures. This is for standard error, when the result itself goes to a file."""
    _print_changes(screen, grading)
    print_gates(screen, grading)
    print_regressions(screen, grading)
    print_warnings(screen, grading)
    screen.section(*totals(grading))


def _print_changes(screen: Screen, grading: Grading) -> None:
    print_agent_changes(screen, grading)
    _print_flips(screen, grading)
    print_rule_changes(screen, grading)


def run_spans(run: Run, titles: RunTitles | None = None) -> list[Span]:
    """Name a run. One that is listed among others takes its title from `titles`."""
    return [f"{titles.of(run) if titles else run.title} ", (run.short_id, "dim")]


# Flips


def flips_title(grading: Grading) -> str:
    against = grading.evaluator.against
    count = plural(len(grading.flips), "flip") if grading.flips else "No flips"
    if grading.contrast and grading.contrast.agent_changes and not grading.flips:
        count = "No grader flips"
    return f"{count} against {against}" if against else f"{count} since the graders' last edit"


def blamed_checks(result: RunResult) -> list[CheckResult]:
    """Return the checks that changed and now keep a run from passing."""
    changed_names = {change.name for change in result.deciding_changes}
    return [check for check in result.checks if check.verdict != "pass" and check.name in changed_names]


def _print_flips(screen: Screen, grading: Grading) -> None:
    if not grading.has_baseline:
        return
    flips = grading.worst_flips_first
    screen.section((flips_title(grading), "bold"))
    for result in flips[:_MAX_ROWS]:
        spans = [verdict_span(result.before), " → ", verdict_span(result.verdict), "  "]
        spans += run_spans(result.run, grading.selected_titles)
        if result.run.id in grading.older:
            spans.append((" (older)", "dim"))
        spans += ["  ", (result.why_flipped, "note")]
        row = grading.graders.case_place(result.run.scenario)
        if row and row not in result.why_flipped:
            spans.append((f"  {row}", "dim"))
        screen.line(*spans, indent=2)
        for check in blamed_checks(result):
            screen.line((check.outcome.reason, "dim"), indent=6)
    screen.rest(len(flips) - _MAX_ROWS)
    print_moved_scores(screen, grading, _MAX_ROWS)
    print_changed_checks(screen, grading)


class _PassCounts(Struct):
    """The runs that a changed check applies to, and how many of them passed it before and after the change."""

    groups: list[list[RunResult]] = []
    before: int = 0
    after: int = 0


def print_changed_checks(screen: Screen, grading: Grading) -> None:
    counts_by_check: dict[tuple[str, str, str], _PassCounts] = {}
    changed = [result for result in grading.selected if result.changes]
    # Runs that fared alike share one tuple of changes, whose `id` is quicker to look up.
    for results in grouped(changed, lambda result: id(result.changes)).values():
        for change in results[0].changes:
            counts = counts_by_check.setdefault((change.name, change.how, change.place), _PassCounts())
            counts.groups.append(results)
            if change.before == "pass":
                counts.before += len(results)
            if change.after == "pass":
                counts.after += len(results)
    if not counts_by_check:
        return

    titles = CheckTitles(grading.graders, removed=[name for name, how, _ in counts_by_check if how == "removed"])
    rows: list[list[Span]] = []
    for (name, how, place), counts in list(counts_by_check.items())[:_MAX_ROWS]:
        if how == "added":
            passes = f"{counts.after:,}"
        elif how == "removed":
            passes = f"{counts.before:,}"
        else:
            passes = f"{counts.before:,} → {counts.after:,}"
        title = titles.of(name, (result.run.scenario for result in chain(*counts.groups)))
        rows.append([(title, "note"), how, f"{passes} of {sum(map(len, counts.groups)):,} pass", (place, "dim")])
    screen.section(("Checks that changed", "bold"))
    screen.table((), rows, indent=2)
    if len(counts_by_check) > len(rows):
        screen.line((f"and {len(counts_by_check) - len(rows):,} more", "dim"), indent=2)


# Failures


def print_failures(screen: Screen, grading: Grading, max_groups: int = _MAX_GROUPS) -> None:
    """Print what didn't pass, grouped by check, since one wrong assertion usually fails many runs."""
    failures = _failures_by_check(grading)
    for groups in failures[:max_groups]:
        _print_check(screen, grading, groups)
    if len(failures) > max_groups:
        rest = plural(len(failures) - max_groups, "more check")
        screen.section((f"{rest} didn't pass; `tracekit browse` or --format json shows them all", "dim"))
    _print_only_incomplete(screen, grading)


def _failures_by_check(grading: Grading) -> list[list[CheckGroup]]:
    """List each check that didn't pass, with its runs by cause: the worst verdict first, and then the most runs."""

    def identity(group: CheckGroup) -> tuple[object, ...]:
        check = group.check
        return check.name, check.verdict, check.path, check.line, check.mode, check.known_gap

    by_check = grouped([group for group in grading.check_groups if group.check.verdict != "pass"], identity)
    return sorted(by_check.values(), key=lambda groups: (groups[0].check.severity, -_count_runs(groups)))


def _count_runs(groups: list[CheckGroup]) -> int:
    return sum(group.size for group in groups)


def _print_check(screen: Screen, grading: Grading, groups: list[CheckGroup]) -> None:
    """Print a check that didn't pass, with examples of its commonest causes."""
    check = groups[0].check
    by_cause = sorted((group.runs for group in groups), key=len, reverse=True)
    runs = list(chain(*by_cause))
    scope = grading.check_titles.scope(check.name, (run.scenario for run in runs))
    heading: list[Span] = [
        sign_span(check.verdict),
        " ",
        (check.name, "bold"),
        f" {_VERBS[check.verdict]} {plural(len(runs), 'run')}",
        f" in {scope}" if scope else "",
        (f"  {check.place}", "dim"),
    ]
    if check.known_gap:
        heading.append((f"  known gap: {check.known_gap}", "note"))
    screen.section(*heading)

    is_chosen = check.name == grading.chosen_check
    # One example more than the limit is shown if it is the last, since "and 1 more" would save nothing.
    if is_chosen or len(runs) <= _MAX_EXAMPLES + 1:
        examples = runs[:_MAX_RUNS_OF_CHOSEN_CHECK]
    else:
        examples = varied_examples(by_cause)
    for run in examples:
        reason = grading.result_cache.check(run, check.name).outcome.reason
        print_reason(screen, run_spans(run, grading.titles), reason, indent=2)
    left_out = len(runs) - len(examples)
    if left_out and check.verdict == "fail" and not is_chosen:
        command = f"tracekit grade --check {shlex.quote(check.name)} {grading.scope.options}".strip()
        screen.line((f"and {left_out:,} more; `{command}` lists them", "dim"), indent=2)
    else:
        screen.rest(left_out)


def _print_only_incomplete(screen: Screen, grading: Grading) -> None:
    """Print the runs that are `unknown` though none of their checks is."""
    runs = [
        result.run
        for result in grading.covered
        if result.verdict == "unknown"
        and result.run.incomplete
        and all(check.verdict == "pass" for check in result.checks)
    ]
    if not runs:
        return
    screen.section(sign_span("unknown"), f" {plural(len(runs), 'run')} passed every check, but can't be trusted")
    for run in runs[:_MAX_EXAMPLES]:
        screen.line(*run_spans(run, grading.titles), f"  incomplete: {run.incomplete}", indent=2)


# Gates, warnings and totals


def print_gates(screen: Screen, grading: Grading) -> None:
    _print_pass_if(screen, grading)
    rate_gate = grading.rate_gate
    if rate_gate:
        screen.section(sign_span("pass" if rate_gate.holds else "fail"), f" min_pass_rate: {rate_gate.reason}")
        broken = [result for result in grading.graded if result.run.id in grading.counted_failures]
        if rate_gate.holds and broken:
            titles = first_few([grading.titles.of(result.run) for result in broken])
            screen.line(
                sign_span("fail"), f" but it doesn't excuse a contract, a pass_if or an error: {titles}", indent=2
            )


def _print_pass_if(screen: Screen, grading: Grading) -> None:
    gates = grading.gates
    if not gates:
        return
    held = sum(gate.verdict == "pass" for gate in gates)
    screen.section((f"pass_if holds for {held:,} of {plural(len(gates), 'scenario')}", "bold"))
    notable = [gate for gate in gates if gate.verdict != "pass" or gate.passed < len(gate.runs)]
    notable.sort(key=lambda gate: WORST_FIRST.index(gate.verdict))
    for gate in notable[:_MAX_ROWS]:
        rule = (f"  {gate.rule} in {gate.recording}", "dim")
        screen.line(sign_span(gate.verdict), f" {gate.scenario}  {gate.reason}", rule, indent=2)
    screen.rest(len(notable) - _MAX_ROWS)


def warnings(grading: Grading) -> list[str]:
    """List what a reader must be told beside a grading's totals, in any format."""
    messages = broken_pin_messages(grading)
    orphans = grading.orphaned_pins
    if orphans and grading.catalog.runs:
        listed = first_few([run_id[:SHORT_ID] for run_id in orphans])
        messages.append(f"{PINS} has {plural(len(orphans), 'pin')} whose run is gone from the store: {listed}")
    messages += [objection.message for objection in grading.objections if objection.is_warning]
    messages += grading.read_notices()
    messages += grading.graders.warnings()
    messages += _unread_verifiers(grading)
    messages += mixed_judge_warnings(grading)
    if grading.contrast and not grading.contrast.has_own_runs and grading.failed:
        name = grading.contrast.name
        messages.append(f"{name} has no store of its own, so both sides grade today's runs, and only flips can show")

    stale_reasons = list(grading.stale_reasons.items())
    for reason, runs in stale_reasons[:_MAX_GROUPS]:
        messages.append(f"{plural(runs, 'run')} stale: {reason}; `tracekit run --stale` records it again")
    if len(stale_reasons) > _MAX_GROUPS:
        rest = sum(runs for _, runs in stale_reasons[_MAX_GROUPS:])
        messages.append(f"{plural(rest, 'more run')} stale, in other scenarios")

    if grading.why_empty:
        messages.append(grading.why_empty)
    elif not grading.graders.all:
        messages.append("there are no graders; `tracekit init` writes one for each recorded scenario")
    return messages


def _unread_verifiers(grading: Grading) -> list[str]:
    """Name the graders whose verifier decides nothing, so that a run which fails it can pass."""

    def reads_verifier(grader: Grader) -> bool:
        return any(leaf.kind == "verifier_passes" for leaf in grader.leaves)

    doubted = {grader for grader in grading.graders.all if grader.verifier and not reads_verifier(grader)}
    if not doubted:
        return []
    places = []
    for scenario in grading.covered_by_scenario:
        graders = grading.graders.matching(scenario)
        if not any(map(reads_verifier, graders)):
            places += [grader.place for grader in graders if grader in doubted]
    if not places:
        return []
    listed = first_few(list(dict.fromkeys(places)))
    return [f"{listed}: no check reads the `verifier`, so a run that fails it can pass; add `verifier_passes: true`"]


def print_warnings(screen: Screen, grading: Grading) -> None:
    for position, message in enumerate(warnings(grading)):
        if position == 0:
            screen.section(("warning: ", "unknown"), message)
        else:
            screen.line(("warning: ", "unknown"), message)


def left_out_note(grading: Grading) -> str:
    """Say how many of the selected runs the totals leave out, or return "" if they leave none out."""
    counts = []
    if grading.older_count:
        counts.append(f"{grading.older_count:,} older")
    if grading.stale_count:
        counts.append(f"{grading.stale_count:,} stale")
    if grading.fork_count:
        counts.append(plural(grading.fork_count, "fork"))
    return f"{' and '.join(counts)} left out (--all includes them)" if counts else ""


def totals(grading: Grading) -> list[Span]:
    spans: list[Span] = [(f"{plural(grading.total, 'run')}: ", "bold"), (f"{grading.passed:,} passed", "pass")]
    if grading.failed:
        spans += [", ", (f"{grading.failed:,} failed{_excuses(grading)}", "fail")]
    if grading.unknown:
        spans += [", ", (f"{grading.unknown:,} unknown", "unknown")]
    if grading.errors:
        spans += [", ", (plural(grading.errors, "error"), "error")]
    mean_score = mean_score_note(grading)
    if mean_score:
        spans.append(f" · {mean_score}")
    if grading.ungraded:
        spans.append((f" · {grading.ungraded:,} ungraded", "dim"))
    left_out = left_out_note(grading)
    if left_out:
        spans.append((f" · {left_out}", "dim"))
    if grading.judge:
        spans.append((f" · judged by {grading.judge}", "dim"))
    return spans


def _excuses(grading: Grading) -> str:
    """Say, in brackets, how many of the failures set no exit status."""
    excuses = []
    if grading.failed_on_known_gaps:
        excuses.append(f"{grading.failed_on_known_gaps:,} on known gaps")
    if grading.outvoted:
        excuses.append(f"{len(grading.outvoted):,} within pass_if")
    if grading.within_rate:
        ids = grading.within_rate - grading.outvoted
        failures = sum(result.ci_verdict == "fail" and result.run.id in ids for result in grading.covered)
        if failures:
            excuses.append(f"{failures:,} within min_pass_rate")
    return f" ({', '.join(excuses)})" if excuses else ""
