"""The `show` command's text: one run's verdicts and transcript."""

import shlex
from itertools import count

from tracekit.core import jsonish
from tracekit.core.scores import labelled_score
from tracekit.core.spending import spending
from tracekit.core.terminal import Screen, Span, sign_span, verdict_span
from tracekit.core.text import clip, duration, moment, plural
from tracekit.core.transcript import Call, Message, Part, Step, Transcript
from tracekit.core.workspace import WorkspaceResult
from tracekit.grading.results import CheckResult, RunResult
from tracekit.reports.show_content import folded, print_call, print_part, print_raw_call, print_result, print_text
from tracekit.transcripts import captions
from tracekit.transcripts.captions import Reply
from tracekit.transcripts.outline import ConversationOutline, Entry, Outline
from tracekit.workspaces.captions import passages

_FOLDED_LINES = 30
_DIFF_STYLES = {"+": "pass", "-": "fail", "@": "dim"}
_MAX_COMMAND = 200
_MAX_PASSING_REASON = 100
_MAX_EVIDENCE = 6
_COMMIT_DIGITS = 7


def print_run(screen: Screen, transcript: Transcript, result: RunResult, *, whys: list[str], full: bool) -> None:
    """Print a run's heading, its checks and its transcript. With `full`, no text is folded."""
    _print_heading(screen, transcript, result, whys)
    _print_checks(screen, result.checks)
    _print_caveats(screen, transcript)

    outline = Outline.of(transcript)
    reply = captions.unexpected_reply(transcript)
    _print_main_conversations(screen, outline, reply, full=full)
    if reply:
        screen.section(("Reply", "bold"), (f"  {reply.source}", "dim"))
        if reply.text:
            screen.line(reply.text, indent=2)
    for conversation in outline.other_conversations:
        screen.section((conversation.title, "bold"), (f"  {conversation.description}", "dim"))
        for entry in conversation.entries:
            _print_entry(screen, entry, full=full)
    if outline.unanswered_steps:
        screen.section(("Other exchanges", "bold"))
        rows: list[list[Span]] = [
            [f"#{step.seq}", describe_step(step), (step.error, "fail")] for step in outline.unanswered_steps
        ]
        screen.table((), rows, indent=2)
    if transcript.detail.workspace:
        _print_workspace(screen, transcript.detail.workspace, full=full)
    _print_facts(screen, transcript.facts, full=full)


def _print_workspace(screen: Screen, result: WorkspaceResult, *, full: bool) -> None:
    """Print the diff, and the verifier's output. A long text keeps its end too, where a test runner sums up."""
    screen.section(("Workspace", "bold"), (f"  a copy of {result.workspace.source}", "dim"))
    for passage in passages(result):
        screen.line((passage.title, "note"), indent=2)
        lines = passage.text.splitlines()
        if not full and len(lines) > _FOLDED_LINES:
            fold = f"… {plural(len(lines) - _FOLDED_LINES, 'more line')}; --full shows them"
            half = _FOLDED_LINES // 2
            lines = [*lines[:half], fold, *lines[-half:]]
        for line in lines:
            style = _DIFF_STYLES.get(line[:1], "") if passage.is_diff else ""
            screen.line((folded(line, full), style), indent=4)


def _print_facts(screen: Screen, facts: jsonish.Json, *, full: bool) -> None:
    """Print the facts. A traceback is never folded, since its end matters most."""
    others = dict(facts)
    if isinstance(facts.get("traceback"), str):
        screen.section(("Traceback", "bold"))
        screen.line(others.pop("traceback").rstrip(), indent=2)
    if others:
        screen.section(("Facts", "bold"))
    for key, value in others.items():
        screen.line((f"{key}: ", "note"), folded(jsonish.dumps(value), full), indent=2)


# The heading and the checks


def _print_heading(screen: Screen, transcript: Transcript, result: RunResult, whys: list[str]) -> None:
    run = transcript.run
    origin = transcript.detail.origin
    mode = f" ({result.failure_mode})" if result.failure_mode else ""
    score = f"  {labelled_score(result.score)}" if result.uses_scores else ""
    screen.line((run.title, "bold"), "  ", verdict_span(result.verdict), mode, score, (f"  {run.id}", "dim"))

    commit = (run.git_commit or "")[:_COMMIT_DIGITS]
    if commit and origin.git_dirty:
        commit += " (dirty)"
    _print_details(screen, [run.recording, run.model, moment(run.started_at), commit, run.client])
    _print_details(screen, [*spending([run]), plural(run.tool_calls, "tool call"), duration(run.seconds)])
    if run.fork:
        screen.line((f"{run.fork.summary}; its tokens and cost are from there on", "dim"))
    if origin.command:
        status = "" if origin.exit_status is None else f"  (exit {origin.exit_status})"
        screen.line((f"$ {clip(shlex.join(origin.command), _MAX_COMMAND)}{status}", "dim"))
    if run.incomplete:
        screen.line((f"incomplete: {run.incomplete}", "unknown"))
    for why in whys:
        screen.line(("why: ", "dim"), why.strip())


def _print_details(screen: Screen, details: list[str | None]) -> None:
    """Print the details that are known on one line, if any are."""
    known = [detail for detail in details if detail]
    if known:
        screen.line((" · ".join(known), "dim"))


def _print_checks(screen: Screen, checks: list[CheckResult]) -> None:
    """Print the checks, with those that pass last."""
    if checks:
        screen.section(("Checks", "bold"))
    for check in sorted(checks, key=lambda check: check.verdict == "pass"):
        outcome = check.outcome
        reason: Span
        notes = ""
        if check.verdict == "pass":
            reason = (clip(outcome.reason, _MAX_PASSING_REASON), "dim")
        else:
            reason = outcome.reason.replace("\n", "\n    ")
            notes = "  " + " ".join(f"[{position}]" for position in outcome.evidence[:_MAX_EVIDENCE])
            if check.known_gap:
                notes += f"  known gap: {check.known_gap}"
        screen.line(sign_span(check.verdict), f" {check.name}  ", reason, (notes, "note"), indent=2)


def _print_caveats(screen: Screen, transcript: Transcript) -> None:
    """Print the run's gaps, and its readings if there is doubt about how to read it."""
    if transcript.gaps:
        screen.section(("Gaps", "bold"), ("  these may hide evidence", "dim"))
        for gap in captions.describe_gaps(transcript.gaps):
            screen.line(sign_span("unknown"), f" {gap}", indent=2)
    if transcript.caveats.readings:
        screen.section(("Doubt", "bold"))
        screen.line(captions.DOUBT, indent=2)
        screen.line(captions.HOW_TO_SETTLE, indent=2)
        for reading in transcript.caveats.readings:
            screen.line(sign_span("unknown"), f" {reading.claim}", indent=2)
            screen.line((reading.setting, "note"), indent=6)


# The transcript


def _print_main_conversations(screen: Screen, outline: Outline, reply: Reply | None, *, full: bool) -> None:
    """Print the conversations that answer the user as one, turn by turn, with a line where the speaker changes."""
    turn = None
    speaker = None
    for entry in outline.main_entries:
        if entry.turn != turn:
            turn = entry.turn
            screen.section((f"Turn {turn}", "bold"))
        if outline.names_speakers and entry.conversation != speaker:
            speaker = entry.conversation
            conversation = outline.conversations[speaker]
            screen.line((conversation.title, "bold"), (f"  {conversation.description}", "dim"), indent=2)
        _print_entry(screen, entry, full=full)
        has_own_section = reply is not None and reply.message == entry.position
        if entry.reply is not None and not has_own_section:
            screen.line((folded(captions.describe_answer(entry.reply), full), "note"), indent=4)


def _print_entry(screen: Screen, entry: Entry, *, full: bool) -> None:
    print_message(screen, entry.message, entry=entry, full=full)
    for warning in entry.warnings:
        screen.line((warning, "unknown"), indent=4)


def print_message(screen: Screen, message: Message, *, entry: Entry | None, full: bool) -> None:
    """Print a message. With its entry, it is numbered, and each call is followed by its sub-agents and its result."""
    is_dialogue = message.role in ("user", "assistant") and not message.seeded
    outcome = captions.call_outcome(message)
    screen.line(
        (f"[{entry.position}] " if entry else "", "dim"),
        (message.role, "note" if is_dialogue else "dim"),
        (" (seeded)" if message.seeded else "", "dim"),
        (f" ({outcome})" if outcome else "", _outcome_style(message)),
        indent=2,
    )
    sub_agents = entry.sub_agents if entry else {}
    call_numbers = count()
    for item in message.in_order():
        if isinstance(item, Call):
            if entry:
                print_call(screen, item, full=full)
            else:
                print_raw_call(screen, item)
            for sub_agent in sub_agents.get(next(call_numbers), []):
                _print_sub_agent(screen, sub_agent, full=full)
            # A request has the client's results as messages of their own.
            if entry or item.result_message is None:
                print_result(screen, item, full=full)
            if entry:
                for part in entry.result_parts(item):
                    print_part(screen, part, full=full, indent=8)
        elif isinstance(item, Part):
            print_part(screen, item, full=full)
        elif item.strip():
            print_text(screen, item, message, full=full)


def _print_sub_agent(screen: Screen, sub_agent: ConversationOutline, *, full: bool) -> None:
    screen.line((sub_agent.title, "bold"), (f"  {sub_agent.summary}", "dim"), indent=6)
    with screen.beside_bar(indent=6):
        for entry in sub_agent.entries:
            _print_entry(screen, entry, full=full)


def _outcome_style(message: Message) -> str:
    return "fail" if message.ok is False else "dim"


def describe_step(step: Step) -> str:
    details = []
    if step.method:
        details.append(f"{step.method} {step.path} → {step.status or 'no response'}")
    if step.ended != "whole":
        details.append(step.ended)
    stop = captions.unusual_stop(step)
    if stop:
        details.append(stop)
    if step.usage and step.usage.input is not None:
        details.append(f"{step.usage.input:,} tokens")
    return " · ".join(details)
