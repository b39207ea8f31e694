"""The statistics behind `report` and `compare`, computed from counts of passes and runs.

SciPy would cost 100 MB to install, so they are written out here. The tests check them against its answers.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import accumulate
from math import ceil, comb, exp, lgamma, sqrt
from operator import mul
from statistics import NormalDist, fmean
from typing import NamedTuple

ALPHA = 0.05  # the significance level
_SHARP_FALL = 0.05 + 1e-9  # the one-sided p of 3/3 to 0/3, with a margin for rounding
_NORMAL = NormalDist()
_Z = _NORMAL.inv_cdf(1 - ALPHA / 2)
_MAX_TRIALS = 10_000
# Dropping the far tails of a distribution is what keeps the exact test quick. It moves no p by as much as the smallest.
_NEGLIGIBLE_CHANCE = 1e-21
_SMALLEST_P = 1e-15

Count = tuple[int, int]  # (passes, runs)
Pair = tuple[Count, Count]  # one scenario's counts in A and in B


class Difference(NamedTuple):
    """A mean change in pass rates, with its 95% interval."""

    mean: float
    low: float
    high: float


class _Margins(NamedTuple):
    """What stays the same however one scenario's runs are dealt to the two sides."""

    runs_a: int
    runs_b: int
    passes: int


class _Distribution(NamedTuple):
    """The chances of consecutive counts, beginning with `fewest`."""

    fewest: int
    chances: tuple[float, ...]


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
    fewest, chances = _hypergeometric(_Margins(runs_a, runs_b, passes_a + passes_b))
    # The margin keeps rounding from separating tables that are equally likely.
    observed = chances[passes_b - fewest] * (1 + 1e-7)
    return sum(chance for chance in chances if chance <= observed) / sum(chances)


@lru_cache(maxsize=1024)
def _hypergeometric(margins: _Margins) -> _Distribution:
    """Return the distribution of B's passes, if one scenario's runs were dealt to the sides at random."""
    runs_a, runs_b, passes = margins

    def log_weight(passes_in_b: int) -> float:
        """Return the log of a table's probability, up to a constant that all the tables share."""
        passes_in_a = passes - passes_in_b
        cells = (passes_in_a, runs_a - passes_in_a, passes_in_b, runs_b - passes_in_b)
        return -sum(lgamma(cell + 1) for cell in cells)

    fewest = max(0, passes - runs_a)
    log_weights = [log_weight(passes_in_b) for passes_in_b in range(fewest, min(runs_b, passes) + 1)]
    likeliest = max(log_weights)
    weights = [exp(weight - likeliest) for weight in log_weights]
    total = sum(weights)
    return _Distribution(fewest, tuple(weight / total for weight in weights))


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
def trials_for_significance(rate_a: float, rate_b: float, level: float) -> int | None:
    """Estimate the trials on each side that Fisher's test needs to reach `level`, if both rates held.

    Returns None if the rates are equal, or if it would take more than `_MAX_TRIALS`.
    """
    if rate_a == rate_b:
        return None
    # Fisher's test is slow on many trials, so the search starts just short of what the normal approximation asks for.
    pooled = (rate_a + rate_b) / 2
    approximate = 2 * pooled * (1 - pooled) * (_NORMAL.inv_cdf(level / 2) / (rate_a - rate_b)) ** 2
    trials = max(2, int(0.95 * approximate))
    while trials <= _MAX_TRIALS:
        # The passes are rounded towards each other, so that a lucky rounding can't promise too few trials.
        fewer_passes = ceil(min(rate_a, rate_b) * trials - 1e-9)
        more_passes = int(max(rate_a, rate_b) * trials + 1e-9)
        if fewer_passes < more_passes and fisher((fewer_passes, trials), (more_passes, trials)) <= level:
            return trials
        trials += 1 + trials // 30  # steps of about 3% keep the search short
    return None


# Many scenarios on two sides


def exact_tails(pairs: Sequence[Pair]) -> tuple[float, float]:
    """Return the chances that B would have so few passes in all, and so many, if the sides didn't differ.

    This is the exact test stratified by scenario (the exact Cochran-Mantel-Haenszel test): each scenario's runs are
    dealt to the sides at random. A scenario whose runs all agree can be dealt in only one way, and so dilutes nothing.
    """
    observed = 0
    scenarios = []
    for (passes_a, runs_a), (passes_b, runs_b) in pairs:
        if 0 < passes_a + passes_b < runs_a + runs_b:
            observed += passes_b
            scenarios.append(_hypergeometric(_Margins(runs_a, runs_b, passes_a + passes_b)))
    return _tails(scenarios, observed)


def sharp_falls(pairs: Sequence[Pair]) -> tuple[list[int], float]:
    """Find the scenarios whose own one-sided p is at most 5%. Returns their positions, and the exact chance of so many.

    A few scenarios that break stand out here, where the noise of flaky ones would drown them in the total of passes.
    """
    positions = []
    scenarios = []
    for position, ((passes_a, runs_a), (passes_b, runs_b)) in enumerate(pairs):
        fewest, chances = _hypergeometric(_Margins(runs_a, runs_b, passes_a + passes_b))
        sharp_tails = [tail for tail in accumulate(chances) if tail <= _SHARP_FALL]
        if sharp_tails:
            scenarios.append(_Distribution(0, (1 - sharp_tails[-1], sharp_tails[-1])))
        if passes_b < fewest + len(sharp_tails):
            positions.append(position)
    _, so_many = _tails(scenarios, len(positions))
    return positions, so_many


def _tails(counts: list[_Distribution], observed: int) -> tuple[float, float]:
    """Return the chances that independent counts add up to at most `observed`, and to at least that."""
    if not counts:
        return 1.0, 1.0
    fewest, chances = _sum_of(tuple(sorted(counts)))
    position = observed - fewest
    so_few = sum(chances[: max(0, position + 1)])
    so_many = sum(chances[max(0, position) :])
    return min(1.0, max(_SMALLEST_P, so_few)), min(1.0, max(_SMALLEST_P, so_many))


@lru_cache(maxsize=4096)
def _sum_of(counts: tuple[_Distribution, ...]) -> _Distribution:
    """Return the distribution of a sum of independent counts. If they are sorted, most halves are in the cache."""
    if len(counts) == 1:
        fewest, chances = counts[0]
    else:
        middle = len(counts) // 2
        fewest, chances = _convolve(_sum_of(counts[:middle]), _sum_of(counts[middle:]))
    kept = [position for position, chance in enumerate(chances) if chance > _NEGLIGIBLE_CHANCE]
    return _Distribution(fewest + kept[0], chances[kept[0] : kept[-1] + 1])


def _convolve(first: _Distribution, second: _Distribution) -> _Distribution:
    """Return the distribution of the sum of two independent counts."""
    width = len(second.chances)
    backwards = second.chances[::-1]
    chances = []
    for end in range(1, len(first.chances) + width):
        from_first = first.chances[max(0, end - width) : end]
        from_second = backwards[max(0, width - end) :]
        chances.append(sum(map(mul, from_first, from_second)))
    return _Distribution(first.fewest + second.fewest, tuple(chances))


def mean_difference(pairs: Sequence[Pair]) -> Difference:
    """Estimate the mean change in the scenarios' pass rates, from A to B.

    The scenarios are taken as fixed, so only their trials vary. The interval is the normal approximation to dealing
    each scenario's runs at random, with a correction for continuity.
    """
    mean = round(fmean(pass_rate(b) - pass_rate(a) for a, b in pairs), 12)
    half_step = fmean(1 / runs_a + 1 / runs_b for (_, runs_a), (_, runs_b) in pairs) / 2
    # The floor keeps runs that all agree from looking like certainty.
    standard_error = max(sqrt(sum(_variance_by_chance(a, b) for a, b in pairs)), half_step) / len(pairs)
    half_width = _Z * standard_error + half_step / len(pairs)
    return Difference(mean, low=max(-1.0, mean - half_width), high=min(1.0, mean + half_width))


def _variance_by_chance(a: Count, b: Count) -> float:
    """Return the variance of one scenario's change, if its runs were dealt to the sides at random."""
    passes_a, runs_a = a
    passes_b, runs_b = b
    passes = passes_a + passes_b
    runs = runs_a + runs_b
    return passes * (runs - passes) / (runs_a * runs_b * (runs - 1))
