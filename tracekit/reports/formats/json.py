"""The JSON format. The JSON of `grade`, `list` and `show` is made here, and that of the others in their `document.py`.

Scripts are written against these keys, so keys are only ever added. Start-up is most of a re-grade, so importing this
module loads neither the statistics nor the code of `report`, `compare` and `timing`.
"""

from __future__ import annotations

from datetime import UTC, datetime
from typing import TYPE_CHECKING, BinaryIO

from tracekit.core.json_output import encode_json
from tracekit.core.jsonish import Json
from tracekit.core.transcript import Call, Conversation, Message, Transcript
from tracekit.core.workspace import WorkspaceResult
from tracekit.grading.grading import Grading
from tracekit.grading.results import CheckResult, RunResult
from tracekit.grading.scores import moved_scores

if TYPE_CHECKING:
    from tracekit.grading.against import Contrast
    from tracekit.grading.gates import Gate
    from tracekit.grading.rates import RateGate
    from tracekit.reports.compare.figures import Comparison
    from tracekit.reports.report.figures import Report
    from tracekit.reports.timing.figures import Timing


def _write(document: Json, stream: BinaryIO) -> None:
    stream.writelines([encode_json(document), b"\n"])


def utc_date(timestamp: float | None) -> datetime | None:
    return datetime.fromtimestamp(timestamp, UTC) if timestamp else None


# grade


def grade(grading: Grading, stream: BinaryIO) -> None:
    """Write a grading. The runs go out one by one, since all the reasons of a large store wouldn't fit in memory."""
    grading.word_reasons(grading.graded)
    opening = {
        "summary": summary_json(grading),
        "flips": [_flip(result) | _case(result, grading) for result in grading.flips],
        "moved_scores": [_moved_score(result) for result in moved_scores(grading)],
        "gates": [gate_json(gate) for gate in grading.gates],
        "min_pass_rate": _rate_gate(grading.rate_gate),
        "against": _contrast(grading.contrast) if grading.contrast else None,
        "problems": [
            {"kind": objection.kind, "verdict": objection.verdict, "message": objection.message}
            for objection in grading.objections
        ],
        "judged_by": grading.judge,
        "orphaned_pins": grading.orphaned_pins,
        "exit_status": grading.exit_status,
    }
    stream.write(encode_json(opening).removesuffix(b"}") + b',"runs":[')
    separator = b""
    for result in grading.graded:
        stream.write(separator + encode_json(_graded_run(result) | _case(result, grading)))
        separator = b","
    stream.write(b"]}\n")


def summary_json(grading: Grading) -> Json:
    return {
        "runs": grading.total,
        "passed": grading.passed,
        "failed": grading.failed,
        "unknown": grading.unknown,
        "errors": grading.errors,
        "ungraded": grading.ungraded,
        "older": grading.older_count,
        "stale": grading.stale_count,
        "forks": grading.fork_count,
    }


def _case(result: RunResult, grading: Grading) -> Json:
    """Give the place of a run's row, if its scenario is a case."""
    place = grading.graders.case_place(result.run.scenario)
    return {"case": place} if place else {}


def _flip(result: RunResult) -> Json:
    changes = result.deciding_changes
    return {
        "run": result.run.id,
        "scenario": result.run.scenario,
        "trial": result.run.trial,
        "before": result.before,
        "after": result.verdict,
        "checks": [change.name for change in changes],
        "changes": [{"name": change.name, "change": change.how} for change in changes],
    }


def _moved_score(result: RunResult) -> Json:
    return {
        "run": result.run.id,
        "scenario": result.run.scenario,
        "trial": result.run.trial,
        "before": result.score_before,
        "after": result.score,
        "checks": [change.name for change in result.changes if change.moves_score],
    }


def gate_json(gate: Gate) -> Json:
    return {
        "scenario": gate.scenario,
        "recording": gate.recording,
        "verdict": gate.verdict,
        "reason": gate.reason,
        "passed": gate.passed,
        "runs": len(gate.runs),
        "pass_if": str(gate.rule),
        "model": gate.model or next((run.model for run in gate.runs if run.model), None),
    }


def _rate_gate(gate: RateGate | None) -> Json | None:
    if gate is None:
        return None
    return {"minimum": gate.minimum, "passed": gate.passed, "runs": gate.runs, "holds": gate.holds}


def _contrast(contrast: Contrast) -> Json:
    return {
        "name": contrast.name,
        "has_own_runs": contrast.has_own_runs,
        "regressions": [
            {"run": run_id, "scenario": one.result.run.scenario, "cause": one.cause, "reason": one.reason}
            for run_id, one in contrast.regressions.items()
        ],
        "agent_changes": [
            {
                "scenario": change.scenario,
                "model": change.model,
                "before": change.before._asdict(),
                "after": change.after._asdict(),
                "regression": change.is_regression,
            }
            for change in contrast.agent_changes
        ],
        "rule_changes": [change._asdict() for change in contrast.rule_changes],
        "dropped_scenarios": contrast.dropped_scenarios,
    }


def _graded_run(result: RunResult) -> Json:
    run = result.run
    return {
        "id": run.id,
        "recording": run.recording,
        "scenario": run.scenario,
        "trial": run.trial,
        "verdict": result.verdict,
        "failure_mode": result.failure_mode,
        "incomplete": run.incomplete,
        "score": result.score,
        "checks": [_check(check) for check in result.checks],
    }


def _check(check: CheckResult) -> Json:
    outcome = check.outcome
    return {
        "name": check.name,
        "verdict": check.verdict,
        "reason": outcome.reason,
        "evidence": outcome.evidence,
        "cause": check.cause,
        "score": check.score,
    }


# list and show


def run_json(result: RunResult) -> Json:
    """Describe a run as `list` does. The keys are the columns of the `runs` view."""
    run = result.run
    return {
        "id": run.id,
        "recording": run.recording,
        "scenario": run.scenario,
        "trial": run.trial,
        "model": run.model,
        "started_at": utc_date(run.started_at),
        "git_commit": run.git_commit,
        "complete": run.complete,
        "verdict": result.verdict,
        "failure_mode": result.failure_mode,
        "model_calls": run.model_calls,
        "tool_calls": run.tool_calls,
        "input_tokens": run.input_tokens,
        "output_tokens": run.output_tokens,
        "cost": run.cost,
        "seconds": run.seconds,
        "gaps": run.gaps,
        "score": result.score,
        "parent": run.fork.parent if run.fork else None,
        "forked_at": run.fork.round if run.fork else None,
        "first_prompt": run.first_prompt,
    }


def transcript_json(transcript: Transcript, result: RunResult) -> Json:
    """Describe a run as `show` does. Its `gaps` are a list, where those of `list` are a count."""
    return {
        **run_json(result),
        "incomplete": transcript.run.incomplete,
        "reply": transcript.reply,
        "facts": transcript.facts,
        "workspace": _workspace(transcript.detail.workspace) if transcript.detail.workspace else None,
        "checks": [_check(check) for check in result.checks],
        "messages": [_message(message) for message in transcript.messages],
        "gaps": [{"kind": gap.kind, "detail": gap.detail} for gap in transcript.gaps],
        "conversations": [_conversation(conversation) for conversation in transcript.detail.conversations],
        "readings": [{"claim": reading.claim, "setting": reading.setting} for reading in transcript.caveats.readings],
    }


def _conversation(conversation: Conversation) -> Json:
    begun_by = None
    if conversation.begun_by:
        message, call = conversation.begun_by
        begun_by = {"message": message, "call": call}
    return {
        "relation": conversation.relation,
        "agent": conversation.agent,
        "role": conversation.role,
        "note": conversation.note or None,
        "begun_by": begun_by,
    }


def _workspace(result: WorkspaceResult) -> Json:
    from tracekit.workspaces.captions import diff_text

    files = [
        {"path": change.shown_name, "status": change.status, "binary": change.is_binary, "diff": diff_text(change)}
        for change in result.diff.files
    ]
    verifier = None
    if result.verifications:
        last = result.verifications[-1]
        verifier = {"command": last.command, "exit_status": last.exit_status, "output": last.output}
    return {"source": result.workspace.source, "path": result.workspace.path, "files": files, "verifier": verifier}


def _message(message: Message) -> Json:
    return {
        "role": message.role,
        "text": message.text,
        "turn": message.turn,
        "conversation": message.conversation,
        "seeded": message.seeded,
        "parts": [{"kind": part.kind, "text": part.text} for part in message.parts],
        "calls": [_call(call) for call in message.calls],
    }


def _call(call: Call) -> Json:
    return {
        "name": call.name,
        "arguments": call.arguments,
        "result": call.result,
        "ok": call.ok,
        "exit_code": call.exit_code,
        "run_by": call.run_by,
        "commands": call.commands,
        "reads": call.reads,
        "edits": call.edits,
    }


# report, compare and timing


def report(report: Report, stream: BinaryIO) -> None:
    from tracekit.reports.report.document import report_json

    _write(report_json(report), stream)


def compare(comparison: Comparison, stream: BinaryIO) -> None:
    from tracekit.reports.compare.document import comparison_json

    _write(comparison_json(comparison), stream)


def timing(timing: Timing, stream: BinaryIO) -> None:
    from tracekit.reports.timing.document import timing_json

    _write(timing_json(timing), stream)
