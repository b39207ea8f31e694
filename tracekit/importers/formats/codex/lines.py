"""The lines of a rollout: their types, and which of them a fork inherited. A type that isn't listed is a gap."""

import re
from typing import NamedTuple

from tracekit.core.gaps import EVERYTHING, Gap, unknown_content
from tracekit.core.jsonish import Json, as_count, as_dict, as_str
from tracekit.importers import fields

MAIN_KINDS = ("session_meta", "response_item", "event_msg", "turn_context")
# The first releases wrote the session and its items bare, with no `payload` around them.
_BARE_ITEM_TYPE = re.compile(r"message|reasoning|\w+_call(?:_output)?")
_BARE_SESSION_KEYS = {"id", "timestamp", "instructions", "git"}
# A fork copies its history at once, and no model answers this quickly.
_COPYING_SECONDS = 0.5
# A version 7 UUID begins with its time, so such ids sort by time.
_UUID_TIME = slice(0, 13)
_UUID_VERSION = slice(14, 15)

_OTHER_KINDS = {
    "compacted",
    "dynamic_tools_updated",
    "inter_agent_communication",
    "inter_agent_communication_metadata",
    "security_risk_score",
    "token_usage_record",
    "world_state",
}
# Each of these is read, or repeats a response item, or holds nothing that the model said or called.
_EVENTS = {
    "agent_message",
    "agent_message_content_delta",
    "agent_message_delta",
    "agent_reasoning",
    "agent_reasoning_delta",
    "agent_reasoning_raw_content",
    "agent_reasoning_raw_content_delta",
    "agent_reasoning_section_break",
    "apply_patch_approval_request",
    "background_event",
    "collab_agent_interaction_begin",
    "collab_agent_interaction_end",
    "collab_agent_spawn_begin",
    "collab_agent_spawn_end",
    "collab_close_begin",
    "collab_close_end",
    "collab_resume_begin",
    "collab_resume_end",
    "collab_waiting_begin",
    "collab_waiting_end",
    "context_compacted",
    "deprecation_notice",
    "dynamic_tool_call_request",
    "dynamic_tool_call_response",
    "elicitation_abandoned",
    "elicitation_request",
    "entered_review_mode",
    "environment_connected",
    "environment_disconnected",
    "error",
    "exec_approval_request",
    "exec_command_begin",
    "exec_command_end",
    "exec_command_output_delta",
    "exited_review_mode",
    "guardian_assessment",
    "guardian_warning",
    "hook_completed",
    "hook_started",
    "image_generation_begin",
    "image_generation_end",
    "mcp_startup_complete",
    "mcp_startup_update",
    "mcp_tool_call_begin",
    "mcp_tool_call_end",
    "model_reroute",
    "model_verification",
    "patch_apply_begin",
    "patch_apply_end",
    "patch_apply_updated",
    "plan_delta",
    "plan_update",
    "raw_response_completed",
    "raw_response_item",
    "reasoning_content_delta",
    "reasoning_raw_content_delta",
    "request_permissions",
    "request_user_input",
    "safety_buffering",
    "session_configured",
    "shutdown_complete",
    "stream_error",
    "sub_agent_activity",
    "task_complete",
    "task_started",
    "terminal_interaction",
    "thread_goal_updated",
    "thread_name_updated",
    "thread_rolled_back",
    "thread_settings_applied",
    "token_count",
    "turn_aborted",
    "turn_complete",
    "turn_diff",
    "turn_moderation_metadata",
    "turn_started",
    "undo_completed",
    "undo_started",
    "user_message",
    "view_image_tool_call",
    "warning",
    "web_search_begin",
    "web_search_end",
}
# What the events `item_started` and `item_completed` hold.
_TURN_ITEMS = {
    "AgentMessage",
    "CollabAgentToolCall",
    "CommandExecution",
    "ContextCompaction",
    "DynamicToolCall",
    "EnteredReviewMode",
    "ExitedReviewMode",
    "FileChange",
    "FunctionCallOutput",
    "HookPrompt",
    "ImageGeneration",
    "ImageView",
    "McpToolCall",
    "Plan",
    "Reasoning",
    "SubAgentActivity",
    "UserMessage",
    "WebSearch",
}
# The tools behind the items of the type `Extension`, by their kind.
EXTENSION_TOOLS = {
    "clock.sleep": "clock__sleep",
    "image_gen.generation": "image_gen__imagegen",
    "web.search": "web__run",
}


class Line(NamedTuple):
    """One line of a rollout, in the same shape for every release."""

    kind: str
    payload: Json
    timestamp: float | None
    ordinal: int | None


def unwrap(line: Json) -> tuple[str, Json]:
    """Return the kind and the payload of a line, even of one that an early release wrote bare."""
    kind = as_str(line.get("type"))
    if "payload" in line:
        return kind, as_dict(line["payload"])
    if not kind and "id" in line and "timestamp" in line and line.keys() <= _BARE_SESSION_KEYS:
        return "session_meta", line
    if _BARE_ITEM_TYPE.fullmatch(kind):
        return "response_item", line
    return kind, line


def read_line(line: Json) -> Line:
    kind, payload = unwrap(line)
    return Line(kind, payload, fields.as_timestamp(line.get("timestamp")), as_count(line.get("ordinal")))


def gap_of(line: Line) -> Gap | None:
    """Return the gap for a line of an unknown type, or None. A response item is left to its dialect."""
    if not line.kind and line.payload.get("record_type") == "state":  # the first releases wrote these
        return None
    if line.kind not in MAIN_KINDS and line.kind not in _OTHER_KINDS:
        return unknown_content("record", line.kind, EVERYTHING)
    if line.kind == "response_item" and not line.payload:
        return Gap("unreadable", "a response item is empty, or is not an object")
    if line.kind != "event_msg":
        return None
    kind = as_str(line.payload.get("type"))
    if kind not in ("item_started", "item_completed"):
        return None if kind in _EVENTS else unknown_content("event", kind)
    item = as_dict(line.payload.get("item"))
    kind = as_str(item.get("type"))
    if kind == "Extension":
        kind = as_str(item.get("kind"))
        return None if kind in EXTENSION_TOOLS else unknown_content("item", kind)
    return None if kind in _TURN_ITEMS else unknown_content("item", kind)


def count_inherited(lines: list[Line], sessions: list[Json]) -> int:
    """Count the lines at the start that a fork copied from its parent. `sessions` are the `session_meta` payloads."""
    if not sessions:
        return 0
    own_start = as_count(sessions[0].get("subagent_history_start_ordinal"))
    if own_start is not None and lines[0].ordinal is not None:
        return sum(line.ordinal is not None and line.ordinal < own_start for line in lines)
    session_ids = [as_str(session.get("id")) for session in sessions]
    is_fork = sessions[0].get("forked_from_id") or len(set(session_ids)) > 1
    if not is_fork:
        return 0
    # The fork's own lines begin with the first turn that started after the fork did.
    forked_at = session_ids[0][_UUID_TIME]
    for position, line in enumerate(lines):
        turn_id = as_str(line.payload.get("turn_id"))
        if line.payload.get("type") == "task_started" and turn_id[_UUID_VERSION] == "7" and turn_id >= forked_at:
            return position
    # Without such ids, they begin after the first pause.
    times = [line.timestamp or 0 for line in lines]
    for position in range(1, len(times)):
        if times[position] - times[position - 1] > _COPYING_SECONDS:
            return position
    return 0
