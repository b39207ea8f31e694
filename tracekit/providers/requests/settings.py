"""This module decides which settings of a stored request, such as its temperature, another model is sent."""

from tracekit.core.jsonish import Json
from tracekit.providers.requests.model import Model

# These say how a stored request was delivered. Ours waits for one whole response.
DELIVERY_FIELDS = ("stream", "stream_options", "background", "type", "anthropic_version")

# The providers refuse these in a request that has no tools.
TOOL_SETTINGS = ("tool_choice", "parallel_tool_calls", "toolConfig")

_NOT_SETTINGS = {
    # What the model is given.
    *("model", "messages", "input", "contents", "tools", "functions"),
    *("system", "instructions", "systemInstruction", "system_instruction"),
    *("previous_response_id", "conversation", "thread"),
    # How the answer is delivered and filed.
    *DELIVERY_FIELDS,
    *("store", "include", "metadata", "user", "prompt_cache_key"),
}
# For a stored dialect and a new one: the settings that mean the same to any model.
_PORTABLE = {
    ("openai-chat", "openai-chat"): ("response_format", *TOOL_SETTINGS),
    ("openai-chat", "openai-responses"): ("response_format", *TOOL_SETTINGS),
    ("openai-responses", "openai-responses"): ("text", *TOOL_SETTINGS),
    ("gemini", "gemini"): ("safetySettings", *TOOL_SETTINGS),
}
_SAMPLING = ("temperature", "top_p", "seed", "stop")


def settings_in(body: Json) -> Json:
    """Return the settings of a request, without those that only say what the default is."""
    return {
        name: value for name, value in body.items() if name not in _NOT_SETTINGS and value not in (None, {}, [], "auto")
    }


def portable_settings(settings: Json, stored_dialect: str, model: Model, dialect: str) -> Json:
    """Keep the settings that another model takes too."""
    names: tuple[str, ...] = _PORTABLE.get((stored_dialect, dialect), ())
    if stored_dialect == dialect == "openai-chat" and not model.is_openai_reasoning_model:
        names += _SAMPLING
    kept = {name: value for name, value in settings.items() if name in names}
    if kept.get("tool_choice") == "any":  # Mistral's word
        kept["tool_choice"] = "required"
    return kept
