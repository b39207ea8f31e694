"""A run's periods, added up by turn or by the phases that a grader marks."""

from dataclasses import dataclass

from tracekit.checks.calls import CallPattern
from tracekit.core.transcript import Step, Transcript
from tracekit.reports.timing.periods import Period, periods

BEFORE_ANY, FINAL_REPLY = "(start)", "(final reply)"


@dataclass
class Spent:
    """`first_token` and `generating` are parts of `model`, which only a streamed call shows."""

    model: float = 0.0
    first_token: float | None = None
    generating: float | None = None
    tool: float = 0.0
    idle: float = 0.0

    @property
    def seconds(self) -> float:
        return self.model + self.tool + self.idle

    def add(self, period: Period) -> None:
        if period.spender == "tools":
            self.tool += period.counted
        elif period.spender == "idle":
            self.idle += period.counted
        else:
            self.model += period.counted
            if period.step.stream and period.step.first_byte_ms is not None:
                first_byte = period.start + period.step.first_byte_ms / 1000
                waited = min(max(first_byte - period.counted_from, 0.0), period.counted)
                self.first_token = (self.first_token or 0.0) + waited
                self.generating = (self.generating or 0.0) + period.counted - waited


def time_spent(transcript: Transcript, phases: dict[str, CallPattern]) -> dict[str, Spent]:
    """By phase, or by turn if there are none. Empty for a run whose model calls weren't timed."""
    if not (found := [period for period in periods(transcript) if period.spender != "other"]):
        return {}
    steps = [period.step for period in found if period.spender == "model"]
    names = _phase_names(transcript, steps, phases) if phases else [f"turn {step.turn}" for step in steps]
    table = {name: Spent() for name in names}
    by_step = {step.seq: table[name] for step, name in zip(steps, names, strict=True)}
    for period in found:
        by_step[period.step.seq].add(period)
    return table


def _phase_names(transcript: Transcript, steps: list[Step], phases: dict[str, CallPattern]) -> list[str]:
    """A phase begins with the round that makes its call. Phases only go forward, and one may be skipped."""
    calls = {one.seq: one.calls for one in transcript.rounds}
    ahead, current, names = list(phases), BEFORE_ANY, []
    for step in steps:
        begun = (name for name in ahead if any(map(phases[name].test, calls.get(step.seq, ()))))
        if (name := next(begun, None)) is not None:
            current, ahead = name, ahead[ahead.index(name) + 1 :]
        names.append(current)
    # No call can mark the closing message, and it often takes a while.
    if calls.get(steps[-1].seq) == ():
        names[-1] = FINAL_REPLY
    return names
