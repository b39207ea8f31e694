"""A run's time, cut into periods of waiting for the model, waiting for tools, and idling.

The wire shows the model's time. A tool's time is taken to be the wait before the next request.
"""

from math import inf
from typing import Literal, NamedTuple

from tracekit.core.transcript import Step, Transcript

Activity = Literal["model", "tools", "idle", "other"]


class Period(NamedTuple):
    """A stretch of a run's time, and what it was spent on.

    Its `step` is the exchange itself for `model` and `other`, and the call that asked for the tools for `tools`. For
    `idle` it is the call that comes next, or the last call if none does.
    """

    activity: Activity
    step: Step
    start: float  # seconds since the run began
    end: float
    counted_from: float  # later than `start` where calls overlap, so that each second is counted once

    @property
    def counted(self) -> float:
        """The seconds that count towards the run's time."""
        return max(self.end - self.counted_from, 0.0)


def periods(transcript: Transcript) -> list[Period]:
    """List a run's exchanges and the waits around them, in order. Returns [] unless all the agent's calls are timed."""
    detail = transcript.detail
    agent_steps = [step for step in detail.model_calls if not detail.conversation(step).role]
    timed_steps = [step for step in detail.steps if _is_timed(step)]
    if not timed_steps or not all(map(_is_timed, agent_steps)):
        return []
    agent_steps.sort(key=_started_at)
    first_step_at = min(map(_started_at, agent_steps or timed_steps))
    began_at = min(transcript.run.started_at or inf, first_step_at)

    timeline = _agent_periods(transcript, agent_steps, began_at)
    # An exchange that isn't a call of the agent's lies within those periods, so it counts for nothing itself.
    agent_seqs = {step.seq for step in agent_steps}
    for step in timed_steps:
        if step.seq not in agent_seqs:
            start = max(_started_at(step) - began_at, 0.0)
            end = start + _seconds(step)
            timeline.append(Period("other", step, start=start, end=end, counted_from=end))
    return sorted(timeline, key=lambda period: period.start)


def tool_waits(transcript: Transcript, run_periods: list[Period]) -> dict[int, Period]:
    """Return the whole time for which each round's tools ran, by its `seq`: up to its conversation's next request.

    Unlike the `tools` periods, these go on while other conversations call the model, so they can't be added up.
    """
    waits = {period.step.seq: period for period in run_periods if period.activity == "tools"}
    latest_calls: dict[int | None, Period] = {}  # by conversation
    for period in run_periods:
        if period.activity != "model":
            continue
        previous = latest_calls.get(period.step.conversation)
        latest_calls[period.step.conversation] = period
        if previous and previous.step.response is not None and transcript.messages[previous.step.response].client_calls:
            waits[previous.step.seq] = _wait("tools", previous.step, previous.end, max(period.start, previous.end))
    return waits


def _agent_periods(transcript: Transcript, steps: list[Step], began_at: float) -> list[Period]:
    """List the agent's model calls, the wait before each, and the wait from the last to the end of the run."""
    # A provider runs its own tools within the model call, so there is no wait for those.
    seqs_with_tool_calls = {
        round_.seq for round_ in transcript.rounds if any(call.awaits_result for call in round_.calls)
    }
    last_steps = {step.conversation: step for step in steps}
    awaiting_tools: dict[int | None, Step] = {}  # by conversation, the call whose tools it is waiting for
    timeline = []
    counted_until = 0.0

    for step in steps:
        start = _started_at(step) - began_at
        end = start + _seconds(step)
        if start > counted_until and awaiting_tools:
            # Several conversations may be waiting at once. The one that now goes on has got its results.
            asker = awaiting_tools.get(step.conversation) or next(reversed(awaiting_tools.values()))
            timeline.append(_wait("tools", asker, counted_until, start))
        elif start > counted_until:
            timeline.append(_wait("idle", step, counted_until, start))
        timeline.append(Period("model", step, start=start, end=end, counted_from=max(start, counted_until)))
        counted_until = max(counted_until, end)

        awaiting_tools.pop(step.conversation, None)
        if step.seq in seqs_with_tool_calls and step is not last_steps[step.conversation]:
            awaiting_tools[step.conversation] = step

    run = transcript.run
    if steps and run.started_at is not None and run.seconds is not None:
        run_end = run.started_at + run.seconds - began_at
        if run_end > counted_until:
            activity: Activity = "tools" if steps[-1].seq in seqs_with_tool_calls else "idle"
            timeline.append(_wait(activity, steps[-1], counted_until, run_end))
    return timeline


def _wait(activity: Activity, step: Step, start: float, end: float) -> Period:
    return Period(activity, step, start=start, end=end, counted_from=start)


def _is_timed(step: Step) -> bool:
    return step.started_at is not None and step.ms is not None


def _started_at(step: Step) -> float:
    return step.started_at or 0.0


def _seconds(step: Step) -> float:
    return (step.ms or 0) / 1000
