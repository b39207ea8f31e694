"""How much a run used."""

from tracekit.checks.kind import OVER_BUDGET, family, looked_at, saw, saw_none
from tracekit.checks.shapes import AMOUNT, COUNT
from tracekit.checks.values import Missing
from tracekit.core.transcript import Transcript
from tracekit.core.verdicts import Outcome

KINDS, check = family("figures")


def _within(used: float, most: float, figure: str, evidence: tuple[int, ...]) -> Outcome:
    if used > most:
        return saw(False, f"{figure} > {most:,}", evidence)
    return saw_none(True, f"{figure} ≤ {most:,}", evidence)


def _summed(run: Transcript, most: float, figures: list[float | None], unit: str, lacking: str) -> Outcome:
    """Where some figures are missing, those that are there can still be too much."""
    used = round(sum(figure for figure in figures if figure is not None), 9)
    if used <= most and (None in figures or not figures):
        raise Missing(lacking)
    return _within(used, most, unit.format(used), _last(run))


def _last(run: Transcript) -> tuple[int, ...]:
    return (run.rounds[-1].message,) if run.rounds else ()


@check(COUNT, OVER_BUDGET)
def max_rounds(run: Transcript, most: int) -> Outcome:
    """At most this many model calls."""
    beyond = tuple([one.message for one in run.rounds[most:]])
    return _within(len(run.rounds), most, f"{len(run.rounds)} rounds", beyond or _last(run))


@check(COUNT, OVER_BUDGET)
def max_tool_calls(run: Transcript, most: int) -> Outcome:
    """At most this many tool calls."""
    beyond = tuple([call.message for call in run.calls[most:]])
    return _within(len(run.calls), most, f"{len(run.calls)} tool calls", beyond or looked_at(run))


@check(COUNT, OVER_BUDGET)
def max_tokens(run: Transcript, most: int) -> Outcome:
    """At most this many tokens, in and out together."""
    counts: list[float | None] = [run.run.input_tokens, run.run.output_tokens]
    if None in counts or run.is_narrowed:
        usages = [run.step(one).usage for one in run.rounds]
        counts = [count for usage in usages for count in ((usage.input, usage.output) if usage else (None,))]
    return _summed(run, most, counts, "{:,} tokens", "the run doesn't show how many tokens it used")


@check(AMOUNT, OVER_BUDGET)
def max_cost(run: Transcript, most: float) -> Outcome:
    """At most this many US dollars."""
    costs = [run.run.cost]
    if None in costs or run.is_narrowed:
        costs = [run.step(one).cost for one in run.rounds]
    lacking = f"{run.run.model or 'its model'} is not priced, or reported no usage; see [prices] in tracekit.toml"
    return _summed(run, most, costs, "${:.4g}", lacking)


@check(AMOUNT, OVER_BUDGET, is_time_limit=True)
def max_seconds(run: Transcript, most: float) -> Outcome:
    """At most this many seconds on the clock."""
    return _summed(run, most, [run.seconds], "{:g} s", "the run doesn't show how long it took")
