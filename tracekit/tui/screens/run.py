"""The screen of one run, with tabs for its transcript, requests, raw exchanges, timeline, facts and changes."""

from dataclasses import replace
from functools import partial

from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import Footer, Tab, Tabs

from tracekit.core.run import Run
from tracekit.core.transcript import Call, Step, Transcript
from tracekit.grading.grading import Grading
from tracekit.grading.results import CheckResult, RunResult
from tracekit.tui.blocks import Block, headed
from tracekit.tui.keys import COMPARE, EDIT, FIX, RAW, TAG, with_priority
from tracekit.tui.pager import Pager
from tracekit.tui.pages import verdicts
from tracekit.tui.pages.changes import change_blocks
from tracekit.tui.pages.facts import fact_blocks
from tracekit.tui.pages.forks import Relative, fork_blocks
from tracekit.tui.pages.messages import transcript_blocks
from tracekit.tui.pages.outline import outline_blocks
from tracekit.tui.pages.raw import raw_blocks
from tracekit.tui.pages.requests import request_blocks
from tracekit.tui.pages.timeline import timeline_blocks
from tracekit.tui.screens.base import BaseScreen, evidence_test, go_to_search_match
from tracekit.tui.screens.compare import CompareScreen
from tracekit.tui.screens.dialogs import Prompt
from tracekit.tui.screens.outline import OutlineDialog, line_nearest_to
from tracekit.tui.state import ProjectState, read_run
from tracekit.tui.text import line
from tracekit.tui.text_panel import TextPanel

_TABS = ("transcript", "requests", "raw", "timeline", "facts", "changes")
_WORKSPACE_CHECKS = ("changes_only", "diff_matches", "verifier_passes")
_TAB_BINDINGS = [
    Binding(str(number), f"show_tab('{tab}')", f"Show the {tab} tab", show=False) for number, tab in enumerate(_TABS, 1)
]


class RunScreen(BaseScreen):
    """One run. Each tab has a pager of its own, which is filled when the tab is first shown."""

    AUTO_FOCUS = "Pager"
    BINDINGS = with_priority(
        Binding("escape", "app.pop_screen", "Back", tooltip="Back to the overview"),
        Binding("enter", "follow", "Go", tooltip="Go to a check's evidence; elsewhere, fold or unfold"),
        Binding("right_square_bracket", "seek(1)", "Next piece of evidence, or next match", show=False),
        Binding("left_square_bracket", "seek(-1)", "Previous piece of evidence, or match", show=False),
        Binding("backspace", "back_to_checks", "Back to the checks", show=False),
        Binding("n", "open_failure(1)", "Next", tooltip="Open the next failure"),
        Binding("N", "open_failure(-1)", "Open the previous failure", show=False),
        Binding("right,l,tab", "switch_tab(1)", "Next tab", show=False),
        Binding("left,h,shift+tab", "switch_tab(-1)", "Previous tab", show=False),
        *_TAB_BINDINGS,
        Binding("o", "outline", "Outline", tooltip="Outline the run, with a line for each call"),
        Binding("slash", "find", "Find text in this tab", show=False),
        replace(RAW, description="Raw", tooltip=RAW.description, show=True),
        COMPARE,
        FIX,
        Binding("w", "write_check", "Check", tooltip="Write a check from the call or reply under the cursor"),
        EDIT,
        replace(TAG, show=False),
        Binding("y", "copy", "Copy the message under the cursor", show=False),
    )

    def __init__(self, run_id: str, followed_name: str | None = None) -> None:
        super().__init__()
        self._run_id = run_id
        self._tab = "transcript"
        # These three are None until the run has been read.
        self._result: RunResult | None = None
        self._transcript: Transcript | None = None
        self._grading: Grading | None = None
        self._followed_name = followed_name  # of the check on which the user last pressed Enter
        self._run_id_by_tab: dict[str, str] = {}  # the run that each tab was last filled with
        self._current_tabs: set[str] = set()  # those that were filled since the run was last read

    def compose(self) -> ComposeResult:
        yield TextPanel(line(("Loading…", "dim")), line(), id="header")
        yield TextPanel(id="problem")
        labels = [Tab(f"{number} {tab.title()}", id=tab) for number, tab in enumerate(_TABS, 1)]
        tabs = Tabs(*labels)
        tabs.can_focus = False
        yield tabs
        for tab in _TABS:
            pager = Pager(id=f"{tab}-pager")
            pager.display = tab == self._tab
            pager.search_text = self.browse_app.options.search
            yield pager
        yield TextPanel(id="followed")
        yield Footer(compact=True)

    @property
    def current_result(self) -> RunResult | None:
        return self._result

    @property
    def pager(self) -> Pager:
        return self._pager_of(self._tab)

    def _pager_of(self, tab: str) -> Pager:
        return self.query_one(f"#{tab}-pager", Pager)

    @property
    def followed_check(self) -> CheckResult | None:
        """The check whose evidence is highlighted: the one that the user followed, or else the worst failure."""
        if self._result is None:
            return None
        for check in self._result.checks:
            if check.name == self._followed_name:
                return check
        return verdicts.worst_failure(self._result)

    # The run

    def show_state(self, state: ProjectState) -> None:
        super().show_state(state)
        read = partial(read_run, state.grading, self._run_id)
        self.run_in_background("run", read, then=lambda run: self._show_run(*run, state.grading))

    def _show_run(self, result: RunResult, transcript: Transcript, grading: Grading) -> None:
        self._result = result
        self._transcript = transcript
        self._grading = grading
        self._current_tabs = set()
        self.query_one("#header", TextPanel).show(
            lambda width: [verdicts.title(result, width), verdicts.figures(result.run, width)]
        )
        self._show_evidence()
        self._fill_tab()

    def action_open_failure(self, direction: int) -> None:
        overview = self.browse_app.overview_screen
        overview.action_seek_failure(direction)
        if overview.current_result:
            self._run_id = overview.current_result.run.id
            self._followed_name = None
            self.show_current_state()

    # Tabs

    def on_tabs_tab_activated(self, event: Tabs.TabActivated) -> None:
        # By the time that this arrives, keys may have moved on to another tab.
        if event.tabs.active != self._tab:
            self.action_show_tab(event.tabs.active)

    def action_show_tab(self, tab: str) -> None:
        self.pager.display = False
        self._tab = tab
        self.query_one(Tabs).active = tab
        self.pager.display = True
        self.set_focus(self.pager)
        self._show_evidence()
        self._fill_tab()

    def action_switch_tab(self, direction: int) -> None:
        self.action_show_tab(_TABS[(_TABS.index(self._tab) + direction) % len(_TABS)])

    def _fill_tab(self) -> None:
        tab = self._tab
        if self._result is None or self._transcript is None or self._grading is None or tab in self._current_tabs:
            return
        self._current_tabs.add(tab)
        make_blocks = partial(
            _tab_blocks,
            tab,
            result=self._result,
            transcript=self._transcript,
            grading=self._grading,
            raw=self.shows_raw_text,
        )
        self.run_in_background(tab, make_blocks, then=partial(self._show_tab_blocks, tab, self._result.run))

    def _show_tab_blocks(self, tab: str, run: Run, blocks: list[Block]) -> None:
        is_new = self._run_id_by_tab.get(tab) != run.id
        self._run_id_by_tab[tab] = run.id
        pager = self._pager_of(tab)
        pager.show(blocks, reset_view=is_new)
        if is_new and tab == "transcript":
            self._go_to_followed_check()
            go_to_search_match(pager, run)

    # The outline

    async def action_outline(self) -> None:
        if self._transcript is None:
            return
        lines = outline_blocks(self._transcript)
        start = line_nearest_to(self.pager.current, lines)
        dialog = OutlineDialog(lines, start=start, is_evidence=evidence_test(self.followed_check))
        await self.app.push_screen(dialog, self._go_to_outline_line)

    def _go_to_outline_line(self, chosen: Block | None) -> None:
        if chosen is None:
            return

        def is_chosen(block: Block) -> bool:
            if chosen.message is None or isinstance(chosen.subject, Call):
                return block.key == chosen.key
            return block.message == chosen.message

        def go() -> None:
            # Only a sub-agent's line stands for no message. It is unfolded, and anything else is left as it is.
            self.pager.seek_first(is_chosen, unfold=chosen.message is None)
            self.pager.go_to(self.pager.cursor, y=self.pager.size.height // 4)

        self.action_show_tab("transcript")
        self.once_drawn(go)

    # Checks and their evidence

    def on_pager_clicked(self, event: Pager.Clicked) -> None:
        if event.is_double:
            self.action_follow()

    def action_follow(self) -> None:
        """Go to a check's evidence, a timeline's message or a fork's comparison. Anywhere else, fold or unfold."""
        block = self.pager.current
        if block and isinstance(block.subject, CheckResult):
            self._follow_check(block.subject)
        elif block and isinstance(block.subject, Relative) and self._result:
            self.app.push_screen(CompareScreen(self._result.run.id, [block.subject.run_id]))
        elif block and isinstance(block.subject, Step) and block.message is not None:
            self.action_show_tab("transcript")
            self.once_drawn(partial(self.pager.seek_first, lambda other: other.message == block.message))
        else:
            self.pager.action_fold()

    def action_back_to_checks(self) -> None:
        self._go_to_followed_check()
        self._followed_name = None
        self.action_show_tab("transcript")

    def _follow_check(self, check: CheckResult) -> None:
        self._followed_name = check.name
        self._show_evidence()
        self._set_search_text("")
        tab = _tab_with_evidence(check, self._result.run, self._grading) if self._result and self._grading else None
        if tab:
            self.action_show_tab(tab)
        elif check.outcome.evidence:
            # By then the reason has taken its lines from the pager.
            self.once_drawn(partial(self.pager.seek_first, self.pager.is_evidence))
        else:
            self.browse_app.tell("This verdict does not cite any message.")

    def _go_to_followed_check(self) -> None:
        pager = self._pager_of("transcript")
        check = self.followed_check
        position = pager.position_of(verdicts.check_key(check)) if check else None
        # As far down as it can be, so that what comes before it is in view.
        pager.go_to(position or 0, y=max(self.size.height // 2, 1))

    def _show_evidence(self) -> None:
        """Highlight the followed check's evidence. Its reason stays in view, since following scrolls the check away."""
        check = self.followed_check
        self._pager_of("transcript").is_evidence = evidence_test(check)
        reminder = self.query_one("#followed", TextPanel)
        if check and self._followed_name and self._tab in ("transcript", "facts", "changes"):
            reminder.show(partial(verdicts.check_reminder, check))
        else:
            reminder.show(lambda _: [])

    async def action_write_check(self) -> None:
        from tracekit.tui.screens.draft import DraftScreen, suggestions_for

        block = self.pager.current
        if self._transcript is None or self._grading is None:
            return
        suggestions = suggestions_for(block, self._transcript) if block else []
        if suggestions:
            await self.app.push_screen(DraftScreen(suggestions, self._transcript, self._grading))
        else:
            self.browse_app.tell("Move to a tool call or a reply, and press w to write a check from it.")

    # Finding text

    def action_seek(self, direction: int) -> None:
        """Go to the next or previous match if there is a search, or else to the next or previous evidence."""
        pager = self.pager
        if pager.search_text:
            if not pager.seek(pager.has_search_text, direction):
                self.browse_app.tell(f"{pager.search_text!r} is not in this tab.")
        elif not pager.seek(pager.is_evidence, direction):
            self.browse_app.tell("No evidence is highlighted here. Press Enter on a check.")

    async def action_find(self) -> None:
        def find(text: str | None) -> None:
            if text is not None:
                self._set_search_text(text)
            if text:
                self.action_seek(1)

        prompt = Prompt("Find", "Then ] and [ go to the next and previous match.", value=self.pager.search_text)
        await self.app.push_screen(prompt, find)

    def _set_search_text(self, text: str) -> None:
        for pager in self.query(Pager):
            pager.search_text = text
            pager.refresh()


def _tab_blocks(tab: str, *, result: RunResult, transcript: Transcript, grading: Grading, raw: bool) -> list[Block]:
    match tab:
        case "requests":
            return list(request_blocks(transcript))
        case "raw":
            return raw_blocks(grading.catalog, transcript)
        case "timeline":
            return list(timeline_blocks(transcript))
        case "facts":
            return list(fact_blocks(transcript))
        case "changes":
            return list(change_blocks(transcript))
        case _:
            blocks = list(verdicts.why_blocks(result.run, grading))
            blocks += headed("Checks", verdicts.verdict_blocks(result, grading))
            blocks += fork_blocks(result.run, grading)
            blocks += transcript_blocks(transcript, raw=raw)
            return blocks


def _tab_with_evidence(check_result: CheckResult, run: Run, grading: Grading) -> str | None:
    """Name the tab that has what a check read. Returns None if it read only the transcript."""
    for grader in grading.graders.matching(run.scenario):
        if grader.path == check_result.path:
            for check in grader.checks:
                # Several checks may be written on one line.
                is_named_alike = check.name is not None or check_result.name.startswith(check.kind)
                if check.line == check_result.line and is_named_alike and check.reads_facts:
                    return "changes" if any(leaf.kind in _WORKSPACE_CHECKS for leaf in check.leaves()) else "facts"
    return None
