"""The `result` lines of stream-json output, one of which ends each turn."""

from tracekit.core.jsonish import Json, as_count, as_dict, as_str
from tracekit.core.text import clip
from tracekit.core.transcript import Usage
from tracekit.importers import fields
from tracekit.providers.dialects import anthropic
from tracekit.transcripts.logs import Log


def failure_of(result: Json) -> str | None:
    """Return why a turn didn't run to its end, or None if it did."""
    subtype = result.get("subtype")
    if result.get("is_error") is True or subtype not in (None, "success"):
        return f"it ended with an error ({clip(as_str(result.get('result') or subtype))})"
    reason = result.get("terminal_reason")
    if reason not in (None, "completed", "conversation_ended"):
        return f"it was stopped ({clip(as_str(reason))})"
    return None


def apply_totals(log: Log, results: list[Json]) -> None:
    """Set a run's tokens, cost and duration.

    A result's `usage` is that of one turn of the main agent. Its `modelUsage` and cost are running totals of all calls.
    """
    sub_agent_usages = [
        details.usage
        for position, details in log.details.items()
        if log.messages[position].conversation not in (log.main or ())
    ]
    turn_usages = [anthropic.read_usage(result.get("usage")) for result in results]
    candidates = [fields.total_usage([_read_model_usage(result) for result in _final_totals(results)])]
    if any(turn_usages):
        candidates.append(fields.total_usage([*turn_usages, *sub_agent_usages]))
    log.usage = max(filter(None, candidates), key=lambda usage: usage.input or 0, default=None)
    if log.usage and not (log.usage.input or log.usage.output):  # a crash reports zeros
        log.usage = None

    costs = [fields.as_amount(result.get("total_cost_usd")) for result in _final_totals(results)]
    if any(cost is not None for cost in costs) and (log.usage or any(costs)):
        log.cost = sum(cost or 0 for cost in costs)
    duration_ms = sum(fields.as_amount(result.get("duration_ms")) or 0 for result in results)
    if duration_ms:
        log.seconds = duration_ms / 1000


def _final_totals(results: list[Json]) -> list[Json]:
    """Return the last result, and each after which the running totals began again, as they do on `/clear`."""
    finals: list[Json] = []
    for result in results:
        if finals and _running_total(result) >= _running_total(finals[-1]):
            finals[-1] = result
        elif not finals or any(_running_total(result)):
            finals.append(result)
    return finals


def _running_total(result: Json) -> tuple[int, float]:
    usage = _read_model_usage(result) or Usage()
    return usage.input or 0, fields.as_amount(result.get("total_cost_usd")) or 0


def _read_model_usage(result: Json) -> Usage | None:
    usages = []
    for counts in map(as_dict, as_dict(result.get("modelUsage")).values()):
        cache_read = as_count(counts.get("cacheReadInputTokens")) or 0
        cache_write = as_count(counts.get("cacheCreationInputTokens")) or 0
        input_tokens = (as_count(counts.get("inputTokens")) or 0) + cache_read + cache_write
        usages.append(Usage(input_tokens, as_count(counts.get("outputTokens")), cache_read, cache_write))
    return fields.total_usage(usages)
