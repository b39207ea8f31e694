"""Verdicts, the outcome of a check, and the exit statuses of commands."""

from collections.abc import Container
from typing import Literal

from msgspec import Struct

Verdict = Literal["pass", "fail", "unknown", "error"]

WORST_FIRST: tuple[Verdict, ...] = ("fail", "error", "unknown", "pass")
UNGRADED = "ungraded"
# What --verdict takes.
VERDICT_WORDS = (*WORST_FIRST, UNGRADED)
# Shown beside every verdict, so that none is told by colour alone. None is an ungraded run.
SIGNS = {"pass": "✓", "fail": "✗", "unknown": "?", "error": "!", None: "·"}
# What a check does, as in "as written, it passes".
VERBS = {"pass": "passes", "fail": "fails", "unknown": "is unknown", "error": "breaks"}
# A command's exit status.
FINE = 0
FAILED = 1
MISTAKE = 2  # the command line, a grader or an input file is wrong
INCONCLUSIVE = 3
CRASHED = 70  # a fault of tracekit's own, which must never be taken for a failed check


class Outcome(Struct, array_like=True, gc=False, omit_defaults=True):
    """What a check concludes: a verdict, its reason, and the positions in `Transcript.messages` that it rests on."""

    verdict: Verdict
    reason: str = ""
    evidence: tuple[int, ...] = ()
    # It rests on something not having happened, which an incomplete run can't show.
    from_absence: bool = False
    mode: str | None = None  # of a failure, where it isn't the check's own


def worst(verdicts: Container[Verdict]) -> Verdict:
    for verdict in WORST_FIRST:
        if verdict in verdicts:
            return verdict
    return "pass"
