"""The base of the screens that prepare an edit to the graders."""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING, cast

from textual.screen import Screen

from tracekit.core.errors import TracekitError

if TYPE_CHECKING:
    from tracekit.advice.fix.writing import FileEdit
    from tracekit.tui.app import BrowseApp


class EditingScreen(Screen[None]):
    """A screen that works in the background on an edit, and closes when that is written."""

    is_closed = False  # background threads read this

    @property
    def browse_app(self) -> "BrowseApp":
        return cast("BrowseApp", self.app)

    def on_unmount(self) -> None:
        self.is_closed = True

    async def write_and_close(self, description: str, write: Callable[[], "list[FileEdit]"]) -> None:
        """Make an edit that `u` can undo. The next key waits for this, so that it can't be made twice."""
        app = self.browse_app
        try:
            edits = await asyncio.to_thread(write)
        except (TracekitError, OSError) as error:
            app.tell(str(error), "error")
        else:
            app.note_edit(description, edits)
            app.pop_screen()
