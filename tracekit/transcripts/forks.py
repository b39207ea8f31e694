"""This module puts together the draft of a fork, whose first rounds are its parent's.

A fork with a command has those rounds among its exchanges, as a kept replay does. One with no command has them as a
record in the chat format. That ends with the round at which it parts, with an empty response in place of the parent's.
How each of its own calls ended is stored among its facts, since a request can't say that in every provider's API.
"""

from msgspec.structs import replace

from tracekit.core.exchange import Exchange, replayed_model
from tracekit.core.gaps import EVERYTHING, Gap
from tracekit.core.jsonish import Json, as_dict
from tracekit.core.prompts import Ranges
from tracekit.core.run import Run
from tracekit.core.shared_list import SharedList
from tracekit.core.transcript import Call, Step
from tracekit.transcripts.draft import TranscriptDraft, system_text
from tracekit.transcripts.positions import as_ranges

_OUTCOME_FACT = "tracekit.outcome.{number}"


def outcome_fact(number: int, stored_call: Call) -> Json:
    """Note that a fork's own call of this number, counted from 1, ended as a stored one did."""
    return {_OUTCOME_FACT.format(number=number): {"ok": stored_call.ok, "exit_code": stored_call.exit_code}}


def take_outcomes(live: TranscriptDraft, facts: Json) -> None:
    """Move the outcomes from a fork's facts to its calls. Anthropic's API, for one, makes an unknown one a success."""
    responses = [live.messages[step.response] for step in live.steps if step.response is not None]
    calls = [call for response in responses for call in response.client_calls]
    for number, call in enumerate(calls, start=1):
        outcome = as_dict(facts.pop(_OUTCOME_FACT.format(number=number), None))
        if call.result_message is not None:
            result = live.messages[call.result_message]
            call.ok = result.ok = outcome.get("ok")
            call.exit_code = result.exit_code = outcome.get("exit_code")


def mark_replayed_steps(draft: TranscriptDraft, exchanges: list[Exchange], run: Run) -> None:
    """Mark the steps of a command's fork that were answered from its parent. Their times are unknown."""
    for step, exchange in zip(draft.steps, exchanges, strict=True):
        if replayed_model(exchange):
            run.inherited_steps |= {step.seq}
            step.started_at = None
            step.first_byte_ms = None
            step.ms = None
            run.seconds = None


def join_fork(inherited: TranscriptDraft, live: TranscriptDraft, run: Run) -> TranscriptDraft:
    """Add the live steps of a fork with no command to the inherited draft, and return that."""
    run.seconds = None  # no tool was run
    if not inherited.steps:
        run.incomplete = "the rounds that it inherited can't be read"
        return live
    parting = inherited.steps.pop()
    inherited.messages.pop()
    run.inherited_steps = frozenset(step.seq for step in inherited.steps)
    for step in inherited.steps:
        step.started_at = None
    if live.steps:
        _add_live_steps(inherited, live, parting)
    if run.incomplete:
        inherited.gaps.append(Gap("missing", run.incomplete, EVERYTHING, message=len(inherited.messages) - 1))
    return inherited


def _add_live_steps(draft: TranscriptDraft, live: TranscriptDraft, parting: Step) -> None:
    """Add the live steps to the conversation that was forked. Each was sent the first one's request and all since."""
    conversation = parting.conversation or 0
    first_prompt = _first_prompt(draft, live, parting)
    responses = [step.response for step in live.steps if step.response is not None]
    first_new = min(responses, default=len(live.messages))
    start = len(draft.messages)
    shift = start - first_new
    for message in live.messages[first_new:]:
        for call in message.calls:
            if call.result_message is not None:
                call.result_message += shift
        draft.messages.append(replace(message, conversation=conversation))

    inherited_steps = len(draft.steps)
    for step in live.steps:
        stop = max([start, *(end + shift for _, end in step.prompt)])
        step.seq += inherited_steps
        step.conversation = conversation
        step.prompt = (*first_prompt, (start, stop)) if stop > start else first_prompt
        step.opening = () if stop > start else parting.opening
        if step.toolset is not None:
            step.toolset = draft.add_toolset(live.toolsets[step.toolset])
        if step.response is not None:
            step.response += shift
        draft.steps.append(step)
    draft.gaps += [replace(gap, seq=gap.seq and gap.seq + inherited_steps) for gap in live.gaps]
    if live.conversations and live.conversations[-1].model:
        draft.conversations[conversation].model = live.conversations[-1].model


def _first_prompt(draft: TranscriptDraft, live: TranscriptDraft, parting: Step) -> Ranges:
    """Return the first live request. If its system prompt is not the parent's, that is added to the draft."""
    positions = [position for start, stop in parting.prompt for position in range(start, stop)]
    old_system = [draft.messages[position] for position in positions if draft.messages[position].role == "system"]
    new_system = [message for message in live.messages if message.role == "system"]
    if system_text(old_system).split() == system_text(new_system).split():
        return parting.prompt

    history = [position for position in positions if draft.messages[position].role != "system"]
    first_added = len(draft.messages)
    draft.messages += [replace(message, conversation=parting.conversation or 0) for message in new_system]
    return as_ranges(list(range(first_added, len(draft.messages))), SharedList.of(history))
