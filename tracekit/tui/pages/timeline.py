"""The Timeline tab: a run's model time and tool time as bars, with a lane for each sub-agent."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from rich.text import Text

from tracekit.core.grouping import grouped
from tracekit.core.text import clip, duration, percent
from tracekit.core.transcript import Call, Round, Step, Transcript
from tracekit.reports.timing.periods import Period, periods, tool_waits
from tracekit.transcripts.display.calls import has_failed
from tracekit.transcripts.outline import Outline
from tracekit.tui.blocks import Block, note
from tracekit.tui.pages.outline import call_line
from tracekit.tui.text import Span, dotted, fit, line, token_counts

# The character and the colour of a bar, by what spent the time.
_BARS = {"model": ("█", "blue"), "tools": ("▒", "green"), "idle": ("·", "yellow"), "other": ("─", "dim")}
_BEFORE_FIRST_BYTE = "░"
_EXPLANATION = "Tool time is the wait from a response with calls to its conversation's next request."

_MAX_NAME_WIDTH = 56
_DURATION_WIDTH = 10
_MAX_WIDTH_WITHOUT_TOKENS = 100
_MAX_ROUND_TEXT_LENGTH = 200
_SHORTEST_IDLE_SECONDS = 0.01  # a shorter one gets no row
_SHORTEST_SECONDS = 0.001  # also the scale for a run that took no time at all


class _Row(NamedTuple):
    """A line of the timeline, before it is put in its lane."""

    step: Step
    draw: Callable[[Text, int], Text]  # given the bars of the lanes that it is in, and the width
    has_calls: bool  # it stands for the calls of its step, so their sub-agents' lanes follow it


def timeline_blocks(transcript: Transcript) -> Iterator[Block]:
    run_periods = periods(transcript)
    if not run_periods:
        seconds = transcript.run.seconds
        took = f" The whole run took {duration(seconds)}." if seconds else ""
        yield note("none", line((f"This run has no timings for its model calls.{took} These are its rounds.", "dim")))
        rows = [_Row(transcript.step(one), partial(_draw_round, one), has_calls=True) for one in transcript.rounds]
        yield from _in_lanes(transcript, rows)
        return
    total_seconds = max(period.end for period in run_periods) or _SHORTEST_SECONDS
    yield note("legend", _legend(run_periods, total_seconds))
    yield from _in_lanes(transcript, list(_timed_rows(transcript, run_periods, total_seconds)))
    yield note("explanation", line((_EXPLANATION, "dim")), gap=True)


def _timed_rows(transcript: Transcript, run_periods: list[Period], total_seconds: float) -> Iterator[_Row]:
    """List the periods, with the whole wait for a round's tools straight after that round."""
    waits = tool_waits(transcript, run_periods)
    draw = partial(_draw_period, transcript, total_seconds)
    for period in run_periods:
        is_negligible = period.activity == "idle" and period.end - period.start < _SHORTEST_IDLE_SECONDS
        if period.activity == "tools" or is_negligible:
            continue
        wait = waits.get(period.step.seq) if period.activity == "model" else None
        yield _Row(period.step, partial(draw, period), has_calls=period.activity == "model" and wait is None)
        if wait:
            yield _Row(period.step, partial(draw, wait), has_calls=True)


def _in_lanes(transcript: Transcript, rows: list[_Row]) -> list[Block]:
    """Make the rows' blocks. Those of a sub-agent are together in a lane, under the call that began it."""
    outline = Outline.of(transcript)
    nested = {conversation.position for conversation in outline.conversations if conversation.depth}
    rows_by_lane = grouped(rows, lambda row: row.step.conversation if row.step.conversation in nested else None)
    blocks: list[Block] = []

    def add_lane(lane: int | None, bars: Text) -> None:
        for row in rows_by_lane.get(lane, []):
            response = row.step.response
            draw = partial(_draw_row, row, bars)
            blocks.append(Block(len(blocks), draw, gap=not blocks, message=response, subject=row.step))
            if not row.has_calls or response is None:
                continue
            for _, sub_agents in sorted(outline.entries[response].sub_agents.items()):
                for sub_agent in sub_agents:
                    title = line(bars, ("   ┌ ", "blue"), (sub_agent.title, "bold blue"))
                    blocks.append(note(len(blocks), title))
                    add_lane(sub_agent.position, line(bars, ("   │ ", "blue")))

    add_lane(None, line())
    return blocks


def _draw_row(row: _Row, bars: Text, width: int, is_open: bool) -> list[Text]:
    return [row.draw(bars, width)]


def _legend(run_periods: list[Period], total_seconds: float) -> Text:
    spans: list[Span] = []
    for activity, (character, colour) in _BARS.items():
        seconds = sum(period.counted for period in run_periods if period.activity == activity)
        if seconds >= _SHORTEST_SECONDS:  # any less is an error of rounding
            spans.append((character * 2, colour))
            spans.append((f" {activity} {duration(seconds)}", "bold"))
            share = seconds / total_seconds
            spans.append(f" {percent(share) if share >= 0.01 else '<1%'}   ")
    if any(period.step.stream for period in run_periods):
        spans.append((_BEFORE_FIRST_BYTE * 2, "blue"))
        spans.append((" before the first byte", "dim"))
    return line(*spans)


def _draw_period(transcript: Transcript, total_seconds: float, period: Period, bars: Text, width: int) -> Text:
    name_width = min(width * 2 // 5, _MAX_NAME_WIDTH)
    room = name_width - bars.cell_len
    name = _period_name(transcript, period, room, with_tokens=width > _MAX_WIDTH_WITHOUT_TOKENS)
    took = f"{duration(period.end - period.start)}  ".rjust(_DURATION_WIDTH)
    bar = _bar(period, total_seconds, width - name_width - _DURATION_WIDTH)
    return line(fit(bars + name, name_width), took, bar)


def _period_name(transcript: Transcript, period: Period, width: int, *, with_tokens: bool) -> Text:
    step = period.step
    if period.activity == "tools":
        return line("   ", _calls_line(transcript.messages[step.response or 0].calls, width - 3))
    if period.activity == "idle":
        return line(("   idle", "dim"))

    spans: list[Span] = [(f"#{step.seq} ", "bold")]
    if step.ended != "whole":
        spans.append((f"{step.ended} ", "red"))
    tokens = token_counts(step.usage.input, step.usage.output) if step.usage and with_tokens else None
    spans.append(dotted(tokens, step.model or step.path))
    return line(*spans)


def _bar(period: Period, total_seconds: float, width: int) -> Text:
    """Draw a period in its place on a line that stands for the whole run. It is at least one cell long."""

    def cells(seconds: float) -> int:
        return round(seconds / total_seconds * width)

    start = min(cells(period.start), width - 1)
    length = max(cells(period.end) - start, 1)
    before_first_byte = 0
    if period.step.stream and period.activity not in ("tools", "idle"):
        before_first_byte = min(cells((period.step.first_byte_ms or 0) / 1000), length - 1)
    character, colour = _BARS[period.activity]
    bar = _BEFORE_FIRST_BYTE * before_first_byte + character * (length - before_first_byte)
    return line(" " * start, (bar, colour))


def _draw_round(model_round: Round, bars: Text, width: int) -> Text:
    start = line(bars, (f"#{model_round.seq:<4}", "bold"), (f"turn {model_round.turn:<4}", "dim"))
    if model_round.calls:
        return start + _calls_line(model_round.calls, width - start.cell_len)
    return line(start, clip(model_round.text.strip(), _MAX_ROUND_TEXT_LENGTH))


def _calls_line(calls: tuple[Call, ...], width: int) -> Text:
    """Draw a round's one call, or else name the tools of all. A script's own calls say more than it does."""
    shown = [call for call in calls if call.nested] or calls
    if len(shown) == 1:
        return call_line(shown[0], width)
    counts = Counter(call.name for call in shown)
    names = ", ".join(f"{name} ×{count}" if count > 1 else name for name, count in counts.items())
    failures = sum(map(has_failed, shown))
    ending = line((f" ✗ {failures} failed" if failures else "", "bold red"))
    title = line((names, "bold"))
    return fit(title, min(title.cell_len, max(width - ending.cell_len, 1))) + ending
