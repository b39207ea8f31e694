"""Tests of the statistics, against SciPy and by enumeration."""

import subprocess
import sys
from itertools import combinations, product
from random import Random
from statistics import fmean

import numpy as np
import pytest
from scipy import stats

from tracekit.reports import statistics

COUNTS = [(passed, runs) for runs in (1, 3, 12) for passed in range(runs + 1)] + [(218, 237), (4900, 10_000)]


def test_fisher_agrees_with_scipy():
    assert statistics.fisher((5, 12), (7, 12)) == pytest.approx(0.684, abs=5e-4)
    for a, b in [*product(COUNTS[:-1], COUNTS[::2]), ((4900, 10_000), (5100, 10_000))]:
        expected = stats.fisher_exact([[a[0], a[1] - a[0]], [b[0], b[1] - b[0]]]).pvalue
        assert statistics.fisher(a, b) == pytest.approx(expected, rel=1e-6), (a, b)


def test_wilson_agrees_with_scipy():
    for count in COUNTS:
        assert statistics.wilson(*count) == pytest.approx(stats.binomtest(*count).proportion_ci(method="wilson"))


@pytest.mark.parametrize("seed", range(20))
def test_the_exact_test_counts_every_way_of_dealing_the_runs(seed):
    random = Random(seed)
    sizes = [(random.randint(1, 3), random.randint(1, 3)) for _ in range(3)]
    pairs = [((random.randint(0, a), a), (random.randint(0, b), b)) for a, b in sizes]
    deals = []
    for (passes_a, runs_a), (passes_b, runs_b) in pairs:
        runs = [position < passes_a + passes_b for position in range(runs_a + runs_b)]
        deals.append([sum(in_b) for in_b in combinations(runs, runs_b)])
    totals = [sum(deal) for deal in product(*deals)]
    observed = sum(passes for _, (passes, _) in pairs)
    expected = fmean(total <= observed for total in totals), fmean(total >= observed for total in totals)
    assert statistics.exact_tails(pairs) == pytest.approx(expected)


def test_the_chance_of_so_many_sharp_falls_is_binomial_where_the_scenarios_are_alike():
    fell = ((3, 3), (0, 3))
    could_have_fallen = ((1, 3), (2, 3))
    could_not = ((3, 3), (1, 3))
    positions, p = statistics.sharp_falls([could_not, fell, fell, *[could_have_fallen] * 5])
    assert (positions, p) == ([1, 2], pytest.approx(stats.binom.sf(1, 7, 1 / 20)))


@pytest.mark.parametrize(("scenarios", "trials"), [(5000, 3), (6, 3000)])
def test_the_exact_test_agrees_with_scipy_on_large_suites(scenarios, trials):
    random = np.random.default_rng(1)
    rates = random.uniform(0.1, 0.9, scenarios)
    passes = list(
        zip(random.binomial(trials, rates).tolist(), random.binomial(trials, rates - 0.02).tolist(), strict=True)
    )
    chances_by_total = {
        total: stats.hypergeom.pmf(range(trials + 1), 2 * trials, total, trials) for total in set(map(sum, passes))
    }
    chances = [1.0]
    for a, b in passes:
        chances = np.convolve(chances, chances_by_total[a + b])
    observed = sum(b for _, b in passes)
    expected = chances[: observed + 1].sum(), chances[observed:].sum()
    tails = statistics.exact_tails([((a, trials), (b, trials)) for a, b in passes])
    assert tails == pytest.approx(expected, rel=1e-6, abs=1e-15)


def test_a_total_far_beyond_chance_gets_the_smallest_p():
    assert statistics.exact_tails([((3, 3), (0, 3))] * 5000) == pytest.approx((1e-15, 1), rel=1e-9, abs=0)
    assert statistics.exact_tails([((0, 3), (3, 3))] * 5000) == pytest.approx((1, 1e-15), rel=1e-9, abs=0)


@pytest.mark.parametrize("pair", [((3, 3), (2, 3)), ((1, 1), (0, 1)), ((10, 20), (9, 20)), ((3, 3), (3, 3))])
def test_a_few_scenarios_that_move_alike_prove_nothing(pair):
    difference = statistics.mean_difference([pair] * 3)
    assert min(statistics.exact_tails([pair] * 3)) > 0.1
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
    assert statistics.trials_for_significance(1, 0, 0.05) == 4
    assert stats.fisher_exact([[4, 0], [0, 4]]).pvalue < 0.05 < stats.fisher_exact([[3, 0], [0, 3]]).pvalue
    assert statistics.trials_for_significance(0.5, 0.5001, 0.05) is None


def test_scipy_is_not_needed_to_run():
    source = "import sys, tracekit.reports.formats.markdown; sys.exit('scipy' in sys.modules or 'numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", source]).returncode == 0
