"""The first screen: every scenario with its trials, beside a preview of the chosen run."""

import dataclasses
from collections.abc import Hashable, Iterator
from functools import partial
from itertools import chain

from msgspec.structs import replace
from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container, Vertical
from textual.widgets import Footer

from tracekit.core.run import Run
from tracekit.core.transcript import Transcript
from tracekit.grading.grading import Grading
from tracekit.grading.results import RunResult
from tracekit.project.selection import EVERYTHING, Selection, format_filter
from tracekit.tui.blocks import Block, note
from tracekit.tui.filters import parse_filter
from tracekit.tui.groups import GROUP_NAME, Trials, needs_attention
from tracekit.tui.keys import COMPARE, EDIT, with_priority
from tracekit.tui.pager import Pager
from tracekit.tui.pages import scenarios, verdicts
from tracekit.tui.pages.messages import transcript_blocks
from tracekit.tui.screens.base import BaseScreen, evidence_test, go_to_search_match
from tracekit.tui.screens.dialogs import Prompt
from tracekit.tui.state import ProjectState, ViewOptions, read_run
from tracekit.tui.text import line, plain, rule, spread
from tracekit.tui.text_panel import TextPanel

_HOW_TO_RECORD = """Record your agent:

    tracekit record --scenario NAME -- python agent.py

or import transcripts that you have:

    tracekit import FILE

Runs appear here as they arrive."""


class OverviewScreen(BaseScreen):
    """The list of scenarios and the preview. It stays at the bottom of the screen stack while the app runs."""

    BINDINGS = with_priority(
        Binding("enter", "open", "Open", tooltip="Open the run"),
        Binding("n", "seek_failure(1)", "Next", tooltip="Go to the next failure"),
        Binding("N", "seek_failure(-1)", "Go to the previous failure", show=False),
        Binding("right,l", "switch_trial(1)", "Next trial", show=False),
        Binding("left,h", "switch_trial(-1)", "Previous trial", show=False),
        Binding("a", "toggle_everything", "All", tooltip="Show everything, or only failures"),
        Binding("b", "regroup", "Group", tooltip="Group by category, recording, model or failure mode"),
        Binding("slash", "search", "Search", tooltip="Search names and transcripts"),
        Binding("f", "filter", "Filter", tooltip="Filter with the options of the command line"),
        Binding("escape", "clear", "Clear the search and the filter", show=False),
        dataclasses.replace(COMPARE, show=False),  # the footer is full at 80 columns
        EDIT,
    )

    def __init__(self) -> None:
        super().__init__()
        self._state: ProjectState | None = None
        self._list: scenarios.ScenarioList | None = None
        self._chosen_ids: dict[str, str] = {}  # by scenario, the run that is chosen in its row
        self._previewed_id: str | None = None

    def compose(self) -> ComposeResult:
        yield TextPanel(line(("tracekit", "bold blue")), line(), id="header")
        yield TextPanel(id="problem")
        with Container(id="panes"):
            with Vertical(id="list-pane"):
                yield TextPanel(line(("Loading…", "dim")), id="scope")
                yield Pager(id="list")
            with Vertical(id="preview-pane"):
                yield TextPanel(id="preview-title")
                yield Pager(id="preview", has_cursor=False)
        yield Footer(compact=True)

    @property
    def _current_trials(self) -> Trials | None:
        return _trials_of(self.pager.current)

    @property
    def _current_key(self) -> Hashable:
        block = self.pager.current
        return block.key if block else None

    @property
    def current_result(self) -> RunResult | None:
        trials = self._current_trials
        return self._list.chosen(trials) if self._list and trials else None

    @property
    def scenarios_to_keep(self) -> frozenset[str]:
        """The scenario under the cursor, if any. It must not vanish from there when it stops failing."""
        trials = self._current_trials if self.has_widgets else None
        if trials is None or trials.is_flip:
            return frozenset()
        return frozenset([trials.scenario])

    # The header and the list

    def show_state(self, state: ProjectState) -> None:
        super().show_state(state)
        previous = self._state
        previous_result = self.current_result
        previous_key = self._current_key
        is_new_list = previous is None or previous.options != state.options or not (previous.groups or previous.flips)
        graders_changed = previous is not None and previous.graders_digest != state.graders_digest

        self._state = state
        header = [scenarios.provenance(state), scenarios.totals(state.grading)]
        self.query_one("#header", TextPanel).show(lambda _: header)
        self._show_list(state, afresh=is_new_list)

        if is_new_list or graders_changed or self._current_key != previous_key:
            found = previous_result is not None and self._go_to_run(previous_result.run, among_flips=graders_changed)
            if is_new_list and not found:
                self._go_to_first_row()
        self.show_scope()
        self._follow_cursor()

    def _show_list(self, state: ProjectState, *, afresh: bool) -> None:
        self._list = scenarios.ScenarioList(state, self._chosen_ids)
        blocks = self._list.blocks
        self.query_one("#preview-pane").display = bool(blocks)
        # A short list leaves the rest of a narrow screen to the preview.
        self.query_one("#list-pane").styles.max_height = self._list.height + 1 if blocks else None
        self.pager.show(blocks or [note("empty", plain(self._why_empty(state.grading)))], afresh=afresh)

    def _why_empty(self, grading: Grading) -> str:
        if not grading.catalog.runs:
            return f"There are no runs in {self.browse_app.project.store} yet.\n\n{_HOW_TO_RECORD}"
        if not grading.selected:
            return "No run matches. Esc clears the search and the filter."
        return "Nothing fails. Press a to show everything."

    def show_scope(self) -> None:
        """Show the list's title, and beside it what the app is busy with."""
        if not self.has_widgets:
            return
        scope = scenarios.scope(self._state.options) if self._state else None
        activity = line((f" {self.browse_app.activity}…", "bold cyan")) if self.browse_app.activity else line()

        def draw(width: int) -> list[Text]:
            return [activity if scope is None else rule(scope, width - activity.cell_len) + activity]

        self.query_one("#scope", TextPanel).show(draw)

    def _rows(self) -> Iterator[tuple[int, Trials]]:
        """List the rows that have runs, each with its position in the pager."""
        for position, block in enumerate(self.pager.blocks):
            if isinstance(block.subject, Trials):
                yield position, block.subject

    def _go_to_run(self, run: Run, *, among_flips: bool) -> bool:
        """Put the cursor on a run's row. Returns False if it has none.

        A run that flipped has two rows: one among the flips, at the top, and one in its group.
        """
        positions = [
            position
            for position, trials in self._rows()
            if trials.scenario == run.scenario and any(result.run.id == run.id for result in trials.unordered)
        ]
        if positions:
            self.pager.go_to(positions[0] if among_flips else positions[-1])
        return bool(positions)

    def _go_to_first_row(self) -> None:
        for position, _ in self._rows():
            self.pager.go_to(position)
            return

    def _choose(self, result: RunResult) -> None:
        self._chosen_ids[result.run.scenario] = result.run.id
        self._follow_cursor()

    # The preview

    @on(Pager.Moved, "#list")
    def _follow_cursor(self) -> None:
        """Highlight the chosen run in the row under the cursor, and preview it."""
        result = self.current_result
        if self._list:
            self._list.current = self._current_trials
            self.pager.redraw()
        if result is None or self._state is None:
            self._clear_preview()
            return
        self._chosen_ids[result.run.scenario] = result.run.id
        grading = self._state.grading
        read = partial(read_run, grading, result.run.id)
        self.run_in_background("preview", read, then=lambda run: self._show_preview(*run, grading))

    def _clear_preview(self) -> None:
        self.workers.cancel_group(self, "preview")
        self.query_one("#preview-title", TextPanel).show(lambda _: [line()])
        self.query_one("#preview", Pager).show([], afresh=True)
        self._previewed_id = None

    def _show_preview(self, result: RunResult, transcript: Transcript, grading: Grading) -> None:
        run = result.run
        title = self.query_one("#preview-title", TextPanel)
        title.show(
            lambda width: [
                spread(verdicts.title(result, grading.selected_titles.of(run)), line((run.short_id, "dim")), width)
            ]
        )

        preview = self.query_one("#preview", Pager)
        search = self.browse_app.options.search
        is_new = run.id != self._previewed_id or preview.search_text != search
        preview.is_evidence = evidence_test(verdicts.worst_failure(result))
        preview.search_text = search
        blocks = chain(
            verdicts.verdict_blocks(result, grading), verdicts.why_blocks(run, grading), transcript_blocks(transcript)
        )
        preview.show(blocks, afresh=is_new)
        if is_new:
            go_to_search_match(preview, run)
        self._previewed_id = run.id

    # Choosing and opening a run

    async def on_pager_clicked(self, event: Pager.Clicked) -> None:
        trials = self._current_trials
        if self._list is None or trials is None:
            if not event.is_double:
                self.pager.action_fold()
            return
        if len(trials.unordered) > 1:
            clicked = self._list.result_at(trials, event.column, self.pager.text_width)
            if clicked:
                self._choose(clicked)
        if event.is_double:
            await self.action_open()

    async def action_open(self) -> None:
        from tracekit.tui.screens.run import RunScreen

        result = self.current_result
        if result:
            await self.app.push_screen(RunScreen(result.run.id))
        else:
            self.pager.action_fold()

    def action_switch_trial(self, direction: int) -> None:
        """Choose the next or previous trial. On a group's row, unfold or fold the group."""
        trials = self._current_trials
        result = self.current_result
        if trials and result:
            results = trials.results
            self._choose(results[(results.index(result) + direction) % len(results)])
        elif self.pager.current:
            self.pager.set_open(self.pager.current, direction > 0)

    def action_seek_failure(self, direction: int) -> None:
        """Choose the next or previous run that didn't pass: in this row if there is one, or else in another."""
        failures = self._later_failures_in_row(direction)
        if not failures and self.pager.seek(lambda block: bool(_failures_in(block)), direction):
            failures = _failures_in(self.pager.current)[::direction]
        if failures:
            self._choose(failures[0])
        else:
            self.browse_app.tell("Nothing here fails.")

    def _later_failures_in_row(self, direction: int) -> list[RunResult]:
        trials = self._current_trials
        chosen = self.current_result
        if trials is None or chosen is None:
            return []
        results = trials.results[::direction]
        return [result for result in results[results.index(chosen) + 1 :] if needs_attention(result)]

    # Changing the view options

    def action_toggle_everything(self) -> None:
        options = self.browse_app.options
        self.browse_app.change_options(replace(options, show_everything=not options.show_everything))

    def action_regroup(self) -> None:
        options = self.browse_app.options
        groupings = list(GROUP_NAME)
        next_grouping = groupings[(groupings.index(options.grouping) + 1) % len(groupings)]
        self.browse_app.change_options(replace(options, grouping=next_grouping))

    async def action_search(self) -> None:
        def apply(text: str | None) -> None:
            if text is not None:
                self._narrow(self.browse_app.options.selection, search=text)

        hint = "Scenario, recording and model names, run ids, and all that was said."
        await self.app.push_screen(Prompt("Search", hint, value=self.browse_app.options.search), apply)

    async def action_filter(self) -> None:
        def apply(text: str | None) -> None:
            if text is not None:
                self._narrow(parse_filter(text), search=self.browse_app.options.search)

        hint = "--recording NAME  --scenario GLOB  --model GLOB  --verdict V  --check NAME  --where SQL"
        current_filter = format_filter(self.browse_app.options.selection)
        await self.app.push_screen(Prompt("Filter", hint, value=current_filter, validate=parse_filter), apply)

    def action_clear(self) -> None:
        options = self.browse_app.options
        if options.search or options.selection != EVERYTHING:
            self._narrow(EVERYTHING, search="")

    def _narrow(self, selection: Selection, search: str) -> None:
        self.browse_app.change_options(ViewOptions.of(selection, search, self.browse_app.options.grouping))


def _trials_of(block: Block | None) -> Trials | None:
    return block.subject if block and isinstance(block.subject, Trials) else None


def _failures_in(block: Block | None) -> list[RunResult]:
    """List the runs of a row that didn't pass, by trial."""
    trials = _trials_of(block)
    return [result for result in trials.results if needs_attention(result)] if trials else []
