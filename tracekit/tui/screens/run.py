"""One run: its checks and transcript, its requests, its exchanges, its timeline and its facts."""

from collections.abc import Callable, Iterable
from itertools import chain

from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import Footer, Tab, Tabs

from tracekit.core.transcript import Step
from tracekit.grading.results import CheckResult, RunResult
from tracekit.tui.blocks import Block, headed
from tracekit.tui.browser import Opened, Overview
from tracekit.tui.keys import COMPARE, EDIT, in_order
from tracekit.tui.lines import Lines
from tracekit.tui.pager import Pager
from tracekit.tui.pages import verdicts
from tracekit.tui.pages.facts import fact_blocks
from tracekit.tui.pages.messages import transcript_blocks
from tracekit.tui.pages.raw import raw_blocks
from tracekit.tui.pages.requests import request_blocks
from tracekit.tui.pages.timeline import timeline_blocks
from tracekit.tui.screens.base import BaseScreen, evidence_of, marked, show_match
from tracekit.tui.screens.dialogs import Prompt
from tracekit.tui.text import line

TABS: dict[str, Callable[[Opened], Iterable[Block]]] = {
    "transcript": lambda opened: chain(
        verdicts.why_blocks(opened),
        headed("Checks", verdicts.verdict_blocks(opened)),
        transcript_blocks(opened.transcript),
    ),
    "requests": lambda opened: request_blocks(opened.transcript),
    "raw": lambda opened: raw_blocks(opened.grading.catalog, opened.transcript),
    "timeline": lambda opened: timeline_blocks(opened.transcript),
    "facts": lambda opened: fact_blocks(opened.transcript),
}


class RunScreen(BaseScreen):
    AUTO_FOCUS = "Pager"
    BINDINGS = in_order(
        Binding("escape", "app.pop_screen", "Back", tooltip="Back to the overview"),
        Binding("enter", "follow", "Evidence", tooltip="Go to a check's evidence; elsewhere, fold or unfold"),
        Binding("right_square_bracket", "seek(1)", "Next piece of evidence, or next match", show=False),
        Binding("left_square_bracket", "seek(-1)", "Previous piece of evidence, or match", show=False),
        Binding("backspace", "checks", "Back to the checks", show=False),
        Binding("n", "failure(1)", "Next", tooltip="Open the next failure"),
        Binding("N", "failure(-1)", "Open the previous failure", show=False),
        Binding("right,l,tab", "turn(1)", "Next tab", show=False),
        Binding("left,h,shift+tab", "turn(-1)", "Previous tab", show=False),
        *(Binding(str(n), f"tab('{name}')", f"Show the {name} tab", show=False) for n, name in enumerate(TABS, 1)),
        Binding("slash", "find", "Find", tooltip="Find text in this tab"),
        COMPARE,
        EDIT,
        Binding("y", "copy", "Copy", tooltip="Copy the message under the cursor"),
    )

    def __init__(self, run_id: str) -> None:
        super().__init__()
        self._run_id, self._tab = run_id, "transcript"
        self.opened: Opened | None = None
        self._followed: str | None = None  # the name of the check whose evidence is marked
        self._filled: dict[str, str] = {}  # by tab: the id of the run that it shows
        self._up_to_date: set[str] = set()

    def compose(self) -> ComposeResult:
        yield Lines(line(("Loading…", "dim")), line(), id="header")
        yield Lines(id="problem")
        tabs = Tabs(*(Tab(f"{number} {name.title()}", id=name) for number, name in enumerate(TABS, 1)))
        tabs.can_focus = False
        yield tabs
        for name in TABS:
            pager = Pager(id=f"{name}-pager")
            pager.display, pager.sought = name == self._tab, self.browse.view.search
            yield pager
        yield Lines(id="followed")
        yield Footer(compact=True)

    @property
    def subject(self) -> RunResult | None:
        return marked(self.opened)

    @property
    def pager(self) -> Pager:
        return self.query_one(f"#{self._tab}-pager", Pager)

    @property
    def check_in_hand(self) -> CheckResult | None:
        return self._check_followed.mark if self._check_followed else None

    @property
    def _check_followed(self) -> CheckResult | None:
        if self.opened is None:
            return None
        named = [one for one in self.opened.checks if one.mark.name == self._followed]
        return next(iter(named + verdicts.failures(self.opened)), None)

    def update(self, overview: Overview) -> None:
        super().update(overview)
        run_id = self._run_id
        self.fetch("run", lambda: overview.open(run_id), self._show)

    def on_tabs_tab_activated(self, event: Tabs.TabActivated) -> None:
        # By the time that this arrives, keys may have moved on to another tab.
        if event.tabs.active != self._tab:
            self.action_tab(event.tabs.active)

    def on_pager_clicked(self, event: Pager.Clicked) -> None:
        if event.is_double:
            self.action_follow()

    def action_tab(self, name: str) -> None:
        self.pager.display = False
        self._tab = self.query_one(Tabs).active = name
        self.pager.display = True
        self.set_focus(self.pager)
        self._mark_evidence()
        self._fill()

    def action_turn(self, direction: int) -> None:
        names = list(TABS)
        self.action_tab(names[(names.index(self._tab) + direction) % len(names)])

    def action_follow(self) -> None:
        block = self.pager.current
        if block and isinstance(block.subject, CheckResult):
            self._follow(block.subject)
        elif block and isinstance(block.subject, Step) and (message := block.message) is not None:
            self.action_tab("transcript")
            self.call_after_refresh(self.pager.seek, lambda one: one.message == message, 1, -1)
        else:
            self.pager.action_fold()

    def action_seek(self, direction: int) -> None:
        if self.pager.sought:
            if not self.pager.seek(self.pager.has_sought, direction):
                self.browse.tell(f"{self.pager.sought!r} is not in this tab.")
        elif not self.pager.seek(self.pager.is_marked, direction):
            self.browse.tell("No evidence is marked here. Press Enter on a check.")

    def action_checks(self) -> None:
        self._go_to_check()
        self._followed = None
        self.action_tab("transcript")

    async def action_find(self) -> None:
        def find(text: str | None) -> None:
            if text is not None:
                self._highlight(text)
            if text:
                self.action_seek(1)

        await self.app.push_screen(
            Prompt("Find", "Then ] and [ go to the next and previous match.", self.pager.sought), find
        )

    def action_failure(self, direction: int) -> None:
        home = self.browse.home
        home.action_failure(direction)
        if home.subject:
            self._run_id, self._followed = home.subject.run.id, None
            self.load()

    def _show(self, opened: Opened) -> None:
        self.opened, self._up_to_date = opened, set()
        self.query_one("#header", Lines).show(lambda _: [verdicts.title(opened), verdicts.figures(opened)])
        self._mark_evidence()
        self._fill()

    def _fill(self) -> None:
        name, pager, opened = self._tab, self.pager, self.opened
        if opened is None or name in self._up_to_date:
            return
        self._up_to_date.add(name)

        def fill(blocks: list[Block]) -> None:
            is_new, self._filled[name] = self._filled.get(name) != opened.run.id, opened.run.id
            pager.show(blocks, afresh=is_new)
            if is_new and name == "transcript":
                self._go_to_check()
                show_match(pager, opened)

        self.fetch(name, lambda: list(TABS[name](opened)), fill)

    def _go_to_check(self) -> None:
        pager, check = self.query_one("#transcript-pager", Pager), self.check_in_hand
        keys = (at for at, block in enumerate(pager.blocks) if check and block.key == ("check", check.name))
        # As far down as it can be, so that what comes before it is in view.
        pager.go_to(next(keys, 0), max(self.size.height // 2, 1))

    def _follow(self, checked: CheckResult) -> None:
        self._followed, pager = checked.mark.name, self.pager
        self._mark_evidence()
        self._highlight("")
        if self.opened and self.opened.reads_facts(checked.mark):
            self.action_tab("facts")
        elif checked.outcome.evidence:
            # By then the reason has taken its lines from the pager.
            self.call_after_refresh(pager.seek, pager.is_marked, 1, -1)
        else:
            self.browse.tell("This verdict rests on no one message.")

    def _mark_evidence(self) -> None:
        """The reason stays in view, since following it scrolls its check away."""
        checked = self._check_followed
        self.query_one("#transcript-pager", Pager).is_marked = evidence_of(checked)
        shown = checked if self._followed and self._tab in ("transcript", "facts") else None
        self.query_one("#followed", Lines).show(lambda width: verdicts.reminder(shown, width) if shown else [])

    def _highlight(self, text: str) -> None:
        for pager in self.query(Pager):
            pager.sought = text
            pager.refresh()
