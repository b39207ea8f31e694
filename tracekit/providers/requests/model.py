"""This module names a model that tracekit can call, and knows what today's models need of a request."""

import os
import re
from collections.abc import Mapping
from typing import NamedTuple

from tracekit.core.errors import TracekitError
from tracekit.core.text import did_you_mean
from tracekit.providers.endpoints import endpoint, resolve_upstreams
from tracekit.providers.requests.headers import headers_for

# The dialects in which each provider can be called. The first is the usual one.
DIALECTS_BY_PROVIDER = {
    "openai": ("openai-chat", "openai-responses"),
    "anthropic": ("anthropic",),
    "gemini": ("gemini",),
}

_OPENAI_REASONING = re.compile(r"o\d|gpt-([5-9]|daybreak|rosalind)")
_ONLY_IN_RESPONSES = re.compile(
    r"(o\d|gpt-[5-9]).*-(pro|codex|cyber|deep-research)|codex-|computer-use-|gpt-(daybreak|rosalind)"
)
# From GPT-5.4 on, Chat Completions refuses function tools while the model reasons.
_TOOLS_IN_RESPONSES = re.compile(r"gpt-(5\.([4-9]|\d\d)|[6-9])")


class Model(NamedTuple):
    """A model that tracekit can call, written PROVIDER/MODEL."""

    provider: str
    name: str

    def __str__(self) -> str:
        return f"{self.provider}/{self.name}"

    @classmethod
    def parse(cls, text: str) -> "Model":
        provider, _, name = text.partition("/")
        if not name:
            raise TracekitError(f"a model is written PROVIDER/MODEL, such as openai/gpt-4o, not {text!r}")
        if provider not in DIALECTS_BY_PROVIDER:
            suggestion = did_you_mean(provider, tuple(DIALECTS_BY_PROVIDER))
            raise TracekitError(f"tracekit can't call the provider {provider!r}{suggestion}")
        return cls(provider, name)

    def upstream(self, chosen: Mapping[str, str] | None = None) -> str:
        """Return the model's base URL. A public endpoint with no key is refused here, before anything is sent."""
        url = resolve_upstreams(chosen or {}, os.environ)[self.provider]
        api = endpoint(self.provider)
        has_key = any(os.environ.get(variable) for variable in api.key_variables)
        if url == api.default and not has_key:
            raise TracekitError(f"{self} needs a key: set {api.key_variables[0]}, or point {api.variables[0]} at it")
        headers_for(self.provider)  # raises if a variable can't be sent
        return url

    def dialect(self, has_tools: bool, reasoning_effort: str | None) -> str:
        """Choose the dialect to call it in. Most servers that copy OpenAI's API have only Chat Completions."""
        if self.provider == "openai":
            reasons_with_tools = has_tools and reasoning_effort != "none"
            if _ONLY_IN_RESPONSES.match(self.name) or (reasons_with_tools and _TOOLS_IN_RESPONSES.match(self.name)):
                return "openai-responses"
        return DIALECTS_BY_PROVIDER[self.provider][0]

    @property
    def is_openai_reasoning_model(self) -> bool:
        """Whether it is one of those that refuse `max_tokens` and sampling settings."""
        return self.provider == "openai" and _OPENAI_REASONING.match(self.name) is not None
