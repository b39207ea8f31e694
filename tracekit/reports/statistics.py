"""The statistics behind reports. SciPy would cost 100 MB to install; the tests hold these to its answers."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from math import ceil, comb, exp, lgamma, log, sqrt
from statistics import NormalDist, fmean, stdev
from typing import NamedTuple

ALPHA = 0.05
_NORMAL = NormalDist()
_Z = _NORMAL.inv_cdf(1 - ALPHA / 2)
_MOST_TRIALS = 10_000

Count = tuple[int, int]  # passes, and runs


class Difference(NamedTuple):
    mean: float
    low: float
    high: float
    p: float


def wilson(passed: int, runs: int) -> tuple[float, float]:
    """The 95% interval of a pass rate."""
    if not runs:
        return 0.0, 1.0
    centre = (passed + _Z**2 / 2) / (runs + _Z**2)
    half = _Z * sqrt(passed * (runs - passed) / runs + _Z**2 / 4) / (runs + _Z**2)
    return centre - half if passed else 0.0, centre + half if passed < runs else 1.0


def pass_hat(scenarios: Iterable[Count], k: int) -> float:
    """The chance that k trials all pass: unbiased, and averaged over the scenarios that have as many."""
    alike = Counter(count for count in scenarios if count[1] >= k)
    return sum(comb(passed, k) / comb(runs, k) * times for (passed, runs), times in alike.items()) / alike.total()


def pass_at(scenarios: Iterable[Count], k: int) -> float:
    """The chance that at least one of k trials passes."""
    return 1 - pass_hat(((runs - passed, runs) for passed, runs in scenarios), k)


@lru_cache(maxsize=4096)
def fisher(a: Count, b: Count) -> float:
    """The two-sided p of Fisher's exact test."""
    passes = a[0] + b[0]

    def log_ways(in_a: int) -> float:
        return -sum(lgamma(cell + 1) for cell in (in_a, a[1] - in_a, passes - in_a, b[1] - passes + in_a))

    tables = [log_ways(in_a) for in_a in range(max(0, passes - b[1]), min(a[1], passes) + 1)]
    # The margin keeps rounding from parting tables that are equally likely.
    likeliest, seen = max(tables), log_ways(a[0]) + 1e-7
    return sum(exp(one - likeliest) for one in tables if one <= seen) / sum(exp(one - likeliest) for one in tables)


def holm(ps: Sequence[float]) -> list[float]:
    """Each p, corrected for there being so many."""
    corrected, highest = [1.0] * len(ps), 0.0
    for rank, position in enumerate(sorted(range(len(ps)), key=ps.__getitem__)):
        corrected[position] = highest = min(1.0, max(highest, (len(ps) - rank) * ps[position]))
    return corrected


@lru_cache(maxsize=4096)
def trials_to_tell(rate_a: float, rate_b: float, level: float) -> int | None:
    """About how many trials a side Fisher's test needs to reach `level`, if both rates held. None if far too many."""
    trials = 2
    while rate_a != rate_b and trials <= _MOST_TRIALS:
        # Rounded towards each other, so that a lucky rounding can't promise too few.
        lower, higher = ceil(min(rate_a, rate_b) * trials - 1e-9), int(max(rate_a, rate_b) * trials + 1e-9)
        if lower < higher and fisher((lower, trials), (higher, trials)) <= level:
            return trials
        trials += 1 + trials // 30
    return None


def paired(pairs: Sequence[tuple[Count, Count]]) -> Difference:
    """The mean change in the scenarios' pass rates, with its 95% interval and two-sided p.

    It is the paired t test, but never surer than the trials allow. Alone, that test sees no variance where
    two scenarios each lose one run, and is certain.
    """
    changes = [b[0] / b[1] - a[0] / a[1] for a, b in pairs]
    mean, count = round(fmean(changes), 12), len(pairs)
    # What dealing each scenario's runs to the sides at random would give, with a correction for continuity.
    step = fmean(1 / a[1] + 1 / b[1] for a, b in pairs) / 2
    error = max(sqrt(sum(_variance_by_chance(a, b) for a, b in pairs)), step) / count
    p = 2 * _NORMAL.cdf(-max(0.0, abs(mean) - step / count) / error)
    half = _Z * error + step / count
    if count > 1 and (error := stdev(changes) / sqrt(count)) > 1e-12:
        p, half = max(p, t_tails(mean / error, count - 1)), max(half, t_critical(count - 1) * error)
    return Difference(mean, max(-1.0, mean - half), min(1.0, mean + half), p)


def _variance_by_chance(a: Count, b: Count) -> float:
    passes, runs = a[0] + b[0], a[1] + b[1]
    return passes * (runs - passes) / (a[1] * b[1] * (runs - 1))


def t_tails(t: float, freedom: int) -> float:
    """The chance that Student's t is further from zero than this."""
    return _beta_share(freedom / (freedom + t * t), freedom / 2, 0.5)


@lru_cache
def t_critical(freedom: int) -> float:
    low, high = _Z, 13.0  # it is 12.7 with one degree of freedom, and falls from there
    while high - low > 1e-10:
        middle = (low + high) / 2
        low, high = (middle, high) if t_tails(middle, freedom) > ALPHA else (low, middle)
    return high


def _beta_share(x: float, a: float, b: float) -> float:
    """The regularised incomplete beta function, by its hypergeometric series, on the side where that is quick."""
    if not 0 < x < 1:
        return x
    if x > (a + 1) / (a + b + 2):
        return 1 - _beta_share(1 - x, b, a)
    total, term, n = 1.0, 1.0, 0
    while term > total * 1e-16:
        term *= x * (a + b + n) / (a + 1 + n)
        total, n = total + term, n + 1
    return total / a * exp(a * log(x) + b * log(1 - x) + lgamma(a + b) - lgamma(a) - lgamma(b))
