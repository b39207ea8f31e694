"""The first screen: every scenario with its trials, beside a preview of the chosen run."""

import dataclasses
from collections.abc import Hashable, Iterator
from functools import cache, partial
from itertools import chain

from msgspec.structs import replace
from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container, Vertical
from textual.widgets import Footer

from tracekit.core.run import Run
from tracekit.core.text import plural
from tracekit.core.transcript import Transcript
from tracekit.grading.grading import Grading
from tracekit.grading.results import CheckResult, RunResult
from tracekit.project.selection import EVERYTHING, Selection, format_filter
from tracekit.tui.blocks import Block, note
from tracekit.tui.filters import parse_filter
from tracekit.tui.groups import GRID, LIST_GROUPINGS, Group, Grouping, GroupKey, Trials, needs_attention
from tracekit.tui.keys import COMPARE, EDIT, FIX, TAG, with_priority
from tracekit.tui.pager import Pager
from tracekit.tui.pages import scenarios, verdicts
from tracekit.tui.pages.grid import ScenarioGrid
from tracekit.tui.pages.groups import summary_blocks
from tracekit.tui.pages.messages import transcript_blocks
from tracekit.tui.row_reasons import RowReasons
from tracekit.tui.screens.base import BaseScreen, evidence_test, go_to_search_match
from tracekit.tui.screens.dialogs import Prompt
from tracekit.tui.state import ProjectState, ViewOptions, read_run
from tracekit.tui.text import line, plain, rule, spread, whole_items
from tracekit.tui.text_panel import TextPanel

_MODELS_IN_HALF_A_SCREEN = 3  # a grid with more takes some of the preview's width
_MAX_ROWS_MEASURED = 1000  # no screen is taller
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
        Binding("b", "regroup(1)", "Group", tooltip="Group by cause, check, recording, model and so on"),
        Binding("B", "regroup(-1)", "Go back to the grouping before", show=False),
        Binding("v", "toggle_grid", "Grid", tooltip="Show scenarios against models in a grid, or the list"),
        Binding("slash", "search", "Search", tooltip="Search names, checks, reasons, tags and transcripts"),
        Binding("f", "filter", "Filter", tooltip="Filter with the options of the command line", show=False),
        TAG,
        Binding("escape", "clear", "Clear the search and the filter", show=False),
        dataclasses.replace(COMPARE, show=False),  # the footer is full at 80 columns
        FIX,
        EDIT,
    )

    def __init__(self) -> None:
        super().__init__()
        self._state: ProjectState | None = None
        self._list: scenarios.ScenarioList | None = None
        self._row_reasons: RowReasons | None = None
        self._chosen_ids: dict[str, str] = {}  # by scenario, the run that is chosen in its row
        self._previewed_id: str | None = None
        self._previewed_group: GroupKey | None = None
        self._last_run: Run | None = None  # the one last chosen in a scenario's row, which regrouping keeps
        self._list_grouping: Grouping = "category"  # what the grid goes back to
        self._cause_to_open: GroupKey | None = None  # once the list is grouped by cause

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
        """The chosen run. On the row of a cause or a check, it is an example."""
        trials = self._previewed_trials
        return self._list.chosen(trials) if self._list and trials else None

    @property
    def _previewed_trials(self) -> Trials | None:
        cause = self._current_cause
        return cause.scenarios[0] if cause else self._current_trials

    @property
    def _current_group(self) -> Group | None:
        block = self.pager.current
        return block.subject if block and isinstance(block.subject, Group) else None

    @property
    def _current_cause(self) -> Group | None:
        """The group under the cursor, if it is a cause or a check."""
        group = self._current_group
        return group if group and group.check else None

    @property
    def followed_check(self) -> CheckResult | None:
        """Within the group of a cause or a check, that check on the chosen run."""
        result = self.current_result
        return self._group_check_of(result) if result else None

    def _group_check_of(self, result: RunResult) -> CheckResult | None:
        trials = self._previewed_trials
        if trials is None or trials.group is None:
            return None
        return next((check for check in result.checks if check.name == trials.group.check), None)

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
        previous_key = self._current_key
        is_new_list = previous is None or previous.options != state.options or not (previous.groups or previous.flips)
        graders_changed = previous is not None and previous.graders_digest != state.graders_digest

        self._state = state
        provenance = scenarios.provenance(state)
        totals = cache(partial(scenarios.totals, state.grading))
        gates = scenarios.gates_and_score(state.grading)
        self.query_one("#header", TextPanel).show(
            lambda width: [whole_items(provenance, width), *totals(width), *gates]
        )
        self._show_list(state, reset_view=is_new_list)

        if self._cause_to_open and state.options.grouping == "cause":
            self._open_cause(self._cause_to_open)
        elif is_new_list or graders_changed or self._current_key != previous_key:
            found = self._last_run is not None and self._go_to_run(self._last_run, among_flips=graders_changed)
            if is_new_list and not found:
                self._go_to_first_row()
        self.show_scope()
        self._follow_cursor()

    def _show_list(self, state: ProjectState, *, reset_view: bool) -> None:
        is_grid = state.options.grouping == GRID
        self.set_class(len(state.model_totals) > _MODELS_IN_HALF_A_SCREEN, "-grid")
        self._row_reasons = RowReasons(state.grading, self._word_row_reasons, earlier=self._row_reasons)
        self._list = (ScenarioGrid if is_grid else scenarios.ScenarioList)(state, self._chosen_ids, self._row_reasons)
        if self._last_run:
            self._list.choose(self._last_run)
        blocks = self._list.blocks
        self.set_class(not blocks, "-empty")
        self.pager.show(blocks or [note("empty", plain(self._why_empty(state.grading)))], reset_view=reset_view)
        self._fit_list_pane()

    @on(Pager.Refolded, "#list")
    def _fit_list_pane(self) -> None:
        """Have a short list leave the rest of a narrow screen to the preview."""
        height = None
        if self._list and self._list.blocks:
            rows = self.pager.blocks[:_MAX_ROWS_MEASURED]
            height = self._list.heading_height + len(rows) + sum(row.gap for row in rows[1:]) + 1
        self.query_one("#list-pane").styles.max_height = height

    def _word_row_reasons(self) -> None:
        assert self._row_reasons is not None
        self.run_in_background("reasons", self._row_reasons.word_waiting, then=lambda _: self.pager.redraw())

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
            if scope is None or self._list is None:
                return [activity]
            return [rule(scope, width - activity.cell_len) + activity, *self._list.heading(width)]

        self.query_one("#scope", TextPanel).show(draw)

    def _rows(self) -> Iterator[tuple[int, Trials]]:
        """List the rows that have runs, each with its position in the pager."""
        for position, block in enumerate(self.pager.blocks):
            if isinstance(block.subject, Trials):
                yield position, block.subject

    def start_on(self, run: Run) -> None:
        """Have the first list open with this run chosen, if it has a row."""
        self._last_run = run

    def _go_to_run(self, run: Run, *, among_flips: bool) -> bool:
        """Put the cursor on a run's row. Returns False if it has none.

        A run that flipped has two rows: one among the flips, at the top, and one in its group.
        """
        positions = [
            position
            for position, trials in self._rows()
            if trials.scenario == run.name and any(result.run.id == run.id for result in trials.unordered)
        ]
        if positions and among_flips:
            self.pager.action_first()  # so that the flips' title is in view, if there is room
            self.pager.go_to(positions[0])
        elif positions:
            self.pager.go_to(positions[-1])
        return bool(positions)

    def _go_to_first_row(self) -> None:
        first = next((position for position, _ in self._rows()), None)
        if first is not None:
            self.pager.go_to(first)
        result = self.current_result
        if self._list and result:
            self._list.choose(result.run)

    def _open_cause(self, key: GroupKey) -> None:
        self._cause_to_open = None
        position = self.pager.position_of(key)
        if position is not None:
            self.pager.set_open(self.pager.blocks[position], True)
            self.pager.go_to(position + 1)

    def _choose(self, result: RunResult) -> None:
        if self._list:
            self._list.choose(result.run)
        self._follow_cursor()

    # The preview

    @on(Pager.Moved, "#list")
    def _follow_cursor(self) -> None:
        """Highlight the chosen run in the row under the cursor, and preview it."""
        result = self.current_result
        if self._list:
            self._list.current = self._current_trials
            self.pager.redraw()
            self.show_scope()
        if result is None or self._state is None:
            self._clear_preview()
            return
        if self._current_trials:
            self._chosen_ids[result.run.name] = result.run.id
            self._last_run = result.run
        grading = self._state.grading
        read = partial(read_run, grading, result.run.id)
        self.run_in_background("preview", read, then=lambda run: self._show_preview(*run, grading))

    def _clear_preview(self) -> None:
        self.workers.cancel_group(self, "preview")
        self.query_one("#preview-title", TextPanel).show(lambda _: [line()])
        self.query_one("#preview", Pager).show([], reset_view=True)
        self._previewed_id = None

    def _show_preview(self, result: RunResult, transcript: Transcript, grading: Grading) -> None:
        run = result.run
        distinction = grading.selected_titles.distinction(run)
        short_id = line((f" {run.short_id}", "dim"))
        self.query_one("#preview-title", TextPanel).show(
            lambda width: [spread(verdicts.title(result, width - short_id.cell_len - 1, distinction), short_id, width)]
        )

        preview = self.query_one("#preview", Pager)
        search = self.browse_app.options.search
        cause = self._current_cause
        group_key = cause.key if cause else None
        is_new = run.id != self._previewed_id or group_key != self._previewed_group or preview.search_text != search
        preview.is_evidence = evidence_test(self._group_check_of(result) or verdicts.worst_failure(result))
        preview.search_text = search
        blocks = chain(
            summary_blocks(cause) if cause else (),
            verdicts.verdict_blocks(result, grading),
            verdicts.why_blocks(run, grading),
            transcript_blocks(transcript),
        )
        preview.show(blocks, reset_view=is_new)
        if is_new:
            go_to_search_match(preview, run)
        self._previewed_id = run.id
        self._previewed_group = group_key

    # Choosing and opening a run

    async def on_pager_clicked(self, event: Pager.Clicked) -> None:
        trials = self._current_trials
        if self._list is None or trials is None:
            is_top_cause = self._current_cause and not event.block.children
            if is_top_cause and event.is_double:
                await self.action_open()
            elif not is_top_cause and not event.is_double:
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
        cause = self._current_cause
        check = self.followed_check
        if result and self._current_trials:
            await self.app.push_screen(RunScreen(result.run.id, followed_name=check.name if check else None))
        elif cause and self.browse_app.options.grouping == "category":
            self._cause_to_open = cause.key
            self._group_by("cause")
        else:
            self.pager.action_fold()

    def action_switch_trial(self, direction: int) -> None:
        """Choose the next or previous trial. On a group's row, unfold or fold the group."""
        trials = self._current_trials
        if trials and self._list:
            self._choose(self._list.beside(trials, direction))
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

    async def action_tag(self) -> None:
        """Tag the chosen run, or else a group's runs. While only failures are listed, its passes are left out."""
        from tracekit.tui.screens.tagging import prompt_for_tag

        group = self._current_group
        if group is None or self._state is None:
            await super().action_tag()
            return
        results = [result for trials in group.scenarios for result in trials.unordered]
        if not self._state.options.show_everything:
            results = list(filter(needs_attention, results)) or results
        await prompt_for_tag(self, f"{plural(len(results), 'run')}: {group.name}", [result.run for result in results])

    # Changing the view options

    def action_toggle_everything(self) -> None:
        options = self.browse_app.options
        self.browse_app.change_options(replace(options, show_everything=not options.show_everything))

    def action_regroup(self, direction: int) -> None:
        position = LIST_GROUPINGS.index(self._list_grouping) + direction
        self._group_by(LIST_GROUPINGS[position % len(LIST_GROUPINGS)])

    def action_toggle_grid(self) -> None:
        self._group_by(self._list_grouping if self.browse_app.options.grouping == GRID else GRID)

    def _group_by(self, grouping: Grouping) -> None:
        if grouping != GRID:
            self._list_grouping = grouping
        self.browse_app.change_options(replace(self.browse_app.options, grouping=grouping))

    async def action_search(self) -> None:
        def apply(text: str | None) -> None:
            if text is not None:
                self._narrow(self.browse_app.options.selection, search=text)

        hint = "Names, run ids, checks and their reasons, tags, and all that was said. To filter, press Esc and f."
        await self.app.push_screen(Prompt("Search", hint, value=self.browse_app.options.search), apply)

    async def action_filter(self) -> None:
        def apply(text: str | None) -> None:
            if text is not None:
                self._narrow(parse_filter(text), search=self.browse_app.options.search)

        hint = "--recording NAME  --scenario GLOB  --model GLOB  --verdict V  --check NAME  --tag TAG  --where SQL"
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
