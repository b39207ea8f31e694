"""Seeded simulations of how often `compare` finds a regression, when there is none and when there is one.

docs/comparing.md must state each result, as a row of its tables.
"""

from pathlib import Path
from random import Random
from typing import NamedTuple

import pytest
from scipy import stats

from tracekit.reports.compare.significance import Models, Subject, Tally, find_changes

MANUAL = Path(__file__).parents[2] / "docs/comparing.md"
RERUNS = 400


class Suite(NamedTuple):
    """The true pass rates of each model's scenarios, and the number of trials on each side."""

    rates: list[list[float]]
    trials_a: int = 3
    trials_b: int = 3
    outage: float = 0  # the share of B's passes that are `unknown`


def mixed(scenarios):
    """Three fifths of the scenarios always pass, and the rest are flaky."""
    return [1, 1, 1, 0.9, 0.6] * (scenarios // 5)


def fallen(rates, by):
    return [rate - by for rate in rates]


def broken(rates, scenarios):
    return [0] * scenarios + rates[scenarios:]


def reruns(suite, rates_b):
    """Yield the tests of one simulated comparison after another."""
    random = Random(1)

    def tally(rate, trials, outage=0):
        passes = sum(random.random() < rate for _ in range(trials))
        lost = sum(random.random() < outage for _ in range(passes)) if outage else 0
        return Tally(passed=passes - lost, failed=trials - passes, runs=trials)

    for _ in range(RERUNS):
        tallies = {}
        for model, (in_a, in_b) in enumerate(zip(suite.rates, rates_b, strict=True)):
            models = Models(str(model), str(model))
            for scenario, (rate_a, rate_b) in enumerate(zip(in_a, in_b, strict=True)):
                sides = tally(rate_a, suite.trials_a), tally(rate_b, suite.trials_b, suite.outage)
                tallies[Subject(str(scenario), models)] = sides
        yield find_changes(tallies)


def alarm_rate(suite, rates_b):
    return sum(changes.any_worse for changes in reruns(suite, rates_b)) / RERUNS


UNCHANGED = {
    "1 scenario at 70%, 30 trials against 5": Suite([[0.7]], 30, 5),
    "2 scenarios at 50%, 40 trials": Suite([[0.5] * 2], 40, 40),
    "5 scenarios at 80%, 30 trials against 5": Suite([[0.8] * 5], 30, 5),
    "50 scenarios at 50%, 1 trial": Suite([[0.5] * 50], 1, 1),
    "50 scenarios at 95%, 3 trials": Suite([[0.95] * 50]),
    "30 scenarios at 50%, 5 trials": Suite([[0.5] * 30], 5, 5),
    "50 mixed scenarios, 3 trials": Suite([mixed(50)]),
    "3 models, 5 scenarios at 30, 50 or 80%, 10 trials": Suite([[0.3] * 5, [0.5] * 5, [0.8] * 5], 10, 10),
    "20 scenarios at 70%, 1 trial, half of B's passes `unknown`": Suite([[0.7] * 20], 1, 1, outage=0.5),
}

# The suite, B's true pass rates, and the least power that is acceptable.
WORSENED = {
    "3 of 50 steady scenarios break, 3 trials": (Suite([[1] * 50]), [broken([1] * 50, 3)], 1),
    "3 of 50 mixed scenarios break, 3 trials": (Suite([mixed(50)]), [broken(mixed(50), 3)], 0.9),
    "1 of 20 mixed scenarios breaks, 8 trials": (Suite([mixed(20)], 8, 8), [broken(mixed(20), 1)], 1),
    "50 mixed scenarios fall by 5 points, 3 trials": (Suite([mixed(50)]), [fallen(mixed(50), 0.05)], 0.15),
    "50 mixed scenarios fall by 15 points, 3 trials": (Suite([mixed(50)]), [fallen(mixed(50), 0.15)], 0.9),
    "one of 2 models falls by 25 points, 20 mixed scenarios, 3 trials": (
        Suite([mixed(20)] * 2),
        [fallen(mixed(20), 0.25), mixed(20)],
        0.75,
    ),
}


@pytest.mark.parametrize("name", UNCHANGED)
def test_false_alarms_are_at_most_five_percent(name):
    suite = UNCHANGED[name]
    rate = alarm_rate(suite, suite.rates)
    assert rate <= 0.05
    assert f"| {name} | {rate:.1%} |" in MANUAL.read_text().splitlines()


@pytest.mark.parametrize("name", WORSENED)
def test_the_power_is_as_stated(name):
    suite, rates_b, least = WORSENED[name]
    rate = alarm_rate(suite, rates_b)
    assert rate >= least
    assert f"| {name} | {rate:.0%} |" in MANUAL.read_text().splitlines()


@pytest.mark.parametrize(("trials_a", "trials_b"), [(4, 4), (10, 4), (4, 10), (40, 3), (20, 20)])
def test_one_scenario_keeps_to_five_percent_at_any_pass_rate(trials_a, trials_b):
    """Fisher's test has all of the 5% to spend here, so every outcome is counted and none is sampled."""
    subject = Subject("s", Models(None, None))
    alarms = [
        (a, b)
        for a in range(trials_a + 1)
        for b in range(trials_b + 1)
        if find_changes({subject: (Tally(a, trials_a - a, trials_a), Tally(b, trials_b - b, trials_b))}).any_worse
    ]
    passes_a, passes_b = zip(*alarms, strict=True)
    for percent in range(5, 100, 5):
        chances = stats.binom.pmf(passes_a, trials_a, percent / 100) * stats.binom.pmf(
            passes_b, trials_b, percent / 100
        )
        assert chances.sum() <= 0.05


def test_the_interval_covers_the_true_change():
    rates = mixed(20)
    overalls = [changes.overall for changes in reruns(Suite([rates]), [fallen(rates, 0.15)])]
    assert sum(overall.low <= -0.15 <= overall.high for overall in overalls) / RERUNS >= 0.95
