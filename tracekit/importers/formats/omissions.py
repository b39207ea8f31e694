"""The gaps for what a log leaves out, or holds in a shape that can't be read."""

from typing import Any

from tracekit.core.gaps import MODEL_CALL, NAMELESS_CALL, UNSEEN_SUB_AGENT, Gap, Hidden, unreadable
from tracekit.core.jsonish import Json, as_dicts
from tracekit.core.text import clip
from tracekit.core.transcript import Call
from tracekit.providers.drafts import MessageDraft, arguments_text

SUB_AGENT_WORK: tuple[Hidden, ...] = (*MODEL_CALL, "results")


def sub_agent_gap(detail: str) -> Gap:
    """Make the gap for work of a sub-agent that isn't in the record."""
    return Gap("missing", detail, SUB_AGENT_WORK, conversation=UNSEEN_SUB_AGENT)


def unseen_sub_agent(name: str) -> Gap:
    return sub_agent_gap(f"the messages of the sub-agent {clip(name)!r} are not in the log")


def unfinished_sub_agent(name: str) -> Gap:
    return sub_agent_gap(f"the messages of the sub-agent {clip(name)!r} stop in the middle of its turn")


def listed_objects(value: Any, what: str, gaps: list[Gap]) -> list[Json]:
    """Return the objects in an optional list. If it holds anything else, add a gap that names `what` to `gaps`."""
    objects = as_dicts(value)
    if value is not None and not (isinstance(value, list) and len(objects) == len(value)):
        gaps.append(unreadable(what))
    return objects


def add_text(draft: MessageDraft, text: Any) -> None:
    """Add text to a message, or a gap if the value is not text."""
    if isinstance(text, str):
        draft.add(text)
    else:
        draft.gaps.append(unreadable("the text of a message"))


def add_call(draft: MessageDraft, name: Any, arguments: Any, call_id: str = "") -> Call | None:
    """Add a call to a message and return it. A call with no name is a gap."""
    if not (name and isinstance(name, str)):
        draft.gaps.append(NAMELESS_CALL)
        return None
    call = Call(name, arguments_text(arguments), call_id)
    draft.add(call)
    return call
