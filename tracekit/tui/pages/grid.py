"""The overview's list as a grid, with a row for each scenario and a column for each model."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import zip_longest

from rich.text import Text

from tracekit.core.grouping import grouped
from tracekit.core.run import Run
from tracekit.core.scores import score_text
from tracekit.core.text import percent
from tracekit.core.verdicts import SIGNS, worst
from tracekit.grading.results import RunResult
from tracekit.grading.scores import uses_scores
from tracekit.tui.blocks import Block
from tracekit.tui.groups import NO_MODEL, Trials, model_name
from tracekit.tui.pages.groups import mean_score
from tracekit.tui.pages.scenarios import ScenarioList
from tracekit.tui.row_reasons import RowReasons
from tracekit.tui.state import ProjectState
from tracekit.tui.text import COLOURS, Span, fit, line

_MIN_NAME_WIDTH = 11
_TOTAL_WIDTH = 7
_MAX_HEADING_LINES = 3
_MIN_CELL_WIDTH = 10  # of `[✗ 10/12]` and a space
_SCORE_WIDTH = 6


class ScenarioGrid(ScenarioList):
    """The blocks of the grid. Each cell has one model's trials, and the cursor keeps its column from row to row."""

    heading_height = ScenarioList.heading_height + _MAX_HEADING_LINES + 1

    def __init__(self, state: ProjectState, chosen_ids: dict[str, str], reasons: RowReasons) -> None:
        self._model_totals = state.model_totals
        self._models = sorted(state.model_totals)
        self._chosen_model: str | None = None
        self._shows_scores = uses_scores(state.grading)
        super().__init__(state, chosen_ids, reasons)

    def choose(self, run: Run) -> None:
        super().choose(run)
        self._chosen_model = run.model or NO_MODEL

    def chosen(self, trials: Trials) -> RunResult:
        cell = _cells(trials).get(self._chosen_model or "")
        return super().chosen(Trials(trials.scenario, cell) if cell else trials)

    def beside(self, trials: Trials, direction: int) -> RunResult:
        cells = _cells(trials)
        models = sorted(cells)
        position = models.index(model_name(self.chosen(trials)))
        return super().chosen(Trials(trials.scenario, cells[models[(position + direction) % len(models)]]))

    def result_at(self, trials: Trials, column: int, width: int) -> RunResult | None:
        models = self._models_in_view(width)
        number = (column - self._name_width(width)) // self._cell_width(width)
        cell = _cells(trials).get(models[number]) if 0 <= number < len(models) else None
        return super().chosen(Trials(trials.scenario, cell)) if cell else None

    def heading(self, width: int) -> list[Text]:
        """Draw the models' names and pass rates, which stay in view above the rows."""
        if not self.blocks:
            return []
        models = self._models_in_view(width)
        names = [_wrapped_name(model, self._cell_width(width) - 1) for model in models]
        lines = []
        for parts in zip_longest(*names, fillvalue=""):
            lines.append(self._row(line(), [line((f" {part}", "bold")) for part in parts], "", width))

        rates = []
        for model in models:
            totals = self._model_totals[model]
            rate = percent(totals.pass_rate) if totals.total else ""
            rates.append(line((f" {rate}{self._score(totals.covered)}", "bold blue")))
        hidden_count = len(self._models) - len(models)
        more = f"+{hidden_count} ↔" if hidden_count else "all"
        return [*lines, self._row(line(("pass rate", "dim")), rates, (more.rjust(_TOTAL_WIDTH), "dim"), width)]

    def _make_blocks(self) -> Iterator[Block]:
        rows = [trials for group in self._state.groups for trials in group.scenarios if not trials.why_left_out]
        for trials in sorted(rows, key=lambda trials: trials.scenario):
            yield Block(trials.scenario, partial(self._draw_trials, trials), subject=trials)

    def _name_width(self, width: int) -> int:
        return max(min(self._longest_name + 2, width // 3), _MIN_NAME_WIDTH)

    def _room_for_cells(self, width: int) -> int:
        return width - self._name_width(width) - _TOTAL_WIDTH

    def _cell_width(self, width: int) -> int:
        narrowest = _MIN_CELL_WIDTH + _SCORE_WIDTH if self._shows_scores else _MIN_CELL_WIDTH
        wanted = max(map(len, self._models)) + 3
        return max(min(self._room_for_cells(width) // len(self._models), wanted), narrowest)

    def _models_in_view(self, width: int) -> list[str]:
        """Return the models that have a column. If not all fit, they are the page that has the chosen one."""
        page_size = max(self._room_for_cells(width) // self._cell_width(width), 1)
        position = self._models.index(model_name(self.chosen(self.current))) if self.current else 0
        start = position // page_size * page_size
        return self._models[start : start + page_size]

    def _row(self, name: Text, cells: list[Text], total: Span, width: int) -> Text:
        fitted = [fit(cell, self._cell_width(width)) for cell in cells]
        return line(fit(name, self._name_width(width) - 1), " ", *fitted, total)

    def _draw_trials(self, trials: Trials, width: int, is_open: bool) -> list[Text]:
        chosen_model = model_name(self.chosen(trials)) if trials is self.current else None
        by_model = _cells(trials)
        cells = []
        for model in self._models_in_view(width):
            cells.append(self._cell(by_model[model], is_chosen=model == chosen_model) if model in by_model else line())
        grading = self._state.grading.subset(trials.unordered)
        total = f"{grading.passed}/{grading.total}" if grading.total else ""
        return [self._row(line(trials.scenario), cells, total.rjust(_TOTAL_WIDTH), width)]

    def _cell(self, results: list[RunResult], *, is_chosen: bool) -> Text:
        """Draw the worst verdict of some trials, and how many of them passed."""
        verdicts = [result.verdict for result in results if result.verdict]
        verdict = worst(verdicts) if verdicts else None
        text = SIGNS[verdict]
        if len(verdicts) > 1:
            text += f" {verdicts.count('pass')}/{len(verdicts)}"
        text += self._score(results)
        return line((f"[{text}]", f"bold {COLOURS[verdict]}") if is_chosen else (f" {text}", COLOURS[verdict]))

    def _score(self, results: list[RunResult]) -> str:
        score = mean_score(results) if self._shows_scores else None
        return "" if score is None else f" {score_text(score)}"


def _wrapped_name(model: str, width: int) -> list[str]:
    """Break a model's name at its punctuation. The last line takes whatever is left."""
    lines = [""]
    for piece in re.split(r"(?<=[-/:_])", model):
        if lines[-1] and len(lines[-1] + piece) > width and len(lines) < _MAX_HEADING_LINES:
            lines.append("")
        lines[-1] += piece
    return lines


def _cells(trials: Trials) -> dict[str, list[RunResult]]:
    return grouped(trials.unordered, model_name)
