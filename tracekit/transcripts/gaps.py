"""This module gathers a run's gaps: those that its decoders found, and those that only the whole run shows."""

from collections.abc import Container, Iterator

from msgspec.structs import replace

from tracekit.core.gaps import EVERYTHING, MODEL_CALL, Gap
from tracekit.core.transcript import PLACEHOLDER, Call, Detail, Message, Step, Tool
from tracekit.transcripts.draft import TranscriptDraft
from tracekit.transcripts.speakers import opening_text
from tracekit.transcripts.wording import copy_key

# A function may answer by a rule or from a cache, but its client may also have gone past the proxy.
NO_MODEL_CALL = Gap("missing", "its function returned with no model call recorded", EVERYTHING)


def gather_gaps(draft: TranscriptDraft, detail: Detail, agent_steps: list[Step], final_reply: str | None) -> list[Gap]:
    """List the gaps in what the agent saw and did, each with its place. The draft's turns are already numbered."""
    gaps = [_placed(gap, draft) for gap in draft.gaps]
    asked_again = _steps_asked_again(agent_steps, detail)
    # If this one is broken, the run is incomplete, which says more than a gap does.
    last_main_steps = [step for step in agent_steps if detail.conversation(step).main][-1:]
    for step in agent_steps:
        own_gaps = list(_gaps_of_response(step, draft, asked_again))
        if step.ended != "whole" and step.seq not in asked_again and step not in last_main_steps:
            own_gaps.append(_broken_call_gap(step, draft))
        for gap in own_gaps:
            place = {"message": step.response, "seq": step.seq, "conversation": step.conversation, "turn": step.turn}
            gaps.append(replace(gap, **place))
    gaps += _gaps_in_prompts(draft, agent_steps)
    if any(_is_redacted(tool) for tools in draft.toolsets for tool in tools):
        gaps.append(Gap("redacted", "a secret was redacted from a tool's definition", ("prompt",)))
    if PLACEHOLDER in (final_reply or ""):
        gaps.append(Gap("redacted", "a secret was redacted from the fact final_reply", ("text",)))
    # An exported run brings along the gaps that its protocol then finds again.
    return list(dict.fromkeys(gaps))


def _is_redacted(tool: Tool) -> bool:
    return PLACEHOLDER in tool.name or PLACEHOLDER in tool.description or PLACEHOLDER in tool.parameters


def _placed(gap: Gap, draft: TranscriptDraft) -> Gap:
    """Give a gap that belongs to no message the turn of its exchange, or of the message before it."""
    if gap.seq is not None:
        return replace(gap, turn=draft.steps[gap.seq - 1].turn)
    if gap.message is not None:
        return replace(gap, turn=draft.messages[gap.message].turn)
    return gap


def _steps_asked_again(agent_steps: list[Step], detail: Detail) -> set[int]:
    """Find the steps after which the model was asked again: in the same conversation and turn, or by a fallback.

    Whatever such a step lost by being cut, the client either asked for again or did without.
    """
    last_steps = {(step.conversation, step.turn): step for step in agent_steps}
    asked_again = {step.seq for step in agent_steps} - {step.seq for step in last_steps.values()}
    unanswered = [step for step in last_steps.values() if step.response is None]
    if not unanswered:
        return asked_again
    answered = [step for step in agent_steps if step.response is not None]
    latest_by_conversation = {step.conversation: step.seq for step in answered}
    latest_by_question = {
        copy_key(opening_text(detail, step)): step.seq for step in answered if detail.conversation(step).main
    }
    for step in unanswered:
        question = opening_text(detail, step)
        is_asked_again = bool(question.strip()) and latest_by_question.get(copy_key(question), 0) > step.seq
        if is_asked_again or latest_by_conversation.get(step.conversation, 0) > step.seq:
            asked_again.add(step.seq)
    return asked_again


def _gaps_of_response(step: Step, draft: TranscriptDraft, asked_again: Container[int]) -> Iterator[Gap]:
    if step.response is None:
        return

    response = draft.messages[step.response]
    for gap in response.gaps:
        if gap.kind == "text-protocol" and _is_failed_attempt(step, draft):
            yield Gap(gap.kind, "the last response has a tool call written as text, which nobody ran", ("attempts",))
        elif gap.kind != "cut-short":
            yield gap
        elif step.seq not in asked_again:
            yield gap if _could_have_called(step, draft) else replace(gap, hides=("text",))
    refusals = [part.text for part in response.parts if part.kind == "refusal"]
    if any(PLACEHOLDER in text for text in (response.text, *refusals)):
        yield Gap("redacted", "a secret was redacted from what the model said", ("text",))
    for call in response.calls:
        if PLACEHOLDER in call.name:
            yield Gap("redacted", "a secret was redacted from the name of a tool", ("calls",))
        if call.args is None:
            yield Gap("unreadable", f"the arguments of {call.name} are not JSON", ("arguments",))
        elif PLACEHOLDER in call.arguments:
            yield Gap("redacted", f"a secret was redacted from the arguments of {call.name}", ("arguments",))
        if call.result is not None:
            yield from _gaps_of_result(call, draft)


def _is_failed_attempt(step: Step, draft: TranscriptDraft) -> bool:
    """Say whether a call that was written as text ended a conversation whose other calls were all native."""
    later_steps = (draft.steps[index] for index in range(step.seq, len(draft.steps)))
    if any(later.conversation == step.conversation for later in later_steps):
        return False
    return any(message.calls and message.conversation == step.conversation for message in draft.messages)


def _broken_call_gap(step: Step, draft: TranscriptDraft) -> Gap:
    how = "failed" if step.ended == "failed" else "was cut"
    detail = f"model call {step.seq} {how}, and was not tried again"
    return Gap("cut-short", detail, MODEL_CALL if _could_have_called(step, draft) else ("text",))


def _could_have_called(step: Step, draft: TranscriptDraft) -> bool:
    """Say whether the rest of a response could have been a call. That of a side request with no tools couldn't."""
    has_no_tools = step.toolset is not None and not draft.toolsets[step.toolset] and not step.has_unlisted_tools
    return not (has_no_tools and draft.conversations[step.conversation or 0].relation == "side")


def _gaps_of_result(call: Call, draft: TranscriptDraft) -> list[Gap]:
    gaps = []
    if call.result_message is not None:
        gaps += [replace(gap, hides=("results",)) for gap in draft.messages[call.result_message].gaps]
    if PLACEHOLDER in (call.result or ""):
        gaps.append(Gap("redacted", f"a secret was redacted from the result of {call.name}", ("results",)))
    call.result_has_gap = bool(gaps)
    return gaps


def _gaps_in_prompts(draft: TranscriptDraft, agent_steps: list[Step]) -> Iterator[Gap]:
    """Yield the gaps of the messages that are neither a response of the agent's nor the result of one of its calls."""
    doubtful = [(position, message) for position, message in enumerate(draft.messages) if _has_gap(message)]
    if not doubtful:
        return
    responses = {step.response for step in agent_steps if step.response is not None}
    results = {call.result_message for position in responses for call in draft.messages[position].calls}
    for position, message in doubtful:
        if position in responses or position in results or draft.conversations[message.conversation].role:
            continue
        gaps = list(message.gaps)
        if PLACEHOLDER in message.text:
            gaps.append(Gap("redacted", f"a secret was redacted from a {message.role} message"))
        for gap in gaps:
            yield replace(
                gap, hides=("prompt",), message=position, conversation=message.conversation, turn=message.turn
            )


def _has_gap(message: Message) -> bool:
    return bool(message.gaps) or PLACEHOLDER in message.text
