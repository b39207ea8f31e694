"""The JSON that commands print. Scripts are written against these keys, so they are only ever added to."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING

import msgspec

from tracekit.core.jsonish import Json
from tracekit.core.run import Run
from tracekit.core.transcript import Message, Transcript
from tracekit.grading.grading import Grading, graded
from tracekit.grading.results import CheckResult, RunResult

if TYPE_CHECKING:
    from tracekit.scenarios.plan import Planned

_encode = msgspec.json.Encoder().encode


def grading_json(grading: Grading) -> Iterator[bytes]:
    """In pieces, since all the reasons of a large store wouldn't fit in memory at once."""
    flips = [
        {
            "run": run.id,
            "scenario": run.scenario,
            "trial": run.trial,
            "before": mark.before,
            "after": mark.verdict,
            "checks": [change.name for change in mark.deciding_changes],
            "changes": [{"name": change.name, "change": change.how} for change in mark.deciding_changes],
        }
        for run, mark in grading.flips
    ]
    yield _encode({"summary": grading.summary, "flips": flips, "gates": gates_json(grading)})[:-1] + b',"runs":['
    for position, (run, mark) in enumerate(graded(grading.covered)):
        fields = {"id": run.id, "recording": run.recording, "scenario": run.scenario, "trial": run.trial}
        fields |= {"verdict": mark.verdict, "failure_mode": mark.failure_mode, "incomplete": run.incomplete}
        yield b"," * bool(position) + _encode({**fields, "checks": _checks(grading.results.checks(run))})
    yield b"]}"


def gates_json(grading: Grading) -> list[Json]:
    return [
        {
            **{name: getattr(gate, name) for name in ("scenario", "recording", "verdict", "reason", "passed")},
            "runs": len(gate.runs),
            "pass_if": str(gate.rule),
        }
        for gate in grading.gates
    ]


def _checks(checks: list[CheckResult]) -> list[Json]:
    return [
        {"name": mark.name, "verdict": mark.verdict, "reason": outcome.reason, "evidence": outcome.evidence}
        for mark, outcome in checks
    ]


def date_json(at: float | None) -> datetime | None:
    return datetime.fromtimestamp(at, UTC) if at else None


def run_json(run: Run, mark: RunResult) -> Json:
    """The keys are those of the `runs` view."""
    return {
        **{name: getattr(run, name) for name in ("id", "recording", "scenario", "trial", "model")},
        "started_at": date_json(run.started_at),
        "git_commit": run.git_commit,
        "complete": run.complete,
        "verdict": mark.verdict,
        "failure_mode": mark.failure_mode,
        **{name: getattr(run, name) for name in ("model_calls", "tool_calls", "input_tokens", "output_tokens")},
        "cost": run.cost,
        "seconds": run.seconds,
    }


def transcript_json(transcript: Transcript, mark: RunResult, checks: list[CheckResult]) -> Json:
    return {
        **run_json(transcript.run, mark),
        "incomplete": transcript.run.incomplete,
        "reply": transcript.reply,
        "facts": transcript.facts,
        "checks": _checks(checks),
        "messages": list(map(_message, transcript.messages)),
    }


def _message(message: Message) -> Json:
    return {
        **{name: getattr(message, name) for name in ("role", "text", "turn", "conversation", "seeded")},
        "parts": [{"kind": part.kind, "text": part.text} for part in message.parts],
        "calls": [{"name": call.name, "arguments": call.arguments, "result": call.result} for call in message.calls],
    }


def plan_json(planned: "Sequence[Planned]", repeat: int, jobs: int) -> Json:
    """A total is null unless all of its terms are known."""
    from tracekit.scenarios.plan import wall_seconds  # it loads httpx

    scenarios = [
        {
            "name": one.scenario,
            "model": one.model and str(one.model),
            "trials": repeat,
            "seconds": one.seconds and one.seconds * repeat,
            "cost": one.cost and one.cost * repeat,
        }
        for one in planned
    ]
    seconds = None if any(one.seconds is None for one in planned) else wall_seconds(planned, repeat, jobs)
    cost = None if any(one.cost is None for one in planned) else sum(one.cost or 0 for one in planned) * repeat
    return {"scenarios": scenarios, "seconds": seconds, "cost": cost}
