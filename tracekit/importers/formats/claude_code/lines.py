"""The types of line that Claude Code writes. A type that isn't listed here is a gap."""

from tracekit.core.gaps import EVERYTHING, Gap, unknown_content
from tracekit.core.jsonish import Json, as_dict, as_str

# These two are tracekit's own. One holds a sub-agent's file, and the other names the lines of an earlier session.
SUB_AGENT_FILE = "tracekit-sub-agent"
COPIED_HISTORY = "tracekit-copied-history"

# The kinds of progress line that hold a sub-agent's message.
SUB_AGENT_PROGRESS = ("agent_progress", "skill_progress")

# These hold nothing that the model said or called, or only repeat what a message has.
_BOOKKEEPING = {
    "agent-color",
    "agent-name",
    "agent-setting",
    "ai-title",
    "api-request",
    "api-request-blob",
    "api-request-route",
    "api-request-shape",
    "artifact-comment-monitor",
    "atis-latch",
    "attribution-snapshot",
    "bridge-session",
    "call-started",
    "content-replacement",
    "cost-state",
    "custom-title",
    "file-history-delta",
    "file-history-snapshot",
    "fork-context-ref",
    "frame-link",
    "last-prompt",
    "marble-origami-commit",
    "marble-origami-snapshot",
    "memory-mode",
    "mode",
    "permission-mode",
    "pr-link",
    "queue-operation",
    "relocated",
    "repl-mode",
    "speculation-accept",
    "summary",
    "tag",
    "task-summary",
    "tools-used",
    "worktree-state",
}
_STREAM_EVENTS = {
    "active_goal",
    "auth_status",
    "control_cancel_request",
    "control_request",
    "control_response",
    "conversation_reset",
    "keep_alive",
    "prompt_suggestion",
    "rate_limit_event",
    "result",
    "stream_event",
    "tool_progress",
    "tool_use_summary",
}
_SYSTEM_NOTICES = {
    "agents_killed",
    "api_error",
    "api_metrics",
    "api_refusal",
    "api_retry",
    "away_summary",
    "background_tasks_changed",
    "bridge_status",
    "commands_changed",
    "compact_boundary",
    "control_request_progress",
    "elicitation_complete",
    "error",
    "file_snapshot",
    "files_persisted",
    "hook_progress",
    "hook_response",
    "hook_started",
    "informational",
    "init",
    "local_command",
    "local_command_output",
    "memory_recall",
    "memory_saved",
    "microcompact_boundary",
    "mirror_error",
    "model_refusal_fallback",
    "model_refusal_no_fallback",
    "notification",
    "permission_denied",
    "permission_retry",
    "plugin_install",
    "scheduled_task_fire",
    "session_start",
    "session_state_changed",
    "status",
    "stop_hook_summary",
    "task_notification",
    "task_progress",
    "task_started",
    "task_updated",
    "thinking_tokens",
    "turn_duration",
    "worker_shutting_down",
}
_TOOL_PROGRESS = {
    "bash_progress",
    "hook_progress",
    "mcp_progress",
    "powershell_progress",
    "query_update",
    "search_results_received",
    "waiting_for_task",
}

# An attachment is something that the harness tells the model. These bring facts that the model may go on to use.
CONTEXT_ATTACHMENTS = {
    "compact_file_reference",
    "diagnostics",
    "directory",
    "edited_text_file",
    "file",
    "hook_additional_context",
    "hook_blocking_error",
    "invoked_skills",
    "mcp_resource",
    "nested_memory",
    "opened_file_in_ide",
    "plan_file_reference",
    "relevant_memories",
    "selected_lines_in_ide",
    "task_status",
}
_OTHER_ATTACHMENTS = {
    "agent_listing_delta",
    "agent_mention",
    "already_read_file",
    "auto_mode",
    "auto_mode_exit",
    "batching_reminder_sent",
    "budget_usd",
    "command_permissions",
    "companion_intro",
    "critical_system_reminder",
    "date",
    "date_change",
    "deferred_tools_delta",
    "dynamic_skill",
    "edited_image_file",
    "environment",
    "goal_status",
    "hook_cancelled",
    "hook_deferred_tool",
    "hook_error_during_execution",
    "hook_non_blocking_error",
    "hook_permission_decision",
    "hook_stopped_continuation",
    "hook_success",
    "hook_system_message",
    "max_turns_reached",
    "mcp_instructions_delta",
    "model",
    "output_style",
    "plan_mode",
    "plan_mode_exit",
    "plan_mode_reentry",
    "progress_reminder_sent",
    "prompt_snapshot",
    "queued_command",
    "read_truncation_notice",
    "remote_session_change",
    "session_context",
    "silent_turn_reminder",
    "skill_listing",
    "structured_output",
    "task_reminder",
    "team_context",
    "todo_reminder",
    "token_usage",
    "total_tokens_reminder",
    "ultra_effort_enter",
    "ultra_effort_exit",
    "ultrathink_effort",
}


def is_message(line: Json) -> bool:
    return line.get("type") in ("user", "assistant") and "message" in line


def content_of(line: Json) -> object:
    """Return the content of a message's line, which is text or a list of blocks unless the line is damaged."""
    return as_dict(line["message"]).get("content", line["message"])


def gap_of(line: Json) -> Gap | None:
    """Return the gap for a line that is no message, or None if the line is understood or harmless."""
    kind = as_str(line.get("type"))
    if kind in _BOOKKEEPING or kind in _STREAM_EVENTS:
        return None
    if kind == "system":
        subtype = as_str(line.get("subtype"))
        # Early releases wrote their notices with a level, and no subtype.
        is_known = subtype in _SYSTEM_NOTICES or (not subtype and "level" in line)
        return None if is_known else unknown_content("system record", subtype)
    if kind == "progress":
        subtype = as_str(as_dict(line.get("data")).get("type"))
        return None if subtype in _TOOL_PROGRESS else unknown_content("progress record", subtype)
    if kind == "attachment":
        subtype = as_str(as_dict(line.get("attachment")).get("type"))
        is_known = subtype in CONTEXT_ATTACHMENTS or subtype in _OTHER_ATTACHMENTS
        return None if is_known else unknown_content("attachment", subtype, ("prompt",))
    if kind in ("user", "assistant"):
        return Gap("unreadable", f"a record of the type {kind!r} has no message")
    return unknown_content("record", kind, EVERYTHING)
