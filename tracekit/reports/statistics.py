"""The statistics behind `report` and `compare`, computed from counts of passes and runs.

SciPy would cost 100 MB to install, so they are written out here. The tests check them against its answers.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from math import ceil, comb, exp, lgamma, log, sqrt
from statistics import NormalDist, fmean, stdev
from typing import NamedTuple

ALPHA = 0.05  # the significance level
_NORMAL = NormalDist()
_Z = _NORMAL.inv_cdf(1 - ALPHA / 2)
_MAX_TRIALS = 10_000

Count = tuple[int, int]  # (passes, runs)


class Difference(NamedTuple):
    """A mean change in pass rates, with its 95% interval and its two-sided p."""

    mean: float
    low: float
    high: float
    p: float


# One set of runs


def pass_rate(count: Count) -> float:
    passes, runs = count
    return passes / runs if runs else 0.0


def wilson(passes: int, runs: int) -> tuple[float, float]:
    """Return the 95% Wilson interval of a pass rate."""
    if not runs:
        return 0.0, 1.0
    centre = (passes + _Z**2 / 2) / (runs + _Z**2)
    half_width = _Z * sqrt(passes * (runs - passes) / runs + _Z**2 / 4) / (runs + _Z**2)
    low = centre - half_width if passes else 0.0
    high = centre + half_width if passes < runs else 1.0
    return low, high


def pass_hat(scenarios: Iterable[Count], k: int) -> float:
    """Estimate pass^k, the chance that k trials all pass.

    The estimate is unbiased, and is averaged over the scenarios that have at least k trials.
    """
    scenarios_by_count = Counter((passes, runs) for passes, runs in scenarios if runs >= k)
    chances = (comb(passes, k) / comb(runs, k) * times for (passes, runs), times in scenarios_by_count.items())
    return sum(chances) / scenarios_by_count.total()


def pass_at(scenarios: Iterable[Count], k: int) -> float:
    """Estimate pass@k, the chance that at least one of k trials passes."""
    return 1 - pass_hat(((runs - passes, runs) for passes, runs in scenarios), k)


# One scenario on two sides


@lru_cache(maxsize=4096)
def fisher(a: Count, b: Count) -> float:
    """Return the two-sided p of Fisher's exact test."""
    passes_a, runs_a = a
    passes_b, runs_b = b
    passes = passes_a + passes_b

    def log_weight(passes_in_a: int) -> float:
        """Return the log of a table's probability, up to a constant that all the tables share."""
        passes_in_b = passes - passes_in_a
        cells = (passes_in_a, runs_a - passes_in_a, passes_in_b, runs_b - passes_in_b)
        return -sum(lgamma(cell + 1) for cell in cells)

    possible_passes_in_a = range(max(0, passes - runs_b), min(runs_a, passes) + 1)
    tables = [log_weight(passes_in_a) for passes_in_a in possible_passes_in_a]
    likeliest = max(tables)
    # The margin keeps rounding from separating tables that are equally likely.
    observed = log_weight(passes_a) + 1e-7
    as_extreme = sum(exp(table - likeliest) for table in tables if table <= observed)
    return as_extreme / sum(exp(table - likeliest) for table in tables)


def holm(p_values: Sequence[float]) -> list[float]:
    """Correct each p for the number of tests, by Holm's method. The order is kept."""
    corrected = [1.0] * len(p_values)
    highest = 0.0
    smallest_first = sorted(range(len(p_values)), key=lambda position: p_values[position])
    for rank, position in enumerate(smallest_first):
        highest = min(1.0, max(highest, (len(p_values) - rank) * p_values[position]))
        corrected[position] = highest
    return corrected


@lru_cache(maxsize=4096)
def trials_to_tell(rate_a: float, rate_b: float, level: float) -> int | None:
    """Estimate the trials on each side that Fisher's test needs to reach `level`, if both rates held.

    Returns None if the rates are equal, or if it would take more than `_MAX_TRIALS`.
    """
    trials = 2
    while rate_a != rate_b and trials <= _MAX_TRIALS:
        # The passes are rounded towards each other, so that a lucky rounding can't promise too few trials.
        fewer_passes = ceil(min(rate_a, rate_b) * trials - 1e-9)
        more_passes = int(max(rate_a, rate_b) * trials + 1e-9)
        if fewer_passes < more_passes and fisher((fewer_passes, trials), (more_passes, trials)) <= level:
            return trials
        trials += 1 + trials // 30  # steps of about 3% keep the search short
    return None


# Many scenarios on two sides


def paired(pairs: Sequence[tuple[Count, Count]]) -> Difference:
    """Test the mean change in the scenarios' pass rates, from the first count of each pair to the second.

    It is the paired t test, but never surer than the number of trials allows. The t test alone sees no variance where
    two scenarios each lose one run, and so is certain.
    """
    changes = [pass_rate(b) - pass_rate(a) for a, b in pairs]
    mean = round(fmean(changes), 12)
    p, half_width = _permutation_test(pairs, mean)

    if len(pairs) > 1:
        standard_error = stdev(changes) / sqrt(len(pairs))
        if standard_error > 1e-12:
            freedom = len(pairs) - 1
            p = max(p, t_tails(mean / standard_error, freedom))
            half_width = max(half_width, t_critical(freedom) * standard_error)
    return Difference(mean, low=max(-1.0, mean - half_width), high=min(1.0, mean + half_width), p=p)


def _permutation_test(pairs: Sequence[tuple[Count, Count]], mean: float) -> tuple[float, float]:
    """Test a mean change against dealing each scenario's runs to the sides at random.

    Returns p and half the width of the 95% interval, by the normal approximation with a correction for continuity.
    """
    half_step = fmean(1 / runs_a + 1 / runs_b for (_, runs_a), (_, runs_b) in pairs) / 2
    continuity = half_step / len(pairs)
    standard_error = max(sqrt(sum(_variance_by_chance(a, b) for a, b in pairs)), half_step) / len(pairs)
    p = 2 * _NORMAL.cdf(-max(0.0, abs(mean) - continuity) / standard_error)
    return p, _Z * standard_error + continuity


def _variance_by_chance(a: Count, b: Count) -> float:
    """Return the variance of one scenario's change, if its runs were dealt to the sides at random."""
    passes_a, runs_a = a
    passes_b, runs_b = b
    passes = passes_a + passes_b
    runs = runs_a + runs_b
    return passes * (runs - passes) / (runs_a * runs_b * (runs - 1))


# Student's t distribution


def t_tails(t: float, freedom: int) -> float:
    """Return the chance that Student's t is further from zero than `t`."""
    return _incomplete_beta(freedom / (freedom + t * t), freedom / 2, 0.5)


@lru_cache
def t_critical(freedom: int) -> float:
    """Find, by bisection, the t whose two tails add up to `ALPHA`."""
    low = _Z
    high = 13.0  # it is 12.7 with one degree of freedom, and falls from there
    while high - low > 1e-10:
        middle = (low + high) / 2
        if t_tails(middle, freedom) > ALPHA:
            low = middle
        else:
            high = middle
    return high


def _incomplete_beta(x: float, a: float, b: float) -> float:
    """Compute the regularised incomplete beta function by its hypergeometric series."""
    if not 0 < x < 1:
        return x
    if x > (a + 1) / (a + b + 2):  # the series converges quickly only on the other side
        return 1 - _incomplete_beta(1 - x, b, a)
    total = 1.0
    term = 1.0
    n = 0
    while term > total * 1e-16:
        term *= x * (a + b + n) / (a + 1 + n)
        total += term
        n += 1
    return total / a * exp(a * log(x) + b * log(1 - x) + lgamma(a + b) - lgamma(a) - lgamma(b))
