"""Two runs side by side, opening where they first differ."""

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import Footer

from tracekit.grading.results import RunResult
from tracekit.tui.blocks import Block
from tracekit.tui.browser import Opened, Overview
from tracekit.tui.keys import EDIT, in_order
from tracekit.tui.lines import Lines
from tracekit.tui.pager import Pager
from tracekit.tui.pages import verdicts
from tracekit.tui.pages.pairs import CALL_DIFFERS, DIFFERS, columns, pair_blocks
from tracekit.tui.screens.base import BaseScreen, marked
from tracekit.tui.text import fit, line, verdict_text

_THE_SAME = "The two runs have the same messages."


class CompareScreen(BaseScreen):
    """The keys that act on a run act on the left one."""

    BINDINGS = in_order(
        Binding("escape", "app.pop_screen", "Back"),
        Binding("n", "difference(1)", "Next", tooltip="Next difference"),
        Binding("N", "difference(-1)", "Previous difference", show=False),
        Binding("right_square_bracket", "call(1)", "Next call", tooltip="Next tool call that differs"),
        Binding("left_square_bracket", "call(-1)", "Previous tool call that differs", show=False),
        Binding("right,l", "other(1)", "Other trial", tooltip="Put the next trial on the right"),
        Binding("left,h", "other(-1)", "Put the previous trial on the right", show=False),
        Binding("s", "swap", "Swap", tooltip="Swap the sides"),
        Binding("enter", "fold", "Fold or unfold", show=False),
        Binding("y", "copy", "Copy the message under the cursor", show=False),
        EDIT,
    )

    def __init__(self, run_id: str, others: list[str]) -> None:
        super().__init__()
        self._left, self._others, self._position = run_id, others, 0
        self.sides: tuple[Opened, Opened] | None = None

    def compose(self) -> ComposeResult:
        yield Lines(line(("Loading…", "dim")), line(), id="header")
        yield Lines(id="problem")
        yield Pager()
        yield Footer(compact=True)

    @property
    def subject(self) -> RunResult | None:
        return marked(self.sides and self.sides[0])

    def update(self, overview: Overview) -> None:
        super().update(overview)
        left, right = self._left, self._others[self._position]

        def align() -> tuple[tuple[Opened, Opened], list[Block]]:
            sides = overview.open(left), overview.open(right)
            return sides, list(pair_blocks(*sides))

        self.fetch("sides", align, lambda found: self._show(*found))

    def on_pager_clicked(self, event: Pager.Clicked) -> None:
        if event.is_double:
            self.action_fold()

    def action_fold(self) -> None:
        self.pager.action_fold()

    def action_difference(self, direction: int) -> None:
        if not self.pager.seek(_differs, direction, unfold=False):
            self.browse.tell(_THE_SAME)

    def action_call(self, direction: int) -> None:
        if not self.pager.seek(lambda block: block.subject == CALL_DIFFERS, direction, unfold=False):
            self.browse.tell("The two runs made the same calls.")

    def action_other(self, direction: int) -> None:
        self._position = (self._position + direction) % len(self._others)
        self.load()

    def action_swap(self) -> None:
        self._left, self._others[self._position] = self._others[self._position], self._left
        self.load()

    def _show(self, sides: tuple[Opened, Opened], blocks: list[Block]) -> None:
        is_new = self.sides is None or [one.run.id for one in self.sides] != [one.run.id for one in sides]
        self.sides, (left, right) = sides, sides
        self.query_one("#header", Lines).show(
            lambda width: [
                columns(_title(left, width), ("│", "dim"), _title(right, width), width),
                columns(verdicts.figures(left), ("│", "dim"), verdicts.figures(right), width),
            ]
        )
        self.pager.show(blocks, afresh=is_new)
        if is_new and any(map(_differs, blocks)):
            self.call_after_refresh(self.pager.seek, _differs, start=-1, unfold=False)
        elif is_new:
            self.browse.tell(_THE_SAME)


def _differs(block: Block) -> bool:
    return block.subject in (DIFFERS, CALL_DIFFERS)


def _title(opened: Opened, width: int) -> Text:
    """The name is what gets cut, since the trial is what tells the sides apart."""
    name = line((opened.run.scenario, "bold"))
    name = fit(name, min(name.cell_len, width // 2 - 16))
    return line(verdict_text(opened.mark.verdict), "  ", name, (f" #{opened.run.trial}", "bold"))
