"""Verdicts, the outcome of a check, and the exit statuses of commands."""

import re
from collections.abc import Container
from typing import Literal

from msgspec import Struct

from tracekit.core.text import clip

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

# A key that names a field, such as `line2`. Any other is taken for data, such as an id or a file's name.
FIELD_NAME = re.compile(r"[^\W\d](?:[^\W\d]|-)*(?:(?<=[a-z_])(?:[0-9]{1,2}|256)(?:_[^\W\d]+)?)?")
# A step into a value: a list position, a key in quotes, or a key after a dot.
_STEP = re.compile(r'\[(?:[0-9]+|"(?:[^"\\]|\\.)*")\]|\.([^.\[]+)')
_LAST_POSITIONS = re.compile(r"(?:\[[0-9]+\])+$")
_MAX_CAUSE_CHARS = 200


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

    # Only a user's function may leave this out, and then its score decides.
    verdict: Verdict = None  # type: ignore[assignment]
    reason: str = ""
    evidence: tuple[int, ...] = ()
    # It rests on something not having happened, which an incomplete run can't show.
    from_absence: bool = False
    mode: str | None = None  # of a failure, where it isn't the check's own
    difference: Difference | None = None  # of a failure; of several, the one that best explains it
    score: float | None = None  # from 0 to 1, where a user's function gave one


def cause_of(outcome: Outcome, check_name: str) -> str | None:
    """Label a failure, alike for all runs that went wrong in the same way. Any other outcome has no cause."""
    if outcome.verdict != "fail":
        return None
    difference = outcome.difference
    if difference is None:
        return f"{check_name}: failed"
    cause = f"{difference.subject or check_name}: {difference.problem}"
    if difference.field:
        cause += f" {_without_data(difference.field)}"
    return clip(cause, _MAX_CAUSE_CHARS)  # a model can put anything in a tool's name


def _without_data(field: str) -> str:
    """Write `[]` for the positions and ids in a field. A wrong item of a list counts as the list being wrong."""
    field = _LAST_POSITIONS.sub("", field)
    return _STEP.sub(lambda step: step[0] if FIELD_NAME.fullmatch(step[1] or "") else "[]", field)


def worst(verdicts: Container[Verdict]) -> Verdict:
    for verdict in WORST_FIRST:
        if verdict in verdicts:
            return verdict
    return "pass"
