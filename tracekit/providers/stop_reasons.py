"""The words with which providers, and the logs that quote them, say why a response ended."""

from tracekit.core.gaps import Gap
from tracekit.core.text import clip

# These are compared in lower case. One table serves every dialect, since gateways and logs pass other providers' on.
_FINISHED = {
    "stop",
    "tool_calls",
    "function_call",
    "completed",
    "end_turn",
    "tool_use",
    "stop_sequence",
}
_AT_A_LIMIT = {
    "length",
    "max_tokens",
    "max_output_tokens",
    "model_length",
    "model_context_window_exceeded",
    "pause_turn",
    "continuation",
}
_BLOCKED = {
    "content_filter",
    "content_filtered",
    "refusal",
    "safety",
    "guardrail_intervened",
    "malformed_function_call",
    "malformed_tool_use",
}
_MAX_REASON_LENGTH = 60


def gaps_of_stop(reason: str | None) -> tuple[Gap, ...]:
    """Return the gap that a response has if it stopped for this reason. No reason at all is no gap."""
    if not reason:
        return ()
    word = reason.lower()
    if word in _FINISHED:
        return ()
    if word in _AT_A_LIMIT:
        return (Gap("cut-short", f"a response stopped at a limit ({reason})"),)
    if word in _BLOCKED:
        return (Gap("blocked", f"a response was blocked or void ({reason})"),)
    return (Gap("unknown-stop", f"a response stopped for an unknown reason ({clip(reason, _MAX_REASON_LENGTH)})"),)
