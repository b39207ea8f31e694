"""What a family of checks provides."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from tracekit.checks.answers import Judgements
from tracekit.checks.shapes import Shape
from tracekit.checks.user_code import UserCode
from tracekit.core.transcript import Transcript
from tracekit.core.verdicts import Outcome

# The failure modes, in their default order. A failed run gets the first among its failed checks' modes.
MODES = (
    MALFORMED := "malformed output",
    HALLUCINATED := "hallucinated tool",
    FORBIDDEN := "permission violation",
    DEPENDENCY := "dependency violation",
    WRONG_CALL := "missing or wrong call",
    SIDE_EFFECT := "wrong side effect",
    WRONG_STATUS := "wrong final status",
    WRONG_ANSWER := "wrong answer",
    REPEATED := "repeated call",
    WRONG_PROMPT := "wrong prompt",
    OVER_BUDGET := "over budget",
)

Reads = Literal["calls", "reply", "prompt", "figures", "facts", "anything"]
# The faults that `audit` puts into a run, to see whether the checks notice.
Fault = Literal["stall", "other_reply", "no_calls"]


class Context(NamedTuple):
    """What lies outside a check's own text."""

    folder: str  # of its grader file, within the graders
    code: UserCode
    judgements: Judgements


class Kind(NamedTuple):
    name: str
    run: Callable[[Transcript, Any], Outcome]
    shape: Shape
    mode: str
    reads: Reads
    summary: str
    # Turns the argument into what `run` takes, and gives whatever else the verdict depends on.
    bind: Callable[[Any, Context], tuple[Any, str]] | None = None
    notices: Fault | None = None
    tool_names: Callable[[Any], list[str]] | None = None
    asks_for_silence: Callable[[Any, bool], bool] | None = None
    is_time_limit: bool = False
    asks_judge: bool = False


CheckFunction = Callable[[Transcript, Any], Outcome]


def family(reads: Reads) -> tuple[dict[str, Kind], Callable[..., Callable[[CheckFunction], CheckFunction]]]:
    """A module's kinds, and the decorator that adds a function to them under its own name."""
    kinds: dict[str, Kind] = {}

    def check(shape: Shape, mode: str, *other_names: str, **declared: Any) -> Callable[[CheckFunction], CheckFunction]:
        def add(function: CheckFunction) -> CheckFunction:
            for name in (function.__name__, *other_names):
                kinds[name] = Kind(name, function, shape, mode, reads, function.__doc__ or "", **declared)
            return function

        return add

    return kinds, check


def saw(holds: bool, reason: str, evidence: tuple[int, ...] = ()) -> Outcome:
    """A verdict that rests on something that is in the run."""
    return Outcome("pass" if holds else "fail", reason, evidence)


def saw_none(holds: bool, reason: str, evidence: tuple[int, ...] = ()) -> Outcome:
    """A verdict that rests on something not being there, which is `unknown` if the run is incomplete."""
    return Outcome("pass" if holds else "fail", reason, evidence, True)


def looked_at(transcript: Transcript) -> tuple[int, ...]:
    """Evidence for an absence among calls: the responses that made some, or else the last one."""
    rounds = transcript.rounds
    return tuple([one.message for one in rounds if one.calls] or [one.message for one in rounds[-1:]])
