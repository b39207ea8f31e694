"""Checks on how much a run used: rounds, tool calls, tokens, money and time."""

from tracekit.checks.kind import (
    OVER_BUDGET,
    Evidence,
    calling_responses,
    check,
    from_absence,
    from_evidence,
    last_response,
)
from tracekit.checks.shapes import AMOUNT, COUNT
from tracekit.checks.values import MissingEvidence
from tracekit.core.transcript import Transcript
from tracekit.core.verdicts import Outcome

# Sums are rounded to this many places, so that the error in adding floats can't put one over its limit.
_DECIMAL_PLACES = 9


@check(COUNT, reads="figures", mode=OVER_BUDGET, problem="too many model calls")
def max_rounds(run: Transcript, limit: int) -> Outcome:
    """At most this many model calls."""
    used = len(run.rounds)
    beyond_limit = tuple([round_.message for round_ in run.rounds[limit:]])
    return _within_limit(used, limit, f"{used} rounds", beyond_limit or last_response(run))


@check(COUNT, reads="figures", mode=OVER_BUDGET, problem="too many tool calls", hidden_by=("calls",))
def max_tool_calls(run: Transcript, limit: int) -> Outcome:
    """At most this many tool calls."""
    used = len(run.calls)
    beyond_limit = tuple([call.message for call in run.calls[limit:]])
    return _within_limit(used, limit, f"{used} tool calls", beyond_limit or calling_responses(run))


@check(COUNT, reads="figures", mode=OVER_BUDGET, problem="too many tokens")
def max_tokens(run: Transcript, limit: int) -> Outcome:
    """At most this many tokens, in and out together."""
    counts: list[float | None] = [run.run.input_tokens, run.run.output_tokens]
    if None in counts or run.is_narrowed or run.run.inherited_steps:
        counts = []
        for round_ in run.rounds:
            usage = run.step(round_).usage
            counts += [usage.input, usage.output] if usage else [None]
    used = _total(counts, limit)
    if used is None:
        raise MissingEvidence("the run doesn't show how many tokens it used")
    return _within_limit(used, limit, f"{used:,} tokens", last_response(run))


@check(AMOUNT, reads="figures", mode=OVER_BUDGET, problem="cost too much")
def max_cost(run: Transcript, limit: float) -> Outcome:
    """At most this many US dollars."""
    costs = [run.run.cost]
    if None in costs or run.is_narrowed or run.run.inherited_steps:
        costs = [run.step(round_).cost for round_ in run.rounds]
    used = _total(costs, limit)
    if used is None:
        model = run.run.model or "its model"
        raise MissingEvidence(f"{model} is not priced, or reported no usage; see [prices] in tracekit.toml")
    return _within_limit(used, limit, f"${used:.4g}", last_response(run))


@check(AMOUNT, reads="figures", mode=OVER_BUDGET, problem="took too long", hidden_by=(), is_time_limit=True)
def max_seconds(run: Transcript, limit: float) -> Outcome:
    """At most this many seconds on the clock."""
    used = _total([run.seconds], limit)
    if used is None:
        raise MissingEvidence("the run doesn't show how long it took")
    return _within_limit(used, limit, f"{used:g} s", last_response(run))


def _total(figures: list[float | None], limit: float) -> float | None:
    """Add up the figures. Returns None if any is missing, unless the others are already over the limit."""
    total = round(sum(figure for figure in figures if figure is not None), _DECIMAL_PLACES)
    if total <= limit and (None in figures or not figures):
        return None
    return total


def _within_limit(used: float, limit: float, used_text: str, evidence: Evidence) -> Outcome:
    if used > limit:
        return from_evidence("fail", f"{used_text} > {limit:,}", evidence)
    return from_absence("pass", f"{used_text} ≤ {limit:,}", evidence)
