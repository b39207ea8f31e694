"""The change in scores between A and B. It is shown beside that in pass rates, and sets no exit status."""

from statistics import fmean
from typing import NamedTuple

from tracekit.reports.compare.pairing import Stratum
from tracekit.reports.compare.significance import Change
from tracekit.reports.results import scores_of
from tracekit.reports.score_statistics import score_difference
from tracekit.reports.statistics import ALPHA


class ScoreChange(NamedTuple):
    """The test of whether the mean score changed, over the scenarios that have a score on both sides.

    The fields are the keys of its JSON.
    """

    a: float  # each scenario has the same weight in the two means
    b: float
    difference: float
    low: float  # the 95% interval of the difference
    high: float
    p: float  # two-sided
    change: Change
    scenarios: int
    unscored: int  # the runs that have no score, on both sides together


def score_change(strata: list[Stratum]) -> ScoreChange | None:
    """Compare the scores of some scenarios. Returns None if none has a score on both sides."""
    all_pairs = [(scores_of(stratum.a), scores_of(stratum.b)) for stratum in strata]
    pairs = [(a, b) for a, b in all_pairs if a and b]
    if not pairs:
        return None
    difference = score_difference(pairs)
    change: Change = "none"
    if difference.p <= ALPHA:
        change = "worse" if difference.mean < 0 else "better"
    runs = sum(stratum.a.total + stratum.b.total for stratum in strata)
    return ScoreChange(
        a=fmean(fmean(a) for a, _ in pairs),
        b=fmean(fmean(b) for _, b in pairs),
        difference=difference.mean,
        low=difference.low,
        high=difference.high,
        p=difference.p,
        change=change,
        scenarios=len({stratum.subject.scenario for stratum, pair in zip(strata, all_pairs, strict=True) if all(pair)}),
        unscored=runs - sum(len(a) + len(b) for a, b in all_pairs),
    )


def score_move(stratum: Stratum) -> float | None:
    """Return B's mean score in one scenario less A's. Returns None if a side has no score."""
    a = scores_of(stratum.a)
    b = scores_of(stratum.b)
    return fmean(b) - fmean(a) if a and b else None
