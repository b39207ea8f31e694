"""The Timeline tab: a run's model time and tool time, as bars."""

from collections.abc import Iterator
from functools import partial

from rich.text import Text

from tracekit.core.text import clip, duration, percent
from tracekit.core.transcript import Round, Transcript
from tracekit.reports.timing.periods import Period, periods
from tracekit.tui.blocks import Block, note
from tracekit.tui.text import Span, dotted, fit, line, token_counts

# The character and the colour of a bar, by what spent the time.
_BARS = {"model": ("█", "blue"), "tools": ("▒", "green"), "idle": ("·", "yellow"), "other": ("─", "dim")}
_BEFORE_FIRST_BYTE = "░"

_MAX_NAME_WIDTH = 46
_DURATION_WIDTH = 10
_MAX_WIDTH_WITHOUT_TOKENS = 100
_MAX_ROUND_TEXT_LENGTH = 200
_INSTANT_RUN_SECONDS = 0.001  # the scale for a run that took no time at all


def timeline_blocks(transcript: Transcript) -> Iterator[Block]:
    run_periods = periods(transcript)
    if not run_periods:
        yield from _untimed_blocks(transcript)
        return
    total_seconds = max(period.end for period in run_periods) or _INSTANT_RUN_SECONDS
    yield note("legend", _legend(run_periods, total_seconds))
    for number, period in enumerate(run_periods):
        draw = partial(_draw_period, transcript, period, total_seconds)
        yield Block(number, draw, gap=number == 0, message=period.step.response, subject=period.step)
    explanation = "Tool time is the wait from a response with calls to the next request."
    yield note("explanation", line((explanation, "dim")), gap=True)


def _legend(run_periods: list[Period], total_seconds: float) -> Text:
    spans: list[Span] = []
    for spender, (character, colour) in _BARS.items():
        seconds = sum(period.counted for period in run_periods if period.spender == spender)
        if seconds:
            spans.append((character * 2, colour))
            spans.append((f" {spender} {duration(seconds)}", "bold"))
            spans.append(f" {percent(seconds / total_seconds)}   ")
    if any(period.step.stream for period in run_periods):
        spans.append((_BEFORE_FIRST_BYTE * 2, "blue"))
        spans.append((" before the first byte", "dim"))
    return line(*spans)


def _draw_period(transcript: Transcript, period: Period, total_seconds: float, width: int, is_open: bool) -> list[Text]:
    name = _period_name(transcript, period, with_tokens=width > _MAX_WIDTH_WITHOUT_TOKENS)
    name_width = min(width // 3, _MAX_NAME_WIDTH)
    took = f"{duration(period.end - period.start)}  ".rjust(_DURATION_WIDTH)
    bar = _bar(period, total_seconds, width - name_width - _DURATION_WIDTH)
    return [line(fit(name, name_width), took, bar)]


def _period_name(transcript: Transcript, period: Period, *, with_tokens: bool) -> Text:
    step = period.step
    if period.spender == "tools":
        calls = transcript.messages[step.response or 0].client_calls
        return line(("   → " + ", ".join(call.name for call in calls), "green"))
    if period.spender == "idle":
        return line(("   idle", "dim"))

    spans: list[Span] = [(f"#{step.seq} ", "bold")]
    if step.ended != "whole":
        spans.append((f"{step.ended} ", "red"))
    tokens = token_counts(step.usage.input, step.usage.output) if step.usage and with_tokens else None
    spans.append(dotted(step.model or step.path, tokens))
    return line(*spans)


def _bar(period: Period, total_seconds: float, width: int) -> Text:
    """Draw a period in its place on a line that stands for the whole run. It is at least one cell long."""

    def cells(seconds: float) -> int:
        return round(seconds / total_seconds * width)

    start = min(cells(period.start), width - 1)
    length = max(cells(period.end) - start, 1)
    before_first_byte = 0
    if period.step.stream and period.spender not in ("tools", "idle"):
        before_first_byte = min(cells((period.step.first_byte_ms or 0) / 1000), length - 1)
    character, colour = _BARS[period.spender]
    bar = _BEFORE_FIRST_BYTE * before_first_byte + character * (length - before_first_byte)
    return line(" " * start, (bar, colour))


def _untimed_blocks(transcript: Transcript) -> Iterator[Block]:
    """List the rounds of a run that has no timings."""
    seconds = transcript.run.seconds
    took = f" The whole run took {duration(seconds)}." if seconds else ""
    yield note("none", line((f"This run has no timings for its model calls.{took} These are its rounds.", "dim")))
    for number, model_round in enumerate(transcript.rounds):
        draw = partial(_draw_round, model_round)
        yield Block(number, draw, gap=number == 0, message=model_round.message, subject=transcript.step(model_round))


def _draw_round(model_round: Round, width: int, is_open: bool) -> list[Text]:
    calls = ", ".join(call.name for call in model_round.calls)
    action: Span = (f"→ {calls}", "green") if calls else clip(model_round.text.strip(), _MAX_ROUND_TEXT_LENGTH)
    return [line((f"#{model_round.seq:<4}", "bold"), (f"turn {model_round.turn:<4}", "dim"), action)]
