"""A kind of check is a function of a transcript and an argument. This module has what is needed to write one.

    @check(COUNT, reads="figures", mode=OVER_BUDGET, problem="too many turns")
    def max_turns(run: Transcript, limit: int) -> Outcome:
        '''At most this many turns.'''
        if run.turns > limit:
            return from_evidence("fail", f"{run.turns} turns > {limit}", last_response(run))
        return from_absence("pass", f"{run.turns} turns ≤ {limit}", last_response(run))

The function's docstring is the check's description in the JSON Schema. If the run doesn't show what the function
needs, it raises `MissingEvidence`, and the verdict is `unknown`.
"""

from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple

from tracekit.checks.answers import Judgements
from tracekit.checks.shapes import Shape
from tracekit.checks.user_python.loading import UserCode
from tracekit.core.gaps import Hidden
from tracekit.core.transcript import Transcript
from tracekit.core.verdicts import Difference, Outcome

MALFORMED_OUTPUT = "malformed output"
HALLUCINATED_TOOL = "hallucinated tool"
PERMISSION_VIOLATION = "permission violation"
DEPENDENCY_VIOLATION = "dependency violation"
WRONG_CALL = "missing or wrong call"
WRONG_SIDE_EFFECT = "wrong side effect"
WRONG_STATUS = "wrong final status"
WRONG_ANSWER = "wrong answer"
REPEATED_CALL = "repeated call"
WRONG_PROMPT = "wrong prompt"
OVER_BUDGET = "over budget"

# The failure modes, in their default order. A failed run gets the first of these that one of its failed checks has.
MODES = (
    MALFORMED_OUTPUT,
    HALLUCINATED_TOOL,
    PERMISSION_VIOLATION,
    DEPENDENCY_VIOLATION,
    WRONG_CALL,
    WRONG_SIDE_EFFECT,
    WRONG_STATUS,
    WRONG_ANSWER,
    REPEATED_CALL,
    WRONG_PROMPT,
    OVER_BUDGET,
)

# What a check looks at in a run. "figures" are counts, tokens, cost and time.
Reads = Literal["calls", "reply", "prompt", "user", "figures", "facts", "anything"]
# The defects that `audit` puts into a run, to see whether the checks notice.
Defect = Literal["stall", "other_reply", "no_calls"]


class Context(NamedTuple):
    """The things outside a check's own text that compiling it may need."""

    folder: str  # the folder of its grader file, within the graders
    code: UserCode
    judgements: Judgements


CheckFunction = Callable[[Transcript, Any], Outcome]
Bind = Callable[[Any, Context], tuple[Any, str]]


class Kind(NamedTuple):
    """A kind of check, such as `calls_tool`: its function, and what it declares about itself."""

    function: CheckFunction
    # Reads the argument from the grader file. `function` gets the result.
    shape: Shape
    reads: Reads
    # The failure mode, unless the grader gives another.
    mode: str
    # How a run went wrong, for the cause of a failure that gives no difference of its own.
    problem: str = "failed"
    # What a gap must hide to undo a verdict from absence, where `reads` doesn't say it exactly.
    hidden_by: tuple[Hidden, ...] | None = None
    # For a check that needs its `Context`. Takes what the shape read, and returns the argument for `function` and a
    # digest of anything else that the verdict depends on.
    bind: Bind | None = None
    # The defect that the check claims to notice. `audit` reports graders that still pass a run with that defect.
    notices: Defect | None = None
    # Finds the tool names in the argument as it is written, so that `audit` can report misspelt ones.
    tool_names: Callable[[Any], list[str]] | None = None
    # Says whether the check asks the agent to say nothing, so that `audit` expects a silent run to pass. Takes the
    # argument as it is written, and whether the check is wanted to pass (under `not`, it isn't).
    asks_for_silence: Callable[[Any, bool], bool] | None = None
    # The argument is a limit in seconds, against which `timing` measures headroom.
    is_time_limit: bool = False
    # The verdict needs an answer from the judge.
    asks_judge: bool = False
    # The keys that may stand beside this kind alone. If there are any, the argument is a dict of those that are given,
    # with what `shape` read under "value".
    own_keys: Mapping[str, Shape] = {}

    @property
    def summary(self) -> str:
        return self.function.__doc__ or ""


def check(
    shape: Shape,
    *,
    reads: Reads,
    mode: str,
    problem: str = "failed",
    hidden_by: tuple[Hidden, ...] | None = None,
    bind: Bind | None = None,
    notices: Defect | None = None,
    tool_names: Callable[[Any], list[str]] | None = None,
    asks_for_silence: Callable[[Any, bool], bool] | None = None,
    is_time_limit: bool = False,
    asks_judge: bool = False,
    own_keys: Mapping[str, Shape] | None = None,
) -> Callable[[CheckFunction], Kind]:
    """Make the decorator that turns a function into a `Kind`. That class explains the parameters."""

    def make_kind(function: CheckFunction) -> Kind:
        return Kind(
            function,
            shape,
            reads=reads,
            mode=mode,
            problem=problem,
            hidden_by=hidden_by,
            bind=bind,
            notices=notices,
            tool_names=tool_names,
            asks_for_silence=asks_for_silence,
            is_time_limit=is_time_limit,
            asks_judge=asks_judge,
            own_keys=own_keys or {},
        )

    return make_kind


PassOrFail = Literal["pass", "fail"]
Evidence = tuple[int, ...]  # positions in `Transcript.messages`


def from_evidence(
    verdict: PassOrFail, reason: str, evidence: Evidence = (), difference: Difference | None = None
) -> Outcome:
    """Give a verdict that rests on something in the run. It stands whatever the run lacks."""
    return Outcome(verdict, reason, evidence, False, None, difference)  # by position, which is quicker


def from_absence(
    verdict: PassOrFail, reason: str, evidence: Evidence = (), difference: Difference | None = None
) -> Outcome:
    """Give a verdict that rests on something not being in the run. See `absence` for when it stands."""
    return Outcome(verdict, reason, evidence, True, None, difference)


def last_response(run: Transcript) -> Evidence:
    """Cite the last response in scope, if there is one."""
    return (run.rounds[-1].message,) if run.rounds else ()


def calling_responses(run: Transcript) -> Evidence:
    """Cite the responses that made tool calls, or else the last one. This is the evidence that a call is absent."""
    return tuple([round_.message for round_ in run.rounds if round_.calls]) or last_response(run)
