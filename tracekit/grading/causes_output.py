"""Causes as text, and the line that points to `fix`."""

from tracekit.core.terminal import Screen, Span
from tracekit.core.text import plural
from tracekit.grading.agreement import scenarios_with_consensus
from tracekit.grading.causes import Cause, find_causes
from tracekit.grading.grading import Grading
from tracekit.grading.reasons_output import brief_reason, fits_a_line, print_reason

_MAX_CAUSES = 10


def print_shared_causes(screen: Screen, grading: Grading) -> None:
    """Print a line for each of the commonest causes, unless the failures are too few for that to tell anything."""
    causes = find_causes(grading)
    is_all_one_failure = len(causes) == 1 and len(causes[0].scenarios) == 1
    if any(cause.runs > 1 for cause in causes) and not is_all_one_failure:
        print_causes(screen, grading, causes, with_reasons=False)


def print_causes(screen: Screen, grading: Grading, causes: list[Cause], *, with_reasons: bool) -> None:
    """Print the first causes, each with its number of runs and an example."""
    if not causes:
        return
    shown = causes[:_MAX_CAUSES]
    count_width = len(f"{max(cause.runs for cause in shown):,}")
    screen.section((f"Causes of {plural(grading.failed, 'failed run')}", "bold"))
    for cause in shown:
        example = cause.first_example
        label: list[Span] = [f"{cause.runs:>{count_width},}", f"  {cause.label}"]
        notes: list[Span] = [(f"  {_where(cause)}", "note")]
        if not with_reasons:
            notes.append((f"  e.g. {example.short_id}", "dim"))
        if fits_a_line(screen, [*label, *notes], indent=2):
            screen.line(*label, *notes, indent=2)
        else:
            screen.line(*label, indent=2)
            screen.line(*notes, indent=count_width + 2)
        if with_reasons:
            reason = brief_reason(grading.result_cache.check(example, cause.check).outcome.reason)
            title: list[Span] = [f"{grading.titles.of(example)} ", (example.short_id, "dim")]
            print_reason(screen, title, reason, indent=count_width + 4)
    if len(causes) > len(shown):
        rest = plural(len(causes) - len(shown), "more cause")
        screen.line((f"and {rest}; `tracekit report --format json` lists them all", "dim"), indent=2)


def _where(cause: Cause) -> str:
    """Name a cause's check, unless its label does, and its scenarios."""
    text = cause.scenarios[0] if len(cause.scenarios) == 1 else plural(len(cause.scenarios), "scenario")
    text = f"in {text}" if cause.label.startswith(f"{cause.check}:") else f"{cause.check} in {text}"
    if cause.on_known_gaps == cause.runs:
        return f"{text}, a known gap"
    if cause.on_known_gaps:
        return f"{text}, {cause.on_known_gaps:,} on known gaps"
    return text


def print_fix_hint(screen: Screen, grading: Grading) -> None:
    scenarios = scenarios_with_consensus(grading)
    if not scenarios:
        return
    named = f"{scenarios[0]} and others" if len(scenarios) > 1 else scenarios[0]
    command = f"tracekit fix {grading.scope.options}".strip()
    screen.section((f"Runs of {named} fail alike. If the check is wrong, try `{command}`.", "note"))
