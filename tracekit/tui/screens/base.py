"""The base of the three main screens, with the keys that act on a run: edit, fix, pin, mark, copy and compare."""

import asyncio
from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, TypeVar, cast

from rich.text import Text
from textual.app import SuspendNotSupported
from textual.binding import Binding
from textual.screen import Screen

from tracekit.core.errors import FileError, TracekitError
from tracekit.core.run import Run
from tracekit.core.text import plural
from tracekit.core.verdicts import Verdict
from tracekit.grading.pins import Pin
from tracekit.grading.results import CheckResult, RunResult
from tracekit.tui.blocks import FoldableText
from tracekit.tui.groups import needs_attention
from tracekit.tui.keys import with_priority
from tracekit.tui.pager import BlockTest, Pager
from tracekit.tui.screens.dialogs import Prompt
from tracekit.tui.state import ProjectState, runs_to_compare
from tracekit.tui.text import plain, wrap
from tracekit.tui.text_panel import TextPanel

if TYPE_CHECKING:
    from tracekit.tui.app import BrowseApp

_Value = TypeVar("_Value")


class BaseScreen(Screen[None]):
    """A screen that is about some run. Each subclass composes a `Pager`, and a `TextPanel` with the id `problem`."""

    BINDINGS = with_priority(
        Binding("p", "pin('pass')", "Pin the run as a pass", show=False),
        Binding("P", "pin('fail')", "Pin the run as a failure", show=False),
        Binding("m", "mark", "Mark the run, to compare others with it", show=False),
        Binding("u", "app.undo", "Undo the last fix or new check", show=False),
        Binding("c", "copy_id", "Copy the run's id", show=False),
    )

    shows_raw_text = False

    def __init__(self) -> None:
        super().__init__()
        # Textual's `is_mounted` turns true some time after `on_mount`, and a new state could arrive in between.
        self.composed = asyncio.Event()

    def on_mount(self) -> None:
        self.composed.set()
        self.show_current_state()

    @property
    def browse_app(self) -> "BrowseApp":
        return cast("BrowseApp", self.app)

    @property
    def has_widgets(self) -> bool:
        """Whether it has widgets to update. When it is left or the app ends, they go before the workers do."""
        return self.composed.is_set() and self.app.is_running and self in self.app.screen_stack

    @property
    def pager(self) -> Pager:
        return self.query_one(Pager)

    @property
    @abstractmethod
    def current_result(self) -> RunResult | None:
        """The result of the run that the keys act on."""

    @property
    def followed_check(self) -> CheckResult | None:
        """The check whose evidence the screen highlights, if the user can choose that here."""
        return None

    def show_current_state(self) -> None:
        if self.browse_app.state:
            self.show_state(self.browse_app.state)

    def show_state(self, state: ProjectState) -> None:
        """Show the project as it now is. This shows its errors, and each subclass adds the rest."""
        problems = _problem_texts(state)
        self.query_one("#problem", TextPanel).show(
            lambda width: [row for text in problems for row in wrap(text, width)]
        )

    def run_in_background(self, name: str, work: Callable[[], _Value], then: Callable[[_Value], object]) -> None:
        """Do slow work on a thread, and pass what it returns to `then`. Later work of the same name replaces it."""

        async def run() -> None:
            try:
                value = await asyncio.to_thread(work)
            except (TracekitError, OSError) as error:
                self.browse_app.tell(str(error), "error")
            else:
                if self.has_widgets:
                    then(value)

        # Pass the function and not a coroutine, since Python warns of one that is cancelled before it starts.
        self.run_worker(run, group=name, exclusive=True)  # type: ignore[arg-type]

    def once_drawn(self, action: Callable[[], object]) -> None:
        """Do something after the next refresh, unless the screen has been left by then."""
        self.call_after_refresh(lambda: self.has_widgets and action())

    def action_edit(self) -> None:
        from tracekit.tui.editor import edit

        place = self._place_to_edit()
        if place is None:
            self.browse_app.tell("No check applies here. `tracekit init` writes starter graders.", "warning")
            return
        path, line_number = place
        try:
            with self.app.suspend():
                error = edit(path, line_number)
        except SuspendNotSupported:
            error = edit(path, line_number)
        if error:
            self.browse_app.tell(str(error), "error")
        self.browse_app.reload()

    def _place_to_edit(self) -> tuple[str, int] | None:
        """Return the file and line of the graders' error if they have one, or else those of a check."""
        state = self.browse_app.state
        if state and isinstance(state.grader_error, FileError):
            return state.grader_error.path, state.grader_error.line or 1
        check = self._check_to_edit()
        return (check.path, check.line) if check else None

    def _check_to_edit(self) -> CheckResult | None:
        """Return the check under the cursor, or else the one that was last followed, or else the worst."""
        block = self.pager.current
        if block and isinstance(block.subject, CheckResult):
            return block.subject
        if self.followed_check:
            return self.followed_check
        result = self.current_result
        if result is None:
            return None
        return min(result.checks, key=lambda check: check.severity, default=None)

    async def action_fix(self) -> None:
        from tracekit.tui.screens.fixes import FixesScreen

        result = self.current_result
        check = self._check_to_edit()
        failed_run = result.run if result and needs_attention(result) else None
        await self.app.push_screen(FixesScreen(failed_run, check.name if check else None))

    async def action_pin(self, verdict: Verdict) -> None:
        result = self.current_result
        if result is None:
            return
        run = result.run

        def write_pin(note: str | None) -> None:
            if note is not None:
                write = partial(self.browse_app.project.pin, [run], Pin(verdict, note or None))
                self.run_in_background(run.id, write, then=announce)

        def announce(_: None) -> None:
            self.browse_app.tell(f"Pinned {run.title} as {verdict}.")
            self.browse_app.reload()

        prompt = Prompt(f"Pin as {verdict}: {run.title}", "Add a note on why, if you like.")
        await self.app.push_screen(prompt, write_pin)

    async def action_tag(self) -> None:
        from tracekit.tui.screens.tagging import prompt_for_tag

        result = self.current_result
        if result:
            await prompt_for_tag(self, result.run.title, [result.run])

    def action_mark(self) -> None:
        result = self.current_result
        if result is None:
            return
        app = self.browse_app
        if app.marked_run_id == result.run.id:
            app.marked_run_id = None
            app.tell(f"{result.run.title} is no longer marked.")
        else:
            app.marked_run_id = result.run.id
            app.tell(f"{result.run.title} is marked: press d on another run to compare the two.")

    def action_toggle_raw_text(self) -> None:
        self.shows_raw_text = not self.shows_raw_text
        self.show_current_state()
        self.browse_app.tell("Showing the raw text." if self.shows_raw_text else "Showing the rendered text.")

    def action_copy_id(self) -> None:
        result = self.current_result
        if result:
            self.app.copy_to_clipboard(result.run.id)
            self.browse_app.tell(f"Copied {result.run.id}.")

    def action_copy(self) -> None:
        block = self.pager.current
        if block is None:
            return
        # On a later chunk of a long text, the whole text is copied.
        text = block.subject.text if isinstance(block.subject, FoldableText) else block.text
        if text:
            self.app.copy_to_clipboard(text)
            self.browse_app.tell(f"Copied {plural(len(text), 'character')}.")
        else:
            self.browse_app.tell("There is no text here to copy.")

    def action_compare(self) -> None:
        from tracekit.tui.screens.compare import CompareScreen

        app = self.browse_app
        result = self.current_result
        if result is None or app.state is None:
            return

        def open_comparison(other_ids: list[str]) -> None:
            if not other_ids:
                app.tell("This scenario has no other run. Press m on any run to compare with that.", "warning")
            elif self.is_active:
                # The app then waits for the screen to be built before it hands it a key.
                app.call_later(app.push_screen, CompareScreen(result.run.id, other_ids))

        find_others = partial(runs_to_compare, app.state.grading, result.run, app.marked_run_id)
        self.run_in_background("compare", find_others, then=open_comparison)


def _problem_texts(state: ProjectState) -> list[Text]:
    """Say what is wrong with the graders and the filter, and what to press."""
    texts = []
    if state.grader_error:
        kept = "The last verdicts are kept. " if state.grading.total else ""
        texts.append(plain(f"! {state.grader_error}", "bold"))
        texts.append(plain(f"  {kept}Press e to edit it."))
    if state.filter_error:
        # The rest quotes a query that the user didn't write.
        first_paragraph, _, _ = str(state.filter_error).partition("\n\n")
        texts.append(plain(f"! {first_paragraph}", "bold"))
        texts.append(plain("  Press f to change the filter, or Esc to clear it."))
    return texts


def go_to_search_match(pager: Pager, run: Run) -> None:
    """Go to the text that the search found in a run, unless it was the scenario's name that matched."""
    if pager.search_text.lower() not in run.scenario.lower():
        pager.call_after_refresh(pager.seek_first, pager.has_search_text)


def evidence_test(check: CheckResult | None) -> BlockTest:
    """Make a test for the blocks that show a check's evidence."""
    positions = set(check.outcome.evidence) if check else set()
    return lambda block: block.message in positions
