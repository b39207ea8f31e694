"""Each request as the model saw it, with what changed since the one before it in its conversation."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property, partial

from rich.text import Text

from tracekit.core.text import plural
from tracekit.core.transcript import Step, Tool, Transcript
from tracekit.tui.alignment import Stretch, request_changes
from tracekit.tui.blocks import Block, Content, arrow, fold, note
from tracekit.tui.pages.messages import message_blocks
from tracekit.tui.text import dotted, line, short, spread

# Requests grow with the run, so comparing every one of a long run's up front would take quadratic time.
_MOST_OPEN = 60
_MARGINS = {"same": ("  ", ""), "new": ("+ ", "green"), "dropped": ("− ", "red")}


def request_blocks(transcript: Transcript) -> Iterator[Block]:
    steps = transcript.detail.model_calls
    latest: dict[int | None, Step] = {}
    for step in steps:
        request = _Request(transcript, step, latest.get(step.conversation))
        yield Block(step.seq, request.draw, request.blocks, starts_open=len(steps) <= _MOST_OPEN, gap=True)
        latest[step.conversation] = step
    if not steps:
        yield note("none", line(("The model was sent no request in this run.", "dim")))


class _Request:
    def __init__(self, transcript: Transcript, step: Step, before: Step | None) -> None:
        self._transcript, self._step, self._before = transcript, step, before

    @cached_property
    def _changes(self) -> list[Stretch]:
        earlier = self._transcript.request(self._before) if self._before else []
        return list(request_changes(earlier, self._transcript.request(self._step)))

    def _tools(self, step: Step | None) -> list[Tool]:
        return self._transcript.detail.tools(step) if step else []

    @cached_property
    def _tool_changes(self) -> str:
        old, new = ({tool.name: tool for tool in self._tools(step)} for step in (self._before, self._step))
        changed = [f"{'~' if name in old else '+'}{name}" for name, tool in new.items() if old.get(name) != tool]
        return " ".join(changed + [f"−{name}" for name in old if name not in new]) if self._before else ""

    def draw(self, width: int, is_open: bool) -> list[Text]:
        step, sizes = self._step, Counter[str]()
        for how, positions in self._changes:
            sizes[how] += len(positions)
        conversation = self._transcript.detail.conversation(step)
        title = line(
            arrow(is_open),
            (f"Request {step.seq}", "bold"),
            f"  {plural(sizes['same'] + sizes['new'], 'message')}",
            (f"  +{sizes['new']} new" * bool(self._before and sizes["new"]), "green"),
            (f"  −{sizes['dropped']} dropped" * bool(sizes["dropped"]), "red"),
            ("  tools changed" * bool(self._tool_changes), "yellow"),
            (f"  {step.ended}" * (step.ended != "whole"), "red"),
        )
        sent = f"{short(step.usage.input)} tokens" if step.usage and step.usage.input is not None else None
        whose = None if conversation.main else conversation.role or "side conversation"
        return [spread(title, line((dotted(whose, f"turn {step.turn}", sent), "dim")), width)]

    def blocks(self) -> Iterator[Block]:
        tools, seq = self._tools(self._step), self._step.seq
        if tools or self._tool_changes:
            names = (self._tool_changes, "yellow") if self._tool_changes else (" ".join(t.name for t in tools), "dim")
            title = line((f"{plural(len(tools), 'tool')}  ", "italic"), names)
            yield _in_margin(fold((seq, "tools"), title, lambda: map(self._tool_block, tools)), "same")
        for number, stretch in enumerate(self._changes):
            messages = partial(self._messages, stretch)
            if stretch.how == "same":
                title = line((f"{plural(len(stretch.positions), 'message')} as before", "dim italic"))
                yield _in_margin(fold((seq, number), title, messages), "same")
            else:
                yield from messages()
        if not self._changes:
            yield note((seq, "none"), line(("  Its messages were not kept.", "dim")))

    def _tool_block(self, tool: Tool) -> Block:
        key, name = (self._step.seq, "tool", tool.name), ((f"{tool.name}  ", "bold"),)
        description = Content(tool.description, lead=name, folds_to=2, margin=4).block(key)
        schema = Content(tool.parameters, margin=6).block((key, "schema"))
        description.children, schema.starts_open = lambda: [schema], True
        return description

    def _messages(self, stretch: Stretch) -> Iterator[Block]:
        for position in stretch.positions:
            message, within = self._transcript.messages[position], (self._step.seq, stretch.how)
            for block in message_blocks(message, position, within=within, results=False):
                block.gap = False
                yield _in_margin(block, stretch.how if self._before else "same")


def _in_margin(block: Block, how: str) -> Block:
    draw, children = block.draw, block.children
    block.draw = lambda width, is_open: [line(_MARGINS[how], one) for one in draw(width - 2, is_open)]
    if children and block.text is not None:
        block.children = lambda: (_in_margin(child, how) for child in children())
    return block
