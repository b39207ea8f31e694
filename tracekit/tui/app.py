"""The app: it keeps an `Overview` up to date, off the thread that reads the keys."""

import asyncio
import os
from collections.abc import Iterable
from functools import partial
from threading import Event, Thread

from msgspec.structs import replace
from textual.app import App, SystemCommand
from textual.binding import Binding
from textual.message import Message
from textual.notifications import SeverityLevel
from textual.screen import Screen
from textual.worker import get_current_worker

from tracekit.core.errors import TracekitError
from tracekit.core.text import plural, printable
from tracekit.project.project import Project
from tracekit.project.selection import EVERYTHING, Selection
from tracekit.project.watching import watch
from tracekit.tui import themes
from tracekit.tui.browser import Browser, Overview, View
from tracekit.tui.keys import described_bindings
from tracekit.tui.screens.base import BaseScreen
from tracekit.tui.screens.dialogs import Help
from tracekit.tui.screens.overview import OverviewScreen

_FLIPS_ANNOUNCED = 4
_LOOK = "look"  # the worker that keeps the overview up to date


class _Abandoned(Exception):
    """Nobody is waiting for that look any more."""


class BrowseApp(App[None]):
    TITLE = "tracekit"
    CSS_PATH = "browse.tcss"
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (130, "-wide")]
    BINDINGS = [
        Binding("question_mark", "help", "Help", tooltip="Show the keys"),
        Binding("t", "toggle_dark", "Light or dark theme", show=False),
        Binding("q,ctrl+c", "quit", "Quit"),
    ]

    class Changed(Message):
        """The runs or the graders are not what they were."""

    def __init__(self, project: Project, selection: Selection = EVERYTHING) -> None:
        # Under NO_COLOR, Textual leaves colours out only in this mode. Otherwise it paints in greys.
        super().__init__(ansi_color="NO_COLOR" in os.environ or None)
        self.project, self.browser = project, Browser(project)
        self.view = View.of(selection)
        self.overview: Overview | None = None
        self.activity = "Loading"  # "" when what is shown is up to date
        self.marked: str | None = None  # the id of a run to set others beside
        self.home = OverviewScreen()
        self._looking_at: View | None = None
        self._wants_a_look, self._may_widen = False, True
        self._warned: set[str] = set()
        self._stopping = Event()
        project.warn, project.progress = self._warn, self._report_progress
        themes.install(self)

    def get_default_screen(self) -> Screen[None]:
        return self.home

    def on_mount(self) -> None:
        Thread(target=self._watch_files, daemon=True).start()

    def on_unmount(self) -> None:
        self._stopping.set()

    def on_browse_app_changed(self) -> None:
        self.reload()

    def reload(self) -> None:
        self.browser.expire()
        self._look()

    def change_view(self, view: View) -> None:
        self._may_widen = (view.selection, view.search) != (self.view.selection, self.view.search)
        self.view = view
        self._look()
        self._set_activity("Loading")

    def tell(self, message: str, severity: SeverityLevel = "information", title: str = "") -> None:
        self.notify(printable(message), title=title, severity=severity, markup=False)

    async def action_help(self) -> None:
        await self.push_screen(Help(self.screen))

    def action_toggle_dark(self) -> None:
        self.theme = themes.opposite(self.current_theme)

    def get_system_commands(self, screen: Screen[object]) -> Iterable[SystemCommand]:
        for node, binding in described_bindings(screen):
            if node is screen or binding.action in ("help", "toggle_dark", "fold_all"):
                run = partial(self.run_action, binding.action, node)
                yield SystemCommand(binding.tooltip or binding.description, self.get_key_display(binding), run)
        yield from (one for one in super().get_system_commands(screen) if one.title not in ("Keys", "Maximize"))

    def _watch_files(self) -> None:
        for _ in watch(self.project, self._stopping):
            self.post_message(self.Changed())

    @property
    def _is_looking(self) -> bool:
        return self._wants_a_look or self._looking_at is not None

    def _look(self) -> None:
        """One look at a time: under a busy recorder, each new one would otherwise cancel the last."""
        is_busy, self._wants_a_look = self._is_looking, True
        if not is_busy:
            self.run_worker(self._keep_looking(), name=_LOOK)

    async def _keep_looking(self) -> None:
        while self._wants_a_look:
            self._wants_a_look, self._looking_at = False, (view := self.view)
            kept = self.home.in_focus if self.overview and self.overview.view == view else frozenset()
            try:
                overview = await asyncio.to_thread(self.browser.look, view, kept)
            except _Abandoned:
                continue
            except (TracekitError, OSError) as error:
                self.tell(str(error), "error", "The store can't be read")
                continue
            if view != self.view:
                continue
            if self._may_widen and not (overview.groups or view.everything):
                # An empty list of failures would be a dead end.
                self.view, self._wants_a_look = replace(view, everything=True), True
            else:
                self._may_widen = False
                self._show(overview)
        self._looking_at = None
        self._set_activity("")

    def _show(self, overview: Overview) -> None:
        before, self.overview = self.overview, overview
        if before and before.graders_digest != overview.graders_digest:
            self._announce_flips(overview)
        for screen in self.screen_stack:
            if isinstance(screen, BaseScreen) and screen.is_built:
                screen.update(overview)

    def _announce_flips(self, overview: Overview) -> None:
        flips = overview.flips
        told = [f"{mark.before} → {mark.verdict}  {run.title}" for run, mark in flips[:_FLIPS_ANNOUNCED]]
        told += [f"and {len(flips) - len(told):,} more, at the top of the overview"] * (len(flips) > len(told))
        self.clear_notifications()
        self.tell("\n".join(told) or "No verdict changed.", title=f"Re-graded: {plural(len(flips), 'flip')}")

    def _set_activity(self, activity: str) -> None:
        # Word of progress may come after the work is done.
        self.activity = activity if self._is_looking else ""
        self.home.show_scope()

    def _report_progress(self, task: str, done: int, total: int) -> None:
        """Called by whichever thread is working."""
        if get_current_worker().name != _LOOK:
            return
        if self._stopping.is_set() or self._looking_at != self.view:
            raise _Abandoned
        if total > 1 and (activity := f"{task} {done / total:.0%}") != self.activity:
            self.call_later(self._set_activity, activity)

    def _warn(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            self.tell(message, "warning")
