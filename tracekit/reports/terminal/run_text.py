"""Runs for the terminal: a list of them, or one with its transcript."""

import shlex

from tracekit.core import jsonish
from tracekit.core.exchange import Exchange, Headers
from tracekit.core.run import Run
from tracekit.core.spending import spending
from tracekit.core.terminal import Screen, Span, sign_span, verdict_span
from tracekit.core.text import clip, duration, moment, plural
from tracekit.core.transcript import Message, Step, Transcript
from tracekit.grading.results import CheckResult, RunResult

_FOLDED_CHARACTERS = 600


def print_runs(screen: Screen, runs: list[Run], marks: list[RunResult]) -> None:
    rows: list[list[Span]] = [
        [
            (run.short_id, "dim"),
            verdict_span(mark.verdict),
            run.scenario,
            str(run.trial),
            run.model or "",
            str(run.model_calls),
            str(run.tool_calls),
            duration(run.seconds),
            run.recording,
            ("incomplete" * (not run.complete), "unknown"),
        ]
        for run, mark in zip(runs, marks, strict=True)
    ]
    head = ("run", "verdict", "scenario", "trial", "model", "rounds", "calls", "time", "recording", "")
    screen.table(head, rows, right=(3, 5, 6, 7))


def print_heading(screen: Screen, transcript: Transcript, mark: RunResult, whys: list[str]) -> None:
    run, origin = transcript.run, transcript.detail.origin
    mode = f" ({mark.failure_mode})" if mark.failure_mode else ""
    screen.line(
        (run.title, "bold"),
        "  ",
        verdict_span(mark.verdict),
        mode,
        ("  " + run.id, "dim"),
    )
    commit = run.git_commit and run.git_commit[:7] + " (dirty)" * bool(origin.git_dirty)
    made = [run.recording, run.model, moment(run.started_at), commit, run.client]
    used = [*spending([run]), plural(run.tool_calls, "tool call"), duration(run.seconds)]
    status = "" if origin.exit_status is None else f"  (exit {origin.exit_status})"
    for words in (
        made,
        used,
        [f"$ {clip(shlex.join(origin.command), 200)}{status}" if origin.command else ""],
    ):
        if any(words):
            screen.line((" · ".join(filter(None, words)), "dim"))
    if run.incomplete:
        screen.line((f"incomplete: {run.incomplete}", "unknown"))
    for why in whys:
        screen.line(("why: ", "dim"), why.strip())


def print_checks(screen: Screen, checks: list[CheckResult]) -> None:
    if checks:
        screen.section(("Checks", "bold"))
    for mark, outcome in sorted(checks, key=lambda one: one.mark.verdict == "pass"):
        passed = mark.verdict == "pass"
        cited = "" if passed else " ".join(f"[{position}]" for position in outcome.evidence[:6])
        gap = f"  known gap: {mark.known_gap}" if mark.known_gap and not passed else ""
        reason = clip(outcome.reason, 100) if passed else outcome.reason.replace("\n", "\n    ")
        screen.line(
            sign_span(mark.verdict),
            f" {mark.name}  ",
            (reason, "dim" * passed),
            (f"  {cited}{gap}" * (not passed), "note"),
            indent=2,
        )


def print_transcript(screen: Screen, transcript: Transcript, *, full: bool) -> None:
    """The main conversation by turn, and then the others, set apart."""
    detail = transcript.detail
    results = {call.result_message for message in transcript.messages for call in message.calls}
    for number, conversation in sorted(enumerate(detail.conversations), key=lambda pair: not pair[1].main):
        if not conversation.main:
            whose = (
                f"role {conversation.role}, which checks ignore" if conversation.role else "a sub-agent or side request"
            )
            screen.section((f"Conversation {number + 1}", "bold"), (f"  {whose}", "dim"))
        turn = None
        for position, message in enumerate(transcript.messages):
            if message.conversation == number and position not in results:
                if conversation.main and message.turn != turn:
                    screen.section((f"Turn {(turn := message.turn)}", "bold"))
                _print_message(screen, message, position, full)
    if others := [step for step in detail.steps if step.response is None or step.ended != "whole"]:
        screen.section(("Other exchanges", "bold"))
        screen.table((), [[f"#{step.seq}", _step_title(step), (step.error, "fail")] for step in others], indent=2)
    if transcript.facts:
        screen.section(("Facts", "bold"))
        for key, value in transcript.facts.items():
            screen.line((f"{key}: ", "note"), _folded(jsonish.dumps(value), full), indent=2)


def _print_message(screen: Screen, message: Message, position: int | None, full: bool) -> None:
    is_said = message.role in ("user", "assistant") and not message.seeded
    number = "" if position is None else f"[{position}] "
    screen.line(
        (number, "dim"),
        (message.role, "note" if is_said else "dim"),
        (" (seeded)" * message.seeded, "dim"),
        indent=2,
    )
    for part in message.parts:
        if full or part.kind != "raw":
            screen.line((f"({part.kind.replace('_', ' ')}) {_folded(part.text, full)}", "dim"), indent=4)
    if message.text.strip():
        screen.line(_folded(message.text.strip(), full or (is_said and message.role == "assistant")), indent=4)
    for call in message.calls:
        screen.line(("→ ", "note"), (call.name, "bold"), f"({_folded(call.arguments, full)})", indent=4)
        if call.result is not None and position is not None:
            screen.line((f"← [{call.result_message}] {_folded(call.result, full)}", "dim"), indent=6)


def _folded(text: str, full: bool) -> str:
    if full or len(text) <= _FOLDED_CHARACTERS * 1.2:
        return text
    return f"{text[:_FOLDED_CHARACTERS]}… ({len(text) - _FOLDED_CHARACTERS:,} more characters; --full shows them)"


def _step_title(step: Step) -> str:
    tokens = f"{step.usage.input:,} tokens" if step.usage and step.usage.input is not None else ""
    request = f"{step.method} {step.path} → {step.status or 'no response'}" if step.method else ""
    return " · ".join(filter(None, (request, step.ended * (step.ended != "whole"), tokens)))


def print_requests(screen: Screen, transcript: Transcript) -> None:
    """Each request as the model saw it."""
    for step in transcript.detail.model_calls:
        screen.section((f"Request {step.seq}", "bold"), (f"  {_step_title(step)}", "dim"))
        if tools := transcript.detail.tools(step):
            screen.line(("tools: " + ", ".join(tool.name for tool in tools), "dim"), indent=2)
        for position in transcript.request(step):
            _print_message(screen, transcript.messages[position], None, full=True)


def print_exchanges(screen: Screen, exchanges: list[Exchange]) -> None:
    for seq, exchange in enumerate(exchanges, 1):
        screen.section((f"#{seq} {exchange.method} {exchange.path}", "bold"), (f"  {exchange.upstream}", "dim"))
        _print_half(screen, exchange.request_headers, exchange.request_body)
        screen.section(
            (f"#{seq} {exchange.status or 'no response'}", "bold"),
            (f"  {exchange.ms:,} ms {exchange.error}", "dim"),
        )
        _print_half(screen, exchange.response_headers, exchange.response_body)


def _print_half(screen: Screen, headers: Headers, body: bytes) -> None:
    for name, value in headers:
        screen.line((f"{name}: {value}", "dim"))
    screen.line(body.decode(errors="backslashreplace"))
