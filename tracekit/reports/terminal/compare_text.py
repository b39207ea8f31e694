"""A comparison, for the terminal or as Markdown."""

from collections.abc import Callable

from tracekit.core.terminal import Screen, Span, print_some
from tracekit.core.text import dollars, duration, percent, plural
from tracekit.reports.comparison import Comparison, ScenarioChange
from tracekit.reports.rates import Rate
from tracekit.reports.wording import fraction, interval, some_of, undecided

_STYLES = {"better": "pass", "worse": "fail", "none": "dim"}
_FIGURES: dict[str, tuple[str, Callable[[float], str]]] = {
    "input_tokens": ("tokens in", "{:,.0f}".format),
    "output_tokens": ("tokens out", "{:,.0f}".format),
    "cost": ("cost", dollars),
    "seconds": ("time", duration),
}


def print_comparison(screen: Screen, found: Comparison, most: int = 40) -> None:
    screen.section((_title(found), "bold"))
    if found.scenarios:
        _print_overall(screen, found)
        _print_scenarios(screen, found, most)
        _print_moves(screen, found, most)
    for name, only in zip(found.names, (found.only_a, found.only_b), strict=True):
        if only:
            screen.section((f"Only in {name}, and left out: {plural(len(only), 'scenario')}", "bold"))
            screen.line(some_of(only, most), indent=2)


def _title(found: Comparison) -> str:
    a, b = found.names
    if not found.scenarios:
        return f"Nothing to compare: {a} and {b} have no graded scenario in common"
    if found.overall.change != "none":
        return f"{b} is {found.overall.change} than {a}"
    moved = {change: sum(one.change == change for one in found.scenarios) for change in ("worse", "better")}
    if words := [f"{change} in {plural(count, 'scenario')}" for change, count in moved.items() if count]:
        return f"{b} is {' and '.join(words)} than {a}, with no significant change overall"
    if any(rate.unknown or rate.errors for rate in found.rates):
        return f"No significant change from {a} to {b}, but some runs are unknown or in error"
    return f"No significant change from {a} to {b}"


def _p(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def _print_overall(screen: Screen, found: Comparison) -> None:
    def row(side: int) -> list[Span]:
        rate = found.rates[side]
        cells: list[Span] = [fraction(rate), percent(rate.share, 1), (interval(rate, 1), "dim")]
        return [("AB"[side], "dim"), found.names[side], *cells, (undecided(rate), "unknown")]

    print_some(screen, ("", "", "passed", "rate", "95% interval", ""), (0, 1), row, 2, (2, 3, 4))
    overall = found.overall
    mean, low, high = (f"{100 * (share or 0):+.1f}" for share in (overall.difference, overall.low, overall.high))
    screen.section(
        f"Paired over {plural(len(found.scenarios), 'scenario')}: ",
        (f"{mean} points", _STYLES[overall.change] if overall.change != "none" else ""),
        f" (95% interval {low} to {high}), p {'= ' * (overall.p >= 0.001)}{_p(overall.p)}",
    )
    if found.only_on_gaps:
        screen.line("Without the failures on known gaps nothing is significantly worse, so this is no regression.")
    if overall.trials_needed:
        screen.line(
            f"Too few trials to tell a change this small from noise: "
            f"it would take about {overall.trials_needed:,} of each scenario on each side."
        )


def _passed(rate: Rate) -> str:
    return fraction(rate) + f" ({undecided(rate)})" * bool(undecided(rate))


def _print_scenarios(screen: Screen, found: Comparison, most: int) -> None:
    def row(one: ScenarioChange) -> list[Span]:
        needed = f"{one.trials_needed:,}" if one.trials_needed else "very many" * (one.change == "none")
        change = "can't tell" if one.change == "none" else one.change
        return [one.name, _passed(one.a), _passed(one.b), _p(one.p), (change, _STYLES[one.change]), (needed, "dim")]

    moved = [one for one in found.scenarios if one.a.share != one.b.share]
    moved.sort(key=lambda one: (one.change != "worse", round(one.p, 9), one.b.share - one.a.share))
    screen.section((f"The rate moved in {len(moved):,} of {plural(len(found.scenarios), 'scenario')}", "bold"))
    print_some(screen, ("scenario", "A", "B", "p", "change", "trials to tell"), moved, row, most, (1, 2, 3, 5))
    if too_few := sum(one.too_few for one in found.scenarios):
        screen.section(
            f"{plural(too_few, 'scenario')} {'has' if too_few == 1 else 'have'} too few trials to tell alone: "
            f"even a fall from always passing to never takes {found.fewest_trials} on each side."
        )


def _print_moves(screen: Screen, found: Comparison, most: int) -> None:
    def mode_row(mode: str) -> list[Span]:
        a, b = (runs / rate.runs for runs, rate in zip(found.modes[mode], found.rates, strict=True))
        counts = (f"{runs:,} ({percent(share, 1)})" for runs, share in zip(found.modes[mode], (a, b), strict=True))
        return [mode, *counts, f"{100 * (b - a):+.1f} points"]

    def figure_row(figure: str) -> list[Span]:
        (title, written), (a, b) = _FIGURES[figure], found.per_run[figure]
        shown = ("not known" if mean is None else written(mean) for mean in (a, b))
        return [title, *shown, f"{b / a - 1:+.1%}" if a and b is not None else ""]

    if found.modes:
        screen.section(("Failure modes", "bold"))
        print_some(screen, ("mode", "A", "B", "move"), list(found.modes), mode_row, most, (1, 2, 3))
    if known := [figure for figure, means in found.per_run.items() if means != (None, None)]:
        screen.section(("For each run, on average", "bold"))
        print_some(screen, ("", "A", "B", "move"), known, figure_row, most, (1, 2, 3))
