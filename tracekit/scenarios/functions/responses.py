"""Recognising a model's whole response, which a function may return in place of its text.

That can't be the reply: a check would find the expected `8` among its token counts, or `stop` in its finish reason.
"""

from typing import Any

# An object that has all the keys of one of these is a response, whether it came from an SDK or straight from the API.
_KEYS_OF_RESPONSES = (
    {"id", "model", "choices"},  # OpenAI chat
    {"id", "model", "object", "output"},  # OpenAI Responses
    {"id", "model", "role", "content"},  # Anthropic
    {"candidates", "usage_metadata"},  # Gemini's SDK
    {"candidates", "usageMetadata"},  # Gemini's API
    {"output", "stopReason", "usage"},  # Bedrock Converse
    {"model", "created_at", "done"},  # Ollama
    {"content", "response_metadata"},  # LangChain
)


def is_a_models_response(value: Any) -> bool:
    return isinstance(value, dict) and any(keys <= value.keys() for keys in _KEYS_OF_RESPONSES)
