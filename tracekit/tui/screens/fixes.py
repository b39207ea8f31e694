"""The screen that shows what `fix` proposes, and applies one proposal."""

import asyncio
from functools import partial

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import Footer

from tracekit.advice.fix.proposals import Proposal
from tracekit.core.errors import TracekitError
from tracekit.core.run import Run
from tracekit.tui.blocks import note
from tracekit.tui.fixes import Offers, apply_offer, find_offers
from tracekit.tui.keys import with_priority
from tracekit.tui.pager import Pager
from tracekit.tui.pages.fixes import offer_blocks
from tracekit.tui.pages.verdicts import heading_about
from tracekit.tui.screens.editing import EditingScreen
from tracekit.tui.state import Abandoned
from tracekit.tui.text import line, plain, spread
from tracekit.tui.text_panel import TextPanel


class FixesScreen(EditingScreen):
    """The proposals for one run, and then those for the other runs that the filter selects."""

    AUTO_FOCUS = "Pager"
    BINDINGS = with_priority(
        Binding("escape", "app.pop_screen", "Back"),
        Binding("enter", "apply", "Apply", tooltip="Write this fix into the grader; u then undoes it"),
        Binding("x", "search", "Search again"),
    )

    def __init__(self, run: Run | None, check_name: str | None) -> None:
        super().__init__()
        self._run = run
        self._check_name = check_name
        self._offers: Offers | None = None  # None during a search

    def compose(self) -> ComposeResult:
        yield TextPanel(id="header")
        yield Pager()
        yield Footer(compact=True)

    def on_mount(self) -> None:
        self.run_worker(self._search())

    def action_search(self) -> None:
        if all(worker.is_finished for worker in self.workers if worker.node is self):
            self.run_worker(self._search())

    async def _search(self) -> None:
        app = self.browse_app
        pager = self.query_one(Pager)
        self._offers = None
        pager.show([], reset_view=True)
        self._show_header("Searching…")
        project = app.project.for_another_thread(self._report_progress)
        try:
            offers = await asyncio.to_thread(find_offers, project, app.options.selection, self._run, self._check_name)
        except Abandoned:
            return
        except (TracekitError, OSError) as error:
            pager.show([note("error", plain(f"! {error}", "red"))])
        else:
            self._offers = offers
            pager.show(offer_blocks(offers, self._run))
        self._show_header("")

    def _report_progress(self, task: str, done: int, total: int) -> None:
        if self.is_closed:
            raise Abandoned
        self.call_later(self._show_header, f"{task} {done / max(total, 1):.0%}…")

    def _show_header(self, activity: str) -> None:
        run = self._run
        heading = line(("Fixes  ", "bold blue"))
        # A report of progress may arrive after the search is done.
        status = line(("" if self._offers else activity, "bold cyan"))

        def draw(width: int) -> list[Text]:
            title = heading_about(heading, run, width - status.cell_len - 1) if run else heading
            return [spread(title, status, width)]

        for header in self.query(TextPanel):
            header.show(draw)

    async def action_apply(self) -> None:
        block = self.query_one(Pager).current
        if self._offers is None or block is None or not isinstance(block.subject, Proposal):
            self.browse_app.tell("There is no fix under the cursor.")
            return
        proposal = block.subject
        write = partial(apply_offer, self.browse_app.project, self._offers, proposal)
        await self.write_and_close(f"the fix of {proposal.check}", write)
