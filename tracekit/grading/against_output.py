"""What `--against` prints besides the flips: changes in the agent, changes to the rules, and the regressions."""

from tracekit.core.grouping import grouped
from tracekit.core.terminal import Screen, Span, sign_span
from tracekit.core.text import plural
from tracekit.grading.grading import Grading
from tracekit.grading.objections import first_few

_MAX_ROWS = 20


def print_agent_changes(screen: Screen, grading: Grading) -> None:
    """Print the scenarios that were recorded again and now fare differently."""
    contrast = grading.contrast
    if contrast is None or not contrast.agent_changes:
        return
    changes = contrast.agent_changes
    moved = [change for change in changes if change.has_moved]
    worse = sum(change.is_regression for change in changes)
    recorded = plural(len(changes), "newly recorded scenario")
    title = f"The agent against {contrast.name}: worse in {worse or 'none'} of {recorded}"
    undecided_runs = [result.run for result in grading.covered if result.ci_verdict in ("unknown", "error")]
    undecided = {(run.scenario, run.model) for run in undecided_runs}
    in_doubt = sum((change.scenario, change.model) in undecided for change in changes if not change.is_regression)
    screen.section((f"{title}, and unknown in {in_doubt:,}" if in_doubt else title, "bold"))

    has_several_models = len({change.model for change in changes}) > 1
    rows: list[list[Span]] = []
    for change in moved[:_MAX_ROWS]:
        name = f"{change.scenario} ({change.model})" if has_several_models and change.model else change.scenario
        sign = sign_span("fail" if change.is_regression else None)
        rows.append([sign, name, f"{change.before} → {change.after} pass"])
    screen.table((), rows, indent=2)
    screen.rest(len(moved) - _MAX_ROWS)


def rule_change_lines(grading: Grading) -> list[str]:
    contrast = grading.contrast
    if contrast is None:
        return []
    lines = [f"{first_few(names)}: {change}" if names else change for change, names in contrast.rule_changes]
    if contrast.dropped_scenarios:
        lines.insert(0, f"{first_few(contrast.dropped_scenarios)}: no longer graded")
    return lines


def print_rule_changes(screen: Screen, grading: Grading) -> None:
    lines = rule_change_lines(grading)
    if not lines:
        return
    screen.section(("Rules that changed", "bold"))
    for line in lines[:_MAX_ROWS]:
        screen.line((line, "note"), indent=2)
    screen.rest(len(lines) - _MAX_ROWS)


def print_regressions(screen: Screen, grading: Grading) -> None:
    """Print the runs that set the exit status, grouped by why they do."""
    contrast = grading.contrast
    if contrast is None or not contrast.regressions:
        return
    screen.section((f"{plural(len(contrast.regressions), 'regression')} against {contrast.name}", "bold"))
    groups = grouped(contrast.regressions.values(), lambda regression: (regression.cause, regression.reason))
    for (cause, reason), regressions in list(groups.items())[:_MAX_ROWS]:
        titles = first_few([grading.titles.of(regression.result.run) for regression in regressions])
        screen.line(sign_span("fail"), f" {cause}: {reason}", (f"  {titles}", "dim"), indent=2)
    screen.rest(len(groups) - _MAX_ROWS)
