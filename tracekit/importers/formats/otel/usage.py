"""The reader for the token counts on a span, under the names that the conventions have had for them."""

from tracekit.core.jsonish import Json, as_str
from tracekit.core.transcript import Usage
from tracekit.importers import fields
from tracekit.importers.formats.otel.spans import first_attribute

_INPUT_TOKENS = (
    "gen_ai.usage.input_tokens",
    "gen_ai.usage.prompt_tokens",
    "llm.token_count.prompt",
    "ai.usage.inputTokens",
    "ai.usage.promptTokens",
    "gen_ai.aggregated_usage.input_tokens",
)
_OUTPUT_TOKENS = (
    "gen_ai.usage.output_tokens",
    "gen_ai.usage.completion_tokens",
    "llm.token_count.completion",
    "ai.usage.outputTokens",
    "ai.usage.completionTokens",
    "gen_ai.aggregated_usage.output_tokens",
)
_CACHE_READS = (
    "gen_ai.usage.cache_read.input_tokens",
    "gen_ai.usage.cache_read_input_tokens",
    "gen_ai.usage.details.cache_read_tokens",
    "gen_ai.usage.input_tokens.cached",
    "llm.token_count.prompt_details.cache_read",
    "ai.usage.cachedInputTokens",
    "gen_ai.aggregated_usage.cache_read.input_tokens",
)
_CACHE_WRITES = (
    "gen_ai.usage.cache_write.input_tokens",
    "gen_ai.usage.cache_creation.input_tokens",
    "gen_ai.usage.cache_creation_input_tokens",
    "gen_ai.usage.cache_write_input_tokens",
    "gen_ai.usage.details.cache_write_tokens",
    "gen_ai.usage.input_tokens.cache_write",
    "llm.token_count.prompt_details.cache_write",
    "gen_ai.aggregated_usage.cache_creation.input_tokens",
)
_REASONING_TOKENS = (
    "gen_ai.usage.reasoning.output_tokens",
    "gen_ai.usage.reasoning_tokens",
    "llm.usage.reasoning_tokens",
    "llm.token_count.completion_details.reasoning",
    "ai.usage.reasoningTokens",
)
_TOTALS = ("gen_ai.usage.total_tokens", "llm.usage.total_tokens", "llm.token_count.total", "ai.usage.totalTokens")
_SERVICE_TIERS = ("openai.response.service_tier", "gen_ai.openai.response.service_tier")


def read_usage(attributes: Json) -> Usage | None:
    usage = fields.make_usage(
        input=first_attribute(attributes, *_INPUT_TOKENS),
        output=first_attribute(attributes, *_OUTPUT_TOKENS),
        cache_read=first_attribute(attributes, *_CACHE_READS),
        cache_write=first_attribute(attributes, *_CACHE_WRITES),
    )
    if usage is None:
        return None
    usage.service_tier = as_str(first_attribute(attributes, *_SERVICE_TIERS)) or None
    total = first_attribute(attributes, *_TOTALS)
    return fields.with_whole_counts(usage, total=total, reasoning=first_attribute(attributes, *_REASONING_TOKENS))
