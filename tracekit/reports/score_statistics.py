"""The statistics of scores. As for pass rates, the scenarios are taken as fixed, so only their trials vary."""

from collections.abc import Sequence
from math import fsum, sqrt
from statistics import NormalDist, fmean
from typing import NamedTuple

from tracekit.core.scores import ROUNDING_ERROR
from tracekit.reports.statistics import ALPHA

_NORMAL = NormalDist()
_Z = _NORMAL.inv_cdf(1 - ALPHA / 2)

ScorePair = tuple[Sequence[float], Sequence[float]]  # one scenario's scores in A and in B


class MeanScore(NamedTuple):
    """The mean of some runs' scores, with its 95% interval."""

    mean: float
    low: float
    high: float
    runs: int


class ScoreDifference(NamedTuple):
    """B's mean score less A's, as the mean over scenarios, with its 95% interval and its two-sided p."""

    mean: float
    low: float
    high: float
    p: float


def mean_with_interval(scores: Sequence[float]) -> MeanScore:
    """Average some scores. The interval is Agresti and Coull's, which adds about two scores of 0 and two of 1.

    Those keep a few runs that happen to agree from looking like certainty, as they would in a t interval.
    """
    added = _Z**2 / 2
    count = len(scores) + 2 * added
    centre = (fsum(scores) + added) / count
    squares = _squared_distances(scores, centre) + added * _squared_distances([0, 1], centre)
    half_width = _Z * sqrt(squares) / count
    return MeanScore(fmean(scores), max(0.0, centre - half_width), min(1.0, centre + half_width), len(scores))


def score_difference(pairs: Sequence[ScorePair]) -> ScoreDifference:
    """Estimate the mean change in the scenarios' scores.

    This is the normal approximation to dealing each scenario's runs to the sides at random, with a correction for
    continuity. With one trial on each side, it is the test of paired differences by their signs and sizes.
    """
    total = round(fsum(fmean(b) - fmean(a) for a, b in pairs), 12)
    half_steps = [_half_step(a, b) for a, b in pairs]
    half_steps = [step for step in half_steps if step > ROUNDING_ERROR]
    if half_steps:
        correction = fmean(half_steps)
        deviation = sqrt(fsum(_variance_by_chance(a, b) for a, b in pairs))
    else:
        # No score differs from another, which isn't certainty: allow for one run that went from 0 to 1.
        correction = deviation = fmean(1 / len(a) + 1 / len(b) for a, b in pairs) / 2
    p = min(1.0, 2 * _NORMAL.cdf((correction - abs(total)) / deviation))
    mean = total / len(pairs)
    half_width = (_Z * deviation + correction) / len(pairs)
    return ScoreDifference(mean, max(-1.0, mean - half_width), min(1.0, mean + half_width), p)


def _half_step(a: Sequence[float], b: Sequence[float]) -> float:
    """Return half of the most that one scenario's change can move if two of its runs swap sides."""
    scores = [*a, *b]
    return (max(scores) - min(scores)) * (1 / len(a) + 1 / len(b)) / 2


def _variance_by_chance(a: Sequence[float], b: Sequence[float]) -> float:
    scores = [*a, *b]
    return _squared_distances(scores, fmean(scores)) * len(scores) / (len(a) * len(b) * (len(scores) - 1))


def _squared_distances(scores: Sequence[float], centre: float) -> float:
    return fsum((score - centre) ** 2 for score in scores)
