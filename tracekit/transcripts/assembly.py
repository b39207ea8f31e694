"""This module finishes a draft: it applies the text protocol, and finds who answered, the turns, gaps and totals."""

from typing import TypeVar

from tracekit.core import jsonish
from tracekit.core.jsonish import Json
from tracekit.core.run import UNLABELLED, Origin, Run
from tracekit.core.settings import Settings
from tracekit.core.text import clip
from tracekit.core.transcript import Call, Caveats, Detail, Message, Reading, Round, Step, Transcript
from tracekit.transcripts.acts.filling import fill_in_acts
from tracekit.transcripts.draft import TranscriptDraft
from tracekit.transcripts.first_prompt import first_prompt
from tracekit.transcripts.gaps import NO_MODEL_CALL, gather_gaps
from tracekit.transcripts.protocols import apply_protocol, flag_unread_calls, protocol_for
from tracekit.transcripts.readings import apply_reading, find_readings
from tracekit.transcripts.replies import answer_tools_of, fill_in_replies
from tracekit.transcripts.wording import user_words

_Number = TypeVar("_Number", int, float)

# A run has stalled if it ends with this many rounds that made the same calls, and got the same results.
_STALL_ROUNDS = 3
_NOBODY_ANSWERED = Reading(main=(), claim="", setting="")


def assemble(draft: TranscriptDraft, run: Run, origin: Origin, facts: Json, settings: Settings) -> Transcript:
    """Make a run's transcript from its draft. Both `draft` and `run` are filled in, and become the transcript's.

    `run` comes with its names and times, and with any problem of its storage in `run.incomplete`.
    """
    detail = Detail(
        origin=origin,
        conversations=draft.conversations,
        messages=draft.messages,
        steps=draft.steps,
        toolsets=draft.toolsets,
        folder=draft.folder,
    )
    agent_steps = [step for step in detail.model_calls if not detail.conversation(step).role]
    rounds = [Round(step.seq, step.response) for step in agent_steps if step.response is not None]

    protocol = protocol_for(run.scenario, settings)
    protocol_failure = None
    if protocol:
        protocol_failure = apply_protocol(protocol, rounds, draft.messages, draft.steps)
    else:
        flag_unread_calls(rounds, draft.messages, draft.toolsets)
    _keep_only_the_user_in_openings(draft)

    answer_tools = answer_tools_of(None if settings.answer_tools is None else tuple(settings.answer_tools))
    fill_in_replies(rounds, draft, answer_tools)
    readings = [_NOBODY_ANSWERED]
    if agent_steps:
        readings = find_readings(draft, detail, agent_steps, rounds, settings=settings, answer_tools=answer_tools)
    _follow(readings[0], rounds, detail)

    final_reply = None if facts.get("final_reply") is None else jsonish.as_text(facts["final_reply"])
    if final_reply is not None and not detail.model_calls and "function" in (run.stimulus or ()):
        draft.gaps.append(NO_MODEL_CALL)
    caveats = Caveats(
        gaps=gather_gaps(draft, detail, agent_steps, final_reply) + fill_in_acts(detail, agent_steps, settings),
        readings=readings if len(readings) > 1 else [],
        final_reply=final_reply,
    )
    transcript = Transcript(run, rounds, facts, detail, caveats)
    last_main_step = _last_step_in(readings[0].main, agent_steps)
    if last_main_step:
        run.model = detail.conversation(last_main_step).model or run.model
    if origin.format and run.scenario == UNLABELLED:
        run.first_prompt = first_prompt(transcript)
    run.gaps = len(caveats.gaps)
    _set_totals(transcript, agent_steps)
    run.incomplete = protocol_failure or _why_incomplete(transcript, last_main_step)
    run.stalled = _is_stalled(transcript)
    if origin.exit_status == 0 and settings.answer_tools is None and not run.stalled:
        caveats.open_call = _open_call(rounds)
    return transcript


def _open_call(rounds: list[Round]) -> str | None:
    """Return the tool that the main conversation last called, if it stopped there without an answer tool."""
    for round_ in reversed(rounds):
        if round_.main:
            waiting = [call.name for call in round_.calls if call.awaits_result and call.result is None]
            return waiting[-1] if waiting and not round_.answers_by_call else None
    return None


def _keep_only_the_user_in_openings(draft: TranscriptDraft) -> None:
    """Drop from each step's opening the messages that hold results, or nothing but a harness's own text."""
    messages = draft.messages
    first_round = next((step for step in draft.steps if step.response is not None), None)
    for step in draft.steps:
        if not step.opening:
            continue
        for position in step.opening:
            message = messages[position]
            if message.text and not message.parts and not user_words(message.text):
                message.continues = True
        step.opening = tuple([position for position in step.opening if not messages[position].continues])
        if not step.opening and step is first_round:
            step.opening = _last_words_of_the_user(step, messages)


def _last_words_of_the_user(step: Step, messages: list[Message]) -> tuple[int, ...]:
    """Find what a first round answers, if its request ends with a harness's text, as after an answer that failed."""
    for start, stop in reversed(step.prompt):
        for position in reversed(range(start, stop)):
            message = messages[position]
            if message.role == "user" and not message.continues and user_words(message.text):
                return (position,)
    return ()


def _follow(reading: Reading, rounds: list[Round], detail: Detail) -> None:
    """Mark the main conversations, and give every step and message its turn. A result is in the turn of its call."""
    for position in reading.main:
        detail.conversations[position].main = True
        detail.conversations[position].relation = "main"

    messages = detail.messages
    turn = 1
    next_position = 0  # of the first message that has no turn yet
    for step, turn in zip(detail.steps, apply_reading(reading, rounds, detail), strict=True):
        step.turn = turn
        if step.response is not None:
            for message in messages[next_position : step.response + 1]:
                message.turn = turn
            next_position = step.response + 1
    for message in messages[next_position:]:
        message.turn = turn

    for round_ in rounds:
        for call in round_.calls:
            if call.result_message is not None:
                messages[call.result_message].turn = round_.turn


def _set_totals(transcript: Transcript, agent_steps: list[Step]) -> None:
    """Set the run's counts of calls, its tokens and its cost."""
    run = transcript.run
    run.model_calls = len(transcript.rounds)
    run.tool_calls = len(transcript.calls)
    # A failed call that reported usage was paid for too.
    paid_steps = [step for step in agent_steps if step.response is not None or step.usage]
    if run.inherited_steps:
        paid_steps = [step for step in paid_steps if step.seq not in run.inherited_steps]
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


def _last_step_in(conversations: tuple[int, ...], steps: list[Step]) -> Step | None:
    for step in reversed(steps):
        if step.conversation in conversations:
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
    if transcript.rounds or NO_MODEL_CALL in transcript.gaps:
        return None
    if transcript.detail.model_calls and all(conversation.role for conversation in transcript.detail.conversations):
        return "the agent made no model call: every one matches a pattern under [roles]"
    return "the agent made no model call"


def _is_true(fact: object) -> bool:
    """Read a fact as a flag. It may be text, such as "no"."""
    return bool(fact) and str(fact).lower() not in ("false", "no", "0")


def _is_stalled(transcript: Transcript) -> bool:
    """Return the fact `stalled` if the run has it, else whether the run ends in rounds that repeat the same calls."""
    if transcript.facts.get("stalled") is not None:
        return _is_true(transcript.facts["stalled"])
    conversations = transcript.detail.conversations
    rounds = [round_ for round_ in transcript.rounds if conversations[round_.conversation].relation != "side"]
    if not rounds or rounds[-1].answers_by_call:
        return False
    # A last response that couldn't be read is no way out of a stall.
    if not any(call.awaits_result for call in rounds[-1].calls) and not rounds[-1].malformed:
        return False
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
