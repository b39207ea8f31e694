"""The dialog that shows a run's outline, and goes to the line that is chosen."""

from textual.app import ComposeResult
from textual.binding import Binding
from textual.screen import ModalScreen

from tracekit.core.text import plural
from tracekit.core.transcript import Call
from tracekit.transcripts.display.calls import has_failed
from tracekit.tui.blocks import Block
from tracekit.tui.keys import with_priority
from tracekit.tui.pager import BlockTest, Pager
from tracekit.tui.text import dotted


class OutlineDialog(ModalScreen[Block | None]):
    """A run's outline. Its result is the line that was chosen, or None if it was closed."""

    BINDINGS = with_priority(
        Binding("escape,o,q", "dismiss", "Close"),
        Binding("enter", "choose", "Go there"),
        Binding("right_square_bracket", "seek_failure(1)", "Next call that failed"),
        Binding("left_square_bracket", "seek_failure(-1)", "Previous call that failed"),
    )

    def __init__(self, blocks: list[Block], *, start: int, is_evidence: BlockTest) -> None:
        """`start` is the position of the block that the cursor begins on."""
        super().__init__()
        self._blocks = blocks
        self._start = start
        self._is_evidence = is_evidence

    def compose(self) -> ComposeResult:
        yield Pager()

    def on_mount(self) -> None:
        calls = [block for block in self._blocks if isinstance(block.subject, Call)]
        failures = sum(map(_is_failed_call, calls))
        pager = self.query_one(Pager)
        pager.border_title = dotted("Outline", plural(len(calls), "call"), f"{failures:,} failed" if failures else None)
        pager.border_subtitle = "Enter goes there · ] next failed call · Esc closes"
        pager.is_evidence = self._is_evidence
        pager.show(self._blocks)
        pager.go_to(self._start, y=self.app.size.height // 2)

    def on_pager_clicked(self, event: Pager.Clicked) -> None:
        if event.is_double:
            self.action_choose()

    def action_choose(self) -> None:
        self.dismiss(self.query_one(Pager).current)

    def action_seek_failure(self, direction: int) -> None:
        self.query_one(Pager).seek(_is_failed_call, direction)


def line_nearest_to(block: Block | None, lines: list[Block]) -> int:
    """Find the line of an outline that stands for a block of the transcript, or else the one just before it."""
    if block is None:
        return 0
    nearest = 0
    nearest_message = -1
    for position, line in enumerate(lines):
        if line.key == block.key:
            return position
        if line.message is None or block.message is None:
            continue
        if isinstance(line.subject, Call) and line.subject.result_message == block.message:
            return position
        # A sub-agent's lines come among its parent's, so the messages are not in order.
        if nearest_message < line.message <= block.message:
            nearest = position
            nearest_message = line.message
    return nearest


def _is_failed_call(block: Block) -> bool:
    return isinstance(block.subject, Call) and has_failed(block.subject)
