"""Tests of `compare`."""

import pytest

from tests.reports.samples import GRADER, trials
from tracekit.reports.compare.figures import make_comparison


def compared(tk, a, b, grader=GRADER):
    for name, side in (("a", a), ("b", b)):
        tk.add(
            *[run for scenario, outcomes in side.items() for run in trials(scenario, outcomes, model=f"model-{name}")],
            name=name,
        )
    tk.grader(grader)
    return make_comparison(tk.project, "a", "b")


def scenario_changes(comparison):
    return list(comparison.changes.scenarios.values())


def test_noise_is_no_regression_and_what_only_one_side_has_is_listed(tk):
    compared(tk, {"s": "p" * 7 + "f" * 5, "gone": "p"}, {"s": "p" * 5 + "f" * 7, "new": "f"})
    comparison = tk.json("compare", "model-a", "latest", status=0)
    [scenario] = comparison["scenarios"]
    assert (round(scenario["p"], 3), scenario["change"], comparison["overall"]["change"]) == (0.684, "none", "none")
    assert (comparison["a"]["only"], comparison["b"]["only"]) == (["gone"], ["new"])
    assert comparison["failure_modes"] == [{"mode": "wrong side effect", "a": 5, "b": 7}]


def test_too_few_trials_are_said_to_be_with_how_many_it_would_take(tk):
    compared(tk, {"s": "ppp"}, {"s": "fff"})
    assert (
        "too few trials to tell alone: even a fall from always passing to never takes 4"
        in tk("compare", "a", "b", status=0).stdout
    )


def test_a_scenario_that_collapses_is_a_regression_one_way_only(tk):
    compared(tk, {"s": "p" * 8, "t": "ffffpppp"}, {"s": "f" * 8, "t": "p" * 8})
    assert tk("compare", "a", "b", status=1).stdout.startswith("b is worse in 1 scenario than a")
    back = make_comparison(tk.project, "b", "a")
    assert (scenario_changes(back)[0].change, back.exit_status) == ("better", 0)


def test_one_low_p_among_many_does_not_survive_the_correction(tk):
    flaky = {f"s{number}": "ppff" for number in range(10)}
    comparison = compared(tk, flaky | {"s0": "pppp"}, flaky | {"s0": "ffff"})
    first = scenario_changes(comparison)[0]
    assert first.p < 0.05
    assert (first.change, comparison.changes.overall.change, comparison.exit_status) == ("none", "none", 0)


@pytest.mark.parametrize(("gap", "status"), [("", 1), ("known_gap: soon,", 0)])
def test_many_small_falls_are_a_regression_overall_unless_on_known_gaps(tk, gap, status):
    a, b = ({f"s{number}": outcomes for number in range(12)} for outcomes in ("ppp", "ppf"))
    comparison = compared(tk, a, b, f"{{scenario: '*', {gap} checks: [fact: {{ok: true}}]}}")
    assert {scenario.change for scenario in scenario_changes(comparison)} == {"none"}
    assert comparison.changes.overall.low < -1 / 3 < comparison.changes.overall.high < 0
    assert (comparison.changes.overall.change, comparison.exit_status) == ("worse", status)


@pytest.mark.parametrize("b", [{"t": "p"}, {"s": "u"}])
def test_no_evidence_is_inconclusive(tk, b):
    assert compared(tk, {"s": "p"}, b).exit_status == 3


def test_more_trials_of_a_slow_scenario_are_no_slowdown(tk):
    tk.add(*trials("slow", "p", duration_s=90), *trials("quick", "p", duration_s=10), name="a")
    tk.add(*trials("slow", "ppp", duration_s=90, model="m"), *trials("quick", "p", duration_s=20), name="b")
    tk.grader(GRADER)
    per_run = make_comparison(tk.project, "a", "b").per_run
    assert (per_run["seconds"], per_run["cost"]) == ((50, 55), (None, None))


def test_a_mistyped_side_gets_the_nearest_name(tk):
    compared(tk, {"s": "p"}, {"s": "p"})
    assert "no recording or model 'modle-b'; did you mean 'model-b'?" in tk("compare", "a", "modle-b", status=2).stderr


def test_no_change_is_not_the_whole_headline_when_runs_are_unknown(tk):
    compared(tk, {"s": "p"}, {"s": "u"})
    assert tk("compare", "a", "b", status=3).stdout.splitlines()[0].endswith("some runs are unknown or in error")
