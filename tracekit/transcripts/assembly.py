"""This module finishes a draft: it applies the text protocol, and finds the main conversation, turns and totals."""

from collections import Counter
from typing import TypeVar

from tracekit.core.jsonish import Json
from tracekit.core.run import Origin, Run
from tracekit.core.settings import Settings
from tracekit.core.text import clip
from tracekit.core.transcript import Call, Caveats, Detail, Message, Round, Step, Transcript
from tracekit.transcripts.draft import TranscriptDraft
from tracekit.transcripts.gaps import gather_gaps
from tracekit.transcripts.protocols import apply_protocol, protocol_for

_Number = TypeVar("_Number", int, float)

# A run has stalled if this many of its last rounds with calls made the same calls, and got the same results.
_STALL_ROUNDS = 3


def assemble(draft: TranscriptDraft, run: Run, origin: Origin, facts: Json, settings: Settings) -> Transcript:
    """Make a run's transcript from its draft. Both `draft` and `run` are filled in, and become the transcript's.

    `run` comes with its names and times, and with any problem of its storage in `run.incomplete`.
    """
    agent_steps = _agent_steps(draft)
    rounds = [Round(step.seq, step.response) for step in agent_steps if step.response is not None]
    protocol = protocol_for(run.scenario, settings)
    protocol_failure = apply_protocol(protocol, rounds, draft.messages) if protocol else None

    main = _main_conversation(draft, agent_steps)
    if main is not None:
        draft.conversations[main].main = True
        run.model = draft.conversations[main].model or run.model
    _number_turns(draft, main)
    _fill_in_rounds(rounds, draft.messages, main)

    detail = Detail(
        origin=origin,
        conversations=draft.conversations,
        messages=draft.messages,
        steps=draft.steps,
        toolsets=draft.toolsets,
    )
    caveats = Caveats(gaps=gather_gaps(draft, agent_steps))
    run.gaps = len(caveats.gaps)
    transcript = Transcript(run, rounds, facts, detail, caveats)
    _set_totals(transcript, agent_steps)
    run.incomplete = protocol_failure or _why_incomplete(transcript, _last_step_in(main, agent_steps))
    run.stalled = _is_stalled(facts, rounds)
    return transcript


def _agent_steps(draft: TranscriptDraft) -> list[Step]:
    """Return the model calls of the agent and its sub-agents, including those that failed."""
    conversations = draft.conversations
    return [step for step in draft.steps if step.conversation is not None and not conversations[step.conversation].role]


def _main_conversation(draft: TranscriptDraft, agent_steps: list[Step]) -> int | None:
    """Choose the conversation that the source names, else the first that offers tools, else the longest.

    Returns None if the agent made no model call.
    """
    if not agent_steps:
        return None
    if len(draft.conversations) == 1:
        return 0
    if draft.main and any(step.conversation == draft.main[-1] for step in agent_steps):
        return draft.main[-1]
    for step in agent_steps:
        offers_tools = step.toolset is not None and draft.toolsets[step.toolset]
        if offers_tools:
            return step.conversation
    return _longest_conversation(agent_steps)


def _longest_conversation(agent_steps: list[Step]) -> int | None:
    """Return the conversation with the most rounds. In a tie, the one whose last call is the latest wins."""
    lengths = Counter([step.conversation for step in agent_steps if step.response is not None])
    last_steps = {step.conversation: step for step in agent_steps}
    for conversation, last_step in last_steps.items():
        # A last call that got no answer counts, or a title would pass for the reply of an agent that never spoke.
        if last_step.response is None:
            lengths[conversation] += 1
    return max(last_steps, key=lambda conversation: (lengths[conversation], last_steps[conversation].seq))


def _number_turns(draft: TranscriptDraft, main: int | None) -> None:
    """Set the turn of every step and message.

    The first round of the main conversation is in turn 1. Each later one that answers a new user message begins a turn.
    """
    messages = draft.messages
    turn = 1
    main_has_replied = False
    next_position = 0  # of the first message that has no turn yet
    for step in draft.steps:
        if step.opening:
            step.opening = tuple([position for position in step.opening if not messages[position].continues])
        if step.conversation == main and step.response is not None:
            if main_has_replied and step.opening:
                turn += 1
            main_has_replied = True
        step.turn = turn
        if step.response is not None:
            for message in messages[next_position : step.response + 1]:
                message.turn = turn
            next_position = step.response + 1
    for message in messages[next_position:]:
        message.turn = turn


def _fill_in_rounds(rounds: list[Round], messages: list[Message], main: int | None) -> None:
    """Copy each reply to its round. A tool result moves to the turn of its call."""
    for round_ in rounds:
        reply = messages[round_.message]
        round_.turn = reply.turn
        round_.text = reply.text
        round_.reply = reply.reply
        round_.conversation = reply.conversation
        round_.calls = reply.calls
        round_.main = reply.conversation == main
        for call in reply.calls:
            call.message = round_.message
            if call.result_message is not None:
                messages[call.result_message].turn = round_.turn


def _set_totals(transcript: Transcript, agent_steps: list[Step]) -> None:
    """Set the run's counts of calls, its tokens and its cost."""
    run = transcript.run
    run.model_calls = len(transcript.rounds)
    run.tool_calls = len(transcript.calls)
    # A failed call that reported usage was paid for too.
    paid_steps = [step for step in agent_steps if step.response is not None or step.usage]
    if not paid_steps:
        return
    # A source's own totals stand, since they may cover calls that it doesn't show.
    if run.input_tokens is None and paid_steps[0].usage:
        run.input_tokens = _sum_if_all_known([step.usage.input if step.usage else None for step in paid_steps])
        run.output_tokens = _sum_if_all_known([step.usage.output if step.usage else None for step in paid_steps])
    if run.cost is None and paid_steps[0].cost is not None:
        run.cost = _sum_if_all_known([step.cost for step in paid_steps])


def _sum_if_all_known(figures: list[_Number | None]) -> _Number | None:
    known = [figure for figure in figures if figure is not None]
    return sum(known) if len(known) == len(figures) else None


def _last_step_in(conversation: int | None, steps: list[Step]) -> Step | None:
    for step in reversed(steps):
        if step.conversation == conversation:
            return step
    return None


def _why_incomplete(transcript: Transcript, last_main_step: Step | None) -> str | None:
    """Return the reason why a run is incomplete, or None if it is complete."""
    fact = transcript.facts.get("incomplete")
    if _is_true(fact):
        reason = "it has the fact `incomplete`"
        return f"{reason}: {clip(fact)}" if isinstance(fact, str) else reason

    storage_problem = transcript.run.incomplete
    if last_main_step and last_main_step.ended != "whole":
        reason = "its last model call failed" if last_main_step.ended == "failed" else "its last model call was cut"
        if last_main_step.error:
            return f"{reason} ({last_main_step.error})"
        # With no error of its own, the call was left by its client, and what stopped the client is the cause.
        return storage_problem or reason
    if storage_problem:
        return storage_problem
    if not transcript.rounds:
        return "the agent made no model call"
    return None


def _is_true(fact: object) -> bool:
    """Read a fact as a flag. It may be text, such as "no"."""
    return bool(fact) and str(fact).lower() not in ("false", "no", "0")


def _is_stalled(facts: Json, rounds: list[Round]) -> bool:
    """Return the fact `stalled` if the run has it, else whether the run's last rounds repeat the same calls."""
    if facts.get("stalled") is not None:
        return _is_true(facts["stalled"])
    calls_by_round = [round_.calls for round_ in rounds if round_.calls][-_STALL_ROUNDS:]
    if len(calls_by_round) < _STALL_ROUNDS or len(set(map(len, calls_by_round))) > 1:
        return False
    return all(map(_is_one_call_repeated, zip(*calls_by_round, strict=True)))


def _is_one_call_repeated(calls: tuple[Call, ...]) -> bool:
    """Return whether these calls, one from each round, ask for the same thing and got the same result."""
    first, *repeats = calls
    for call in repeats:
        # An agent that is stopped at its limit never sends the last round's results.
        result_was_never_sent = call is calls[-1] and call.result is None
        if call.result != first.result and not result_was_never_sent:
            return False
    # Comparing the names first is a shortcut, since `identity` parses the arguments.
    return all(call.name == first.name and call.identity == first.identity for call in repeats)
