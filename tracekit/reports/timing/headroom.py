"""How much of its `max_seconds` a scenario's slowest run used."""

from collections.abc import Iterable, Iterator
from math import inf
from typing import Literal, NamedTuple

from tracekit.checks import references
from tracekit.checks.compiler import Check
from tracekit.checks.patterns import RanAway
from tracekit.checks.shapes import AMOUNT
from tracekit.checks.values import Invalid, Missing
from tracekit.core.jsonish import Json
from tracekit.core.run import Run
from tracekit.core.transcript import Transcript
from tracekit.grading.evaluator import applicable
from tracekit.grading.graders import Grader
from tracekit.index.catalog import Catalog

WARN_FROM, OVER_ABOVE, ENOUGH_RUNS = 0.75, 0.85, 3

Status = Literal["ok", "warn", "over"]


class Use(NamedTuple):
    """One run, or the part of it that a check is about, against one budget."""

    run: Run
    seconds: float | None
    budget: float | None
    part: str = ""  # such as "turn 2"
    known_gap: bool = False

    @property
    def share(self) -> float | None:
        if self.seconds is None or self.budget is None:
            return None
        return round(self.seconds / self.budget, 9) if self.budget else inf


class Headroom(NamedTuple):
    tightest: Use  # with no budget, simply the slowest run
    status: Status | None  # None where there is a budget, but no run can be held against it
    fails: bool  # it is over a budget that is no known gap
    unmeasured: int  # runs that have a budget, but can't be held against it


def headroom(runs: list[Run], graders: tuple[Grader, ...], catalog: Catalog) -> Headroom:
    graders = tuple(one for one in graders if any(_budget_checks(one.checks, {})))
    uses = [use for run in runs if graders for use in _uses(catalog.transcript(run), graders)]
    if not uses:
        slowest = max(runs, key=lambda run: -1 if run.seconds is None else run.seconds)
        return Headroom(Use(slowest, slowest.seconds, None), "ok", False, 0)
    unmeasured = len({use.run.id for use in uses if use.share is None})
    if not (measured := [use for use in uses if use.share is not None]):
        return Headroom(uses[0], None, False, unmeasured)
    tightest = max(measured, key=lambda use: use.share or 0.0)
    is_enough = len({use.run.id for use in measured}) >= ENOUGH_RUNS
    over = [use for use in measured if is_enough and (use.share or 0.0) > OVER_ABOVE]
    status: Status = "over" if over else "warn" if (tightest.share or 0.0) >= WARN_FROM else "ok"
    return Headroom(tightest, status, any(not use.known_gap for use in over), unmeasured)


def _budget_checks(checks: Iterable[Check], scope: Json) -> Iterator[tuple[Check, Json]]:
    """Under `any` or `not`, a `max_seconds` is no limit that a run has to keep."""
    for check in checks:
        if check.kind == "max_seconds":
            yield check, scope | check.scope
        elif check.kind == "all":
            yield from _budget_checks(check.children, scope | check.scope)


def _uses(transcript: Transcript, graders: tuple[Grader, ...]) -> Iterator[Use]:
    for grader in applicable(graders, transcript, {}):
        for check, scope in _budget_checks(grader.checks, {}):
            try:
                budget = AMOUNT.read(references.resolve(check.argument, transcript))
            except (Missing, Invalid, RanAway):
                budget = None
            for name, part in _parts(transcript, scope).items():
                yield Use(transcript.run, part.seconds, budget, name, bool(grader.known_gap))


def _parts(run: Transcript, scope: Json) -> dict[str, Transcript]:
    parts = {f"turn {scope['turn']}": run.turn(scope["turn"])} if "turn" in scope else {"": run}
    [within] = parts.values()
    if scope.get("each") == "turn":
        return {f"turn {one.turn}": run.turn(one.turn) for one in within.rounds} or parts
    if scope.get("each") == "round":
        return {f"round {run.rounds.index(one) + 1}": run.narrowed([one]) for one in within.rounds} or parts
    return parts
