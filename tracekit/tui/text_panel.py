"""The widget for headers, hints and other short text that doesn't scroll."""

from collections.abc import Callable

from rich.segment import Segment
from rich.text import Text
from textual.geometry import Size
from textual.strip import Strip
from textual.widget import Widget

from tracekit.tui.text import CONSOLE, fit


class TextPanel(Widget):
    """A few lines of text that are drawn to fit the width. With no lines, it takes no room."""

    ALLOW_SELECT = False

    def __init__(self, *lines: Text, id: str | None = None) -> None:
        super().__init__(id=id)
        self._draw: Callable[[int], list[Text]] = lambda _: list(lines)

    def show(self, draw: Callable[[int], list[Text]]) -> None:
        """Show the lines that `draw` returns when it is given the width."""
        self._draw = draw
        changes_height = len(draw(self.size.width)) != self.size.height
        self.refresh(layout=changes_height)

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self._draw(width))

    def render_line(self, y: int) -> Strip:
        lines = self._draw(self.size.width)
        text = fit(lines[y] if y < len(lines) else Text(), self.size.width)
        return Strip(Segment.apply_style(text.render(CONSOLE), self.rich_style))
