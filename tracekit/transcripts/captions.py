"""The words in which the terminal, the browser and the reports say how a run was read."""

from collections.abc import Iterable
from typing import NamedTuple

from tracekit.core.gaps import Gap
from tracekit.core.grouping import grouped
from tracekit.core.text import clip
from tracekit.core.transcript import Call, Conversation, Message, Step, Transcript
from tracekit.providers.stop_reasons import gaps_of_stop

DOUBT = "This run can be read in more than one way, and is shown in the first."
HOW_TO_SETTLE = "To settle it, put the right reading's line at the top of tracekit.toml."

_RELATIONS = {
    "main": "answers the user",
    "sub-agent": "a sub-agent",
    "stage": "a stage of the agent's work",
    "side": "a side request",
}
_MAX_GAPS = 10
_MAX_PLACES = 6
_MAX_STOP_REASON_LENGTH = 60


class Reply(NamedTuple):
    """The reply that checks read, and where it comes from."""

    text: str
    source: str  # such as "from [5]"
    message: int | None = None


def describe_conversation(conversation: Conversation) -> str:
    """Say whose a conversation is, how it stands to the user, and how it is tied to the others."""
    if conversation.role:
        relation = f"role {conversation.role}, which checks ignore"
    elif conversation.relation:
        relation = _RELATIONS[conversation.relation]
    elif conversation.main:
        relation = _RELATIONS["main"]
    else:
        relation = "a sub-agent or side request"
    return " · ".join(words for words in (conversation.agent, relation, conversation.note) if words)


def name_conversation(conversation: Conversation, position: int) -> str:
    """Name a conversation in a few words, as in "sub-agent researcher (conversation 2)"."""
    if conversation.role:
        name = f"role {conversation.role}"
    else:
        relation = conversation.relation or ("main" if conversation.main else "side")
        name = f"{relation} {conversation.agent}" if conversation.agent else relation
    return f"{name} (conversation {position + 1})"


def call_origin(call: Call) -> str:
    """Say what is unusual about how a call was made, or return "" if nothing is."""
    marks = []
    if call.run_by == "provider":
        marks.append("run by the provider")
    if call.nested:
        marks.append("nested")
    if call.partial:
        marks.append("arguments incomplete")
    return ", ".join(marks)


def call_outcome(answered: Call | Message) -> str:
    """Say whether a call failed, and give its exit code, from the call or its result. Returns "" if neither applies."""
    marks = []
    if answered.ok is False:
        marks.append("failed")
    if answered.exit_code is not None:
        marks.append(f"exit {answered.exit_code}")
    return ", ".join(marks)


def bracketed(mark: str) -> str:
    """Put a mark in brackets, ready to go before what it marks. No mark gives ""."""
    return f"({mark}) " if mark else ""


def unusual_stop(step: Step) -> str:
    """Name the reason for which a response stopped, or return "" if it simply finished."""
    if step.stop_reason and gaps_of_stop(step.stop_reason):
        return f"stop reason: {clip(step.stop_reason, _MAX_STOP_REASON_LENGTH)}"
    return ""


def describe_gaps(gaps: Iterable[Gap], *, with_places: bool = True) -> list[str]:
    """Name the gaps of one run, a line for all that are equal. After the first few, a last line counts the rest."""
    groups = list(grouped(gaps, lambda gap: gap.detail).values())
    lines = [_describe_equal_gaps(equal, with_places) for equal in groups[:_MAX_GAPS]]
    rest = sum(len(equal) for equal in groups[_MAX_GAPS:])
    if rest:
        lines.append(f"and {rest:,} more; `tracekit show --format json` lists them all")
    return lines


def _describe_equal_gaps(gaps: list[Gap], with_places: bool) -> str:
    words = [gaps[0].detail]
    if len(gaps) > 1:
        words.append(f"×{len(gaps):,}")
    if with_places:
        positions = sorted({gap.message for gap in gaps if gap.message is not None})
        words += [f"[{position}]" for position in positions[:_MAX_PLACES]]
        if len(positions) > _MAX_PLACES:
            words.append("…")
    return " ".join(words)


def describe_answer(answer: str) -> str:
    """Word what one response answers the user, where that isn't its text."""
    return f"reply: {answer}" if answer else "its text is not part of the reply"


def unexpected_reply(transcript: Transcript) -> Reply | None:
    """Return the reply of a scope, or None if that is simply the last text that the agent's model wrote in it."""
    texts = [round_.text.strip() for round_ in transcript.rounds if round_.text.strip()]
    last_text = texts[-1] if texts else ""
    reply = transcript.reply.strip()
    if reply == last_text:
        return None
    if transcript.declared_reply is not None:
        return Reply(reply, "from the fact final_reply")
    round_ = transcript.reply_round
    if round_ is None:
        return Reply("", "nothing that the model wrote answers the user")
    return Reply(reply, f"from [{round_.message}]", round_.message)
