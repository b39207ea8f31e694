"""This package holds the dialects. Each is a module with a `DIALECT`, and is listed here."""

from tracekit.providers.dialect import Dialect
from tracekit.providers.dialects import (
    anthropic,
    bedrock,
    gemini,
    gemini_interactions,
    ollama,
    openai_chat,
    openai_responses,
)

_IN_DETECTION_ORDER = (
    openai_chat.DIALECT,
    openai_responses.DIALECT,
    anthropic.DIALECT,
    gemini.DIALECT,
    gemini_interactions.DIALECT,
    bedrock.DIALECT,
    ollama.DIALECT,
)
DIALECTS: dict[str, Dialect] = {dialect.name: dialect for dialect in _IN_DETECTION_ORDER}
