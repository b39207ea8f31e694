"""The top of a run's page: which run it is, why its scenario exists, and how it fared."""

from collections.abc import Hashable, Iterator

from rich.text import Text

from tracekit.core.run import Run
from tracekit.core.scores import labelled_score
from tracekit.core.text import clip, dollars, duration, plural
from tracekit.grading.grading import Grading
from tracekit.grading.pins import Pin
from tracekit.grading.results import CheckResult, RunResult
from tracekit.tui.blocks import Block, FoldableText, fold, headed, note
from tracekit.tui.text import (
    COLOURS,
    Span,
    dotted,
    indented,
    line,
    sign,
    spread,
    token_counts,
    verdict_text,
    whole_items,
    with_name_cut,
    wrap,
)

PASSED_CHECKS_KEY = "passed"
_REASON_INDENT = 2


def title(result: RunResult, width: int, distinction: str = "") -> Text:
    """Draw a run's verdict and name. `distinction` tells it from other runs of that name and trial."""
    run = result.run
    trial = f" #{run.trial} ({distinction})" if distinction else f" #{run.trial}"
    mode = f"  {result.failure_mode}" if result.failure_mode else ""
    score = f"  {labelled_score(result.score)}" if result.uses_scores else ""
    after = line((trial, "bold"), score, (mode, "red"))
    return with_name_cut(line(verdict_text(result.verdict), "  "), line((run.name, "bold")), after, width)


def heading_about(heading: Text, run: Run, width: int) -> Text:
    """Draw the header of a screen that was opened from a run."""
    after = line(dotted(f" #{run.trial}", run.short_id, run.model))
    return with_name_cut(heading, line(run.name), after, width)


def figures(run: Run, width: int) -> Text:
    words = [
        run.short_id,
        run.model,
        plural(run.model_calls, "round"),
        plural(run.tool_calls, "call"),
        duration(run.seconds),
        token_counts(run.input_tokens, run.output_tokens),
        None if run.cost is None else dollars(run.cost),
        run.recording,
    ]
    return whole_items(line((dotted(*words), "dim")), width)


def flip_text(result: RunResult) -> Text:
    return line(verdict_text(result.before), " → ", verdict_text(result.verdict))


def worst_failure(result: RunResult) -> CheckResult | None:
    failures = _failures(result)
    return failures[0] if failures else None


def _failures(result: RunResult) -> list[CheckResult]:
    """List the checks that didn't pass, the worst first."""
    return sorted([check for check in result.checks if check.verdict != "pass"], key=lambda check: check.severity)


def why_blocks(run: Run, grading: Grading) -> Iterator[Block]:
    """Show the graders' `why` for a run's scenario, each text once."""
    blocks = []
    for number, why in enumerate(dict.fromkeys(grading.graders.whys(run.scenario))):
        blocks.append(FoldableText(why.strip(), style="italic", folded_lines=3, margin=0).block(("why", number)))
    return headed("Why", blocks)


def verdict_blocks(result: RunResult, grading: Grading) -> Iterator[Block]:
    """Show what is unusual about a run, then the checks that didn't pass, then a fold with those that did."""
    run = result.run
    if result.flipped:
        yield note("flip", line(("⇅ flipped  ", "bold cyan"), flip_text(result), (f"  {result.why_flipped}", "cyan")))
    for pin in grading.pins_by_run.get(run.id, ()):
        yield _pin_block(pin, result)
    for name, words in grading.tags.get(run.id, {}).items():
        yield note(("tag", name), line((f"#{name}", "magenta"), (f"  {words}", "dim")))
    for gate in grading.gates:
        if gate.scenario == run.scenario and any(trial.id == run.id for trial in gate.runs):
            yield note(
                ("gate", gate.rule), line(sign(gate.verdict), f" pass_if {gate.rule}", (f"  {gate.reason}", "dim"))
            )
    if run.incomplete:
        yield note("incomplete", line((f"? incomplete: {run.incomplete}", "yellow")))
    if run.stalled:
        yield note("stalled", line(("↻ the agent stalled", "yellow")))

    failures = _failures(result)
    passes = [check for check in result.checks if check.verdict == "pass"]
    yield from map(_check_block, failures)
    if passes:
        count = line(sign("pass"), f" {plural(len(passes), 'check')} passed")
        yield fold(PASSED_CHECKS_KEY, count, lambda: map(_check_block, passes), starts_open=not failures)
    if not failures and not passes:
        yield note("ungraded", line(("No check applies to this run. `tracekit init` writes starter graders.", "dim")))


def check_key(check: CheckResult) -> Hashable:
    """Return the key of a check's block."""
    return "check", check.name


def check_reminder(check: CheckResult, width: int) -> list[Text]:
    """Draw a check and its reason in two lines at most."""
    reason = clip(check.outcome.reason, 3 * width)
    lines = wrap(line(sign(check.verdict), (f" {check.name}  ", "bold"), reason), width - 1)
    if len(lines) > 2:
        return [lines[0], lines[1] + "…"]
    return lines


def _pin_block(pin: Pin, result: RunResult) -> Block:
    actual = pin.actual(result)
    if actual == pin.verdict:
        status = (f"⚑ {pin.claim}", "cyan")
    else:
        status = (f"⚑ {pin.claim}, but is {actual or 'ungraded'}", "red")
    return note(("pin", pin.check), line(status, (f"  {pin.note or ''}", "dim")))


def _check_block(check: CheckResult) -> Block:
    heading: list[Span] = [sign(check.verdict), " "]
    if check.verdict == "pass":
        heading.append(check.name)
        reason = FoldableText(check.outcome.reason, style="dim", folded_lines=2, margin=0)
    else:
        heading.append((check.name, f"bold {COLOURS[check.verdict]}"))
        if check.known_gap:
            heading.append((f"  known gap: {clip(check.known_gap)}", "yellow"))
        reason = FoldableText(check.outcome.reason, folded_lines=6, margin=0)
    if check.own_score is not None:
        heading.append(f"  {labelled_score(check.score)}")

    def draw(width: int, is_open: bool) -> list[Text]:
        first_line = spread(line(*heading), line((check.place, "dim")), width)
        return [first_line, *indented(reason.draw(width - _REASON_INDENT, is_open), _REASON_INDENT)]

    block = reason.block(check_key(check))
    block.draw = draw
    block.subject = check
    return block
