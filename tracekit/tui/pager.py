"""The pager: a scrolling list of blocks with a cursor.

Textual's own scrolling needs the height of everything, and so would have every block laid out. Here the view hangs
from the cursor: its block begins `_cursor_y` lines below the top. So opening costs the same for any length of page,
and the cursor stays in place while blocks come, go and unfold around it.
"""

import json
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual import events
from textual.binding import Binding
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from tracekit.core import jsonish
from tracekit.tui.blocks import Block, lines_above
from tracekit.tui.keys import with_priority
from tracekit.tui.text import CONSOLE, fit

BlockTest = Callable[[Block], bool]

_GUTTER_WIDTH = 2
_SCROLLBAR_WIDTH = 2
_MIN_TEXT_WIDTH = 8
_WHEEL_LINES = 3
_MAX_DRAWINGS_KEPT = 2000
_ROUNDING_ERROR = 1e-6
# By whether a block has the cursor, and whether it is evidence. A tint alone would be lost without colour.
_GUTTERS = {
    (False, False): (" ", ""),
    (True, False): ("▌", "blue"),
    (False, True): ("»", "yellow"),
    (True, True): ("█", "yellow"),
}


class _Drawing(NamedTuple):
    """A block's lines at the pager's present width."""

    lines: list[Text]
    heading_height: int  # how many of them are its gap and its heading


class _Row(NamedTuple):
    """One line of the view."""

    position: int  # of its block
    line_number: int  # within that block's drawing


class Pager(Widget, can_focus=True):
    """A scrolling list of foldable blocks, of which only those in view are drawn."""

    ALLOW_SELECT = False
    COMPONENT_CLASSES = {"pager--cursor", "pager--evidence", "pager--thumb"}
    BINDINGS = with_priority(
        Binding("down,j", "step(1)", "Down", show=False),
        Binding("up,k", "step(-1)", "Up", show=False),
        Binding("pagedown,ctrl+f", "page(1)", "Page down", show=False),
        Binding("pageup,ctrl+b", "page(-1)", "Page up", show=False),
        Binding("ctrl+d", "page(0.5)", "Half a page down", show=False),
        Binding("ctrl+u", "page(-0.5)", "Half a page up", show=False),
        Binding("home,g", "first", "Top", show=False),
        Binding("end,G", "last", "Bottom", show=False),
        Binding("space", "fold", "Fold or unfold", show=False),
        Binding("z", "fold_all", "Fold or unfold everything", show=False),
    )

    @dataclass
    class _Change(Message):
        pager: "Pager"

        @property
        def control(self) -> "Pager":
            return self.pager

    class Moved(_Change):
        """The cursor is on another block."""

    class Refolded(_Change):
        """Some blocks have been folded or unfolded."""

    @dataclass
    class Clicked(Message):
        """A block was clicked. The cursor is already on it."""

        block: Block
        column: int
        is_double: bool

    def __init__(self, *, id: str | None = None, has_cursor: bool = True) -> None:
        super().__init__(id=id)
        self.can_focus = has_cursor
        self.blocks: list[Block] = []  # all but the ones that are folded away
        self.cursor = 0  # a position in `blocks`
        self.is_evidence: BlockTest = lambda _: False
        self.search_text = ""  # highlighted wherever it occurs
        self._top_level_blocks: Sequence[Block] = ()
        self._open_by_key: dict[Hashable, bool] = {}  # the blocks that were folded or unfolded one by one
        self._all_open: bool | None = None  # None until everything has been folded or unfolded at once
        self._cursor_y = 0  # negative where the cursor's block begins above the view
        self._drawings: dict[Block, _Drawing] = {}
        self._rows: list[_Row] = []

    @property
    def current(self) -> Block | None:
        """The block under the cursor."""
        return self.blocks[self.cursor] if self.blocks else None

    @property
    def text_width(self) -> int:
        return max(self.size.width - _GUTTER_WIDTH - _SCROLLBAR_WIDTH, _MIN_TEXT_WIDTH)

    # What is shown

    def show(self, blocks: Iterable[Block], *, reset_view: bool = False) -> None:
        """Show these blocks. Without `reset_view`, the folds are kept, and the cursor stays on its block."""
        previous = None if reset_view else self.current
        if reset_view:
            self._open_by_key = {}
            self._all_open = None
            self.cursor = 0
            self._cursor_y = 0
        elif self._rows and self._rows[0] == _Row(position=0, line_number=0):
            # What arrives above should come into view, if that needn't push the cursor out of it.
            self._cursor_y = max(self._cursor_y, self._y_at_bottom(self.cursor))

        self._top_level_blocks = list(blocks)
        self.blocks = list(self._unfolded(self._top_level_blocks))
        position = self.position_of(previous.key) if previous else None
        self.cursor = self._clamped(self.cursor) if position is None else position
        self.redraw()

    def redraw(self) -> None:
        self._drawings.clear()
        self._lay_out()

    def position_of(self, key: Hashable) -> int | None:
        """Find the block with this key. Returns None if there is none, or it is folded away."""
        for position, block in enumerate(self.blocks):
            if block.key == key:
                return position
        return None

    # Folding

    def is_open(self, block: Block) -> bool:
        default = block.starts_open if self._all_open is None else self._all_open
        return self._open_by_key.get(block.key, default)

    def set_open(self, block: Block, is_open: bool) -> None:
        if not block.children or is_open == self.is_open(block):
            return
        previous = self.current
        self._open_by_key[block.key] = is_open
        self._cursor_y = max(self._cursor_y, 0)
        self.blocks = list(self._unfolded(self._top_level_blocks))
        position = self.position_of(previous.key) if previous else None
        self.cursor = position or 0
        self.redraw()
        self.post_message(self.Refolded(self))

    def action_fold(self) -> None:
        """Fold or unfold the block under the cursor. If it has nothing to fold, fold the block that holds it."""
        block = self.current
        if block is None:
            return
        if block.children:
            self.set_open(block, not self.is_open(block))
            return
        for position in reversed(range(self.cursor)):
            parent = self.blocks[position]
            if self.is_open(parent) and any(child.key == block.key for child in _children(parent)):
                self.go_to(position)
                self.set_open(parent, False)
                return

    def action_fold_all(self) -> None:
        self._all_open = not all(self.is_open(block) for block in self.blocks if block.children)
        self._open_by_key = {}
        self._cursor_y = max(self._cursor_y, 0)
        self._rows = []
        self.show(self._top_level_blocks)
        self.post_message(self.Refolded(self))
        self.post_message(self.Moved(self))

    def _unfolded(self, blocks: Iterable[Block]) -> Iterator[Block]:
        """List blocks, each followed by its children if it is open."""
        for block in blocks:
            yield block
            if block.children and self.is_open(block):
                yield from self._unfolded(block.children())

    # Moving

    def go_to(self, position: int, y: int | None = None) -> None:
        """Put the cursor on a block, `y` lines from the top. Without `y`, scroll as little as will show it."""
        if not self.blocks:
            return
        position = self._clamped(position)
        self._cursor_y = self._nearest_y(position) if y is None else y
        self.cursor = position
        self._lay_out()
        self.post_message(self.Moved(self))

    def scroll_lines(self, count: int) -> None:
        """Scroll down, or up if `count` is negative. The cursor is taken along if it would leave the view."""
        cursor_before = self.cursor
        self._cursor_y -= count
        while self.cursor + 1 < len(self.blocks) and self._cursor_y + self._height(self.cursor) <= 0:
            self._cursor_y += self._height(self.cursor)
            self.cursor += 1
        while self.cursor > 0 and self._cursor_y + self._drawing(self.cursor).heading_height >= self.size.height:
            self.cursor -= 1
            self._cursor_y -= self._height(self.cursor)
        self._lay_out()
        if self.cursor != cursor_before:
            self.post_message(self.Moved(self))

    def action_step(self, direction: int) -> None:
        """Move to the next or previous block. One that is taller than the view is scrolled through first."""
        if not self.blocks:
            return
        lines_below_view = self._cursor_y - self._y_at_bottom(self.cursor)
        unseen_lines = lines_below_view if direction > 0 else -self._cursor_y
        target = self.cursor + direction
        if unseen_lines > 0:
            self.scroll_lines(direction * min(unseen_lines, _WHEEL_LINES))
        elif 0 <= target < len(self.blocks):
            enters_tall_block_from_below = direction < 0 and self._height(target) > self.size.height
            self.go_to(target, y=self._y_at_bottom(target) if enters_tall_block_from_below else None)

    def action_page(self, pages: float) -> None:
        """Scroll by pages. Where the view can go no further, the cursor goes to that end."""
        rows_before = self._rows
        page_height = max(self.size.height - 2, 2)
        self.scroll_lines(int(pages * page_height))
        if self._rows != rows_before:
            return
        if pages > 0:
            self.action_last()
        else:
            self.action_first()

    def action_first(self) -> None:
        self.go_to(0, y=0)

    def action_last(self) -> None:
        if self.blocks:
            last = len(self.blocks) - 1
            self.go_to(last, y=self._y_at_bottom(last))

    def on_resize(self) -> None:
        self._cursor_y = min(self._cursor_y, max(self.size.height - 2, 0))
        self.redraw()

    def on_mouse_scroll_down(self) -> None:
        self.scroll_lines(_WHEEL_LINES)

    def on_mouse_scroll_up(self) -> None:
        self.scroll_lines(-_WHEEL_LINES)

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if not offset:
            return
        if offset.x >= self.size.width - _SCROLLBAR_WIDTH:
            self.go_to(round((len(self.blocks) - 1) * offset.y / max(self.size.height - 1, 1)))
        elif offset.y < len(self._rows) and self.can_focus:
            row = self._rows[offset.y]
            self.go_to(row.position, y=offset.y - row.line_number)
            block = self.blocks[row.position]
            self.post_message(self.Clicked(block, column=offset.x - _GUTTER_WIDTH, is_double=event.chain > 1))

    def _clamped(self, position: int) -> int:
        return max(min(position, len(self.blocks) - 1), 0)

    def _y_at_bottom(self, position: int) -> int:
        """Return where a block begins if it ends on the last line of the view."""
        return self.size.height - self._height(position)

    def _nearest_y(self, position: int) -> int:
        """Return where a block begins after the least scrolling that shows it."""
        wanted_y = self.size.height if position > self.cursor else 0
        for y, row in enumerate(self._rows):
            if row.position == position:
                wanted_y = y - row.line_number
                break
        return max(min(wanted_y, self._y_at_bottom(position)), 0)

    # Seeking

    def has_search_text(self, block: Block) -> bool:
        """Whether a block has the search text. The screen doesn't show JSON's escapes, or Markdown's marks."""
        wanted = self.search_text.lower()
        text = f"{block.name} {block.text or ''}".lower()
        spellings = (wanted, jsonish.dumps(wanted)[1:-1], json.dumps(self.search_text)[1:-1].lower())
        return any(spelling in text for spelling in spellings) or wanted in text.replace("*", "").replace("`", "")

    def seek(self, is_wanted: BlockTest, direction: int = 1, *, after: int | None = None, unfold: bool = True) -> bool:
        """Go to the next wanted block, round the end if need be, and unfold whatever hides it.

        It starts beside the position `after`, or else beside the cursor. Returns False if there is no such block.
        """
        position = self._next_holding(is_wanted, direction, after=self.cursor if after is None else after)
        if position is None:
            return False
        block = self.blocks[position]
        count_before = len(self.blocks)
        if unfold:
            self.set_open(block, True)
        match_line = self._line_with_search_text(position)
        match_is_in_a_child = match_line is None and any(map(is_wanted, _children(block)))
        if not is_wanted(block) or match_is_in_a_child:
            # Going backwards, what was just unfolded is entered from its end.
            newly_shown = len(self.blocks) - count_before
            if direction < 0:
                return self.seek(is_wanted, direction, after=position + newly_shown + 1 if newly_shown else position)
            return self.seek(is_wanted, after=position)
        self._reveal(position, line_number=match_line or 0)
        return True

    def seek_first(self, is_wanted: BlockTest, *, unfold: bool = True) -> bool:
        """Go to the first wanted block of the page. Returns False if there is none."""
        return self.seek(is_wanted, after=-1, unfold=unfold)

    def _next_holding(self, is_wanted: BlockTest, direction: int, after: int) -> int | None:
        count = len(self.blocks)
        for distance in range(1, count + 1):
            position = (after + direction * distance) % count
            if self._holds(self.blocks[position], is_wanted):
                return position
        return None

    def _holds(self, block: Block, is_wanted: BlockTest) -> bool:
        """Whether a block is wanted, or is a closed fold that hides a wanted one."""
        if is_wanted(block):
            return True
        is_closed_fold = block.text is None and not self.is_open(block)
        return is_closed_fold and any(self._holds(child, is_wanted) for child in _children(block))

    def _line_with_search_text(self, position: int) -> int | None:
        for number, text in enumerate(self._drawing(position).lines):
            if self.search_text.lower() in text.plain.lower():
                return number
        return None

    def _reveal(self, position: int, line_number: int) -> None:
        """Go to a block, with one of its lines in view. Unless all of it is in view already, it goes near the top."""
        rows_in_view = [row for row in self._rows if row.position == position]
        if len(rows_in_view) == self._height(position):
            self.go_to(position)
            return
        height = self.size.height
        y = max(min(height // 4, self._y_at_bottom(position)), 0)
        if y + line_number >= height:
            y = height // 2 - line_number
        self.go_to(position, y=y)

    # Drawing

    def render_line(self, y: int) -> Strip:
        style = self.rich_style
        gutter = Text("  ")
        text = Text()
        if y < len(self._rows):
            position, line_number = self._rows[y]
            drawing = self._drawing(position)
            text = drawing.lines[line_number]
            if line_number >= drawing.heading_height:
                gutter, style = self._gutter_and_style(position)
        row = gutter + fit(text, self.text_width + 1)
        if self.search_text:
            row.highlight_words([self.search_text], "reverse yellow", case_sensitive=False)
        return Strip([*Segment.apply_style(row.render(CONSOLE), style), self._scrollbar_cell(y)])

    def _gutter_and_style(self, position: int) -> tuple[Text, Style]:
        is_evidence = self.is_evidence(self.blocks[position])
        has_cursor = position == self.cursor and self.can_focus
        style = self.rich_style
        if is_evidence or has_cursor:
            tint = self.get_component_rich_style("pager--evidence" if is_evidence else "pager--cursor")
            style += Style(bgcolor=tint.bgcolor)
        return Text.assemble(_GUTTERS[has_cursor, is_evidence], " "), style

    def _scrollbar_cell(self, y: int) -> Segment:
        """Draw one cell of the scrollbar. It measures in blocks and not lines, since most were never laid out."""
        if self._rows:
            first = self._rows[0]
            last = self._rows[-1]
            scale = self.size.height / len(self.blocks)
            top = (first.position + first.line_number / self._height(first.position)) * scale
            bottom = (last.position + (last.line_number + 1) / self._height(last.position)) * scale
            is_scrollable = bottom - top < self.size.height - _ROUNDING_ERROR
            if is_scrollable and int(top) <= y < bottom:
                return Segment("▐", self.get_component_rich_style("pager--thumb"))
        return Segment(" ", self.rich_style)

    def _drawing(self, position: int) -> _Drawing:
        block = self.blocks[position]
        if block not in self._drawings:
            heading = lines_above(block, self.text_width, is_first=position == 0)
            lines = heading + block.draw(self.text_width, self.is_open(block))
            self._drawings[block] = _Drawing(lines, heading_height=len(heading))
        return self._drawings[block]

    def _height(self, position: int) -> int:
        return len(self._drawing(position).lines)

    def _lay_out(self) -> None:
        """Work out which lines are in view. `_cursor_y` is corrected where it would leave room at either end."""
        if len(self._drawings) > _MAX_DRAWINGS_KEPT:
            self._drawings.clear()
        self._rows = []
        height = self.size.height
        if self.blocks and height:
            from_cursor = list(islice(self._rows_down_from_cursor(), height + self._lines_scrolled_off))
            wanted_y = max(self._cursor_y, height - len(from_cursor))
            above_cursor = list(islice(self._rows_up_from_cursor(), max(wanted_y, 0)))
            self._cursor_y = min(wanted_y, len(above_cursor))
            rows = above_cursor[::-1] + from_cursor[self._lines_scrolled_off :]
            self._rows = rows[:height]
        self.refresh()

    @property
    def _lines_scrolled_off(self) -> int:
        """How many lines of the cursor's block are above the view."""
        return max(-self._cursor_y, 0)

    def _rows_down_from_cursor(self) -> Iterator[_Row]:
        for position in range(self.cursor, len(self.blocks)):
            for line_number in range(self._height(position)):
                yield _Row(position, line_number)

    def _rows_up_from_cursor(self) -> Iterator[_Row]:
        for position in reversed(range(self.cursor)):
            for line_number in reversed(range(self._height(position))):
                yield _Row(position, line_number)


def _children(block: Block) -> Iterable[Block]:
    return block.children() if block.children else ()
