"""What a check concludes, and what a command does."""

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
# A command's exit status.
FINE, FAILED, MISTAKE, INCONCLUSIVE = 0, 1, 2, 3


class Outcome(Struct, array_like=True, gc=False, omit_defaults=True):
    """A verdict with its reason, and the positions in `Transcript.messages` that it rests on."""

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
