"""What `fork` prints: its plan for --dry-run, and the table of the parent and its forks."""

from typing import NamedTuple

from tracekit.core.jsonish import Json
from tracekit.core.spending import Spending, Sum
from tracekit.core.terminal import Screen, Span, verdict_span
from tracekit.core.text import clip, dollars, plural
from tracekit.core.transcript import Call, Round, Transcript
from tracekit.forking.plan import ForkPlan
from tracekit.grading.results import RunResult
from tracekit.record.launcher import RecordingSummary
from tracekit.transcripts.display.calls import describe_call

_ACTION_WIDTH = 70


class Branch(NamedTuple):
    """The parent or one of its forks: what it did where they part, and how it was graded."""

    transcript: Transcript
    round: Round | None  # None if it didn't get that far
    result: RunResult | None  # None if the graders don't load

    @property
    def verdict(self) -> str | None:
        return self.result.verdict if self.result else None

    @property
    def whole_cost(self) -> float | None:
        """What it would have cost to run from the start."""
        if not self.transcript.run.fork:
            return self.transcript.run.cost
        return Sum.of([self.transcript.step(round_).cost for round_ in self.transcript.rounds]).exact


class ForkReport(NamedTuple):
    """A parent beside its new forks."""

    plan: ForkPlan
    recording: str
    parent: Branch
    forks: list[Branch]

    @classmethod
    def of(cls, plan: ForkPlan, recording: RecordingSummary) -> "ForkReport":
        def branch(transcript: Transcript, round_: Round | None) -> Branch:
            result = recording.grading.evaluator.grade(transcript) if recording.grading else None
            return Branch(transcript, round_, result)

        forks = [branch(fork, _first_live_round(fork)) for fork in recording.catalog.transcripts(recording.runs)]
        return cls(plan, recording.name, branch(plan.parent, plan.round), forks)

    @property
    def spending(self) -> Spending:
        return Spending.of(fork.transcript.run for fork in self.forks if fork.round)

    @property
    def whole_cost(self) -> float | None:
        return Sum.of([fork.whole_cost for fork in self.forks if fork.round]).exact


def _first_live_round(fork: Transcript) -> Round | None:
    return next((round_ for round_ in fork.rounds if round_.seq not in fork.run.inherited_steps), None)


def print_heading(screen: Screen, plan: ForkPlan) -> None:
    run = plan.parent.run
    place = f" at round {plan.fork.round} of {len(plan.parent.rounds)}"
    reason = f", the first that the failed check {plan.cited_by} cites" if plan.cited_by else ""
    screen.line((f"Fork of {run.title}", "bold"), (f" {run.short_id}", "dim"), place, reason)


def print_plan(screen: Screen, plan: ForkPlan, repeat: int) -> None:
    print_heading(screen, plan)
    screen.line(f"The parent, at that round: {_action(plan.round)}")
    cost = "cost unknown" if plan.expected_cost is None else f"about {dollars(plan.expected_cost * repeat)}"
    if plan.parent.run.cost is not None and not plan.parent.run.fork:
        cost += f", against {dollars(plan.parent.run.cost * repeat)} for whole runs like the parent"
    kept = plural(plan.fork.round - 1, "round")
    model = plan.model or plan.step.model or "the same model"
    screen.section((f"{plural(repeat, 'fork')}: ", "bold"), f"{kept} kept, then {model}; {cost}")


def plan_json(plan: ForkPlan, repeat: int) -> Json:
    return {
        "parent": plan.fork.parent,
        "forked_at": plan.fork.round,
        "model": str(plan.model) if plan.model else plan.step.model,
        "trials": repeat,
        "cost": None if plan.expected_cost is None else plan.expected_cost * repeat,
    }


def print_report(screen: Screen, report: ForkReport) -> None:
    head = ("", "run", "verdict", "model", "cost", f"at round {report.plan.fork.round}")
    rows = [_row("parent", report.parent), *(_row("fork", fork) for fork in report.forks)]
    screen.section()
    screen.table(head, rows, right=(4,))

    for fork in report.forks:
        run = fork.transcript.run
        if run.incomplete:
            screen.line((f"{run.short_id} ends early: {run.incomplete}", "unknown"))
        elif fork.result and fork.result.failed_checks:
            screen.line((f"{run.short_id} fails {', '.join(fork.result.failed_checks)}", "dim"))

    spent = report.spending
    figures = [spent.tokens_text] if spent.tokens_text else []
    if spent.cost.known is not None:
        against = "" if report.whole_cost is None else f", against {dollars(report.whole_cost)} for whole runs"
        figures.append(spent.cost_text + against)
    title = f"Recorded {plural(len(report.forks), 'fork')}"
    screen.section((title, "bold"), f" as {report.recording}", f": {' · '.join(figures)}" if figures else "")


def _row(label: str, branch: Branch) -> list[Span]:
    run = branch.transcript.run
    action: Span = _action(branch.round) if branch.round else ("no response", "dim")
    return [label, (run.short_id, "dim"), verdict_span(branch.verdict), run.model or "", dollars(run.cost), action]


def _action(round_: Round) -> str:
    calls = ", ".join(map(_call_text, round_.calls))
    return clip(calls or f"“{round_.all_text.strip()}”", _ACTION_WIDTH)


def _call_text(call: Call) -> str:
    view = describe_call(call)
    if view.kind == "tool":
        return f"{call.name}({call.arguments})"
    return "".join(text for text, _ in view.title)


def report_json(report: ForkReport) -> Json:
    return {
        "recording": report.recording,
        "forked_at": report.plan.fork.round,
        "parent": _branch_json(report.parent),
        "forks": [_branch_json(fork) for fork in report.forks],
        "cost": report.spending.cost.exact,
        "whole_cost": report.whole_cost,
    }


def _branch_json(branch: Branch) -> Json:
    run = branch.transcript.run
    calls = branch.round.calls if branch.round else ()
    return {
        "id": run.id,
        "model": run.model,
        "verdict": branch.verdict,
        "incomplete": run.incomplete,
        "text": branch.round.all_text if branch.round else None,
        "calls": [{"name": call.name, "arguments": call.arguments} for call in calls],
        "cost": run.cost,
        "whole_cost": branch.whole_cost,
    }
