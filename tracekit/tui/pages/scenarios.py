"""The overview's header, and its list: a row for each flip, group and scenario."""

from collections import Counter
from collections.abc import Iterator
from functools import cache, partial

from rich.text import Text

from tracekit.core.grouping import grouped
from tracekit.core.run import Run
from tracekit.core.scores import labelled_score
from tracekit.core.text import clip, dollars, percent, plural
from tracekit.core.verdicts import SIGNS, worst
from tracekit.grading.grading import Grading
from tracekit.grading.rates import format_rate
from tracekit.grading.results import RunResult
from tracekit.grading.scores import mean_score_note
from tracekit.grading.titles import RunTitles
from tracekit.project.selection import format_filter
from tracekit.tui.blocks import Block, fold, fold_arrow
from tracekit.tui.groups import Group, TopCauses, Trials, needs_attention
from tracekit.tui.pages.groups import cause_row, mean_score, tag_spans
from tracekit.tui.pages.verdicts import flip_text
from tracekit.tui.row_reasons import RowReasons
from tracekit.tui.state import ProjectState, ViewOptions
from tracekit.tui.text import COLOURS, Span, dotted, fit, flowed, line, pass_meter, sign, token_counts

_FLIPS_KEY = ("flips",)  # a tuple, so that it can't be a group's name
_CAUSES_KEY = ("causes",)
_MAX_MODELS_NAMED = 2
_MAX_LINES_OF_TOTALS = 2
_MAX_REASON_LENGTH = 200

# The columns of a row are its name, a sign for each trial, the pass rate, and remarks.
_SIGN_WIDTH = 3
_RATE_WIDTH = 12
_MIN_REMARKS_WIDTH = 12
_WIDTH_PER_REMARKS_CELL = 4  # so long names leave a quarter of the row to the checks that failed
_MIN_NAME_WIDTH = 12
_USUAL_NAME_WIDTH = 22
_NAME_PADDING = 3
_WIDTH_PER_SIGN_SHOWN = 15  # so the signs take a fifth of the row at most
_MIN_SIGNS_SHOWN = 3


def provenance(state: ProjectState) -> Text:
    """Draw the header's first line: the runs' models and commits, and what they used."""
    models = ", ".join(state.models)
    if len(state.models) > _MAX_MODELS_NAMED:
        models = plural(len(state.models), "model")
    details = _commits_and_spending(state) if state.grading.covered else ""
    separator = " · " if models else ""
    return line(("tracekit", "bold blue"), "  ", (models, "bold"), (separator + details, "dim"))


def _commits_and_spending(state: ProjectState) -> str:
    commits = ""
    if len(state.commits) == 1:
        commits = state.commits[0][:7]
    elif state.commits:
        commits = f"{len(state.commits)} commits"

    spending = state.spending
    tokens = token_counts(spending.input_tokens.known, spending.output_tokens.known)
    if tokens and spending.tokens_are_partial:
        tokens = f"≥ {tokens}"
    cost = dollars(spending.cost.known)
    if spending.cost.is_partial:
        cost = f"≥ {cost}"
    return dotted(commits, tokens or "no token counts", cost)


def totals(grading: Grading, width: int) -> list[Text]:
    """Draw the header's second line: the pass rate, and each other count that isn't zero. It may run on to a third."""
    items = []
    if grading.total:
        items.append(line(pass_meter(grading.passed, grading.total), (f" {percent(grading.pass_rate)}", "bold")))
        items.append(line(f"{grading.passed:,} of {grading.total:,} pass"))

    known_gaps = f" ({grading.failed_on_known_gaps:,} known)" if grading.failed_on_known_gaps else ""
    for count, words, style in (
        (grading.failed, f"✗ {grading.failed:,} fail{known_gaps}", "red"),
        (grading.unknown, f"? {grading.unknown:,} unknown", "yellow"),
        (grading.errors, f"! {plural(grading.errors, 'error')}", "magenta"),
        (len(grading.flips), f"⇅ {plural(len(grading.flips), 'flip')}", "bold cyan"),
        (len(grading.broken_pins), f"⚑ {plural(len(grading.broken_pins), 'broken pin')}", "red"),
        (grading.ungraded, f"{grading.ungraded:,} ungraded", "dim"),
        (grading.fork_count, f"+{plural(grading.fork_count, 'fork')}", "dim"),
        (grading.older_count, f"+{grading.older_count:,} older", "dim"),
        (grading.stale_count, f"+{grading.stale_count:,} stale", "dim"),
        (grading.judge, f"judged by {grading.judge}", "dim"),
    ):
        if count:
            items.append(line((words, style)))
    return flowed(items, width)[:_MAX_LINES_OF_TOTALS] or [line()]


def gates_and_score(grading: Grading) -> list[Text]:
    """Draw the header's last line, if the project has gates or scores."""
    spans: list[Span] = []
    rate_gate = grading.rate_gate
    if rate_gate:
        relation = "meets" if rate_gate.holds else "is below"
        words = f" {percent(rate_gate.share, 1)} {relation} min_pass_rate {format_rate(rate_gate.minimum)}  "
        spans += [sign("pass" if rate_gate.holds else "fail"), words]
    if grading.gates:
        verdicts = [gate.verdict for gate in grading.gates]
        spans += [sign(worst(verdicts)), f" pass_if holds for {verdicts.count('pass'):,} of {len(verdicts):,}  "]
    score = mean_score_note(grading)
    if score:
        spans.append(score)
    return [line(*spans)] if spans else []


def scope(options: ViewOptions) -> Text:
    """Draw the list's title: what it shows, how that is grouped, and any search or filter."""
    shown = "Everything" if options.show_everything else "Failures"
    spans: list[Span] = [(f"{shown} by {options.grouping}", "bold")]
    search = f"/{options.search}" if options.search else ""
    narrowing = dotted(search, format_filter(options.selection))
    if narrowing:
        spans.append((f"  {narrowing}", "yellow"))
    return line(*spans)


class ScenarioList:
    """The blocks of the overview's list. The subject of a scenario's row, or a flip's, is its `Trials`.

    That of a group's row, or of one of the top causes, is its `Group`.
    In each row one run is chosen: by the user, or else the first that didn't pass.
    """

    heading_height = 1  # the most lines that stay above the rows, with the list's title

    def __init__(self, state: ProjectState, chosen_ids: dict[str, str], reasons: RowReasons) -> None:
        """`chosen_ids` has the id of the run that the user chose in each scenario. The screen keeps it up to date."""
        self._state = state
        self._chosen_ids = chosen_ids
        self._reasons = reasons
        self._is_by_check = state.options.grouping in ("cause", "check")
        # Among the runs that went wrong in one way, the pass rate would always be zero.
        self._shows_rates = not self._is_by_check and state.options.grouping != "failure mode"
        self._gates = grouped(state.grading.gates, lambda gate: gate.scenario)
        self.current: Trials | None = None  # the row under the cursor

        rows = [trials for group in state.groups for trials in group.scenarios]
        self._longest_name = max([len(trials.scenario) for trials in rows], default=0)
        self._most_trials = max([len(trials.unordered) for trials in rows], default=1)
        self.blocks = list(self._make_blocks())

    def heading(self, width: int) -> list[Text]:
        """Draw the lines that stay in view above the rows. A list has none."""
        return []

    def choose(self, run: Run) -> None:
        self._chosen_ids[run.name] = run.id

    def beside(self, trials: Trials, direction: int) -> RunResult:
        """Return the run to the right or the left of a row's chosen one."""
        results = trials.results
        return results[(results.index(self.chosen(trials)) + direction) % len(results)]

    def chosen(self, trials: Trials) -> RunResult:
        results = trials.results
        chosen_id = self._chosen_ids.get(trials.scenario)
        for result in results:
            if result.run.id == chosen_id:
                return result
        for result in results:
            if needs_attention(result):
                return result
        return results[0]

    def result_at(self, trials: Trials, column: int, width: int) -> RunResult | None:
        """Find the run whose sign is drawn in that column of a row."""
        shown = self._results_in_view(trials, width)
        number = (column - self._name_width(width)) // _SIGN_WIDTH
        return shown[number] if 0 <= number < len(shown) else None

    def _make_blocks(self) -> Iterator[Block]:
        flips = self._state.flips
        if flips:
            rows = [_flip_row(result, self._state.grading.selected_titles) for result in flips]
            title = line((f"⇅ {plural(len(flips), 'flip')}", "bold cyan"), (" since the graders' last edit", "dim"))
            yield fold(_FLIPS_KEY, title, rows.copy, starts_open=True)
        if self._state.top_causes:
            yield self._top_causes_block(self._state.top_causes)
        # Causes and checks start folded, so that they can be seen together.
        starts_open = not self._is_by_check or len([group for group in self._state.groups if group.check]) <= 1
        for number, group in enumerate(self._state.groups):
            # A folded group's rows are made when it is opened. In a large store they take far more than its runs.
            children = cache(partial(self._scenario_rows, group))
            draw = partial(self._draw_group, group)
            gap = starts_open or number == 0
            yield Block(group.key, draw, children=children, starts_open=starts_open, gap=gap, subject=group)

    def _top_causes_block(self, causes: TopCauses) -> Block:
        def draw(group: Group, width: int, is_open: bool) -> list[Text]:
            return [cause_row(group, "  ", self._state.grading, width)]

        rows = [Block((_CAUSES_KEY, group.key), partial(draw, group), subject=group) for group in causes.groups]
        words = plural(causes.count_in_all, "cause")
        if causes.count_in_all > len(rows):
            words = f"Top {len(rows)} of {words}"
        title = line((words, "bold"), ("  b groups by cause", "dim"))
        return fold(_CAUSES_KEY, title, rows.copy, starts_open=True, gap=True)

    def _scenario_rows(self, group: Group) -> list[Block]:
        return [self._scenario_row(group, trials) for trials in group.scenarios]

    def _scenario_row(self, group: Group, trials: Trials) -> Block:
        key = (group.key, trials.scenario, trials.why_left_out, trials.branch)
        return Block(key, partial(self._draw_trials, trials), subject=trials)

    def _signs_shown(self, width: int) -> int:
        return min(self._most_trials, max(width // _WIDTH_PER_SIGN_SHOWN, _MIN_SIGNS_SHOWN))

    def _signs_width(self, width: int) -> int:
        return self._signs_shown(width) * _SIGN_WIDTH

    def _name_width(self, width: int) -> int:
        wanted = max(self._longest_name + _NAME_PADDING, _USUAL_NAME_WIDTH)
        remarks_width = max(width // _WIDTH_PER_REMARKS_CELL, _MIN_REMARKS_WIDTH)
        room = width - self._signs_width(width) - _RATE_WIDTH - remarks_width
        return max(min(wanted, room), _MIN_NAME_WIDTH)

    def _results_in_view(self, trials: Trials, width: int) -> list[RunResult]:
        """Return the runs whose signs a row shows. If not all fit, they are the page that has the chosen one."""
        results = trials.results
        page_size = self._signs_shown(width)
        start = results.index(self.chosen(trials)) // page_size * page_size
        return results[start : start + page_size]

    def _draw_group(self, group: Group, width: int, is_open: bool) -> list[Text]:
        if self._is_by_check:
            return [cause_row(group, fold_arrow(is_open), self._state.grading, width)]
        grading = group.grading
        name = fit(line(fold_arrow(is_open), (group.name, "bold")), self._name_width(width) + self._signs_width(width))
        if self._shows_rates and grading.total:
            meter = pass_meter(grading.passed, grading.total)
            return [line(name, (_rate(grading), "bold"), "  ", meter, " ", *_score_spans(grading))]
        if grading.covered:
            return [line(name, (plural(len(grading.covered), "run").rjust(_RATE_WIDTH), "bold"))]
        return [line(name)]

    def _draw_trials(self, trials: Trials, width: int, is_open: bool) -> list[Text]:
        grading = self._state.grading.subset(trials.results)
        shown = self._results_in_view(trials, width)
        chosen = self.chosen(trials) if trials is self.current else None

        title = f"↳ {trials.branch}" if trials.branch else trials.scenario
        name = line("  ", (title, "dim" if trials.why_left_out else ""))
        signs = [_trial_sign(result, is_chosen=result is chosen) for result in shown]
        rate = _rate(grading) if self._shows_rates and grading.total else ""
        spans: list[Span] = [
            fit(name, self._name_width(width) - 1),
            " ",
            fit(line(*signs), self._signs_width(width)),
            f"{rate:>{_RATE_WIDTH}}  " if self._shows_rates else " ",
        ]
        hidden_count = len(grading.covered) - len(shown)
        if hidden_count:
            spans.append((f"+{hidden_count:,} ", "dim"))
        if trials.why_left_out:
            spans.append((f"{trials.why_left_out} ", "dim italic"))
        spans += self._gate_spans(trials)
        spans += _score_spans(grading)
        spans += tag_spans(grading.covered, self._state.grading)
        spans += _remarks(grading)
        if trials.group and trials.group.check:
            reason = self._reasons.get(self.chosen(trials).run, trials.group.check)
            spans.append((_shortened(reason, trials.group.name), "dim"))
        else:
            spans.append((_commonest_failures(grading.covered), "dim"))
        return [line(*spans)]

    def _gate_spans(self, trials: Trials) -> Iterator[Span]:
        run_ids = {result.run.id for result in trials.unordered}
        of_scenario = self._gates.get(trials.unordered[0].run.scenario, ())
        gates = [gate for gate in of_scenario if any(run.id in run_ids for run in gate.runs)]
        if gates:
            verdict = worst([gate.verdict for gate in gates])
            yield f"gate {SIGNS[verdict]} ", COLOURS[verdict]


def _score_spans(grading: Grading) -> Iterator[Span]:
    score = mean_score(grading.covered)
    if score is not None:
        yield f"{labelled_score(score)} "


def _trial_sign(result: RunResult, *, is_chosen: bool) -> Span:
    sign = SIGNS[result.verdict]
    colour = COLOURS[result.verdict]
    return (f"[{sign}]", f"bold {colour}") if is_chosen else (f" {sign} ", colour)


def _remarks(grading: Grading) -> Iterator[Span]:
    """Say what else there is to know of a scenario's runs."""
    results = grading.covered
    if grading.flips:
        yield f"⇅{len(grading.flips)} ", "bold cyan"
    if grading.broken_pins:
        yield "⚑ broken ", "red"
    elif any(result.run.id in grading.pins_by_run for result in results):
        yield "⚑ ", "cyan"
    if grading.failed_on_known_gaps:
        yield "known gap ", "yellow"
    if any(result.run.incomplete for result in results):
        yield "incomplete ", "yellow"
    gaps = sum(result.run.gaps for result in results)
    if gaps:
        yield f"{plural(gaps, 'gap')} ", "yellow"


def _shortened(reason: str, group_name: str) -> str:
    """Shorten a reason for a row. It may begin with the group's name, which would only be repeated."""
    if reason.startswith(f"{group_name} "):
        reason = "…" + reason.removeprefix(group_name)
    return clip(reason, _MAX_REASON_LENGTH)


def _commonest_failures(results: list[RunResult]) -> str:
    failures: Counter[str] = Counter()
    for result in filter(needs_attention, results):
        failures.update([check.name for check in result.checks if check.verdict != "pass"])
    return ", ".join(name for name, _ in failures.most_common())


def _rate(grading: Grading) -> str:
    fraction = f"{grading.passed}/{grading.total}"
    return f"{fraction:>7}{percent(grading.pass_rate):>5}"


def _flip_row(result: RunResult, titles: RunTitles) -> Block:
    trials = Trials(result.run.name, [result], is_flip=True)
    return Block((_FLIPS_KEY, result.run.id), partial(_draw_flip, result, titles), subject=trials)


def _draw_flip(result: RunResult, titles: RunTitles, width: int, is_open: bool) -> list[Text]:
    return [line("  ", flip_text(result), f"  {titles.of(result.run)}  ", (result.why_flipped, "dim"))]
