"""This module weighs the evidence that a message in a history echoes an earlier reply, and recognises asides."""

import re
from collections.abc import Sequence

from msgspec import Struct

from tracekit.core.transcript import Message
from tracekit.transcripts.model_calls import Answer, ModelCall

# Shorter replies and call ids ("Done.", "call_1") recur by chance in unrelated conversations.
_DISTINCTIVE_TEXT_LENGTH = 80
_DISTINCTIVE_ID_LENGTH = 16
# Coding agents send these on a copy of the conversation, often with its system prompt and tools.
# Only the words tell them from the user's next message.
_ASIDE_PROMPT = re.compile(
    # Claude Code
    r"^(?:\[SUGGESTION MODE:"
    r"|CRITICAL: Respond with TEXT ONLY\. Do NOT call any tools"
    r"|Your task is to create a detailed summary of the conversation so far"
    r"|The user stepped away and is coming back\."
    r"|(?:<system-reminder>\s*)?This is a side question from the user\."
    # Codex
    r"|You are performing a CONTEXT CHECKPOINT COMPACTION\."
    # Gemini CLI
    r"|First, reason in your scratchpad\. Then, generate the (?:updated )?<state_snapshot>"
    r"|Critically evaluate the <state_snapshot> you just generated\."
    r"|Analyze \*only\* the content and structure of your immediately preceding response"
    r"|Please analyze the conversation history to determine the possibility that the conversation is stuck"
    # LangGraph
    r"|Create a summary of the conversation above:"
    r"|Extend (?:the|this) summary by taking into account the new messages above:"
    # OpenCode
    r"|Provide a detailed (?:but concise summary of|prompt for continuing) our conversation above\."
    r"|Create a new anchored summary from the conversation history"
    r"|Update the anchored summary below using the conversation history"
    r"|You MUST summarize the conversation above into a structured summary"
    r"|Update the existing checkpoint in the conversation above)",
    re.MULTILINE,
)


def ends_with_aside_prompt(history: Sequence[Message]) -> bool:
    for message in reversed(history):
        if message.role != "system":
            return message.role == "user" and _ASIDE_PROMPT.search(message.text) is not None
    return False


class EchoMatch(Struct, order=True, kw_only=True, gc=False):
    """The evidence that a message in a history echoes an earlier call's reply.

    The better of two matches compares as greater, and the fields are in order of importance.
    """

    same_history: bool  # the messages before the echo are exactly the earlier call's history
    same_reply: bool  # the echo has the key of the earlier call's reply
    shared_messages: int  # how many messages just before the echo are also the end of the earlier call's history
    same_call_ids: bool  # the reply has tool calls, and the echo has their ids
    same_system: bool
    not_yet_continued: bool


def match_echo(call: ModelCall, index: int, answer: Answer) -> EchoMatch | None:
    """Return the evidence that `call.history[index]` echoes an earlier call's answer, or None if it is too weak."""
    earlier = answer.call
    reply = answer.message
    if earlier.role != call.role:
        return None
    echo = call.history[index]
    if is_only_the_prefill(call.keys[index], answer):
        return None
    same_history = len(answer.keys_before) == index and answer.keys_before.common_length(call.keys) == index
    match = EchoMatch(
        same_history=same_history,
        same_reply=call.keys[index] == answer.key,
        shared_messages=index if same_history else _count_shared_messages(call, index, answer.keys_before),
        same_call_ids=_have_same_call_ids(echo, reply),
        same_system=earlier.system_text == call.system_text,
        not_yet_continued=not earlier.is_continued,
    )

    # The conversation may go on from an aside's summary, but it is then not the aside that goes on.
    if earlier.is_aside and not match.same_history:
        return None
    # To continue a call a second time takes more evidence: a few-shot example that an earlier call happened to answer
    # in the same way is still only an example.
    if earlier.is_continued:
        may_branch = match.same_system or ends_with_aside_prompt(call.history)
        if not (may_branch and (match.same_history or match.same_call_ids)):
            return None

    if match.same_history:
        is_echo = match.same_reply or (not answer.replaces_prefill and is_edited_copy(echo, reply))
    else:
        is_echo = match.same_reply and _is_more_than_chance(match, reply, index)
    return match if is_echo else None


def is_only_the_prefill(key: int, answer: Answer) -> bool:
    """Say whether a message is an answer's prefill. Another request with that has a part of it, but doesn't echo it."""
    return answer.replaces_prefill and key == answer.call.keys[-1]


def _is_more_than_chance(match: EchoMatch, reply: Message, echo_index: int) -> bool:
    """Return whether the same reply is an echo, although the history before it was trimmed or rewritten."""
    has_distinctive_text = len(reply.text) >= _DISTINCTIVE_TEXT_LENGTH
    has_distinctive_id = match.same_call_ids and len(reply.client_calls[0].id) >= _DISTINCTIVE_ID_LENGTH
    if has_distinctive_text or has_distinctive_id:
        return True
    if not match.same_system:
        return False
    # A sliding window begins with the end of the earlier history, and has nothing else before the echo.
    shares_all_before_echo = match.shared_messages == echo_index
    is_sliding_window = shares_all_before_echo and (match.shared_messages > 0 or match.same_call_ids)
    return is_sliding_window or match.shared_messages > 1


def _count_shared_messages(call: ModelCall, index: int, earlier_keys: Sequence[int]) -> int:
    """Count the messages just before `call.history[index]` that are also the end of the earlier call's history."""
    limit = min(index, len(earlier_keys))
    count = 0
    while count < limit and call.keys[index - 1 - count] == earlier_keys[-1 - count]:
        count += 1
    return count


def _have_same_call_ids(echo: Message, reply: Message) -> bool:
    ids = call_ids(reply)
    return bool(ids) and ids == call_ids(echo)


def call_ids(message: Message) -> tuple[str, ...]:
    return tuple([call.id for call in message.calls if call.awaits_result])


def is_edited_copy(echo: Message, reply: Message) -> bool:
    """Return whether a message is a reply as a client edited it.

    Clients strip thinking, drop the text beside calls, or repair arguments, before they echo a reply.
    """
    if reply.client_calls and echo.client_calls:
        return [call.name for call in reply.client_calls] == [call.name for call in echo.client_calls]
    shorter, longer = sorted((echo.text.strip(), reply.text.strip()), key=len)
    return bool(shorter) and shorter in longer
