"""A comparison as text, for the terminal or for Markdown."""

from collections import Counter
from collections.abc import Callable

from tracekit.core.terminal import Screen, Span, print_some
from tracekit.core.text import dollars, duration, percent, plural
from tracekit.grading.grading import Grading
from tracekit.reports.compare.figures import Comparison, ScenarioChange
from tracekit.reports.wording import fraction, interval, some_of, undecided

_CHANGE_STYLES = {"better": "pass", "worse": "fail", "none": "dim"}
# For each field of `Comparison.per_run`: its title, and how its value is written.
_PER_RUN_ROWS: dict[str, tuple[str, Callable[[float], str]]] = {
    "input_tokens": ("tokens in", "{:,.0f}".format),
    "output_tokens": ("tokens out", "{:,.0f}".format),
    "cost": ("cost", dollars),
    "seconds": ("time", duration),
}
_SMALLEST_SHOWN_P = 0.001


def print_comparison(screen: Screen, comparison: Comparison, max_rows: int = 40) -> None:
    """Print a comparison, with at most `max_rows` rows in a table."""
    screen.section((_headline(comparison), "bold"))
    if comparison.scenarios:
        _print_sides(screen, comparison)
        _print_overall_change(screen, comparison)
        _print_scenarios(screen, comparison, max_rows)
        _print_failure_modes(screen, comparison, max_rows)
        _print_means_per_run(screen, comparison, max_rows)
    for name, left_out in ((comparison.name_a, comparison.only_in_a), (comparison.name_b, comparison.only_in_b)):
        if left_out:
            screen.section((f"Only in {name}, and left out: {plural(len(left_out), 'scenario')}", "bold"))
            screen.line(some_of(left_out, max_rows), indent=2)


def _headline(comparison: Comparison) -> str:
    a = comparison.name_a
    b = comparison.name_b
    if not comparison.scenarios:
        return f"Nothing to compare: {a} and {b} have no graded scenario in common"
    if comparison.overall.change != "none":
        return f"{b} is {comparison.overall.change} than {a}"
    counts = Counter[str](scenario.change for scenario in comparison.scenarios)
    changes = [f"{change} in {plural(counts[change], 'scenario')}" for change in ("worse", "better") if counts[change]]
    if changes:
        return f"{b} is {' and '.join(changes)} than {a}, with no significant change overall"
    if comparison.has_undecided_runs:
        return f"No significant change from {a} to {b}, but some runs are unknown or in error"
    return f"No significant change from {a} to {b}"


def _p_value(p: float) -> str:
    return f"<{_SMALLEST_SHOWN_P}" if p < _SMALLEST_SHOWN_P else f"{p:.3f}"


def _points(difference: float | None) -> str:
    """Write a difference between two shares in percentage points, with its sign."""
    return f"{100 * (difference or 0):+.1f}"


def _print_sides(screen: Screen, comparison: Comparison) -> None:
    sides = {"A": (comparison.name_a, comparison.a), "B": (comparison.name_b, comparison.b)}

    def row(letter: str) -> list[Span]:
        name, grading = sides[letter]
        return [
            (letter, "dim"),
            name,
            fraction(grading),
            percent(grading.pass_rate, 1),
            (interval(grading, 1), "dim"),
            (undecided(grading), "unknown"),
        ]

    head = ("", "", "passed", "rate", "95% interval", "")
    print_some(screen, head, list(sides), row, most=len(sides), right=(2, 3, 4))


def _print_overall_change(screen: Screen, comparison: Comparison) -> None:
    overall = comparison.overall
    style = "" if overall.change == "none" else _CHANGE_STYLES[overall.change]
    equals = "" if overall.p < _SMALLEST_SHOWN_P else "= "
    screen.section(
        f"Paired over {plural(len(comparison.scenarios), 'scenario')}: ",
        (f"{_points(overall.difference)} points", style),
        f" (95% interval {_points(overall.low)} to {_points(overall.high)}), p {equals}{_p_value(overall.p)}",
    )
    if comparison.worse_only_on_known_gaps:
        screen.line("Without the failures on known gaps nothing is significantly worse, so this is no regression.")
    if overall.trials_needed:
        screen.line(
            f"Too few trials to tell a change this small from noise: "
            f"it would take about {overall.trials_needed:,} of each scenario on each side."
        )


def _print_scenarios(screen: Screen, comparison: Comparison, max_rows: int) -> None:
    def row(scenario: ScenarioChange) -> list[Span]:
        a, b = comparison.by_scenario[scenario.name]
        change = "can't tell" if scenario.change == "none" else scenario.change
        return [
            scenario.name,
            _passes(a),
            _passes(b),
            _p_value(scenario.p),
            (change, _CHANGE_STYLES[scenario.change]),
            (_trials_needed(scenario), "dim"),
        ]

    moved = [scenario for scenario in comparison.scenarios if scenario.difference]
    moved.sort(key=lambda scenario: (scenario.change != "worse", round(scenario.p, 9), scenario.difference))
    screen.section((f"The rate moved in {len(moved):,} of {plural(len(comparison.scenarios), 'scenario')}", "bold"))
    head = ("scenario", "A", "B", "p", "change", "trials to tell")
    print_some(screen, head, moved, row, most=max_rows, right=(1, 2, 3, 5))

    with_too_few = sum(scenario.too_few for scenario in comparison.scenarios)
    if with_too_few:
        verb = "has" if with_too_few == 1 else "have"
        screen.section(
            f"{plural(with_too_few, 'scenario')} {verb} too few trials to tell alone: "
            f"even a fall from always passing to never takes {comparison.fewest_trials} on each side."
        )


def _passes(grading: Grading) -> str:
    if undecided(grading):
        return f"{fraction(grading)} ({undecided(grading)})"
    return fraction(grading)


def _trials_needed(scenario: ScenarioChange) -> str:
    if scenario.trials_needed:
        return f"{scenario.trials_needed:,}"
    return "very many" if scenario.change == "none" else ""


def _print_failure_modes(screen: Screen, comparison: Comparison, max_rows: int) -> None:
    def row(mode: str) -> list[Span]:
        runs_a, runs_b = comparison.modes[mode]
        share_a = runs_a / comparison.a.total
        share_b = runs_b / comparison.b.total
        return [
            mode,
            f"{runs_a:,} ({percent(share_a, 1)})",
            f"{runs_b:,} ({percent(share_b, 1)})",
            f"{_points(share_b - share_a)} points",
        ]

    if comparison.modes:
        screen.section(("Failure modes", "bold"))
        print_some(screen, ("mode", "A", "B", "move"), list(comparison.modes), row, most=max_rows, right=(1, 2, 3))


def _print_means_per_run(screen: Screen, comparison: Comparison, max_rows: int) -> None:
    def row(field: str) -> list[Span]:
        title, write = _PER_RUN_ROWS[field]
        mean_a, mean_b = comparison.per_run[field]
        return [
            title,
            "not known" if mean_a is None else write(mean_a),
            "not known" if mean_b is None else write(mean_b),
            f"{mean_b / mean_a - 1:+.1%}" if mean_a and mean_b is not None else "",
        ]

    known_fields = [field for field, means in comparison.per_run.items() if means != (None, None)]
    if known_fields:
        screen.section(("For each run, on average", "bold"))
        print_some(screen, ("", "A", "B", "move"), known_fields, row, most=max_rows, right=(1, 2, 3))
