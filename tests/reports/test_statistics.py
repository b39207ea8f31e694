"""Tests of the statistics, against SciPy and by simulation."""

import json
import subprocess
import sys
from collections import Counter
from itertools import combinations, product
from random import Random
from statistics import fmean

import pytest
from scipy import stats

from tests.support.environment import SHARED, needs_shared
from tracekit.reports import statistics
from tracekit.reports.compare.figures import overall_change, scenario_changes

COUNTS = [(passed, runs) for runs in (1, 3, 12) for passed in range(runs + 1)] + [(218, 237), (4900, 10_000)]


def test_fisher_agrees_with_scipy():
    assert statistics.fisher((5, 12), (7, 12)) == pytest.approx(0.684, abs=5e-4)
    for a, b in [*product(COUNTS[:-1], COUNTS[::2]), ((4900, 10_000), (5100, 10_000))]:
        expected = stats.fisher_exact([[a[0], a[1] - a[0]], [b[0], b[1] - b[0]]]).pvalue
        assert statistics.fisher(a, b) == pytest.approx(expected, rel=1e-6), (a, b)


def test_wilson_agrees_with_scipy():
    for count in COUNTS:
        assert statistics.wilson(*count) == pytest.approx(stats.binomtest(*count).proportion_ci(method="wilson"))


@pytest.mark.parametrize("freedom", [1, 2, 5, 78, 20_000])
def test_students_t_agrees_with_scipy(freedom):
    assert statistics.t_critical(freedom) == pytest.approx(stats.t.ppf(0.975, freedom))
    for t in (0, 0.01, -1, 1.8, 4, 30):
        assert statistics.t_tails(t, freedom) == pytest.approx(2 * stats.t.sf(abs(t), freedom), rel=1e-6)


def test_the_paired_test_is_scipys_where_the_trials_are_many():
    a = [90, 40, 75, 60, 99, 20]
    b = [50, 45, 30, 62, 70, 25]
    expected = stats.ttest_rel([passes / 100 for passes in b], [passes / 100 for passes in a])
    difference = statistics.paired([((before, 100), (after, 100)) for before, after in zip(a, b, strict=True)])
    assert (difference.low, difference.high, difference.p) == pytest.approx(
        (*expected.confidence_interval(), expected.pvalue)
    )


@pytest.mark.parametrize("pair", [((3, 3), (2, 3)), ((1, 1), (0, 1)), ((10, 20), (9, 20)), ((3, 3), (3, 3))])
def test_a_few_scenarios_that_move_alike_prove_nothing(pair):
    difference = statistics.paired([pair] * 3)
    assert difference.p > 0.2
    assert difference.low < 0 < difference.high


def test_holm_steps_down_and_never_reorders():
    assert statistics.holm([0.04, 0.01, 0.03, 0.005, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.025, 0.9])


def test_pass_k_is_the_mean_over_every_choice_of_trials():
    scenarios = [[1, 0, 1, 1], [0, 0, 1], [1]]
    counts = [(sum(trials), len(trials)) for trials in scenarios]
    for k, (estimate, rule) in product((1, 2, 3), ((statistics.pass_hat, all), (statistics.pass_at, any))):
        expected = fmean(fmean(map(rule, combinations(trials, k))) for trials in scenarios if len(trials) >= k)
        assert estimate(counts, k) == pytest.approx(expected)


def test_the_trials_that_it_would_take_are_enough_and_no_more():
    assert statistics.trials_to_tell(1, 0, 0.05) == 4
    assert stats.fisher_exact([[4, 0], [0, 4]]).pvalue < 0.05 < stats.fisher_exact([[3, 0], [0, 3]]).pvalue
    assert statistics.trials_to_tell(0.5, 0.5001, 0.05) is None


def test_scipy_is_not_needed_to_run():
    source = "import sys, tracekit.reports.formats.markdown; sys.exit('scipy' in sys.modules or 'numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", source]).returncode == 0


@needs_shared
@pytest.mark.parametrize(("fall", "least", "most"), [(0, 0, 0.05), (0.15, 0.8, 1)])
def test_reruns_of_the_room_agent_raise_the_alarm_only_when_it_got_worse(fall, least, most):
    passes = Counter()
    for run in map(json.loads, (SHARED / "data/runs/room-agent.jsonl").read_text().splitlines()):
        passes[run["scenario"]] += run["facts"]["published_verdict"] == "pass"
    random = Random(7)
    reruns = 400
    alarms = 0
    covered = 0

    def trials(chance):
        passed = sum(random.random() < chance for _ in range(3))
        return passed, 3

    for _ in range(reruns):
        scenarios = scenario_changes(
            {name: (trials((n + 1) / 5), trials((n + 1) / 5 - fall)) for name, n in passes.items()}
        )
        overall = overall_change(scenarios)
        alarms += "worse" in (overall.change, *(scenario.change for scenario in scenarios))
        covered += overall.low <= -fall <= overall.high
    assert least <= alarms / reruns <= most
    assert covered / reruns >= 0.93
