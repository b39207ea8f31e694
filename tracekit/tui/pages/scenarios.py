"""The overview: its header, and a row for each group, scenario and flip."""

from collections import Counter
from collections.abc import Iterator
from functools import partial

from rich.text import Text

from tracekit.core.text import dollars, percent, plural
from tracekit.core.verdicts import SIGNS
from tracekit.grading.results import RunResult
from tracekit.tui.blocks import Block, arrow, fold
from tracekit.tui.browser import Overview
from tracekit.tui.filters import filter_words
from tracekit.tui.groups import Group, Trials, needs_a_look
from tracekit.tui.pages.verdicts import flip
from tracekit.tui.text import COLOURS, dotted, fit, line, meter, tokens

FLIPS = ("flips",)  # no group's name

_MARK_WIDTH, _RATE_WIDTH = 3, 12


def provenance(overview: Overview) -> Text:
    spent, names, made_at = overview.spending, overview.models, overview.commits
    models = ", ".join(names) if len(names) < 3 else plural(len(names), "model")
    commits = made_at[0][:7] if len(made_at) == 1 else made_at and f"{len(made_at)} commits"
    used = tokens(spent.input_tokens.known, spent.output_tokens.known)
    cost = "≥ " * spent.cost.is_partial + dollars(spent.cost.known)
    used = "≥ " * spent.tokens_are_partial + used if used else "no token counts"
    about = dotted(commits or None, used, cost) if overview.grading.covered else ""
    return line(("tracekit", "bold blue"), "  ", (models, "bold"), (" · " * bool(models) + about, "dim"))


def totals(overview: Overview) -> Text:
    summary, grading, text = overview.summary, overview.grading, line()
    if summary.runs:
        rate = (f" {percent(summary.passed / summary.runs)}", "bold")
        text = line(meter(summary.passed, summary.runs, 10), rate, f"  {summary.passed:,} of {summary.runs:,} pass  ")
    gaps = grading.failed_on_known_gaps
    for count, words, style in (
        (summary.failed, f"✗ {summary.failed:,} fail" + f" ({gaps:,} known)" * bool(gaps), "red"),
        (summary.unknown, f"? {summary.unknown:,} unknown", "yellow"),
        (summary.errors, f"! {plural(summary.errors, 'error')}", "magenta"),
        (len(overview.flips), f"⇅ {plural(len(overview.flips), 'flip')}", "bold cyan"),
        (len(grading.broken_pins), f"⚑ {plural(len(grading.broken_pins), 'broken pin')}", "red"),
        (summary.ungraded, f"{summary.ungraded:,} ungraded", "dim"),
        (summary.older, f"+{summary.older:,} older", "dim"),
        (summary.stale, f"+{summary.stale:,} stale", "dim"),
    ):
        text += line((f"{words}  " * bool(count), style))
    return text


def scope(overview: Overview) -> Text:
    view = overview.view
    narrowed = dotted(view.search and f"/{view.search}", filter_words(view.selection))
    shown = f"{'Everything' if view.everything else 'Failures'} by {view.by}"
    return line((shown, "bold"), (f"  {narrowed}" * bool(narrowed), "yellow"))


class Rows:
    """A row's subject is its `Trials`. In each, one run is chosen: by the user, or else the first that failed."""

    def __init__(self, overview: Overview, chosen: dict[str, str]) -> None:
        """`chosen` has the ids of the runs that the user chose, by scenario."""
        self._overview, self._chosen = overview, chosen
        self.current: Trials | None = None
        scenarios = [trials for group in overview.groups for trials in group.scenarios]
        self._longest_name = max([len(trials.scenario) for trials in scenarios], default=0)
        self._most_trials = max([len(trials.unordered) for trials in scenarios], default=1)
        self.blocks = list(self._blocks())
        self.height = len(overview.flips) + len(scenarios) + 2 * len(self.blocks)  # with nothing folded

    def chosen(self, trials: Trials) -> RunResult:
        wanted = self._chosen.get(trials.scenario)
        failed = next((one for one in trials.runs if needs_a_look(one.mark)), trials.runs[0])
        return next((one for one in trials.runs if one.run.id == wanted), failed)

    def at_column(self, trials: Trials, column: int, width: int) -> RunResult | None:
        shown, number = self._in_view(trials, width), (column - self._name_width(width)) // _MARK_WIDTH
        return shown[number] if 0 <= number < len(shown) else None

    def _blocks(self) -> Iterator[Block]:
        if flips := self._overview.flips:
            rows = [
                Block(
                    (FLIPS, one.run.id),
                    partial(_draw_flip, one),
                    subject=Trials(one.run.scenario, [one], is_a_flip=True),
                )
                for one in flips
            ]
            title = line((f"⇅ {plural(len(flips), 'flip')}", "bold cyan"), (" since the graders' last edit", "dim"))
            yield fold(FLIPS, title, rows.copy, starts_open=True)
        for group in self._overview.groups:
            rows = [
                Block((group.name, one.scenario, one.left_out), partial(self._draw_trials, one), subject=one)
                for one in group.scenarios
            ]
            yield Block(group.name, partial(self._draw_group, group), rows.copy, starts_open=True, gap=True)

    def _slots(self, width: int) -> int:
        return min(self._most_trials, max(width // 15, 3))

    def _name_width(self, width: int) -> int:
        room = width - self._slots(width) * _MARK_WIDTH - _RATE_WIDTH - 12
        return max(min(max(self._longest_name + 3, 22), room), 12)

    def _in_view(self, trials: Trials, width: int) -> list[RunResult]:
        slots = self._slots(width)
        start = trials.runs.index(self.chosen(trials)) // slots * slots
        return trials.runs[start : start + slots]

    def _draw_group(self, group: Group, width: int, is_open: bool) -> list[Text]:
        name = fit(
            line(arrow(is_open), (group.name, "bold")), self._name_width(width) + self._slots(width) * _MARK_WIDTH
        )
        if self._overview.view.by == "failure mode" or not group.graded:
            return [line(name, (f"{plural(group.runs, 'run'):>{_RATE_WIDTH}}" * bool(group.runs), "bold"))]
        return [line(name, (_rate(group.passed, group.graded), "bold"), "  ", meter(group.passed, group.graded, 10))]

    def _draw_trials(self, trials: Trials, width: int, _: bool) -> list[Text]:
        shown, marks = self._in_view(trials, width), line()
        chosen = self.chosen(trials) if trials is self.current else None
        for one in shown:
            symbol, colour = SIGNS[one.mark.verdict], COLOURS[one.mark.verdict]
            marks += line((f"[{symbol}]", f"bold {colour}") if one is chosen else (f" {symbol} ", colour))
        verdicts = Counter(one.mark.verdict for one in trials.runs)
        graded = len(trials.runs) - verdicts[None]
        # Among the runs of one failure mode, the pass rate would always be nought.
        rate = _rate(verdicts["pass"], graded) if graded and self._overview.view.by != "failure mode" else ""
        return [
            line(
                fit(line("  ", (trials.scenario, "dim" * bool(trials.left_out))), self._name_width(width) - 1),
                " ",
                fit(marks, self._slots(width) * _MARK_WIDTH),
                f"{rate:>{_RATE_WIDTH}}  ",
                (f"+{len(trials.runs) - len(shown):,} " * (len(shown) < len(trials.runs)), "dim"),
                self._remarks(trials),
            )
        ]

    def _remarks(self, trials: Trials) -> Text:
        marks, pins = [one.mark for one in trials.runs], self._overview.grading.pins
        failed = Counter(check.name for mark in marks for check in mark.checks if check.verdict != "pass")
        held = [pins[one.run.id].verdict == one.mark.verdict for one in trials.runs if one.run.id in pins]
        flips = sum(mark.flipped for mark in marks)
        return line(
            (f"{trials.left_out} " * bool(trials.left_out), "dim italic"),
            (f"⇅{flips} " * bool(flips), "bold cyan"),
            ("⚑ " * bool(held), "cyan") if all(held) else ("⚑ broken ", "red"),
            ("known gap " * any(mark.fails_only_on_known_gaps for mark in marks), "yellow"),
            ("incomplete " * any(one.run.incomplete for one in trials.runs), "yellow"),
            (", ".join(name for name, _ in failed.most_common()), "dim"),
        )


def _rate(passed: int, graded: int) -> str:
    return f"{f'{passed}/{graded}':>7}{percent(passed / graded):>5}"


def _draw_flip(one: RunResult, width: int, _: bool) -> list[Text]:
    return [line("  ", flip(one.mark), f"  {one.run.title}  ", (one.mark.why_flipped, "dim"))]
