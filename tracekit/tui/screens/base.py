"""What every screen can do with the run that it is on."""

import asyncio
from abc import abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar, cast

from textual.app import SuspendNotSupported
from textual.binding import Binding
from textual.screen import Screen

from tracekit.core.errors import FileError, TracekitError
from tracekit.core.text import plural
from tracekit.core.verdicts import Verdict
from tracekit.grading.pins import Pin
from tracekit.grading.results import CheckResult, RunResult
from tracekit.tui.blocks import Block, Content
from tracekit.tui.browser import Opened, Overview
from tracekit.tui.keys import in_order
from tracekit.tui.lines import Lines
from tracekit.tui.pager import Pager
from tracekit.tui.screens.dialogs import Prompt
from tracekit.tui.text import plain, wrap

if TYPE_CHECKING:
    from tracekit.tui.app import BrowseApp

_T = TypeVar("_T")


class BaseScreen(Screen[None]):
    """Each has a `Lines` called `problem`."""

    BINDINGS = in_order(
        Binding("p", "pin('pass')", "Pin the run as a pass", show=False),
        Binding("P", "pin('fail')", "Pin the run as a failure", show=False),
        Binding("m", "mark", "Mark the run, to set others beside it", show=False),
        Binding("c", "copy_id", "Copy the run's id", show=False),
    )

    is_built = False  # Textual's `is_mounted` turns true some time after `on_mount`, and an update could fall between

    def on_mount(self) -> None:
        self.is_built = True
        self.load()

    def load(self) -> None:
        if self.browse.overview:
            self.update(self.browse.overview)

    @property
    def browse(self) -> "BrowseApp":
        return cast("BrowseApp", self.app)

    @property
    @abstractmethod
    def subject(self) -> RunResult | None:
        """The run that the keys act on."""

    @property
    def pager(self) -> Pager:
        return self.query_one(Pager)

    def update(self, overview: Overview) -> None:
        """Show the project as it now is."""
        said = []
        if error := overview.grader_error:
            kept = "The last verdicts are kept. " * bool(overview.summary.runs)
            said += [plain(f"! {error}", "bold"), plain(f"  {kept}Press e to mend it.")]
        if error := overview.filter_error:
            gist = str(error).partition("\n\n")[0]  # the rest quotes a query that the user didn't write
            said += [plain(f"! {gist}", "bold"), plain("  Press f to change the filter, or Esc to clear it.")]
        self.query_one("#problem", Lines).show(lambda width: [one for text in said for one in wrap(text, width)])

    def fetch(self, name: str, work: Callable[[], _T], then: Callable[[_T], object]) -> None:
        """Do slow work on a thread. A later fetch under the same name takes its place."""

        async def fetching() -> None:
            try:
                found = await asyncio.to_thread(work)
            except (TracekitError, OSError) as error:
                self.browse.tell(str(error), "error")
            else:
                # A screen that has been left loses its widgets before its workers.
                if self in self.app.screen_stack:
                    then(found)

        # Not yet a coroutine, since one that is cancelled before it starts is warned of.
        self.run_worker(fetching, group=name, exclusive=True)  # type: ignore[arg-type]

    def action_edit(self) -> None:
        from tracekit.tui.editor import edit

        error = self.browse.overview and self.browse.overview.grader_error
        if isinstance(error, FileError):
            place = error.path, error.line or 1
        elif check := self._check():
            place = check.path, check.line
        else:
            self.browse.tell("No check applies here. `tracekit init` writes starter graders.", "warning")
            return
        try:
            with self.app.suspend():
                failure = edit(*place)
        except SuspendNotSupported:
            failure = edit(*place)
        if failure:
            self.browse.tell(str(failure), "error")
        self.browse.reload()

    async def action_pin(self, verdict: Verdict) -> None:
        if (subject := self.subject) is None:
            return

        def pin(note: str | None) -> None:
            if note is not None:
                wanted = Pin(verdict, note or None)
                self.fetch(subject.run.id, lambda: self.browse.browser.pin(subject.run, wanted), pinned)

        def pinned(_: None) -> None:
            self.browse.tell(f"Pinned {subject.run.title} as {verdict}.")
            self.browse.reload()

        title = f"Pin {subject.run.title} as {verdict}"
        await self.app.push_screen(Prompt(title, "Add a note on why, if you like."), pin)

    def action_mark(self) -> None:
        if subject := self.subject:
            was_marked = self.browse.marked == subject.run.id
            self.browse.marked = None if was_marked else subject.run.id
            told = "is no longer marked" if was_marked else "is marked: press d on another run to set it beside this"
            self.browse.tell(f"{subject.run.title} {told}.")

    def action_copy_id(self) -> None:
        if subject := self.subject:
            self.app.copy_to_clipboard(subject.run.id)
            self.browse.tell(f"Copied {subject.run.id}.")

    def action_copy(self) -> None:
        if block := self.pager.current:
            text = block.subject.text if isinstance(block.subject, Content) else block.text
            if text:
                self.app.copy_to_clipboard(text)
            self.browse.tell(f"Copied {plural(len(text), 'character')}." if text else "There is no text here to copy.")

    def action_compare(self) -> None:
        from tracekit.tui.screens.compare import CompareScreen

        if (subject := self.subject) is None or (overview := self.browse.overview) is None:
            return
        run, marked = subject.run, self.browse.marked

        def compare(others: list[str]) -> None:
            if not others:
                self.browse.tell("This scenario has no other run. Press m on any run to compare with that.", "warning")
            elif self.is_active:
                # The app then waits for the screen to be built before it hands it a key.
                self.app.call_later(self.app.push_screen, CompareScreen(run.id, others))

        self.fetch("compare", lambda: overview.counterparts(run, first=marked), compare)

    def _check(self) -> CheckResult | None:
        """The one under the cursor, else the one that was last followed, else the worst."""
        block = self.pager.current
        if block and isinstance(block.subject, CheckResult):
            return block.subject.mark
        checks = self.subject.mark.checks if self.subject else ()
        return self.check_in_hand or min(checks, key=lambda one: one.severity, default=None)

    @property
    def check_in_hand(self) -> CheckResult | None:
        return None


def marked(opened: Opened | None) -> RunResult | None:
    return opened.mark if opened else None


def show_match(pager: Pager, opened: Opened) -> None:
    """Where it was not the run's name that a search found, go to what it did find."""
    if pager.sought.lower() not in opened.run.scenario.lower():
        pager.call_after_refresh(pager.seek, pager.has_sought, start=-1)


def evidence_of(checked: CheckResult | None) -> Callable[[Block], bool]:
    positions = set(checked.outcome.evidence if checked else ())
    return lambda block: block.message in positions
