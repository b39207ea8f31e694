"""The scenarios that changed between A and B, each with a run from both sides that shows how."""

from typing import NamedTuple

from tracekit.core.scores import is_same_score
from tracekit.core.transcript import Transcript
from tracekit.grading.grading import Grading
from tracekit.grading.results import RunResult
from tracekit.index.catalog import Catalog
from tracekit.reports.compare.pairing import Stratum
from tracekit.reports.compare.scores import score_move


class ChangedCase(NamedTuple):
    """A scenario whose pass rate or mean score moved. If it fell, the runs are A's best and B's worst."""

    stratum: Stratum
    a: RunResult
    b: RunResult


class Dialogue(NamedTuple):
    """What a run was first asked, and its reply."""

    question: str
    reply: str


def changed_cases(strata: list[Stratum], *, with_scores: bool) -> list[ChangedCase]:
    """List the scenarios that changed: first those that fell, and in each direction the greatest move first."""
    moves = []
    for stratum in strata:
        move = _move(stratum, with_scores)
        if any(move):
            moves.append((move, stratum))

    def rank(entry: tuple[tuple[float, ...], Stratum]) -> tuple[object, ...]:
        move, _ = entry
        return _is_rise(move), *(-abs(part) for part in move)

    cases = []
    for move, stratum in sorted(moves, key=rank):
        pick_a, pick_b = (min, max) if _is_rise(move) else (max, min)
        cases.append(
            ChangedCase(stratum, pick_a(stratum.a.covered, key=_quality), pick_b(stratum.b.covered, key=_quality))
        )
    return cases


def _move(stratum: Stratum, with_scores: bool) -> tuple[float, ...]:
    """Return how much better B did: in its share of passes, in its share of failures, and in its score."""
    score = score_move(stratum) if with_scores else None
    return (
        stratum.b.pass_rate - stratum.a.pass_rate,
        _fail_rate(stratum.a) - _fail_rate(stratum.b),
        0 if score is None or is_same_score(score, 0) else score,
    )


def _fail_rate(side: Grading) -> float:
    return side.failed / side.total


def _is_rise(move: tuple[float, ...]) -> bool:
    """Whether B did better, going by the first of the three figures that changed."""
    return next(part for part in move if part) > 0


def _quality(result: RunResult) -> tuple[bool, bool, float]:
    """Make a sort key by which better runs come later: failed, then undecided, then passed, and then by score."""
    return result.verdict == "pass", result.verdict != "fail", result.score or 0


def read_replies(cases: list[ChangedCase], catalog: Catalog) -> dict[str, Dialogue]:
    """Read the question and the reply of the cases' runs. Returns them by run id."""
    runs = catalog.in_order(result.run for case in cases for result in (case.a, case.b))
    return {
        transcript.run.id: Dialogue(_question(transcript), transcript.reply.strip())
        for transcript in catalog.transcripts(runs)
    }


def _question(transcript: Transcript) -> str:
    asked = [message.text for message in transcript.prompt if message.role == "user"]
    return asked[-1].strip() if asked else ""
