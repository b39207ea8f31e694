"""Verdicts, the outcome of a check, and the exit statuses of commands."""

import re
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

# A list position or a key in quotes, which may differ from run to run.
_SUBSCRIPT = re.compile(r'\[(?:[0-9]+|"(?:[^"\\]|\\.)*")\]')


class Difference(Struct, frozen=True, array_like=True, gc=False, omit_defaults=True):
    """How a run differs from what a check expected. `subject` and `problem` hold none of the run's values."""

    subject: str  # what differs, such as a tool or "reply"; empty where only the check's name can say
    problem: str  # how, such as "wrong" or "not called"
    field: str = ""  # where, such as "payment_methods[0].amount"
    # The two values, as a reason shows them.
    actual: str = ""
    expected: str = ""


class Outcome(Struct, array_like=True, gc=False, omit_defaults=True):
    """What a check concludes: a verdict, its reason, and the positions in `Transcript.messages` that it rests on."""

    verdict: Verdict
    reason: str = ""
    evidence: tuple[int, ...] = ()
    # It rests on something not having happened, which an incomplete run can't show.
    from_absence: bool = False
    mode: str | None = None  # of a failure, where it isn't the check's own
    difference: Difference | None = None  # of a failure; of several, the one that best explains it


def cause_of(outcome: Outcome, check_name: str) -> str | None:
    """Label a failure, alike for all runs that went wrong in the same way. Any other outcome has no cause."""
    if outcome.verdict != "fail":
        return None
    difference = outcome.difference
    if difference is None:
        return f"{check_name}: failed"
    cause = f"{difference.subject or check_name}: {difference.problem}"
    return f"{cause} {_SUBSCRIPT.sub('[]', difference.field)}" if difference.field else cause


def worst(verdicts: Container[Verdict]) -> Verdict:
    for verdict in WORST_FIRST:
        if verdict in verdicts:
            return verdict
    return "pass"
