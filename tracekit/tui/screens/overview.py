"""Every scenario with its trials, beside a preview of the chosen one."""

import dataclasses
from collections.abc import Iterator
from itertools import chain

from msgspec.structs import replace
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container, Vertical
from textual.widgets import Footer

from tracekit.grading.results import RunResult
from tracekit.project.selection import Selection
from tracekit.tui.blocks import Block, note
from tracekit.tui.browser import Opened, Overview, View
from tracekit.tui.filters import filter_words, read_filter
from tracekit.tui.groups import GROUP_OF, Trials, needs_a_look
from tracekit.tui.keys import COMPARE, EDIT, in_order
from tracekit.tui.lines import Lines
from tracekit.tui.pager import Pager
from tracekit.tui.pages import scenarios, verdicts
from tracekit.tui.pages.messages import transcript_blocks
from tracekit.tui.screens.base import BaseScreen, evidence_of, show_match
from tracekit.tui.screens.dialogs import Prompt
from tracekit.tui.text import line, plain, rule, spread

_HOW_TO_RECORD = """Record your agent:

    tracekit record --scenario NAME -- python agent.py

or import transcripts that you have:

    tracekit import FILE

Runs appear here as they arrive."""


class OverviewScreen(BaseScreen):
    BINDINGS = in_order(
        Binding("enter", "open", "Open", tooltip="Open the run"),
        Binding("n", "failure(1)", "Next", tooltip="Go to the next failure"),
        Binding("N", "failure(-1)", "Go to the previous failure", show=False),
        Binding("right,l", "trial(1)", "Next trial", show=False),
        Binding("left,h", "trial(-1)", "Previous trial", show=False),
        Binding("a", "everything", "All", tooltip="Show everything, or only failures"),
        Binding("b", "regroup", "Group", tooltip="Group by category, recording, model or failure mode"),
        Binding("slash", "search", "Search", tooltip="Search names and transcripts"),
        Binding("f", "filter", "Filter", tooltip="Filter with the options of the command line"),
        Binding("escape", "clear", "Clear the search and the filter", show=False),
        dataclasses.replace(COMPARE, show=False),  # the footer is full at 80 columns
        EDIT,
    )

    def __init__(self) -> None:
        super().__init__()
        self._overview: Overview | None = None
        self._rows: scenarios.Rows | None = None
        self._chosen: dict[str, str] = {}
        self._previewed: str | None = None

    def compose(self) -> ComposeResult:
        yield Lines(line(("tracekit", "bold blue")), line(), id="header")
        yield Lines(id="problem")
        with Container(id="panes"):
            with Vertical(id="list-pane"):
                yield Lines(line(("Loading…", "dim")), id="scope")
                yield Pager(id="list")
            with Vertical(id="preview-pane"):
                yield Lines(id="preview-title")
                yield Pager(id="preview", has_cursor=False)
        yield Footer(compact=True)

    @property
    def _trials(self) -> Trials | None:
        block = self.pager.current
        return block.subject if block and isinstance(block.subject, Trials) else None

    @property
    def subject(self) -> RunResult | None:
        return self._rows.chosen(self._trials) if self._rows and self._trials else None

    @property
    def in_focus(self) -> frozenset[str]:
        """The scenario under the cursor, which must not vanish from there when it stops failing."""
        trials = self._trials
        return frozenset([trials.scenario] if trials and not trials.is_a_flip else [])

    def update(self, overview: Overview) -> None:
        super().update(overview)
        before, was_on, pager = self._overview, self.subject, self.pager
        key = pager.current and pager.current.key
        self._overview, self._rows = overview, scenarios.Rows(overview, self._chosen)
        header = [scenarios.provenance(overview), scenarios.totals(overview)]
        self.query_one("#header", Lines).show(lambda _: header)
        self.query_one("#preview-pane").display = bool(self._rows.blocks)
        # A short list leaves the rest of a narrow screen to the preview.
        self.query_one("#list-pane").styles.max_height = self._rows.height + 1 if self._rows.blocks else None
        is_new_view = before is None or before.view != overview.view or not (before.groups or before.flips)
        pager.show(self._rows.blocks or self._nothing(overview), afresh=is_new_view)
        was_edited = before is not None and before.graders_digest != overview.graders_digest
        if is_new_view or was_edited or (pager.current and pager.current.key) != key:
            self._find(was_on, among_flips=was_edited, or_first=is_new_view)
        self.show_scope()
        self._follow_cursor()

    def show_scope(self) -> None:
        if self.is_built and self.is_attached:
            scope = scenarios.scope(self._overview) if self._overview else line()
            activity = line((f" {self.browse.activity}…" * bool(self.browse.activity), "bold cyan"))
            self.query_one("#scope", Lines).show(
                lambda width: [rule(scope, width - activity.cell_len) + activity if scope else activity]
            )

    @on(Pager.Moved, "#list")
    def _follow_cursor(self) -> None:
        subject, overview = self.subject, self._overview
        if self._rows:
            self._rows.current = self._trials
            self.pager.redraw()
        if subject and overview:
            self._chosen[subject.run.scenario] = subject.run.id
            self.fetch("preview", lambda: overview.open(subject.run.id), self._preview)
        else:
            self.workers.cancel_group(self, "preview")
            self._preview(None)

    async def on_pager_clicked(self, event: Pager.Clicked) -> None:
        if self._rows and (trials := self._trials):
            if len(trials.runs) > 1 and (one := self._rows.at_column(trials, event.column, self.pager.room)):
                self._choose(one)
            if event.is_double:
                await self.action_open()
        elif not event.is_double:
            self.pager.action_fold()

    async def action_open(self) -> None:
        from tracekit.tui.screens.run import RunScreen

        if subject := self.subject:
            await self.app.push_screen(RunScreen(subject.run.id))
        else:
            self.pager.action_fold()

    def action_trial(self, direction: int) -> None:
        if (trials := self._trials) and (subject := self.subject):
            self._choose(trials.runs[(trials.runs.index(subject) + direction) % len(trials.runs)])
        elif block := self.pager.current:
            self.pager.set_open(block, direction > 0)

    def action_failure(self, direction: int) -> None:
        def failed(block: Block | None) -> list[RunResult]:
            runs = block.subject.runs if block and isinstance(block.subject, Trials) else []
            return [one for one in runs[::direction] if needs_a_look(one.mark)]

        later = []
        if (trials := self._trials) and (subject := self.subject):
            runs = trials.runs[::direction]
            later = [one for one in runs[runs.index(subject) + 1 :] if needs_a_look(one.mark)]
        if later or self.pager.seek(lambda block: bool(failed(block)), direction):
            self._choose((later or failed(self.pager.current))[0])
        else:
            self.browse.tell("Nothing here fails.")

    def action_everything(self) -> None:
        self.browse.change_view(replace(self.browse.view, everything=not self.browse.view.everything))

    def action_regroup(self) -> None:
        order, view = list(GROUP_OF), self.browse.view
        self.browse.change_view(replace(view, by=order[(order.index(view.by) + 1) % len(order)]))

    async def action_search(self) -> None:
        def search(text: str | None) -> None:
            if text is not None:
                self._narrow(self.browse.view.selection, text)

        hint = "Scenario, recording and model names, run ids, and all that was said."
        await self.app.push_screen(Prompt("Search", hint, self.browse.view.search), search)

    async def action_filter(self) -> None:
        def narrow(words: str | None) -> None:
            if words is not None:
                self._narrow(read_filter(words), self.browse.view.search)

        hint = "--recording NAME  --scenario GLOB  --model GLOB  --verdict V  --where SQL"
        await self.app.push_screen(
            Prompt("Filter", hint, filter_words(self.browse.view.selection), read_filter), narrow
        )

    def action_clear(self) -> None:
        if self.browse.view.search or self.browse.view.selection != Selection():
            self._narrow(Selection(), "")

    def _narrow(self, selection: Selection, search: str) -> None:
        self.browse.change_view(View.of(selection, search, self.browse.view.by))

    def _choose(self, one: RunResult) -> None:
        self._chosen[one.run.scenario] = one.run.id
        self._follow_cursor()

    def _find(self, one: RunResult | None, *, among_flips: bool, or_first: bool) -> None:
        """Put the cursor on that run's row, preferably in the part of the list that it belongs in."""
        blocks, first = self.pager.blocks, None
        rows = ((at, block.subject) for at, block in enumerate(blocks) if isinstance(block.subject, Trials))
        found = []
        for at, trials in rows:
            first = at if first is None else first
            if one is None:
                break
            if trials.scenario == one.run.scenario and any(run.id == one.run.id for run, _ in trials.unordered):
                found.append(at)
        if found:
            self.pager.go_to(found[0 if among_flips else -1])
        elif or_first and first is not None:
            self.pager.go_to(first)

    def _preview(self, opened: Opened | None) -> None:
        preview, title = self.query_one("#preview", Pager), self.query_one("#preview-title", Lines)
        if opened is None:
            title.show(lambda _: [line()])
            preview.show([], afresh=True)
        else:
            title.show(lambda width: [spread(verdicts.title(opened), line((opened.run.short_id, "dim")), width)])
            preview.is_marked = evidence_of(next(iter(verdicts.failures(opened)), None))
            is_new = opened.run.id != self._previewed or preview.sought != self.browse.view.search
            preview.sought = self.browse.view.search
            pages = verdicts.verdict_blocks(opened), verdicts.why_blocks(opened), transcript_blocks(opened.transcript)
            preview.show(chain(*pages), afresh=is_new)
            if is_new:
                show_match(preview, opened)
        self._previewed = opened and opened.run.id

    def _nothing(self, overview: Overview) -> Iterator[Block]:
        if not overview.grading.catalog.runs:
            yield note("empty", plain(f"There are no runs in {self.browse.project.store} yet.\n\n{_HOW_TO_RECORD}"))
        elif not overview.grading.selected:
            yield note("empty", plain("No run matches. Esc clears the search and the filter."))
        else:
            yield note("empty", plain("Nothing fails. Press a to show everything."))
