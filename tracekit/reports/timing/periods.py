"""Where a run's time went. The wire shows the model's time; a tool's is the wait before the next request."""

from math import inf
from typing import Literal, NamedTuple

from tracekit.core.transcript import Step, Transcript

Spender = Literal["model", "tools", "idle", "other"]


class Period(NamedTuple):
    spender: Spender
    step: Step  # the call itself; the one that asked for the tools; or the one that idling comes before, or ends on
    start: float  # seconds since the run began
    end: float
    counted_from: float  # past `start` where calls overlap, so that each second is counted once

    @property
    def counted(self) -> float:
        return max(self.end - self.counted_from, 0.0)


def periods(transcript: Transcript) -> list[Period]:
    """The run's exchanges and the waits around them, in order. Empty unless all the agent's calls were timed."""
    run, detail = transcript.run, transcript.detail
    steps = [step for step in detail.model_calls if not detail.conversation(step).role]
    timed = [step for step in detail.steps if step.started_at is not None and step.ms is not None]
    if not timed or any(step.started_at is None or step.ms is None for step in steps):
        return []
    steps.sort(key=_start)
    began = min(run.started_at or inf, *map(_start, steps or timed))
    asking = {one.seq for one in transcript.rounds if one.calls}
    last_of = {step.conversation: step for step in steps}
    waiting: dict[int | None, Step] = {}  # by conversation: the call whose tools it is waiting for
    found, reached = list[Period](), 0.0

    def wait(until: float, asker: Step | None, step: Step) -> None:
        if until > reached:
            found.append(Period("tools" if asker else "idle", asker or step, reached, until, reached))

    for step in steps:
        start = _start(step) - began
        wait(start, next(reversed(waiting.values()), None), step)
        found.append(call := Period("model", step, start, start + (step.ms or 0) / 1000, max(start, reached)))
        reached = max(reached, call.end)
        waiting.pop(step.conversation, None)
        if step.seq in asking and step is not last_of[step.conversation]:
            waiting[step.conversation] = step
    if steps and run.started_at is not None and run.seconds is not None:
        wait(run.started_at + run.seconds - began, steps[-1] if steps[-1].seq in asking else None, steps[-1])
    # What isn't a call of the agent's lies within those periods, and so counts for nothing itself.
    ours = {step.seq for step in steps}
    for step in (one for one in timed if one.seq not in ours):
        start = max(_start(step) - began, 0.0)
        found.append(Period("other", step, start, end := start + (step.ms or 0) / 1000, end))
    return sorted(found, key=lambda period: period.start)


def _start(step: Step) -> float:
    return step.started_at or 0.0
