"""The Requests tab: each request as the model saw it, with what changed since the last one in its conversation."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property, partial

from rich.text import Text

from tracekit.core.text import plural
from tracekit.core.transcript import Step, Tool, Transcript
from tracekit.transcripts.captions import unusual_stop
from tracekit.tui.alignment import ChangeKind, RequestChange, request_changes
from tracekit.tui.blocks import Block, FoldableText, fold, fold_arrow, note
from tracekit.tui.pages.messages import request_message_blocks
from tracekit.tui.text import Span, dotted, line, short_count, spread

# Requests grow with the run, so comparing every one of a long run's up front would take quadratic time.
_MAX_REQUESTS_UNFOLDED = 60
_MARGINS = {"same": ("  ", ""), "new": ("+ ", "green"), "dropped": ("− ", "red")}
_MARGIN_WIDTH = 2


def request_blocks(transcript: Transcript) -> Iterator[Block]:
    steps = transcript.detail.model_calls
    starts_open = len(steps) <= _MAX_REQUESTS_UNFOLDED
    latest_by_conversation: dict[int | None, Step] = {}
    for step in steps:
        request = _Request(transcript, step, previous=latest_by_conversation.get(step.conversation))
        yield Block(step.seq, request.draw_title, children=request.blocks, starts_open=starts_open, gap=True)
        latest_by_conversation[step.conversation] = step
    if not steps:
        yield note("none", line(("The model was sent no request in this run.", "dim")))


class _Request:
    """One request on the page. It is compared with the previous one only when it is drawn or unfolded."""

    def __init__(self, transcript: Transcript, step: Step, previous: Step | None) -> None:
        self._transcript = transcript
        self._step = step
        self._previous = previous

    @cached_property
    def _message_changes(self) -> list[RequestChange]:
        before = self._transcript.request(self._previous) if self._previous else []
        return list(request_changes(before, self._transcript.request(self._step)))

    @cached_property
    def _tool_changes(self) -> str:
        """The names of the tools that were added, edited or removed since the previous request, with signs."""
        if self._previous is None:
            return ""
        before = {tool.name: tool for tool in self._transcript.detail.tools(self._previous)}
        after = {tool.name: tool for tool in self._transcript.detail.tools(self._step)}
        changes = []
        for name, tool in after.items():
            if name not in before:
                changes.append(f"+{name}")
            elif before[name] != tool:
                changes.append(f"~{name}")
        changes += [f"−{name}" for name in before if name not in after]
        return " ".join(changes)

    def draw_title(self, width: int, is_open: bool) -> list[Text]:
        counts: Counter[ChangeKind] = Counter()
        for change in self._message_changes:
            counts[change.kind] += len(change.positions)

        title: list[Span] = [
            fold_arrow(is_open),
            (f"Request {self._step.seq}", "bold"),
            f"  {plural(counts['same'] + counts['new'], 'message')}",
        ]
        if self._previous and counts["new"]:
            title.append((f"  +{counts['new']} new", "green"))
        if counts["dropped"]:
            title.append((f"  −{counts['dropped']} dropped", "red"))
        if self._tool_changes:
            title.append(("  tools changed", "yellow"))
        if self._step.ended != "whole":
            title.append((f"  {self._step.ended}", "red"))
        stop = unusual_stop(self._step)
        if stop:
            title.append((f"  {stop}", "yellow"))
        return [spread(line(*title), line((self._context(), "dim")), width)]

    def _context(self) -> str:
        """Say whose request it is, its turn, and its size."""
        step = self._step
        conversation = self._transcript.detail.conversation(step)
        words = []
        if conversation.role or conversation.agent:
            words.append(conversation.role or conversation.agent)
        elif not conversation.main:
            words.append(f"{conversation.relation or 'side'} conversation")
        words.append(f"turn {step.turn}")
        if step.usage and step.usage.input is not None:
            words.append(f"{short_count(step.usage.input)} tokens")
        return dotted(*words)

    def blocks(self) -> Iterator[Block]:
        tools = self._transcript.detail.tools(self._step)
        if tools or self._tool_changes:
            yield _with_margin(self._tools_fold(tools), "same")
        for number, change in enumerate(self._message_changes):
            if change.kind == "same":
                title = line((f"{plural(len(change.positions), 'message')} as before", "dim italic"))
                unchanged = fold((self._step.seq, number), title, partial(self._message_blocks, change))
                yield _with_margin(unchanged, "same")
            else:
                yield from self._message_blocks(change)
        if not self._message_changes:
            yield note((self._step.seq, "none"), line(("  Its messages were not kept.", "dim")))

    def _tools_fold(self, tools: list[Tool]) -> Block:
        all_names = " ".join(tool.name for tool in tools)
        names = (self._tool_changes, "yellow") if self._tool_changes else (all_names, "dim")
        title = line((f"{plural(len(tools), 'tool')}  ", "italic"), names)
        return fold((self._step.seq, "tools"), title, lambda: map(self._tool_block, tools))

    def _tool_block(self, tool: Tool) -> Block:
        key = (self._step.seq, "tool", tool.name)
        schema = FoldableText(tool.parameters, margin=6).block((key, "schema"))
        schema.starts_open = True
        description = FoldableText(tool.description, prefix=[(f"{tool.name}  ", "bold")], folded_lines=2, margin=4)
        block = description.block(key)
        block.children = lambda: [schema]
        return block

    def _message_blocks(self, change: RequestChange) -> Iterator[Block]:
        # Everything in a first request is new, which is not worth a sign on every line.
        margin_kind = change.kind if self._previous else "same"
        for position in change.positions:
            message = self._transcript.messages[position]
            blocks = request_message_blocks(message, position, key_prefix=(self._step.seq, change.kind))
            for block in blocks.values():
                block.gap = False
                yield _with_margin(block, margin_kind)


def _with_margin(block: Block, kind: ChangeKind) -> Block:
    """Put the sign of a change before each of a block's lines, and those of the later chunks of its text."""
    draw = block.draw
    children = block.children

    def draw_with_margin(width: int, is_open: bool) -> list[Text]:
        return [line(_MARGINS[kind], text) for text in draw(width - _MARGIN_WIDTH, is_open)]

    block.draw = draw_with_margin
    if children and block.text is not None:
        block.children = lambda: (_with_margin(child, kind) for child in children())
    return block
