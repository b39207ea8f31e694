"""Deciding where a run is forked, and what that is likely to cost."""

from collections.abc import Sequence
from dataclasses import dataclass

from tracekit.core.errors import TracekitError
from tracekit.core.run import Fork
from tracekit.core.spending import Sum
from tracekit.core.text import plural
from tracekit.core.transcript import Round, Step, Transcript
from tracekit.grading.results import RunResult
from tracekit.project.project import Project
from tracekit.providers import prices
from tracekit.providers.client import Model


@dataclass(frozen=True, kw_only=True)
class ForkPlan:
    """A run, the round from which it goes live, and what is changed from there on."""

    parent: Transcript
    fork: Fork
    model: Model | None  # None to keep the parent's
    replacements: list[tuple[str, str]]
    cited_by: str | None  # the failed check that chose the round, if none was given
    expected_cost: float | None  # of one fork, if it goes on as long as the parent did

    @property
    def round(self) -> Round:
        """The first of the parent's rounds that isn't kept."""
        return self.parent.rounds[self.fork.round - 1]

    @property
    def step(self) -> Step:
        return self.parent.step(self.round)


def plan_fork(
    project: Project,
    run: str,
    *,
    round_number: int | None = None,
    model: str | None = None,
    replacements: Sequence[tuple[str, str]] = (),
) -> ForkPlan:
    """Plan a fork of the run whose id begins with `run`."""
    parent = project.catalog.find(run)
    if not parent.rounds:
        raise TracekitError(f"run {parent.run.short_id} has no round to fork: its model never answered")
    if any(not old for old, _ in replacements):
        raise TracekitError("--replace takes the old text and the new, and the old can't be empty")

    cited_by = None
    if round_number is None:
        round_number, cited_by = _first_cited_round(parent, project.evaluator().grade(parent))
    elif not 1 <= round_number <= len(parent.rounds):
        rounds = plural(len(parent.rounds), "round")
        raise TracekitError(f"run {parent.run.short_id} has {rounds}, so there is no round {round_number}")

    other_model = Model.parse(model) if model else None
    later_steps = [parent.step(round_) for round_ in parent.rounds[round_number - 1 :]]
    costs = [step.cost for step in later_steps]
    if other_model:
        costs = [prices.cost(step.usage, (other_model.name,), project.settings.prices) for step in later_steps]
    is_edited = bool(replacements or (parent.run.fork and parent.run.fork.is_edited))
    return ForkPlan(
        parent=parent,
        fork=Fork(parent.run.id, round_number, is_edited=is_edited),
        model=other_model,
        replacements=list(replacements),
        cited_by=cited_by,
        expected_cost=Sum.of(costs).exact,
    )


def _first_cited_round(parent: Transcript, result: RunResult) -> tuple[int, str]:
    """Return the first round that a failed check cites, by its response or a call's result, and that check's name."""
    failures = [check for check in result.checks if check.verdict == "fail"]
    check_by_message = {position: check.name for check in failures for position in check.outcome.evidence}
    for number, round_ in enumerate(parent.rounds, start=1):
        for position in (round_.message, *(call.result_message for call in round_.calls)):
            if position in check_by_message:
                return number, check_by_message[position]
    problem = "no failed check cites a round of run" if failures else "no check fails on run"
    raise TracekitError(f"{problem} {parent.run.short_id}; choose a --round from 1 to {len(parent.rounds)}")
