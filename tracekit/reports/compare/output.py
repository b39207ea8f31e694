"""A comparison as text, for the terminal or for Markdown."""

from collections.abc import Callable

from tracekit.checks.answers import NOT_ASKED
from tracekit.core.scores import is_same_score, score_text
from tracekit.core.terminal import Screen, Span, print_some
from tracekit.core.text import dollars, duration, percent, plural, some_of
from tracekit.grading.grading import Grading
from tracekit.reports.compare.checks import BrokenContract, CheckMove
from tracekit.reports.compare.figures import Comparison
from tracekit.reports.compare.groups import Group
from tracekit.reports.compare.pairing import Stratum
from tracekit.reports.compare.replies import print_changed_cases
from tracekit.reports.compare.scores import ScoreChange, score_move
from tracekit.reports.compare.significance import Change, Changes, Models, ScenarioChange
from tracekit.reports.wording import fraction, interval, mean_and_interval, undecided

_CHANGE_STYLES = {"better": "pass", "worse": "fail", "none": "dim"}
# For each field of `Comparison.per_run`: its title, and how its value is written.
_PER_RUN_ROWS: dict[str, tuple[str, Callable[[float], str]]] = {
    "input_tokens": ("tokens in", "{:,.0f}".format),
    "output_tokens": ("tokens out", "{:,.0f}".format),
    "cost": ("cost", dollars),
    "seconds": ("time", duration),
}
_SMALLEST_SHOWN_P = 0.001
_NO_MODEL = "(no model)"


def print_comparison(screen: Screen, comparison: Comparison, max_rows: int = 40) -> None:
    """Print a comparison, with at most `max_rows` rows in a table."""
    screen.section((headline(comparison), "bold"))
    if comparison.pairing.strata:
        _print_sides(screen, comparison)
        print_overall_change(screen, comparison)
    print_details(screen, comparison, max_rows)
    print_changed_cases(screen, comparison)


def print_details(screen: Screen, comparison: Comparison, max_rows: int) -> None:
    """Print the tables that lie behind the overall change, and what was left out."""
    if comparison.pairing.strata:
        _print_contracts(screen, comparison, max_rows)
        _print_models(screen, comparison, max_rows)
        _print_groups(screen, comparison, max_rows)
        _print_scenarios(screen, comparison, max_rows)
        _print_moved_scores(screen, comparison, max_rows)
        _print_checks(screen, comparison, max_rows)
        _print_failure_modes(screen, comparison, max_rows)
        _print_means_per_run(screen, comparison, max_rows)
    _print_left_out(screen, comparison, max_rows)
    _print_judge(screen, comparison)


def _print_judge(screen: Screen, comparison: Comparison) -> None:
    judge = comparison.a.judge
    if _lacks_judge_answers(comparison.a) or _lacks_judge_answers(comparison.b):
        # Without --all, only current runs are put to the judge, and a baseline's seldom are.
        command = f"tracekit grade --judge {judge or 'PROVIDER/MODEL'} --all"
        screen.section((f"The judge hasn't been asked about some runs; `{command}` includes older ones.", "unknown"))
    elif judge:
        screen.section((f"Both sides are judged by {judge}.", "dim"))


def _lacks_judge_answers(side: Grading) -> bool:
    if not side.graders.has_judge:
        return False
    unknown = (check for result in side.covered for check in result.checks if check.verdict == "unknown")
    return any(NOT_ASKED in check.outcome.reason for check in unknown)


def headline(comparison: Comparison) -> str:
    a = comparison.name_a
    b = comparison.name_b
    if not comparison.pairing.strata:
        what = "model" if comparison.pairing.is_ambiguous else "graded scenario"
        return f"Nothing to compare: {a} and {b} have no {what} in common"
    if comparison.ci_changes.any_worse:
        if comparison.changes.any_worse:
            return _significant_change(comparison.changes, "worse", a, b)
        return f"{_significant_change(comparison.ci_changes, 'worse', a, b)}, once known gaps are set aside"
    if comparison.newly_broken_contracts:
        contracts = {(contract.name, contract.place) for contract in comparison.newly_broken_contracts}
        return f"{b} is worse than {a}: it newly breaks {plural(len(contracts), 'contract')}"

    other_changes = _other_changes(comparison)
    text = (
        _significant_change(comparison.changes, "worse", a, b)
        or _significant_change(comparison.changes, "better", a, b)
        or f"No significant change {'in the overall pass rate ' if other_changes else ''}from {a} to {b}"
    )
    if comparison.doubts:
        text += f", but {' and '.join(comparison.doubts)}"
    return "; ".join([text, *other_changes])


def _other_changes(comparison: Comparison) -> list[str]:
    """Word the significant changes that set no exit status, and that the overall pass rate doesn't show."""
    changes = []
    score = comparison.score
    if comparison.uses_scores and score and score.change not in ("none", comparison.changes.overall.change):
        changes.append(f"the mean score {'fell' if score.change == 'worse' else 'rose'}")
    worse_groups = [group.name for group in comparison.groups if group.rate.change == "worse"]
    if worse_groups and not comparison.changes.any_worse:
        changes.append(f"the rate fell in {some_of(worse_groups)}")
    return changes


def _significant_change(changes: Changes, direction: Change, a: str, b: str) -> str:
    """Word the widest change in one direction: overall, with a model, or in scenarios. Returns "" if there is none."""
    if changes.overall.change == direction:
        return f"{b} is {direction} than {a}"
    models = [_model_names(models) for models, overall in changes.models.items() if overall.change == direction]
    if models:
        return f"{b} is {direction} than {a} with {some_of(models)}"
    scenarios = {subject.scenario for subject, scenario in changes.scenarios.items() if scenario.change == direction}
    if changes.sharp_falls.change == direction:
        scenarios |= {subject.scenario for subject in changes.sharp_falls.subjects}
    if scenarios:
        return f"{b} is {direction} in {plural(len(scenarios), 'scenario')} than {a}"
    return ""


def _model_names(models: Models) -> str:
    if models.a == models.b:
        return models.a or _NO_MODEL
    return f"{models.a or _NO_MODEL} → {models.b or _NO_MODEL}"


def _model_cell(models: Models, comparison: Comparison) -> str:
    """Name the models of a row. If all rows have the same, the cell is empty, and the column is left out."""
    return _model_names(models) if len(comparison.changes.models) > 1 else ""


def _change_cell(change: Change) -> Span:
    return "can't tell" if change == "none" else change, _CHANGE_STYLES[change]


def _count_scenarios(strata: list[Stratum]) -> int:
    return len({stratum.subject.scenario for stratum in strata})


def _p_value(p: float) -> str:
    return f"<{_SMALLEST_SHOWN_P}" if p < _SMALLEST_SHOWN_P else f"{p:.3f}"


def _p_clause(p: float) -> str:
    return f"p {_p_value(p)}" if p < _SMALLEST_SHOWN_P else f"p = {_p_value(p)}"


def _points(difference: float | None) -> str:
    """Write a difference between two shares in percentage points, with its sign."""
    return f"{100 * (difference or 0):+z.1f}"


def _print_sides(screen: Screen, comparison: Comparison) -> None:
    sides = {"A": (comparison.name_a, comparison.a), "B": (comparison.name_b, comparison.b)}

    def row(letter: str) -> list[Span]:
        name, grading = sides[letter]
        mean, span = mean_and_interval(grading) if comparison.uses_scores else ("", "")
        return [
            (letter, "dim"),
            name,
            fraction(grading),
            percent(grading.pass_rate, 1),
            (interval(grading, 1), "dim"),
            mean,
            (span, "dim"),
            (undecided(grading), "unknown"),
        ]

    head = ("", "", "passed", "rate", "95% interval", "score", "95% interval", "")
    print_some(screen, head, list(sides), row, most=len(sides), right=(2, 3, 4, 5))


def print_overall_change(screen: Screen, comparison: Comparison) -> None:
    overall = comparison.changes.overall
    style = "" if overall.change == "none" else _CHANGE_STYLES[overall.change]
    screen.section(
        f"Paired over {plural(_count_scenarios(comparison.pairing.strata), 'scenario')}: ",
        (f"{_points(overall.difference)} points", style),
        f" (95% interval {_points(overall.low)} to {_points(overall.high)}), {_p_clause(overall.p)}",
    )
    falls = comparison.changes.sharp_falls
    if falls.change == "worse":
        names = list(dict.fromkeys(subject.scenario for subject in falls.subjects))
        screen.line(
            ("More scenarios fell sharply than chance explains", "fail"), f" ({_p_clause(falls.p)}): {some_of(names)}"
        )
    if any(side.unknown or side.errors for side in (comparison.a, comparison.b)):
        screen.line("A change counts only as far as it would hold whatever the unknown and error runs did.")
    if comparison.changes.any_worse and not comparison.is_regression:
        screen.line("Without the failures on known gaps nothing is significantly worse, so this is no regression.")
    if overall.trials_needed and not comparison.is_regression:
        screen.line(
            f"Too few trials to tell a change this small from noise: "
            f"it would take about {overall.trials_needed:,} of each scenario on each side."
        )
    if comparison.uses_scores:
        _print_score_change(screen, comparison.score)


def _print_score_change(screen: Screen, score: ScoreChange | None) -> None:
    if score is None:
        screen.line("No scenario has a score on both sides.")
        return
    style = "" if score.change == "none" else _CHANGE_STYLES[score.change]
    screen.line(
        f"Mean score over {plural(score.scenarios, 'scenario')}: ",
        (f"{score.difference:+z.3f}", style),
        f" (95% interval {score.low:+z.3f} to {score.high:+z.3f}), {_p_clause(score.p)}",
        (f"; it leaves out {plural(score.unscored, 'run')} with no score" if score.unscored else "", "unknown"),
    )


def _print_groups(screen: Screen, comparison: Comparison, max_rows: int) -> None:
    def rate_row(group: Group) -> list[Span]:
        rate = group.rate
        return [
            group.name,
            _passes(group.a),
            _passes(group.b),
            f"{_points(rate.difference)} points",
            (f"{_points(rate.low)} to {_points(rate.high)}", "dim"),
            _p_value(rate.p),
            _change_cell(rate.change),
        ]

    def score_row(name: str) -> list[Span]:
        score = scores[name]
        return [
            name,
            score_text(score.a),
            score_text(score.b),
            f"{score.difference:+z.3f}",
            (f"{score.low:+z.3f} to {score.high:+z.3f}", "dim"),
            _p_value(score.p),
            _change_cell(score.change),
        ]

    if not comparison.by:
        return
    head = (comparison.by, "A", "B", "move", "95% interval", "p", "change")
    screen.section((f"By {comparison.by}", "bold"))
    print_some(screen, head, comparison.groups, rate_row, most=max_rows, right=range(1, 6))
    screen.line(("The last column allows for the number of groups. No group sets the exit status.", "dim"), indent=2)
    scores = {group.name: group.score for group in comparison.groups if group.score}
    if comparison.uses_scores and scores:
        screen.section((f"Mean score by {comparison.by}", "bold"))
        worst_first = sorted(scores, key=lambda name: scores[name].difference)
        print_some(screen, head, worst_first, score_row, most=max_rows, right=range(1, 6))


def _print_moved_scores(screen: Screen, comparison: Comparison, max_rows: int) -> None:
    def row(stratum: Stratum) -> list[Span]:
        mean_a, _ = mean_and_interval(stratum.a)
        mean_b, _ = mean_and_interval(stratum.b)
        models = _model_cell(stratum.subject.models, comparison)
        return [stratum.subject.scenario, models, mean_a, mean_b, f"{moves[stratum.subject]:+z.3f}"]

    if not comparison.uses_scores or comparison.score is None:
        return
    all_moves = {stratum.subject: score_move(stratum) for stratum in comparison.pairing.strata}
    moves = {subject: move for subject, move in all_moves.items() if move is not None}
    strata = [stratum for stratum in comparison.pairing.strata if stratum.subject in moves]
    moved = [stratum for stratum in strata if not is_same_score(moves[stratum.subject], 0)]
    moved.sort(key=lambda stratum: moves[stratum.subject])
    scenarios = plural(_count_scenarios(strata), "scenario")
    screen.section((f"The score moved in {_count_scenarios(moved):,} of {scenarios}", "bold"))
    print_some(screen, ("scenario", "model", "A", "B", "move"), moved, row, most=max_rows, right=(2, 3, 4))


def _print_contracts(screen: Screen, comparison: Comparison, max_rows: int) -> None:
    def row(contract: BrokenContract) -> list[Span]:
        first = contract.runs[0]
        return [
            contract.name,
            (contract.place, "dim"),
            first.scenario,
            (first.model or _NO_MODEL) if len(comparison.changes.models) > 1 else "",
            some_of([run.short_id for run in contract.runs]),
            ("newly broken", "fail") if contract.is_new else ("no verdict in A", "unknown"),
        ]

    if comparison.contracts:
        screen.section(("Broken contracts", "bold"))
        head = ("check", "place", "scenario", "model", "runs in B", "")
        print_some(screen, head, comparison.contracts, row, most=max_rows)


def _print_models(screen: Screen, comparison: Comparison, max_rows: int) -> None:
    changes = comparison.changes.models

    def row(models: Models) -> list[Span]:
        overall = changes[models]
        return [
            _model_names(models),
            f"{_points(overall.difference)} points",
            (f"{_points(overall.low)} to {_points(overall.high)}", "dim"),
            _p_value(overall.p),
            _change_cell(overall.change),
        ]

    if len(changes) > 1:
        screen.section(("By model", "bold"))
        worst_first = sorted(changes, key=lambda models: changes[models].change != "worse")
        head = ("model", "move", "95% interval", "p", "change")
        print_some(screen, head, worst_first, row, most=max_rows, right=(1, 2, 3))


def _print_scenarios(screen: Screen, comparison: Comparison, max_rows: int) -> None:
    strata = comparison.pairing.strata
    changes = comparison.changes.scenarios

    def row(stratum: Stratum) -> list[Span]:
        scenario = changes[stratum.subject]
        return [
            stratum.subject.scenario,
            _model_cell(stratum.subject.models, comparison),
            _passes(stratum.a),
            _passes(stratum.b),
            _p_value(scenario.p),
            _change_cell(scenario.change),
            (_trials_needed(scenario), "dim"),
        ]

    def rank(stratum: Stratum) -> tuple[bool, float, float]:
        scenario = changes[stratum.subject]
        return scenario.change != "worse", round(scenario.p, 9), scenario.difference

    moved = sorted((stratum for stratum in strata if changes[stratum.subject].difference), key=rank)
    scenarios = plural(_count_scenarios(strata), "scenario")
    screen.section((f"The rate moved in {_count_scenarios(moved):,} of {scenarios}", "bold"))
    head = ("scenario", "model", "A", "B", "p", "change", "trials needed")
    print_some(screen, head, moved, row, most=max_rows, right=(2, 3, 4, 6))

    with_too_few = _count_scenarios([stratum for stratum in strata if changes[stratum.subject].too_few])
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


def _print_checks(screen: Screen, comparison: Comparison, max_rows: int) -> None:
    def row(move: CheckMove) -> list[Span]:
        return [
            move.name,
            (move.place, "dim"),
            _model_cell(move.models, comparison),
            f"{move.a.failed:,}/{move.a.runs:,}",
            f"{move.b.failed:,}/{move.b.runs:,}",
            some_of(move.scenarios),
        ]

    if comparison.checks:
        screen.section(("Checks that moved", "bold"))
        head = ("check", "place", "model", "failed in A", "failed in B", "scenarios")
        print_some(screen, head, comparison.checks, row, most=max_rows, right=(3, 4))


def _print_left_out(screen: Screen, comparison: Comparison, max_rows: int) -> None:
    pairing = comparison.pairing
    sides = (
        (comparison.name_a, pairing.only_in_a, pairing.unpaired_in_a),
        (comparison.name_b, pairing.only_in_b, pairing.unpaired_in_b),
    )
    for name, scenarios, unpaired in sides:
        left_out = scenarios + [f"{scenario} with {model or _NO_MODEL}" for scenario, model in unpaired]
        if left_out:
            screen.section((f"Only in {name}, and left out: {plural(len(left_out), 'scenario')}", "bold"))
            screen.line(some_of(left_out, max_rows), indent=2)
    if pairing.is_ambiguous:
        screen.section("Models are never pooled. To set one against another, name them as A and B.")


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
