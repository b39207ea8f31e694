"""A run's model time and tool time, as bars."""

from collections.abc import Iterator
from functools import partial

from rich.text import Text

from tracekit.core.text import clip, duration, percent
from tracekit.core.transcript import Transcript
from tracekit.reports.timing.periods import Period, periods
from tracekit.tui.blocks import Block, note
from tracekit.tui.text import dotted, fit, line, tokens

_BARS = {"model": ("█", "blue"), "tools": ("▒", "green"), "idle": ("·", "yellow"), "other": ("─", "dim")}
_BEFORE_FIRST_BYTE = "░"


def timeline_blocks(transcript: Transcript) -> Iterator[Block]:
    found, whole = periods(transcript), transcript.run.seconds
    if not found:
        took = f" The whole run took {duration(whole)}." if whole else ""
        yield note("none", line((f"This run has no timings for its model calls.{took} These are its rounds.", "dim")))
        yield from _rounds(transcript)
        return
    span = max(one.end for one in found) or 0.001
    legend = line()
    for spender, (bar, colour) in _BARS.items():
        if seconds := sum(one.counted for one in found if one.spender == spender):
            legend += line(
                (bar * 2, colour), (f" {spender} {duration(seconds)}", "bold"), f" {percent(seconds / span)}   "
            )
    if any(one.step.stream for one in found):
        legend += line((_BEFORE_FIRST_BYTE * 2, "blue"), (" before the first byte", "dim"))
    yield note("legend", legend)
    for number, period in enumerate(found):
        draw = partial(_draw, transcript, period, span)
        yield Block(number, draw, gap=not number, message=period.step.response, subject=period.step)
    yield note(
        "how",
        line(("Tool time is the wait from a response with calls to the next request.", "dim")),
        gap=True,
    )


def _rounds(transcript: Transcript) -> Iterator[Block]:
    for number, one in enumerate(transcript.rounds):
        calls = ", ".join(call.name for call in one.calls)
        did = (f"→ {calls}", "green") if calls else (clip(one.text.strip(), 200), "")
        row = line((f"#{one.seq:<4}", "bold"), (f"turn {one.turn:<4}", "dim"), did)
        yield Block(number, partial(_as_it_is, row), gap=not number, message=one.message, subject=transcript.step(one))


def _as_it_is(row: Text, width: int, _: bool) -> list[Text]:
    return [row]


def _draw(transcript: Transcript, period: Period, span: float, width: int, _: bool) -> list[Text]:
    step, (bar, colour) = period.step, _BARS[period.spender]
    is_wait = period.spender in ("tools", "idle")
    if period.spender == "tools":
        name = line(("   → " + ", ".join(call.name for call in transcript.messages[step.response or 0].calls), "green"))
    elif is_wait:
        name = line(("   idle", "dim"))
    else:
        used = tokens(step.usage.input, step.usage.output) if step.usage and width > 100 else None
        ending = (f"{step.ended} " * (step.ended != "whole"), "red")
        name = line((f"#{step.seq} ", "bold"), ending, dotted(step.model or step.path, used))
    name_width = min(width // 3, 46)
    room = width - name_width - 10
    start = min(round(period.start / span * room), room - 1)
    length = max(round(period.end / span * room) - start, 1)
    waiting = (
        min(round((step.first_byte_ms or 0) / 1000 / span * room), length - 1) if step.stream and not is_wait else 0
    )
    drawn = _BEFORE_FIRST_BYTE * waiting + bar * (length - waiting)
    return [line(fit(name, name_width), f"{duration(period.end - period.start):>8}  ", " " * start, (drawn, colour))]
