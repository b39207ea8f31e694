"""The top of a run: what it is, why its scenario exists, and how it fared."""

from collections.abc import Iterator

from rich.text import Text

from tracekit.core.text import clip, dollars, duration, plural
from tracekit.grading.results import CheckResult, RunResult
from tracekit.tui.blocks import Block, Content, fold, headed, note
from tracekit.tui.browser import Opened
from tracekit.tui.text import COLOURS, dotted, line, sign, spread, tokens, verdict_text, wrap


def title(opened: Opened) -> Text:
    mode = f"  {opened.mark.failure_mode}" if opened.mark.failure_mode else ""
    return line(verdict_text(opened.mark.verdict), "  ", (opened.run.title, "bold"), (mode, "red"))


def figures(opened: Opened) -> Text:
    run = opened.run
    counts = plural(run.model_calls, "round"), plural(run.tool_calls, "call"), duration(run.seconds)
    spent = tokens(run.input_tokens, run.output_tokens), None if run.cost is None else dollars(run.cost)
    return line((dotted(run.short_id, run.model, *counts, *spent, run.recording), "dim"))


def flip(mark: RunResult) -> Text:
    return line(verdict_text(mark.before), " → ", verdict_text(mark.verdict))


def failures(opened: Opened) -> list[CheckResult]:
    failed = [one for one in opened.checks if one.mark.verdict != "pass"]
    return sorted(failed, key=lambda one: one.mark.severity)


def why_blocks(opened: Opened) -> Iterator[Block]:
    whys = (Content(why.strip(), style="italic", folds_to=3, margin=0) for why in dict.fromkeys(opened.whys))
    return headed("Why", (why.block(("why", number)) for number, why in enumerate(whys)))


def verdict_blocks(opened: Opened) -> Iterator[Block]:
    mark, pin = opened.mark, opened.pin
    passed = [one for one in opened.checks if one.mark.verdict == "pass"]
    if mark.flipped:
        yield note("flip", line(("⇅ flipped  ", "bold cyan"), flip(mark), (f"  {mark.why_flipped}", "cyan")))
    if pin:
        broken = f", but is {mark.verdict or 'ungraded'}" * (pin.verdict != mark.verdict)
        pinned = (f"⚑ pinned as {pin.verdict}{broken}", "red" if broken else "cyan")
        yield note("pin", line(pinned, (f"  {pin.note or ''}", "dim")))
    if opened.run.incomplete:
        yield note("incomplete", line((f"? incomplete: {opened.run.incomplete}", "yellow")))
    if opened.run.stalled:
        yield note("stalled", line(("↻ the agent stalled", "yellow")))
    yield from map(_check_block, failures(opened))
    if passed:
        count = line(sign("pass"), f" {plural(len(passed), 'check')} passed")
        yield fold("passed", count, lambda: map(_check_block, passed), starts_open=len(passed) == len(opened.checks))
    if not opened.checks:
        yield note("ungraded", line(("No check applies to this run. `tracekit init` writes starter graders.", "dim")))


def reminder(checked: CheckResult, width: int) -> list[Text]:
    """A check and its reason in two lines at most."""
    mark, outcome = checked
    lines = wrap(line(sign(mark.verdict), (f" {mark.name}  ", "bold"), clip(outcome.reason, 3 * width)), width - 1)
    return [*lines[:1], *(one + "…" * (len(lines) > 2) for one in lines[1:2])]


def _check_block(checked: CheckResult) -> Block:
    mark, outcome = checked
    passed = mark.verdict == "pass"
    reason = Content(outcome.reason, style="dim" * passed, folds_to=2 if passed else 6, margin=0)

    def draw(width: int, is_open: bool) -> list[Text]:
        gap = f"  known gap: {clip(mark.known_gap)}" if mark.known_gap and not passed else ""
        name = line(sign(mark.verdict), " ", (mark.name, "" if passed else f"bold {COLOURS[mark.verdict]}"))
        head = spread(line(name, (gap, "yellow")), line((mark.place, "dim")), width)
        return [head, *(Text("  ") + one for one in reason.draw(width - 2, is_open))]

    block = reason.block(("check", mark.name))
    block.draw, block.subject = draw, checked
    return block
