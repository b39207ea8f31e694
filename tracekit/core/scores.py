"""Scores, which say from 0 to 1 how well a check or a run did."""

from collections.abc import Iterable
from math import fsum

from tracekit.core.verdicts import Verdict

# Scores that are closer than this are the same. In floating point, 0.7 + 0.1 is less than 0.8.
ROUNDING_ERROR = 1e-9


def check_score(verdict: Verdict, own_score: float | None) -> float | None:
    """Return the score that a check gave, or else 1 for a pass and 0 for a failure. An undecided check has none."""
    if verdict not in ("pass", "fail"):
        return None
    if own_score is not None:
        return own_score
    return 1.0 if verdict == "pass" else 0.0


def run_score(weighted_scores: Iterable[tuple[float | None, float]]) -> float | None:
    """Average the scores of a run's checks, each with its weight. Returns None if one that counts is missing."""
    products = []
    weights = []
    for score, weight in weighted_scores:
        if weight == 0:
            continue
        if score is None:
            return None
        products.append(score * weight)
        weights.append(weight)
    return fsum(products) / fsum(weights) if weights else None


def is_same_score(first: float | None, second: float | None) -> bool:
    if first is None or second is None:
        return first is second
    return abs(first - second) < ROUNDING_ERROR


def score_text(score: float | None) -> str:
    """Write a score to three places. Only a full score reads as 1, and only a score of nothing as 0."""
    if score is None:
        return "no score"
    if ROUNDING_ERROR < score < 1 - ROUNDING_ERROR:
        score = min(max(score, 0.001), 0.999)
    return f"{score:.3f}"


def labelled_score(score: float | None) -> str:
    return score_text(score) if score is None else f"score {score_text(score)}"
