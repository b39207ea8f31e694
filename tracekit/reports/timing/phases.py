"""A run's periods, added up by turn or by the phases that a grader defines."""

from dataclasses import dataclass

from tracekit.checks.calls import CallPattern
from tracekit.core.transcript import Step, Transcript
from tracekit.reports.timing.periods import Period, periods

BEFORE_FIRST_PHASE = "(start)"
FINAL_REPLY = "(final reply)"


@dataclass
class TimeSpent:
    """The seconds of one phase, by what they were spent on.

    `first_token` and `generating` divide up `model`. Only a streamed call shows them.
    """

    model: float = 0.0
    first_token: float | None = None
    generating: float | None = None
    tool: float = 0.0
    idle: float = 0.0

    @property
    def seconds(self) -> float:
        return self.model + self.tool + self.idle

    def add(self, period: Period) -> None:
        if period.activity == "tools":
            self.tool += period.counted
        elif period.activity == "idle":
            self.idle += period.counted
        else:
            self.model += period.counted
            if period.step.stream and period.step.first_byte_ms is not None:
                first_byte = period.start + period.step.first_byte_ms / 1000
                waited = min(max(first_byte - period.counted_from, 0.0), period.counted)
                self.first_token = (self.first_token or 0.0) + waited
                self.generating = (self.generating or 0.0) + period.counted - waited


def time_spent(transcript: Transcript, phases: dict[str, CallPattern]) -> dict[str, TimeSpent]:
    """Add up a run's time by phase, or by turn if `phases` is empty. Returns {} if its model calls weren't timed."""
    agent_periods = [period for period in periods(transcript) if period.activity != "other"]
    if not agent_periods:
        return {}
    steps = [period.step for period in agent_periods if period.activity == "model"]
    names = _phase_names(transcript, steps, phases) if phases else [f"turn {step.turn}" for step in steps]
    by_phase = {name: TimeSpent() for name in names}
    phase_of_seq = {step.seq: name for step, name in zip(steps, names, strict=True)}
    for period in agent_periods:
        by_phase[phase_of_seq[period.step.seq]].add(period)
    return by_phase


def _phase_names(transcript: Transcript, steps: list[Step], phases: dict[str, CallPattern]) -> list[str]:
    """Name the phase of each step.

    A phase begins with the round that makes its call. Phases only go forward, and one may be skipped.
    """
    calls_by_seq = {round_.seq: round_.calls for round_ in transcript.rounds}
    upcoming = list(phases)
    current = BEFORE_FIRST_PHASE
    names = []
    for step in steps:
        calls = calls_by_seq.get(step.seq, ())
        for position, name in enumerate(upcoming):
            if any(phases[name].test(call) for call in calls):
                current = name
                upcoming = upcoming[position + 1 :]
                break
        names.append(current)
    # No call can begin a phase for the closing message, and it often takes a while.
    last_calls = calls_by_seq.get(steps[-1].seq)
    previous_name = names[-2] if len(names) > 1 else BEFORE_FIRST_PHASE
    # The closing message may have calls that the provider ran.
    is_closing_message = last_calls is not None and not any(call.awaits_result for call in last_calls)
    if is_closing_message and names[-1] == previous_name:
        names[-1] = FINAL_REPLY
    return names
