"""The screen that shows two runs side by side. It opens where they first differ, or where a fork diverges."""

from functools import partial
from typing import NamedTuple

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import Footer

from tracekit.grading.grading import Grading
from tracekit.grading.results import RunResult
from tracekit.project.project import Project
from tracekit.tui.blocks import Block
from tracekit.tui.keys import EDIT, RAW, with_priority
from tracekit.tui.masking import masks_of
from tracekit.tui.pager import BlockTest, Pager
from tracekit.tui.pages import verdicts
from tracekit.tui.pages.call_pairs import call_pairs
from tracekit.tui.pages.pairs import (
    CALL_DIFFERS,
    DIFFERS,
    FORK_POINT_KEY,
    check_pairs,
    column_width,
    columns,
    message_pairs,
)
from tracekit.tui.screens.base import BaseScreen
from tracekit.tui.state import ProjectState, read_run
from tracekit.tui.text import line, verdict_text, with_name_cut
from tracekit.tui.text_panel import TextPanel

_NO_DIFFERENCE = "The two runs have the same messages, apart from any masked values."
_SAME_CALLS = "The two runs made the same calls, apart from any masked values."


class _Comparison(NamedTuple):
    """Two runs' results, with the blocks that show them side by side."""

    left: RunResult
    right: RunResult
    blocks: list[Block]
    by_calls: bool

    @property
    def subject(self) -> tuple[str, str, bool]:
        """What is compared. While that stays the same, so do the cursor and the folds."""
        return self.left.run.id, self.right.run.id, self.by_calls


class CompareScreen(BaseScreen):
    """Two runs side by side. The keys that act on a run act on the left one."""

    BINDINGS = with_priority(
        Binding("escape", "app.pop_screen", "Back"),
        Binding("n", "seek_difference(1)", "Next", tooltip="Next difference"),
        Binding("N", "seek_difference(-1)", "Previous difference", show=False),
        Binding("right_square_bracket", "seek_call(1)", "Next tool call that differs", show=False),
        Binding("left_square_bracket", "seek_call(-1)", "Previous tool call that differs", show=False),
        Binding("o", "toggle_calls", "Calls only", tooltip="Compare the calls alone, or everything again"),
        Binding("right,l", "switch_trial(1)", "Other trial", tooltip="Put the next trial on the right"),
        Binding("left,h", "switch_trial(-1)", "Put the previous trial on the right", show=False),
        Binding("s", "swap", "Swap", tooltip="Swap the sides"),
        Binding("enter", "fold", "Fold or unfold", show=False),
        Binding("y", "copy", "Copy the message under the cursor", show=False),
        RAW,
        EDIT,
    )

    def __init__(self, run_id: str, other_ids: list[str]) -> None:
        super().__init__()
        self._left_id = run_id
        self._other_ids = other_ids
        self._right_position = 0  # in `_other_ids`
        self._by_calls = False
        self._comparison: _Comparison | None = None

    def compose(self) -> ComposeResult:
        yield TextPanel(line(("Loading…", "dim")), line(), id="header")
        yield TextPanel(id="problem")
        yield Pager()
        yield Footer(compact=True)

    @property
    def current_result(self) -> RunResult | None:
        return self._comparison.left if self._comparison else None

    def show_state(self, state: ProjectState) -> None:
        super().show_state(state)
        right_id = self._other_ids[self._right_position]
        compare = partial(
            _compare,
            self.browse_app.project,
            state.grading,
            self._left_id,
            right_id,
            by_calls=self._by_calls,
            raw=self.shows_raw_text,
        )
        self.run_in_background("comparison", compare, then=self._show_comparison)

    def on_pager_clicked(self, event: Pager.Clicked) -> None:
        if event.is_double:
            self.action_fold()

    def action_fold(self) -> None:
        self.pager.action_fold()

    def action_seek_difference(self, direction: int) -> None:
        if not self.pager.seek(_differs, direction, unfold=False):
            self._report_no_difference()

    def _report_no_difference(self) -> None:
        self.browse_app.tell(_SAME_CALLS if self._by_calls else _NO_DIFFERENCE)

    def action_toggle_calls(self) -> None:
        self._by_calls = not self._by_calls
        self.show_current_state()

    def action_seek_call(self, direction: int) -> None:
        if not self.pager.seek(lambda block: block.subject == CALL_DIFFERS, direction, unfold=False):
            self.browse_app.tell(_SAME_CALLS)

    def action_switch_trial(self, direction: int) -> None:
        self._right_position = (self._right_position + direction) % len(self._other_ids)
        self.show_current_state()

    def action_swap(self) -> None:
        right_id = self._other_ids[self._right_position]
        self._other_ids[self._right_position] = self._left_id
        self._left_id = right_id
        self.show_current_state()

    def _show_comparison(self, comparison: _Comparison) -> None:
        is_new = self._comparison is None or self._comparison.subject != comparison.subject
        self._comparison = comparison
        self.query_one("#header", TextPanel).show(partial(_header, comparison.left, comparison.right))
        self.pager.show(comparison.blocks, reset_view=is_new)
        if not is_new:
            return
        if any(map(_is_fork_point, comparison.blocks)):
            self.once_drawn(partial(self._open_at, _is_fork_point, share_above=1 / 4))
        elif any(map(_differs, comparison.blocks)):
            self.once_drawn(partial(self._open_at, _differs, share_above=1 / 2))
        else:
            self._report_no_difference()

    def _open_at(self, is_wanted: BlockTest, *, share_above: float) -> None:
        """Go to a block, with only so much of the view above it, since what matters comes after."""
        self.pager.seek_first(is_wanted, unfold=False)
        self.pager.go_to(self.pager.cursor, y=int(self.pager.size.height * share_above))


def _compare(
    project: Project, grading: Grading, left_id: str, right_id: str, *, by_calls: bool, raw: bool
) -> _Comparison:
    left, left_transcript = read_run(grading, left_id)
    right, right_transcript = read_run(grading, right_id)
    pairs = call_pairs if by_calls else message_pairs
    blocks = list(check_pairs(left, right, grading))
    blocks += pairs(left_transcript, right_transcript, masks_of(project), raw=raw)
    return _Comparison(left, right, blocks, by_calls)


def _differs(block: Block) -> bool:
    return block.subject in (DIFFERS, CALL_DIFFERS)


def _is_fork_point(block: Block) -> bool:
    return block.key == FORK_POINT_KEY


def _header(left: RunResult, right: RunResult, width: int) -> list[Text]:
    divider = ("│", "dim")
    room = column_width(width)
    return [
        columns(_title(left, room), divider, _title(right, room), width=width),
        columns(verdicts.figures(left.run, room), divider, verdicts.figures(right.run, room), width=width),
    ]


def _title(result: RunResult, width: int) -> Text:
    run = result.run
    after = line((f" #{run.trial}", "bold"), (" fork" if run.fork else "", "cyan"))
    return with_name_cut(line(verdict_text(result.verdict), "  "), line((run.name, "bold")), after, width)
