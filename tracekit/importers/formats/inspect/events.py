"""This module picks the agent's own events from a sample, and tells which agent or tool each happened inside."""

from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from tracekit.core import jsonish
from tracekit.core.jsonish import Json, as_dicts, as_str

# These hold nothing that the agent's model said or did, other than what its model events and messages have too.
_HARMLESS_EVENTS = {
    "anchor",
    "approval",
    "branch",
    "checkpoint",
    "communication",
    "compaction",
    "error",
    "info",
    "input",
    "interrupt",
    "logger",
    "review",
    "sample_init",
    "sample_limit",
    "sandbox",
    "score",
    "score_edit",
    "sentinel",
    "span_begin",
    "span_end",
    "state",
    "step",
    "store",
    "subtask",
    "swarm",
}
# The values of `origin` for calls that judge the agent, or play its surroundings.
_OTHERS_ORIGINS = ("scorer", "approval", "review", "sentinel", "setup", "environment")


class Scope(Struct, frozen=True):
    """The agent, tool call or subtask that an event happened inside."""

    id: str = ""  # of its span
    agent: str | None = None
    call_id: str | None = None  # of the tool call around it
    is_nested: bool = False  # it is inside a tool call or a subtask
    is_handoff: bool = False  # what is said in it is copied into the sample's messages
    is_scorer: bool = False


_TOP_LEVEL = Scope()


def agent_events(events: list[Json], outer: Scope = _TOP_LEVEL) -> Iterator[tuple[Scope, Json]]:
    """Yield the agent's model events and tool events, and any of an unknown type, each with its scope."""
    scopes: dict[str, Scope] = {}  # by span id
    for position, event in enumerate(events):
        kind = as_str(event.get("event"))
        if (kind, event.get("type")) in (("span_begin", "scorers"), ("step", "scorer")):
            return
        if kind == "span_begin":
            parent = scopes.get(as_str(event.get("parent_id")), outer)
            scopes[as_str(event.get("id"))] = _scope_of_span(events, position, parent)
        scope = scopes.get(as_str(event.get("span_id")), outer)
        if scope.is_scorer or event.get("origin") in _OTHERS_ORIGINS:
            continue
        if kind not in _HARMLESS_EVENTS:
            yield scope, event
        if event.get("events"):  # before there were spans, events were nested
            yield from agent_events(as_dicts(event["events"]), _scope_inside(event, f"{scope.id}/{position}", scope))


def _scope_of_span(events: list[Json], position: int, parent: Scope) -> Scope:
    """Return the scope inside the span that begins at `position`."""
    span = events[position]
    span_id = as_str(span.get("id"))
    kind = span.get("type")
    if kind == "scorer":  # an agent that has several attempts is scored between them
        return replace(parent, is_scorer=True)
    if kind == "handoff":
        return replace(parent, is_handoff=True)
    if kind == "agent":
        return replace(parent, id=span_id, agent=as_str(span.get("name")) or None)
    if kind == "subtask":
        return replace(parent, id=span_id, is_nested=True)
    if kind == "tool":
        return replace(parent, id=span_id, agent=None, call_id=_call_of_span(events, position), is_nested=True)
    return parent


def _call_of_span(events: list[Json], position: int) -> str | None:
    """Return the id of the call whose span begins at `position`. Its tool event comes right after that."""
    for event in events[position + 1 : position + 2]:
        if event.get("event") == "tool":
            return jsonish.as_text(event.get("id"))
    return None


def _scope_inside(event: Json, scope_id: str, parent: Scope) -> Scope:
    """Return the scope of the events that are nested in a tool event or a subtask event."""
    agent = as_str(event.get("agent")) or None
    return Scope(
        id=scope_id,
        agent=agent,
        call_id=jsonish.as_text(event.get("id")) or parent.call_id,
        is_nested=True,
        is_handoff=parent.is_handoff or agent is not None,
    )
