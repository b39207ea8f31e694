"""A sub-agent's conversation, as a fold under the call that began it."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from rich.text import Text

from tracekit.transcripts.outline import ConversationOutline
from tracekit.tui.blocks import Block, fold
from tracekit.tui.text import line

_INDENT = 11  # that of a call, which follows the labels of messages
_NARROW_INDENT = 2
_MIN_WIDTH_FOR_INDENT = 70


def sub_agent_block(sub_agent: ConversationOutline, blocks: Callable[[], Iterable[Block]]) -> Block:
    """Make the fold that holds a sub-agent's blocks. They have a bar beside them, to set them apart."""
    title = line((sub_agent.title, "bold blue"), (f"  {sub_agent.summary}", "dim"))
    folded = fold(("sub-agent", sub_agent.position), title, lambda: map(beside_bar, blocks()))
    return replace(folded, draw=lambda width, is_open: [_indent(width) + folded.draw(width, is_open)[0]])


def beside_bar(block: Block) -> Block:
    """Copy a block, with a bar before each of its lines and those of its children."""

    def draw(width: int, is_open: bool) -> list[Text]:
        margin = line(_indent(width), ("│ ", "blue"))
        # The block's gap is drawn here, so that the bar is unbroken.
        gap = [Text()] if block.gap else []
        return [margin + text for text in gap + block.draw(width - margin.cell_len, is_open)]

    children = block.children
    barred_children = (lambda: map(beside_bar, children())) if children else None
    return replace(block, draw=draw, children=barred_children, gap=False)


def _indent(width: int) -> Text:
    return Text(" " * (_INDENT if width >= _MIN_WIDTH_FOR_INDENT else _NARROW_INDENT))
