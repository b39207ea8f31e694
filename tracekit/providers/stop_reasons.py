"""The words with which providers, and the logs that quote them, say why a response ended."""

from tracekit.core.gaps import Gap
from tracekit.core.text import clip
from tracekit.core.transcript import Message

# One table serves every dialect, since gateways and logs pass other providers' words on.
# They are compared in lower case and with `_` for `-`, as Vercel's AI SDK writes `tool-calls`.
_FINISHED = {
    # OpenAI, and those who copy it
    "stop",
    "tool_calls",
    "function_call",
    "completed",
    # Anthropic and Bedrock
    "end_turn",
    "tool_use",
    "stop_sequence",
    # Gemini Interactions
    "requires_action",
    "idle",
    # Cohere; `tool_call` is also OpenTelemetry's
    "complete",
    "tool_call",
    # Together, Hugging Face's TGI and llama.cpp
    "eos",
    "eos_token",
    "word",
    # Ollama, when it only loads or unloads a model
    "load",
    "unload",
    # Semantic Kernel and Pi, whose words are in camel case
    "toolcalls",
    "tooluse",
    # It says no more than an absent reason does.
    "finish_reason_unspecified",
}
_AT_A_LIMIT = {
    # OpenAI
    "length",
    "max_output_tokens",
    "max_tool_calls",
    "max_messages",
    "reasoning_deadline_exceeded",
    "incomplete",
    # Anthropic and Bedrock
    "max_tokens",
    "model_context_window_exceeded",
    "pause_turn",
    "compaction",
    "server_timeout",
    # Gemini
    "continuation",
    "requires_continuation",
    "too_many_tool_calls",
    "budget_exceeded",
    # Mistral and Inspect
    "model_length",
    # Cohere
    "error_limit",
    "timeout",
    # llama.cpp
    "limit",
}
_BROKEN_OFF = {
    # Mistral, Cohere, OpenRouter and OpenTelemetry
    "error",
    # OpenAI and Gemini Interactions
    "failed",
    "cancelled",
    "steered",
    # vLLM and SGLang
    "abort",
    "aborted",
    "repetition",
    # DeepSeek
    "insufficient_system_resource",
    # Cohere
    "user_cancel",
    # Z.ai
    "network_error",
}
_BLOCKED = {
    # OpenAI
    "content_filter",
    # Anthropic
    "refusal",
    "schema_enforcement_failed",
    # Bedrock
    "content_filtered",
    "guardrail_intervened",
    "malformed_model_output",
    "malformed_tool_use",
    # Gemini, for an answer or a prompt
    "safety",
    "recitation",
    "language",
    "blocklist",
    "prohibited_content",
    "spii",
    "model_armor",
    "jailbreak",
    "escalation",
    "pup_limited_disabled",
    "image_safety",
    "image_prohibited_content",
    "image_recitation",
    "image_other",
    "no_image",
    "malformed_function_call",
    "malformed_response",
    "unexpected_tool_call",
    "missing_thought_signature",
    # Cohere
    "error_toxic",
    # Z.ai
    "sensitive",
}
# `other` and `unknown` are left out on purpose: they stand for reasons that whoever wrote them had no word for.
_MAX_REASON_LENGTH = 60
_TO_CALL_A_TOOL = {"tool_calls", "tool_call", "toolcalls", "function_call", "tool_use", "tooluse", "requires_action"}


def gaps_of_ending(reason: str | None, message: Message) -> tuple[Gap, ...]:
    """Return the gaps that a response has for its stop reason, or for lacking the call that it stopped to make."""
    if reason and not message.calls and not message.gaps and _word_of(reason) in _TO_CALL_A_TOOL:
        return (Gap("missing", f"a response stopped to call a tool ({reason}), but has no call", ("calls",)),)
    return gaps_of_stop(reason)


def gaps_of_stop(reason: str | None) -> tuple[Gap, ...]:
    """Return the gap that a response has if it stopped for this reason. No reason at all is no gap."""
    if not reason:
        return ()
    word = _word_of(reason)
    if word in _FINISHED:
        return ()
    if word in _AT_A_LIMIT:
        return (Gap("cut-short", f"a response stopped at a limit ({reason})"),)
    if word in _BROKEN_OFF:
        return (Gap("cut-short", f"a response was broken off ({reason})"),)
    if word in _BLOCKED:
        return (Gap("blocked", f"a response was blocked or void ({reason})"),)
    return (Gap("unknown-stop", f"a response stopped for an unknown reason ({clip(reason, _MAX_REASON_LENGTH)})"),)


def _word_of(reason: str) -> str:
    # Instrumentations write an enum's member as `FinishReason.STOP`.
    return reason.lower().replace("-", "_").removeprefix("finishreason.")
