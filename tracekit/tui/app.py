"""The Textual app. It keeps a `ProjectState` up to date, off the thread that reads the keys."""

import asyncio
import os
from collections.abc import Iterable
from functools import partial
from threading import Event, Thread
from typing import TYPE_CHECKING

from msgspec.structs import replace
from textual.app import App, SystemCommand
from textual.binding import Binding
from textual.message import Message
from textual.notifications import SeverityLevel
from textual.screen import Screen
from textual.worker import get_current_worker

from tracekit.core.errors import TracekitError
from tracekit.core.run import Run
from tracekit.core.text import plural, printable
from tracekit.core.verdicts import Verdict
from tracekit.grading.results import RunResult
from tracekit.grading.titles import RunTitles
from tracekit.project.project import Project
from tracekit.project.selection import EVERYTHING, Selection
from tracekit.project.watching import watch
from tracekit.tui import themes
from tracekit.tui.keys import described_bindings, shown_keys
from tracekit.tui.screens.base import BaseScreen
from tracekit.tui.screens.dialogs import Help
from tracekit.tui.screens.overview import OverviewScreen
from tracekit.tui.state import Abandoned, ProjectState, StateLoader, ViewOptions

if TYPE_CHECKING:
    from tracekit.advice.fix.writing import FileEdit

_MAX_FLIPS_ANNOUNCED = 4
_SECONDS_BEFORE_CAUSES = 0.5  # by then the first preview is drawn, which they would slow down
_SECONDS_BEFORE_ACTIVITY = 0.5  # under a busy recorder, saying so for every load would flicker
_LOADING_WORKER = "load"  # the name of the worker that keeps the state up to date


class BrowseApp(App[None]):
    """The app behind `tracekit browse`. It holds what the screens share, and tells them when that changes."""

    TITLE = "tracekit"
    CSS_PATH = "browse.tcss"
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (130, "-wide")]
    VERTICAL_BREAKPOINTS = [(0, "-short"), (14, "-tall")]
    BINDINGS = [
        Binding("question_mark", "help", "Help", tooltip="Show the keys"),
        Binding("t", "toggle_dark", "Light or dark theme", show=False),
        Binding("q,ctrl+c", "quit", "Quit"),
    ]

    class FilesChanged(Message):
        """The runs, the graders, the pins or the settings have changed on disk."""

    def __init__(self, project: Project, selection: Selection = EVERYTHING, first_run: Run | None = None) -> None:
        # Under NO_COLOR, Textual leaves colours out only in this mode. Otherwise it paints in greys.
        super().__init__(ansi_color=True if "NO_COLOR" in os.environ else None)
        self.project = project
        self.options = ViewOptions.of(selection)
        self.state: ProjectState | None = None
        self.activity = "Loading"  # "" when what is shown is up to date
        self.marked_run_id: str | None = None  # the run to compare others with
        self.overview_screen = OverviewScreen()

        self._first_run = first_run  # to open in place of the overview
        self._loader = StateLoader(project)
        self._options_being_loaded: ViewOptions | None = None
        self._needs_load = False
        self._may_fall_back_to_everything = True
        self._warnings_shown: set[str] = set()
        self._stopping = Event()
        self._settings_shown = project.settings
        self._undo_stack: list[tuple[str, list[FileEdit]]] = []  # each edit made here, with its description
        self._edit_notice = ""  # said with the flips of the next re-grade

        project.warn = self._warn
        project.progress = self._report_progress
        themes.install(self)

    def get_default_screen(self) -> Screen[None]:
        return self.overview_screen

    async def on_mount(self) -> None:
        Thread(target=self._watch_files, daemon=True).start()
        # Keys that were typed ahead wait for this handler, and they need widgets to act on.
        await self.overview_screen.composed.wait()
        if self._first_run:
            from tracekit.tui.screens.run import RunScreen

            self.overview_screen.start_on(self._first_run)
            await self.push_screen(RunScreen(self._first_run.id))

    def on_unmount(self) -> None:
        self._stopping.set()

    def on_browse_app_files_changed(self) -> None:
        self.reload()

    def reload(self) -> None:
        """Read the store and the graders again, and show the outcome when it is ready."""
        self._loader.expire()
        self._request_load()

    def change_options(self, options: ViewOptions) -> None:
        has_other_runs = options.selection != self.options.selection or options.search != self.options.search
        self._may_fall_back_to_everything = has_other_runs
        self.options = options
        self._request_load()
        self._set_activity("Loading")

    def tell(self, message: str, severity: SeverityLevel = "information", title: str = "") -> None:
        """Show a notification, which may quote recorded text."""
        self.notify(printable(message), title=title, severity=severity, markup=False)

    def note_edit(self, description: str, edits: "list[FileEdit]") -> None:
        """Take up an edit that a screen has written into the graders, and keep it for `u`."""
        self._undo_stack.append((description, edits))
        self._edit_notice = f"Wrote {description} in {edits[0].shown_path}. Press u to undo."
        self.reload()

    def action_undo(self) -> None:
        from tracekit.advice.fix.writing import undo_edits

        if not self._undo_stack:
            self.tell("There is no fix or new check to undo.")
            return
        description, edits = self._undo_stack[-1]
        try:
            undo_edits(edits)
        except (TracekitError, OSError) as error:
            self.tell(str(error), "error")
        else:
            self._undo_stack.pop()
            self._edit_notice = f"Undid {description}."
            self.reload()

    async def action_help(self) -> None:
        await self.push_screen(Help(self.screen))

    def action_toggle_dark(self) -> None:
        self.theme = themes.opposite(self.current_theme)

    def get_system_commands(self, screen: Screen[object]) -> Iterable[SystemCommand]:
        for node, binding in described_bindings(screen):
            if node is screen or binding.action in ("help", "toggle_dark", "fold_all"):
                run_action = partial(self.run_action, binding.action, node)
                yield SystemCommand(binding.tooltip or binding.description, shown_keys(binding, self), run_action)
        for command in super().get_system_commands(screen):
            if command.title not in ("Keys", "Maximize"):
                yield command

    def _watch_files(self) -> None:
        for _ in watch(self.project, self._stopping):
            self.post_message(self.FilesChanged())

    @property
    def _is_loading(self) -> bool:
        return self._needs_load or self._options_being_loaded is not None

    def _request_load(self) -> None:
        """Ask for a new state. Loads queue up, since under a busy recorder each would otherwise cancel the last."""
        was_loading = self._is_loading
        self._needs_load = True
        if not was_loading:
            # A coroutine that was made here would never be awaited if the app ended first.
            self.run_worker(self._load_until_current, name=_LOADING_WORKER)  # type: ignore[arg-type]
            # With a slow check, the first report of progress is long in coming.
            self.set_timer(_SECONDS_BEFORE_ACTIVITY, lambda: self._set_activity(self.activity or "Loading"))

    async def _load_until_current(self) -> None:
        while self._needs_load:
            self._needs_load = False
            self._options_being_loaded = self.options
            await self._load(self.options)
        self._options_being_loaded = None
        self._set_activity("")

    async def _load(self, options: ViewOptions) -> None:
        kept_scenarios: frozenset[str] = frozenset()
        if self.state and self.state.options == options:
            kept_scenarios = self.overview_screen.scenarios_to_keep
        try:
            state = await asyncio.to_thread(self._loader.load, options, kept_scenarios)
        except Abandoned:
            return
        except (TracekitError, OSError) as error:
            self.tell(str(error), "error", title="The store can't be read")
            return

        if options != self.options:
            return
        if self._may_fall_back_to_everything and not state.groups and not options.show_everything:
            # An empty list of failures would be a dead end.
            self.options = replace(options, show_everything=True)
            self._needs_load = True
        else:
            self._may_fall_back_to_everything = False
            self._show(state)

    def _show(self, state: ProjectState) -> None:
        previous = self.state
        self.state = state
        graders_changed = previous is not None and previous.graders_digest != state.graders_digest
        if previous and graders_changed:
            # The flips of an earlier edit outlast one that changes no check, such as a comment.
            are_new = _flipped_verdicts(state) != _flipped_verdicts(previous)
            self._announce_flips(state.flips if are_new else [], state.grading.selected_titles)
        # An edit that is undone before it has been graded leaves the graders as they were last shown.
        if self._edit_notice and (graders_changed or not self._needs_load):
            self.tell(self._edit_notice)
            self._edit_notice = ""
        if self.project.settings != self._settings_shown:
            self._settings_shown = self.project.settings
            self.tell("The settings have changed, so the runs were graded again.")
        for screen in self.screen_stack:
            if isinstance(screen, BaseScreen) and screen.has_widgets:
                screen.show_state(state)
        if state.defers_causes:
            self.set_timer(_SECONDS_BEFORE_CAUSES, self._request_load)

    def _announce_flips(self, flips: list[RunResult], titles: RunTitles) -> None:
        if len(flips) > 1 and self.screen is self.overview_screen:
            lines = ["They are at the top of the list."]  # to repeat them would cover half of a small screen
        else:
            lines = [f"{flip.before} → {flip.verdict}  {titles.of(flip.run)}" for flip in flips[:_MAX_FLIPS_ANNOUNCED]]
            if len(flips) > _MAX_FLIPS_ANNOUNCED:
                lines.append(f"and {len(flips) - _MAX_FLIPS_ANNOUNCED:,} more, at the top of the overview")
        self.clear_notifications()
        self.tell("\n".join(lines) or "No verdict changed.", title=f"Re-graded: {plural(len(flips), 'flip')}")

    def _set_activity(self, activity: str) -> None:
        # A report of progress may arrive after the work is done.
        self.activity = activity if self._is_loading else ""
        self.overview_screen.show_scope()

    def _report_progress(self, task: str, done: int, total: int) -> None:
        """Show how far a load has come, or stop one that is no longer wanted. Any working thread may call this."""
        if get_current_worker().name != _LOADING_WORKER:
            return
        if self._stopping.is_set() or self._options_being_loaded != self.options or self._loader.is_outdated():
            raise Abandoned
        if total > 1:
            activity = f"{task} {done / total:.0%}"
            if activity != self.activity:
                self.call_later(self._set_activity, activity)

    def _warn(self, message: str) -> None:
        if message not in self._warnings_shown:
            self._warnings_shown.add(message)
            self.tell(message, "warning")


def _flipped_verdicts(state: ProjectState) -> dict[str, Verdict | None]:
    return {flip.run.id: flip.verdict for flip in state.flips}
