"""The registry of dialects. Each is a module here with a `DIALECT`."""

from importlib import import_module

from tracekit.providers.dialect import Dialect

# In the order in which they are tried.
_MODULES = (
    "openai_chat",
    "openai_responses",
    "anthropic",
    "gemini",
    "bedrock",
    "ollama",
)
DIALECTS: dict[str, Dialect] = {
    one.name: one for one in (import_module(f"{__name__}.{module}").DIALECT for module in _MODULES)
}
