"""Reading the events of `opencode run --format json`, which have neither the prompt nor the model."""

from tracekit.core.gaps import Gap, unknown_content, unreadable
from tracekit.core.jsonish import Json, as_dict, as_str
from tracekit.core.transcript import Message
from tracekit.importers import fields
from tracekit.importers.endings import failed_turn
from tracekit.importers.formats import omissions
from tracekit.importers.formats.opencode import steps
from tracekit.transcripts.logs import CallDetails, Log

# The type of the part that each event carries.
_PART_TYPES = {
    "step_start": "step-start",
    "step_finish": "step-finish",
    "text": "text",
    "reasoning": "reasoning",
    "tool_use": "tool",
}
_NO_PROMPT = Gap("missing", "OpenCode's events leave out the prompt", ("prompt",))


def is_event(record: Json) -> bool:
    if "sessionID" not in record or "messages" in record:
        return False
    kind = as_str(record.get("type"))
    return (kind in _PART_TYPES and "part" in record) or (kind == "error" and "error" in record)


def read_events(events: list[Json]) -> Log:
    log = Log([], client="opencode", gaps=[_NO_PROMPT])
    step_events: list[Json] = []
    error = ""  # the latest, unless the model was called again after it
    for event in events:
        kind = as_str(event.get("type"))
        if kind == "step_start":
            _add_step(log, step_events)
            step_events = []
            error = ""
        if kind == "error":
            error = steps.describe_error(as_dict(event.get("error")))
        elif kind not in _PART_TYPES:
            log.add_gap(unknown_content("event", kind))
        elif isinstance(event.get("part"), dict):
            step_events.append(event)
        else:
            log.add_gap(unreadable(f"the part of a {kind} event"))
    _add_step(log, step_events)
    if error:
        log.incomplete = failed_turn(error)
    log.started_at, log.seconds = fields.start_and_duration(fields.as_timestamp(e.get("timestamp")) for e in events)
    return log


def _add_step(log: Log, events: list[Json]) -> None:
    if not events:
        return
    if log.messages and log.messages[-1].role == "assistant" and not log.incomplete:
        log.add(Message("user"))  # stands for the next prompt
    # A part that changes is sent again. It keeps its first place and its last state.
    parts_by_id: dict[str | int, Json] = {}
    for position, event in enumerate(events):
        part = {"type": _PART_TYPES[event["type"]]} | event["part"]
        parts_by_id[as_str(part.get("id")) or position] = part
    parts = list(parts_by_id.values())
    started_at = fields.as_timestamp(events[0].get("timestamp"))
    details = CallDetails(started_at=started_at)
    response = steps.add_step(log, parts, steps.finish_of(parts), details)
    for delegation in steps.delegations_in(parts):
        log.add_gap(omissions.unseen_sub_agent(delegation.agent))
    if not response.calls:  # a step ends only when its tools have run
        details.ms = fields.elapsed_ms(started_at, fields.as_timestamp(events[-1].get("timestamp")))
